"""The chance that an answer holds an unsupported claim."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from fv_harness.claims import Verdict

FLAGGED_FROM = 0.5


def risk(claims: Sequence[Mapping[str, Any]]) -> float:
    """From the results of its claims, taken as independent."""
    return 1 - math.prod(map(_support, claims), start=1.0)


def _support(claim: Mapping[str, Any]) -> float:
    if claim["verdict"] and "probabilities" in claim:
        return float(claim["probabilities"].get(Verdict.SUPPORTS, 0.0))
    return float(claim["verdict"] == Verdict.SUPPORTS)
