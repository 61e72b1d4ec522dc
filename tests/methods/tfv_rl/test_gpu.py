import pytest
import torch

from tests.methods.tfv_rl.conftest import Run
from tests.support.articles import articles
from tests.support.devices import assert_scores_alike, on_both

pytestmark = pytest.mark.gpu


WEIGHTED = "warmup={epochs: 1, short_prompts: 1}", "sft.label_weight=0.1"


@pytest.mark.parametrize(
    ("method", "sft"), [("dpo", ()), ("grpo", ()), ("sft", WEIGHTED)], ids=["dpo", "grpo", "weighted"]
)
def test_it_trains_in_bfloat16_and_the_model_reads_as_on_the_cpu(config_file, tmp_path, device, method, sft):
    run, reference_run = Run(config_file, tmp_path / "device"), Run(config_file, tmp_path / "cpu")
    assert run.train(*sft, "dtype=bfloat16", f"method={method}") == 0
    assert reference_run.train(*sft, "sft.arguments.use_cpu=true", "--until", "sft") == 0
    loss, expected_loss = (each.report("sft")["log"][-1]["train_loss"] for each in (run, reference_run))
    assert loss == pytest.approx(expected_loss, rel=0.1)

    verifier, reference = on_both(run.output / "variants" / method / "model", device, max_new_tokens=80)
    assert (verifier.model.device.type, verifier.model.dtype) == (device, torch.bfloat16)
    tokens = verifier.tokenizer(articles()[0]["claim"], return_tensors="pt").input_ids
    shares, expected = (
        each.model(tokens.to(each.model.device)).logits.float().softmax(-1).cpu() for each in (verifier, reference)
    )
    assert torch.allclose(shares, expected, atol=0.05)
    assert_scores_alike(verifier, reference, "fv_sample")
