"""Ranks a corpus's pages for a claim, in one search or over several hops.

Scores are shares of the claim's weight, which is the sum of its terms' IDF. The constants
were chosen on the training splits of the development subsets.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from fv_harness.corpus.layout import WORD, nfc
from fv_harness.corpus.store import Corpus

_NAMED_IN_CLAIM = 0.6
_LINKED = 0.4
_COMPLETES = 0.5
_SHARES_RARE_TERMS = 0.2

_SOURCES_A_HOP = 5
_PAGES_A_HOP_SEARCH = 5
_BRIDGE_TERMS = 6
_NAMESAKES = 3
_NAME_WORDS = 10


def named_pages(corpus: Corpus, text: str) -> list[tuple[list[int], float]]:
    """For each page name in the text, the pages that bear it and how telling it is, from 0 to 1.

    A name starts with a capital or a digit, and one inside a longer name does not count.
    """
    words = WORD.findall(nfc(text))
    lowered = [word.lower() for word in words]
    spans = [
        (start, end)
        for start, word in enumerate(words)
        if not word.islower()
        for end in range(min(start + _NAME_WORDS, len(words)), start, -1)
    ]
    names = [" ".join(lowered[start:end]) for start, end in spans]
    found, covered = [], 0
    for (_, end), name, numbers in zip(spans, names, corpus.named(names), strict=True):
        if numbers and end > covered:
            covered = end
            rarity = sum(map(corpus.idf, corpus.terms(name))) / math.log(corpus.num_pages + 1)
            found.append((numbers, min(1.0, rarity)))
    return found


@dataclass(eq=False)
class Candidate:
    """A page under consideration: how well it matches the claim, and what it gains from other pages."""

    corpus: Corpus
    number: int
    match: float
    gain: float = 0.0

    def __post_init__(self) -> None:
        self.page = self.corpus.page_at(self.number)

    @property
    def score(self) -> float:
        return self.match + self.gain

    @cached_property
    def title_terms(self) -> list[str]:
        return self.corpus.terms(self.page.title)

    @cached_property
    def sentence_terms(self) -> list[Counter[str]]:
        """The terms of each sentence, with the title's."""
        return [Counter(self.title_terms + self.corpus.terms(text)) for _, text in self.page.lines]

    @cached_property
    def terms(self) -> set[str]:
        return set().union(*self.sentence_terms)

    @cached_property
    def sentence_names(self) -> list[list[tuple[list[int], float]]]:
        """`named_pages` of each sentence."""
        return [named_pages(self.corpus, text) for _, text in self.page.lines]

    @cached_property
    def sentence_links(self) -> list[dict[int, float]]:
        """For each sentence, the other pages that it names and how telling each name is."""
        return [
            {number: rarity for numbers, rarity in names for number in numbers if self.number not in numbers}
            for names in self.sentence_names
        ]

    def link_to(self, other: "Candidate") -> float:
        return max(links.get(other.number, 0.0) for links in self.sentence_links)


class PageSearch:
    """The pages found so far for one claim."""

    def __init__(self, corpus: Corpus, claim: str, pages: int) -> None:
        self._corpus = corpus
        idf = {term: corpus.idf(term) for term in sorted(set(corpus.terms(claim)))}
        self._total = sum(idf.values())
        self.weights = {term: weight / self._total for term, weight in idf.items()}
        self._found: dict[int, Candidate] = {}
        self._followed: set[int] = set()
        if not idf:
            return
        for number, score in corpus.search(idf, pages):
            self._found[number] = Candidate(corpus, number, score / self._total)
        for numbers, rarity in named_pages(corpus, claim):
            for candidate in self._add(numbers, _NAMESAKES):
                candidate.match += _NAMED_IN_CLAIM * rarity * self.share(candidate.title_terms) ** 0.5

    def share(self, terms: Iterable[str]) -> float:
        """How much of the claim's weight these terms carry."""
        return math.fsum(self.weights[term] for term in self.weights.keys() & terms)

    def ranking(self) -> list[Candidate]:
        """Best first."""
        return sorted(self._found.values(), key=lambda candidate: (-candidate.score, candidate.number))

    def hop(self) -> None:
        """Goes on from the best pages not yet followed, by the names in them and by new searches."""
        sources = [candidate for candidate in self.ranking() if candidate.number not in self._followed]
        for source, strength in [(source, min(source.score, 1.0)) for source in sources[:_SOURCES_A_HOP]]:
            self._followed.add(source.number)
            rest = self.weights.keys() - source.terms
            bridge = self._bridge_terms(source)
            hits = self._corpus.search([*rest, *bridge, *source.title_terms], _PAGES_A_HOP_SEARCH + 1)
            self._add([hit.number for hit in hits], len(hits))
            for names in source.sentence_names:
                for numbers, _ in names:
                    self._add(numbers, _NAMESAKES)
            for candidate in self._found.values():
                if candidate is not source:
                    names_source = source.title_terms and candidate.terms.issuperset(source.title_terms[:1])
                    link = max(source.link_to(candidate), candidate.link_to(source) if names_source else 0.0)
                    shared = len(candidate.terms.intersection(bridge)) / _BRIDGE_TERMS
                    completes = self.share(rest & candidate.terms)
                    gain = _LINKED * link + _COMPLETES * completes + _SHARES_RARE_TERMS * shared
                    candidate.gain = max(candidate.gain, strength * gain)

    def _bridge_terms(self, source: Candidate) -> list[str]:
        """The rarest terms that the page's best sentence adds to the claim."""
        added = max(source.sentence_terms, key=self.share).keys() - self.weights.keys()
        return sorted(added, key=lambda term: (-self._corpus.idf(term), term))[:_BRIDGE_TERMS]

    def _add(self, numbers: list[int], limit: int) -> list[Candidate]:
        """Takes in those of the pages that match the claim best."""
        if len(numbers) > limit or not self._found.keys() >= set(numbers):
            hits = self._corpus.search(self.weights, limit, among=numbers)
            numbers = [hit.number for hit in hits]
            for number, score in hits:
                if number not in self._found:
                    self._found[number] = Candidate(self._corpus, number, score / self._total)
        return [self._found[number] for number in numbers]
