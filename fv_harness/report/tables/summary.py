"""The main table: systems by benchmarks, with the best of each and whether it beats guessing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fv_harness.report.entries import Entry, Slice, tallies
from fv_harness.report.statistics import Difference, compare
from fv_harness.report.tables.scores import count_text
from fv_harness.report.tables.table import ABSENT, Bar, Cell, Panel, Table, p_text, points, score_cell
from fv_harness.runs.baselines import Baseline, BaselineScores, always, baselines
from fv_harness.runs.run import SETTINGS, Case
from fv_harness.scoring.metrics import Metric

_NOTE = "Each benchmark's main score in percent, with its 95% interval."
_BEST = " Bold: the best on the same claims in the same setting."
_GUESSING = (
    " To beat guessing, a run must beat every constant answer on that score, and chance on balanced accuracy "
    "(paired tests, p < 0.05)."
)


@dataclass(frozen=True)
class _Column:
    """A section's entries that have one metric."""

    anchor: str
    key: str
    entries: Sequence[Entry]

    @property
    def metric(self) -> Metric:
        return self.entries[0].evaluation.metrics[self.key]

    @cached_property
    def shared(self) -> list[str | int]:
        """The claims that all of them answered."""
        return [each for each in self.entries[0].by_id if all(each in entry.by_id for entry in self.entries)]

    @property
    def same_claims(self) -> bool:
        return all(len(entry.by_id) == len(self.shared) for entry in self.entries)

    def _score(self, cases: Sequence[Case]) -> float:
        return self.metric.aggregate(tallies(self.metric, cases))

    def _on_shared(self, entry: Entry) -> list[Case]:
        return [entry.by_id[each] for each in self.shared]

    @cached_property
    def ranking(self) -> list[tuple[float, Entry]]:
        """By their scores on the shared claims; empty if there are none."""
        scored = [(self._score(self._on_shared(entry)), entry) for entry in self.entries if self.shared]
        return sorted(scored, key=lambda pair: -pair[0])

    def is_best(self, entry: Entry) -> bool:
        """A figure is marked only among others that it can be compared with as it stands."""
        leaders = [each for value, each in self.ranking if value == self.ranking[0][0]]
        return len(self.entries) > 1 and self.same_claims and any(each is entry for each in leaders)

    @cached_property
    def baselines(self) -> dict[str, list[BaselineScores]]:
        """By entry: those that have this score, on that entry's claims."""
        return {e.key: [b for b in e.baselines(e.evaluation.cases) if self.key in b.scores] for e in self.entries}

    def beside(self, entry: Entry) -> dict[str, float]:
        return {each.key: each.scores[self.key] for each in self.baselines[entry.key]}

    @cached_property
    def head(self) -> Cell:
        first, caveats = self.entries[0].evaluation, [entry.evaluation.caveats(size=False) for entry in self.entries]
        notes = [note for note in caveats[0] if all(note in each for each in caveats)]
        asked = [entry.evaluation for entry in self.entries if not entry.evaluation.task.imported]
        if len({each.evidence_source for each in asked}) > 1:
            notes.append("the runs drew on different corpora or were given different evidence")
        claims = f"{first.split}, {_claims(self.entries[0])}" if self.same_claims else first.split
        return Cell(
            first.benchmark.title + self.entries[0].suffix,
            (self.metric.title, SETTINGS[first.setting], claims),
            tuple(notes),
            link=self.anchor,
        )

    def cell(self, entry: Entry) -> Cell:
        cell = score_cell(entry.estimates[self.key])
        own = [f"{each.title.lower()} {points(each.scores[self.key])}" for each in self.baselines[entry.key]]
        return replace(
            cell,
            details=cell.details if self.same_claims else (*cell.details, _claims(entry), *own),
            notes=tuple(note for note in entry.evaluation.caveats(size=False) if note not in self.head.notes),
            style="best" if self.is_best(entry) else "",
        )

    def baseline(self, key: str) -> Cell:
        """Where the claims differ, each run's own stands in its cell."""
        found = self.beside(self.entries[0])
        return Cell(points(found[key]), style="quiet") if self.same_claims and key in found else ABSENT

    def lead(self) -> Cell:
        """Whether the best is significantly ahead of the second."""
        if len(self.entries) == 1:
            return ABSENT
        if not self.ranking:
            return replace(ABSENT, notes=("no claim was answered by all the runs, so none is called the best",))
        (value, best), (next_value, second), *_ = self.ranking
        lead = Slice(1, "", [self._on_shared(best)]).compare(self.metric, second)
        cell = Cell("yes" if lead.sign > 0 else "no", (p_text(lead.p_value),))
        if self.same_claims:
            return cell
        note = (
            f"the runs answered different claims; on the {len(self.shared):,} that all share, {best.system} comes "
            f"first with {points(value)}, and {second.system} second with {points(next_value)}"
        )
        return replace(cell, notes=(note,))

    @cached_property
    def guessing(self) -> Cell:
        """Whether the best beats guessing.

        One test would not do. Random answers beat any constant on macro-F1, and with a retriever's evidence also on
        the strict scores. On balanced accuracy, all answers that ignore the claim score alike.
        """
        if not self.ranking:
            return ABSENT
        best = self.ranking[0][1]
        cases, benchmark = best.evaluation.cases, best.evaluation.benchmark

        def answers(baseline: Baseline) -> list[Case]:
            return [replace(case, prediction=each) for case, each in zip(cases, baseline.predictions, strict=True)]

        def against(baseline: Baseline, metric: Metric) -> Difference:
            return compare(metric, (tallies(metric, cases), tallies(metric, answers(baseline))))

        constants = [always(benchmark, verdict, len(cases)) for verdict in benchmark.labels]
        value, constant = max(((self._score(answers(each)), each) for each in constants), key=lambda pair: pair[0])
        main, balanced = (against(constant, best.evaluation.metrics[key]) for key in (self.key, "balanced_acc"))
        if main.sign <= 0:
            return Cell("no", (f"{constant.rule}: {points(value)}",), style="loss")
        if balanced.sign <= 0:
            return Cell("no", ("not on balanced accuracy",), style="loss")
        _, *shortcuts = baselines(benchmark, [case.claim for case in cases])
        unbeaten = any(against(shortcut, self.metric).sign <= 0 for shortcut in shortcuts)
        return Cell("yes", (p_text(max(main.p_value, balanced.p_value)), *["but not the shortcut"] * unbeaten))

    def panel(self) -> Panel:
        bars = [Bar(each.system, self.cell(each), each.estimates[self.key], self.beside(each)) for each in self.entries]
        return Panel(self.head, bars)

    def records(self) -> list[dict[str, Any]]:
        return [
            entry.record(
                claims=len(entry.by_id),
                metric=self.key,
                **entry.estimates[self.key]._asdict(),
                **self.beside(entry),
                best=self.is_best(entry),
                beats_guessing=self.guessing.text == "yes" if self.ranking and self.ranking[0][1] is entry else None,
            )
            for entry in self.entries
        ]


