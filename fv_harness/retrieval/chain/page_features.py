"""The features that the chain retriever adds: whole pages, the claim's wording, and how the chain hangs together.

A saved ranker lists its features by name. A change to what one measures needs a new name.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fv_harness.claims import PageSentence
from fv_harness.corpus.layout import WORD, search_terms
from fv_harness.corpus.store import Corpus
from fv_harness.retrieval.chain.features import FEATURES, FeatureReader, FeatureTable, row_max
from fv_harness.retrieval.chain.pool import Pool

# A sentence links to a page if it names it, or holds this much of its name. A weaker link counts as none.
_STRONG_HINT, _WEAK_LINK = 0.6, 0.3
# Terms of the claim are near each other up to this distance, and less so with each step.
_NEAR = 8
_KINDS = {"names": "capitalised terms", "numbers": "numbers", "words": "other terms"}

PAGE_FEATURES = {
    "page_rank": "its page's place in the search's ranking",
    "rank_on_page": "its place among its page's sentences there",
    "name_weight": "the weight of its page's name",
    "title_covered": "how much of its title's weight the claim holds",
    "naming_pages": "how many pages name its page",
    "namesakes": "how many other pages have its page's name",
    # Given the chain so far
    "namesake_used": "the chain holds one of those",
    "qualifier_in_namer": "how much of its title's qualifier is in a sentence of the chain that names its page",
    "title_new_share": "the share that its title adds to the chain",
    "page_new_share": "the share that its page's sentences add together",
    "missing_supplied": "how much it holds of what the chain lacks",
    "named_by_chain_page": "any sentence on a page of the chain names its page",
    "page_names_chain": "any sentence of its page names a page of the chain",
    **{f"new_{kind}": f"the weight of the claim's {what} that it adds" for kind, what in _KINDS.items()},
    "repeated_weight": "the weight of its terms that the chain holds, but less often than the claim",
    "new_terms_together": "how near the terms that it adds are to its other terms, in the claim",
    "new_terms_near_link": "how near they are to the terms of a sentence of the chain that it is linked with",
    "parts_touched": "how many unconnected parts of the chain it is on or is linked with",
    "joins_parts": "it touches more than one",
    "ties_loose_page": "it is linked with a page of the chain that has no link yet and that the claim does not name",
    "new_link": "it links its page, which the chain holds, with another of the chain for the first time",
    "linked_by_chain": "the chain links to its page",
    "links_from_chain": "how many sentences of the chain do",
    "linked_by_unspent": "one does that links to no page of the chain",
    "linked_by_end": "one does whose page is an end of the chain",
    "page_links": "how many pages of the chain its page, if the chain holds it, is linked with",
    "first_line_used": "the chain holds its page's first sentence",
    "beside_chain": "it comes just before or after a sentence of the chain",
    "page_sole_share": "the largest share that a sentence of its page, and no other, gives the chain",
    "replaces": "how much it holds of all that one sentence alone gives the chain",
    # The same for all sentences
    **{f"missing_{kind}": f"the weight of the claim's {what} that the chain lacks" for kind, what in _KINDS.items()},
    "largest_gap": "the weight of the densest run of the claim's terms that the chain lacks",
    "chain_parts": "how many unconnected parts the chain has",
    "loose_pages": "how many of its pages have no link and are not named by the claim",
    "best_linked_share": "the largest share that an unused page which the chain names would add",
    "least_sole_share": "the smallest share that one sentence alone gives the chain",
}


class PageTable(FeatureTable):
    """`FEATURES` and `PAGE_FEATURES`, of sentences in the order of their search."""

    def __init__(self, claim: FeatureReader, sentences: Sequence[PageSentence], ranks: Sequence[int]) -> None:
        super().__init__(claim, sentences, ranks)
        same, asked, rare = self._same_page, len(claim.terms), self._all_rare
        name, title, text = self._parts
        self._lines = np.array([sentence.ref.line for sentence in sentences])
        # A page goes by the place of its best sentence.
        self._page = same.argmax(1)
        best = self._page == np.arange(len(sentences))
        names = np.array([claim.read(sentence).name for sentence in sentences])
        self._namesakes = (names[:, None] == names) & ~same & (names != "  ")
        self._page_held, self._title_held = same @ self._held > 0, title[:, :asked]
        # [i, j]: i's page names j's; i links to j's page; i holds this much of j's qualifier.
        self._page_names = (same @ self._names > 0) * np.minimum(name @ rare, 1)
        self._links = np.maximum(self._names, (self._hints > _STRONG_HINT) * _STRONG_HINT)
        qualifier = (title > name) * rare
        self._qualifiers = np.maximum(title, text) @ qualifier.T / np.maximum(qualifier.sum(1), 1e-6)
        self._fixed |= {
            "page_rank": np.log1p(best.cumsum()[self._page] - 1) / 2,
            "rank_on_page": np.log1p(np.tril(same, -1).sum(1)),
            "name_weight": np.log1p(name @ rare),
            "title_covered": self._title_held @ self._rare / np.maximum(title @ rare, 1e-6),
            "naming_pages": np.log1p(self._page_names[best].sum(0)),
            "namesakes": np.log1p(self._namesakes[:, best].sum(1)),
        }
        self._read_wording(claim)

    def _read_wording(self, claim: FeatureReader) -> None:
        """For the claim's terms: their kinds, their counts, and [terms, terms] how near each other they stand."""
        columns, words = {term: n for n, term in enumerate(claim.terms)}, WORD.findall(claim.text)
        names, numbers = (
            np.isin(claim.terms, search_terms(claim.analyzer, " ".join(word for word in words if starts(word[0]))))
            for starts in (str.isupper, str.isdigit)
        )
        self._kinds = dict(zip(_KINDS, (names, numbers, ~(names | numbers)), strict=True))
        order = np.array([columns[term] for term in search_terms(claim.analyzer, claim.text)], int)
        self._counts = np.bincount(order)
        near = np.zeros((len(columns), len(columns)), np.float32)
        for distance in range(1, _NEAR + 1):
            np.add.at(near, (order[:-distance], order[distance:]), np.exp((1 - distance) / 2))
        self._near = np.minimum(near + near.T, 1)

    def _values(self, chain: list[int]) -> dict[str, Any]:
        held, same, lines = self._held, self._same_page[:, chain], self._lines
        counts = held[chain].sum(0)
        shares, rare = self._weights * (counts == 0), self._rare * (counts == 0)
        page_new, near_new = self._page_held @ shares * 2, held * rare @ self._near
        # [chain, terms]: the shares that each of its sentences alone holds.
        sole = held[chain] * (counts == 1) * self._weights
        return {
            **super()._values(chain),
            **self._link_values(chain),
            "namesake_used": self._namesakes[:, chain].any(1),
            "qualifier_in_namer": row_max((self._qualifiers[chain] * self._names[chain]).T),
            "title_new_share": self._title_held @ shares * 2,
            "page_new_share": page_new,
            "missing_supplied": held @ shares / max(shares.sum(), 0.05),
            "named_by_chain_page": row_max(self._page_names[chain].T),
            "page_names_chain": row_max(self._page_names[:, chain]),
            **{f"new_{kind}": np.log1p(held @ (rare * terms)) for kind, terms in self._kinds.items()},
            **{f"missing_{kind}": np.log1p(rare @ terms) for kind, terms in self._kinds.items()},
            "repeated_weight": held @ (self._rare * (counts > 0) * (counts < self._counts)),
            "new_terms_together": np.log1p((near_new * held).sum(1)),
            "new_terms_near_link": row_max(near_new @ held[chain].T * np.maximum(self._links, self._links.T)[:, chain]),
            "first_line_used": (same & (lines[chain] == 0)).any(1),
            "beside_chain": (same & (abs(lines[:, None] - lines[chain]) == 1)).any(1),
            "page_sole_share": row_max(same * sole.sum(1)) * 2,
            "replaces": row_max(held @ sole.T / np.maximum(sole.sum(1), 1e-3)),
            "largest_gap": np.log1p(row_max(rare @ self._near * (counts == 0))),
            "best_linked_share": (row_max(self._names[chain].T) * ~same.any(1) * page_new).max() * 2,
            "least_sole_share": sole.sum(1).min(initial=0.5) * 2,
        }

    def _link_values(self, chain: list[int]) -> dict[str, Any]:
        """Reads the chain as a graph of its pages, whose edges are its sentences' links."""
        pages = np.unique(self._page[chain])
        on, to_page, from_chain = self._same_page[:, pages], self._links[:, pages], self._links[chain].T
        # [sentences, pages]: the page's sentences in the chain link to the sentence's page.
        from_page = from_chain @ on[chain] > _WEAK_LINK
        edges = from_page[pages] | from_page[pages].T
        degrees, reach = edges.sum(1), np.linalg.matrix_power(edges | np.eye(len(pages), dtype=bool), len(pages))
        part_of_one, touches = 1 / reach.sum(1), on | from_page | (to_page > _WEAK_LINK)
        loose, touched = (degrees == 0) * (1 - self._named[pages]), touches @ reach @ part_of_one
        return {
            "parts_touched": touched,
            "joins_parts": touched > 1.5,
            "ties_loose_page": row_max(touches * ~on * loose),
            "new_link": row_max(to_page * ~(on @ edges)) * on.any(1),
            "linked_by_chain": from_page.any(1),
            "links_from_chain": np.log1p((from_chain > _WEAK_LINK).sum(1)),
            "linked_by_unspent": row_max(from_chain * (row_max(to_page[chain]) <= _WEAK_LINK)),
            "linked_by_end": row_max(from_chain * (on[chain] @ degrees <= 1)),
            "page_links": on @ degrees / 2,
            "chain_parts": part_of_one.sum() / 2,
            "loose_pages": loose.sum(),
        }


class PagePool(Pool):
    """A search's sentences, with all features."""

    feature_names = FEATURES | PAGE_FEATURES

    def __init__(self, claim: str, corpus: Corpus, ranked: list[PageSentence]) -> None:
        super().__init__(claim, corpus, ranked, len(ranked))

    def _tabulate(self, sentences: list[PageSentence], ranks: list[int]) -> FeatureTable:
        return PageTable(self._reader, sentences, ranks)
