"""Builds a corpus's trie ahead of its first use."""

from pathlib import Path

from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.methods.mrr_fv.assembly import load_config
from fv_harness.methods.mrr_fv.model.codec import Codec
from fv_harness.methods.mrr_fv.model.modeling import load_tokenizer
from fv_harness.methods.mrr_fv.model.settings import read_settings
from fv_harness.methods.mrr_fv.model.trie_store import corpus_trie, trie_folder


def build_trie(corpus_folder: Path, model: str) -> Path:
    """The folder of the corpus's trie for this model's tokenizer, built if need be. No weights are loaded."""
    corpus, config = Corpus(corpus_folder), load_config(model)
    if not read_settings(config.settings or {}, {}).generative_retriever:
        raise FvError(f"{model} has the dense retriever, which needs no trie. Leave the model out.")
    codec = Codec(load_tokenizer(model, "retriever"), config.retriever.eos_token_id)
    corpus_trie(corpus, codec)
    return trie_folder(corpus, codec)
