"""What the second release stored still opens, whole. test_training_runs.py has its run folders."""

import json
from pathlib import Path

import pytest
from transformers import AutoModel

from fv_harness import load_verifier
from fv_harness.corpus.store import Corpus
from tests.released.test_stored_3726ad3 import assert_same, files_of
from tests.support.files import fv

pytestmark = pytest.mark.usefixtures("stored_2c79a60")

MODELS = {
    "verifier": "training/verifier/model",
    "mrr_fv": "training/mrr_fv/model",
    "tfv_rl": "training/tfv_rl/variants/dpo/model",
}


@pytest.fixture
def expected():
    return json.loads(Path("expected.json").read_text())


@pytest.mark.parametrize("name", MODELS)
def test_a_model_answers_as_it_did(expected, name):
    verifier = load_verifier(MODELS[name], dtype="float32")
    assert_same(verifier.verify(expected["claims"], expected["evidence"]), expected[name])


@pytest.mark.parametrize("name", ["mrr_fv", "tfv_rl"])
def test_a_model_loads_by_automodel(expected, name):
    model = AutoModel.from_pretrained(MODELS[name], trust_remote_code=True, dtype="float32")
    assert_same(model.verify(expected["claims"], expected["evidence"]), expected[name])


def search(capsys, query, retriever):
    output = fv(capsys, "search", query, "--corpus", "corpus", "--retriever", retriever, "--json")
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.parametrize("retriever", ["bm25", "multihop", "hybrid:base/embedder"])
def test_the_corpus_is_searched_without_a_rebuild(retriever, capsys):
    before = files_of(Path("corpus"))
    found = search(capsys, "Item 27 of the budget was paid.", retriever)
    assert {"page": "Long report", "line": 27, "title": "Long report"}.items() <= found[0].items()
    assert files_of(Path("corpus")) == before
    assert Corpus(Path("corpus")).num_pages == 31


def test_the_chain_ranker_chooses(capsys):
    assert search(capsys, "The mayor of Town1 spoke.", "chain:training/chain/model")[0]["chosen"]


def test_the_runs_make_a_report_with_their_scores(expected, tmp_path, capsys):
    runs = [f"runs/{name}" for name in ("tuned", "own", "probe", "file")]
    fv(capsys, "report", *runs, "--out", tmp_path / "report.json", "--out", tmp_path / "report.html")
    report = json.loads((tmp_path / "report.json").read_text())
    assert len(report["probes"]) == 1
    shown = {(row["metric"], round(row["value"], 9)) for row in report["scores"]}
    for tasks in expected["runs"].values():
        (scores,) = tasks.values()
        assert {(metric, round(value, 9)) for metric, value in scores.items()} <= shown
