"""The NLI baseline script."""

import runpy
import sys
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from transformers import AutoModelForSequenceClassification

from fv_harness.errors import FvError
from tests.support.files import read_jsonl
from tests.support.processes import ROOT, run
from tests.support.scripted import evaluate
from tests.support.tiny_mrr_fv import save_tiny_parts

SCRIPT = ROOT / "scripts" / "measure" / "baseline.py"


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    """It always says contradiction, which is its first column and our second."""
    folder = save_tiny_parts(tmp_path_factory.mktemp("parts")).reasoner
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    model.classifier.bias.data = torch.tensor([99.0, 0, 0])
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def script():
    with mock.patch("lm_eval.api.registry.register_model", lambda _: lambda kind: kind):
        return runpy.run_path(str(SCRIPT))


def logged(output):
    return [each["doc"] for each in read_jsonl(next(output.glob("*/samples_*.jsonl")))]


@pytest.fixture(scope="module")
def first_run(classifier, tmp_path_factory):
    command = sys.executable, SCRIPT, "--model", "nli", "--model_args", f"pretrained={classifier},cite=2", "--limit", 12
    output = tmp_path_factory.mktemp("run")
    run(*command, "--tasks", "fv_sample_open", "--log_samples", "--output_path", output)
    return output


def test_it_gives_the_classifiers_verdict_and_cites_the_top_of_the_ranking(first_run):
    docs = logged(first_run)
    assert [doc["prediction"]["verdict"] for doc in docs] == ["REFUTES"] * 12
    for doc in docs:
        assert doc["prediction"]["evidence"] == [[each["page"], each["line"]] for each in doc["evidence"][:2]]


def test_with_cited_by_it_cites_what_that_run_cited(script, classifier, first_run, tmp_path):
    backend = script["BaselineBackend"].create_from_arg_string(f"pretrained={classifier},cited_by={first_run}")
    evaluate("fv_sample_open", backend, output=tmp_path, limit=12)
    assert [doc["cited"] for doc in logged(tmp_path)] == [doc["cited"] for doc in logged(first_run)]


def test_with_cited_by_it_reads_the_cited_sentences_and_no_other_gold(script, first_run):
    docs, reader = logged(first_run), SimpleNamespace(verify=lambda _claims, evidence: evidence)
    assert any(gold not in doc["cited"] for doc in docs for gold in doc["gold"]["sentences"])
    rereader = script["Rereader"](reader, first_run)
    assert rereader.verify([doc["claim"] for doc in docs], None) == [doc["cited"] for doc in docs]
    with pytest.raises(FvError, match="did not answer it"):
        rereader.verify(["Another claim."], None)


def test_it_names_a_dtype_that_it_does_not_know(script):
    with pytest.raises(FvError, match=r"dtype is bf16\. It must be one of auto, float32"):
        script["BaselineBackend"]("any", dtype="bf16")
