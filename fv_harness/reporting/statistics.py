"""Intervals and paired tests for any `Metric`, with the claim as the unit.

Few claims differ in their tallies, so resampling draws how often each distinct tally occurs.
That is the same distribution as drawing claims, and its cost does not grow with their number.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest

from fv_harness.scoring.metrics import Metric, Tally

RESAMPLES = 9999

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


def estimate(metric: Metric, *tasks: Sequence[Tally]) -> Estimate:
    """A task's score, or the mean of several tasks' scores.

    The interval is Wilson's for a share of claims, and otherwise a percentile bootstrap within each task.
    """
    value = sum(map(metric.aggregate, tasks)) / len(tasks)
    if len(tasks) == 1 and _is_share(metric, tasks[0]):
        interval = binomtest(_hits(tasks[0]), len(tasks[0])).proportion_ci(method="wilson")
        return Estimate(value, float(interval.low), float(interval.high))
    rng = np.random.default_rng(_SEED)
    draws = [_scores(metric, _resampled_sums(np.array(tallies, float), rng)) for tallies in tasks]
    return Estimate(value, *np.percentile(np.mean(draws, axis=0), _PERCENTILES).tolist())


def compare(metric: Metric, tallies: Sequence[Tally], baseline: Sequence[Tally]) -> Difference:
    """The difference with a paired bootstrap interval.

    The test is McNemar's exact one for a share of claims, and otherwise a paired permutation test.
    """
    value = metric.aggregate(tallies) - metric.aggregate(baseline)
    pairs, rng = np.hstack([tallies, baseline]).astype(float), np.random.default_rng(_SEED)

    def differences(sums: Array) -> Array:
        ours, theirs = np.hsplit(sums, 2)
        return _scores(metric, ours) - _scores(metric, theirs)

    interval = Estimate(value, *np.percentile(differences(_resampled_sums(pairs, rng)), _PERCENTILES).tolist())
    if _is_share(metric, tallies) and _is_share(metric, baseline):
        flips = [ours for ours, theirs in zip(tallies, baseline, strict=True) if ours[0] != theirs[0]]
        return Difference(interval, float(binomtest(_hits(flips), len(flips)).pvalue) if flips else 1.0)
    rows, counts = np.unique(pairs, axis=0, return_counts=True)
    swapped = rng.binomial(counts, 0.5, (RESAMPLES, len(rows)))
    null = differences((counts - swapped) @ rows + swapped @ np.roll(rows, len(tallies[0]), axis=1))
    as_large = int(np.count_nonzero(np.abs(null) >= abs(value) - _TIE))
    return Difference(interval, (as_large + 1) / (RESAMPLES + 1))


def _is_share(metric: Metric, tallies: Sequence[Tally]) -> bool:
    return metric.is_mean and all(tally[0] in (0, 1) for tally in tallies)


def _hits(tallies: Sequence[Tally]) -> int:
    return sum(tally[0] == 1 for tally in tallies)


def _resampled_sums(tallies: Array, rng: np.random.Generator) -> Array:
    rows, counts = np.unique(tallies, axis=0, return_counts=True)
    sums: Array = rng.multinomial(len(tallies), counts / len(tallies), RESAMPLES) @ rows
    return sums


def _scores(metric: Metric, sums: Array) -> Array:
    if metric.is_mean:
        return sums[:, 0] / sums[:, 1]
    return np.array([metric.from_sums(*row) for row in sums.tolist()])
