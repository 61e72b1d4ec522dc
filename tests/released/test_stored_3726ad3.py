"""What the first release stored still opens, whole."""

import json
import sqlite3
from contextlib import closing

import pytest
from lm_eval.api.registry import get_model
from lm_eval.models.huggingface import HFLM
from transformers import AutoModel

from fv_harness.claims import SentenceRef
from fv_harness.corpus.store import Corpus
from fv_harness.runs.reading import read_runs
from tests.support.files import fv, write_jsonl
from tests.support.scripted import evaluate, load_task

MODELS = ["mrr_fv", "mrr_fv_ranker", "tfv_rl"]


def assert_same(results, wanted):
    for result, old in zip(results, wanted, strict=True):
        assert result["verdict"] == old["verdict"]
        assert result["evidence"] == old["evidence"]
        assert result.get("probabilities") == pytest.approx(old.get("probabilities"), abs=1e-4)
        assert [hop["query"] for hop in result.get("chain", ())] == [hop["query"] for hop in old.get("chain", ())]
        assert result.get("reasoning") == old.get("reasoning", result.get("reasoning"))


def files_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_loads_by_automodel(stored, expected, name):
    model = AutoModel.from_pretrained(stored / name, trust_remote_code=True)
    assert_same(model.verify(expected["claims"], expected["evidence"]), expected[name]["given"])
    if name != "tfv_rl":
        assert_same(model.verify(expected["claims"], corpus=stored / "corpus"), expected[name]["corpus"])


@pytest.mark.parametrize("name", MODELS)
def test_a_model_answers_fv_verify_as_it_did(stored, expected, name, capsys):
    results = []
    for claim, sentences in zip(expected["claims"], expected["evidence"], strict=True):
        evidence = [word for sentence in sentences for word in ("--evidence", sentence)]
        model = "--model", stored / name, "--model-args", "dtype=float32"
        results.append(json.loads(fv(capsys, "verify", claim, *model, *evidence, "--json")))
    assert_same(results, expected[name]["given"])


@pytest.mark.parametrize("name", MODELS[:2])
def test_the_corpus_and_its_trie_are_searched_without_a_rebuild(stored, expected, name, capsys):
    before = files_of(stored / "corpus")
    arguments = "--model", stored / name, "--corpus", stored / "corpus", "--json"
    results = [json.loads(fv(capsys, "verify", claim, *arguments)) for claim in expected["claims"]]
    assert files_of(stored / "corpus") == before
    # The stored results rest on retrieval version 1, which only the code beside the weights still has.
    corpus = Corpus(stored / "corpus")
    for result in results:
        assert result["evidence"]
        for each in result["evidence"]:
            assert corpus.sentence(SentenceRef(each["page"], each["line"])).text == each["text"]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_answers_under_lm_eval_as_it_did(stored, expected, name, tmp_path):
    rows = [{"claim": claim, "evidence": each} for claim, each in zip(*list(expected.values())[:2], strict=True)]
    backend = (HFLM if name == "tfv_rl" else get_model("fv"))(str(stored / name), device="cpu", dtype="float32")
    results = evaluate("fv_custom", backend, {"fv_claims": str(write_jsonl(tmp_path / "claims.jsonl", rows))})
    docs = sorted((each["doc"] for each in results["samples"]["fv_custom"]), key=lambda doc: doc["position"])
    assert [(doc["prediction"]["verdict"], [each["text"] for each in doc["cited"]]) for doc in docs] == [
        (old["verdict"], [each["text"] for each in old["evidence"]]) for old in expected[name]["given"]
    ]


def test_the_caches_corpora_are_used_and_its_older_rankings_passed_over(stored, monkeypatch):
    monkeypatch.setenv("FV_CACHE_DIR", str(stored / "cache"))
    for path in (stored / "cache" / "retrieval").glob("*.sqlite"):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE found SET sentences = replace(sentences, 'Kibo', 'From the cache')")
    before = files_of(stored / "cache" / "corpora")
    prompt = load_task("fv_sample_open").eval_docs[0]["prompt"]
    assert "Mawenzi" in prompt
    assert "From the cache" not in prompt
    assert files_of(stored / "cache" / "corpora") == before


@pytest.mark.parametrize("name", ["dummy", "mrr_fv", "own"])
def test_a_run_makes_a_report_with_the_scores_that_it_logged(stored, name, tmp_path, capsys):
    (results,) = (stored / "runs" / name).rglob("results_*.json")
    logged = json.loads(results.read_text())["results"]
    fv(capsys, "report", stored / "runs" / name, "--out", tmp_path / "report.md", "--out", tmp_path / "report.html")
    (run,) = read_runs([stored / "runs" / name])
    assert {each.name for each in run.evaluations} == set(logged)
    for each in run.evaluations:
        scores = each.scores(each.cases)
        for key, value in logged[each.name].items():
            if key.endswith(",none") and "_stderr" not in key:
                assert scores[key.removesuffix(",none")] == pytest.approx(value, abs=1e-12)
                assert f"{100 * value:.1f} (" in (tmp_path / "report.md").read_text()
    assert ("the model's own retrieval" in (tmp_path / "report.md").read_text()) == (name == "mrr_fv")
