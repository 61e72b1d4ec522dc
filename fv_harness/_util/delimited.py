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

_DELIMITERS = "\t,;|"
# Between cells, and not in `a, b`, `1,000`, `Dear Sir,` or `""No,"" he said`.
_GAP = r'[{0}](?! |(?<=\d,)\d{{3}}\b|(?<=\w[,;])\n|""[^"{0}\n])'
# The end of a text, then a cell that could be a label: ".,true," in "Owls hunt.,true,They do."
_CELLS = r"(?: \S*[^\d\s]|[.!?]){0}(?:[^\W\d][\w -]{{0,20}}|-?\d)(?:{0}(?! )|\n|$)"


def delimiter_of(line: str) -> str:
    """The likeliest one of a header."""
    return max(_DELIMITERS, key=line.count)


def line_cells(line: str, delimiter: str) -> list[str]:
    """The cells of one line, read alone."""
    csv.field_size_limit(2**31 - 1)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def delimited_rows(
    path: Path, lines_above: int, delimiter: str, *, claims: bool = False
) -> Iterator[tuple[str, list[str]]]:
    """The place and the cells of each row. In a TSV, quotation marks are text if it cannot be read otherwise.

    Args:
        claims: A single column then holds sentences and not whole texts, so each of a cell's lines could be a row.
    """
    quoting: Any = csv.QUOTE_MINIMAL
    try:
        deque(_rows(path, lines_above, delimiter, quoting) if delimiter == "\t" else (), maxlen=0)
    except FvError:
        quoting = csv.QUOTE_NONE
    for place, cells, source, width in _rows(path, lines_above, delimiter, quoting):
        if len(source) > 1 and (claims if width == 1 else _holds_rows(cells, source, width, delimiter)):
            raise _out_of_place(place, "it joins lines that could each be a row")
        yield place, [cell.strip() for cell in cells]


def _rows(path: Path, above: int, delimiter: str, quoting: Any) -> Iterator[tuple[str, list[str], list[str], int]]:
    """Each row's place, cells and lines, and the header's width. Quotation marks that join whole rows are refused."""
    lines, copies = itertools.tee(itertools.islice(text_lines(path), above, None))
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    width, done = 0, 0
    try:
        for cells in reader:
            source, width = list(itertools.islice(copies, reader.line_num - done)), width or len(cells)
            if len(source) > 1 or len(cells) < width:
                gaps, space = _gaps(source, delimiter)
                if min(gaps[0], gaps[-1]) >= width - 1 > 0 and (len(cells) < width or space or max(gaps) < width):
                    raise csv.Error("it joins what look like whole rows or cells")
            yield f"{path}, line {above + done + 1}", cells, source, width
            done = reader.line_num
    except csv.Error as error:
        raise _out_of_place(f"{path}, line {above + done + 1}", error) from None


def _gaps(lines: list[str], delimiter: str) -> tuple[list[int], str]:
    """How many cells follow the first on each line, if quotation marks are text; and the space before each, if any."""
    gaps = [len(re.findall(_GAP.format(delimiter), line)) for line in lines]
    return (gaps, "") if gaps[0] or gaps[-1] else ([line.count(delimiter) for line in lines], " ")


def _holds_rows(cells: list[str], lines: list[str], width: int, delimiter: str) -> bool:
    """Whether the row lacks cells, or one holds what look like others and is no table of its own, too wide for rows."""
    gaps, space = _gaps(lines, delimiter)
    return len(cells) < width or any(
        re.search(_CELLS.format(re.escape(delimiter) + space), cell)
        and not (max(gaps) >= width and len({line.count(delimiter) for line in cell.strip().split("\n")[-2:]}) == 1)
        for cell in cells
        if "\n" in cell
    )


def _out_of_place(place: str, cause: object) -> FvError:
    return FvError(
        f"{place}: a quotation mark is out of place ({cause}). Put a cell that holds one in quotation marks, "
        'with its own doubled (""), and give the row all its cells. Or save the file as .xlsx.'
    )
