"""The report's figures for programs and spreadsheets: JSON and CSV, as unrounded fractions."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from fv_harness._util.files import printable
from fv_harness.report.tables.table import Section

_FORMAT = 1
_CSV_COLUMNS = (
    *("run", "benchmark", "split", "setting", "part", "claims", "metric", "main"),
    *("value", "low", "high", "commonest_label", "shortcut", "caveats", "repeats", "sd"),
)
_FORMULA_STARTS = ("=", "+", "-", "@")


def _records(sections: Sequence[Section]) -> dict[str, list[Mapping[str, Any]]]:
    found: dict[str, list[Mapping[str, Any]]] = defaultdict(list)
    for table in (table for section in sections for table in section.tables):
        for key, records in (table.records or {}).items():
            found[key] += records
    return found


def to_json(sections: Sequence[Section]) -> str:
    """One object, with a list of records for each kind of table."""
    return json.dumps({"format": _FORMAT, **_records(sections)}, indent=2) + "\n"


def to_csv(sections: Sequence[Section]) -> str:
    """A row for each score. The byte order mark tells Excel that the file is UTF-8."""
    text = io.StringIO()
    rows = [[_inert(record.get(key)) for key in _CSV_COLUMNS] for record in _records(sections)["scores"]]
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([_CSV_COLUMNS, *rows])
    return "\N{BYTE ORDER MARK}" + text.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip().startswith(_FORMULA_STARTS) + printable(value)
