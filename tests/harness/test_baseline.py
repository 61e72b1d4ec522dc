"""The NLI baseline script, through lm-eval's own command line."""

import sys

import pytest
import torch
from transformers import AutoModelForSequenceClassification

from tests.support.files import read_jsonl
from tests.support.processes import ROOT, run
from tests.support.tiny_mrr_fv import save_tiny_parts


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    """With a classifier that always says contradiction, which is its first column and our second."""
    folder = save_tiny_parts(tmp_path_factory.mktemp("parts")).reasoner
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    model.classifier.bias.data = torch.tensor([99.0, 0, 0])
    model.save_pretrained(folder)
    script = ROOT / "scripts" / "evaluate_baseline.py"
    return sys.executable, script, "--model", "nli", "--model_args", f"pretrained={folder},cite=2", "--limit", 4


def test_it_gives_the_classifiers_verdict_and_cites_the_top_of_the_ranking(command, tmp_path):
    run(*command, "--tasks", "fv_sample_open", "--log_samples", "--output_path", tmp_path / "run")
    docs = [each["doc"] for each in read_jsonl(next(tmp_path.glob("run/*/samples_*.jsonl")))]
    assert [doc["prediction"]["verdict"] for doc in docs] == ["REFUTES"] * 4
    for doc in docs:
        assert doc["prediction"]["evidence"] == [[each["page"], each["line"]] for each in doc["evidence"][:2]]


def test_it_refuses_given_evidence_which_has_no_ranking(command):
    assert "needs a retriever's ranking" in run(*command, "--tasks", "fv_sample", check=False).stderr


def test_it_names_a_dtype_that_it_does_not_know(command):
    result = run(*command, "--tasks", "fv_sample_open", "--model_args", "pretrained=any,dtype=bf16", check=False)
    assert "dtype is bf16. It must be one of float32, bfloat16." in result.stderr
