"""Reads the user's own records from JSON, CSV, TSV, a workbook or Parquet, as people and programs save them.

Cells may be parted by commas, semicolons, tabs or bars. A title above the header is passed over, and so are empty rows.
Whatever could be read in two ways is an error that names the line: a header that could as well be data, quotation marks
that would join rows, or a cell whose lines look like rows.
"""

import functools
import itertools
import json
import logging
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fv_harness._util.binary_tables import parquet_records, workbook_sheets
from fv_harness._util.cells import is_filled, written_value
from fv_harness._util.delimited import delimited_rows, delimiter_of, line_cells
from fv_harness._util.files import Record, json_lines, json_records, printable, text_lines
from fv_harness.errors import FvError

logger = logging.getLogger(__name__)

# A JSON array is read whole, and so is a workbook; the other forms are streamed.
LARGEST_JSON_ARRAY = 500_000_000

JSON, DELIMITED, WORKBOOKS = (".jsonl", ".ndjson", ".json"), (".csv", ".tsv"), (".xlsx", ".xlsm")
TABLES = (*JSON, *DELIMITED, *WORKBOOKS, ".parquet")
_HEADER_WITHIN_LINES = 30
_MOST_LISTED = 30

# Each field, with the names that it goes by in order of preference. The first field must be there.
Columns = Mapping[str, Sequence[str]]
# The user's choice of a column for some of the fields; `None` is none, and "a+b" is several. It may name a `sheet`.
ColumnMap = Mapping[str, str | None]
Rows = Iterator[tuple[str, list[str]]]


class MissingColumnError(FvError):
    """The table lacks the column that must be there."""


class Several(list[Any]):
    """The values of the columns that were chosen together for one field."""


def table_kind(path: Path) -> str:
    """The suffix that says what a file holds: ".csv" for Claims.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@functools.lru_cache(1024)  # Every row asks for the same names.
def fold_name(name: str) -> str:
    """A column's name without regard to case or punctuation."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_") or name


def listed(names: Iterable[str]) -> str:
    """The start of a list of columns or labels, on one line."""
    shown = [printable(" ".join(name.split())[:60]) for name in names if name]
    return ", ".join([*shown[:_MOST_LISTED], "..."] if len(shown) > _MOST_LISTED else shown) or "none"


def option_advice(option: str, value: ColumnMap) -> str:
    """How to pass `columns` or `labels`, to `fv` and to lm-eval."""
    text = json.dumps(value, ensure_ascii=False)
    return f'--{option} {shlex.quote(text)} (for lm_eval, "fv_{option}": {text} in --metadata)'


