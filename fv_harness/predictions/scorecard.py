"""What `fv score` prints: a file's scores beside the baselines', and what they were measured on."""

from collections.abc import Mapping, Sequence
from typing import Any

from fv_harness.predictions.file import MARK, PredictionsFile
from fv_harness.runs.baselines import score_baselines
from fv_harness.scoring.metrics import by_group, mean_scores, score

Scores = Mapping[str, float]


class Scorecard:
    """A file's scores on all claims and, where it has tasks or groups, on each of those and as their mean."""

    def __init__(self, file: PredictionsFile, setting: str | None = None) -> None:
        self._file, benchmark, claims = file, file.benchmark, file.split.claims
        self._caveat = benchmark.caveat if setting in (None, "given") else ""
        self._left_out = benchmark.describe().get("left_out")
        self._groups = by_group((each.group, each) for each in claims) if any(each.group for each in claims) else {}
        parts = self._groups or {name: subset for name, subset in benchmark.subsets(claims).items() if subset}
        columns = [("pooled", [claims]), *((name, [part]) for name, part in parts.items())]
        columns += [("mean_of_groups" if self._groups else "mean_of_tasks", [*parts.values()])] if parts else []
        metrics = file.metrics | (dict(benchmark.detail_metrics) if file.cites else {})
        by_id = {claim.id: prediction for claim, prediction in zip(claims, file.predictions, strict=True)}
        self._names = [name for name, _ in columns]
        self._scores = [
            mean_scores([score(metrics, part, [by_id[claim.id] for claim in part]) for part in chosen])
            for _, chosen in columns
        ]
        beside = zip(*(score_baselines(benchmark, metrics, *chosen) for _, chosen in columns), strict=True)
        self._baselines = [(row[0], [each.scores for each in row]) for row in beside]

    def _nested(self, row: Sequence[Scores]) -> dict[str, Any]:
        parts = list(zip(self._names, row, strict=True))[1:]
        if self._groups:
            return {**row[0], "groups": dict(parts[:-1]), self._names[-1]: row[-1]}
        return {**row[0], **dict(parts)}

    def as_json(self) -> dict[str, Any]:
        """The pooled scores under their metric keys, beside the parts, the baselines and the gold file."""
        file = self._file
        notes = {MARK: file.mark, "caveat": self._caveat, "left_out": self._left_out}
        return {
            **self._nested(self._scores),
            **{pooled.key: {"rule": pooled.rule} | self._nested(row) for pooled, row in self._baselines},
            "gold": file.split.source.as_json() | {"claims": len(file.split.claims)},
            **{key: note for key, note in notes.items() if note},
        }

    def as_text(self) -> str:
        """Tables for the terminal."""
        file, gold = self._file, self._file.split.source
        heading = f"{file.benchmark.title}: {len(file.split.claims):,} claims of {gold.name} ({gold.origin} file)"
        notes = [heading, f"{self._left_out:,} claims left out" if self._left_out else "", self._caveat]
        lines = ["; ".join(filter(None, notes)), *([f"Not for a leaderboard: {file.mark}."] if file.mark else [])]
        if len(self._names) == 1:
            keys = [pooled.key for pooled, _ in self._baselines]
            lines += score_lines(["score", *keys], [*self._scores, *(pooled.scores for pooled, _ in self._baselines)])
            return "\n".join([*lines, *(f"{pooled.title}: {pooled.rule}." for pooled, _ in self._baselines)])
        lines += score_lines(self._names, self._scores)
        for pooled, row in self._baselines:
            lines += ["", f"{pooled.title} (pooled: {pooled.rule})", *score_lines(self._names, row)]
        return "\n".join(lines)


def score_lines(names: Sequence[str], columns: Sequence[Scores]) -> list[str]:
    """A table with a row for each key of the first column."""
    rows = [["", *names]]
    rows += [[key, *(f"{part[key]:.4f}" if key in part else "-" for part in columns)] for key in columns[0]]
    first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    return ["  ".join([key.ljust(first), *map(str.rjust, cells, widths)]) for key, *cells in rows]
