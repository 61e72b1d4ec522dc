import io
import json
import shutil
import tarfile
from dataclasses import replace

import pytest

import fv_harness
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import PageSentence, SentenceRef, Verdict
from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import Page
from fv_harness.errors import FvError
from fv_harness.hub.models import model_repository
from fv_harness.methods import plan_recipe
from fv_harness.methods.nli_verifier import fitting, trainer
from fv_harness.methods.nli_verifier.config import ClaimsConfig
from fv_harness.methods.nli_verifier.examples import ShownClaim, TuningClaims, claim_pair
from fv_harness.models.training_record import find_record
from fv_harness.retrieval.retriever import open_retriever
from fv_harness.runs.command import command as repeating_command
from fv_harness.verifiers.nli.page_rule import Judged, PageRule, Shortlist
from fv_harness.verifiers.nli.passages import Passage
from fv_harness.verifiers.nli.tuned_folder import PARTS, Manifest
from tests.support.devices import assert_alike, on_both
from tests.support.files import fever_claim, fv, fv_error, read_jsonl, write_jsonl
from tests.support.tiny_encoders import NLI_LABELS, save_untrained

# Town n's report has the finding n % 3. Only its second sentence is ever evidence.
# The findings share no word, on which a tiny model's one attention head would settle.
FINDINGS = {"SUPPORT": "Spending doubled.", "CONTRADICT": "Parks fell.", "NEI": "Auditor agrees."}
LABELS = list(FINDINGS) * 10
REPORTS = [["The mayor.", FINDINGS[label], "Our letter."] for label in LABELS]


def claim(number, copy=0):
    return f"Town{number} {('rose', 'agrees')[copy]}."


def row(number):
    return {"claim": claim(number), "label": LABELS[number], "evidence": REPORTS[number]}


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    """The words of a command that trains models which know nothing."""
    selector, classifier = (save_untrained(tmp_path_factory.mktemp("part"), labels) for labels in ("x", NLI_LABELS))
    arguments = "{use_cpu: true, max_steps: 30, learning_rate: 0.003, save_steps: 10, per_device_train_batch_size: 16}"
    return [
        *("train", "verifier/two_cores", f"selector.model={selector}", f"classifier.model={classifier}"),
        *(f"selector.arguments={arguments}", f"classifier.arguments={arguments}", "claims.held_out=0.3"),
    ]


@pytest.fixture
def scifact(data_dir):
    """Each report has two claims. The dev split repeats six of them."""
    pages = [{"doc_id": n, "title": f"Town{n}", "abstract": report} for n, report in enumerate(REPORTS)]
    claims = [
        {"id": 2 * n + copy, "claim": claim(n, copy), "cited_doc_ids": [n]}
        | {"evidence": {} if label == "NEI" else {n: [{"label": label, "sentences": [1]}]}}
        for n, label in enumerate(LABELS)
        for copy in (0, 1)
    ]
    (data_dir / "scifact").mkdir()
    with tarfile.open(data_dir / "scifact" / "data.tar.gz", "w:gz") as archive:
        for name, rows in {"corpus": pages, "claims_train": claims, "claims_dev": claims[:12:2]}.items():
            content, member = "\n".join(map(json.dumps, rows)).encode(), tarfile.TarInfo(f"data/{name}.jsonl")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def test_tuned_on_scifact_the_verifier_cites_the_rationale_alone(train, scifact, tmp_path, capsys, caplog, monkeypatch):
    command = [*train, "claims.benchmark=scifact", "claims.sentences=3", f"output={tmp_path / 'run'}"]
    assert "Data: 54 claims with gold sentences, 16 held out; 6 evaluation claims left out" in fv(
        capsys, *command, "--dry-run"
    )
    assert not (tmp_path / "run").exists()
    model = fv(capsys, *command).splitlines()[-1]

    examples = read_jsonl(tmp_path / "run" / "examples.jsonl")
    sides = [{each["claim"].split()[0] for each in examples if each["held_out"] == side} for side in (True, False)]
    assert sides[0].isdisjoint(sides[1])
    assert fv_harness.load_verifier(model).trained_search == ("scifact", "bm25", 3)
    scores = fv_harness.evaluate(fv_harness.load_verifier(model), ["scifact_fv_open"])
    assert scores["scifact_fv_open"]["sentence_label_f1"] == scores["scifact_fv_open"]["acc"] == 1
    reranked = open_retriever(f"bm25+rerank:{model}/selector", BENCHMARKS["scifact"].corpus())
    assert reranked(claim(0), 1)[0].ref == ("0", 1)
    (data,) = find_record(model).data
    assert (data.records, data.left_out, claim(0) in data.claims, claim(0, 1) in data.claims) == (54, 6, False, True)
    assert find_record(f"{model}/selector").data[0].records == 54 - 16
    assert "seen in training" not in caplog.text
    assert str(tmp_path) not in (tmp_path / "run" / "model" / "training.json").read_text()
    monkeypatch.setattr("fv_harness.retrieval.chain.model.RETRIEVAL_VERSION", 99)
    fv_harness.load_verifier(model)
    assert "gets those of version 99" in caplog.text


