"""The tables of scores, and of differences between them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fv_harness.report.closed_book import closed_book_of
from fv_harness.report.entries import Entry
from fv_harness.report.statistics import Difference
from fv_harness.report.systems import Slice, System, rivals, systems_of
from fv_harness.report.tables.table import ABSENT, Cell, Table, p_text, points, score_cell
from fv_harness.runs.run import SETTINGS
from fv_harness.scoring.metrics import group_key

_LOWER_IS_BETTER = "unanswered"
_TESTS = (
    "Percentage points on the claims that both runs hold, with the 95% interval and the p-value of a paired test. "
    "Bold is better and italic worse at p < 0.05, not corrected for the number of comparisons."
)
REPEATS = (
    " Repeats are given as their mean ± their standard deviation; their intervals and tests cover the choice of seeds "
    "too."
)


def count_text(done: int, size: int) -> str:
    """How many claims ran, and of how many if not all."""
    return f"{done:,} of {size:,}" if done < size else f"{done:,}"


def _table(title: str, systems: Sequence[System], keys: Sequence[str], rows: list[list[Cell]], note: str) -> Table:
    """Each row has the run, the part and the number of claims, and then a figure for each key."""
    first = systems[0].evaluation
    titles = [Cell(first.benchmark.metrics()[key].title) for key in keys]
    if keys[0] == first.benchmark.main_metric_among(keys):
        titles[0] = replace(titles[0], style="main")
    parts = [part for each in systems if len(each.evaluation.parts) > 1 for part in each.evaluation.parts]
    if any(len(part.cases) < part.task.size for part in parts):
        note += " In a partial run, pooled weighs the hops by the claims that ran (equally, under --limit N),"
        note += " not by their shares of the split."
    if systems[0].whole.sample.size < len(first.cases):
        note += " Intervals and tests take claims that are not independent as one unit."
    note += REPEATS * any(len(each.repeats) > 1 for each in systems)
    if not any(row[1].text for row in rows):
        return Table(title, ["Run", "Claims", *titles], [[run, *rest] for run, _, *rest in rows], note)
    return Table(title, ["Run", "Hops" if first.provenance.subset else "Group", "Claims", *titles], rows, note, 2)


def _main_first(systems: Sequence[System]) -> list[str]:
    keys = list(dict.fromkeys(key for system in systems for key in system.metrics))
    return sorted(keys, key=lambda key: key != systems[0].evaluation.benchmark.main_metric_among(keys))


def scores(entries: Sequence[Entry]) -> list[Table]:
    """Every metric of every system; by hop or group where there are any, and then pooled and as their mean."""
    systems = [system for system in systems_of(entries) if system.metrics]
    if not systems:
        return []
    keys, benchmark, records = _main_first(systems), entries[0].evaluation.benchmark, []
    # Rows on the same claims stand together, above the baselines on those claims.
    blocks: dict[tuple[int, str], list[list[tuple[System, Slice]]]] = defaultdict(list)
    for system in systems:
        for part in system.slices():
            known = blocks[part.rank, part.name]
            members = next((each for each in known if part.has_claims_of(each[0][1])), [])
            known += [] if members else [members]
            members.append((system, part))
    rows = []
    for members in (members for key in sorted(blocks) for members in blocks[key]):
        fullest, part = max(members, key=lambda member: len(member[0].metrics))
        beside = fullest.baselines(part)
        lead = [Cell(part.name), Cell(count_text(len(part.rows), part.size))]
        for system, _ in members:
            figures, whole = system.scores_on(part), part.rank < 2 and len(part.rows) == len(system.whole.rows)
            rows.append(
                [Cell(system.label), *lead, *(score_cell(figures[k]) if k in figures else ABSENT for k in keys)]
            )
            for key, figure in figures.items():
                main = whole and key == benchmark.main_metric_among(figures)
                others = {each.key: each.scores.get(key) for each in beside}
                fields = {"part": part.name, "claims": len(part.rows), "metric": key, "main": main}
                records.append(system.record(**fields, **figure.fields(), **others))
        for _, title, rule, values, _ in beside:
            cells = [Cell(title, (rule,)), *lead, *(Cell(points(values[k])) if k in values else ABSENT for k in keys)]
            rows.append([replace(cell, style="quiet") for cell in cells])
    note = "Percent, with the 95% interval. The main score comes first."
    if means := [name for rank, name in blocks if rank == 2]:
        note += f" Pooled weighs each claim alike; the {means[0]} weighs each part alike, as lm-eval does."
    if benchmark.strict_metric in keys:
        note += " A baseline cites nothing."
    table = _table("Scores", systems, keys, rows, f"{note} {benchmark.metric_note}".strip())
    return [replace(table, records={"scores": records})]


def published(entries: Sequence[Entry]) -> list[Table]:
    """Other systems' figures for the very data and setting, if there are any."""
    first = entries[0].evaluation
    found = {(each.subset, each.system): each for entry in entries for each in entry.evaluation.published}.values()
    groups = {name for entry in entries for name in entry.parts}
    titles = {key: metric.title for key, metric in first.benchmark.metrics().items()}
    titles |= {group_key(key, group): f"{title}, {group}" for key, title in titles.items() for group in sorted(groups)}
    metrics = {key: title for key, title in titles.items() if any(key in each.scores for each in found)}
    rows = [
        [Cell(each.system, (each.source,)), Cell(f"{each.subset or first.benchmark.name} {each.split}")]
        + [Cell(str(each.scores[key])) if key in each.scores else ABSENT for key in metrics]
        for each in found
    ]
    note = f"Percent, as published, for the whole task on the official files, {SETTINGS[first.setting]}."
    heads = ["System", "Task", *metrics.values()]
    return [Table("Published figures", heads, rows, f"{note} Not measured here.", text_columns=2)] if rows else []


