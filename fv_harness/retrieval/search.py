"""Finds evidence for a claim: pages first, then their sentences."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fv_harness.claims import Sentence
from fv_harness.corpus.layout import english_analyzer, search_terms
from fv_harness.corpus.store import Corpus
from fv_harness.relevance import idf
from fv_harness.retrieval.pages import Candidate, PageSearch

# Raised, with the tasks' versions, by any change that can change a ranking.
RETRIEVAL_VERSION = 1

_PAGES = 25
_HOPS = 2

# A sentence's score, with BM25's usual saturation; chosen on the training splits of the development subsets.
_K1 = 1.2
_LENGTH_PENALTY = 0.3
_USUAL_TERMS = 20
_PAGE = 0.5
_OPENS_PAGE = 0.1
# What it gains or loses from the sentences before it, in multi-hop mode.
_NEW_TERMS = 0.5
_NAMED_BY_EARLIER = 0.3
_NAMES_GOOD_PAGE = 0.2
_SAME_PAGE = 0.2


@dataclass(frozen=True)
class Retrieved:
    """Page ids and sentences, each best first."""

    pages: list[str]
    sentences: list[Sentence]


@dataclass(frozen=True, eq=False)
class _Scored:
    candidate: Candidate
    position: int
    score: float

    @property
    def terms(self) -> Counter[str]:
        return self.candidate.sentence_terms[self.position]

    @property
    def links(self) -> dict[int, float]:
        return self.candidate.sentence_links[self.position]


def retrieve(corpus: Corpus, claim: str, limit: int, *, multi_hop: bool = False) -> Retrieved:
    """The best 25 pages (or `limit`, if that is more), and up to `limit` of their sentences.

    Args:
        multi_hop: Goes on from the pages found, and prefers sentences that add to those before.
    """
    pages = max(_PAGES, limit)
    search = PageSearch(corpus, claim, pages)
    for _ in range(_HOPS if multi_hop else 0):
        search.hop()
    candidates = search.ranking()[:pages]
    scored = _score_sentences(search, candidates)
    best = _chain(search, scored, limit) if multi_hop else heapq.nlargest(limit, scored, key=lambda each: each.score)
    return Retrieved(
        [candidate.page.id for candidate in candidates],
        [each.candidate.page.sentences[each.position] for each in best],
    )


def rank_sentences(sentences: Sequence[Sentence], claim: str) -> list[Sentence]:
    """Sentences that are in no corpus, best first, by BM25 among themselves."""
    analyzer = english_analyzer()
    wanted, *held = (
        Counter(search_terms(analyzer, text)) for text in (claim, *(f"{each.title} {each.text}" for each in sentences))
    )
    weights = {term: idf(sum(term in terms for terms in held), len(held)) for term in wanted}
    return [sentences[n] for n in sorted(range(len(held)), key=lambda n: -_bm25(held[n], weights))]


def _bm25(terms: Counter[str], weights: dict[str, float]) -> float:
    damping = _K1 * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * terms.total() / _USUAL_TERMS)
    return math.fsum(
        weights[term] * terms[term] * (_K1 + 1) / (terms[term] + damping) for term in weights.keys() & terms
    )


def _score_sentences(search: PageSearch, candidates: list[Candidate]) -> list[_Scored]:
    scored = []
    for candidate in candidates:
        for position, terms in enumerate(candidate.sentence_terms):
            bm25 = _bm25(terms, search.weights)
            opens = candidate.page.lines[position][0] == 0
            scored.append(_Scored(candidate, position, bm25 + _PAGE * candidate.score + _OPENS_PAGE * opens))
    return scored


def _chain(search: PageSearch, scored: list[_Scored], limit: int) -> list[_Scored]:
    """Picks one sentence at a time, each in the light of those before it."""
    page_scores = {each.candidate.number: min(each.candidate.score, 1.0) for each in scored}
    remaining = {
        each: each.score
        + _NAMES_GOOD_PAGE * max((page_scores.get(page, 0) * rarity for page, rarity in each.links.items()), default=0)
        for each in scored
    }
    chosen: list[_Scored] = []
    uncovered = set(search.weights)
    named: dict[int, float] = {}
    used: set[int] = set()

    def value(each: _Scored) -> float:
        page = each.candidate.number
        by_page = -_SAME_PAGE if page in used else _NAMED_BY_EARLIER * named.get(page, 0)
        return remaining[each] + _NEW_TERMS * search.share(uncovered & each.terms.keys()) + by_page

    while remaining and len(chosen) < limit:
        best = max(remaining, key=value)
        del remaining[best]
        chosen.append(best)
        uncovered -= best.terms.keys()
        named |= best.links
        used.add(best.candidate.number)
    return chosen
