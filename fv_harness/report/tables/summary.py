"""The main table: systems by benchmarks, with the best of each and whether it beats guessing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from fv_harness.report.entries import Entry
from fv_harness.report.guessing import Chance, against_chance, within_parts
from fv_harness.report.statistics import SIGNIFICANT, Difference, compare, score
from fv_harness.report.systems import Score, Slice, System, systems_of
from fv_harness.report.tables.scores import REPEATS, count_text
from fv_harness.report.tables.table import ABSENT, Bar, Cell, Panel, Table, p_text, points, score_cell
from fv_harness.runs.baselines import BaselineScores
from fv_harness.runs.run import SETTINGS
from fv_harness.scoring.metrics import Metric

_TIED_PLACES = 12
_NOTE = "Each benchmark's main score in percent, with its 95% interval."
_BEST = " Bold: the best on the same claims in the same setting."
_GUESSING = (
    " A run beats guessing if its verdicts match the gold labels better than when they are dealt out at random "
    "(a permutation test, p < 0.05). It says so if it does not also beat a baseline on that score."
)


@dataclass(frozen=True)
class _Column:
    """A section's systems that have one metric."""

    anchor: str
    key: str
    systems: Sequence[System]

    @property
    def metric(self) -> Metric:
        return self.systems[0].metrics[self.key]

    @cached_property
    def shared(self) -> Slice:
        """The claims that all of them answered."""
        return self.systems[0].shared_with(*self.systems)

    @property
    def same_claims(self) -> bool:
        return all(len(system.whole.rows) == len(self.shared.rows) for system in self.systems)

    @cached_property
    def scores(self) -> dict[System, Score]:
        """Each on its own claims."""
        return {system: system.scores_on(system.whole, [self.key])[self.key] for system in self.systems}

    @cached_property
    def ranking(self) -> list[tuple[float, System]]:
        """By their scores on the shared claims; empty if there are none."""

        def value(system: System) -> float:
            repeats = system.tallies(self.shared, [self.key])[self.key]
            return round(fmean(score(self.metric, each, self.shared.sample) for each in repeats), _TIED_PLACES)

        return sorted(
            ((value(system), system) for system in self.systems if len(self.shared.rows)), key=lambda pair: -pair[0]
        )

    def is_best(self, system: System) -> bool:
        """A figure is marked only among others that it can be compared with as it stands."""
        leaders = [each for value, each in self.ranking if value == self.ranking[0][0]]
        return len(self.systems) > 1 and self.same_claims and system in leaders

    @cached_property
    def baselines(self) -> dict[System, list[BaselineScores]]:
        """Those that have this score, on each system's claims."""
        found = {system: system.baselines(system.whole) for system in self.systems[: 1 if self.same_claims else None]}
        first = found[self.systems[0]]
        return {s: [each for each in found.get(s, first) if self.key in each.scores] for s in self.systems}

    def beside(self, system: System) -> dict[str, float]:
        return {each.key: each.scores[self.key] for each in self.baselines[system]}

    @cached_property
    def head(self) -> Cell:
        first, caveats = self.systems[0].evaluation, [system.caveats(size=False) for system in self.systems]
        notes = [note for note in caveats[0] if all(note in each for each in caveats)]
        asked = [system.evaluation for system in self.systems if not system.evaluation.task.imported]
        if len({each.evidence_source for each in asked}) > 1:
            notes.append("the runs drew on different corpora or were given different evidence")
        claims = f"{first.split}, {_claims(self.systems[0])}" if self.same_claims else first.split
        return Cell(
            first.benchmark.title + self.systems[0].repeats[0].suffix,
            (self.metric.title, SETTINGS[first.setting], claims),
            tuple(notes),
            link=self.anchor,
        )

    def cell(self, system: System) -> Cell:
        cell, repeats = score_cell(self.scores[system]), len(system.repeats)
        seeds = [f"{repeats} seed{'s' * (repeats > 1)}"] if system.repeats[0].seeds else []
        own = [f"{each.title.lower()} {points(each.scores[self.key])}" for each in self.baselines[system]]
        details = [*([] if self.same_claims else [_claims(system), *own]), *seeds]
        return replace(
            cell,
            details=(*cell.details, *details),
            notes=tuple(note for note in system.caveats(size=False) if note not in self.head.notes),
            style="best" if self.is_best(system) else "",
        )

    def baseline(self, key: str) -> Cell:
        """Where the claims differ, each run's own stands in its cell."""
        found = self.beside(self.systems[0])
        return Cell(points(found[key]), style="quiet") if self.same_claims and key in found else ABSENT

    def lead(self) -> Cell:
        """Whether the best is significantly ahead of the second."""
        if len(self.systems) == 1:
            return ABSENT
        if not self.ranking:
            return replace(ABSENT, notes=("no claim was answered by all the runs, so none is called the best",))
        (value, best), (next_value, second), *_ = self.ranking
        lead = best.compare(second, self.shared, [self.key])[self.key]
        cell = Cell("yes" if lead.sign > 0 else "no", (p_text(lead.p_value),))
        if self.same_claims:
            return cell
        note = (
            f"the runs answered different claims; on the {len(self.shared.rows):,} that all share, {best.name} comes "
            f"first with {points(value)}, and {second.name} second with {points(next_value)}"
        )
        return replace(cell, notes=(note,))

    @cached_property
    def chance(self) -> Chance:
        """The best system's; of its repeats, the weakest one's.

        No constant would do as the rival. Random answers beat every one on macro-F1, and with a retriever's evidence
        also on the strict scores, while a system that knows something may lose to one on accuracy.
        """
        return max((against_chance(*entry.coded) for entry in self.ranking[0][1].repeats), key=_weakness)

    @cached_property
    def chance_within_parts(self) -> Chance | None:
        """Hops and groups may differ in their labels, so that telling them apart would pass for verifying."""
        repeats = [entry for entry in self.ranking[0][1].repeats if len(entry.parts) > 1]
        found = (within_parts(*entry.coded, entry.parts.values()) for entry in repeats)
        return max(filter(None, found), key=_weakness, default=None)

    @cached_property
    def over_baselines(self) -> list[tuple[BaselineScores, Difference]]:
        """The best system's score less that of each baseline that stands beside it."""
        best, found = self.ranking[0][1], []
        ours = best.tallies(best.whole, [self.key])[self.key]
        for each in self.baselines[best]:
            theirs = np.array([self.metric.tally(c, each.answer(self.key, c)) for c in best.whole.claims[0]], float)
            found.append((each, compare(self.metric, ours, [theirs], best.whole.sample)))
        return found

    def guessing(self) -> Cell:
        """Whether the best beats guessing, and which baselines it does not beat even so."""
        if not self.ranking:
            return ABSENT
        if not self.chance.beaten:
            return Cell("no", (_chance_text(self.chance),), style="loss")
        unbeaten = [
            f"but {'below' if lead.sign else 'not'} the {each.title.lower()} ({p_text(lead.p_value)})"
            for each, lead in self.over_baselines
            if lead.sign <= 0
        ]
        if (within := self.chance_within_parts) and not within.beaten:
            unbeaten.insert(0, f"but not within {_parts(self.systems[0])} ({_chance_text(within)})")
        return Cell("yes", (p_text(self.chance.p_value), *unbeaten))

    def panel(self) -> Panel:
        bars = [Bar(each.name, self.cell(each), self.scores[each].estimate, self.beside(each)) for each in self.systems]
        return Panel(self.head, bars)

    def _tests(self, system: System) -> dict[str, Any]:
        """Only the best is tested."""
        if not self.ranking or self.ranking[0][1] is not system:
            return {"beats_guessing": None}
        found = {"beats_guessing": self.chance.beaten, "guessing_p": self.chance.p_value}
        if within := self.chance_within_parts:
            found |= {"beats_guessing_within_parts": within.beaten, "guessing_within_parts_p": within.p_value}
        for each, lead in self.over_baselines:
            found |= {f"beats_{each.key}": lead.sign > 0, f"{each.key}_p": lead.p_value}
        return found

    def records(self) -> list[dict[str, Any]]:
        return [
            system.record(
                claims=len(system.whole.rows),
                metric=self.key,
                **self.scores[system].fields(),
                **self.beside(system),
                best=self.is_best(system),
                **self._tests(system),
            )
            for system in self.systems
        ]


