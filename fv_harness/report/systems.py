"""The rows of the tables of scores. A system is one entry, or several that are repeats with other seeds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import stdev
from typing import Any, NamedTuple

import numpy as np

from fv_harness.claims import Claim
from fv_harness.report.entries import Entry
from fv_harness.report.statistics import Array, Codes, Difference, Estimate, Sampling, compare, estimate, score
from fv_harness.runs.baselines import BaselineScores, score_baselines
from fv_harness.runs.run import Evaluation
from fv_harness.scoring.metrics import MEAN_OF_GROUPS, Metric


@dataclass(frozen=True)
class Slice:
    """The claims behind a row: a hop count, a group, all claims, or the mean of several such parts.

    Attributes:
        parts: Each part's rows in `entry`.
        rank: 0 for a part, 1 for all claims and 2 for a mean.
        size: How many claims there are to run, where that is known.
    """

    entry: Entry
    parts: Sequence[Codes]
    rank: int = 1
    name: str = ""
    size: int = 0

    @cached_property
    def rows(self) -> Codes:
        """Those of all parts."""
        return np.concatenate(self.parts)

    @property
    def claims(self) -> list[list[Claim]]:
        """Each part's."""
        cases = self.entry.evaluation.cases
        return [[cases[row].claim for row in rows.tolist()] for rows in self.parts]

    @cached_property
    def sample(self) -> Sampling:
        """Its clusters and parts."""
        parts = np.repeat(np.arange(len(self.parts)), [len(rows) for rows in self.parts])
        return Sampling(np.unique(self.entry.clusters[self.rows], return_inverse=True)[1], parts)

    def has_claims_of(self, other: "Slice") -> bool:
        """Whether the two are of the very same claims."""
        return np.array_equal(np.sort(self.rows), np.sort(self.entry.find(other.entry)[other.rows]))


class Score(NamedTuple):
    """A system's score. With repeats it is their mean, and `deviation` their standard deviation."""

    estimate: Estimate
    repeats: int = 1
    deviation: float | None = None

    def fields(self) -> dict[str, Any]:
        """For a record."""
        return self.estimate._asdict() | ({"repeats": self.repeats, "sd": self.deviation} if self.repeats > 1 else {})


@dataclass(frozen=True, eq=False)
class System:
    """An entry, or all repeats of one.

    Attributes:
        label: What tells it from its section's other systems.
        name: Its row in the main table.
    """

    label: str
    name: str
    repeats: Sequence[Entry]

    @property
    def evaluation(self) -> Evaluation:
        """The first repeat's, for what all of them share."""
        return self.repeats[0].evaluation

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """Those that all repeats have, with the main one first."""
        shared = [
            key for key in self.evaluation.metrics if all(key in each.evaluation.metrics for each in self.repeats)
        ]
        main = self.evaluation.benchmark.main_metric_among(shared)
        return {key: self.evaluation.metrics[key] for key in sorted(shared, key=lambda key: key != main)}

    @cached_property
    def whole(self) -> Slice:
        """All its claims, pooled."""
        return Slice(self.repeats[0], [np.arange(len(self.evaluation.cases))])

    def shared_with(self, *others: "System") -> Slice:
        """Those of its claims that the others answered too."""
        found = [each.repeats[0].find(self.repeats[0]) >= 0 for each in (self, *others)]
        return Slice(self.repeats[0], [np.flatnonzero(np.all(found, axis=0))])

    def tallies(self, part: Slice, keys: Iterable[str]) -> dict[str, list[Array]]:
        """By metric, each repeat's on these claims."""
        rows = [(each, each.find(part.entry)[part.rows]) for each in self.repeats]
        return {key: [each.tallies[key].take(chosen, axis=0) for each, chosen in rows] for key in keys}

    def scores_on(self, part: Slice, keys: Iterable[str] = ()) -> dict[str, Score]:
        """Every metric, or those named."""
        found = {}
        for key, repeats in self.tallies(part, keys or self.metrics).items():
            metric = self.metrics[key]
            deviation = stdev(score(metric, each, part.sample) for each in repeats) if len(repeats) > 1 else None
            found[key] = Score(estimate(metric, repeats, part.sample), len(repeats), deviation)
        return found

    def compare(self, other: "System", part: Slice, keys: Iterable[str]) -> dict[str, Difference]:
        """Its scores less those of `other`, on the metrics and claims that both have."""
        shared = [key for key in keys if key in self.metrics and key in other.metrics]
        ours, theirs = self.tallies(part, shared), other.tallies(part, shared)
        return {key: compare(self.metrics[key], ours[key], theirs[key], part.sample) for key in shared}

    def baselines(self, part: Slice) -> list[BaselineScores]:
        """What these claims score without verifying."""
        return score_baselines(self.evaluation.benchmark, self.metrics, *part.claims)

    def slices(self, other: "System | None" = None) -> list[Slice]:
        """Each hop count or group, and where there are several, all claims pooled and the parts' mean.

        Args:
            other: Keeps only the claims that this system answered too.
        """
        entry, evaluation, rows = self.repeats[0], self.evaluation, self.shared_with(other or self).rows
        by_hops, kept = bool(evaluation.provenance.subset), np.isin(self.whole.rows, rows)
        sizes = {str(part.cases[0].claim.hops): part.task.size for part in evaluation.parts if other is None}
        parts = {name: each[kept[each]] for name, each in entry.parts.items() if kept[each].any()}
        size = sum(sizes.values())
        if len(parts) < 2:
            return [Slice(entry, [rows], 0 if parts else 1, "".join(parts), size)]
        return [
            *(Slice(entry, [parts[name]], 0, name, sizes[name] if by_hops and sizes else 0) for name in parts),
            Slice(entry, [rows], 1, "pooled", size),
            Slice(entry, list(parts.values()), 2, "mean of tasks" if by_hops else MEAN_OF_GROUPS, size),
        ]

    def caveats(self, *, size: bool = True) -> list[str]:
        """What must stand beside its scores."""
        notes = dict.fromkeys(note for each in self.repeats for note in each.evaluation.caveats(size=size))
        asked = [
            each.evaluation for each in self.repeats if len(self.repeats) > 1 and not each.evaluation.task.imported
        ]
        options = {tuple(each.options) for each in asked}
        return [*notes, *["its repeats ran with different options"] * (len(options) > 1)]

    def record(self, **fields: Any) -> dict[str, Any]:
        """Figures as plain data, with all that must stand beside them."""
        return self.repeats[0].record(**fields) | {"run": self.name, "caveats": "; ".join(self.caveats())}


def systems_of(entries: Sequence[Entry]) -> list[System]:
    """A section's entries, with the repeats of each system together."""
    found: dict[tuple[str | None, str], list[Entry]] = {}
    for entry in entries:
        found.setdefault((entry.repeat_of, "" if entry.repeat_of else entry.key), []).append(entry)
    return [System(name or each[0].label, name or each[0].system, each) for (name, _), each in found.items()]


def rivals(systems: Sequence[System]) -> list[tuple[System, list[System]]]:
    """Each system that others are held against, with those others."""
    pairs = [
        (base, [other for other in systems if any(other.repeats[0].baseline is each for each in base.repeats)])
        for base in systems
    ]
    return [(base, others) for base, others in pairs if others]
