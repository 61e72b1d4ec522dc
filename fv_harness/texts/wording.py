"""What in a sentence claims nothing: citations, courtesies, and talk about the answer or its sources."""

import itertools
import re

from fv_harness.claims import one_line
from fv_harness.corpus.markdown import plain
from fv_harness.texts.grammar import capitalised, is_clause
from fv_harness.texts.lexicon import pattern

# Code comes first, so that what it holds is not taken for a citation.
_CITATION = re.compile(rf"(?P<code>`[^`\n]+`)|{pattern('citation').pattern}", re.IGNORECASE)
# A bullet that is not Markdown's, and the halves of an emphasis that spans sentences.
_STRAY_MARKS = re.compile(r"^(?:[•‣◦▪:] ?|\*+(?=\w)|__(?=[A-Z]))|(?<=[.!?:])[*_]+$")
_GAP_OF_A_CITATION = re.compile(r"(?:,? ,){1,20}(?= ?\.)| (?=[.,;:!?](?: |$))")
_JOINT = re.compile(
    r"(?P<strong>,? but |; |, however,? |, (?:al)?though |, so )"
    r"|, (?:and|only that) |,? because |, |: | ?[\u2013\u2014] ?| - | \(| [\u2600-\u27bf\U0001f300-\U0001faff]+ "
)
_MOST_JOINTS = 20
_DID_YOU_KNOW = re.compile(r"^did you know (?:that )?(.+)\?$", re.IGNORECASE)
_STRUCK = re.compile(r"~~[^~]+~~|</?(?:ul|ol|li)>")
_CONCESSION = re.compile(r"(?:while|although|though) ([^,]+), (.+)", re.IGNORECASE)
_CONDITION = re.compile(r'^["\u201c]?(?:if [^,]+, )?', re.IGNORECASE)
_QUESTION = re.compile(r"[?\uff1f]\)?$")
_REASONS = {"courtesy": "courtesy", "no answer": "no answer", "introduction": "lead-in", "only a citation": "citation"}


def blank_citations(source: str) -> str:
    """The Markdown at the same length, with spaces for its citations."""
    return _CITATION.sub(lambda found: found["code"] or " " * len(found[0]), source)


def words_of(source: str) -> str:
    """A sentence's Markdown as one line of plain text, without citations."""
    words = one_line(plain(one_line(_STRUCK.sub(" ", blank_citations(source)))))
    return _GAP_OF_A_CITATION.sub("", _STRAY_MARKS.sub("", words)).replace("\u2019", "'").strip()


def without_framing(words: str) -> str:
    """Less "Sure,", "According to the documents," and the like."""
    rest = pattern("aside").sub("", words)
    while (found := pattern("opening").match(rest)) and any(map(str.isalnum, rest[found.end() :])):
        rest = capitalised(rest[found.end() :].lstrip())
    return rest


def claimed(words: str) -> tuple[str, str | None]:
    """What a sentence claims, and the reason if that is nothing. Clauses that claim nothing are dropped."""
    words = without_framing(_DID_YOU_KNOW.sub(lambda found: f"{capitalised(found[1])}.", words))
    concession = _CONCESSION.match(words)
    parts = [concession[1], ", ", concession[2]] if concession and not _QUESTION.search(words) else _clauses(words)
    reasons = [_reason(without_framing(clause)) for clause in parts[::2]]
    if not any(reasons):
        return words, None
    if not (kept := [2 * number for number, reason in enumerate(reasons) if not reason]):
        return words, reasons[-1]
    rest = "".join(parts[kept[0] : kept[-1] + 1])
    if reasons[-1] == "question" and not is_clause(rest):
        return words, "question"
    return capitalised(without_framing(rest if "(" in rest else rest.replace(")", ""))), None


def _clauses(words: str) -> list[str]:
    """The clauses, with what joins them in between. A weak joint counts only before a clause or a question."""
    parts, start = [], 0
    for joint in itertools.islice(_JOINT.finditer(words), _MOST_JOINTS):
        before, after = words[start : joint.start()], words[joint.end() :]
        opens = is_clause(after) or pattern("asks").match(after) or pattern("courtesy").match(after)
        if joint["strong"] or (opens and not before.lower().startswith("if ")):
            parts += [before, joint[0]]
            start = joint.end()
    return [*parts, words[start:]]


def _reason(clause: str) -> str | None:
    if _QUESTION.search(clause):
        return "question"
    if ", which " in clause:  # That says something of its own.
        return None
    clause = _CONDITION.sub("", clause)
    return next((reason for name, reason in _REASONS.items() if pattern(name).match(clause)), None)
