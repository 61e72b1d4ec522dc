"""The chance that an answer holds an unsupported claim.

scripts/measure/ragtruth_fit.py gives the numbers, from the default verifier's checks of RAGTruth's training answers.

They were fitted on 391 answers of its QA and summary tasks, weighted so that one in four is unsupported. Where such
answers are commoner, the true chance is higher. One flag among two claims gives about 0.6, and one among ten about 0.3.
Another verifier gets the same formula, which then orders answers but is not calibrated.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fv_harness.claims import Verdict

# Keeps the log-odds finite.
_FLOOR = 0.001
# The probability of support where a verifier gives only its verdict.
_SURE = 0.99


class Logistic(NamedTuple):
    """A fitted logistic regression."""

    intercept: float
    weights: tuple[float, ...]

    def __call__(self, features: Sequence[float]) -> float:
        return 1 / (1 + math.exp(-self.intercept - sum(a * b for a, b in zip(self.weights, features, strict=True))))


DOUBT = Logistic(intercept=-2.005, weights=(-0.342,))
RISK = Logistic(intercept=2.077, weights=(1.564, -1.012))
# An answer is called unsupported from this risk.
FLAGGED_FROM = 0.31


def risk(claims: Sequence[Mapping[str, Any]]) -> float:
    """From the results of its claims. Each gets a doubt, the chance that it is unsupported, and those are added up."""
    return RISK(answer_features([DOUBT(claim_features(claim)) for claim in claims])) if claims else 0.0


def claim_features(claim: Mapping[str, Any]) -> list[float]:
    """The log-odds of support. A claim without a verdict has no support."""
    support = _SURE if claim["verdict"] == Verdict.SUPPORTS else 1 - _SURE
    if claim["verdict"] and "probabilities" in claim:
        support = min(claim["probabilities"].get(Verdict.SUPPORTS, 0.0), 1.0)
    return [math.log((support + _FLOOR) / (1 - support + _FLOOR))]


def answer_features(doubts: Sequence[float]) -> list[float]:
    """The number of claims counts too, since a lone doubt in a long answer is mostly a false alarm."""
    return [math.log(sum(doubts)), math.log(len(doubts))]
