"""Intervals and tests for any `Metric`, each pair from one procedure, so that the two never disagree.

The unit is a claim, or a cluster of claims that are not independent. A share of independent claims has exact
procedures. Any other score gets its variance from the jackknife, which leaves out one unit at a time, and so tests
whether two scores are equal, however unlike the two systems' answers are.

`scripts/measure/error_rates.py` simulates how often each test rejects a true null, and how often each interval holds
the true figure. With few claims, clusters, flips or seeds, the tests err towards finding no difference.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from fv_harness.scoring.metrics import Metric

SIGNIFICANT = 0.05

_TAIL = SIGNIFICANT / 2
# A small sample often lacks the rare outcome, and would then claim certainty. So variances are taken as if this much
# of a wholly right unit and of a wholly wrong one had been seen too (after Agresti and Min 2005).
_UNSEEN = 0.5
_QUANTILES = (np.arange(100) + 0.5) / 100

Array = NDArray[np.float64]
Codes = NDArray[np.intp]


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


class Difference(NamedTuple):
    """One score less another on the same claims, and the two-sided p-value of equal scores."""

    estimate: Estimate
    p_value: float

    @property
    def sign(self) -> int:
        """1 if the score is significantly higher, -1 if significantly lower, and otherwise 0."""
        return int(np.sign(self.estimate.value)) if self.p_value < SIGNIFICANT else 0


def codes(names: Iterable[Hashable]) -> Codes:
    """A number from 0 for each name. Each `None` gets one of its own."""
    known: dict[Hashable, int] = {}
    return np.array([known.setdefault(object() if name is None else name, len(known)) for name in names], np.intp)


@dataclass(frozen=True)
class Sampling:
    """How some claims hang together.

    Attributes:
        units: Each claim's unit, numbered from 0.
        parts: Each claim's part, numbered from 0. The score is the mean of the parts' scores.
    """

    units: Codes
    parts: Codes

    @cached_property
    def size(self) -> int:
        """The number of units."""
        return int(self.units.max()) + 1

    @cached_property
    def cells(self) -> tuple[Codes, Codes, Codes]:
        """A cell is a unit's claims in one part. Gives each claim's cell, and each cell's part and unit."""
        keys, cells = np.unique(self.parts * self.size + self.units, return_inverse=True)
        return cells, keys // self.size, keys % self.size


def score(metric: Metric, tallies: Array, sample: Sampling) -> float:
    """One run's score, from its tallies of shape (claims, numbers)."""
    return float(_scores(metric, _sums(tallies, sample.parts)).mean())


def estimate(metric: Metric, repeats: Sequence[Array], sample: Sampling) -> Estimate:
    """A system's score: the mean over its repeats, of which each gives tallies of shape (claims, numbers).

    The interval is Wilson's, for as many independent claims as would give its variance (Korn and Graubard 1998).
    """
    value = float(np.mean([score(metric, tallies, sample) for tallies in repeats]))
    if _is_share(metric, repeats, sample):
        return _wilson(value, sample.size, special.ndtri(1 - _TAIL))
    found = _jackknife(metric, repeats, sample)
    variance, freedom = _variance(found.seen, np.r_[found.right, found.wrong], found)
    size = found.scores.mean() * (1 - found.scores.mean()) / variance if variance else 0
    return _wilson(value, size or sample.size, special.stdtrit(freedom, 1 - _TAIL))


def compare(metric: Metric, ours: Sequence[Array], theirs: Sequence[Array], sample: Sampling) -> Difference:
    """One system's score less another's, from the tallies of each one's repeats on the same claims."""
    first, second = ([score(metric, tallies, sample) for tallies in repeats] for repeats in (ours, theirs))
    value = float(np.mean(first) - np.mean(second))
    if _is_share(metric, ours, sample) and _is_share(metric, theirs, sample):
        change = ours[0][:, 0] - theirs[0][:, 0]
        return _mcnemar(value, int((change > 0).sum()), int((change < 0).sum()), len(change))
    a, b = _jackknife(metric, ours, sample), _jackknife(metric, theirs, sample)
    variance, freedom = _variance(a.seen - b.seen, np.r_[a.right - b.wrong, a.wrong - b.right], a, b)
    error = sqrt(variance)
    margin = float(special.stdtrit(freedom, 1 - _TAIL)) * error
    p_value = float(2 * special.stdtr(freedom, -abs(value) / error)) if error else 1.0
    low, high = (max(value - margin, -1), min(value + margin, 1)) if error else (-1, 1)
    return Difference(Estimate(value, low, high), p_value)


def _is_share(metric: Metric, repeats: Sequence[Array], sample: Sampling) -> bool:
    """Whether the score is one run's share of independent claims."""
    alone = len(repeats) == 1 and sample.size == len(sample.units) and not sample.parts.any()
    return metric.is_mean and alone and bool(np.isin(repeats[0][:, 0], (0, 1)).all())


