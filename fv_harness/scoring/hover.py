"""HoVer's rules (Jiang et al. 2020). The HoVer score follows the paper's prose: it has no script."""

import unicodedata
from collections.abc import Sequence

from fv_harness.claims import SentenceRef
from fv_harness.scoring.overlap import Counts, overlap

_SENTENCES_A_PAGE = 2


def _normalised(facts: Sequence[SentenceRef]) -> list[SentenceRef]:
    return list(dict.fromkeys(SentenceRef(unicodedata.normalize("NFD", page), line) for page, line in facts))


def count_facts(gold: Sequence[SentenceRef], predicted: Sequence[SentenceRef]) -> Counts:
    """The overlap of the supporting facts, whatever their order."""
    return overlap(set(_normalised(predicted)), set(_normalised(gold)))


def covers_gold_pages(gold: Sequence[SentenceRef], predicted: Sequence[SentenceRef], hops: int) -> bool:
    """Whether each gold page has a fact among the first two sentences of the first `hops` + 1 pages."""
    by_page: dict[str, list[SentenceRef]] = {}
    for fact in _normalised(predicted):
        by_page.setdefault(fact.page, []).append(fact)
    counted = {fact for facts in list(by_page.values())[: hops + 1] for fact in facts[:_SENTENCES_A_PAGE]}
    facts = set(_normalised(gold))
    return {fact.page for fact in facts} == {fact.page for fact in facts & counted}
