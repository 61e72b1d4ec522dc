"""What words and page names say about a candidate as a chain's next sentence.

The features are the input of stored weights. A change to one, or to their order, needs a new model format.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fv_harness._util.relevance import idf
from fv_harness.claims import PageSentence
from fv_harness.corpus.layout import WORD, english_analyzer, page_name, search_terms

Array = NDArray[Any]

_CHAIN_LENGTHS = 5

# In the order of the ranker's input. A term's weight is its rarity, and a share is a part of the claim's weight.
# A text names a page if it spells the page's name, and hints at it by holding some of that name's weight.
FEATURES = {
    "bm25_rank": "the sentence's place in BM25's ranking",
    "share": "the share that its title and text hold",
    "share_behind_best": "its share, less the best in the pool",
    "share_behind_page": "its share, less the best on its page",
    "text_share": "the share that its text holds",
    "title_share": "the share that its title holds",
    "page_share": "the share that its page's sentences hold together",
    "share_unique_on_page": "the share that no other sentence of its page holds",
    "scarce_share": "its share, with each term split among all the sentences that hold it",
    "precision": "how much of its own weight is in terms of the claim",
    "bigram_share": "how many of the claim's pairs of terms it holds",
    "page_named": "the claim names its page, and not within a longer name",
    "page_name_in_claim": "the claim names its page at all",
    "page_name_opens_claim": "the claim begins with its page's name",
    "page_name_covered": "how far the claim hints at its page",
    "qualifier_in_claim": "how many terms of its title's qualifier, such as (film), the claim holds",
    "qualifier_not_in_claim": "that qualifier has a term that the claim lacks",
    "first_line": "it is its page's first sentence",
    "second_line": "it is its page's second sentence",
    "line": "how far down its page it is",
    "length": "how many terms it has",
    "names_claim_page": "it names a page that the claim names",
    "named_by_claim_page": "its page is named on a page that the claim names",
    "share_with_named": "its best joint share with a sentence of a page that it names",
    "share_with_namer": "its best joint share with a sentence that names its page",
    # Given the chain so far
    "new_share": "the share that it adds to the chain",
    "new_share_behind_best": "its new share, less the best in the pool",
    "new_share_behind_page": "its new share, less the best on its page",
    "new_weight": "the weight of the claim's terms that it adds",
    "rarest_new_term": "the weight of the rarest of those",
    "new_bigrams": "how many of the claim's pairs of terms it adds",
    "page_used": "the chain holds a sentence of its page",
    "page_used_twice": "the chain holds more than one",
    "named_by_chain": "the chain names its page",
    "hinted_by_chain": "how far the chain hints at its page",
    "names_chain": "it names a page of the chain",
    "hints_at_chain": "how far it hints at a page of the chain",
    "bridge_to_chain": "the rare terms outside the claim that it has in common with another page of the chain",
    "share_via_named": "the share that an unused page which it names would add after it",
    "share_via_namer": "the share that an unused page which names its page would add after it",
    "share_via_hinted": "the share that an unused page which it hints at would add after it",
    "names_unused_claim_page": "it names a page that the claim names and the chain lacks",
    # The same for all sentences
    "claim_length": "how many terms the claim has",
    "missing_share": "the share that the chain lacks",
    "missing_weight": "the weight of the claim's terms that the chain lacks",
    "claim_page_unused": "the claim names a page that the chain lacks",
    "chain_pages": "how many pages the chain spans",
    **{f"chain_of_{n}": f"the chain has {n} sentences; for the last, or more" for n in range(_CHAIN_LENGTHS)},
}


class _Words(NamedTuple):
    """A sentence's search terms, and its page's name and its text as lower-case phrases between spaces."""

    name_terms: frozenset[str]
    title_terms: frozenset[str]
    text_terms: frozenset[str]
    pairs: frozenset[tuple[str, str]]
    name: str
    text: str


def _phrase(text: str) -> str:
    return f" {' '.join(WORD.findall(text.lower()))} "


def _indicators(groups: Sequence[Collection[Any]], columns: dict[Any, int]) -> Array:
    """[groups, columns], 1 where the group holds the column's item."""
    table = np.zeros((len(groups), len(columns)), np.float32)
    for row, group in zip(table, groups, strict=True):
        row[[columns[item] for item in group if item in columns]] = 1
    return table


