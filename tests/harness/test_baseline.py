"""The NLI baseline script."""

import runpy
import sys
from unittest import mock

import pytest
import torch
from transformers import AutoModelForSequenceClassification

from fv_harness.errors import FvError
from tests.support.files import read_jsonl
from tests.support.processes import ROOT, run
from tests.support.tiny_mrr_fv import save_tiny_parts

SCRIPT = ROOT / "scripts" / "evaluate_baseline.py"


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    """It always says contradiction, which is its first column and our second."""
    folder = save_tiny_parts(tmp_path_factory.mktemp("parts")).reasoner
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    model.classifier.bias.data = torch.tensor([99.0, 0, 0])
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def baseline():
    with mock.patch("lm_eval.api.registry.register_model", lambda _: lambda kind: kind):
        return runpy.run_path(str(SCRIPT))["BaselineBackend"]


def test_it_gives_the_classifiers_verdict_and_cites_the_top_of_the_ranking(classifier, tmp_path):
    command = sys.executable, SCRIPT, "--model", "nli", "--model_args", f"pretrained={classifier},cite=2", "--limit", 4
    run(*command, "--tasks", "fv_sample_open", "--log_samples", "--output_path", tmp_path / "run")
    docs = [each["doc"] for each in read_jsonl(next(tmp_path.glob("run/*/samples_*.jsonl")))]
    assert [doc["prediction"]["verdict"] for doc in docs] == ["REFUTES"] * 4
    for doc in docs:
        assert doc["prediction"]["evidence"] == [[each["page"], each["line"]] for each in doc["evidence"][:2]]


def test_it_names_a_dtype_that_it_does_not_know(baseline):
    with pytest.raises(FvError, match=r"dtype is bf16\. It must be one of auto, float32"):
        baseline("any", dtype="bf16")
