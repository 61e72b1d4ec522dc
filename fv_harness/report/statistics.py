"""Intervals and paired tests for any `Metric`. The unit is a claim, or a cluster of claims that are not independent.

Few units differ in their tallies, so resampling draws how often each distinct tally occurs.
That is the same distribution as drawing units, and its cost does not grow with their number.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest

from fv_harness.scoring.metrics import Metric, Tally

RESAMPLES = 9999
SIGNIFICANT = 0.05

_SEED = 0
_PERCENTILES = (2.5, 97.5)
_TIE = 1e-12

Array = NDArray[np.float64]


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


class Difference(NamedTuple):
    """One run's score less another's on the same claims, and the two-sided p-value of no difference."""

    estimate: Estimate
    p_value: float

    @property
    def sign(self) -> int:
        """1 if the score is significantly higher, -1 if significantly lower, and otherwise 0."""
        return int(np.sign(self.estimate.value)) if self.p_value < SIGNIFICANT else 0


def by_cluster(tallies: Iterable[tuple[str | None, Tally]]) -> list[Tally]:
    """One tally for each unit, from each claim's cluster and tally."""
    units: dict[str | int, list[Tally]] = defaultdict(list)
    for number, (cluster, tally) in enumerate(tallies):
        units[number if cluster is None else cluster].append(tally)
    return [unit[0] if len(unit) == 1 else list(map(sum, zip(*unit, strict=True))) for unit in units.values()]


def estimate(metric: Metric, *parts: Sequence[Tally]) -> Estimate:
    """A score, or the mean of several parts' scores.

    The interval is Wilson's for a share of independent claims, and otherwise a percentile bootstrap within each part.
    """
    value = fmean(map(metric.aggregate, parts))
    # Where every cluster is wholly right, or every one wholly wrong, a bootstrap would claim certainty.
    if len(parts) == 1 and (_is_share(metric, parts[0]) or (metric.is_mean and value in (0, 1))):
        interval = binomtest(_hits(parts[0]), len(parts[0])).proportion_ci(method="wilson")
        return Estimate(value, float(interval.low), float(interval.high))
    rng = np.random.default_rng(_SEED)
    return _interval(value, [_scores(metric, _resampled_sums(np.array(tallies, float), rng)) for tallies in parts])


def compare(metric: Metric, *parts: tuple[Sequence[Tally], Sequence[Tally]]) -> Difference:
    """The difference of two runs, or its mean over several parts, with a paired bootstrap interval.

    The test is McNemar's exact one for a share of independent claims, and otherwise a paired permutation test.
    """
    value = fmean(metric.aggregate(ours) - metric.aggregate(theirs) for ours, theirs in parts)
    pairs, rng = [np.hstack(part).astype(float) for part in parts], np.random.default_rng(_SEED)

    def differences(sums: Array) -> Array:
        ours, theirs = np.hsplit(sums, 2)
        return _scores(metric, ours) - _scores(metric, theirs)

    interval = _interval(value, [differences(_resampled_sums(each, rng)) for each in pairs])
    if len(parts) == 1 and all(_is_share(metric, tallies) for tallies in parts[0]):
        flips = [ours for ours, theirs in zip(*parts[0], strict=True) if ours[0] != theirs[0]]
        return Difference(interval, float(binomtest(_hits(flips), len(flips)).pvalue) if flips else 1.0)
    null = np.mean([differences(_swapped_sums(each, rng)) for each in pairs], axis=0)
    as_large = int(np.count_nonzero(np.abs(null) >= abs(value) - _TIE))
    return Difference(interval, (as_large + 1) / (RESAMPLES + 1))


def _interval(value: float, draws: Sequence[Array]) -> Estimate:
    return Estimate(value, *np.percentile(np.mean(draws, axis=0), _PERCENTILES).tolist())


def _is_share(metric: Metric, tallies: Sequence[Tally]) -> bool:
    return metric.is_mean and all(hit in (0, 1) and claims == 1 for hit, claims in tallies)


def _hits(tallies: Sequence[Tally]) -> int:
    return sum(tally[0] > 0 for tally in tallies)


def _resampled_sums(tallies: Array, rng: np.random.Generator) -> Array:
    rows, counts = np.unique(tallies, axis=0, return_counts=True)
    sums: Array = rng.multinomial(len(tallies), counts / len(tallies), RESAMPLES) @ rows
    return sums


def _swapped_sums(pairs: Array, rng: np.random.Generator) -> Array:
    """The sums when a coin decides, for each unit, whether the two runs trade their answers."""
    rows, counts = np.unique(pairs, axis=0, return_counts=True)
    swapped = rng.binomial(counts, 0.5, (RESAMPLES, len(rows)))
    sums: Array = (counts - swapped) @ rows + swapped @ np.roll(rows, rows.shape[1] // 2, axis=1)
    return sums


def _scores(metric: Metric, sums: Array) -> Array:
    if metric.is_mean:
        return sums[:, 0] / sums[:, 1]
    # With few claims, most draws repeat another.
    rows = list(map(tuple, sums.tolist()))
    scores = {row: metric.from_sums(*row) for row in set(rows)}
    return np.array([scores[row] for row in rows])
