import pytest
import torch
from transformers import AutoTokenizer, BertConfig, BertForSequenceClassification

from tests.support.devices import assert_alike, assert_scores_alike, on_both
from tests.support.tiny_mrr_fv import CLAIMS, ENCODER, PAGES, save_tiny_parts

pytestmark = pytest.mark.gpu


def test_the_default_verifier_answers_in_bfloat16_as_on_the_cpu(tmp_path, device):
    classifier, selector = save_tiny_parts(tmp_path).reasoner, tmp_path / "selector"
    tokenizer = AutoTokenizer.from_pretrained(classifier)
    torch.manual_seed(0)
    config = BertConfig(vocab_size=len(tokenizer), num_labels=1, initializer_range=0.2, **ENCODER)
    BertForSequenceClassification(config).save_pretrained(selector)
    tokenizer.save_pretrained(selector)

    verifier, reference = on_both(classifier, device, selector=str(selector))
    assert (verifier._selector.model.device.type, verifier._selector.model.dtype) == (device, torch.bfloat16)
    asked = [text for text, _, _ in CLAIMS], [texts[:1] for texts in PAGES.values()]
    assert_alike(verifier.verify(*asked), reference.verify(*asked))
    assert_scores_alike(verifier, reference, "fv_sample_open")
