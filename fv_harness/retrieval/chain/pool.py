"""The sentences that compete for a place in one claim's chain."""

import functools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fv_harness._util.relevance import idf
from fv_harness.claims import PageSentence, encodable, with_title
from fv_harness.corpus.layout import nfc
from fv_harness.corpus.store import Corpus
from fv_harness.retrieval.chain.features import FEATURES, Array, FeatureReader, FeatureTable, rarity_among


def clean(text: str) -> str:
    """Text in the form in which a corpus holds it, with nothing in it that a tokenizer refuses."""
    return nfc(encodable(text))


@dataclass(frozen=True)
class Candidate:
    """A string that can be evidence, with every sentence that spells it.

    Attributes:
        text: The title and the sentence. It is the candidate's identity.
        rank: Its place in BM25's ranking for the claim; 0 for all where there is no ranking.
    """

    text: str
    sentences: tuple[PageSentence, ...]
    rank: int = 0


def candidate_text(sentence: PageSentence) -> str:
    """A sentence as a model reads it."""
    return clean(with_title(sentence.title, sentence.text))


class Pool:
    """One claim's candidates, and their features.

    Args:
        space: What was searched, which gives each term its weight.
        ranked: BM25's sentences for the claim, best first. Empty where BM25 plays no part.
        unranked: The rank of a sentence that is not among those.
    """

    feature_names: Collection[str] = FEATURES

    def __init__(
        self, claim: str, space: Corpus | Sequence[PageSentence], ranked: list[PageSentence], unranked: int
    ) -> None:
        self.claim, self._space, self.ranked = claim, space, ranked
        self._unranked = unranked if ranked else 0
        self._found = self.candidates(ranked)
        self._table: FeatureTable | None = None

    def candidates(self, sentences: Iterable[PageSentence]) -> list[Candidate]:
        """One candidate for each distinct string, in order of first appearance."""
        groups: dict[str, dict[PageSentence, None]] = {}
        for sentence in sentences:
            groups.setdefault(candidate_text(sentence), {})[sentence] = None
        return [Candidate(text, tuple(group), self._ranks.get(text, self._unranked)) for text, group in groups.items()]

    def add(self, sentences: Iterable[PageSentence]) -> None:
        """Lets these sentences compete with BM25's in `features`."""
        found = self.candidates([*(sentence for each in self._found for sentence in each.sentences), *sentences])
        if len(found) > len(self._found):
            self._table = None
        self._found = found

    def features(self, chain: Sequence[str]) -> tuple[list[Candidate], Array]:
        """All that has been found and is not in the chain, and its features [candidates, features]."""
        found = self._found
        if not found:
            return [], np.zeros((0, len(self.feature_names)), np.float32)
        if self._table is None:
            self._table = self._tabulate([each.sentences[0] for each in found], [each.rank for each in found])
        free = [n for n, each in enumerate(found) if each.text not in chain]
        taken = [n for n, each in enumerate(found) if each.text in chain]
        return [found[n] for n in free], self._table.after(taken, self.feature_names)[free]

    def _tabulate(self, sentences: list[PageSentence], ranks: list[int]) -> FeatureTable:
        return FeatureTable(self._reader, sentences, ranks)

    @functools.cached_property
    def _reader(self) -> FeatureReader:
        space = self._space
        if not isinstance(space, Corpus):
            return FeatureReader(self.claim, rarity_among(space))
        return FeatureReader(self.claim, functools.cache(lambda term: space.idf(term) / idf(0, space.num_pages)))

    @functools.cached_property
    def _ranks(self) -> dict[str, int]:
        return {text: rank for rank, text in enumerate(dict.fromkeys(map(candidate_text, self.ranked)))}
