"""Finding this claim's answer among echoed examples, parts of the claim and invented further claims."""

import itertools
import re
from dataclasses import replace

from fv_harness.prompts.parsing.lines import Key, Line, plain
from fv_harness.prompts.parsing.verdicts import Offered, announced_verdict, is_correction, lone_verdict

# How a further problem opens: with the prompt's instructions, a heading, or words such as "Here is another one."
_MOVES_ON = re.compile(
    r"check the claim against|(?:two|three|four) examples|now (?:use the evidence|yours)|(?:now,? )?for the claim \""
    r"|(?:exercise|problem|task) \d+:|(?:input|hypothesis):"
    r"|[\w', ]{0,30}\b(?:(?:another|next|new|second) (?:claim|one|example)[.:!]|this one:)",
    re.I,
)
_ANY = Offered(two_way=True, conflicting=True)
_OVERALL = re.compile(r"(?:my |the )?(?:final|overall)", re.I)
_QUOTATION = re.compile(r'(?:\b(?:the|this) claim:? )?"([^"]*+)"', re.I)
_NEGATIONS = {"not", "no", "never", "t"}


def own_lines(lines: list[Line], claim: str | None) -> list[Line]:
    """The lines that answer `claim`.

    What stands under another claim is skipped, and ends the answer if that has a verdict by then.
    What stands under a part of the claim is skipped as far as the part's own verdict.
    """
    words = _words(plain(claim or ""))
    lines = _with_headings_told(lines, words)
    restated = any(line.key == Key.CLAIM and _words(line.value) == words for line in lines)
    parts_are_judged = _parts_are_judged(lines)
    own: list[Line] = []
    under: Key | None = None
    begun = answered = in_parts = new_evidence = False
    for line, below in zip(lines, [*lines[1:], Line("", "")], strict=False):
        text = _unquoted(line.text, words)
        posed = below.key == Key.SPEAKER or (below.key == Key.ANSWER and below.text.lower().startswith("answer"))
        # After a verdict, or before "Answer:", "Claim 2" is a further problem.
        is_part = in_parts or not (answered or posed) or line.text.lower().startswith(("sub", "part"))
        if line.key == Key.PART and is_part:
            under, in_parts = Key.PART if parts_are_judged else None, True
        elif line.key in (Key.CLAIM, Key.PART):
            if claim is None:
                ours = not answered and not (posed and own)
            elif restated:
                ours = _words(line.value) == words and not new_evidence
            else:
                ours = not (answered or posed or (begun and not line.number)) and _resembles(_words(line.value), words)
            if answered and not ours:
                break
            under, in_parts = None if ours else Key.CLAIM, in_parts and not ours
        elif answered and not (line.number or is_correction(text)) and _MOVES_ON.match(text):
            break
        elif under == Key.PART and _gives_verdict(line):
            under = None
            if not _OVERALL.match(line.text):
                continue
        elif under == Key.CLAIM and _names_claim(line, words):
            under = None
        if under is None:
            own.append(replace(line, text=text, value=_unquoted(line.value, words)))
            new_evidence |= answered and line.key == Key.EVIDENCE and not line.value and below.text.startswith("[1]")
            answered |= _gives_verdict(own[-1])
            begun |= bool(answered or line.number or line.key == Key.SENTENCES or lone_verdict(line.text, _ANY))
    return own


def _with_headings_told(lines: list[Line], words: list[str]) -> list[Line]:
    """Claims in a numbered list are parts, "Claim 2" is no part if it is ours, and "Example: owls" is prose."""
    listed = sum(line.key == Key.CLAIM and bool(line.number) for line in lines) > 1

    def key(line: Line) -> Key | None:
        if line.key not in (Key.CLAIM, Key.PART):
            return line.key
        if re.match(r"example: \w", line.written, re.I):
            return None
        if words and _words(line.value) == words:
            return Key.CLAIM
        return Key.PART if listed and line.number else line.key

    return [replace(line, key=key(line)) for line in lines]


def _parts_are_judged(lines: list[Line]) -> bool:
    """Whether the first part has a verdict. If not, a verdict below the last part is on the whole claim."""
    below_first = itertools.islice(itertools.dropwhile(lambda line: line.key != Key.PART, lines), 1, None)
    return any(map(_gives_verdict, itertools.takewhile(lambda line: line.key != Key.PART, below_first)))


def _gives_verdict(line: Line) -> bool:
    return bool(line.value) if line.key == Key.VERDICT else bool(announced_verdict(line.text, _ANY))


def _names_claim(line: Line, words: list[str]) -> bool:
    """As 'Now for the claim "Owls hunt."' does."""
    return bool(words) and "claim" in line.text.lower() and words in map(_words, re.split('[":]', line.text))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _resembles(one: list[str], other: list[str]) -> bool:
    """Whether they could be one claim in other words."""
    ours, theirs = ({word[:4] for word in words if len(word) > 2} for words in (one, other))
    same_sign = _NEGATIONS.isdisjoint(one) == _NEGATIONS.isdisjoint(other)
    return same_sign and 2 * len(ours & theirs) > min(len(ours), len(theirs))


def _unquoted(text: str, words: list[str]) -> str:
    """With "the claim" in place of a quotation of ours, whose own words then cannot be taken for a verdict."""
    return _QUOTATION.sub(lambda quoted: "the claim" if words and _words(quoted[1]) == words else quoted[0], text)
