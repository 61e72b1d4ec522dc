"""The rows of CSV and TSV files, of which a stray quotation mark must not merge two."""

import csv
import itertools
import logging
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fv_harness._util.files import text_lines
from fv_harness.errors import FvError

logger = logging.getLogger(__name__)

_DELIMITERS = "\t,;|"
_CELLS = re.compile(r"[,;\t][\w.-]+(?<!\d{3})[,;\t\n](?! )")


def delimiter_of(line: str) -> str:
    """The likeliest one of a header."""
    return max(_DELIMITERS, key=line.count)


def line_cells(line: str, delimiter: str) -> list[str]:
    """The cells of one line, read alone."""
    csv.field_size_limit(2**31 - 1)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def delimited_rows(path: Path, lines_above: int, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    """The place and the cells of each row. In a TSV, quotation marks are text if it cannot be read otherwise."""
    quoting: Any = csv.QUOTE_MINIMAL
    try:
        deque(_rows(path, lines_above, delimiter, quoting) if delimiter == "\t" else (), maxlen=0)
    except FvError:
        quoting = csv.QUOTE_NONE
    warned = False
    for place, cells, doubtful in _rows(path, lines_above, delimiter, quoting):
        if not warned and (warned := doubtful):
            logger.warning("%s: quotation marks join several lines into one row. Remove them if each is a row.", place)
        yield place, cells


def _rows(path: Path, above: int, delimiter: str, quoting: Any) -> Iterator[tuple[str, list[str], bool]]:
    """Quotation marks are stray if they join two whole rows, and doubtful if they hold what looks like cells."""
    lines, copies = itertools.tee(itertools.islice(text_lines(path), above, None))
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    tight, width, done = re.compile(rf"[{delimiter}](?! |(?<=\d,)\d{{3}}\b)"), 0, 0  # Not "a, b" or "1,000".
    try:
        for cells in reader:
            source, width = list(itertools.islice(copies, reader.line_num - done)), width or len(cells)
            gaps = [len(tight.findall(source[n])) for n in (0, -1)] if len(source) > 1 or len(cells) < width else []
            if gaps and min(gaps if any(gaps) else (source[n].count(delimiter) for n in (0, -1))) >= width - 1 > 0:
                raise csv.Error("it joins what look like whole rows or cells")
            doubtful = len(source) > 1 and (len(cells) < max(width, 2) or any(map(_CELLS.search, cells)))
            yield f"{path}, line {above + done + 1}", [cell.strip() for cell in cells], doubtful
            done = reader.line_num
    except csv.Error as error:
        raise FvError(
            f"{path}, line {above + done + 1}: a quotation mark is out of place ({error}). "
            'Put a cell that holds one in quotation marks, with its own doubled (""), or save the file as .xlsx.'
        ) from None
