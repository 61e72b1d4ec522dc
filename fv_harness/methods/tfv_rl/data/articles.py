"""A fact-check, and how its text divides into evidence and ruling."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import Field
from pydantic.dataclasses import dataclass

from fv_harness.claims import one_line
from fv_harness.corpus.sentences import split_sentences
from fv_harness.errors import FvError

# Empty for the user's files and a crawl, whose rows do not have the key.
DatasetName = Annotated[str, Field(exclude_if=lambda name: not name)]

FLIPS = ("full-flop", "half-flip", "no-flip")
_RATINGS = ("true", "mostly-true", "half-true", "mostly-false", "false", "pants-on-fire", *FLIPS)
_VERDICTS = ("supports", "refutes", "not-enough-info")
_OTHER_NAMES = {"barely-true": "mostly-false", "pants-fire": "pants-on-fire"}

# Scrapers glue the heading to its neighbours ("he said.Our rulingThe ad"). "Our rating was..." and
# "Our rating: False" speak of a rating, often an earlier one, and head nothing.
_HEADING = re.compile(
    r"(?:(?:Our|OUR) (?i:ruling|rating|conclusion)|The ruling(?=[A-Z]))"
    r"(?![:.]? ?(?i:mostly|half|barely|pants|true|false))(?:[:.]? ?(?=[A-Z0-9(\"'\u201c\u2018])|[:.]?$)"
)
_MARKDOWN_HEADING = re.compile(r"[#*_][#*_ ]*((?:Our|OUR) (?i:ruling|rating|conclusion)[:.]?)(?:[*_]+| #+$)?")
_ABBREVIATED = re.compile(
    r"(?:Gov|Sens?|Reps?|Rev|Lt|Gen|Dr|Mrs?|Ms|Mt|St|Jan|Feb|Aug|Sept|Oct|Nov|Dec|\bNo|U\.S|\bvs?)\.$"
)
_GLUED = re.compile(r"(?<=[a-z0-9)%]{2}[.?!])(?=[A-Z][a-z]* )")


@dataclass(frozen=True)
class Article:
    """An article as it was read, before the filters.

    Attributes:
        evidence: The sentences before the ruling section; all of them if there is none.
        ruling: The sentences of that section.
        date: As the source wrote it.
        explicit: The source gave evidence and thinking apart; they were not found by a heading.
        dataset: Its name in `collect.datasets`.
    """

    claim: str
    rating: str
    evidence: tuple[str, ...]
    ruling: tuple[str, ...]
    speaker: str | None = None
    date: str | None = None
    url: str | None = None
    explicit: bool = False
    dataset: DatasetName = ""


def read_rating(value: object) -> str:
    """A rating or verdict in one spelling, whatever its case and separators."""
    name = "-".join(re.findall(r"[a-z0-9]+", str(value).lower()))
    name = _OTHER_NAMES.get(name, name)
    if name not in (*_RATINGS, *_VERDICTS):
        raise FvError(f"unknown rating {value!r}. Use one of: {', '.join((*_RATINGS, *_VERDICTS))}.")
    return name


def split_article(paragraphs: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The sentences before the first ruling heading, and those after it."""
    texts = [_MARKDOWN_HEADING.sub(r"\1", one_line(paragraph)) for paragraph in paragraphs]
    for index, text in enumerate(texts):
        if heading := _HEADING.search(text):
            before, after = text[: heading.start()], text[heading.end() :]
            return sentences([*texts[:index], before]), sentences([after, *texts[index + 1 :]])
    return sentences(texts), ()


def sentences(paragraphs: Iterable[str]) -> tuple[str, ...]:
    """Splits paragraphs, and mends sentences that a scraper glued together or broke at "Gov."."""
    found: list[str] = []
    for paragraph in filter(None, map(one_line, paragraphs)):
        for text in _GLUED.split(paragraph):
            first, *rest = split_sentences(text) or [text]
            if found and _ABBREVIATED.search(found[-1]):
                first = f"{found.pop()} {first}"
            found += [sentence.strip() for sentence in (first, *rest)]
    return tuple(found)