def joined_columns(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """A map in which a list of columns is written as "a+b"."""
    return {
        field: "+".join(map(str, name)) if isinstance(name, list | tuple) else name for field, name in chosen.items()
    }


class TableFile:
    """Iterates over a file's records, each with those fields of `columns` that it has a value for.

    Args:
        several: The fields for which the user may choose several columns.

    Attributes:
        chosen: The user's choice of columns.
        filled: The columns of the records read so far that hold any value, each with one such value.
    """

    def __init__(
        self, path: Path, columns: Columns, chosen: ColumnMap | None = None, *, several: Sequence[str] = ()
    ) -> None:
        self.path, self._required, self.chosen = path, next(iter(columns)), joined_columns(chosen or {})
        self._kind, self._several = table_kind(path), several
        if self._kind not in TABLES and _first_character(path) in ("[", "{"):
            self._kind = ".json"
        if self._kind not in (*TABLES, ".txt"):
            raise _unknown_kind(path)
        self._chosen = {f: name for f, name in self.chosen.items() if f != "sheet" or self._kind not in WORKBOOKS}
        if unknown := [field for field in self._chosen if field not in columns]:
            raise FvError(
                f"--columns (fv_columns) has no field '{unknown[0]}'. "
                f"Give the field and then its column; the fields are {listed(columns)}."
            )
        if not self.chosen.get(self._required, True):
            raise FvError(f"--columns (fv_columns) must name a column for '{self._required}'.")
        self._names = dict(columns) | {
            field: [fold_name(each) for each in (name, *name.split("+"), name.partition(".")[0])] if name else []
            for field, name in self._chosen.items()
        }
        self.filled: dict[str, Any] = {}
        self._read: set[str] = set()

    @property
    def unread(self) -> list[str]:
        """Those of `filled` that no field was read from, and their nested keys."""
        unread = _with_nested({name: value for name, value in self.filled.items() if name not in self._read})
        return [name for name in unread if name not in self._read]

    def advice(self, field: str, column: str | None = "COLUMN") -> str:
        """The option that reads `field` from `column`, and keeps the choices made so far."""
        return option_advice("columns", self.chosen | {field: column})

    def has_header(self) -> bool:
        """Whether a .txt file is a table from its first line on, and not prose under a heading such as "Abstract"."""
        lines = [line for line in itertools.islice(text_lines(self.path), _HEADER_WITHIN_LINES) if line.strip()]
        if self._kind == ".json" or not lines:
            return False
        header, *rows = (line_cells(line, delimiter_of(lines[0])) for line in lines)
        if lines[0].startswith("|") or not self._fields_named(header):
            return False
        if len(header) == 1:
            return header[0].islower()
        return "\t" in lines[0].strip() or '"' in "".join(lines) or all(len(row) == len(header) for row in rows)

    def rows(self) -> Iterator[Record]:
        """The records with all their columns, under the file's own names."""
        if self._kind in JSON:
            records = _json(self.path)
        elif self._kind == ".parquet":
            records = parquet_records(self.path)
        else:
            records = _under_header(self._sheet() if self._kind in WORKBOOKS else self._delimited())
        return (record for record in records if any(map(is_filled, record.fields.values())))

    def __iter__(self) -> Iterator[Record]:
        for place, row in self.rows():
            yield Record(place, self.select(place, row))
        self.check_chosen()

    def select(self, place: str, row: dict[str, Any]) -> dict[str, Any]:
        """The fields of one of `rows` that hold a value."""
        self.filled |= {name: value for name, value in row.items() if is_filled(value)}
        spellings: dict[str, list[str]] = {}
        for name in row:
            spellings.setdefault(fold_name(name), []).append(name)

        def column(name: str) -> list[Any]:
            names = spellings.get(fold_name(name), [])
            values = (_nested(row, name) if "." in name or name in self._chosen.values() else []) or [
                row[n] for n in names
            ]
            if len(values) > 1:
                raise FvError(f"{place}: {' and '.join(names)} name the same field. Keep one.")
            self._read.update([name, *names] if values else ())
            return [value.strip() if isinstance(value, str) else value for value in values]

        fields = {}
        for field, aliases in self._names.items():
            chosen = self._chosen.get(field)
            values = next(filter(None, map(column, [chosen] if chosen else aliases)), [])
            if not values and chosen and "+" in chosen and field in self._several:
                values = [Several(v for name in chosen.split("+") for v in column(name.strip()) if is_filled(v))]
            if not values and field == self._required:
                name = chosen or field
                raise MissingColumnError(f"{place}: the field '{name}' is missing {self._remedy(field, row)}")
            if values and is_filled(values[0]):
                fields[field] = values[0]
        return fields

    def check_chosen(self) -> None:
        """After the last row, refuses a chosen column that none had."""
        for field, chosen in self._chosen.items():
            if chosen and self.filled and chosen not in self._read:
                names = chosen.split("+") if field in self._several else [chosen]
                if missing := [name for name in map(str.strip, names) if name not in self._read]:
                    raise FvError(f"{self.path} has no column '{missing[0]}' {self._remedy(field, self.filled)}")

    def _remedy(self, field: str, row: Mapping[str, Any]) -> str:
        return f"(found: {listed(_with_nested(row))}). Name the column for the {field} with {self.advice(field)}."

    def _delimited(self) -> Rows:
        if not _first_character(self.path):
            raise FvError(f"{self.path} is empty. Check that this is the right file.")
        lines = list(itertools.islice(text_lines(self.path), _HEADER_WITHIN_LINES))
        number = self._find_header([line_cells(line, delimiter_of(line)) for line in lines], str(self.path))
        return delimited_rows(self.path, number, delimiter_of(lines[number]), claims=self._required == "claim")

    def _sheet(self) -> Rows:
        """The sheet that the user chose, or the only one that has the columns."""
        sheets, wanted = workbook_sheets(self.path), self.chosen.get("sheet")
        if not sheets:
            raise FvError(f"{self.path} is empty. Check that this is the right file.")
        fitting = [name for name, rows in sheets.items() if any(map(self._fields_named, rows[:_HEADER_WITHIN_LINES]))]
        names = [name for name in sheets if name.lower() == wanted.lower()] if wanted else fitting or [*sheets][:1]
        if len(names) != 1:
            cause = (
                f"has no sheet '{wanted}' (found: {listed(sheets)})"
                if wanted
                else f"has tables on the sheets {listed(names)}"
            )
            raise FvError(
                f"{self.path} {cause}. Save one sheet alone, or choose it with {self.advice('sheet', 'NAME')}."
            )
        (name,), rows = names, sheets[names[0]]
        where = f"{self.path}, sheet {name}"
        number = self._find_header(rows[:_HEADER_WITHIN_LINES], where)
        if len(sheets) > 1 and not wanted:
            logger.warning(
                "%s: only the sheet %s is read, and not %s.", self.path, name, listed(sheets.keys() - {name})
            )
        return ((f"{where}, row {n}", cells) for n, cells in enumerate(rows[number:], number + 1))

    def _fields_named(self, cells: list[str]) -> int:
        """0 if the row cannot be the header. A row of data may hold the word "claim" too, but beside a sentence."""
        named = [field for field, aliases in self._names.items() if set(aliases) & set(map(fold_name, cells))]
        return len(named) if self._required in named and (len(named) > 1 or not any(map(is_prose, cells))) else 0

    def _find_header(self, rows: list[list[str]], where: str) -> int:
        """The first row that names two fields, or one. Rows above, if as wide, may be the real header and its data."""
        header = max(rows, key=lambda cells: (named := min(self._fields_named(cells), 2), named and _width(cells) > 1))
        number, named, names = rows.index(header), self._fields_named(header), self._names[self._required]
        likeliest = max(rows, key=lambda cells: (not any(map(is_prose, cells)), _width(cells)))
        remedy = self._remedy(self._required, dict.fromkeys(likeliest))
        if not named:
            raise MissingColumnError(f"{where} has no header row with a column called '{names[0]}' {remedy}")
        wide = sum(_width(cells) >= _width(header) for cells in rows[:number])
        below = [
            cell for row in rows[number:] for name, cell in zip(header, row, strict=False) if fold_name(name) in names
        ]
        if wide and not (named == _width(header) > 1 or (any(map(is_prose, below)) and (wide == 1 or named > 1))):
            cause = f"line {number + 1} could be the header or a row of data. Remove any title above it"
            raise MissingColumnError(f"{where}, {cause} {remedy}")
        if wide or any(map(is_prose, itertools.chain(*rows[:number]))):
            logger.warning("%s, line %d is read as the header, and all above as a title.", where, number + 1)
        return number


def table_records(path: Path, *required: str) -> list[Record]:
    """For a table of any kind whose columns are fixed: all of them, with the lists that are written in cells.

    Args:
        required: The names, folded, of which its header has one.
    """
    rows = _FixedTable(path, {required[0]: required}).rows()
    if table_kind(path) not in (*DELIMITED, *WORKBOOKS):
        return list(rows)
    return [Record(place, {name: _opened(cell) for name, cell in row.items()}) for place, row in rows]


class _FixedTable(TableFile):
    def advice(self, field: str, column: str | None = None) -> str:
        return "a copy of the workbook" if field == "sheet" else f"the heading '{field}'"


def is_prose(cell: str) -> bool:
    """Whether a cell holds a sentence, rather than a name or a figure."""
    return len(cell.split(maxsplit=3)) > (1 if cell.endswith((".", "!", "?")) else 3)


def _opened(cell: str | None) -> Any:
    written = written_value(cell) if cell else None
    return (cell or None) if written is None else written


def _width(cells: list[str]) -> int:
    return max((number for number, cell in enumerate(cells, 1) if cell), default=0)


def _unknown_kind(path: Path) -> FvError:
    return FvError(f"{path} is not a .jsonl, .json, .csv, .tsv, .xlsx or .parquet file. Save it as one of those.")


def _first_character(path: Path) -> str:
    try:
        return next((line.strip()[0] for line in text_lines(path, longest=1000) if line.strip()), "")
    except FvError:
        if path.is_file() and table_kind(path) not in (*TABLES, ".txt"):
            raise _unknown_kind(path) from None
        raise


def _under_header(rows: Rows) -> Iterator[Record]:
    place, header = next(rows)
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise FvError(f"{place}: two columns are called '{repeated[0]}'. Rename or remove one.")
    while not header[-1]:
        header = header[:-1]
    again = [name.lower() for name in header]
    for place, cells in rows:
        if any(cells[len(header) :]):
            raise FvError(
                f"{place}: more cells than the header names. Name the column, or put text with commas in quotes."
            )
        if [cell.lower() for cell in cells[: len(header)]] not in (again, ["```"]):  # The end of a pasted block.
            yield Record(place, dict(itertools.zip_longest(header, cells[: len(header)])))


def _with_nested(row: Mapping[str, Any]) -> list[str]:
    return [*row, *(f"{name}.{key}" for name, value in row.items() for key in _keys(value))]


def _keys(value: object) -> Iterable[str]:
    first = value[0] if isinstance(value, list) and value else value
    return first if isinstance(first, dict) else ()


def _nested(value: object, name: str) -> list[Any]:
    """The value at a name such as "meta.id", or nothing. A name that leads through a list gathers from its items."""
    if isinstance(value, str):
        value = written_value(value)
    if isinstance(value, list):
        found = [each for item in value for each in _nested(item, name)]
        return [[part for each in found for part in (each if isinstance(each, list) else [each])]] if found else []
    if not isinstance(value, dict):
        return []
    if name in value:
        return [value[name]]
    outer, _, inner = name.partition(".")
    return _nested(value.get(outer), inner)


def _json(path: Path) -> Iterable[Record]:
    if _first_character(path) != "[":
        return json_lines(text_lines(path), str(path))
    if path.stat().st_size > LARGEST_JSON_ARRAY:
        raise FvError(f"{path} is a JSON array of over {LARGEST_JSON_ARRAY // 10**6} MB. Save it as JSON Lines.")
    return json_records(path)
