import pytest
import torch
from transformers import AutoModelForSequenceClassification, BertConfig, DebertaV2Config

from fv_harness.models.lean import LeanClassifier, LeanEncoder, Linear, supports

CPU = torch.device("cpu")
SIZES = {"vocab_size": 99, "hidden_size": 48, "intermediate_size": 64, "num_attention_heads": 3, "num_labels": 3}
SIZES |= {"num_hidden_layers": 3, "initializer_range": 0.15}
V3 = {"relative_attention": True, "share_att_key": True, "position_biased_input": False, "position_buckets": 256}
V3 |= {"norm_rel_ebd": "layer_norm", "pos_att_type": ["p2c", "c2p"], "pooler_hidden_size": 48}
CONFIGS = {
    "bert": BertConfig(**SIZES),
    "deberta": DebertaV2Config(**SIZES, **V3),
    "few positions": DebertaV2Config(**SIZES, **V3 | {"position_buckets": 16, "max_relative_positions": 40}),
}
LENGTHS = [512, 9, 9, 9, 1, 131, 64, 9, 3]


@pytest.fixture(scope="module", params=CONFIGS)
def model(request):
    """Every bias and norm is random too, so that none can be left out unnoticed."""
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_config(CONFIGS[request.param]).eval().requires_grad_(False)
    for weights in model.parameters():
        if weights.dim() == 1:
            weights += torch.randn_like(weights) / 5
    assert supports(model.config.to_dict(), CPU, torch.float32)
    return model


@pytest.fixture(scope="module")
def rows():
    seeded = torch.Generator().manual_seed(0)
    return [[torch.randint(top, (n,), generator=seeded).tolist() for n in LENGTHS] for top in (99, 2)]


def stock(run, rows):
    return [run(torch.tensor([ids]), token_type_ids=torch.tensor([types])) for ids, types in zip(*rows, strict=True)]


@pytest.mark.parametrize("onednn", [True, False])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-5), (torch.bfloat16, 0.06)])
def test_it_gives_the_stock_models_logits(model, rows, dtype, tolerance, onednn, monkeypatch):
    expected = torch.cat([each.logits for each in stock(model, rows)])
    assert expected.std(0).min() > 2 * tolerance
    if not onednn:
        monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    lean = LeanClassifier(model.config.to_dict(), model.state_dict().__getitem__, dtype)
    torch.testing.assert_close(lean(*rows), expected, atol=tolerance, rtol=0)
    torch.testing.assert_close(lean(rows[0][-1:], rows[1][-1:]), expected[-1:], atol=tolerance, rtol=0)


def test_the_encoder_gives_every_tokens_state(model, rows):
    lean = LeanEncoder(model.config.to_dict(), model.base_model.state_dict().__getitem__, torch.float32, "")
    expected = torch.cat([each.last_hidden_state[0] for each in stock(model.base_model, rows)])
    torch.testing.assert_close(lean(lean.embed(*rows), LENGTHS), expected, atol=1e-4, rtol=0)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_torch_still_packs_weights_for_onednn():
    assert Linear(torch.ones(4, 8), torch.ones(4), torch.float32)._weight.is_mkldnn


@pytest.mark.parametrize(
    "change",
    [
        {"model_type": "roberta"},
        {"hidden_act": "relu"},
        {"conv_kernel_size": 3},
        {"share_att_key": False},
        {"position_biased_input": True},
        {"pos_att_type": ["c2p"]},
        {"position_buckets": -1},
        {"embedding_size": 16},
        {"attention_head_size": 8},
        {"norm_rel_ebd": "none"},
    ],
)
def test_what_it_does_not_compute_is_left_to_the_stock_model(change):
    assert not supports(CONFIGS["deberta"].to_dict() | change, CPU, torch.float32)


def test_gpus_and_float16_are_left_to_the_stock_model():
    assert not supports(CONFIGS["bert"].to_dict(), torch.device("cuda"), torch.bfloat16)
    assert not supports(CONFIGS["bert"].to_dict(), CPU, torch.float16)
