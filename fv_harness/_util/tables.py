"""Reads the user's own records from JSON Lines, JSON, CSV or TSV, as people and spreadsheets save them."""

import csv
import itertools
import json
import logging
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fv_harness._util.files import Record, json_lines, json_records, text_lines
from fv_harness.errors import FvError

logger = logging.getLogger(__name__)

# A JSON array is read whole; the other forms are streamed.
LARGEST_JSON_ARRAY = 500_000_000

_JSON = (".jsonl", ".ndjson", ".json")
_DELIMITED = (".csv", ".tsv", ".txt")
_DELIMITERS = "\t,;|"
_HEADER_WITHIN_LINES = 30
_MOST_LISTED = 30

# Each field, with the names that it goes by in order of preference. The first field must be there.
Columns = Mapping[str, Sequence[str]]
# The user's choice of a column for some of the fields; `None` is none.
ColumnMap = Mapping[str, str | None]


class _QuotingError(FvError):
    """The file is not quoted as CSV is."""


class _Header(NamedTuple):
    lines_above: int
    delimiter: str
    cells: list[str]
    fields_named: int
    above_prose: bool


def fold_name(name: str) -> str:
    """A column's name without regard to case or punctuation."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_") or name


def listed(names: Iterable[str]) -> str:
    """The start of a list of columns or labels, on one line."""
    shown = [" ".join(name.split())[:60] for name in names if name]
    return ", ".join([*shown[:_MOST_LISTED], "..."] if len(shown) > _MOST_LISTED else shown) or "none"


def option_advice(option: str, value: ColumnMap) -> str:
    """How to pass `columns` or `labels`, to `fv` and to lm-eval."""
    text = json.dumps(value, ensure_ascii=False)
    return f'--{option} {shlex.quote(text)} (for lm_eval, "fv_{option}": {text} in --metadata)'


class TableFile:
    """Iterates over a file's records, each with those fields of `columns` that it has a value for.

    Attributes:
        chosen: The user's choice of columns.
        filled: The columns of the records read so far that hold any value, each with one such value.
    """

    def __init__(self, path: Path, columns: Columns, chosen: ColumnMap | None = None) -> None:
        if path.suffix.lower() not in _JSON + _DELIMITED:
            raise FvError(f"{path} is not a .jsonl, .json, .csv or .tsv file. Save it as one of those.")
        self._path, self._required, self.chosen = path, next(iter(columns)), dict(chosen or {})
        if unknown := [field for field in self.chosen if field not in columns]:
            raise FvError(
                f"--columns (fv_columns) has no field '{unknown[0]}'. "
                f"Give the field and then its column; the fields are {listed(columns)}."
            )
        if not self.chosen.get(self._required, True):
            raise FvError(f"--columns (fv_columns) must name a column for '{self._required}'.")
        self._names = dict(columns) | {field: [fold_name(name)] if name else [] for field, name in self.chosen.items()}
        self.filled: dict[str, Any] = {}
        self._read: set[str] = set()

    @property
    def unread(self) -> list[str]:
        """Those of `filled` that no field was read from, and their nested keys."""
        return _with_nested({name: value for name, value in self.filled.items() if name not in self._read})

    def advice(self, field: str, column: str | None = "COLUMN") -> str:
        """The option that reads `field` from `column`, and keeps the choices made so far."""
        return option_advice("columns", self.chosen | {field: column})

    def has_header(self) -> bool:
        """Whether a .txt file is a table, and not prose under a heading such as "Abstract"."""
        lines = self._first_lines()
        if not (header := self._find_header(lines)):
            return False
        if len(header.cells) == 1:
            return not header.lines_above and header.cells[0].islower()
        below = [_cells(line, header.delimiter) for line in lines[header.lines_above + 1 :] if line.strip()]
        return header.fields_named > 1 or all(len(cells) == len(header.cells) for cells in below)

    def __iter__(self) -> Iterator[Record]:
        unmatched = {field: name for field, name in self.chosen.items() if name}
        found: dict[str, Any] = {}
        for place, row in _json(self._path) if self._path.suffix.lower() in _JSON else self._delimited():
            if not row:
                continue
            found |= row
            self.filled |= {name: value for name, value in row.items() if _is_filled(value)}
            fields = self._select(place, row)
            if self._required not in fields:
                name = self.chosen.get(self._required, self._required)
                raise FvError(f"{place}: the field '{name}' is missing {self._remedy(self._required, row)}")
            unmatched = {field: name for field, name in unmatched.items() if field not in fields}
            yield Record(place, {field: value for field, value in fields.items() if _is_filled(value)})
        if found and unmatched:
            field, name = next(iter(unmatched.items()))
            raise FvError(f"{self._path} has no column '{name}' {self._remedy(field, found)}")

    def _remedy(self, field: str, row: Mapping[str, Any]) -> str:
        return f"(found: {listed(_with_nested(row))}). Name the column for the {field} with {self.advice(field)}."

    def _select(self, place: str, row: dict[str, Any]) -> dict[str, Any]:
        spellings: dict[str, list[str]] = {}
        for name in row:
            spellings.setdefault(fold_name(name), []).append(name)
        fields = {}
        for field, aliases in self._names.items():
            chosen = self.chosen.get(field)
            names = next((spellings[alias] for alias in aliases if alias in spellings), [])
            values = (_nested(row, chosen) if chosen else []) or [row[name] for name in names]
            if len(values) > 1:
                raise FvError(f"{place}: {' and '.join(names)} name the same field. Keep one.")
            if values:
                self._read.update(names)
                fields[field] = values[0].strip() if isinstance(values[0], str) else values[0]
        return fields

    def _first_lines(self) -> list[str]:
        csv.field_size_limit(2**31 - 1)
        return list(itertools.islice(text_lines(self._path), _HEADER_WITHIN_LINES))

    def _find_header(self, lines: list[str]) -> _Header | None:
        """Of the lines that name the required column, the one that names most: a title such as "Claims" names fewer.

        A row of data may hold the word "claim" too, so a header must show two of the four signs below.
        """
        names, found = self._names[self._required], []
        for number, line in enumerate(lines):
            delimiter = max(_DELIMITERS, key=line.count)
            cells = _cells(line, delimiter)
            folded = [fold_name(cell) for cell in cells]
            if not (name := next((name for name in names if name in folded), None)):
                continue
            rows, column = [_cells(each, delimiter) for each in lines], folded.index(name)
            named = sum(not set(folded).isdisjoint(aliases) for aliases in self._names.values())
            widest = all(len(row) < len(cells) for row in rows[:number])
            above_prose = any(_is_prose(row[column]) for row in rows[number + 1 :] if len(row) > column)
            signs = (named > 1, not any(map(_is_data, cells)), widest, above_prose)
            if sum(signs) >= 2:
                rank = (-named, names.index(name), sum(map(bool, cells)) == 1)
                found.append((rank, _Header(number, delimiter, cells, named, above_prose)))
        return min(found)[1] if found else None

    def _check_title(self, header: _Header, title: list[list[str]]) -> None:
        """Lines as wide as the header may be the real header and its rows, of which ours is then one."""
        width, number = len(header.cells), header.lines_above + 1
        rows = list(itertools.takewhile(lambda cells: len(cells) >= width, reversed(title)))
        could_be_title = header.above_prose and (len(rows) == 1 or header.fields_named > 1)
        if rows and not (could_be_title or header.fields_named == width > 1):
            remedy = self._remedy(self._required, dict.fromkeys(rows[-1]))
            raise FvError(
                f"{self._path}: line {number} could be the header or a row of data. If it is the header, remove the "
                f"lines above it. If not, those hold the columns {remedy}"
            )
        if any(len(cells) >= width for cells in title):
            logger.warning("%s: line %d is read as the header, and all above as a title.", self._path, number)

    def _delimited(self) -> Iterator[Record]:
        path, lines = self._path, self._first_lines()
        if not any(map(str.strip, text_lines(path))):
            raise FvError(f"{path} is empty. Check that this is the right file.")
        if not (start := self._find_header(lines)):
            split = [_cells(line, max(_DELIMITERS, key=line.count)) for line in lines if line.strip()]
            likeliest = max(split, key=lambda cells: (not any(map(_is_data, cells)), len(cells)), default=[])
            name = self.chosen.get(self._required, self._required)
            remedy = self._remedy(self._required, dict.fromkeys(likeliest))
            raise FvError(f"{path} has no header row with a column called '{name}' {remedy}")
        self._check_title(start, [_cells(line, start.delimiter) for line in lines[: start.lines_above]])
        rows = _rows(path, start, csv.QUOTE_MINIMAL if _is_quoted(path, start) else csv.QUOTE_NONE)
        place, header, _ = next(rows)
        if repeated := [name for name in header if name and header.count(name) > 1]:
            raise FvError(f"{place}: two columns are called '{repeated[0]}'. Rename or remove one.")
        joined = []
        for place, cells, source in rows:
            if any(cells[len(header) :]):
                raise FvError(
                    f"{place}: more cells than the header has. Put text that holds {start.delimiter!r} in quotes."
                )
            if start.delimiter == "\t" and len(source) > 1:
                joined.append(place)
            if any(cells) and list(map(str.lower, cells)) != list(map(str.lower, header)):
                yield Record(place, dict(itertools.zip_longest(header, cells[: len(header)])))
        if joined:
            logger.warning(
                "%s: quotation marks join several lines into one row (such rows: %d). "
                "If each line is a row, save the file as CSV or JSON Lines.",
                joined[0],
                len(joined),
            )


def _is_filled(value: object) -> bool:
    # pandas writes a missing value as NaN, which differs from itself.
    return value not in (None, "", [], "[]") and value == value


def _is_prose(cell: str) -> bool:
    return len(cell.split(maxsplit=3)) > (1 if cell.endswith((".", "!", "?")) else 3)


def _is_data(cell: str) -> bool:
    return cell.isdigit() or _is_prose(cell)


def _with_nested(row: Mapping[str, Any]) -> list[str]:
    return [*row, *(f"{name}.{key}" for name, value in row.items() for key in _keys(value))]


def _keys(value: object) -> Iterable[str]:
    first = value[0] if isinstance(value, list) and value else value
    return first if isinstance(first, dict) else ()


def _nested(value: object, name: str) -> list[Any]:
    """The value at a name such as "meta.id", or nothing. A name that leads through a list gathers from its items."""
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
    first = next((line for line in text_lines(path, longest=1000) if line.strip()), "")
    if not first.lstrip().startswith("["):
        return json_lines(text_lines(path), str(path))
    if path.stat().st_size > LARGEST_JSON_ARRAY:
        raise FvError(f"{path} is a JSON array of over {LARGEST_JSON_ARRAY // 10**6} MB. Save it as JSON Lines.")
    return json_records(path)


def _cells(line: str, delimiter: str) -> list[str]:
    """One line's cells, up to the last that holds anything."""
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    return cells[: max((number for number, cell in enumerate(cells, 1) if cell), default=0)]


def _rows(path: Path, header: _Header, quoting: Any) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each row from the header on: its place, its cells, and the lines that it was read from."""
    lines, copies = itertools.tee(itertools.islice(text_lines(path), header.lines_above, None))
    reader = csv.reader(lines, delimiter=header.delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    while True:
        before = reader.line_num
        place = f"{path}, line {header.lines_above + before + 1}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise _QuotingError(f"{place}: a quotation mark is out of place ({error}). Mend that line.") from None
        yield place, cells, list(itertools.islice(copies, reader.line_num - before))


def _is_quoted(path: Path, header: _Header) -> bool:
    """Spreadsheets quote the cells of a TSV, and other programs leave quotation marks as text.

    They are text if they do not pair up, or if a pair joins cells or lines that are whole rows as they stand.
    """
    if header.delimiter != "\t":
        return True
    rows = _rows(path, header, csv.QUOTE_MINIMAL)
    try:
        tabs = len(next(rows)[1]) - 1
        return not any(
            tabs and (len(source) > 1 or len(cells) <= tabs) and all(line.count("\t") == tabs for line in source)
            for _, cells, source in rows
        )
    except _QuotingError:
        return False
