"""The tables of scores, and of differences between them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from fv_harness.report.closed_book import closed_book_of
from fv_harness.report.entries import Entry, Slice, by_baseline
from fv_harness.report.statistics import Difference
from fv_harness.report.tables.table import ABSENT, Cell, Table, p_text, points, score_cell
from fv_harness.runs.run import SETTINGS

_LOWER_IS_BETTER = "unanswered"
_TESTS = (
    "Percentage points on the claims that both runs hold, with the 95% interval and the p-value of a paired test. "
    "Bold is better and italic worse at p < 0.05, not corrected for the number of comparisons."
)


def count_text(done: int, size: int) -> str:
    """How many claims ran, and of how many if not all."""
    return f"{done:,} of {size:,}" if done < size else f"{done:,}"


def _table(title: str, entries: Sequence[Entry], keys: Iterable[str], rows: list[list[Cell]], note: str) -> Table:
    """Each row has the run, the part and the number of claims, and then a figure for each key."""
    first = entries[0].evaluation
    titles = [first.benchmark.metrics()[key].title for key in keys]
    parts = [part for entry in entries if len(entry.evaluation.parts) > 1 for part in entry.evaluation.parts]
    if any(len(part.cases) < part.task.size for part in parts):
        note += " In a partial run, pooled weighs the hops by the claims that ran (equally, under --limit N),"
        note += " not by their shares of the split."
    if any(case.claim.cluster for case in first.cases):
        note += " Claims that are not independent are resampled together."
    if not any(row[1].text for row in rows):
        return Table(title, ["Run", "Claims", *titles], [[run, *rest] for run, _, *rest in rows], note)
    return Table(title, ["Run", "Hops" if first.provenance.subset else "Group", "Claims", *titles], rows, note, 2)


def scores(entries: Sequence[Entry]) -> list[Table]:
    """Every metric of every entry; by hop or group where there are any, and then pooled and as their mean."""
    keys = list(dict.fromkeys(key for entry in entries for key in entry.evaluation.metrics))
    if not keys:
        return []
    benchmark, records = entries[0].evaluation.benchmark, []
    # Rows on the same claims stand together, above the baselines on those claims.
    blocks: dict[tuple[int, str], dict[object, list[tuple[Entry, Slice]]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        for part in entry.slices():
            blocks[part.rank, part.name][part.ids].append((entry, part))
    rows = []
    for members in (members for key in sorted(blocks) for members in blocks[key].values()):
        fullest, part = max(members, key=lambda member: len(member[0].evaluation.metrics))
        beside = fullest.baselines(*part.parts)
        lead = [Cell(part.name), Cell(count_text(len(part.ids), part.size))]
        for entry, part in members:
            metrics = entry.evaluation.metrics
            figures = entry.estimates if part.rank == 1 else {key: part.estimate(metrics[key]) for key in metrics}
            rows.append([Cell(entry.label), *lead, *(score_cell(figures[k]) if k in figures else ABSENT for k in keys)])
            for key, figure in figures.items():
                main = key == benchmark.main_metric_among(metrics) and (part.rank == 1 or len(entry.slices()) == 1)
                others = {each.key: each.scores.get(key) for each in beside}
                fields = {"part": part.name, "claims": len(part.ids), "metric": key, "main": main}
                records.append(entry.record(**fields, **figure._asdict(), **others))
        for _, title, rule, values in beside:
            cells = [Cell(title, (rule,)), *lead, *(Cell(points(values[k])) if k in values else ABSENT for k in keys)]
            rows.append([replace(cell, style="quiet") for cell in cells])
    note = "Percent, with the 95% interval."
    if means := [name for rank, name in blocks if rank == 2]:
        note += f" Pooled weighs each claim alike; the {means[0]} weighs each part alike, as lm-eval does."
    if benchmark.strict_metric in keys:
        note += " A baseline cites nothing."
    table = _table("Scores", entries, keys, rows, f"{note} {benchmark.metric_note}".strip())
    return [replace(table, records={"scores": records})]


def published(entries: Sequence[Entry]) -> list[Table]:
    """Other systems' figures for the very data and setting, if there are any."""
    first = entries[0].evaluation
    found = {(each.subset, each.system): each for entry in entries for each in entry.evaluation.published}.values()
    metrics = {key: metric for key, metric in first.benchmark.metrics().items() if any(key in e.scores for e in found)}
    rows = [
        [Cell(each.system, (each.source,)), Cell(f"{each.subset or first.benchmark.name} {each.split}")]
        + [Cell(str(each.scores[key])) if key in each.scores else ABSENT for key in metrics]
        for each in found
    ]
    note = f"Percent, as published, for the whole task on the official files, {SETTINGS[first.setting]}."
    heads = ["System", "Task", *(metric.title for metric in metrics.values())]
    return [Table("Published figures", heads, rows, f"{note} Not measured here.", text_columns=2)] if rows else []


def gains(entries: Sequence[Entry], everything: Sequence[Entry]) -> list[Table]:
    """What the evidence adds to the same model's closed-book answers, which are looked for in `everything`."""
    pairs = []
    for entry in entries:
        found = closed_book_of(entry, everything)
        for closed in found:
            obvious = len(found) == 1 and closed.run is entry.run
            pairs.append((Cell(entry.label, () if obvious else (f"over {closed.label}",)), entry, closed))
    keys = [key for key in entries[0].evaluation.benchmark.metrics(evidence=False) if key != _LOWER_IS_BETTER]
    return [_paired("Gain over closed book", "gains", pairs, keys)] if pairs else []


def differences(entries: Sequence[Entry]) -> list[Table]:
    """Each later entry against its baseline."""
    tables = []
    for baseline, others in by_baseline(entries):
        keys = [key for key in baseline.evaluation.metrics if any(key in entry.evaluation.metrics for entry in others)]
        pairs = [(Cell(entry.label), entry, baseline) for entry in others]
        tables += [_paired(f"Difference from {baseline.label}", "differences", pairs, keys)] if keys else []
    return tables


def _paired(title: str, kind: str, pairs: Sequence[tuple[Cell, Entry, Entry]], keys: Sequence[str]) -> Table:
    rows: list[list[Cell]] = []
    records: list[dict[str, Any]] = []
    for name, entry, other in pairs:
        metrics = entry.evaluation.metrics
        for part in entry.slices(among=other.by_id):
            found = {key: part.compare(metrics[key], other) for key in keys if key in metrics}
            cells = [_difference(found[key], key) if key in found else ABSENT for key in keys]
            rows.append([name, Cell(part.name), Cell(f"{len(part.ids):,}"), *cells])
            fields = {"against": other.system, "part": part.name, "claims": len(part.ids)}
            for key, (figure, p) in found.items():
                records.append(entry.record(**fields, metric=key, **figure._asdict(), p=p))
    table = _table(title, [entry for _, *both in pairs for entry in both], keys, rows, _TESTS)
    return replace(table, records={kind: records})


def _difference(difference: Difference, key: str) -> Cell:
    (value, low, high), p = difference
    text, interval = points(value, "+"), f"{points(low, '+')} to {points(high, '+')}"
    sign = -difference.sign if key == _LOWER_IS_BETTER else difference.sign
    if sign < 0:
        return Cell(text, (interval, f"worse, {p_text(p)}"), style="loss")
    return Cell(text, (interval, p_text(p)), style="win" if sign else "")
