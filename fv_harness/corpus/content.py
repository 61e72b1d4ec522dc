"""What a user gives as a document or as evidence, as a page: text, Markdown, JSON, or a list of sentences."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from fv_harness._util.cells import written_value
from fv_harness._util.tables import Several, fold_name, listed
from fv_harness.claims import PageSentence, encodable, letters_and_digits, one_line
from fv_harness.corpus.layout import Page
from fv_harness.corpus.markdown import MarkdownReader, has_structure
from fv_harness.corpus.records import HeadedSentence, record_lines
from fv_harness.corpus.sentences import split_sentences
from fv_harness.errors import FvError

LONGEST_DOCUMENT = 1_000_000

# Beside one of these, an object's other keys are never read: they often hold its label, or the reason for it.
_TEXT_KEYS = (
    *("text", "evidence", "evidence_text", "sentence"),
    *("content", "contents", "page_content", "passage", "snippet"),
)
_TITLE_KEYS = ("title", "article")
_LABEL_KEY = re.compile(r"(.*_)?(label|verdict|stance|support|supported|entailment|justification|rationale|answer)s?")
_OBJECTS = re.compile(r"""\[\s*\{\s*(['"])\w+\1\s*:""")


def read_page(page_id: str, title: str, value: object) -> Page:
    """A text is split into sentences. A list's items are sentences already, unless they hold Markdown or JSON."""
    try:
        return make_page(page_id, title, _lines(checked_content(value)))
    except RecursionError:
        raise FvError("the JSON is nested hundreds deep. Give the part that matters.") from None


def given_sentences(value: object) -> list[PageSentence]:
    """The sentences of one context or of a list of them, each on a page of its own: `evidence#0` and so on."""
    columns = map(checked_content, value if isinstance(value, Several) else [value])
    items, sentences = (item for each in columns for item in (each if isinstance(each, list) else [each])), []
    for position, item in enumerate(items):
        fields = _folded(item) if isinstance(item, Mapping) else {}
        page_id, title = f"evidence#{position}", ""
        if keys := [key for key in _TEXT_KEYS if key in fields]:
            page_id = f"{fields['page']}#{position}" if "page" in fields else page_id
            title, item = _title(fields), next(filter(None, map(fields.get, keys)), "")
        sentences += read_page(page_id, title, item).sentences
    return sentences


def expand(sentence: PageSentence) -> list[PageSentence]:
    """A given sentence as it is; or if it holds Markdown or JSON, its parts, on a page such as `evidence#2`."""
    if not _is_structured(sentence.text):
        return [sentence]
    page = read_page(f"{sentence.ref.page}#{sentence.ref.line}", sentence.title, sentence.text)
    return [replace(part, chosen=sentence.chosen) for part in page.sentences]


def make_page(page_id: str, title: str, lines: Iterable[HeadedSentence]) -> Page:
    """A line's title is its last two headings, of which the page's own title is the first."""
    numbered, sections = [], []
    headings: tuple[str, ...] = ()
    for number, line in enumerate(lines):
        if line.text:
            numbered.append((number, line.text))
            if line.headings != headings:
                headings = line.headings
                distinct = {letters_and_digits(each): each for each in (title, *headings) if each}
                sections.append((number, " > ".join(list(distinct.values())[-2:])))
    return Page(page_id, title, tuple(numbered), tuple(sections))


def checked_content(value: object) -> object:
    """The value, or the list or object that is written in it."""
    if len(str(value)) > LONGEST_DOCUMENT:
        raise FvError(f"the text has over {LONGEST_DOCUMENT:,} characters. Split it into several documents.")
    if not isinstance(value, str):
        return list(value) if isinstance(value, tuple) else value
    if (written := written_value(text := value.strip())) is not None:
        return written
    if _OBJECTS.match(text):
        raise FvError("the cell holds objects that cannot be read. Save the file as JSON Lines.")
    return encodable(text)


def _is_structured(text: str) -> bool:
    written = written_value(text.strip()) or ()
    return has_structure(text) or (bool(written) and all(isinstance(each, str | dict) for each in written))


def _lines(value: object) -> Iterator[HeadedSentence]:
    if isinstance(value, Several):
        yield from (line for each in value for line in _lines(checked_content(each)))
        return
    if isinstance(value, str):
        if has_structure(value):
            yield from MarkdownReader().lines(value)
        else:
            yield from (HeadedSentence((), sentence) for sentence in split_sentences(value))
        return
    items = value if isinstance(value, list) else [value]
    if len(items) > 1 and all(isinstance(item, Mapping) and _object_text(item) is None for item in items):
        yield from record_lines(_without_labels(items))
        return
    for item in items:
        text = _object_text(item) if isinstance(item, Mapping) else _text(item)
        if text is None:
            yield from record_lines(_without_labels(item))
        elif _is_structured(text):
            yield from _lines(checked_content(text))
        else:
            yield HeadedSentence((), one_line(text))


def _text(item: object) -> str:
    if item is not None and not isinstance(item, str):
        raise FvError(f"{str(item)[:40]!r} is not a sentence. Give text, or a list of sentences.")
    return item or ""


def _folded(item: Mapping[Any, Any]) -> dict[str, Any]:
    return {fold_name(str(key)): value for key, value in item.items()}


def _title(fields: Mapping[str, Any]) -> str:
    title = next(filter(None, map(fields.get, _TITLE_KEYS)), "")
    return one_line(str(title)) if isinstance(title, str | int) else ""


def _object_text(item: Mapping[Any, Any]) -> str | None:
    """An object's text after its title, or its question and then the answers. `None` for a record of data."""
    fields = _folded(item)
    if keys := [key for key in _TEXT_KEYS if key in fields]:
        value = next(filter(None, map(fields.get, keys)), "")
        text, title = (_object_text(value) or "") if isinstance(value, Mapping) else _text(value), _title(fields)
        if not (text.strip() and title):
            return text
        return f"# {title}\n\n{text}" if has_structure(text) else f"{title}: {text}"
    if "question" in fields and (answers := fields.get("answers", fields.get("answer"))) is not None:
        parts = [fields["question"], *(answers if isinstance(answers, list) else [answers])]
        return " ".join(_text(part.get("answer") if isinstance(part, Mapping) else part) for part in parts)
    if any(map(_LABEL_KEY.fullmatch, fields)):
        raise FvError(
            f"an object has no key called text (found: {listed(fields)}), and may hold its label. "
            "Name its column and key, as COLUMN.KEY, in --columns (for lm_eval, fv_columns)."
        )
    return None


def _without_labels(value: Any) -> Any:
    """Deeper in a record too, an object that has both a text and a label shows its text alone."""
    if isinstance(value, list):
        return list(map(_without_labels, value))
    if not isinstance(value, Mapping):
        return value
    fields = _folded(value)
    if any(map(_LABEL_KEY.fullmatch, fields)) and not fields.keys().isdisjoint(_TEXT_KEYS):
        return _object_text(value)
    return {key: _without_labels(inner) for key, inner in value.items()}
