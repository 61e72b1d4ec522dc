"""The pages that BM25 finds for a claim, and those that the claim names.

Scores are shares of the claim's weight, which is the sum of its terms' IDF. A long page is never read
whole: each of its passages that matches the search is taken for a short page.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fv_harness.corpus.layout import WORD, Page, nfc
from fv_harness.corpus.postings import LONG_PAGE, weigh_sentences
from fv_harness.corpus.store import Corpus

_NAMED_IN_CLAIM = 0.6
# How much a page's score counts in that of its sentences.
PAGE_IN_SENTENCE = 0.5
_PASSAGE = 3
_WHOLE = -1
NAMESAKES = 3
_NAME_WORDS = 10
# Where a name may stand, among words that are capitalised (C), short (s) or neither (w). Such titles as "Gone with the
# Wind" and "2004 Indian Ocean earthquake" have few words in lower case.
_AS_TITLE = re.compile(r"(?=(C{1,9}(?:[sw]?s?C{1,9}){0,2}w{0,2}))")
_ANY_WORDS = re.compile(r"(?=(C.{0,9}))")


class Name(NamedTuple):
    """A page name that stands in one of some texts, and the numbers of the pages that bear it."""

    text: str
    pages: list[int]
    within: int


def names_in(corpus: Corpus, texts: Iterable[str], *, well_written: bool = False) -> list[Name]:
    """A name starts with a capital or a digit, and one inside a longer name does not count.

    Args:
        well_written: Tries only what is capitalised as titles are, which is quicker.
    """
    places, names = [], []
    for within, text in enumerate(texts):
        words = WORD.findall(nfc(text))
        lowered = [word.lower() for word in words]
        shape = "".join([("w" if len(word) > 3 else "s") if word.islower() else "C" for word in words])
        for match in (_AS_TITLE if well_written else _ANY_WORDS).finditer(shape):
            start, end = match.span(1)
            for stop in range(min(end, start + _NAME_WORDS), start, -1):
                if not well_written or shape[stop - 1] != "s":
                    places.append((within, stop))
                    names.append(" ".join(lowered[start:stop]))
    found, covered = [], (0, 0)
    for place, name, numbers in zip(places, names, corpus.named(names), strict=True):
        if numbers and place > covered:
            covered = place
            found.append(Name(name, numbers, place[0]))
    return found


def rarity(corpus: Corpus, terms: Iterable[str]) -> float:
    """How telling a name with these terms is, from 0 to 1."""
    return min(1.0, sum(map(corpus.idf, terms)) / math.log(corpus.num_pages + 1))


class FoundPage:
    """A page under consideration, or a passage of a long one.

    Attributes:
        match: The page's BM25 score for the claim; 0 if a later hop found it.
        named: How much of the claim is the page's name; 0 if the claim does not name it.
    """

    def __init__(self, corpus: Corpus, number: int, page: Page, match: float) -> None:
        self.number, self.page, self.match = number, page, match
        self.named = 0.0
        self.title_terms = corpus.terms(page.title)
        self.sentence_terms = [corpus.terms(text) for text in page.searched_texts]

    @property
    def score(self) -> float:
        return self.match + _NAMED_IN_CLAIM * self.named


class PageSearch:
    """The pages found so far for one claim.

    Attributes:
        terms: The claim's, in order.
        weights: Each term's share of the claim.
        found: By page number and passage, in the order of finding.
    """

    def __init__(self, corpus: Corpus, claim: str, pages: int) -> None:
        self.corpus, self.terms = corpus, corpus.terms(claim)
        idf = {term: corpus.idf(term) for term in sorted(set(self.terms))}
        self._total = sum(idf.values())
        self.weights = {term: weight / self._total for term, weight in idf.items()}
        self.found: dict[tuple[int, int], FoundPage] = {}
        self._named: defaultdict[int, float] = defaultdict(float)
        self._shares: dict[int, NDArray[np.float64]] = {}
        if not idf:
            return
        self.add_best(pages)
        names = names_in(corpus, [claim])
        scores = self.scores(idf, [name.pages for name in names])
        for name in names:
            for number in best_namesakes(name.pages, scores):
                title = self.share(self.add(number, scores[number]).title_terms)
                self._named[number] += rarity(corpus, corpus.terms(name.text)) * title**0.5
        for candidate in self.found.values():
            candidate.named = self._named[candidate.number]

    def share(self, terms: Iterable[str]) -> float:
        """How much of the claim's weight these terms carry."""
        return math.fsum(self.weights[term] for term in self.weights.keys() & terms)

    def ranking(self) -> list[FoundPage]:
        """Best first."""
        return sorted(self.found.values(), key=lambda candidate: (-candidate.score, candidate.number))

    def add(self, number: int, score: float = 0.0, sought: Sequence[str] = ()) -> FoundPage:
        """Takes in the page with this number and BM25 score, unless it is known.

        Of a long page, that is the best passage for the terms `sought`, or for the claim.
        """
        if self.corpus.length(number) <= LONG_PAGE:
            return self._take(number, _WHOLE, score)
        return self._take(number, int(self._passage_shares(number, sought).argmax()), score)

    def add_best(self, pages: int) -> None:
        """Takes in BM25's best pages until there are this many, and as many of the long ones' best passages."""
        known = {number for number, _ in self.found}
        passages: list[tuple[float, int, int, float]] = []
        for number, score in self.corpus.search(self.weights, pages):
            if len(known) < pages or number in known:
                known.add(number)
                match = self.add(number, score).match
                if (shares := self._shares.get(number)) is not None:
                    best = np.argsort(-shares, kind="stable")[:pages]
                    promise = (-shares[best] - PAGE_IN_SENTENCE * match).tolist()
                    passages += zip(promise, repeat(number), best.tolist(), repeat(score))
        for _, number, passage, score in sorted(passages)[:pages]:
            self._take(number, passage, score)

    def _passage_shares(self, number: int, sought: Sequence[str]) -> NDArray[np.float64]:
        """The weight of the terms in each passage's best sentence."""
        if not sought and number in self._shares:
            return self._shares[number]
        weights = {term: self.corpus.idf(term) for term in sought} or self.weights
        shares = weigh_sentences(self.corpus.postings(number), self.corpus.length(number), weights)
        shares = np.maximum.reduceat(shares, np.arange(0, len(shares), _PASSAGE))
        return shares if sought else self._shares.setdefault(number, shares)

    def _take(self, number: int, passage: int, score: float) -> FoundPage:
        if (number, passage) not in self.found:
            corpus, start = self.corpus, passage * _PASSAGE
            page = corpus.page_at(number) if passage == _WHOLE else corpus.passage(number, start, start + _PASSAGE)
            self.found[number, passage] = candidate = FoundPage(corpus, number, page, score / self._total)
            candidate.named = self._named[number]
        return self.found[number, passage]

    def scores(self, terms: Iterable[str], groups: Iterable[Sequence[int]]) -> dict[int, float]:
        """The BM25 scores of all the groups' pages, from one search."""
        numbers = list(set().union(*groups))
        return dict(self.corpus.search(terms, len(numbers), among=numbers)) if numbers else {}


def best_namesakes(numbers: Iterable[int], scores: Mapping[int, float]) -> list[int]:
    """The few to consider among the pages of one name."""
    return sorted(numbers, key=lambda number: (-scores.get(number, 0), number))[:NAMESAKES]