def _wilson(share: float, size: float, critical: float) -> Estimate:
    pull = critical**2 / size
    centre, margin = share + pull / 2, sqrt(max(pull * share * (1 - share), 0) + pull**2 / 4)
    low, high = (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)
    return Estimate(share, float(np.clip(low, 0, share)), float(np.clip(high, share, 1)))


def _mcnemar(value: float, fixed: int, broken: int, claims: int) -> Difference:
    """McNemar's exact test, and the differences that its extension to any difference does not reject.

    As in Clopper and Pearson's interval, each end allows for one more claim, which goes against it: the shares of
    fixed, broken and other claims then have a Dirichlet distribution, whose tail at 0 is McNemar's.
    """
    flips = fixed + broken
    flipped = special.betaincinv(flips + 1, claims - flips, _QUANTILES) if flips < claims else np.ones(1)

    def tail(difference: float, wins: int) -> float:
        return float(special.betainc(wins, flips - wins + 1, np.clip((1 + difference / flipped) / 2, 0, 1)).mean())

    def lowest(wins: int) -> float:
        if not wins:
            return -float(special.betaincinv(flips + 1, claims - flips, 1 - _TAIL)) if flips < claims else -1.0
        side = (0, 1) if tail(0, wins) < _TAIL else (-1, 0)
        return float(optimize.brentq(lambda difference: tail(difference, wins) - _TAIL, *side, xtol=1e-7))

    p_value = min(2 * tail(0, max(fixed, broken)), 1.0) if flips else 1.0
    return Difference(Estimate(value, lowest(fixed), -lowest(broken)), p_value)


class _Jackknife(NamedTuple):
    """How far a system's score, the mean of its repeats', falls when each unit is left out.

    Attributes:
        scores: Each repeat's, with the unseen units.
        seen: For each unit of the sample.
        right: With `wrong`, for a whole unseen unit of each part and class, of which the sample holds `weight`.
        luck: The variance among repeats that comes from their luck with these claims, which `seen` covers.
    """

    scores: Array
    seen: Array
    right: Array
    wrong: Array
    weight: float
    luck: float


def _jackknife(metric: Metric, repeats: Sequence[Array], sample: Sampling) -> _Jackknife:
    cells, part_of, unit_of = sample.cells
    parts = int(part_of[-1]) + 1
    weight, counts = _UNSEEN / parts, np.bincount(part_of)[part_of]
    scale = np.where(counts > 1, np.sqrt(1 - 1 / (counts + 2 * weight)), 1) / parts
    extremes = np.array(metric.extremes, float)
    scores, seen, unseen = [], [], []
    for tallies in repeats:
        rows = _sums(tallies, cells)
        # An unseen unit has as much of its class as a seen one: (parts, classes, right and wrong, numbers).
        held = rows @ extremes[:, 1].T
        added = (_sums(held, part_of) / np.maximum(_sums(held > 0, part_of), 1))[:, :, None, None] * extremes
        totals = _sums(rows, part_of) + weight * added.sum(axis=(1, 2))
        whole = _scores(metric, totals)
        scores.append(whole.mean())
        seen.append(np.bincount(unit_of, (whole[part_of] - _scores(metric, totals[part_of] - rows)) * scale))
        unseen.append((whole[:, None, None] - _scores(metric, totals[:, None, None] - weight * added)) / _UNSEEN)
    right, wrong = np.mean(unseen, axis=0).reshape(-1, 2).T
    luck = float(np.var(seen, axis=0, ddof=1).sum()) if len(repeats) > 1 else 0.0
    return _Jackknife(np.array(scores), np.mean(seen, axis=0), right, wrong, weight, luck)


def _variance(seen: Array, unseen: Array, *systems: _Jackknife) -> tuple[float, float]:
    """The variance from the choice of claims and of repeats, and its degrees of freedom.

    Those are Satterthwaite's, and so are few where a few units or repeats make most of the variance.
    """
    weight = systems[0].weight
    squares = seen * seen
    claims, fourth = float(squares.sum() + weight * (unseen @ unseen)), float(squares @ squares)
    if not claims:
        return 0.0, 1.0
    scarcity = max((fourth / claims**2 - 1 / (len(seen) + weight * len(unseen))) / 2, 1 / max(len(seen) - 1, 1))
    repeated = [each for each in systems if len(each.scores) > 1]
    counts = np.array([len(each.scores) for each in repeated])
    luck = np.array([each.luck for each in repeated]) / counts
    apart = np.array([each.scores.var(ddof=1) for each in repeated]) / counts
    variance = claims + float(np.maximum(apart - luck, 0).sum())
    freedom = variance**2 / (claims**2 * scarcity + float((apart**2 / (counts - 1)).sum()))
    return variance, max(freedom, min([1 / scarcity, *(counts - 1)]))


def _sums(rows: Array, groups: Codes) -> Array:
    """The rows of each group, added up."""
    return np.column_stack([np.bincount(groups, column) for column in rows.T])


def _scores(metric: Metric, sums: Array) -> Array:
    """The last axis of `sums` holds a tally's numbers."""
    return np.asarray(metric.from_sums(*np.moveaxis(sums, -1, 0)))
