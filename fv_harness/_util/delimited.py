"""The rows of CSV and TSV files, of which a stray quotation mark must not merge two."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fv_harness._util.files import text_lines
from fv_harness.errors import FvError

DELIMITERS = "\t,;|"


def delimiter_of(line: str) -> str:
    """The likeliest one of a header."""
    return max(DELIMITERS, key=line.count)


def line_cells(line: str, delimiter: str) -> list[str]:
    """The cells of one line, read alone."""
    csv.field_size_limit(2**31 - 1)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def delimited_rows(path: Path, lines_above: int, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    """The place and the cells of each row. In a TSV, quotation marks are text if it cannot be read otherwise."""
    try:
        deque(_rows(path, lines_above, delimiter, csv.QUOTE_MINIMAL) if delimiter == "\t" else (), maxlen=0)
    except FvError:
        return _rows(path, lines_above, delimiter, csv.QUOTE_NONE)
    return _rows(path, lines_above, delimiter, csv.QUOTE_MINIMAL)


def _rows(path: Path, lines_above: int, delimiter: str, quoting: Any) -> Iterator[tuple[str, list[str]]]:
    """Quotation marks are stray if a row that they join starts and ends with lines that are whole rows."""
    lines, copies = itertools.tee(itertools.islice(text_lines(path), lines_above, None))
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    tight, width, done = re.compile(rf"[{delimiter}](?! |(?<=\d,)\d{{3}}\b)"), 0, 0  # Not "a, b" or "1,000".
    try:
        for cells in reader:
            source, width = list(itertools.islice(copies, reader.line_num - done)), width or len(cells)
            if width > 1 and (len(source) > 1 or len(cells) < width):
                gaps = [len(tight.findall(line)) for line in (source[0], source[-1])]
                if min(gaps if any(gaps) else (source[n].count(delimiter) for n in (0, -1))) >= width - 1:
                    raise csv.Error("it joins what look like whole rows or cells")
            yield f"{path}, line {lines_above + done + 1}", [cell.strip() for cell in cells]
            done = reader.line_num
    except csv.Error as error:
        raise FvError(
            f"{path}, line {lines_above + done + 1}: a quotation mark is out of place ({error}). "
            'Put a cell that holds one in quotation marks, with its own doubled (""), or save the file as .xlsx.'
        ) from None
