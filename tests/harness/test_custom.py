import pytest

from fv_harness.benchmarks import BENCHMARKS, benchmark_of
from fv_harness.benchmarks.custom import open_claims
from fv_harness.claims import THREE_VERDICTS, Claim, Prediction
from fv_harness.corpus.documents import index_documents
from fv_harness.errors import FvError
from fv_harness.harness.backend import VerifierBackend
from fv_harness.runs.schema import Provenance
from fv_harness.scoring.metrics import score
from tests.support.files import fever_claim, write_fever, write_jsonl
from tests.support.scripted import Answers, Scripted, answer, evaluate, load_task, scores

S, R, N = THREE_VERDICTS


def benchmark_in(provenance):
    used = Provenance(**provenance)
    return benchmark_of(used.benchmark, used.labels, supported_or_not=bool(used.supported_or_not))


def claims_file(folder, *labels, **fields):
    rows = [{"claim": f"Owl {number} hunts.", "label": label, **fields} for number, label in enumerate(labels)]
    return str(write_jsonl(folder / "claims.jsonl", rows))


def in_turn(*verdicts):
    def script(request):
        verdict = verdicts[request.doc["id"] - 1]
        return verdict if request.request_type == "loglikelihood" else answer(verdict, 1)

    return script


@pytest.fixture
def corpus(tmp_path):
    documents = write_jsonl(tmp_path / "documents.jsonl", [{"title": "Owl", "text": "Owls hunt. Owls hoot."}])
    return str(index_documents(documents, tmp_path / "corpus").path)


@pytest.mark.parametrize("mc", ["", "_mc"])
@pytest.mark.parametrize(
    ("setting", "shown"), [("", ["It flies.", "It dives."]), ("_open", ["Owls hunt.", "Owls hoot."]), ("_closed", [])]
)
def test_each_setting_shows_its_own_evidence(tmp_path, corpus, setting, shown, mc):
    path = claims_file(tmp_path, "Supported", "contradiction", "nei", evidence="It flies. It dives.")
    task = f"fv_custom{setting}{mc}"
    results = evaluate(task, in_turn(S, R, N), {"fv_claims": path, "fv_corpus": corpus})
    assert scores(results, task) == {"acc": 1, "balanced_acc": 1, "macro_f1": 1, "unanswered": 0}
    assert [sentence["text"] for sentence in results["samples"][task][0]["doc"]["evidence"] or ()] == shown


def test_claims_without_evidence_are_searched_for_or_asked_closed_book_and_the_name_says_which(tmp_path, corpus):
    path = claims_file(tmp_path, True, evidence=[])
    assert load_task("fv_custom", fv_claims=path).config.task_alias == "fv_custom (claims.jsonl, closed)"
    searched = load_task("fv_custom", fv_claims=path, fv_corpus=corpus)
    assert searched.config.task_alias == "fv_custom (claims.jsonl, open)"
    assert "[1] Owl: Owls hunt." in searched.eval_docs[0]["prompt"]


@pytest.mark.parametrize(
    ("labels", "acc", "macro_f1"),
    [
        (("true", "false", "FALSE"), 2 / 3, (1 + 2 / 3) / 2),
        ((True, False, False), 2 / 3, (1 + 2 / 3) / 2),
        (("SUPPORTED", "NOT_SUPPORTED", "not supported"), 1, 1),
        ((1, 0, 0.0), 1, 1),
    ],
)
def test_with_two_labels_not_enough_info_is_unsupported_but_not_false(tmp_path, labels, acc, macro_f1):
    results = evaluate("fv_custom", in_turn(S, R, N), {"fv_claims": claims_file(tmp_path, *labels)})
    expected = pytest.approx(
        {"acc": acc, "balanced_acc": 1 if acc == 1 else 3 / 4, "macro_f1": macro_f1, "unanswered": 0}
    )
    assert scores(results, "fv_custom") == expected
    stored = benchmark_in(results["configs"]["fv_custom"]["metadata"]["provenance"])
    claims = [Claim(number, "", label) for number, label in enumerate((S, R, R))]
    assert score(stored.metrics(), claims, [Prediction(verdict) for verdict in THREE_VERDICTS]) == expected


def test_without_labels_there_are_predictions_and_no_metrics(tmp_path, caplog):
    results = evaluate("fv_custom", in_turn(R), {"fv_claims": claims_file(tmp_path, None, evidence=["A."])})
    assert scores(results, "fv_custom") == {}
    assert results["samples"]["fv_custom"][0]["doc"]["prediction"]["verdict"] == R
    assert "no column called label" in caplog.text


