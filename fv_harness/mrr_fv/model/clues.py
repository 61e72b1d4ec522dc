"""What words and page names say about a candidate as a chain's next sentence.

The clues are the input of stored weights. A change to one, or to their order, needs a new model format.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fv_harness.claims import Sentence
from fv_harness.corpus.layout import WORD, english_analyzer, idf, page_name, search_terms

Array = NDArray[Any]

CLUES = 52
_CHAIN_LENGTHS = 5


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


def _held(groups: Sequence[Collection[Any]], columns: dict[Any, int]) -> Array:
    """[groups, columns], 1 where the group holds the column's item."""
    table = np.zeros((len(groups), len(columns)), np.float32)
    for row, group in zip(table, groups, strict=True):
        row[[columns[item] for item in group if item in columns]] = 1
    return table


def _most(table: Array) -> Array:
    largest: Array = table.max(-1, initial=0)
    return largest


def rarity_among(sentences: Sequence[Sentence]) -> Callable[[str], float]:
    """BM25's weights where the sentences are the whole corpus, as shares of that of a term which none holds."""
    analyzer, most = english_analyzer(), idf(0, len(sentences))
    counts = Counter(term for each in sentences for term in set(search_terms(analyzer, f"{each.title} {each.text}")))
    return lambda term: idf(counts[term], len(sentences)) / most


class ClueReader:
    """Reads sentences for one claim.

    Args:
        rarity: A search term's weight, from 0 to 1.
    """

    def __init__(self, claim: str, rarity: Callable[[str], float]) -> None:
        self._analyzer, self._rarity = english_analyzer(), rarity
        terms = search_terms(self._analyzer, claim)
        self.terms, self.phrase = list(dict.fromkeys(terms)), _phrase(claim)
        self.pairs = {pair: n for n, pair in enumerate(dict.fromkeys(itertools.pairwise(terms)))}
        self._words: dict[Sentence, _Words] = {}

    def table(self, sentences: Sequence[Sentence], ranks: Sequence[int]) -> "ClueTable":
        """The clues of sentences that compete with each other. `ranks` are their places in BM25's ranking."""
        return ClueTable(self, sentences, [self._read(sentence) for sentence in sentences], ranks, self._rarity)

    def _read(self, sentence: Sentence) -> _Words:
        if sentence not in self._words:
            name = page_name(sentence.title)
            names, title, text = (search_terms(self._analyzer, each) for each in (name, sentence.title, sentence.text))
            pairs = frozenset(itertools.pairwise([*names, *text]))
            self._words[sentence] = _Words(
                frozenset(names), frozenset(title), frozenset(text), pairs, f" {name} ", _phrase(sentence.text)
            )
        return self._words[sentence]


class ClueTable:
    """The clues of a pool of sentences. A share is a part of the claim's weight, which is its terms' rarity."""

    def __init__(
        self,
        claim: ClueReader,
        sentences: Sequence[Sentence],
        words: Sequence[_Words],
        ranks: Sequence[int],
        rarity: Callable[[str], float],
    ) -> None:
        others = sorted(set().union(*(each.title_terms | each.text_terms for each in words)) - set(claim.terms))
        columns = {term: n for n, term in enumerate([*claim.terms, *others])}
        rare, asked = np.array([rarity(term) for term in columns], np.float32), len(claim.terms)
        name, title, text = (_held([each[part] for each in words], columns) for part in range(3))
        held = np.maximum(title, text)
        self._weights = rare[:asked] / max(rare[:asked].sum(), 1e-6)
        self._held, self._rare = held[:, :asked], rare[:asked]
        self._pairs = _held([each.pairs for each in words], claim.pairs)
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
        self._fixed = [
            np.log1p(ranks) / 2,
            share,
            share - share.max(),
            share - _most(self._same_page * share),
            text[:, :asked] @ self._weights,
            title[:, :asked] @ self._weights,
            (on_page > 0) @ self._weights,
            (self._held * (on_page == 1)) @ self._weights,
            self._held @ scarce * 4,
            self._held @ self._rare / np.maximum(held @ rare, 1e-6),
            self._pairs.sum(1) / max(len(claim.pairs), 1),
            self._named,
            np.array([each.name in in_claim for each in words]),
            np.array([claim.phrase.startswith(each.name) for each in words]),
            name[:, :asked] @ self._rare / name_weight,
            np.minimum((title > name)[:, :asked].sum(1), 2),
            (title > name)[:, asked:].any(1),
            lines == 0,
            lines == 1,
            np.log1p(np.clip(lines, 0, 30)) / 2,
            np.log1p(text.sum(1)) - 3,
            _most(self._names * self._named),
            _most(self._names.T * self._named),
            _most(self._names * together),
            _most(self._names.T * together),
        ]

    def after(self, chain: Sequence[int]) -> Array:
        """[sentences, CLUES], for following the sentences at the places `chain`."""
        chain = list(chain)
        missing, used = 1 - _most(self._held[chain].T), self._same_page[:, chain].any(1)
        new = self._held @ (self._weights * missing)
        new_pairs = self._pairs @ (1 - _most(self._pairs[chain].T))
        # What a page that is not yet in the chain would add after each sentence.
        further = ((1 - self._held) * self._weights * missing) @ self._held.T * ~used
        named_by, hinted_by = self._names.T, self._hints.T
        changing = [
            new * 2,
            (new - new.max()) * 2,
            (new - _most(self._same_page * new)) * 2,
            np.log1p(self._held @ (self._rare * missing)),
            _most(self._held * self._rare * missing),
            np.log1p(new_pairs),
            used,
            self._same_page[:, chain].sum(1) > 1,
            _most(named_by[:, chain]),
            _most(hinted_by[:, chain]),
            _most(self._names[:, chain]),
            _most(self._hints[:, chain]),
            _most(self._bridges[:, chain]),
            _most(self._names * further) * 2,
            _most(named_by * further) * 2,
            _most(self._hints**2 * further) * 2,
            _most(self._names * self._named * ~used),
        ]
        whole = [
            math.log1p(len(self._weights)) - 2,
            self._weights @ missing,
            math.log1p(self._rare @ missing),
            _most(self._named * ~used),
            math.log1p(len({self._same_page[n].argmax() for n in chain})),
            *(min(len(chain), _CHAIN_LENGTHS - 1) == length for length in range(_CHAIN_LENGTHS)),
        ]
        return np.stack(np.broadcast_arrays(*self._fixed, *changing, *whole), 1).astype(np.float32)
