"""The report's tables as Markdown and as LaTeX."""

import re
from collections.abc import Sequence

from fv_harness._util.files import printable
from fv_harness.report.tables.table import Cell, Section, Table

# LaTeX fails when too many floats wait for a place, so the page is cleared after at most this many.
_WAITING_FLOATS = 18
_STOP = r"""% For the tables below too, put \newcommand{\fvalltables}{} before the \input.
\ifdefined\fvalltables\else\endinput\fi
"""
# The main table goes on below itself after this many benchmarks, where it would otherwise be shrunk past reading.
_ABREAST = 5
_EMPHASIS = {"best": "**", "win": "**", "loss": "*"}
_COMMANDS = {"best": "textbf", "win": "textbf", "loss": "textit"}
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\N{MINUS SIGN}": "$-$"}
    | {"±": r"$\pm$"}
)


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def escape_markdown(text: str) -> str:
    """Text that stays text, and on one line, in Markdown."""
    return re.sub(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))


def markdown_table(table: Table) -> str:
    """A table in GitHub's Markdown, without its title and note."""

    def cell(each: Cell) -> str:
        emphasis = _EMPHASIS.get(each.style, "")
        text = f"{emphasis}{escape_markdown(each.text)}{emphasis}"
        text += f" ({escape_markdown('; '.join(each.details))})" if each.details else ""
        return text + (f"<sup>{table.marks(each)}</sup>" if each.notes else "")

    rule = ["---" if number < table.text_columns else "---:" for number in range(len(table.columns))]
    rows = [map(cell, table.heads), rule, *(map(cell, row) for row in (*table.rows, *table.footer))]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def to_markdown(sections: Sequence[Section]) -> str:
    """One Markdown document."""
    blocks = ["# Fact verification report"]
    for section in sections:
        blocks.append(section.title and f"## {escape_markdown(section.full_title)}")
        for table in section.tables:
            blocks += [f"### {escape_markdown(table.title)}", markdown_table(table), escape_markdown(table.note)]
            blocks += [f"<sup>{mark}</sup> {escape_markdown(note)}" for note, mark in table.footnotes.items()]
    return "\n\n".join(filter(None, blocks)) + "\n"


def to_latex(sections: Sequence[Section]) -> str:
    """A file whose `\\input` gives the main table, and the others only on request."""
    blocks = ["% Needs \\usepackage{booktabs,graphicx}"]
    for section in sections:
        for start in range(0, len(section.tables), _WAITING_FLOATS):
            blocks += [_latex_table(section, table) for table in section.tables[start : start + _WAITING_FLOATS]]
            blocks.append("\\clearpage\n" if section.title else _STOP)
    return "\n".join(blocks)


def _latex(text: str) -> str:
    """Two hyphens, as in a command, would become a dash."""
    return re.sub("-(?=-)", "-{}", _one_line(text).translate(_LATEX))


def _latex_cell(table: Table, cell: Cell, align: str) -> str:
    text = f"\\{_COMMANDS[cell.style]}{{{_latex(cell.text)}}}" if cell.style in _COMMANDS else _latex(cell.text)
    text += f"\\textsuperscript{{{table.marks(cell)}}}" if cell.notes else ""
    if not cell.details:
        return text
    lines = r" \\ ".join([text, *(f"{{\\scriptsize {_latex(detail)}}}" for detail in cell.details)])
    return f"\\begin{{tabular}}[t]{{@{{}}{align}@{{}}}}{lines}\\end{{tabular}}"


def _latex_table(section: Section, table: Table) -> str:
    bands = [table] if section.title else table.bands(_ABREAST)
    aligns = ("l" * table.text_columns).ljust(len(bands[0].columns), "r")
    body: list[str] = []
    for band in bands:
        body += [r"\midrule"] if body else []
        blocks: list[Sequence[Sequence[Cell]]] = [[band.heads], band.rows, band.footer]
        for rows in filter(None, blocks):
            body.append(r"\midrule" if body else r"\toprule")
            for row in rows:
                body.append(" & ".join(_latex_cell(table, *each) for each in zip(row, aligns, strict=False)) + r" \\")
    caption = _latex(". ".join(filter(None, [section.full_title, table.title, table.note])))
    caption += "".join(f" \\textsuperscript{{{mark}}}{_latex(note)}." for note, mark in table.footnotes.items())
    kind, label = ("table", "") if section.title else ("table*", r"\label{tab:fv-main}")
    lines = [
        f"\\begin{{{kind}}}[htbp]",
        r"\centering",
        f"\\caption{{{caption}}}{label}",
        r"\resizebox*{!}{\ifdim\totalheight>.8\textheight.8\textheight\else\totalheight\fi}{%",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        f"\\begin{{tabular}}{{{aligns}}}",
        *body,
        r"\bottomrule",
        r"\end{tabular}}}",
        f"\\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"