def row_max(table: Array) -> Array:
    """The largest value in each row, and at least 0."""
    largest: Array = table.max(-1, initial=0)
    return largest


def rarity_among(sentences: Sequence[PageSentence]) -> Callable[[str], float]:
    """BM25's weights where the sentences are the whole corpus, as shares of that of a term which none holds."""
    analyzer, most = english_analyzer(), idf(0, len(sentences))
    counts = Counter(term for each in sentences for term in set(search_terms(analyzer, f"{each.title} {each.text}")))
    return lambda term: idf(counts[term], len(sentences)) / most


class FeatureReader:
    """Reads sentences for one claim.

    Args:
        rarity: A search term's weight, from 0 to 1.
    """

    def __init__(self, claim: str, rarity: Callable[[str], float]) -> None:
        self.text, self.analyzer, self.rarity = claim, english_analyzer(), rarity
        terms = search_terms(self.analyzer, claim)
        self.terms, self.phrase = list(dict.fromkeys(terms)), _phrase(claim)
        self.pairs = {pair: n for n, pair in enumerate(dict.fromkeys(itertools.pairwise(terms)))}
        self._words: dict[PageSentence, _Words] = {}

    def read(self, sentence: PageSentence) -> _Words:
        """Each sentence is read once, though a pool that grows gets a new table."""
        if sentence not in self._words:
            name = page_name(sentence.title)
            names, title, text = (search_terms(self.analyzer, each) for each in (name, sentence.title, sentence.text))
            pairs = frozenset(itertools.pairwise([*names, *text]))
            self._words[sentence] = _Words(
                frozenset(names), frozenset(title), frozenset(text), pairs, f" {name} ", _phrase(sentence.text)
            )
        return self._words[sentence]


