"""Where a claim's evidence comes from: given sentences, or a corpus."""

from collections.abc import Sequence

from fv_harness.claims import PageSentence
from fv_harness.corpus.store import Corpus
from fv_harness.methods.mrr_fv.model.settings import Settings
from fv_harness.retrieval.chain.pool import Pool
from fv_harness.retrieval.search import rank_sentences, retrieve


class EvidenceSource(Pool):
    """One claim's search space.

    Attributes:
        width: How many sentences the retriever proposes at each hop.
    """

    def __init__(self, claim: str, space: Corpus | Sequence[PageSentence], settings: Settings) -> None:
        self._space, self._settings = space, settings
        super().__init__(claim, space, self._bm25(claim) if settings.bm25_candidates else [], settings.bm25_pool)
        # A few given sentences are all read, and not only those that BM25 and the search agree on.
        self.width = settings.beams + (0 if isinstance(space, Corpus) else settings.bm25_candidates)

    def pool(self, query: str) -> Corpus | Sequence[PageSentence]:
        """The sentences among which the retriever proposes."""
        if isinstance(self._space, Corpus) and self._settings.pool == "bm25":
            return self.ranked if query == self.claim and self.ranked else self._bm25(query)
        return self._space

    def _bm25(self, text: str) -> list[PageSentence]:
        if not isinstance(self._space, Corpus):
            return rank_sentences(self._space, text)[: self._settings.bm25_pool]
        return retrieve(self._space, text, self._settings.bm25_pool, multi_hop=self._settings.bm25_multi_hop).sentences