def test_half_an_emoji_does_not_stop_a_run(tmp_path):
    path = write_jsonl(tmp_path / "claims.jsonl", [{"claim": "Owls \ud83d", "evidence": "Hoot \ud83d", "label": True}])
    results = evaluate("fv_custom", in_turn(S), {"fv_claims": str(path)}, output=tmp_path / "run")
    assert scores(results, "fv_custom")["acc"] == 1


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (("true", "hidden"), "line 2: unknown label 'hidden'"),
        ((0, 1, 2), "line 3: unknown label 2"),
        ((1, -1), "line 2: unknown label -1"),
        (("true", ""), "line 2: the label is missing"),
        (("refuted", "not supported"), "line 2: .* could mean REFUTES or NOT ENOUGH INFO"),
        ((), "holds no claims"),
    ],
)
def test_labels_that_could_be_misread_are_refused(tmp_path, labels, cause):
    with pytest.raises(FvError, match=cause):
        load_task("fv_custom", fv_claims=claims_file(tmp_path, *labels))


def test_a_missing_option_is_named(tmp_path):
    with pytest.raises(FvError, match="fv_claims"):
        load_task("fv_custom")
    with pytest.raises(FvError, match="fv_corpus"):
        load_task("fv_custom_open", fv_claims=claims_file(tmp_path, True))


def test_a_prepared_corpus_stands_in_for_the_download_of_its_own_benchmark_alone(data_dir, corpus):
    write_fever(data_dir, [fever_claim(1, "Owls hunt.")], {"Owl": "0\tOwls hunt ."})
    expected = load_task("fever_fv_open")
    prepared = str(BENCHMARKS["fever"].corpus().path)
    (data_dir / "fever" / "wiki-pages.zip").unlink()
    task = load_task("fever_fv_open", fv_corpus=prepared)
    assert task.eval_docs[0] == expected.eval_docs[0]
    assert task.config.metadata["provenance"] == expected.config.metadata["provenance"]
    with pytest.raises(FvError, match="corpus of your own documents"):
        load_task("fever_fv_open", fv_corpus=corpus)


@pytest.mark.parametrize(
    ("file", "options", "claims", "supported", "two_way"),
    [
        ("climate_fever/climate-fever.jsonl", {"fv_labels": {"DISPUTED": None}}, 1381, 654, False),
        (
            "wice/test.jsonl",
            {"fv_columns": {"id": "meta.id"}, "fv_labels": {"partially_supported": "NOT SUPPORTED"}},
            358,
            111,
            True,
        ),
        ("fever_symmetric/fever_symmetric_generated.jsonl", {}, 717, 379, False),
    ],
)
def test_public_claim_sets_run_with_options_alone(real_data, file, options, claims, supported, two_way):
    results = evaluate("fv_custom", lambda _: answer(S, 1), {"fv_claims": str(real_data / file), **options}, limit=5)
    provenance = results["configs"]["fv_custom"]["metadata"]["provenance"]
    assert (provenance["setting"], provenance["split_claims"]) == ("given", claims)
    assert benchmark_in(provenance).two_way == two_way
    assert all(sample["doc"]["evidence"] for sample in results["samples"]["fv_custom"])
    read = open_claims(real_data / file, columns=provenance.get("columns"), labels=provenance.get("label_map"))
    assert sum(claim.label == S for claim in read.load_split().claims) == supported


def test_evidence_under_an_unknown_heading_is_an_error_unless_the_task_is_closed_book(tmp_path):
    (claims := tmp_path / "c.csv").write_text("claim,doc,label\nOwls hunt.,Owls hunt mice at night.,true\n")
    with pytest.raises(FvError, match=r"'doc'.*fv_columns"):
        load_task("fv_custom", fv_claims=str(claims))
    assert load_task("fv_custom_closed", fv_claims=str(claims)).eval_docs[0]["evidence"] is None
    assert load_task("fv_custom", fv_claims=str(claims), fv_columns={"evidence": ["doc"]}).eval_docs[0]["evidence"]


def test_no_id_reaches_a_model_or_a_verifier(tmp_path):
    (claims := tmp_path / "c.csv").write_text("id,claim,evidence,label\npos-1,Owls hunt.,They do.,true\n")
    (template := tmp_path / "p.jinja").write_text("{% for each in evidence %}{{ each.page }}{% endfor %}{{ claim }}")
    model, verifier = Scripted(lambda _: ""), Answers(lambda *_: {"verdict": None})
    evaluate("fv_custom", model, {"fv_claims": str(claims), "fv_prompt": str(template)})
    evaluate("fv_custom", VerifierBackend(verifier=verifier), {"fv_claims": str(claims)})
    for got in (model.requests, verifier.calls):
        assert "Owls hunt." in repr(got) and "pos-1" not in repr(got)