@pytest.fixture(scope="module")
def with_ranker(train, tmp_path_factory):
    folder, ranker = tmp_path_factory.mktemp("ranked"), "ranker={networks: 1, cross_encoder: null}"
    changes = [*train[2:], "claims.benchmark=sample", "claims.split=dev", "classifier.arguments.max_steps=1", ranker]
    return plan_recipe("verifier/hover", [*changes, f"output={folder}"]).execute(), changes


def test_a_ranker_is_trained_first_and_the_classifier_reads_its_chains(with_ranker):
    model, _ = with_ranker
    examples = read_jsonl(model.parent / "examples.jsonl")
    assert all(each["shown"][0]["chosen"] for each in examples)
    (learned,) = find_record(str(model / "ranker")).data
    assert all((each["claim"] in learned.claims) == bool(each["gold"] and not each["held_out"]) for each in examples)
    assert learned in find_record(str(model)).data
    assert json.loads((model.parent / "reports" / "selector.json").read_text())["pairs"] == 0
    assert {"ranker/config.json", "ranker/model.safetensors"} <= set(model_repository(model, "me/it", [], "mit").files)


def test_a_tuned_verifier_brings_its_search_unless_another_is_named(with_ranker, tmp_path, capsys):
    model = shutil.copytree(with_ranker[0], tmp_path / "moved")
    verifier, sample = fv_harness.load_verifier(str(model)), BENCHMARKS["sample"]
    claim, corpus = sample.load_split().claims[0].text, str(sample.corpus().path)
    chain = [each.ref for each in open_retriever(f"chain:{model}/ranker", sample.corpus())(claim, 10) if each.chosen]
    printed = json.loads(fv(capsys, "verify", claim, "--model", model, "--corpus", corpus, "--json"))
    for result in (verifier.verify(claim, corpus=corpus), printed):
        assert [(each["page"], each["line"], each["chosen"]) for each in result["evidence"]] == [
            (*ref, True) for ref in chain
        ]
    for number, (options, used) in enumerate([({}, "chain:ranker"), ({"fv_retriever": "bm25"}, "bm25")]):
        fv_harness.evaluate(verifier, ["fv_sample_open"], limit=2, output_path=tmp_path / str(number), **options)
        assert fv_harness.load_run(tmp_path / str(number)).evaluations[0].provenance.retriever == used


def test_the_search_that_it_brings_goes_by_the_corpus_and_not_by_the_claims_format(with_ranker, train, tmp_path):
    own = build_corpus([Page(f"p{n}", "", ((0, claim(n)),)) for n in range(9)], tmp_path / "own", source="towns")
    rows = [fever_claim(n, claim(n), "SUPPORTS", [(f"p{n}", 0)]) for n in range(9)]
    data = ["claims.benchmark=fever", f"claims.file={write_jsonl(tmp_path / 'fever.jsonl', rows)}"]
    data += [f"claims.corpus={own.path}", "claims.sentences=2", f"output={tmp_path / 'run'}"]
    steps = [f"{part}.arguments.max_steps=1" for part in PARTS]
    on_own = plan_recipe("verifier/two_cores", [*train[2:], *data, *steps]).execute()
    table, sample = write_jsonl(tmp_path / "table.jsonl", [row(0)]), BENCHMARKS["sample"].corpus()
    for number, (model, corpus, search) in enumerate(
        [
            (on_own, own, ("bm25", 2)),
            (with_ranker[0], sample, ("chain:ranker", 10)),
            (with_ranker[0], own, ("bm25", 10)),
        ]
    ):
        options = {"fv_claims": table, "fv_corpus": corpus.path, "output_path": tmp_path / str(number)}
        fv_harness.evaluate(fv_harness.load_verifier(str(model)), ["fv_custom_open"], **options)
        used = fv_harness.load_run(tmp_path / str(number)).evaluations[0].provenance
        assert (used.retriever, used.sentences) == search