def _weakness(chance: Chance) -> tuple[bool, float]:
    return not chance.above, chance.p_value


def _chance_text(chance: Chance) -> str:
    return "worse, " * (chance.p_value < SIGNIFICANT and not chance.above) + p_text(chance.p_value)


def _parts(system: System) -> str:
    return "hops" if system.evaluation.provenance.subset else "groups"


def _claims(system: System) -> str:
    return f"{count_text(len(system.whole.rows), system.evaluation.provenance.split_claims)} claims"


def main_table(sections: Mapping[str, Sequence[Entry]]) -> list[Table]:
    """`sections` holds the entries by anchor. Where some lack the main score, a second column has one that all have."""
    columns, rows = [], dict[str, dict[int, Cell]]()
    for anchor, entries in sections.items():
        benchmark, scored = entries[0].evaluation.benchmark, [each for each in systems_of(entries) if each.metrics]
        rows |= {system.name: rows.get(system.name, {}) for system in scored}
        keys = {benchmark.main_metric_among(system.metrics) for system in scored}
        for key in sorted(keys, key=lambda key: key != benchmark.main_metric):
            columns.append(_Column(anchor, key, [system for system in scored if key in system.metrics]))
    if not columns:
        return []
    for number, column in enumerate(columns):
        for system in column.systems:
            rows[system.name][number] = column.cell(system)
    names = {each.key: each.title for column in columns for found in column.baselines.values() for each in found}
    footer = [[Cell(name, style="quiet"), *(column.baseline(key) for column in columns)] for key, name in names.items()]
    footer = [row for row in footer if set(row[1:]) != {ABSENT}]
    if rivals := any(len(column.systems) > 1 for column in columns):
        footer.append([Cell("Best beats second"), *(column.lead() for column in columns)])
    footer.append([Cell("Best beats guessing" if rivals else "Beats guessing"), *(each.guessing() for each in columns)])
    pooled = dict.fromkeys(
        f" {column.head.text} is pooled over its {_parts(system)}."
        for column in columns
        for system in column.systems
        if len(system.repeats[0].parts) > 1
    )
    repeated = any(len(system.repeats) > 1 for column in columns for system in column.systems)
    table = Table(
        "Main scores",
        ["Model", *(column.head for column in columns)],
        [[Cell(name), *(cells.get(number, ABSENT) for number in range(len(columns)))] for name, cells in rows.items()],
        _NOTE + REPEATS * repeated + _BEST * rivals + _GUESSING + "".join(pooled),
        footer=footer,
        records={"summary": [record for column in columns for record in column.records()]},
        panels=[column.panel() for column in columns],
    )
    return [table]
