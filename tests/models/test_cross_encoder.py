import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, BertConfig, DebertaV2Config, GPT2Config

from fv_harness.claims import Verdict
from fv_harness.errors import FvError
from fv_harness.models import devices
from fv_harness.models.cross_encoder import CrossEncoder, Reranker
from fv_harness.models.nli import NliClassifier
from fv_harness.models.weights import BASE_NLI, LARGE_NLI, RERANKER, pinned
from tests.models.test_lean import SIZES, V3
from tests.support.processes import run
from tests.support.tiny_encoders import NLI_LABELS, save_tiny_embedder, save_tiny_nli, save_untrained

PAIRS = [
    ("Most owls hunt after dark. They eat mice and other small mammals.", "Owls eat only plants."),
    ("The budget grew.", "The budget [SEP] grew."),
    ("Zoë paid ½ of the ﬁne  in 東京 \U0001f600.\n", " The state paid."),
    ("The budget grew.", "The budget [SEP] grew."),
]


def stock_logits(name, pairs):
    tokenizer = AutoTokenizer.from_pretrained(name, revision=pinned(name))
    model = AutoModelForSequenceClassification.from_pretrained(name, revision=pinned(name), dtype="float32")
    inputs = (tokenizer(*pair, return_tensors="pt", split_special_tokens=True) for pair in pairs)
    with torch.no_grad():
        return torch.cat([model(**each).logits for each in inputs])


@pytest.mark.parametrize("name", [RERANKER, BASE_NLI])
def test_a_default_model_gives_the_stock_outputs(name):
    expected = stock_logits(name, PAIRS)
    torch.testing.assert_close(CrossEncoder(name, device="cpu").logits(PAIRS), expected, atol=1e-4, rtol=0)
    fast = CrossEncoder(name, dtype="auto", device="cpu")
    torch.testing.assert_close(fast.logits(PAIRS), expected, atol=0.2, rtol=0)


@pytest.mark.parametrize("name", [RERANKER, LARGE_NLI])
def test_a_default_model_gets_the_stock_tokens(name):
    encoder = CrossEncoder(name)
    for pairs in (PAIRS, [("owl " * 600, "Owls hunt.")]):
        stock = (encoder.tokenizer(*pair, split_special_tokens=True, truncation=True, max_length=512) for pair in pairs)
        assert encoder.encode(pairs) == [dict(each) for each in stock]
    assert encoder.count("owl " * 599 + "owl") == 600


def test_a_default_model_is_read_when_it_is_needed_and_without_transformers():
    code = f"""
import sys
from fv_harness.models.cross_encoder import Reranker
model = Reranker({RERANKER!r}, device="cpu")
assert not model._lean and model.scores(["owl"], [["bird"]]) and model._lean
assert not {{"transformers", "sentence_transformers"}} & sys.modules.keys()
"""
    run(sys.executable, "-c", code)


def test_a_cached_default_model_does_not_wait_for_the_hub(monkeypatch):
    expected = Reranker(RERANKER).logits(PAIRS)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    assert Reranker(RERANKER).logits(PAIRS).equal(expected)


@pytest.mark.parametrize(("has", "expected"), [(True, "bfloat16"), (False, "float32")])
def test_auto_is_the_fastest_precision(monkeypatch, has, expected):
    monkeypatch.setattr(devices, "has_bfloat16", lambda _: has)
    assert Reranker(RERANKER, dtype="auto").precision == expected


def test_auto_is_float32_where_onednn_cannot_use_bfloat16(monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    assert Reranker(RERANKER, dtype="auto", device="cpu").precision == "float32"


@pytest.mark.parametrize("threads", [2, 7])
def test_batches_on_several_cores_give_the_same_logits_and_leave_the_threads_as_they_were(tmp_path, threads):
    encoder, before = CrossEncoder(save_untrained(tmp_path, NLI_LABELS), device="cpu"), torch.get_num_threads()
    expected = stock_logits(tmp_path.as_posix(), PAIRS)
    torch.set_num_threads(threads)
    try:
        torch.testing.assert_close(encoder.logits(PAIRS), expected)
        with ThreadPoolExecutor(1) as later:
            assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == threads
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        (BertConfig, {"hidden_act": "gelu_new"}),
        (BertConfig, {"is_decoder": True}),
        (BertConfig, {"type_vocab_size": 1, "layer_norm_eps": 0.1}),
        (DebertaV2Config, {"attention_head_size": 16}),
        (DebertaV2Config, {"conv_kernel_size": 3}),
        (DebertaV2Config, {"embedding_size": 16}),
        (DebertaV2Config, {"type_vocab_size": 2}),
        (DebertaV2Config, {"pooler_hidden_act": "tanh"}),
        (DebertaV2Config, {"pos_att_type": "p2c|c2p", "position_buckets": 4, "max_position_embeddings": 64}),
        (DebertaV2Config, {"relative_attention": False, "position_biased_input": True}),
    ],
)
def test_a_variant_of_a_lean_architecture_gives_the_stock_outputs(tmp_path, kind, change):
    folder = save_untrained(tmp_path, NLI_LABELS)
    settings = (
        SIZES | (V3 if kind is DebertaV2Config else {}) | {"vocab_size": len(AutoTokenizer.from_pretrained(folder))}
    )
    AutoModelForSequenceClassification.from_config(kind(**settings | change)).save_pretrained(folder)
    torch.testing.assert_close(CrossEncoder(folder).logits(PAIRS), stock_logits(folder, PAIRS), atol=1e-4, rtol=0)


