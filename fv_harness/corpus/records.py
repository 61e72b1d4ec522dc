"""Tables and JSON in words: each value is a sentence that names what it belongs to."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fv_harness.claims import one_line
from fv_harness.corpus.sentences import split_sentences

_YES, _NO = ("yes", "true", "✓", "✔", "✔️", "✅"), ("no", "false", "✗", "✘", "❌")
_NAME_KEYS = ("name", "title", "id")
_COUNTER = re.compile(r"#|no\.?|id|rank|index", re.IGNORECASE)
_FIGURE = re.compile(r"\W?\d")
# Keys that only hold other keys. They say nothing, and a classifier misreads "no attributes outdoor seating".
_WRAPPERS = ("attributes", "properties", "details", "data", "fields", "info", "items", "metadata", "specs")
_BETWEEN_WORDS = re.compile(r"_+|(?<=[a-z]{2})(?=[A-Z])")
_HOURS = re.compile(r"([01]?\d|2[0-4]):([0-5]?\d) ?- ?([01]?\d|2[0-4]):([0-5]?\d)")
_LONGEST_NAME = 120


class HeadedSentence(NamedTuple):
    """A sentence, with the headings above it or the name of its record, outermost first."""

    headings: tuple[str, ...]
    text: str


def value_sentence(subject: str, field: str, value: str) -> str:
    """Reads "Plan Team, Seats: 15." A classifier takes "SSO: No" for a mention of SSO, so a no is spelled out."""
    if value.lower() in _NO and field:
        return f"{subject} does not have {field}." if subject else f"There is no {field}."
    value = "yes" if value.lower() in _YES else value
    name = ", ".join(filter(None, (subject, field))).rstrip(":")
    return (f"{name}: {value}" if name else value) + "." * (not value.endswith((".", "!", "?")))


def row_sentences(header: Sequence[str], cells: Sequence[str], naming: int = 1) -> list[tuple[int, str]]:
    """A sentence for each filled cell after the first, with its column's number.

    Args:
        naming: How many of the first cells name the row.
    """
    header = [*header, *[""] * (len(cells) - len(header))]
    if header and _COUNTER.fullmatch(header[0]):
        naming = max(naming, 2)
    names = [
        cell if column.lower() in ("name", "title") or column.lower() in cell.lower() else f"{column} {cell}"
        for column, cell in zip(header, cells[:naming], strict=False)
    ]
    sentences = []
    for column, cell in enumerate(cells):
        if column and cell:
            subject, field = ", ".join(filter(None, map(str.strip, names[:column]))), header[column]
            if header[0].lower() in ("feature", "features") and len(cells) > 2:  # The products are the columns.
                subject, field = field, cells[0]
            sentences.append((column, value_sentence(subject, field, cell)))
    return sentences or [(0, value_sentence("", header[0], cell)) for cell in cells[:1] if cell]


def table_sentences(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first row is the header, unless the table only pairs names with values."""
    width = max(map(len, rows), default=0)
    rows = [[*row, *[""] * (width - len(row))] for row in rows if any(row)]
    if len(rows) < 2 or (len(rows[0]) == 2 and rows[0][0] and _FIGURE.match(rows[0][1])):
        yield from (value_sentence("", row[0] if any(row[1:]) else "", _after_first(row)) for row in rows)
        return
    if sum(map(bool, rows[0])) == 1 and rows[0][0] and len(rows[0]) > 1:  # A caption in the place of the header.
        yield rows[0][0]
        yield from table_sentences(rows[1:])
        return
    header, *body = map(list, rows)
    for above, row in itertools.pairwise(body):
        row[0] = row[0] or above[0]  # A cell that spans several rows.
    naming = next((n for n in range(1, min(len(header), 4)) if len({tuple(row[:n]) for row in body}) == len(body)), 1)
    yield from (sentence for row in body for _, sentence in row_sentences(header, row, naming))


def _after_first(row: Sequence[str]) -> str:
    return ", ".join(filter(None, row[1:])) or row[0]


def record_lines(value: object, subject: str = "", keys: tuple[str, ...] = ()) -> Iterator[HeadedSentence]:
    """Each value under the name of the nearest object that has one, and the keys since. A null says nothing."""
    field = " ".join(dict.fromkeys(key for key in keys if key.lower() not in _WRAPPERS or key is keys[-1]))
    if isinstance(value, Mapping) and value and all(_HOURS.fullmatch(str(each)) for each in value.values()):
        yield HeadedSentence((), value_sentence(subject, field, _timetable(value)))
    elif isinstance(value, Mapping):
        subject, keys = _named(value, subject, keys)
        for key, inner in value.items():
            yield from record_lines(inner, subject, (*keys, one_line(_BETWEEN_WORDS.sub(" ", str(key)))))
    elif isinstance(value, list) and any(map(_stands_alone, value)):
        for number, item in enumerate(value, 1):
            unnamed = isinstance(item, Mapping) and len(value) > 1 and not _name(item)
            yield from record_lines(item, subject, (*keys, f"#{number}") if unnamed else keys)
    elif _is_long(value):
        yield from (
            HeadedSentence(tuple(filter(None, (subject, field))), text) for text in split_sentences(_words(value))
        )
    elif words := ", ".join(filter(None, map(_words, value if isinstance(value, list) else [value]))):
        yield HeadedSentence((), value_sentence(subject, field, one_line(words)))


def _timetable(hours: Mapping[object, object]) -> str:
    """Claims span several days, and a classifier cannot tell that 21:00 is 9 PM. So all days are on both clocks."""
    days: dict[str, list[str]] = {}
    for day, value in hours.items():
        numbers = list(map(int, re.findall(r"\d+", str(value))))
        times = list(zip(numbers[::2], numbers[1::2], strict=True))
        words = "-".join(f"{hour}:{minute:02}" for hour, minute in times)
        if max(numbers[::2]) > 12 or 0 in numbers[::2]:  # "9:00-5:00" is not on the 24-hour clock.
            twelve = (f"{hour % 12 or 12}:{minute:02} {'AM' if hour % 24 < 12 else 'PM'}" for hour, minute in times)
            words = f"{' to '.join(twelve)} ({words})"
        days.setdefault(words, []).append(one_line(str(day)))
    return "; ".join(f"{', '.join(own)} {words}" for words, own in days.items())


def _name(record: Mapping[object, object]) -> str:
    fields = {str(key).lower(): value for key, value in record.items()}
    keys = [*_NAME_KEYS[:2], *(key for key in fields if key.endswith("name")), *_NAME_KEYS[2:]]
    found = ((key, fields.get(key)) for key in keys)
    key, name = next(((k, v) for k, v in found if type(v) in (str, int) and v != "" and not _is_long(v)), ("", ""))
    return one_line(f"{key} {name}" if key == "id" and not str(name).isalpha() else str(name))


def _named(record: Mapping[object, object], subject: str, keys: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """A record inside another keeps that one's name too: a price may be that of Acme's plan Team."""
    if not (name := _name(record)):
        return subject, keys
    if name.lower() == subject.rpartition(" ")[2].lower():
        return subject, keys
    path = [key for key in keys if key.lower() not in _WRAPPERS]
    return " ".join(filter(None, (subject and f"{subject},", *path, name))), ()


def _stands_alone(item: object) -> bool:
    return isinstance(item, Mapping | list) or _is_long(item) or str(item).endswith(".")


def _is_long(value: object) -> bool:
    return isinstance(value, str) and len(value) > _LONGEST_NAME


def _words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None or value != value else str(value).strip()