def test_the_command_that_repeats_a_run_names_a_ranker_only_if_the_user_did(with_ranker, tmp_path):
    verifier = fv_harness.load_verifier(str(with_ranker[0]))
    for number, options in enumerate([{}, {"fv_retriever": f"chain:{with_ranker[0]}/ranker"}]):
        fv_harness.evaluate(verifier, ["fv_sample_open"], limit=1, output_path=tmp_path / str(number), **options)
        (evaluation,) = fv_harness.load_run(tmp_path / str(number)).evaluations
        assert ("fv_retriever" in repeating_command(evaluation)) == bool(options)


def test_the_card_counts_the_claims_that_were_left_out_once(with_ranker, tmp_path):
    model = shutil.copytree(with_ranker[0], tmp_path / "model")
    record = find_record(str(model))
    for data in record.data:
        data.left_out = 3
    record.save(model)
    assert b"3 more claims were left out" in model_repository(model, "me/it", [], "mit").files["README.md"]


def test_a_ranker_that_is_named_is_saved_with_the_verifier(with_ranker, tmp_path):
    first, changes = with_ranker
    named = [*changes, "ranker=null", f"claims.retriever=chain:{first}/ranker", f"output={tmp_path}"]
    model = plan_recipe("verifier/hover", named).execute()
    assert (model.parent / "examples.jsonl").read_text() == (first.parent / "examples.jsonl").read_text()
    assert fv_harness.load_verifier(str(model)).trained_search.retriever == f"chain:{model}/ranker"


@pytest.mark.parametrize("retriever", ["python:mine:search", "trec:run.txt"])
def test_a_saved_verifier_cannot_name_code_or_files_as_its_search(with_ranker, tmp_path, retriever):
    model = shutil.copytree(with_ranker[0], tmp_path / "model")
    config = json.loads((model / "config.json").read_text()) | {"search": ["sample", retriever, 10]}
    (model / "config.json").write_text(json.dumps(config))
    with pytest.raises(FvError, match="may not choose"):
        fv_harness.load_verifier(str(model))


def test_new_content_under_the_same_name_makes_its_stage_due(train, scifact, tmp_path):
    selector, ranking = save_untrained(tmp_path / "selector", "x"), tmp_path / "run.txt"
    changes = [*train[2:], "claims.benchmark=scifact", f"claims.retriever=trec:{ranking}", f"selector.model={selector}"]

    def settings():
        stages = plan_recipe("verifier/two_cores", changes).stages
        return [stage.settings() for stage in stages[:2]]

    ranking.write_text("0 Q0 0 1 1.0 mine")
    before = settings()
    ranking.write_text("0 Q0 1 1 1.0 mine")
    (tmp_path / "selector" / "model.safetensors").write_bytes(b"trained again")
    assert [now == then for now, then in zip(settings(), before, strict=True)] == [False, False]


