import json

import pytest

from fv_harness.methods.mrr_fv.config import TrainingConfig
from fv_harness.methods.mrr_fv.pipeline import plan
from fv_harness.training.recipe import load_config
from tests.support.devices import assert_alike, assert_scores_alike, on_both
from tests.support.tiny_mrr_fv import CLAIMS, SETTINGS

pytestmark = pytest.mark.gpu

PAPER = {
    "model": SETTINGS | {"query_tokens": 16, "beams": 10},
    "retriever": {"negatives": 2},
    "reading": {},
    "joint": {"negatives": 10, "head_learning_rate": 5e-3, "arguments": {"max_steps": 70, "learning_rate": 3e-3}},
}


@pytest.fixture
def train(tmp_path, parts, corpus, claims_file):
    def run(name, *overrides, until=None):
        values = PAPER | {
            "output_dir": str(tmp_path / name),
            "data": {"fever": {"claims": str(claims_file), "corpus": str(corpus.path)}},
            "base": vars(parts),
            "teacher": {"embedder": parts.dense_retriever},
            "arguments": {"per_device_train_batch_size": 8, "learning_rate": 5e-3, "max_steps": 40, "logging_steps": 1},
            "compressor": {},
        }
        (tmp_path / "recipe.yaml").write_text(json.dumps(values))
        return plan(load_config(TrainingConfig, tmp_path / "recipe.yaml", overrides)).execute(until=until)

    return run


def losses(folder):
    return [row["loss"] for row in json.loads((folder / "reports/compressor.json").read_text())["log"][:-1]]


def test_every_stage_learns_in_bfloat16_and_the_model_answers_as_on_the_cpu(train, device, corpus, tmp_path):
    folder = train("device", "arguments.bf16=true", f"arguments.use_cpu={device == 'cpu'}")
    train("cpu", "arguments.use_cpu=true", until="compressor")
    assert losses(tmp_path / "device/compressor")[:3] == pytest.approx(losses(tmp_path / "cpu/compressor")[:3], rel=0.1)

    model, reference = on_both(folder, device)
    assert (model.device.type, model.precision) == (device, "bfloat16")
    claims = [text for text, _, gold in CLAIMS if gold]
    results = model.verify(claims, corpus=corpus.path)
    assert [result["verdict"] for result in results] == [label for _, label, gold in CLAIMS if gold]
    assert_alike(results, reference.verify(claims, corpus=corpus.path))
    assert_scores_alike(model, reference, "fv_sample_open")
