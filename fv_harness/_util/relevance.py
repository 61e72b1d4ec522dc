"""How much a sentence has to do with a claim, by the rare words that they share. Standard library only."""

import itertools
import math
import re
import zlib
from collections import Counter
from collections.abc import Sequence

from fv_harness.claims import PageSentence

# Chinese and Japanese have no spaces, so each character stands for a word.
_UNSPACED = "\u3040-\u9fff"
_WORD = re.compile(rf"[^\W{_UNSPACED}]{{1,30}}|\S")
# A word's first letters stand in for its stem. Chosen on SciFact's and PolitiFact's training splits.
_STEM_LETTERS = 6


def idf(holding: int, total: int) -> float:
    """BM25's weight for a term that `holding` of `total` documents hold."""
    return math.log(1 + (total - holding + 0.5) / (holding + 0.5))


class Relevance:
    """Weighs the claim's words by their rarity among its sentences."""

    def __init__(self, claim: str, sentences: Sequence[PageSentence]) -> None:
        wanted = {term for term in _terms(claim) if term.isalnum()}
        self._texts = [f"{sentence.title} {sentence.text}" for sentence in sentences]
        self._shared = [wanted.intersection(_terms(text)) for text in self._texts]
        holding = Counter(itertools.chain.from_iterable(self._shared))
        self._weights = {term: idf(count, len(sentences)) for term, count in holding.items()}

    def ranking(self) -> list[int]:
        """The sentences' indices, best first. A hash of the text breaks ties, so that position does not."""

        def rank(index: int) -> tuple[float, int]:
            score = math.fsum(self._weights[term] for term in self._shared[index])
            return -score, zlib.crc32(self._texts[index].encode(errors="replace"))

        return sorted(range(len(self._texts)), key=rank)

    def passage(self, text: str, length: int) -> str:
        """The run of `length` words that holds most of the claim, with "..." where the text goes on."""
        words = list(_WORD.finditer(text))
        if len(words) <= length:
            return text
        terms = _terms(text)
        counts = Counter(terms)
        # Whole numbers, so that equal runs tie exactly.
        sums = [0, *itertools.accumulate(round(1e6 * self._weights.get(term, 0) / counts[term]) for term in terms)]
        scores = [after - before for before, after in zip(sums, sums[length:], strict=False)]
        top = max(scores)
        best = [start for start, score in enumerate(scores) if score == top]
        start = best[len(best) // 2]
        run = text[words[start].start() : words[start + length - 1].end()]
        return "..." * (start > 0) + run + "..." * (start + length < len(words))


def _terms(text: str) -> list[str]:
    return [word.casefold()[:_STEM_LETTERS] for word in _WORD.findall(text)]
