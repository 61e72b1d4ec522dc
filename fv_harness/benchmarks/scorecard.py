"""The scores of a set of predictions, together with what they were measured on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from fv_harness.benchmarks.base import Benchmark
from fv_harness.benchmarks.downloads import Source
from fv_harness.benchmarks.scifact import SciFact
from fv_harness.claims import Claim, Prediction
from fv_harness.files import Record, json_records, sha256
from fv_harness.scoring.metrics import score

MARK = "not_for_leaderboard"


@dataclass(frozen=True)
class Scorecard:
    """Scores pooled over all claims and, for HoVer, for each task and as the group's mean.

    Attributes:
        mark: Why `fv submit` marked the file as not for a leaderboard.
    """

    benchmark: Benchmark
    gold: Source
    claims: int
    pooled: Mapping[str, float]
    by_task: Mapping[str, Mapping[str, float]]
    mark: str = ""

    def _parts(self) -> dict[str, Mapping[str, float]]:
        if not self.by_task:
            return {}
        mean = {key: fmean(scores[key] for scores in self.by_task.values()) for key in self.pooled}
        return {**self.by_task, "mean_of_tasks": mean}

    def as_json(self) -> dict[str, Any]:
        """The pooled scores under their metric keys, beside the parts and the gold file."""
        mark = {MARK: self.mark} if self.mark else {}
        return {**self.pooled, **self._parts(), "gold": self.gold.as_json() | {"claims": self.claims}, **mark}

    def as_text(self) -> str:
        """A table for the terminal."""
        columns = {"pooled" if self.by_task else "score": self.pooled, **self._parts()}
        width = max(map(len, self.pooled))
        rows = [" " * width + "".join(f"{name:>15}" for name in columns)]
        rows += [key.ljust(width) + "".join(f"{part[key]:15.4f}" for part in columns.values()) for key in self.pooled]
        heading = f"{self.benchmark.title}: {self.claims:,} claims of {self.gold.name} ({self.gold.origin} file)"
        mark = [f"Not for a leaderboard: {self.mark}."] if self.mark else []
        return "\n".join([heading, *mark, *rows])


def score_predictions(
    benchmark: Benchmark, gold: Source, claims: Sequence[Claim], predictions: Sequence[Prediction]
) -> Scorecard:
    """Scores predictions that are in the order of their claims."""
    metrics = benchmark.metrics() | dict(benchmark.detail_metrics)
    by_id = {claim.id: prediction for claim, prediction in zip(claims, predictions, strict=True)}
    by_task = {
        name: score(metrics, subset, [by_id[claim.id] for claim in subset])
        for name, subset in benchmark.subsets(claims).items()
        if subset
    }
    return Scorecard(benchmark, gold, len(claims), score(metrics, claims, predictions), by_task)


def score_file(benchmark: Benchmark, predictions: Path, gold: Path | None = None) -> Scorecard:
    """Scores a leaderboard-format file against `gold`, or else the benchmark's default split."""
    records = json_records(predictions)
    if gold is None:
        split = benchmark.load_split()
        claims, source = split.claims, split.source
    else:
        (name, claims), digest = _read_gold(benchmark, gold, records), sha256(gold)
        official = any(file.sha256 == digest for file in benchmark.splits.values())
        source = Source(name, digest, "official" if official else "unofficial")
    card = score_predictions(benchmark, source, claims, benchmark.read_predictions(predictions, claims))
    marks = dict.fromkeys(str(record.fields[MARK]) for record in records if MARK in record.fields)
    return replace(card, mark="; ".join(marks))


def _read_gold(benchmark: Benchmark, gold: Path, predictions: Sequence[Record]) -> tuple[str, list[Claim]]:
    """The name and the claims of `gold`; of SciFact's archive, those of the split that the predictions are for."""
    if not (isinstance(benchmark, SciFact) and gold.suffix == ".gz"):
        return gold.name, benchmark.read_claims(gold)
    ids = {str(record.fields.get("id")) for record in predictions}
    split = "dev" if any(str(claim.id) in ids for claim in benchmark.read_claims(gold, "dev")) else "train"
    return f"claims_{split}.jsonl in {gold.name}", benchmark.read_claims(gold, split)
