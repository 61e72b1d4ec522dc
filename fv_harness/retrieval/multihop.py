"""Multi-hop search: goes on from the likeliest pages, and judges each page by how it fits with the others.

Logistic regressions give the chance that a page, and then a sentence of it, is evidence. A feature that rests on
another page counts as far as that page is likely. `scripts/measure/fit_multihop.py` fits the weights.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fv_harness.corpus.layout import page_name
from fv_harness.retrieval.pages import NAMESAKES, FoundPage, PageSearch, best_namesakes, names_in, rarity

Array = NDArray[np.float64]
Features = dict[str, Array]

# How many pages each hop follows, and for how many of those it also searches.
_HOPS = ((3, 2), (3, 1), (2, 1))
_HITS = 6
_WANTED_TERMS = 5
_BRIDGE_TERMS = 6
_SEARCHED_BRIDGE_TERMS = 3
_LEAST_RARITY = 0.28
_SUREST = 0.95
_NAMED_PAGES = 8

# A page's first estimate, from the features that need no other page's chance.
FIRST_WEIGHTS = {"bias": -6.41, "named": 8.28, "title": 0.78, "pairs": 5.36, "covers": 3.11, "scarce": 19.0}
PAGE_WEIGHTS = {
    "bias": -9.56,
    "named": 9.78,  # How much of the claim is the page's name.
    "title": 2.8,  # The part of its title that is in the claim.
    "pairs": 1.79,  # The claim's pairs of adjacent terms that it holds.
    "covers": 1.01,  # How much of the claim it holds, beside the page that holds most.
    "scarce": 12.78,  # The same, with each term divided among the pages that hold it.
    "only": 8.37,  # The same, for terms that no likely page holds.
    "linked": 1.91,  # A followed page names it.
    "link_relevant": 2.05,  # And does so in a sentence that matches the claim.
    "link_sole": 2.29,  # And few pages bear that name.
    "link_fits": 1.02,  # And that page or the claim holds all its title, such as the "film" of "Fargo (film)".
    "link_named": -4.1,  # And the claim names it anyway.
    "link_title": -3.96,  # And its title is in the claim anyway.
    "links_back": 4.94,  # It names a followed page, and holds what that one lacks of the claim.
    "bridged": 2.27,  # It holds the rare terms that a followed page adds to the claim.
    "namesake": -3.6,  # A likelier page has its name.
}
# Given that the sentence's page is evidence.
SENTENCE_WEIGHTS = {
    "bias": 0.75,
    "behind": -3.35,  # How much less of the claim it holds than the page's best sentence.
    "scarce": 2.99,  # How much it holds, with each term divided among the page's sentences that hold it.
    "only": 2.23,  # The same, for terms that no other likely page holds.
    "names": 2.06,  # It names another likely page.
    "names_behind": -1.67,  # Another sentence of the page names a likelier one.
    "opens": -0.85,  # It is the page's first.
    "entity": -0.98,  # The claim or a followed page names its page.
    "opens_entity": 2.11,  # Both.
    "page_length": -0.74,  # The logarithm of the page's number of sentences.
}


def _chance(features: Features, weights: Mapping[str, float]) -> Array:
    score = weights["bias"] + sum(weights[name] * values for name, values in features.items())
    return np.asarray(1 / (1 + np.exp(-score)))


def _phrase(terms: Iterable[str]) -> str:
    """Terms in a form in which one run of them can be looked for in another."""
    return f" {' '.join(terms)} "


class _Link(NamedTuple):
    """A mention of one page in another. `PAGE_WEIGHTS` explains the fields."""

    rarity: float
    relevant: float
    sole: float
    fits: bool


class _Source(NamedTuple):
    """A page that has been followed.

    Attributes:
        bridge: The rarest terms that its best sentence adds to the claim.
        links: By the page that it names.
    """

    name: list[str]
    bridge: list[str]
    links: dict[FoundPage, _Link]


class HopSearch:
    """Searches when it is made. If the hops find fewer than `pages`, BM25's next best make up the number.

    Attributes:
        pages: Those found, in the order of finding. A row is an index into them.
        first_features: The features of `FIRST_WEIGHTS`, a value a row.
    """

    def __init__(self, search: PageSearch, pages: int = 0) -> None:
        self._search, self._corpus = search, search.corpus
        self._weights = np.array(list(search.weights.values()))
        self._pairs = {_phrase(pair): search.share(pair) / 2 for pair in itertools.pairwise(search.terms)}
        self.pages: list[FoundPage] = []
        self._row: dict[FoundPage, int] = {}
        self._terms: list[set[str]] = []
        self._phrases: list[str] = []
        self._own: Array = np.zeros((0, 3 + len(self._weights)))
        self._chances: Array = np.zeros(0)
        self._sources: dict[int, _Source] = {}
        self._raw_ties: Array = np.zeros((6, 0, 0))
        self._take_in_new_pages()
        for followed, searched in _HOPS:
            self._hop(followed, searched)
            self._take_in_new_pages()
        if len({page.number for page in self.pages}) < pages:
            search.add_best(pages)
            self._take_in_new_pages()
        self._chances = _chance(self.page_features(), PAGE_WEIGHTS)

    def ranking(self) -> list[int]:
        """Rows, likeliest first."""
        return list(np.argsort(-self._chances, kind="stable").tolist())

    def _hop(self, followed: int, searched: int) -> None:
        """Goes on from the likeliest pages not yet followed, by the names in them and by new searches."""
        corpus, search, claim = self._corpus, self._search, self._search.weights
        wanted = [term for _, term in sorted(zip(-self._lacks().prod(0) * self._weights, claim, strict=True))]
        mentions, context = [], wanted[:_WANTED_TERMS]
        for place, row in enumerate([row for row in self.ranking() if row not in self._sources][:followed]):
            page = self.pages[row]
            shares = list(map(search.share, page.sentence_terms))
            added = set(page.sentence_terms[shares.index(max(shares))]) - claim.keys()
            bridge = sorted(added, key=lambda term: (-corpus.idf(term), term))[:_BRIDGE_TERMS]
            self._sources[row] = source = _Source(self._name(row), bridge, {})
            context += (leads := source.name + bridge[:_SEARCHED_BRIDGE_TERMS])
            if place < searched:
                rest = [term for term in wanted if term not in self._terms[row]][:_WANTED_TERMS]
                for hit in corpus.search(rest + leads, _HITS):
                    search.add(hit.number, sought=rest + leads)
            for name in names_in(corpus, [text for _, text in page.page.lines], well_written=True):
                if page.number not in name.pages and not name.text.isdigit():
                    mentions.append((row, name, shares[name.within] / (max(shares) or 1)))
        rarities = {name.text: rarity(corpus, corpus.terms(name.text)) for _, name, _ in mentions}
        mentions = [mention for mention in mentions if rarities[mention[1].text] >= _LEAST_RARITY]
        scores = search.scores(context, [name.pages for _, name, _ in mentions if len(name.pages) > NAMESAKES])
        for row, name, relevant in mentions:
            links = self._sources[row].links
            for page in map(search.add, best_namesakes(name.pages, scores)):
                fits = all(term in self._terms[row] or term in claim for term in page.title_terms)
                link = _Link(rarities[name.text], relevant, 1 / len(name.pages), fits)
                links[page] = max(link, links.get(page, link))

    def _take_in_new_pages(self) -> None:
        """Gives them a first estimate, and then judges all pages again."""
        known = len(self.pages)
        own = [self._read(page) for page in list(self._search.found.values())[known:]]
        self._own = np.vstack([self._own, np.reshape(own, (-1, self._own.shape[1]))])
        self._holds = self._own[:, 3:]
        covers = self._holds @ self._weights
        self.first_features: Features = {
            **dict(zip(("named", "title", "pairs"), self._own.T, strict=False)),
            "covers": covers / (covers.max() or 1),
            "scarce": (self._holds / np.maximum(self._holds.sum(0), 1)) @ self._weights,
        }
        self._ties = self._ties_to_sources()
        self._chances = np.append(self._chances, _chance(self.first_features, FIRST_WEIGHTS)[known:])
        self._chances = _chance(self.page_features(), PAGE_WEIGHTS)

    def _read(self, page: FoundPage) -> list[float]:
        """The page's `named`, `title` and `pairs`, and then whether it holds each term of the claim."""
        claim = self._search.weights
        text = list(itertools.chain.from_iterable(page.sentence_terms))
        self._row[page] = len(self.pages)
        self.pages.append(page)
        self._terms.append(terms := {*page.title_terms, *text})
        self._phrases.append(phrase := _phrase(text))
        title = sum(map(claim.__contains__, page.title_terms)) / max(len(page.title_terms), 1)
        holds = [term in terms for term in claim]
        pairs = sum([weight for pair, weight in self._pairs.items() if pair in phrase]) if any(holds) else 0
        return [page.named, title, pairs, *holds]

    def _ties_to_sources(self) -> Features:
        """Each feature as [sources, pages], before the source's chance is counted. Known pairs are kept."""
        sources, pages = self._raw_ties.shape[1:]
        ties = np.zeros((6, len(self._sources), len(self.pages)))
        ties[:, :sources, :pages] = self._raw_ties
        for n, (row, source) in enumerate(self._sources.items()):
            for page, link in source.links.items() if n >= sources else ():
                ties[:4, n, self._row[page]] = link
            new, name, bridge = 0 if n >= sources else pages, _phrase(source.name), set(source.bridge)
            ties[4, n, new:] = [name in phrase for phrase in self._phrases[new:]]
            ties[4, n, new:] *= rarity(self._corpus, source.name)
            ties[5, n, new:] = [len(bridge & terms) for terms in self._terms[new:]]
            ties[:, n, row] = 0
        self._raw_ties = linked, relevant, sole, fits, back, bridged = ties
        completes = ((1 - self._holds[list(self._sources)]) * self._weights) @ self._holds.T
        return {
            "linked": linked,
            "link_relevant": linked * relevant,
            "link_sole": linked * sole,
            "link_fits": fits,
            "link_named": linked * np.sign(self.first_features["named"]),
            "link_title": linked * self.first_features["title"],
            "links_back": back * completes**0.5,
            "bridged": bridged / _BRIDGE_TERMS,
        }

    def _name(self, row: int) -> list[str]:
        return self._corpus.terms(page_name(self.pages[row].page.title))

    def _lacks(self) -> Array:
        """[pages, terms]: the chance that the page does not supply the claim's term."""
        lacks: Array = 1 - np.minimum(self._chances, _SUREST)[:, None] * self._holds
        return lacks

    def page_features(self) -> Features:
        """The features of `PAGE_WEIGHTS`, a value a row."""
        lacks, of_source = self._lacks(), self._chances[list(self._sources), None]
        namesake = np.zeros(len(self.pages))
        likeliest: dict[str, int] = {}
        for row in self.ranking():
            page = self.pages[row]
            first = likeliest.setdefault(page.page.title.partition(" (")[0], row)
            if page.page.title and self.pages[first].number != page.number:
                namesake[row] = self._chances[first]
        return {
            **self.first_features,
            **{name: (of_source * ties).max(0, initial=0) for name, ties in self._ties.items()},
            "only": ((self._holds * lacks.prod(0) / lacks) @ self._weights) ** 0.5,
            "namesake": namesake,
        }

    def sentence_features(self, sentences: Sequence[tuple[FoundPage, int]]) -> Features:
        """The features of `SENTENCE_WEIGHTS`, for pages and positions in them."""
        rows, lacks = np.array([self._row[page] for page, _ in sentences]), self._lacks()
        terms = [page.sentence_terms[position] for page, position in sentences]
        holds = np.array([[term in each for term in self._search.weights] for each in map(set, terms)], float)
        phrases, names = list(map(_phrase, terms)), np.zeros(len(rows))
        for other in self.ranking()[:_NAMED_PAGES]:
            if (name := _phrase(self._name(other))).strip():
                named = np.array([name in phrase for phrase in phrases])
                names = np.maximum(names, self._chances[other] * (named & (rows != other)))

        def of_page(combine: np.ufunc, values: Array) -> Array:
            combined = np.zeros((len(self.pages), *values.shape[1:]))
            combine.at(combined, rows, values)
            return combined.take(rows, axis=0)

        share, scarce = holds @ self._weights, holds / np.maximum(of_page(np.add, holds), 1)
        opens = np.array([page.page.lines[position][0] == 0 for page, position in sentences], float)
        entity = np.sign(self.first_features["named"] + self._ties["linked"].sum(0))[rows]
        return {
            "behind": of_page(np.maximum, share) - share,
            "scarce": scarce @ self._weights,
            "only": (scarce * lacks.prod(0) / lacks[rows]) @ self._weights,
            "names": names,
            "names_behind": of_page(np.maximum, names) - names,
            "opens": opens,
            "entity": entity,
            "opens_entity": opens * entity,
            "page_length": np.log([len(page.page.lines) for page, _ in sentences]),
        }

    def sentence_chances(self, sentences: Sequence[tuple[FoundPage, int]]) -> Array:
        """The chance that each is evidence."""
        of_page: Array = self._chances[[self._row[page] for page, _ in sentences]]
        return of_page * _chance(self.sentence_features(sentences), SENTENCE_WEIGHTS)
