"""Anyone's verifier, through `--model fv` and `fv.evaluate`."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest

import fv_harness as fv
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import THREE_VERDICTS
from fv_harness.errors import FvError
from fv_harness.harness.backend import VerifierBackend
from fv_harness.runs.reading import read_runs
from fv_harness.texts.whole_answers import VERSION
from tests.support.files import write_jsonl
from tests.support.scripted import Answers, Scripted, evaluate, load_task, scores, verifying
from tests.support.tiny_encoders import save_tiny_nli
from tests.support.tiny_qwen import save_tiny_qwen

S, R, N = THREE_VERDICTS
MINE = """
class Mine:
    def __init__(self, verdict, device):
        self.verdict = verdict

    def verify(self, claims, evidence):
        return [{"verdict": self.verdict} for _ in claims]
"""


def cites_first(_claim, sentences):
    return {"verdict": "SUPPORTS", "evidence": sentences[:1]}


def docs(results, task):
    return [sample["doc"] for sample in results["samples"][task]]


def test_evaluate_gives_the_scores_and_the_run_of_lm_eval(tmp_path):
    verifier = Answers(cites_first)
    ours = fv.evaluate(verifier, ["fv_sample_open"], limit=9, output_path=tmp_path, name="first", fv_sentences=2)
    theirs = evaluate("fv_sample_open", verifying(cites_first), {"fv_sentences": 2}, limit=9)
    assert ours == {"fv_sample_open": scores(theirs, "fv_sample_open")}
    (run,) = read_runs([tmp_path])
    assert (run.label, len(run.evaluations[0].cases)) == ("first", 9)
    assert run.evaluations[0].options == ["fv_retriever=multihop", "fv_sentences=2"]
    sentences = [each for _, lists in verifier.calls for own in lists for each in own]
    assert {tuple(each) for each in sentences} == {("page", "line", "title", "text")}


def test_the_users_class_gets_the_remaining_model_args(tmp_path, monkeypatch):
    (tmp_path / "my_verifier.py").write_text(MINE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    backend = VerifierBackend.create_from_arg_string("verifier=my_verifier:Mine,verdict=refutes,fv_sentences=3")
    assert {doc["prediction"]["verdict"] for doc in docs(evaluate("fv_sample", backend, limit=2), "fv_sample")} == {R}
    with pytest.raises(FvError, match=r"my_verifier:Mine could not make a verifier: TypeError.*'colour'"):
        VerifierBackend(verifier="my_verifier:Mine", verdict="x", colour=1)


def test_closed_book_evidence_is_none_and_given_evidence_is_never_cut(tmp_path):
    sentences = [f"Sentence {n} of a very long page about many different things." for n in range(400)]
    claims = write_jsonl(tmp_path / "claims.jsonl", [{"claim": "Owls hunt.", "evidence": sentences}])
    verifier = Answers(lambda *_: {"verdict": None})
    fv.evaluate(verifier, "fv_custom,fv_custom_closed", fv_claims=claims)
    (_, (given,)), (_, closed) = sorted(verifier.calls, key=lambda call: call[1] is None)
    assert ([each["text"] for each in given], closed) == (sentences, None)


def test_a_result_without_evidence_is_scored_as_under_mc(tmp_path):
    for task in ("fv_sample_open", "fv_sample"):
        ours = evaluate(task, verifying(lambda *_: {"verdict": S}), output=tmp_path / task, limit=12)
        assert scores(ours, task) == scores(evaluate(f"{task}_mc", lambda _: S, limit=12), f"{task}_mc")
        assert set(read_runs([tmp_path / task])[0].evaluations[0].metrics) == set(scores(ours, task))


def test_one_that_takes_the_corpus_searches_for_itself_and_the_run_says_so(tmp_path, caplog):
    class Searcher:
        def verify(self, claims, evidence, corpus=None):
            assert evidence is None
            return [{"verdict": "SUPPORTS", "evidence": corpus.page("Mars")[:1]} for _ in claims]

    fv.evaluate(Searcher(), "fv_sample_open", limit=3, output_path=tmp_path, fv_retriever="bm25")
    (evaluation,) = read_runs([tmp_path])[0].evaluations
    assert evaluation.provenance.retriever == "own"
    assert [(case.shown, case.prediction.evidence) for case in evaluation.cases] == [(None, (("Mars", 0),))] * 3
    assert "fv_retriever has no effect" in caplog.text


@pytest.mark.parametrize(
    ("verdict", "shares", "three", "two"),
    [
        (S, (0.4, 0.25, 0.35), S, N),
        (N, (0.6, 0.1, 0.3), N, S),
        (S, (0.4, 0.4, 0.2), None, R),
        (S, (0.5, 0.25, 0.25), S, None),
        (None, (0.8, 0.1, 0.1), None, None),
    ],
)
def test_probabilities_follow_the_benchmarks_labels(real_data, verdict, shares, three, two):
    result = {"verdict": verdict, "probabilities": dict(zip(THREE_VERDICTS, np.array(shares), strict=True))}
    results = evaluate("fever_fv_closed,hover_2hop_closed", verifying(lambda *_: result), limit=1)
    verdicts = [docs(results, task)[0]["prediction"]["verdict"] for task in ("fever_fv_closed", "hover_2hop_closed")]
    assert verdicts == [three, two]


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ("SUPPORTS", "Return a dict"),
        ({"label": S}, "`verdict` is missing"),
        ({"verdict": "probably"}, "`verdict` holds 'probably'"),
        ({"verdict": True}, "`verdict` holds True"),
        ({"verdict": S, "evidence": "Mars"}, "`evidence` is 'Mars'"),
        ({"verdict": S, "evidence": [0]}, "`evidence` holds 0"),
        ({"verdict": S, "evidence": [{"page": "Unseen", "line": 0}]}, "was not given"),
        ({"verdict": S, "page_verdicts": {"Unseen": S}}, "`page_verdicts` names"),
        ({"verdict": S, "probabilities": [1, 0, 0]}, "`probabilities` is"),
        ({"verdict": S, "probabilities": {S: 2.5, R: -1.5}}, "`probabilities` is"),
        ({"verdict": S, "probabilities": {S: 0.7}}, "add up to 1"),
        ({"verdict": S, "probabilities": {S: float("nan"), R: 1}}, "`probabilities` is"),
        ({"verdict": S, "reasoning": ["a"]}, "`reasoning` is"),
    ],
)
def test_a_wrong_shape_is_an_error_that_names_the_claim_and_the_key(result, cause):
    doc = load_task("fv_sample").eval_docs[0]
    with pytest.raises(FvError, match=rf"claim {doc['id']} \('{doc['claim']}'\).*{cause}"):
        evaluate("fv_sample", verifying(lambda *_: result), limit=1)


def test_too_few_results_are_an_error():
    verifier = Answers(None)
    verifier.verify = lambda claims, evidence: [{"verdict": S}]
    with pytest.raises(FvError, match="returned 1 results for a batch of 3 claims"):
        fv.evaluate(verifier, "fv_sample", limit=3)


@pytest.mark.parametrize(
    ("verifier", "task", "options", "cause"),
    [
        (Answers, "fv_sample", {}, "is a class"),
        ("text", "fv_sample", {}, "needs a method verify"),
        (Answers(cites_first), "fever", {}, "no task 'fever'"),
        (Answers(cites_first), "fv_sample_mc", {}, "without _mc"),
        (Answers(cites_first), "fv_sample", {"fv_sentence": 2}, "Unknown option"),
        (Answers(cites_first), "fv_sample", {"metadata": {"fv_sentences": 0}}, "fv_sentences is 0"),
        (Answers(cites_first), "fv_sample", {"sentences": 2}, "no argument sentences"),
        (Answers(cites_first), "fv_sample", {"samples": {"sample": [1]}}, "indices by task"),
    ],
)
def test_evaluate_names_a_mistake(verifier, task, options, cause):
    with pytest.raises(FvError, match=cause):
        fv.evaluate(verifier, task, **options)


def test_a_language_models_json_cannot_pass_for_a_verifiers_answer():
    reply = json.dumps({"verdict": S, "evidence": [["Unseen", 0]], "probabilities": [[S, 1]], "cites": True})
    (doc,) = docs(evaluate("fv_sample_open", lambda _: reply, limit=1), "fv_sample_open")
    assert [doc["prediction"][key] for key in ("verdict", "evidence", "probabilities")] == [S, (), ()]


def test_citations_of_pages_that_the_corpus_lacks_are_counted(caplog):
    result = {"verdict": S, "evidence": [{"page": "docMars", "line": 0}, {"page": "Mars", "line": 0}]}
    results = evaluate("fv_sample_open", verifying(lambda *_: result, searches=True), limit=3)
    assert results["configs"]["fv_sample_open"]["metadata"]["provenance"]["unknown_citations"] == 3
    assert "'docMars'" in caplog.text


def test_a_language_model_is_asked_and_read_as_under_its_own_backend(real_data, tmp_path, monkeypatch):
    tasks, reply, prompts = "politifact_fv,wice_fv,fever_symmetric_fv,averitec_fv", "Verdict: not supported", []
    monkeypatch.setattr("fv_harness.verifiers.by_prompt._answer", lambda *call: prompts.extend(call[2]) or [reply] * 2)
    ours = evaluate(tasks, VerifierBackend(str(save_tiny_qwen(tmp_path))), limit=2)
    theirs = evaluate(tasks, model := Scripted(lambda _: reply), limit=2)
    assert prompts == [request.args[0] for request in model.requests]
    assert [scores(ours, task) for task in tasks.split(",")] == [scores(theirs, task) for task in tasks.split(",")]


def test_an_nli_verifier_checks_a_whole_answer_by_statements_and_any_verifiers_flag_stands(real_data, tmp_path):
    model = str(save_tiny_nli(tmp_path / "nli"))
    results = evaluate(
        "ragtruth_fv",
        VerifierBackend(model, selector=str(save_tiny_nli(tmp_path / "selector", [1], ["relevant"]))),
        limit=1,
    )
    assert results["configs"]["ragtruth_fv"]["metadata"]["provenance"]["statements_version"] == VERSION
    (doc,) = docs(results, "ragtruth_fv")
    assert len(doc["prediction"]["probabilities"]) == 2 and doc["claim"] not in doc["prediction"]["reasoning"]
    flags = verifying(lambda *_: {"verdict": N, "probabilities": {S: 0.6, N: 0.4}})
    assert docs(evaluate("ragtruth_fv", flags, limit=1), "ragtruth_fv")[0]["prediction"]["verdict"] == N


def test_what_a_model_gets_of_a_whole_answer_depends_on_neither_its_label_nor_its_id(real_data, monkeypatch):
    def seen():
        calls = []

        class Nosy:
            def verify(self, claims, evidence, labels, speakers, questions, whole_answers):
                calls.append((claims, evidence, labels, speakers, questions, whole_answers))
                return [{"verdict": S}] * len(claims)

        fv.evaluate(Nosy(), "ragtruth_fv", batch_size=1)
        evaluate("ragtruth_fv", model := Scripted(lambda _: ""))
        return sorted(map(repr, [*calls, *((request.args, request.doc) for request in model.requests)]))

    def with_claims(change):
        few = replace(split, claims=[change(claim) for claim in split.claims[:: len(split.claims) // 6]])
        monkeypatch.setattr(type(BENCHMARKS["ragtruth"]), "load_split", lambda *_: few)
        return seen()

    split = BENCHMARKS["ragtruth"].load_split()
    plain = with_claims(lambda claim: claim)
    assert len(plain) >= 12
    assert plain == with_claims(lambda claim: replace(claim, id=f"x{claim.id}", label=N if claim.label == S else S))
