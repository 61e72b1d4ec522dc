"""The tables of scores, and of differences between them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from fv_harness.reporting.closed_book import closed_book_of
from fv_harness.reporting.entries import Entry, by_baseline, tallies
from fv_harness.reporting.evaluation import SETTINGS, Case, Evaluation, Part
from fv_harness.reporting.statistics import Difference, Estimate, compare, estimate
from fv_harness.reporting.tables import Cell, Table

_ABSENT = Cell("-")
_LABEL_KEYS = ("acc", "macro_f1")
_POOLED = "pooled"
_INTERVALS = "Percent, with the 95% interval over claims."
_TESTS = (
    "Percentage points on the claims that both runs hold, with the 95% interval and the p-value of a paired test. "
    "Bold: p < 0.05, not corrected for the number of comparisons."
)


def _points(value: float, sign: str = "") -> str:
    return f"{100 * value:{sign}z.1f}".replace("-", "\N{MINUS SIGN}")


def _score(figure: Estimate) -> Cell:
    return Cell(_points(figure.value), (f"{_points(figure.low)} to {_points(figure.high)}",))


def _difference(difference: Difference) -> Cell:
    (value, low, high), p = difference
    details = f"{_points(low, '+')} to {_points(high, '+')}", "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
    return Cell(_points(value, "+"), details, strong=p < 0.05)


def _count(parts: Sequence[Part]) -> Cell:
    done, size = sum(len(part.cases) for part in parts), sum(part.task.size for part in parts)
    return Cell(f"{done:,}", (f"of {size:,}",) if done < size else ())


def _hops(part: Part) -> list[Cell]:
    """The cell that says which hop count a row is for; none where the benchmark has no hops."""
    return [Cell(str(part.cases[0].claim.hops))] if part.task.provenance["subset"] else []


def _heads(entries: Sequence[Entry], keys: Iterable[str]) -> list[str]:
    hops = ["Hops"] if _hops(entries[0].evaluation.parts[0]) else []
    return ["Run", *hops, "Claims", *(_titles(entries)[key] for key in keys)]


def _titles(entries: Sequence[Entry]) -> dict[str, str]:
    return {key: metric.title for key, metric in entries[0].evaluation.benchmark.metrics().items()}


def _pooling_note(entries: Iterable[Entry]) -> str:
    parts = [part for entry in entries if len(entry.evaluation.parts) > 1 for part in entry.evaluation.parts]
    note = (
        " In a partial run, pooled weighs the hops by the claims that ran (equally, under --limit N),"
        " not by their shares of the split."
    )
    return note * any(len(part.cases) < part.task.size for part in parts)


def _table(title: str, heads: list[str], rows: list[list[Cell]], note: str) -> list[Table]:
    return [Table(title, heads, rows, note, text_columns=heads.index("Claims"))] if rows else []


def overview(sections: Mapping[str, Sequence[Entry]]) -> list[Table]:
    """The label scores of every entry; `sections` holds them by anchor."""
    rows = []
    for anchor, entries in sections.items():
        for entry in entries:
            each = entry.evaluation
            data = Cell(f"{each.data}, {SETTINGS[each.setting]}", tuple(each.caveats()), anchor=anchor)
            figures = [_score(entry.estimates[key]) if entry.estimates else _ABSENT for key in _LABEL_KEYS]
            rows.append([data, Cell(entry.label), _count(each.parts), *figures])
    everything = [entry for entries in sections.values() for entry in entries]
    pooled = " HoVer is pooled over its hops." * any(len(entry.evaluation.parts) > 1 for entry in everything)
    heads = ["Data and setting", "Run", "Claims", *(_titles(everything)[key] for key in _LABEL_KEYS)]
    return _table("Verdicts", heads, rows, _INTERVALS + pooled + _pooling_note(everything))


def scores(entries: Sequence[Entry]) -> list[Table]:
    """Every metric of every entry; for HoVer by hop, pooled, and as lm-eval's mean."""
    keys = list(dict.fromkeys(key for entry in entries for key in entry.evaluation.metrics))
    rows = [
        [Cell(entry.label), *lead, *(_score(figures[key]) if key in figures else _ABSENT for key in keys)]
        for entry in entries
        if keys
        for lead, figures in _score_rows(entry)
    ]
    note = _INTERVALS
    if any(len(entry.evaluation.parts) > 1 for entry in entries):
        note += " Pooled weighs each claim alike; the mean of tasks weighs each hop count alike, as lm-eval does."
        note += _pooling_note(entries)
    note = f"{note} {entries[0].evaluation.benchmark.metric_note}".strip()
    return _table("Scores", _heads(entries, keys), rows, note)