def _claims(entry: Entry) -> str:
    return f"{count_text(len(entry.by_id), entry.evaluation.provenance.split_claims)} claims"


def main_table(sections: Mapping[str, Sequence[Entry]]) -> list[Table]:
    """`sections` holds the entries by anchor. Where some lack the main score, a second column has one that all have."""
    columns = []
    for anchor, entries in sections.items():
        benchmark, scored = entries[0].evaluation.benchmark, [entry for entry in entries if entry.evaluation.metrics]
        keys = {benchmark.main_metric_among(entry.evaluation.metrics) for entry in scored}
        for key in sorted(keys, key=lambda key: key != benchmark.main_metric):
            columns.append(_Column(anchor, key, [entry for entry in scored if key in entry.evaluation.metrics]))
    if not columns:
        return []
    rows = {e.system: [ABSENT] * len(columns) for entries in sections.values() for e in entries if e.evaluation.metrics}
    for number, column in enumerate(columns):
        for entry in column.entries:
            rows[entry.system][number] = column.cell(entry)
    names = {each.key: each.title for column in columns for found in column.baselines.values() for each in found}
    footer = [[Cell(name, style="quiet"), *(column.baseline(key) for column in columns)] for key, name in names.items()]
    footer = [row for row in footer if set(row[1:]) != {ABSENT}]
    if rivals := any(len(column.entries) > 1 for column in columns):
        footer.append([Cell("Best beats second"), *(column.lead() for column in columns)])
    footer.append([Cell("Best beats guessing" if rivals else "Beats guessing"), *(each.guessing for each in columns)])
    pooled = dict.fromkeys(
        f" {column.head.text} is pooled over its {'hops' if entry.evaluation.provenance.subset else 'groups'}."
        for column in columns
        for entry in column.entries
        if len(entry.slices()) > 1
    )
    table = Table(
        "Main scores",
        ["Model", *(column.head for column in columns)],
        [[Cell(system), *cells] for system, cells in rows.items()],
        _NOTE + _BEST * rivals + _GUESSING + "".join(pooled),
        footer=footer,
        records={"summary": [record for column in columns for record in column.records()]},
        panels=[column.panel() for column in columns],
    )
    return [table]
