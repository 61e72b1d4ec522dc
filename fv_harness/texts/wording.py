"""What in a sentence claims nothing: citations, courtesies, and talk about the answer or its sources."""

import re

from fv_harness.claims import one_line
from fv_harness.corpus.markdown import plain
from fv_harness.texts.grammar import capitalised
from fv_harness.texts.lexicon import pattern

# Code comes first, so that what it holds is not taken for a citation.
_CITATION = re.compile(rf"(?P<code>`[^`\n]+`)|{pattern('citation').pattern}", re.IGNORECASE)
# A bullet that is not Markdown's, and the halves of an emphasis that spans sentences.
_STRAY_MARKS = re.compile(r"^(?:[•‣◦▪] ?|\*+(?=\w)|__(?=[A-Z]))|(?<=[.!?:])[*_]+$")
_GAP_OF_A_CITATION = re.compile(r"(?:,? ,){1,20}(?= ?\.)| (?=[.,;:!?](?: |$))")
_CLAUSE = re.compile(r"(,? but |; |, however,? |, (?:al)?though |, so |, and (?=I |please |let me |feel free))")
_CONCESSION = re.compile(r"(?:while|although|though) ([^,]+), (.+)", re.IGNORECASE)
_CONDITION = re.compile(r'^["\u201c]?(?:if [^,]+, )?', re.IGNORECASE)
_QUESTION = re.compile(r"[?\uff1f]\)?$")
_REASONS = {"courtesy": "courtesy", "no answer": "no answer", "introduction": "lead-in", "only a citation": "citation"}


def blank_citations(source: str) -> str:
    """The Markdown at the same length, with spaces for its citations."""
    return _CITATION.sub(lambda found: found["code"] or " " * len(found[0]), source)


def words_of(source: str) -> str:
    """A sentence's Markdown as one line of plain text, without citations."""
    words = one_line(plain(one_line(blank_citations(source))))
    return _GAP_OF_A_CITATION.sub("", _STRAY_MARKS.sub("", words)).replace("\u2019", "'").strip()


def without_framing(words: str) -> str:
    """Less "Sure,", "According to the documents," and the like."""
    rest = pattern("aside").sub("", words)
    while (found := pattern("opening").match(rest)) and any(map(str.isalnum, rest[found.end() :])):
        rest = capitalised(rest[found.end() :].lstrip())
    return rest


def claimed(words: str) -> tuple[str, str | None]:
    """What a sentence claims, and the reason if that is nothing. Clauses that claim nothing are dropped."""
    if _QUESTION.search(words := without_framing(words)):
        return words, "question"
    concession = _CONCESSION.match(words)
    parts = [concession[1], ", ", concession[2]] if concession else _CLAUSE.split(words)
    reasons = [_reason(without_framing(clause)) for clause in parts[::2]]
    if not any(reasons):
        return words, None
    if not (kept := [2 * number for number, reason in enumerate(reasons) if not reason]):
        return words, reasons[-1]
    return capitalised(without_framing("".join(parts[kept[0] : kept[-1] + 1]))), None


def _reason(clause: str) -> str | None:
    clause = _CONDITION.sub("", clause)
    return next((reason for name, reason in _REASONS.items() if pattern(name).match(clause)), None)
