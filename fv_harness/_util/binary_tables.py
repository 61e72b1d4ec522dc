"""Workbooks and Parquet files, through openpyxl and pyarrow.

Of a workbook, the sheet that has the columns is read. A date reads as 2024-05-01, a cell that spans rows belongs to
each, and #N/A is empty. A formula that was never calculated is an error.
"""

import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fv_harness._util.cells import as_json
from fv_harness._util.files import Record
from fv_harness.errors import FvError, first_line

_LONGEST_CELL = 32_767


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except FvError:
        raise
    except Exception as error:  # A damaged file can fail anywhere in its parser.
        cause = error.strerror if isinstance(error, OSError) and error.strerror else first_line(error)
        raise FvError(f"Cannot read {path} as {kind} ({cause}). Check the path, or save the file again.") from None


def workbook_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each sheet that holds anything, with cells as text, as in a CSV file saved from it."""
    from openpyxl import load_workbook

    with _reading(path, "a workbook"), warnings.catch_warnings(action="ignore"):  # Of styles that it passes over.
        book = load_workbook(path)
        formulas = [(s.title, c.coordinate) for s in book.worksheets for row in s for c in row if c.data_type == "f"]
        if formulas:
            book = load_workbook(path, data_only=True)
    for name, address in formulas:
        if book[name][address].value is None and book[name][address].data_type == "n":
            raise FvError(
                f"{path}, sheet {name}, cell {address}: a formula that was never calculated, or text that starts "
                "with =. Open the file in a spreadsheet and save it, or save the table as CSV."
            )
    sheets = {}
    for sheet in book.worksheets:
        rows = [[_cell_text(cell, path) for cell in row] for row in sheet]
        for merged in sheet.merged_cells.ranges:
            for row in rows[merged.min_row : merged.max_row]:  # A cell that spans rows belongs to each.
                row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
        if any(map(any, rows)):
            sheets[sheet.title] = rows
    return sheets


def _cell_text(cell: Any, path: Path) -> str:
    value, shown = cell.value, cell.number_format
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, str):
        if len(value) == _LONGEST_CELL:
            raise FvError(
                f"{path}, cell {cell.coordinate}: the text was cut at the {_LONGEST_CELL:,} characters "
                "that a workbook allows. Save the table as CSV or Parquet."
            )
        return re.sub("_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), value).strip()
    if type(value) not in (int, float):
        return str(as_json(value))
    if shown.endswith("%"):
        return f"{100 * value:.12g}%"
    digits = str(int(value)) if value == int(value) else f"{value:.15g}"
    currency = re.search(r"[$€£¥]", shown.replace("[$", "["))
    return digits.zfill(len(shown)) if not shown.strip("0") else f"{currency[0] if currency else ''}{digits}"


def parquet_records(path: Path) -> Iterator[Record]:
    """Streams the rows, with what pandas and `datasets` keep beside them: an index, and the names of classes."""
    from pyarrow.parquet import ParquetFile

    with _reading(path, "Parquet"), ParquetFile(path) as file:
        notes = {
            key: json.loads((file.schema_arrow.metadata or {}).get(key, "{}")) for key in (b"pandas", b"huggingface")
        }
        ranges = [each for each in notes[b"pandas"].get("index_columns", ()) if isinstance(each, dict) and each["name"]]
        features = notes[b"huggingface"].get("info", {}).get("features", {})
        classes = {name: each for name, each in features.items() if '"ClassLabel"' in json.dumps(each)}
        rows = (row for batch in file.iter_batches(1024) for row in batch.to_pylist(maps_as_pydicts="strict"))
        for number, row in enumerate(rows):
            fields = {name: as_json(value) for name, value in _class_names(row, classes).items()}
            fields |= {each["name"]: each["start"] + number * each["step"] for each in ranges}
            yield Record(f"{path}, row {number + 1}", fields)


def _class_names(value: Any, feature: Any) -> Any:
    """The value with the numbers of classes as their names, at any depth. `feature` is as `datasets` stores it."""
    if not feature or value is None:
        return value
    if isinstance(feature, list) or feature.get("_type") in ("List", "LargeList", "Sequence"):
        item = feature[0] if isinstance(feature, list) else feature["feature"]
        if isinstance(value, dict):  # A sequence of objects is stored as an object of lists.
            return {key: _class_names(inner, [item.get(key)]) for key, inner in value.items()}
        return [_class_names(each, item) for each in value]
    if isinstance(value, dict):
        return {key: _class_names(inner, feature.get(key)) for key, inner in value.items()}
    return dict(enumerate(feature["names"])).get(value) if feature.get("_type") == "ClassLabel" else value
