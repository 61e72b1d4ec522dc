"""`verify`'s packed copies, against the model's own layers."""

import copy
import gc
import weakref
from unittest.mock import Mock

import pytest
import torch
from peft import LoraConfig, inject_adapter_in_model

from fv_harness.claims import THREE_LABELS
from fv_harness.methods.mrr_fv.model import fast_path
from fv_harness.methods.mrr_fv.model.pools import EvidenceSource
from fv_harness.verifiers.inputs import read_sentences
from tests.methods.mrr_fv.test_model import DENSE, RANKED, TEXTS, assert_same, stirred
from tests.support.tiny_mrr_fv import DEBERTA_V3, save_tiny_parts

ONE_SENTENCE = ["Ada Lenn is a painter."]


@pytest.fixture(scope="module")
def reasoners(parts, tmp_path_factory):
    kinds = {"deberta-v3": DEBERTA_V3, "other": DEBERTA_V3 | {"share_att_key": False}}
    return {"bert": parts} | {
        name: save_tiny_parts(tmp_path_factory.mktemp(name), deberta=settings) for name, settings in kinds.items()
    }


def stock(model, claims, space):
    """With gradients on and no stand-in, which is how training runs the parts."""
    return model._verify([EvidenceSource(claim, space, model.settings) for claim in claims], THREE_LABELS)


def assert_as_stock(model):
    assert_same(model.verify(TEXTS[0], TEXTS), *stock(model, TEXTS[:1], read_sentences(TEXTS)))


def stock_layers_used(model):
    """The parts whose own linear layers run in `verify`."""
    used = set()
    for name, layer in model.named_modules():
        if ".backbone." in name and isinstance(layer, torch.nn.Linear):
            layer.register_forward_hook(lambda *_, name=name: used.add(name.partition(".")[0]))
    model.verify(TEXTS[0], TEXTS)
    return used


@pytest.mark.parametrize(
    ("reasoner", "changes", "stock_parts"),
    [
        ("bert", {}, set()),
        ("bert", {"segment_tokens": 6} | RANKED, set()),
        ("bert", DENSE, {"retriever"}),
        ("deberta-v3", {"segment_tokens": 6}, set()),
        ("deberta-v3", {"intra_sentence": False}, set()),
        ("other", {}, {"reasoner"}),
    ],
    ids=str,
)
def test_float32_gives_the_stock_results_and_bfloat16_stays_near(reasoners, corpus, reasoner, changes, stock_parts):
    model = stirred(reasoners[reasoner], **changes)
    for ours, theirs in zip(model.verify(TEXTS, corpus=corpus.path), stock(model, TEXTS, corpus), strict=True):
        assert_same(ours, theirs)
    exact = model.verify(TEXTS[0], ONE_SENTENCE)["probabilities"]
    model.compute_dtype = "bfloat16"
    rounded = model.verify(TEXTS[0], ONE_SENTENCE)["probabilities"]
    assert rounded == pytest.approx(exact, abs=0.05)
    assert rounded != pytest.approx(exact, abs=1e-6)
    assert stock_layers_used(model) == stock_parts


@pytest.mark.parametrize("part", ["compressor", "retriever", "reasoner.encoder"])
def test_the_copies_are_made_once_and_again_after_any_edit_of_a_weight(parts, part, monkeypatch):
    model, packing = stirred(parts), Mock(wraps=fast_path.Linear)
    before = model.verify(TEXTS[0], TEXTS)
    monkeypatch.setattr(fast_path, "Linear", packing)
    assert model.verify(TEXTS[0], TEXTS) == before
    packing.assert_not_called()
    # Through `data`, torch does not count the edit as a new version.
    *_, last = (each for name, each in model.get_submodule(part).named_parameters() if each.shape == (32, 64))
    last.data[3, 5] += 50
    assert model.verify(TEXTS[0], TEXTS) != before
    assert_as_stock(model)


def test_labels_that_trade_places_in_the_reasoners_head_are_read(parts):
    model = stirred(parts)
    before = model.verify(TEXTS[0], TEXTS)
    for weights in model.reasoner.encoder.backbone.classifier.parameters():
        weights.data = weights.data.flip(0)
    assert model.verify(TEXTS[0], TEXTS) != before
    assert_as_stock(model)


def test_a_new_word_embedding_of_the_reasoner_is_read(parts):
    model = stirred(parts)
    before = model.verify(TEXTS[0], TEXTS)
    table = model.reasoner.encoder.backbone.get_input_embeddings()
    table.weight = torch.nn.Parameter(table.weight.flip(0))
    assert model.verify(TEXTS[0], TEXTS) != before
    assert_as_stock(model)


def test_a_part_with_an_adapter_takes_the_stock_path(parts):
    model = stirred(parts)
    model.verify(TEXTS[0], TEXTS)
    inject_adapter_in_model(LoraConfig(target_modules=["query", "fc1"], init_lora_weights=False), model)
    assert_as_stock(model.eval())
    assert stock_layers_used(model) == {"compressor", "retriever", "reasoner"}


def test_after_verify_the_model_still_trains_and_copies_and_its_packed_weights_go_with_it(parts):
    model = stirred(parts).train()
    result = model.verify(TEXTS[0], TEXTS)
    assert all(each.training for each in model.modules())
    assert copy.deepcopy(model).verify(TEXTS[0], TEXTS) == result
    model.reasoner.encoder([(TEXTS[0], TEXTS[1])])[1].sum().backward()
    assert model.reasoner.encoder.backbone.classifier.weight.grad.any()
    packed = weakref.ref(fast_path._COPIES[model.retriever.backbone][1])
    del model
    gc.collect()
    assert packed() is None
