"""Checked answers as one HTML page that needs nothing else, and runs no script."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from fv_harness.claims import Verdict, encodable
from fv_harness.texts.check import Checked, CheckedStatement, Response


class _Kind(NamedTuple):
    name: str
    style: str


_KINDS: dict[str | None, _Kind] = {
    Verdict.SUPPORTS: _Kind("Supported", "supported"),
    Verdict.REFUTES: _Kind("Refuted", "refuted"),
    Verdict.NOT_ENOUGH_INFO: _Kind("Not enough info", "unproven"),
    None: _Kind("No verdict", "unanswered"),
}
_CONFLICTING = _Kind("Conflicting", "unproven")


def to_page(name: str, rows: Sequence[tuple[Response, Checked]], *, summary: str, verifier: str) -> str:
    """`name` says what was checked."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    page = environment.get_template("page.html").render(
        name=name,
        rows=sorted(rows, key=lambda row: -row[1]["risk"]),
        summary=summary,
        verifier=verifier,
        version=version("fv_harness"),
        kinds=_KINDS.values(),
        kind=lambda statement: _KINDS.get(statement["verdict"], _CONFLICTING),
        marked=_marked,
    )
    return encodable(page)


def _marked(text: str, statements: Sequence[CheckedStatement]) -> Iterator[tuple[str, int, CheckedStatement | None]]:
    """All of the text in parts, each with its statement's number and the statement, if it is one."""
    done = 0
    for number, statement in enumerate(statements, 1):
        yield text[done : statement["start"]], 0, None
        yield statement["text"], number, statement
        done = statement["end"]
    yield text[done:], 0, None
