"""A report as plain tables, which every format shows alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase
from typing import Any, Literal, NamedTuple

from fv_harness.report.statistics import SIGNIFICANT, Estimate
from fv_harness.report.systems import Score


@dataclass(frozen=True)
class Cell:
    """A table's cell.

    Attributes:
        details: Smaller lines under the text, such as an interval.
        notes: Caveats, which become footnotes.
        style: "best" and "win" are set in bold and "loss" in italics; "quiet" is for what was not measured on a run,
            and "main" for the head of the main score.
        link: Where on the page it leads: a section, or the claims that it counts.
        shade: For a confusion matrix, the share of the row: positive if right, negative if wrong.
    """

    text: str
    details: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    style: Literal["", "best", "win", "loss", "quiet", "main"] = ""
    link: str = ""
    shade: float = 0


ABSENT = Cell("-", style="quiet")


class Bar(NamedTuple):
    """A run's score in a plot, with the baselines' on its claims by their keys."""

    name: str
    cell: Cell
    score: Estimate
    baselines: Mapping[str, float]


class Panel(NamedTuple):
    """The plot of one benchmark's main score."""

    head: Cell
    bars: Sequence[Bar]


class Curve(NamedTuple):
    """A run's line in a reliability plot: each bin's mean confidence, accuracy and number of claims."""

    name: str
    points: Sequence[tuple[float, float, int]]


@dataclass(frozen=True)
class Table:
    """A titled table.

    Attributes:
        text_columns: How many columns, from the left, hold words rather than figures.
        narrow: Whether the page may set the table beside another.
        footer: Rows under a rule.
        records: Its figures as plain data and unrounded, by their key in a JSON report.
        panels: With `curves`, what the page plots beside it.
    """

    title: str
    columns: Sequence[str | Cell]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    text_columns: int = 1
    narrow: bool = False
    footer: Sequence[Sequence[Cell]] = ()
    records: Mapping[str, Sequence[Mapping[str, Any]]] | None = None
    panels: Sequence[Panel] = ()
    curves: Sequence[Curve] = ()

    @property
    def heads(self) -> list[Cell]:
        """The columns' heads."""
        return [Cell(column) if isinstance(column, str) else column for column in self.columns]

    @property
    def footnotes(self) -> dict[str, str]:
        """Each of the cells' notes, with its letter."""
        cells = (cell for row in (self.heads, *self.rows, *self.footer) for cell in row)
        notes = dict.fromkeys(note for cell in cells for note in cell.notes)
        return {note: ascii_lowercase[number % 26] * (1 + number // 26) for number, note in enumerate(notes)}

    def bands(self, most: int) -> list["Table"]:
        """The table cut into equal runs of at most so many columns of figures, each with the rows' names."""
        left, figures = self.text_columns, len(self.columns) - self.text_columns
        if figures <= most:
            return [self]
        width = math.ceil(figures / math.ceil(figures / most))

        def cut(rows: Sequence[Sequence[Cell]], start: int) -> list[list[Cell]]:
            return [[*row[:left], *row[start : start + width]] for row in rows]

        return [
            replace(self, columns=cut([self.heads], at)[0], rows=cut(self.rows, at), footer=cut(self.footer, at))
            for at in range(left, left + figures, width)
        ]

    def marks(self, cell: Cell) -> str:
        """The letters of a cell's footnotes."""
        return ",".join(self.footnotes[note] for note in cell.notes)


@dataclass(frozen=True)
class Section:
    """The tables for one set of claims in one setting, and what a reader must know of their data."""

    anchor: str
    title: str
    caveats: Sequence[str]
    tables: Sequence[Table]

    @property
    def full_title(self) -> str:
        """The title with its caveats, for a table that may be copied elsewhere."""
        return "; ".join([self.title, *self.caveats])


def points(value: float, sign: str = "") -> str:
    """A fraction as percent, or percentage points."""
    return f"{100 * value:{sign}z.1f}".replace("-", "\N{MINUS SIGN}")


def score_cell(score: Score) -> Cell:
    """A score above its interval; the mean of repeats has their standard deviation beside it."""
    value, low, high = score.estimate
    deviation = "" if score.deviation is None else f" ± {points(score.deviation)}"
    return Cell(points(value) + deviation, (f"{points(low)} to {points(high)}",))


def p_text(p: float) -> str:
    """A p-value as papers give it, but never rounded up to the level that it is below."""
    if p < 0.001:
        return "p < 0.001"
    return f"p < {SIGNIFICANT}" if p < SIGNIFICANT <= round(p, 3) else f"p = {p:.3f}"