def test_tuned_on_a_table_the_classifier_learns_its_labels_and_resumes(train, tmp_path, capsys, monkeypatch):
    rows = [row(n) | {"evidence": [f"Town{n}.", FINDINGS[LABELS[n]]]} for n in range(30)]
    command = [*train, f"claims.file={write_jsonl(tmp_path / 'own.jsonl', rows)}", f"output={tmp_path / 'run'}"]
    steps, compute_loss = [], trainer._PairTrainer.compute_loss

    def interrupted_once(*arguments, **options):
        steps.append(1)
        if len(steps) == 25:
            raise FvError("Interrupted.")
        return compute_loss(*arguments, **options)

    monkeypatch.setattr(trainer._PairTrainer, "compute_loss", interrupted_once)
    with pytest.raises(AssertionError, match="Interrupted"):
        fv(capsys, *command)
    model = fv(capsys, *command).splitlines()[-1]
    assert len(steps) == 25 + 10
    assert json.loads((tmp_path / "run" / "reports" / "fit.json").read_text())["accuracy"] == 1
    assert "Verdict: REFUTES" in fv(capsys, "verify", claim(1), "--model", model, "--evidence", *rows[1]["evidence"])

    other = write_jsonl(tmp_path / "other.jsonl", [each | {"claim": claim(n, 1)} for n, each in enumerate(rows)])
    again = [*command, f"claims.file={other}", "classifier.arguments.max_steps=1"]
    for flags in ([], ["--dry-run"]):
        assert (
            "model is finished, and was made in another way: claims.file was own.jsonl and is other.jsonl"
            in fv_error(capsys, *again, *flags)
        )
    tuned_on = fv(capsys, *again, f"classifier.model={model}/classifier", f"output={tmp_path / 'on'}").splitlines()[-1]
    first, second = find_record(tuned_on).data
    assert (
        sum(claim(n) in first.claims for n in range(30)) == sum(claim(n, 1) in second.claims for n in range(30)) == 21
    )
    fv(capsys, *again, "--overwrite")
    assert [data.split for data in find_record(model).data] == ["other.jsonl"]

    (tmp_path / "run" / "model" / "config.json").write_text('{"model_type": "fv_verifier", "format": 3}')
    with pytest.raises(FvError, match="later release"):
        fv_harness.load_verifier(model)


@pytest.mark.gpu
def test_it_is_tuned_in_bfloat16_and_answers_as_on_the_cpu(train, scifact, device, tmp_path, capsys):
    precision = [f"{part}.arguments.{each}" for part in PARTS for each in ("bf16=true", f"use_cpu={device == 'cpu'}")]
    command = [*train, *precision, "claims.benchmark=scifact", "claims.sentences=3", f"output={tmp_path / 'run'}"]
    verifier, reference = on_both(fv(capsys, *command).splitlines()[-1], device)
    scores = fv_harness.evaluate(verifier, ["scifact_fv_open"], fv_sentences=3)
    assert scores["scifact_fv_open"]["sentence_label_f1"] == 1
    asked = [claim(0), claim(1)], [[{"title": f"Town{n}", "text": text} for text in REPORTS[n]] for n in (0, 1)]
    assert_alike(verifier.verify(*asked, by_page=True), reference.verify(*asked, by_page=True))


def test_beside_a_corpus_a_tables_evidence_marks_the_gold_sentences(tmp_path, caplog):
    pages = [Page(f"p{n}", f"Town{n}", ((0, "Our letter."), (4, f"Town{n} spent more."))) for n in range(9)]
    corpus = build_corpus(pages, tmp_path / "corpus", source="towns")
    rows = [{"claim": claim(n), "label": "no" if n else "yes", "evidence": f"Town{n} spent more"} for n in range(10)]
    config = ClaimsConfig(file=write_jsonl(tmp_path / "own.jsonl", rows), corpus=str(corpus.path))
    examples = {each.claim: each for each in TuningClaims(config, 0).examples()}
    assert [each.ref for each in examples[claim(3)].gold_sentences] == [("p3", 4)]
    assert examples[claim(3)].verdicts == (Verdict.REFUTES, Verdict.NOT_ENOUGH_INFO)
    assert "Left out 1 of 10" in caplog.text


@pytest.mark.parametrize(
    ("rows", "change", "cause"),
    [
        ([row(0)], "claims.file=null", "claims.file=FILE"),
        ([row(0)], "claims.benchmark=sci", "Use one of: "),
        ([row(n) | {"evidence": f"Town{n}."} for n in range(9)], "ranker={}", "Set ranker=null"),
        ([row(0)], "classifier.arguments.lr=1", "classifier.arguments cannot set lr"),
        ([{"claim": "A.", "evidence": "B."}], "seed=0", "has no labels"),
        ([{"claim": "A.", "label": "true"}], "seed=0", "claims.corpus=DIR"),
        ([row(0) | {"claim": claim(n)} for n in range(9)], "seed=0", "share their evidence"),
    ],
)
def test_a_mistake_is_named_before_any_training(train, tmp_path, capsys, rows, change, cause):
    file = write_jsonl(tmp_path / "own.jsonl", rows)
    assert cause in fv_error(capsys, *train, f"claims.file={file}", f"output={tmp_path / 'run'}", change)


