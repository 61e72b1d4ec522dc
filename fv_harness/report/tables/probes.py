"""Holds a probe, in which claims were shown other claims' evidence, against the same model's plain run."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fv_harness.report.entries import Entry
from fv_harness.report.outcomes import spell
from fv_harness.report.statistics import estimate
from fv_harness.report.systems import Score, Slice
from fv_harness.report.tables.table import Cell, Table, points, score_cell
from fv_harness.runs.run import Evaluation, Run

logger = logging.getLogger(__name__)

_NOTE = (
    "Not scores. Percent of the claims whose verdict stayed when they were shown another claim's evidence, with the "
    "95% interval. A model that reads the evidence stays near chance, which is what unrelated verdicts with the same "
    "shares would give; one that remembers or guesses from the claim stays near 100."
)


def _probes(runs: Sequence[Run]) -> list[tuple[Run, Evaluation]]:
    return [(run, each) for run in runs for each in run.evaluations if each.probe]


def _is_plain_run(entry: Entry, run: Run, probe: Evaluation) -> bool:
    """Whether the two differ in nothing but the probe, and share claims."""
    alike = entry.run.model == run.model and entry.evaluation.task.differs_only_in_probe(probe.task)
    return alike and any(case.claim.id in entry.rows for case in probe.cases)


def warn_of_lone_probes(runs: Sequence[Run], entries: Sequence[Entry]) -> None:
    """Names each probe that the report leaves out."""
    for run, probe in _probes(runs):
        if not any(_is_plain_run(entry, run, probe) for entry in entries):
            logger.warning(
                "The probe on %s (%s) is not shown. Add that model's run without fv_probe, with the same options.",
                *(probe.name, run.label),
            )


def probes(entries: Sequence[Entry], runs: Sequence[Run]) -> list[Table]:
    """How often each entry's verdict stayed under its probes."""
    rows: list[list[Cell]] = []
    records: list[dict[str, Any]] = []
    for entry in entries:
        for probe in (probe for run, probe in _probes(runs) if _is_plain_run(entry, run, probe)):
            cases = [case for case in probe.cases if case.claim.id in entry.rows]
            places = np.array([entry.rows[case.claim.id] for case in cases])
            before = [entry.verdicts[place] for place in places]
            after = spell(probe, (case.prediction.verdict for case in cases))
            same = np.array([(a == b, 1) for a, b in zip(before, after, strict=True)], float)
            # Like accuracy, it is a share of claims.
            stayed = estimate(probe.benchmark.metrics()["acc"], [same], Slice(entry, [places]).sample)
            chance = sum(count * after.count(label) for label, count in Counter(before).items()) / len(cases) ** 2
            rows.append([Cell(entry.label), Cell(f"{len(cases):,}"), score_cell(Score(stayed)), Cell(points(chance))])
            figures = {"verdict_stayed": stayed.value, "low": stayed.low, "high": stayed.high, "by_chance": chance}
            records.append(entry.record(probe=probe.probe, claims=len(cases), **figures))
    heads = ["Run", "Claims", "Verdict stayed", "By chance"]
    return [Table("Probe with swapped evidence", heads, rows, _NOTE, records={"probes": records})] if rows else []
