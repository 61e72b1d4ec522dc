"""How a fine-tuned verifier judges pages apart: it reads single sentences, and cites those that are likely evidence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fv_harness.claims import THREE_VERDICTS, PageSentence, Verdict, sentence_fields
from fv_harness.verifiers.inputs import Result
from fv_harness.verifiers.nli.passages import Passage

_LEAST_SHARE = 1e-6


def page_places(evidence: Sequence[PageSentence]) -> dict[str, int]:
    """Each page's place in the evidence, from 0."""
    return {page: place for place, page in enumerate(dict.fromkeys(each.ref.page for each in evidence))}


@dataclass(frozen=True)
class Shortlist:
    """Which passages the classifier reads, each alone. The defaults were chosen on held-out training claims of SciFact.

    Attributes:
        place_weight: What a selector's logit loses for each unit of the logarithm of its page's rank. The search knows
            better than the selector which page is meant.
        floor: The score that any but the best passage needs.
    """

    place_weight: float = 2.0
    floor: float = -4.5
    most: int = 7

    def __call__(self, scores: Mapping[Passage, float], evidence: Sequence[PageSentence]) -> list[Passage]:
        """Best first."""
        places = page_places(evidence)
        own = {each: scores[each] - self.place_weight * math.log1p(places[each.sentence.ref.page]) for each in scores}
        ranked = sorted(own, key=own.__getitem__, reverse=True)
        return ranked[:1] + [each for each in ranked[1 : self.most] if own[each] >= self.floor]


class Judged(NamedTuple):
    """A passage with the classifier's probabilities, the selector's logit, and its page's place in the evidence."""

    passage: Passage
    probabilities: Mapping[Verdict, float]
    score: float
    place: int

    @property
    def features(self) -> tuple[float, ...]:
        """The selector's logit, the log odds against NOT ENOUGH INFO, the logarithm of the page's rank, and 1."""
        unsettled = min(max(self.probabilities[Verdict.NOT_ENOUGH_INFO], _LEAST_SHARE), 1 - _LEAST_SHARE)
        return self.score, math.log(1 / unsettled - 1), math.log1p(self.place), 1.0


@dataclass(frozen=True)
class PageRule:
    """Fitted on held-out claims.

    Attributes:
        weights: Of a logistic regression from a passage's features to the chance that it is evidence.
        page_threshold: The chance that a page's best passage needs for the page to get a verdict.
        sentence_threshold: The chance that its other passages need to be cited.
        shortlist: What was read when it was fitted. A folder of format 1 does not say, and had the default.
    """

    weights: tuple[float, float, float, float]
    page_threshold: float
    sentence_threshold: float
    shortlist: Shortlist = Shortlist(place_weight=0, floor=-2, most=5)

    def result(self, readings: Sequence[Judged]) -> Result:
        """A verifier's result, from at least one reading. The page with the likeliest evidence gives the verdict."""
        pages: dict[str, list[Judged]] = {}
        for each in sorted(readings, key=self._chance, reverse=True):
            cited = pages.setdefault(each.passage.sentence.ref.page, [])
            if not cited or self._chance(each) >= self.sentence_threshold:
                cited.append(each)
        verdicts, first = {page: self._verdict(cited) for page, cited in pages.items()}, next(iter(pages))
        relied_on = [page for page in pages if verdicts[page] != Verdict.NOT_ENOUGH_INFO or page == first]
        sentences = dict.fromkeys(each.passage.sentence for page in relied_on for each in pages[page])
        chance, supports = self._chance(pages[first][0]), self._support(pages[first])
        shares = (chance * supports, chance * (1 - supports), 1 - chance)
        return {
            "verdict": verdicts[first].value,
            "probabilities": {verdict.value: share for verdict, share in zip(THREE_VERDICTS, shares, strict=True)},
            "evidence": [sentence_fields(sentence) for sentence in sentences],
            "page_verdicts": {page: verdict.value for page, verdict in verdicts.items()},
        }

    def _chance(self, reading: Judged) -> float:
        logit = sum(weight * value for weight, value in zip(self.weights, reading.features, strict=True))
        return math.exp(min(logit, 0)) / (1 + math.exp(-abs(logit)))

    def _support(self, cited: Sequence[Judged]) -> float:
        """How likely these passages are to support the claim, if they settle it."""
        supports, refutes = (
            sum(self._chance(each) * each.probabilities[verdict] for each in cited) + _LEAST_SHARE
            for verdict in (Verdict.SUPPORTS, Verdict.REFUTES)
        )
        return supports / (supports + refutes)

    def _verdict(self, cited: Sequence[Judged]) -> Verdict:
        if self._chance(cited[0]) < self.page_threshold:
            return Verdict.NOT_ENOUGH_INFO
        return Verdict.SUPPORTS if self._support(cited) >= 0.5 else Verdict.REFUTES
