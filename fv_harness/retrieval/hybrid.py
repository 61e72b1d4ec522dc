"""BM25 joined with the similarity of embeddings, which also finds a claim that is put in other words.

It ranks every sentence of the pages that it finds, as a run file's retriever does, so long pages slow it.
"""

from collections import defaultdict

import numpy as np

from fv_harness.claims import PageSentence
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.models.embedder import Embedder
from fv_harness.models.weights import EMBEDDER
from fv_harness.retrieval.embeddings import PageVectors
from fv_harness.retrieval.trec import interleave

# Each claim is compared with every vector, in memory.
MOST_SENTENCES = 500_000
_DEPTH = 100


class Hybrid:
    """Each method scores its best pages from 1 down to 0, and pages are ranked by the sum."""

    def __init__(self, corpus: Corpus, model: str, dtype: str = "auto") -> None:
        if corpus.num_sentences > MOST_SENTENCES:
            raise FvError(
                f"hybrid serves up to {MOST_SENTENCES:,} sentences, and the corpus has {corpus.num_sentences:,}. "
                "Rank its pages with a tool such as Pyserini, and name the run file as trec:FILE."
            )
        self._corpus, self.embedder = corpus, Embedder(model or EMBEDDER, dtype=dtype)
        self.vectors = PageVectors(corpus, self.embedder, any_precision=dtype == "auto")

    def __call__(self, claim: str, limit: int) -> list[PageSentence]:
        """The best pages' sentences, best first."""
        cosines = self.vectors.similarities(claim)
        nearest = [(int(page), float(cosines[page])) for page in np.argsort(-cosines, kind="stable")[:_DEPTH]]
        scores: dict[int, float] = defaultdict(float)
        for ranking in (self._corpus.search(self._corpus.terms(claim), _DEPTH), nearest):
            floor = ranking[-1][1] if len(ranking) == _DEPTH else 0.0
            for page, score in ranking:
                scores[page] += (score - floor) / (abs(ranking[0][1] - floor) or 1.0)
        ranked = sorted(scores, key=lambda page: (-scores[page], page))
        return interleave(map(self._corpus.page_at, ranked), claim, limit)