def gains(entries: Sequence[Entry], everything: Sequence[Entry]) -> list[Table]:
    """What the evidence adds to the same model's closed-book answers, which are looked for in `everything`."""
    pairs = []
    for system in systems_of(entries):
        found = closed_book_of(system, everything)
        for closed in found:
            obvious = len(found) == 1 and (closed.repeats[0].run is system.repeats[0].run or len(system.repeats) > 1)
            pairs.append((Cell(system.label, () if obvious else (f"over {closed.label}",)), system, closed))
    if not pairs:
        return []
    keys = [key for key in _main_first([closed for *_, closed in pairs]) if key != _LOWER_IS_BETTER]
    return [_paired("Gain over closed book", "gains", pairs, keys)]


def differences(entries: Sequence[Entry]) -> list[Table]:
    """Each later system against its baseline."""
    tables = []
    for baseline, others in rivals(systems_of(entries)):
        keys = [key for key in baseline.metrics if any(key in system.metrics for system in others)]
        keys.sort(key=lambda key: key != baseline.evaluation.benchmark.main_metric_among(_main_first(others)))
        pairs = [(Cell(system.label), system, baseline) for system in others]
        tables += [_paired(f"Difference from {baseline.label}", "differences", pairs, keys)] if keys else []
    return tables


def _paired(title: str, kind: str, pairs: Sequence[tuple[Cell, System, System]], keys: Sequence[str]) -> Table:
    rows: list[list[Cell]] = []
    records: list[dict[str, Any]] = []
    for name, system, other in pairs:
        for part in system.slices(other):
            found = system.compare(other, part, keys)
            cells = [_difference(found[key], key) if key in found else ABSENT for key in keys]
            rows.append([name, Cell(part.name), Cell(f"{len(part.rows):,}"), *cells])
            fields = {"against": other.name, "part": part.name, "claims": len(part.rows)}
            for key, (figure, p) in found.items():
                records.append(system.record(**fields, metric=key, **figure._asdict(), p=p))
    table = _table(title, [system for _, *both in pairs for system in both], keys, rows, _TESTS)
    return replace(table, records={kind: records})


def _difference(difference: Difference, key: str) -> Cell:
    (value, low, high), p = difference
    text, interval = points(value, "+"), f"{_end(low)} to {_end(high)}"
    sign = -difference.sign if key == _LOWER_IS_BETTER else difference.sign
    if sign < 0:
        return Cell(text, (interval, f"worse, {p_text(p)}"), style="loss")
    return Cell(text, (interval, p_text(p)), style="win" if sign else "")


def _end(value: float) -> str:
    """An interval's end keeps its sign where it rounds to zero, so that it is seen on which side it lies."""
    return f"{100 * value:+.1f}".replace("-", "\N{MINUS SIGN}")
