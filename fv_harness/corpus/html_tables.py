"""HTML tables as plain grids under one header row, which is all that Markdown can hold."""

import re
from collections.abc import Callable
from html import escape
from html.parser import HTMLParser

# Of tables within tables, the innermost. A tag that prose merely mentions has no row after it.
TABLE = re.compile(r"<table\b[^<>]*>\s*<(?:tr|thead|tbody|caption|col)(?:(?!</?table\b).)*+</table\s*>", re.I | re.S)
_WIDEST_SPAN = 100


def as_markdown(text: str) -> str:
    """Markdown with its HTML tables in Markdown's own form."""

    def write(caption: str, header: list[str], body: list[list[str]]) -> str:
        rows = ((cell.replace("|", r"\|") for cell in row) for row in (header, ["-"] * len(header), *body))
        return "\n".join(["", "", caption, "", *(f"| {' | '.join(row)} |" for row in rows), "", ""])

    return TABLE.sub(lambda table: _rewritten(table[0], write), text)


def without_spans(html: str) -> str:
    """HTML in which a cell that spans rows or columns stands in each of them."""

    def write(caption: str, header: list[str], body: list[list[str]]) -> str:
        rows = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in body)
        return f"<p>{caption}</p><table><tr><th>{'</th><th>'.join(header)}</th></tr>{rows}</table>"

    return TABLE.sub(lambda t: _rewritten(t[0], write) if re.search("(?i)(row|col)span", t[0]) else t[0], html)


def _rewritten(table: str, write: Callable[[str, list[str], list[list[str]]], str]) -> str:
    grid = _Grid()
    grid.feed(table)
    if not grid.cells:
        return table
    width = max(column for _, column in grid.cells) + 1
    rows = [[_joined(grid.cells.get((row, column), [])) for column in range(width)] for row in range(grid.row + 1)]
    depth = max(grid.first_of_data or 0, 1)
    header = [" ".join(dict.fromkeys(column)).strip() for column in zip(*rows[:depth], strict=True)]
    return write(_joined(grid.caption), header, rows[depth:])


def _joined(parts: list[str]) -> str:
    return " ".join("".join(parts).split())


class _Grid(HTMLParser):
    """The text of each cell, by row and column."""

    def __init__(self) -> None:
        super().__init__()
        self.cells: dict[tuple[int, int], list[str]] = {}
        self.caption: list[str] = []
        self.first_of_data: int | None = None
        self.row, self._open, self._in_head = -1, self.caption, False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "tr":
            self.row += 1
        elif tag in ("td", "th"):
            self.row, self._open = max(self.row, 0), []
            column = next(n for n in range(len(self.cells) + 1) if (self.row, n) not in self.cells)
            spans = {name: min(int(n), _WIDEST_SPAN) or 1 for name, n in attrs if n and n.isdecimal()}
            for down in range(spans.get("rowspan", 1)):
                for across in range(spans.get("colspan", 1)):  # A row's name is no value of the columns that it covers.
                    self.cells[self.row + down, column + across] = [] if across and not column else self._open
            if tag == "td" and not self._in_head and self.first_of_data is None:
                self.first_of_data = self.row
        elif tag in ("thead", "tbody"):
            self._in_head = tag == "thead"
        else:
            self._open.append({"sup": "^", "br": " ", "p": " ", "div": " ", "li": " "}.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        self._in_head &= tag != "thead"

    def handle_data(self, data: str) -> None:
        if self.cdata_elem is None:  # Not a script or a style.
            self._open.append(escape(data, quote=False))
