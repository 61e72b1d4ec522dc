"""Finds evidence for a claim: pages first, then their sentences."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fv_harness._util.relevance import idf
from fv_harness.claims import PageSentence
from fv_harness.corpus.layout import english_analyzer, search_terms
from fv_harness.corpus.store import Corpus
from fv_harness.retrieval.multihop import HopSearch
from fv_harness.retrieval.pages import PAGE_IN_SENTENCE, FoundPage, PageSearch

# Raised, with the tasks' versions, by any change that can change a ranking.
RETRIEVAL_VERSION = 2

_PAGES = 25

# A sentence's score, with BM25's usual saturation; chosen on the training splits of the development subsets.
_K1 = 1.2
_LENGTH_PENALTY = 0.3
_USUAL_TERMS = 20
_OPENS_PAGE = 0.1


@dataclass(frozen=True)
class Retrieved:
    """Page ids and sentences, each best first."""

    pages: list[str]
    sentences: list[PageSentence]


def retrieve(corpus: Corpus, claim: str, limit: int, *, multi_hop: bool = False) -> Retrieved:
    """The best 25 pages (or `limit`, if that is more), and up to `limit` of their sentences.

    Args:
        multi_hop: Goes on from the pages found, and prefers those that complete one another.
    """
    pages = max(_PAGES, limit)
    search = PageSearch(corpus, claim, _PAGES if multi_hop else pages)
    if not search.found:
        return Retrieved([], [])
    hops = HopSearch(search, pages) if multi_hop else None
    ranking = [hops.pages[row] for row in hops.ranking()] if hops else search.ranking()
    ids = dict(list({each.number: each.page.id for each in ranking}.items())[:pages])
    sentences = [(each, position) for each in ranking if each.number in ids for position in range(len(each.page.lines))]
    scores = hops.sentence_chances(sentences).tolist() if hops else [_score(*each, search) for each in sentences]
    best = [sentences[n] for n in heapq.nlargest(limit, range(len(sentences)), key=scores.__getitem__)]
    return Retrieved(list(ids.values()), [each.page.sentence(position) for each, position in best])


def rank_sentences(sentences: Sequence[PageSentence], claim: str) -> list[PageSentence]:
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


def _score(candidate: FoundPage, position: int, search: PageSearch) -> float:
    bm25 = _bm25(Counter(candidate.title_terms + candidate.sentence_terms[position]), search.weights)
    # An article's first sentence sums it up. That of a document in sections speaks only for its section.
    opens = candidate.page.lines[position][0] == 0 and not candidate.page.sections
    return bm25 + PAGE_IN_SENTENCE * candidate.score + _OPENS_PAGE * opens
