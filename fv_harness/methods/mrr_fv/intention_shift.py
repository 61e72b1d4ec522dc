"""The paper's table 5: how near each hop's query stays to the claim."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fv_harness.claims import PageSentence, SentenceRef
from fv_harness.methods.mrr_fv.model.compressor import concatenate
from fv_harness.methods.mrr_fv.model.modeling import MrrFvModel
from fv_harness.retrieval.chain.pool import candidate_text

_BATCH = 16


def intention_shift(
    model: MrrFvModel, claims: Sequence[str], corpus: Path, embed: Callable[[list[str]], NDArray[Any]]
) -> list[dict[str, float]]:
    """For each hop, the mean cosine of the claim with the model's query, and with the concatenation it stands for.

    Both follow the model's own best chain, so a hop's row covers the claims whose chain reached it.

    Args:
        embed: Gives texts' vectors, of length 1.
    """
    results: Any = model.verify(list(claims), corpus=corpus)
    rows = []
    for hop in range(max((len(result["chain"]) for result in results), default=0)):
        reached = [(claim, r["chain"]) for claim, r in zip(claims, results, strict=True) if len(r["chain"]) > hop]
        asked = [claim for claim, _ in reached]
        anchors = embed(asked)
        before = [list(map(_text, chain[:hop])) for _, chain in reached]
        queries = {
            # With a ranker, a hop's own query may have been written for another chain.
            "compressed": [
                query
                for first in range(0, len(asked), _BATCH)
                for query in model.chain_search.queries(asked[first : first + _BATCH], before[first : first + _BATCH])
            ],
            "concatenated": list(map(concatenate, asked, before)),
        }
        cosines = {name: float(np.mean(np.sum(embed(texts) * anchors, axis=1))) for name, texts in queries.items()}
        rows.append({"hop": hop + 1, "claims": len(reached)} | cosines)
    return rows


def _text(hop: dict[str, Any]) -> str:
    return candidate_text(PageSentence(SentenceRef(hop["page"], hop["line"]), hop["title"], hop["text"]))
