"""The rows of CSV and TSV files, of which a stray quotation mark must not merge two."""

import csv
import itertools
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fv_harness._util.files import text_lines
from fv_harness.errors import FvError

logger = logging.getLogger(__name__)

DELIMITERS = "\t,;|"


class _QuotingError(FvError):
    """The file is not quoted as CSV is."""


def delimiter_of(line: str) -> str:
    """The likeliest one of a header."""
    return max(DELIMITERS, key=line.count)


def line_cells(line: str, delimiter: str) -> list[str]:
    """The cells of one line, read alone."""
    csv.field_size_limit(2**31 - 1)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def delimited_rows(path: Path, lines_above: int, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    """The place and the cells of each row, from the header on.

    Spreadsheets quote the cells of a TSV, and other programs leave quotation marks as text. They are text
    if the file cannot be read otherwise.
    """
    quoting: Any = csv.QUOTE_MINIMAL
    try:
        for _ in _rows(path, lines_above, delimiter, quoting) if delimiter == "\t" else ():
            pass
    except _QuotingError:
        quoting = csv.QUOTE_NONE
    warned = False
    for place, cells, doubtful in _rows(path, lines_above, delimiter, quoting):
        if doubtful and not warned:
            warned = True
            logger.warning("%s: quotation marks join several lines into one row. Remove them if each is a row.", place)
        yield place, cells


def _rows(path: Path, lines_above: int, delimiter: str, quoting: Any) -> Iterator[tuple[str, list[str], bool]]:
    """Quotation marks are stray if they join what are whole rows as they stand."""
    lines, copies = itertools.tee(itertools.islice(text_lines(path), lines_above, None))
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    between, gaps, before = re.compile(re.escape(delimiter)), -1, 0
    try:
        for cells in reader:
            place, source = (
                f"{path}, line {lines_above + before + 1}",
                [*itertools.islice(copies, reader.line_num - before)],
            )
            if gaps < 0:
                gaps = len(cells) - 1
                if f"{delimiter} " not in source[0]:  # Then a comma before a space, or within 1,000, is prose.
                    between = re.compile(rf"{between.pattern}(?! |(?<=\d,)\d{{3}}\b)")
            ends, joins = (source[0], source[-1]), len(source) > 1
            if gaps and (joins or len(cells) <= gaps) and all(len(between.findall(end)) >= gaps for end in ends):
                raise csv.Error("it joins what look like whole rows or cells")
            spaced_rows = joins and all(end.count(f"{delimiter} ") == end.count(delimiter) == gaps for end in ends)
            doubtful = spaced_rows or (joins and len(cells) <= gaps)
            yield place, [cell.strip() for cell in cells], doubtful
            before = reader.line_num
    except csv.Error as error:
        raise _QuotingError(
            f"{path}, line {lines_above + before + 1}: a quotation mark is out of place ({error}). "
            'Put a cell that holds one in quotation marks, with its own doubled (""), or save the file as .xlsx.'
        ) from None
