"""Articles from files: saved pages, Fin-Fact's scrape, and the user's own records."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fv_harness.benchmarks.fields import read_claim_text
from fv_harness.errors import FvError
from fv_harness.files import Record, blame, json_records, read_text
from fv_harness.tfv_rl.articles import Article, one_line, read_rating, sentences, split_article
from fv_harness.tfv_rl.pages import parse_page

_PAGES = (".html", ".htm")
_SUFFIXES = (".json", ".jsonl", ".ndjson", *_PAGES)


def source_files(sources: Iterable[Path]) -> list[Path]:
    """The files named, and those directly in the folders named. `~` and `$VARIABLE` are expanded."""
    files = []
    for source in sources:
        path = Path(os.path.expandvars(source)).expanduser()
        if not path.exists():
            raise FvError(f"The source {path} does not exist. Correct collect.sources, or set the variable in it.")
        found = [path] if path.is_file() else [file for file in sorted(path.iterdir()) if _is_source(file)]
        if not found:
            raise FvError(f"{path} holds no {', '.join(_SUFFIXES)} file. Name the folder that holds the articles.")
        files += found
    return files


def _is_source(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")


def read_articles(path: Path) -> list[Article]:
    """The articles of a saved page, a JSON array or a JSON Lines file."""
    if path.suffix.lower() in _PAGES:
        html = read_text(path)
        with blame(Record(str(path), {})):
            return [parse_page(html)]
    articles = []
    for record in json_records(path):
        with blame(record) as fields:
            articles.append(_article({name.strip().lower(): value for name, value in fields.items()}))
    if not articles:
        raise FvError(f"{path} holds no article. Fill it or take it out of the sources.")
    return articles


def _article(fields: dict[str, Any]) -> Article:
    # Fin-Fact's names are `title`, `label` and `posted`. Its `author` is the fact-checker, not the speaker.
    claim = one_line(read_claim_text(_field(fields, "claim", "title")))
    rating = read_rating(_field(fields, "rating", "label"))
    if fields.get("thinking") is not None or not {"paragraphs", "text"} & fields.keys():
        evidence = _texts(fields["evidence"], "evidence")
        pieces = filter(None, map(one_line, evidence)) if isinstance(fields["evidence"], list) else sentences(evidence)
        parts = tuple(pieces), sentences(_texts(fields["thinking"], "thinking"))
    else:
        parts = split_article(_texts(_field(fields, "paragraphs", "text"), "the article"))
    speaker, date, url = (
        one_line(str(value or "")) or None
        for value in (fields.get("speaker"), fields.get("date") or fields.get("posted"), fields.get("url"))
    )
    return Article(claim, rating, *parts, speaker, date, url)


def _field(fields: dict[str, Any], name: str, other_name: str) -> Any:
    return fields[other_name] if name not in fields and other_name in fields else fields[name]


def _texts(value: object, what: str) -> list[str]:
    if isinstance(value, str):
        return value.splitlines()
    if not isinstance(value, list) or not all(isinstance(text, str) for text in value):
        raise FvError(f"{what} must be text or a list of texts, not {str(value)[:40]!r}.")
    return value
