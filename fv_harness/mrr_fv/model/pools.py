"""Where a claim's evidence comes from: given sentences, or a corpus."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fv_harness.claims import Sentence
from fv_harness.corpus.layout import nfc
from fv_harness.corpus.retrieval import rank_sentences, retrieve
from fv_harness.corpus.store import Corpus
from fv_harness.mrr_fv.model.settings import Settings


def clean(text: str) -> str:
    """Text in the form in which a corpus holds it, with nothing in it that a tokenizer refuses."""
    return nfc(text.encode(errors="replace").decode())


@dataclass(frozen=True)
class Candidate:
    """A string that can be evidence, with every sentence that spells it.

    Attributes:
        text: The title and the sentence. It is the candidate's identity.
        rank: Its place in BM25's ranking for the claim; 0 for all where there is no ranking.
    """

    text: str
    sentences: tuple[Sentence, ...]
    rank: int = 0


def candidate_text(sentence: Sentence) -> str:
    """A sentence as the compressor and the reasoner read it."""
    return clean(f"{sentence.title}: {sentence.text}" if sentence.title else sentence.text)


class Source:
    """One claim's search space.

    Attributes:
        ranked: BM25's sentences for the claim, best first. Empty where BM25 plays no part.
        width: How many sentences the retriever proposes at each hop.
    """

    def __init__(self, claim: str, space: Corpus | Sequence[Sentence], settings: Settings) -> None:
        self.claim, self._space, self._settings = claim, space, settings
        self.ranked = self._bm25(claim) if settings.bm25_candidates else []
        # A few given sentences are all read, and not only those that BM25 and the search agree on.
        self.width = settings.beams + (0 if isinstance(space, Corpus) else settings.bm25_candidates)

    def pool(self, query: str) -> Corpus | Sequence[Sentence]:
        """The sentences among which the retriever proposes."""
        if isinstance(self._space, Corpus) and self._settings.pool == "bm25":
            return self.ranked if query == self.claim and self.ranked else self._bm25(query)
        return self._space

    def candidates(self, sentences: Iterable[Sentence]) -> list[Candidate]:
        """One candidate for each distinct string, in order of first appearance."""
        groups: dict[str, dict[Sentence, None]] = {}
        for sentence in sentences:
            groups.setdefault(candidate_text(sentence), {})[sentence] = None
        unranked = self._settings.bm25_pool if self.ranked else 0
        return [Candidate(text, tuple(group), self._ranks.get(text, unranked)) for text, group in groups.items()]

    @functools.cached_property
    def _ranks(self) -> dict[str, int]:
        return {text: rank for rank, text in enumerate(dict.fromkeys(map(candidate_text, self.ranked)))}

    def _bm25(self, text: str) -> list[Sentence]:
        if not isinstance(self._space, Corpus):
            return rank_sentences(self._space, text)[: self._settings.bm25_pool]
        return retrieve(self._space, text, self._settings.bm25_pool, multi_hop=self._settings.bm25_multi_hop).sentences
