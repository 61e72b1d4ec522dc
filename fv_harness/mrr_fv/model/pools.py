"""Where a claim's evidence comes from: given sentences, or a corpus."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fv_harness.claims import Sentence
from fv_harness.corpus.layout import nfc
from fv_harness.corpus.store import Corpus
from fv_harness.mrr_fv.model.features import FEATURES, Array, FeatureReader, FeatureTable, rarity_among
from fv_harness.mrr_fv.model.settings import Settings
from fv_harness.relevance import idf
from fv_harness.retrieval.search import rank_sentences, retrieve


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
        self._found = self.candidates(self.ranked)
        self._table: FeatureTable | None = None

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

    def add(self, sentences: Iterable[Sentence]) -> None:
        """Lets these sentences compete with BM25's in `features`."""
        found = self.candidates([*(sentence for each in self._found for sentence in each.sentences), *sentences])
        if len(found) > len(self._found):
            self._table = None
        self._found = found

    def features(self, chain: Sequence[str]) -> tuple[list[Candidate], Array]:
        """All that has been found and is not in the chain, and its features [candidates, features]."""
        found = self._found
        if not found:
            return [], np.zeros((0, len(FEATURES)), np.float32)
        if self._table is None:
            self._table = self._reader.table([each.sentences[0] for each in found], [each.rank for each in found])
        free = [n for n, each in enumerate(found) if each.text not in chain]
        return [found[n] for n in free], self._table.after([n for n in range(len(found)) if n not in free])[free]

    @functools.cached_property
    def _reader(self) -> FeatureReader:
        space = self._space
        if not isinstance(space, Corpus):
            return FeatureReader(self.claim, rarity_among(space))
        return FeatureReader(self.claim, functools.cache(lambda term: space.idf(term) / idf(0, space.num_pages)))

    @functools.cached_property
    def _ranks(self) -> dict[str, int]:
        return {text: rank for rank, text in enumerate(dict.fromkeys(map(candidate_text, self.ranked)))}

    def _bm25(self, text: str) -> list[Sentence]:
        if not isinstance(self._space, Corpus):
            return rank_sentences(self._space, text)[: self._settings.bm25_pool]
        return retrieve(self._space, text, self._settings.bm25_pool, multi_hop=self._settings.bm25_multi_hop).sentences