class FeatureTable:
    """The features of sentences that compete with each other. `ranks` are their places in BM25's ranking."""

    def __init__(self, claim: FeatureReader, sentences: Sequence[PageSentence], ranks: Sequence[int]) -> None:
        words = [claim.read(sentence) for sentence in sentences]
        others = sorted(set().union(*(each.title_terms | each.text_terms for each in words)) - set(claim.terms))
        columns = {term: n for n, term in enumerate([*claim.terms, *others])}
        rare, asked = np.array([claim.rarity(term) for term in columns], np.float32), len(claim.terms)
        name, title, text = (_indicators([each[part] for each in words], columns) for part in range(3))
        held = np.maximum(title, text)
        self._parts, self._all_rare = (name, title, text), rare
        self._weights = rare[:asked] / max(rare[:asked].sum(), 1e-6)
        self._held, self._rare = held[:, :asked], rare[:asked]
        self._pairs = _indicators([each.pairs for each in words], claim.pairs)
        numbers: dict[tuple[str, str], int] = {}
        pages = np.array([numbers.setdefault((each.ref.page, each.title), len(numbers)) for each in sentences])
        self._same_page = pages[:, None] == pages

        name_weight = np.maximum(name @ rare, 1e-6)
        names = {each.name for each in words if each.name.strip()}
        spelled = {each: np.array([each in other.text for other in words]) for each in names}
        # [i, j]: sentence i spells the name of j's page; holds this much of that name; shares rare terms with j.
        self._names = np.stack([spelled.get(each.name, pages < 0) for each in words], 1) * np.minimum(name_weight, 1)
        self._hints = (text * rare) @ name.T / name_weight
        self._bridges = np.log1p((held[:, asked:] * rare[asked:] ** 4) @ held[:, asked:].T)
        for links in (self._names, self._hints, self._bridges):
            links[self._same_page] = 0

        in_claim = {each for each in names if each in claim.phrase}
        outermost = {each for each in in_claim if not any(each in other for other in in_claim - {each})}
        self._named = np.array([each.name in outermost for each in words]) * np.minimum(name_weight, 1)
        share, lines = self._held @ self._weights, np.array([sentence.ref.line for sentence in sentences])
        on_page = self._same_page @ self._held
        together = share[:, None] + share - (self._held * self._weights) @ self._held.T
        scarce = self._weights / np.maximum(self._held.sum(0), 1)
        self._fixed: dict[str, Any] = {
            "bm25_rank": np.log1p(ranks) / 2,
            "share": share,
            "share_behind_best": share - share.max(),
            "share_behind_page": share - row_max(self._same_page * share),
            "text_share": text[:, :asked] @ self._weights,
            "title_share": title[:, :asked] @ self._weights,
            "page_share": (on_page > 0) @ self._weights,
            "share_unique_on_page": (self._held * (on_page == 1)) @ self._weights,
            "scarce_share": self._held @ scarce * 4,
            "precision": self._held @ self._rare / np.maximum(held @ rare, 1e-6),
            "bigram_share": self._pairs.sum(1) / max(len(claim.pairs), 1),
            "page_named": self._named,
            "page_name_in_claim": np.array([each.name in in_claim for each in words]),
            "page_name_opens_claim": np.array([claim.phrase.startswith(each.name) for each in words]),
            "page_name_covered": name[:, :asked] @ self._rare / name_weight,
            "qualifier_in_claim": np.minimum((title > name)[:, :asked].sum(1), 2),
            "qualifier_not_in_claim": (title > name)[:, asked:].any(1),
            "first_line": lines == 0,
            "second_line": lines == 1,
            "line": np.log1p(np.clip(lines, 0, 30)) / 2,
            "length": np.log1p(text.sum(1)) - 3,
            "names_claim_page": row_max(self._names * self._named),
            "named_by_claim_page": row_max(self._names.T * self._named),
            "share_with_named": row_max(self._names * together),
            "share_with_namer": row_max(self._names.T * together),
        }

    def after(self, chain: list[int], names: Collection[str]) -> Array:
        """[sentences, names], for following the sentences at the places `chain`."""
        values, table = self._values(chain), np.empty((len(self._held), len(names)), np.float32)
        for column, name in zip(table.T, names, strict=True):
            column[:] = values[name]
        return table

    def _values(self, chain: list[int]) -> dict[str, Any]:
        missing, used = 1 - row_max(self._held[chain].T), self._same_page[:, chain].any(1)
        new = self._held @ (self._weights * missing)
        new_pairs = self._pairs @ (1 - row_max(self._pairs[chain].T))
        # What a page that is not yet in the chain would add after each sentence.
        further = ((1 - self._held) * self._weights * missing) @ self._held.T * ~used
        named_by, hinted_by = self._names.T, self._hints.T
        given_chain = {
            "new_share": new * 2,
            "new_share_behind_best": (new - new.max()) * 2,
            "new_share_behind_page": (new - row_max(self._same_page * new)) * 2,
            "new_weight": np.log1p(self._held @ (self._rare * missing)),
            "rarest_new_term": row_max(self._held * self._rare * missing),
            "new_bigrams": np.log1p(new_pairs),
            "page_used": used,
            "page_used_twice": self._same_page[:, chain].sum(1) > 1,
            "named_by_chain": row_max(named_by[:, chain]),
            "hinted_by_chain": row_max(hinted_by[:, chain]),
            "names_chain": row_max(self._names[:, chain]),
            "hints_at_chain": row_max(self._hints[:, chain]),
            "bridge_to_chain": row_max(self._bridges[:, chain]),
            "share_via_named": row_max(self._names * further) * 2,
            "share_via_namer": row_max(named_by * further) * 2,
            "share_via_hinted": row_max(self._hints**2 * further) * 2,
            "names_unused_claim_page": row_max(self._names * self._named * ~used),
        }
        of_chain = {
            "claim_length": math.log1p(len(self._weights)) - 2,
            "missing_share": self._weights @ missing,
            "missing_weight": math.log1p(self._rare @ missing),
            "claim_page_unused": row_max(self._named * ~used),
            "chain_pages": math.log1p(len({self._same_page[n].argmax() for n in chain})),
            **{f"chain_of_{n}": min(len(chain), _CHAIN_LENGTHS - 1) == n for n in range(_CHAIN_LENGTHS)},
        }
        return self._fixed | given_chain | of_chain
