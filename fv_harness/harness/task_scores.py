"""A task's metrics in the form that lm-eval takes: a value from each claim, and a function over those values."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any

from lm_eval.api.metrics import mean

from fv_harness.benchmarks.base import Benchmark
from fv_harness.claims import Claim, Prediction
from fv_harness.scoring.metrics import MEAN_OF_GROUPS, NO_GROUP, Metric, Tally, group_key

# Past this many groups, only their mean is printed: every claim logs a value under every key.
_MOST_GROUPS = 50


class TaskScores:
    """The metrics over all claims and, where those have groups, under the keys of `score_groups`.

    Args:
        claims: Those that run, in all processes.
        by_group: Whether groups are scored apart.
    """

    def __init__(
        self, metrics: Mapping[str, Metric], benchmark: Benchmark, claims: Sequence[Claim], *, by_group: bool = True
    ) -> None:
        self._metrics = metrics
        clusters = list(filter(None, map(benchmark.cluster_of, claims)))
        self._mean = mean if len(set(clusters)) == len(clusters) else fmean
        groups = {claim.group for claim in claims if by_group}
        self._has_groups = any(groups)
        named = sorted(group or NO_GROUP for group in groups)
        self._printed_groups = named if self._has_groups and len(named) <= _MOST_GROUPS else []

    def values(self, claim: Claim, prediction: Prediction) -> dict[str, Any]:
        """lm-eval needs every key from every claim, so another group's keys get `None`."""
        values: dict[str, Any] = {}
        for key, metric in self._metrics.items():
            tally = list(metric.tally(claim, prediction))
            values[key] = tally[0] if metric.is_mean else tally
            for group in self._printed_groups:
                values[group_key(key, group)] = tally if group == (claim.group or NO_GROUP) else None
            if self._has_groups:
                values[group_key(key, MEAN_OF_GROUPS)] = (claim.group, tally)
        return values

    def aggregation(self) -> dict[str, Callable[[Any], float]]:
        """By key. lm-eval gives a standard error to its own `mean` alone, and it holds only without clusters."""
        functions: dict[str, Callable[[Any], float]] = {}
        for key, metric in self._metrics.items():
            functions[key] = self._mean if metric.is_mean else metric.aggregate
            functions |= {group_key(key, group): partial(_one_group, metric) for group in self._printed_groups}
            if self._has_groups:
                functions[group_key(key, MEAN_OF_GROUPS)] = partial(_mean_of_groups, metric)
        return functions


def _one_group(metric: Metric, tallies: Sequence[Tally | None]) -> float:
    return metric.aggregate([tally for tally in tallies if tally])


def _mean_of_groups(metric: Metric, tallies: Sequence[tuple[str | None, Tally]]) -> float:
    return fmean(metric.aggregate_groups(tallies).values())