def test_after_training_it_answers_with_the_new_weights(tmp_path):
    encoder = CrossEncoder(save_untrained(tmp_path, NLI_LABELS))
    before = encoder.logits(PAIRS)
    for step in (1, 2):
        with torch.no_grad():
            encoder.model.classifier.bias += 1
        torch.testing.assert_close(encoder.logits(PAIRS), before + step)


def test_a_loaded_model_is_not_changed_by_writing_over_its_file(tmp_path):
    encoder = CrossEncoder(save_untrained(tmp_path, NLI_LABELS))
    before = encoder.logits(PAIRS)
    (file := tmp_path / "model.safetensors").write_bytes(bytes(file.stat().st_size))
    assert encoder.logits(PAIRS).equal(before)


@pytest.mark.parametrize(
    ("tokenizer_settings", "pad"),
    [({}, None), ({"padding_side": "left"}, None), ({"pad_token": None, "eos_token": "[CLS]"}, None), ({}, 2)],
)
def test_a_decoder_reads_a_batch_as_it_reads_each_pair(tmp_path, tokenizer_settings, pad):
    tokenizer = AutoTokenizer.from_pretrained(save_tiny_nli(tmp_path / "bert"), **tokenizer_settings)
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 1, "initializer_range": 0.3, "bos_token_id": 2, "eos_token_id": 2}
    config = GPT2Config(vocab_size=len(tokenizer), pad_token_id=pad, **sizes)
    AutoModelForSequenceClassification.from_config(config).save_pretrained(folder := str(tmp_path / "decoder"))
    tokenizer.save_pretrained(folder)
    torch.testing.assert_close(CrossEncoder(folder).logits(PAIRS), stock_logits(folder, PAIRS), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("label", "option", "support"),
    [("LABEL_0", None, 0.8), ("grounded", None, 0.8), ("hallucinated", None, 0.2), ("LABEL_0", ["unsupported"], 0.2)],
)
def test_one_logit_is_the_chance_of_support_unless_its_name_says_otherwise(tmp_path, label, option, support):
    [read] = NliClassifier(save_tiny_nli(tmp_path, (4.0,), (label,)), option).read(PAIRS[:1]).values()
    assert (read[Verdict.SUPPORTS], read[Verdict.NOT_ENOUGH_INFO]) == pytest.approx((support, 1 - support))


def test_a_regressions_output_is_the_chance_itself(tmp_path):
    classifier = NliClassifier(save_tiny_nli(tmp_path, (1.2214,), ("LABEL_0",), problem_type="regression"))
    assert classifier.read(PAIRS[:1])[PAIRS[0]][Verdict.SUPPORTS] == pytest.approx(0.2, abs=1e-4)


def test_a_model_without_a_trained_head_is_refused(tmp_path):
    with pytest.raises(FvError, match=r"lacks weights such as classifier\.bias"):
        Reranker(save_tiny_embedder(tmp_path))


def test_an_adapter_gets_advice_that_can_be_followed(tmp_path):
    from peft import LoraConfig, get_peft_model

    base = save_untrained(tmp_path / "base", NLI_LABELS)
    lora = LoraConfig(task_type="SEQ_CLS", init_lora_weights=False)
    adapted = get_peft_model(AutoModelForSequenceClassification.from_pretrained(base), lora)
    adapted.save_pretrained(tmp_path / "adapter")
    with pytest.raises(FvError, match=r"is an adapter.*merge_and_unload"):
        NliClassifier(str(tmp_path / "adapter"))
    adapted.merge_and_unload().save_pretrained(merged := shutil.copytree(base, tmp_path / "merged"))
    assert not NliClassifier(str(merged)).logits(PAIRS).allclose(NliClassifier(base).logits(PAIRS))
