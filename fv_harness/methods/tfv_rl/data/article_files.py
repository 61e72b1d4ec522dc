"""Articles from files: saved pages, Fin-Fact's scrape, and the user's own records."""

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fv_harness._util.files import Record, read_text, with_location
from fv_harness._util.tables import TABLES, table_kind, table_records
from fv_harness.benchmarks.fields import read_claim_text
from fv_harness.claims import one_line
from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl.data.articles import Article, read_rating, sentences, split_article
from fv_harness.methods.tfv_rl.data.politifact.markup import parse_page

_PAGES = (".html", ".htm")
_SUFFIXES = (*TABLES, *_PAGES)
# A page's summary gives the verdict away. In pasted text, only the link below it shows where it ends.
_SUMMARY = re.compile(r"If Your Time [Ii]s [Ss]hort|IF YOUR TIME IS SHORT")
_WHOLE_SUMMARY = re.compile(rf"(?:{_SUMMARY.pattern}).*?(?i:See the sources for this fact-check)", re.DOTALL)


def source_path(source: Path) -> Path:
    """The path with `~` and `$VARIABLE` expanded."""
    return Path(os.path.expandvars(source)).expanduser()


def source_files(sources: Iterable[Path]) -> list[Path]:
    """The files named, and those directly in the folders named."""
    files = []
    for path in map(source_path, sources):
        if not path.exists():
            raise FvError(f"The source {path} does not exist. Correct collect.sources, or set the variable in it.")
        found = [path] if path.is_file() else [file for file in sorted(path.iterdir()) if _is_source(file)]
        if not found:
            raise FvError(f"{path} holds no {', '.join(_SUFFIXES)} file. Name the folder that holds the articles.")
        files += found
    return files


def _is_source(path: Path) -> bool:
    return path.is_file() and table_kind(path) in _SUFFIXES and not path.name.startswith(".")


def read_articles(path: Path) -> list[Article]:
    """The articles of a saved page, or of a table of any kind."""
    if path.suffix.lower() in _PAGES:
        html = read_text(path)
        with with_location(Record(str(path), {})):
            return [parse_page(html)]
    articles = []
    for record in table_records(path, "claim", "title"):
        with with_location(record) as fields:
            articles.append(_article({name.strip().lower(): value for name, value in fields.items()}))
    if not articles:
        raise FvError(f"{path} holds no article. Fill it or take it out of the sources.")
    return articles


def _article(fields: dict[str, Any]) -> Article:
    # Fin-Fact's names are `title`, `label` and `posted`. Its `author` is the fact-checker, not the speaker.
    claim = one_line(read_claim_text(_field(fields, "claim", "title")))
    rating = read_rating(_field(fields, "rating", "label"))
    explicit = _is_filled(fields.get("thinking")) or not {"paragraphs", "text"} & fields.keys()
    if explicit:
        evidence = _texts(fields["evidence"], "evidence")
        pieces = filter(None, map(one_line, evidence)) if isinstance(fields["evidence"], list) else sentences(evidence)
        parts = tuple(pieces), sentences(_texts(fields["thinking"], "thinking"))
    else:
        parts = split_article(_without_summary(_texts(_field(fields, "paragraphs", "text"), "the article")))
    speaker, date, url = (
        next((one_line(str(fields[name])) for name in names if _is_filled(fields.get(name))), None)
        for names in (["speaker"], ["date", "posted"], ["url"])
    )
    return Article(claim, rating, *parts, speaker, date, url, explicit)


def _is_filled(value: object) -> bool:
    """A table's empty cell is exported as null, NaN or blank text."""
    if isinstance(value, float):
        return not math.isnan(value)
    return bool(value.strip()) if isinstance(value, str) else value not in (None, [])


def _field(fields: dict[str, Any], name: str, other_name: str) -> Any:
    use_other = other_name in fields and (name not in fields or _is_filled(fields[other_name]))
    return fields[other_name if use_other and not _is_filled(fields.get(name)) else name]


def _without_summary(paragraphs: list[str]) -> list[str]:
    if not any(map(_SUMMARY.search, paragraphs)):
        return paragraphs
    text = _WHOLE_SUMMARY.sub("\n", "\n".join(map(one_line, paragraphs)))
    if _SUMMARY.search(text):
        raise FvError('the summary under "If Your Time is short" would give the verdict away. Delete it from the text.')
    return text.splitlines()


def _texts(value: object, what: str) -> list[str]:
    if isinstance(value, str):
        return value.splitlines()
    if not isinstance(value, list) or not all(isinstance(text, str) for text in value):
        raise FvError(f"{what} must be text or a list of texts, not {str(value)[:40]!r}.")
    return value
