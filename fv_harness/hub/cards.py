"""Fills the templates in `hub_cards/`."""

from typing import Any

from huggingface_hub import CardData, RepoCard
from jinja2 import Environment, FileSystemLoader, Template

from fv_harness._util.resources import shipped
from fv_harness.report.formats.text import escape_markdown


def template(name: str) -> Template:
    """A template of `hub_cards/`."""
    return Environment(loader=FileSystemLoader(shipped("hub_cards")), keep_trailing_newline=True).get_template(name)


def render_card(kind: type[RepoCard], name: str, metadata: CardData, **values: Any) -> bytes:
    """The README.md that the template `name` gives. In a template, `text(...)` escapes Markdown."""
    card = kind.from_template(metadata, str(shipped("hub_cards") / name), text=escape_markdown, **values)
    return f"{str(card).rstrip()}\n".encode()
