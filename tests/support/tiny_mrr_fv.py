"""MRR-FV from tiny, randomly initialised models of the real architectures."""

import tempfile
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import (
    BartConfig,
    BartForConditionalGeneration,
    BertConfig,
    BertForSequenceClassification,
    BertModel,
    DebertaV2Config,
    DebertaV2ForSequenceClassification,
    PreTrainedTokenizerFast,
)

from fv_harness.methods.mrr_fv.assembly import BaseModels, assemble
from fv_harness.methods.mrr_fv.model.settings import Settings

PAGES = {
    "Ada Lenn": ["Ada Lenn is a painter.", "She was born in Tarvik.", "She married Bo Rask."],
    "Bo Rask": ["Bo Rask is a sailor.", "He was born in Melno."],
    "Tarvik": ["Tarvik is a town on the Osk river.", "It has a harbour."],
    "Melno": ["Melno is a village in the hills."],
    "Osk": ["The Osk flows north.", "It freezes in winter."],
}
CLAIMS = [
    ("Ada Lenn was born on the Osk river.", "SUPPORTS", [("Tarvik", 0), ("Ada Lenn", 1)]),
    ("Ada Lenn married a man from a town.", "REFUTES", [("Ada Lenn", 2), ("Bo Rask", 1), ("Melno", 0)]),
    ("The river in Tarvik freezes.", "SUPPORTS", [("Osk", 1), ("Tarvik", 0)]),
    ("Bo Rask is a painter.", "REFUTES", [("Bo Rask", 0)]),
    ("Melno has a sailor.", "NOT ENOUGH INFO", []),
]
SPECIAL = ["<s>", "<pad>", "</s>"]
ENCODER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
DEBERTA_V3 = {
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "pos_att_type": ["p2c", "c2p"],
    "position_buckets": 16,
    "pooler_hidden_size": 32,
}
SETTINGS = {"graph_size": 16, "graph_heads": 4, "query_tokens": 8, "beams": 3, "bm25_candidates": 2}


def tiny_tokenizer(size=400):
    """Byte-level BPE, as BART's, that knows the words of `PAGES`."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator([f" {title} | {text}" for title, texts in PAGES.items() for text in texts], trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", pair="<s> $A </s> $B:1 </s>:1", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    return tokenizer


def tiny_bart(vocabulary=400, dropout=0.0):
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 64}
    stacks = {f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()}
    config = BartConfig(
        vocab_size=vocabulary, d_model=32, max_position_embeddings=256, init_std=0.2, dropout=dropout, **stacks
    )
    return BartForConditionalGeneration(config).eval()


def save_tiny_parts(folder, dropout=0.0, deberta=None):
    """Saves a BART, an NLI classifier and an encoder as pretrained models are saved.

    The classifier is a BERT, or a DeBERTa with the settings `deberta`.
    """
    tokenizer = tiny_tokenizer()
    size = tokenizer.get_vocab_size()
    shared = ENCODER | {"vocab_size": size, "pad_token_id": 1, "initializer_range": 0.2}
    shared |= {"hidden_dropout_prob": dropout, "attention_probs_dropout_prob": dropout}
    labels = {0: "contradiction", 1: "entailment", 2: "neutral"}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        parts = {
            "bart": tiny_bart(size, dropout),
            "nli": BertForSequenceClassification(BertConfig(id2label=labels, **shared)),
            "dense": BertModel(BertConfig(**shared)),
        }
        if deberta is not None:
            parts["nli"] = DebertaV2ForSequenceClassification(DebertaV2Config(id2label=labels, **shared | deberta))
    for name, model in parts.items():
        model.save_pretrained(Path(folder, name))
        PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(Path(folder, name))
    return BaseModels(*(str(Path(folder, name)) for name in ("bart", "bart", "nli", "dense")))


def tiny_mrr_fv(parts, **settings):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return assemble(parts, Settings(**SETTINGS | settings))


def undecided(model):
    """Without evidence, the model now gives the verdicts 0.4, 0.35 and 0.25."""
    model.reasoner.verdict.bias.data = (torch.tensor([0.4, 0.35, 0.25]) / torch.tensor([0.01, 0.01, 0.98])).log()
    return model


def save_tiny_mrr_fv(folder, **settings):
    """Saves an untrained model, with its code, that reads any text. Returns the folder."""
    with tempfile.TemporaryDirectory() as parts:
        tiny_mrr_fv(save_tiny_parts(parts), **settings).save_pretrained(folder)
    return Path(folder)
