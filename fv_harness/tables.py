"""Reads the user's own records from JSON Lines, JSON, CSV or TSV, as people and spreadsheets save them."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fv_harness.errors import FvError
from fv_harness.files import Record, json_lines, json_records, text_lines

# A JSON array is read whole; the other forms are streamed.
LARGEST_JSON_ARRAY = 500_000_000

_JSON = (".jsonl", ".ndjson", ".json")
_DELIMITED = (".csv", ".tsv", ".txt")
_DELIMITERS = "\t,;|"
_HEADER_WITHIN_LINES = 30

# Each field, with the names that it goes by in order of preference. The first field must be there.
Columns = Mapping[str, Sequence[str]]


class _QuotingError(FvError):
    """The file is not quoted as CSV is."""


def read_table(path: Path, columns: Columns) -> Iterator[Record]:
    """The file's records, each with those of `columns` that it has a value for."""
    suffix = path.suffix.lower()
    if suffix not in _JSON + _DELIMITED:
        raise FvError(f"{path} is not a .jsonl, .json, .csv or .tsv file. Save it as one of those.")
    for record in _json(path) if suffix in _JSON else _delimited(path, columns):
        if record.fields:
            yield _select(record, columns)


def _fold(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def _select(record: Record, columns: Columns) -> Record:
    spellings: dict[str, list[str]] = {}
    for name in record.fields:
        spellings.setdefault(_fold(name), []).append(name)
    fields = {}
    for position, (column, aliases) in enumerate(columns.items()):
        names = next((spellings[alias] for alias in aliases if alias in spellings), [])
        if len(names) > 1:
            raise FvError(f"{record.place}: {' and '.join(names)} name the same field. Keep one.")
        if not names and not position:
            raise FvError(f"{record.place}: the field '{column}' is missing (found: {', '.join(record.fields)}).")
        value = record.fields[names[0]] if names else None
        value = value.strip() if isinstance(value, str) else value
        # pandas writes a missing value as NaN, which differs from itself.
        if value not in (None, "", [], "[]") and value == value:
            fields[column] = value
    return Record(record.place, fields)


def _json(path: Path) -> Iterable[Record]:
    first = next((line for line in text_lines(path, longest=1000) if line.strip()), "")
    if not first.lstrip().startswith("["):
        return json_lines(text_lines(path), str(path))
    if path.stat().st_size > LARGEST_JSON_ARRAY:
        raise FvError(f"{path} is a JSON array of over {LARGEST_JSON_ARRAY // 10**6} MB. Save it as JSON Lines.")
    return json_records(path)


def _find_header(path: Path, columns: Columns) -> tuple[int, str]:
    """How many lines come before the header, and the delimiter. A title such as "Claims" names fewer columns."""
    names, found = next(iter(columns.values())), []
    for number, line in enumerate(itertools.islice(text_lines(path), _HEADER_WITHIN_LINES)):
        delimiter = max(_DELIMITERS, key=line.count)
        cells = {_fold(cell) for cell in line.split(delimiter)} - {""}
        if ranks := [rank for rank, name in enumerate(names) if name in cells]:
            known = sum(not cells.isdisjoint(aliases) for aliases in columns.values())
            found.append((-known, ranks[0], len(cells) == 1, number, delimiter))
    if not found:
        raise FvError(f"{path} has no header row with a column called '{names[0]}'. Add one.")
    return min(found)[-2:]


def _rows(path: Path, skipped: int, delimiter: str, quoting: Any) -> Iterator[tuple[str, list[str]]]:
    csv.field_size_limit(2**31 - 1)
    lines = itertools.islice(text_lines(path), skipped, None)
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    while True:
        place = f"{path}, line {skipped + reader.line_num + 1}"
        try:
            yield place, [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise _QuotingError(f"{place}: a quotation mark is out of place ({error}). Mend that line.") from None


def _quoting(path: Path, skipped: int, delimiter: str) -> Any:
    """Spreadsheets quote the cells of a TSV, and other programs leave quotation marks as text."""
    try:
        for _ in _rows(path, skipped, delimiter, csv.QUOTE_MINIMAL) if delimiter == "\t" else ():
            pass
    except _QuotingError:
        return csv.QUOTE_NONE
    return csv.QUOTE_MINIMAL


def _delimited(path: Path, columns: Columns) -> Iterator[Record]:
    skipped, delimiter = _find_header(path, columns)
    rows = _rows(path, skipped, delimiter, _quoting(path, skipped, delimiter))
    place, header = next(rows)
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise FvError(f"{place}: two columns are called '{repeated[0]}'. Rename or remove one.")
    for place, cells in rows:
        if any(cells[len(header) :]):
            raise FvError(f"{place}: more cells than the header has. Put text that holds {delimiter!r} in quotes.")
        if any(cells) and list(map(str.lower, cells)) != list(map(str.lower, header)):
            yield Record(place, dict(itertools.zip_longest(header, cells[: len(header)])))
