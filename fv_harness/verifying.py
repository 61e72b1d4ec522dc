"""Checks one claim with either model. Only this package's code runs, never the copy beside the weights."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import PreTrainedConfig

from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.pretrained import loading
from fv_harness.retrieval.search import retrieve
from fv_harness.tfv_rl.model.verifier import VERIFIERS

_SENTENCES = 10


def verify(claim: str, name: str, evidence: Sequence[Any] | None, corpus: Corpus | None) -> Any:
    """What `model.verify` returns. MRR-FV searches a corpus for itself; TFV-RL gets what multi-hop BM25 finds."""
    with loading(name):
        kind = PreTrainedConfig.get_config_dict(name)[0].get("model_type")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if kind == "mrr_fv":
        from fv_harness.mrr_fv.assembly import load_model

        return load_model(name).to(device).verify(claim, evidence, corpus=corpus.path if corpus else None)
    if kind not in VERIFIERS:
        raise FvError(f"{name} is neither an MRR-FV nor a TFV-RL model. Give the folder or Hub id of one.")
    with loading(name):
        model = VERIFIERS[kind].from_pretrained(name)
    if corpus:
        evidence = retrieve(corpus, claim, _SENTENCES, multi_hop=True).sentences
    return model.to(device).verify(claim, evidence)