def test_a_claim_that_is_too_long_is_refused_before_the_search(train, tmp_path, capsys):
    rows = [row(n) | {"evidence": f"Town{n}."} for n in range(9)] + [row(9) | {"claim": "Town9 rose. " * 200}]
    with pytest.raises(AssertionError, match="Split it into shorter claims"):
        fv(capsys, *train, f"claims.file={write_jsonl(tmp_path / 'own.jsonl', rows)}", f"output={tmp_path / 'run'}")
    assert not (tmp_path / "run" / "examples.jsonl").exists()


def passage(page, line):
    return Passage(PageSentence(SentenceRef(page, line), "", f"{page}{line}"), "", f"{page}{line}")


def test_the_classifier_is_not_taught_a_verdict_on_text_that_lacks_its_evidence():
    a0, a1, b0, b1 = (passage(page, line) for page in "ab" for line in (0, 1))
    gold = ((a0.sentence, a1.sentence), (b0.sentence, b1.sentence))
    assert claim_pair(ShownClaim("Claim", (Verdict.REFUTES,), gold, (), False), [b1]).first == "b0 b1"
    chosen = Passage(replace(b1.sentence, chosen=True), "", "b1")
    assert claim_pair(ShownClaim("Claim", (Verdict.REFUTES,), gold, (), False), [chosen]).first == "b0 b1"


def test_the_page_rules_scores_are_on_claims_that_it_was_not_fitted_on(monkeypatch):
    """Two of four claims have their evidence where the selector's logit is high, and two where it is low."""
    supports = {Verdict.SUPPORTS: 0.9, Verdict.REFUTES: 0.05, Verdict.NOT_ENOUGH_INFO: 0.05}
    held_out = [
        (
            ShownClaim(page, (Verdict.SUPPORTS,), ((passage(page, 0).sentence,),), (), True),
            [Judged(passage(page, 0), supports, logit, 0), Judged(passage("other", 0), supports, -logit, 0)],
        )
        for page, logit in zip("abcd", (5, 5, -5, -5), strict=True)
    ]
    monkeypatch.setattr(fitting, "_THRESHOLDS", [0.5])
    assert fitting.cross_validated_scores(held_out)["sentence_label_f1"] == 0
    assert fitting.cross_validated_scores(held_out[:2])["sentence_label_f1"] == 1
    assert fitting.cross_validated_scores(held_out[:1]) == {}


def test_a_page_needs_one_threshold_for_a_verdict_and_its_further_sentences_the_other():
    refutes = {Verdict.SUPPORTS: 0.1, Verdict.REFUTES: 0.9, Verdict.NOT_ENOUGH_INFO: 0.0}
    logits = {("a", 0): -1, ("a", 1): 2, ("a", 2): -2, ("b", 0): -0.5, ("c", 0): 0.5}
    readings = [Judged(passage(*ref), refutes, logit, 0) for ref, logit in logits.items()]
    result = PageRule((1, 0, 0, 0), page_threshold=0.5, sentence_threshold=0.25).result(readings)
    assert [each["text"] for each in result["evidence"]] == ["a1", "a0", "c0"]
    assert result["page_verdicts"] == {"a": "REFUTES", "c": "REFUTES", "b": "NOT ENOUGH INFO"}
    assert result["probabilities"]["REFUTES"] == pytest.approx(0.9 * 0.881, abs=0.001)


def test_the_shortlist_prefers_the_searchs_first_pages_but_a_rule_of_format_1_reads_as_it_did():
    logits = {("a", 0): -3, ("b", 0): -1, ("c", 0): 0.5, ("d", 0): -1.9}
    scores = {passage(*ref): logit for ref, logit in logits.items()}
    evidence = [each.sentence for each in scores]
    assert [each.text for each in Shortlist()(scores, evidence)] == ["c0", "b0", "a0"]
    stored = {"format": 1, "page_rule": {"weights": [1, 0, 0, 0], "page_threshold": 0.5, "sentence_threshold": 0.5}}
    earlier = Manifest.model_validate(stored).page_rule.shortlist
    assert [each.text for each in earlier(scores, evidence)] == ["c0", "b0", "d0"]
