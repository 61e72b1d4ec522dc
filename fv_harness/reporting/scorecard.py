"""What `fv score` prints: a file's scores beside the baselines', and what they were measured on."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from fv_harness.benchmarks.base import Benchmark
from fv_harness.claims import Claim
from fv_harness.reporting.baselines import baseline_metrics, baselines
from fv_harness.reporting.predictions import MARK, PredictionsFile
from fv_harness.scoring.metrics import NO_GROUP, score

Scores = Mapping[str, float]


class _Breakdown:
    """One system's scores on all claims, on each task and each group, and their means."""

    def __init__(
        self, benchmark: Benchmark, claims: Sequence[Claim], rate: Callable[[Sequence[Claim]], Scores]
    ) -> None:
        groups: dict[str, list[Claim]] = {}
        for claim in claims if any(claim.group for claim in claims) else ():
            groups.setdefault(claim.group or NO_GROUP, []).append(claim)
        self.pooled = rate(claims)
        self.tasks = {name: rate(subset) for name, subset in benchmark.subsets(claims).items() if subset}
        self.groups = {name: rate(groups[name]) for name in sorted(groups)}
        self.means = {
            name: {key: fmean(scores[key] for scores in parts.values()) for key in self.pooled}
            for name, parts in (("mean_of_tasks", self.tasks), ("mean_of_groups", self.groups))
            if parts
        }

    def as_json(self) -> dict[str, Any]:
        return {**self.pooled, **self.tasks, **({"groups": self.groups} if self.groups else {}), **self.means}

    def columns(self) -> list[tuple[str, Scores]]:
        return [("pooled", self.pooled), *self.tasks.items(), *self.groups.items(), *self.means.items()]


class Scorecard:
    """The scores of a file of predictions."""

    def __init__(self, file: PredictionsFile) -> None:
        self._file, benchmark, claims = file, file.benchmark, file.split.claims
        metrics = file.metrics | (dict(benchmark.detail_metrics) if file.cites else {})
        by_id = {claim.id: prediction for claim, prediction in zip(claims, file.predictions, strict=True)}

        def rate_baseline(number: int) -> Callable[[Sequence[Claim]], Scores]:
            kept = baseline_metrics(benchmark, metrics)
            return lambda some: score(kept, some, baselines(benchmark, some)[number].predictions)

        self._scores = _Breakdown(benchmark, claims, lambda some: score(metrics, some, [by_id[c.id] for c in some]))
        self._baselines = [
            (baseline, _Breakdown(benchmark, claims, rate_baseline(number)))
            for number, baseline in enumerate(baselines(benchmark, claims))
        ]

    def as_json(self) -> dict[str, Any]:
        """The pooled scores under their metric keys, beside the parts, the baselines and the gold file."""
        file = self._file
        notes = {MARK: file.mark, "caveat": file.benchmark.caveat, "left_out": self._left_out}
        return {
            **self._scores.as_json(),
            **{baseline.key: {"rule": baseline.rule} | scores.as_json() for baseline, scores in self._baselines},
            "gold": file.split.source.as_json() | {"claims": len(file.split.claims)},
            **{key: note for key, note in notes.items() if note},
        }

    @property
    def _left_out(self) -> int:
        return int(self._file.benchmark.describe().get("left_out", 0))

    def as_text(self) -> str:
        """Tables for the terminal."""
        file, gold = self._file, self._file.split.source
        heading = f"{file.benchmark.title}: {len(file.split.claims):,} claims of {gold.name} ({gold.origin} file)"
        notes = [heading, f"{self._left_out:,} claims left out" if self._left_out else "", file.benchmark.caveat]
        lines = ["; ".join(filter(None, notes)), *([f"Not for a leaderboard: {file.mark}."] if file.mark else [])]
        if not self._scores.means:
            columns = [(baseline.key, scores.pooled) for baseline, scores in self._baselines]
            rules = [f"{baseline.title}: {baseline.rule}." for baseline, _ in self._baselines]
            return "\n".join([*lines, *score_lines([("score", self._scores.pooled), *columns]), *rules])
        lines += score_lines(self._scores.columns())
        for baseline, scores in self._baselines:
            lines += ["", f"{baseline.title} (pooled: {baseline.rule})", *score_lines(scores.columns())]
        return "\n".join(lines)


def score_lines(columns: Sequence[tuple[str, Scores]]) -> list[str]:
    """A table with a row for each key of the first column."""
    rows = [["", *(name for name, _ in columns)]]
    rows += [[key, *(f"{part[key]:.4f}" if key in part else "-" for _, part in columns)] for key in columns[0][1]]
    first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    return ["  ".join([key.ljust(first), *map(str.rjust, cells, widths)]) for key, *cells in rows]
