"""The report's tables as Markdown and as LaTeX."""

import re
from collections.abc import Sequence

from fv_harness.reporting.tables import Cell, Section, Table

# LaTeX fails when too many floats wait for a place, so the page is cleared after at most this many.
_WAITING_FLOATS = 18
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\N{MINUS SIGN}": "$-$"}
)


def escape_markdown(text: str) -> str:
    """Text that stays text, and on one line, in Markdown."""
    return re.sub(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def markdown_table(table: Table) -> str:
    """A table in GitHub's Markdown, without its title and note."""

    def cell(each: Cell) -> str:
        text = f"**{escape_markdown(each.text)}**" if each.strong else escape_markdown(each.text)
        return f"{text} ({escape_markdown('; '.join(each.details))})" if each.details else text

    rule = ["---" if number < table.text_columns else "---:" for number in range(len(table.columns))]
    rows = [map(escape_markdown, table.columns), rule, *(map(cell, row) for row in table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def to_markdown(sections: Sequence[Section]) -> str:
    """One Markdown document."""
    blocks = ["# Fact verification report"]
    for section in sections:
        blocks.append(f"## {escape_markdown(section.full_title)}")
        for table in section.tables:
            blocks += [f"### {escape_markdown(table.title)}", markdown_table(table), escape_markdown(table.note)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def to_latex(sections: Sequence[Section]) -> str:
    """A `table` environment for each table, to copy or to `\\input`."""
    blocks = ["% Needs \\usepackage{booktabs,graphicx}"]
    for section in sections:
        for start in range(0, len(section.tables), _WAITING_FLOATS):
            blocks += [_latex_table(section, table) for table in section.tables[start : start + _WAITING_FLOATS]]
            blocks.append("\\clearpage\n")
    return "\n".join(blocks)


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)


def _latex_cell(cell: Cell, align: str) -> str:
    text = f"\\textbf{{{_latex(cell.text)}}}" if cell.strong else _latex(cell.text)
    if not cell.details:
        return text
    lines = r" \\ ".join([text, *(f"{{\\scriptsize {_latex(detail)}}}" for detail in cell.details)])
    return f"\\begin{{tabular}}[t]{{@{{}}{align}@{{}}}}{lines}\\end{{tabular}}"


def _latex_table(section: Section, table: Table) -> str:
    aligns = "l" * table.text_columns + "r" * (len(table.columns) - table.text_columns)
    rows = [" & ".join(map(_latex_cell, row, aligns)) + r" \\" for row in table.rows]
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        f"\\caption{{{_latex(f'{section.full_title}. {table.title}. {table.note}')}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        f"\\begin{{tabular}}{{{aligns}}}",
        r"\toprule",
        " & ".join(map(_latex, table.columns)) + r" \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
