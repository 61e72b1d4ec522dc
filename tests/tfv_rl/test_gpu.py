import pytest
import torch

from tests.support.articles import articles
from tests.support.devices import assert_scores_alike, on_both
from tests.tfv_rl.conftest import Run

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("method", ["dpo", "grpo"])
def test_it_trains_in_bfloat16_and_the_model_reads_as_on_the_cpu(config_file, tmp_path, device, method):
    run, reference_run = Run(config_file, tmp_path / "device"), Run(config_file, tmp_path / "cpu")
    assert run.train("dtype=bfloat16", f"method={method}") == 0
    assert reference_run.train("sft.arguments.use_cpu=true", "--until", "sft") == 0
    assert run.report("sft")["train_loss"] == pytest.approx(reference_run.report("sft")["train_loss"], rel=0.1)

    verifier, reference = on_both(run.output / "variants" / method / "model", device, max_new_tokens=80)
    assert (verifier.model.device.type, verifier.model.dtype) == (device, torch.bfloat16)
    tokens = verifier.tokenizer(articles()[0]["claim"], return_tensors="pt").input_ids
    shares, expected = (
        each.model(tokens.to(each.model.device)).logits.float().softmax(-1).cpu() for each in (verifier, reference)
    )
    assert torch.allclose(shares, expected, atol=0.05)
    assert_scores_alike(verifier, reference, "fv_sample")
