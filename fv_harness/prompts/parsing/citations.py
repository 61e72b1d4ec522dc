"""What one citing line cites."""

import json
import re
from collections.abc import Iterable, Iterator

from fv_harness.claims import SentenceRef, Verdict
from fv_harness.prompts.parsing.lines import Key, Line
from fv_harness.prompts.parsing.verdicts import verdict_named

_LONGEST_RANGE = 100
_NUMBER = r"(?:sentences? ?|s|no\. ?)?[\[(#^ ]{0,3}(\d{1,4}+)(?!\.?\d)(?:†[^\]]{0,20})?[\])]?"
_SPAN = re.compile(rf"{_NUMBER}(?: ?(?:-{{1,2}}|~|\.{{2,3}}|to|through) ?{_NUMBER})?", re.I)
_LIST = re.compile(rf"(?:{_SPAN.pattern}|[ ,;&<>()\[\]\"']|(?:and|from|then|sentences?)\b)*", re.I)
# A bare number that counts something opens a quotation, and cites nothing: "3 owls were seen", "4 - 90% hunt".
_LINK = r"and|or|to|through|then|but|only|alone|both|all|is|are|as|because|since|for|which|with"
_TELLS = r"(?:say|show|state|mention|confirm|support|refute|contradict)s?"
_QUANTITY = re.compile(rf"(?:^\W*+|- )\d++(?:%|,\d{{3}}| (?!(?:{_LINK}|{_TELLS})\b)[a-z]).*")
_NESTED = re.compile(r"\[ ?[\[(]")
_REMARK = re.compile(r"\((?!sentence)(?=[^()a-z]*+[a-z])[^()]*+\)", re.I)
# The number before a further quoted sentence: "[1] Owl: They hunt. [4] Owl: At night."
_QUOTED = re.compile(r"(?:[.!?\"',;]| and) \[(\d{1,4})\]:? [\"'A-Z]")
_LIST_ITEM = re.compile(r"(?:sentences? ?\[?|\[)\d|\d++(?:$| ?[^\w .])", re.I)


def cited_by(line: Line, below: Iterable[Line]) -> list[int | SentenceRef]:
    """Sentence numbers, or the (page, line) addresses that JSON may give."""
    if addresses := list(_addresses(_json(line.written))):
        return addresses
    if line.key == Key.EVIDENCE:
        # "Evidence:" also heads an echo of the prompt, and prose.
        only_numbers = not _LIST.sub("", _REMARK.sub("", line.value), 1).strip(".") and not _NESTED.match(line.value)
        if not (only_numbers or line.value.lower().startswith("sentence")):
            return []
    values = [line.value]
    if line.key == Key.SENTENCES and line.value[:1] in ("", "["):
        for item in below:
            if not _LIST_ITEM.match(item.text) or (line.value and item.number):
                break
            values.append(item.text)
    return [number for value in values for number in _numbers(value)]


def page_verdicts(line: Line) -> dict[str, Verdict]:
    """The readable entries of JSON's `page_verdicts`, a mapping or a list of pairs."""
    entries = _json(line.written)
    verdicts = {}
    for entry in entries.items() if isinstance(entries, dict) else entries if isinstance(entries, list) else ():
        match entry:
            case [page, str(name)] if verdict := verdict_named(name):
                verdicts[str(page)] = verdict
    return verdicts


def _numbers(value: str) -> Iterator[int]:
    value = _QUANTITY.sub("", _REMARK.sub("", value))
    listed = _LIST.match(value)
    for first, last in _SPAN.findall(listed[0] if listed else ""):
        span = range(int(first), int(last or first) + 1)
        yield from span if len(span) <= _LONGEST_RANGE else ()
    if value.startswith("["):
        yield from map(int, _QUOTED.findall(value))


def _json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _addresses(entries: object) -> Iterator[int | SentenceRef]:
    for entry in entries if isinstance(entries, list) else ():
        match entry:
            case [page, int(line)] | {"page": page, "line": int(line)}:
                yield SentenceRef(str(page), line)
            case {"id": int(number)} | {"number": int(number)} | {"sentence": int(number)}:
                yield number
