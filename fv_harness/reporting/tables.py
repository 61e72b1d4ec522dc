"""A report as plain tables, which the page, Markdown and LaTeX all show alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Cell:
    """A table's cell.

    Attributes:
        details: Smaller lines under the text, such as an interval.
        filters: The claim browser's filters that list the claims counted here.
        shade: For a confusion matrix, the share of the row: positive if right, negative if wrong.
        anchor: The section of the page that the cell leads to.
    """

    text: str
    details: tuple[str, ...] = ()
    strong: bool = False
    filters: Mapping[str, str] | None = None
    shade: float = 0
    anchor: str | None = None


@dataclass(frozen=True)
class Table:
    """A titled table.

    Attributes:
        text_columns: How many columns, from the left, hold words rather than figures.
        narrow: Whether the page may set the table beside another.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    text_columns: int = 1
    narrow: bool = False

    def without_first_column(self) -> "Table":
        """The table for a place where that column goes without saying."""
        rows = [row[1:] for row in self.rows]
        return replace(self, columns=self.columns[1:], rows=rows, text_columns=self.text_columns - 1)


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