def _score_rows(entry: Entry) -> Iterator[tuple[list[Cell], dict[str, Estimate]]]:
    parts, metrics = entry.evaluation.parts, entry.evaluation.metrics

    def mean_of(*chosen: Part) -> dict[str, Estimate]:
        return {key: estimate(each, *(tallies(each, part.cases) for part in chosen)) for key, each in metrics.items()}

    if len(parts) == 1:
        yield [*_hops(parts[0]), _count(parts)], entry.estimates
        return
    for part in parts:
        yield [*_hops(part), _count([part])], mean_of(part)
    yield [Cell(_POOLED), _count(parts)], entry.estimates
    yield [Cell("mean of tasks"), _count(parts)], mean_of(*parts)


def published(entries: Sequence[Entry]) -> list[Table]:
    """Other systems' figures for the very data and setting, if there are any."""
    found = {(each.subset, each.system): each for entry in entries for each in entry.evaluation.published}
    keys = [key for key in _titles(entries) if any(key in each.scores for each in found.values())]
    rows = [
        [Cell(each.system, (each.source,)), Cell(f"{each.subset or entries[0].evaluation.benchmark.name} {each.split}")]
        + [Cell(str(each.scores[key])) if key in each.scores else _ABSENT for key in keys]
        for each in found.values()
    ]
    note = "Percent, as published, for the whole task on the official files with open retrieval. Not measured here."
    heads = ["System", "Task", *(_titles(entries)[key] for key in keys)]
    return [Table("Published figures", heads, rows, note, text_columns=2)] if rows else []


def gains(entries: Sequence[Entry], everything: Sequence[Entry]) -> list[Table]:
    """What the evidence adds to the same model's closed-book answers, which are looked for in `everything`."""
    rows: list[list[Cell]] = []
    compared: list[Entry] = []
    for entry in entries:
        found = closed_book_of(entry, everything)
        for closed in found:
            obvious = len(found) == 1 and closed.run is entry.run
            rows += _paired_rows(entry, closed, _LABEL_KEYS, *([] if obvious else [f"over {closed.label}"]))
            compared += [entry, closed]
    return _table("Gain over closed book", _heads(entries, _LABEL_KEYS), rows, _TESTS + _pooling_note(compared))


def differences(entries: Sequence[Entry]) -> list[Table]:
    """Each later entry against its baseline."""
    tables = []
    for baseline, others in by_baseline(entries):
        keys = [key for key in baseline.evaluation.metrics if any(key in entry.evaluation.metrics for entry in others)]
        rows = [row for entry in others if keys for row in _paired_rows(entry, baseline, keys)]
        note = _TESTS + _pooling_note([baseline, *others])
        tables += _table(f"Difference from {baseline.label}", _heads(entries, keys), rows, note)
    return tables


def _paired_rows(entry: Entry, other: Entry, keys: Sequence[str], *details: str) -> Iterator[list[Cell]]:
    ours, theirs = entry.evaluation, other.by_id
    groups = [(_hops(part), [case for case in part.cases if case.claim.id in theirs]) for part in ours.parts]
    groups = [(lead, cases) for lead, cases in groups if cases]
    if len(groups) > 1:
        groups.append(([Cell(_POOLED)], [case for _, cases in groups for case in cases]))
    for lead, cases in groups:
        others = [theirs[case.claim.id] for case in cases]
        cells = [_paired(ours, key, cases, others) if key in ours.metrics else _ABSENT for key in keys]
        yield [Cell(entry.label, details), *lead, Cell(f"{len(cases):,}"), *cells]


def _paired(evaluation: Evaluation, key: str, cases: Sequence[Case], others: Sequence[Case]) -> Cell:
    metric = evaluation.metrics[key]
    return _difference(compare(metric, tallies(metric, cases), tallies(metric, others)))
