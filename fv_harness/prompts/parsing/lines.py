"""Normalising: an answer in Markdown, LaTeX, tags or JSON becomes plain lines, each a key with a value or prose."""

import itertools
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from fv_harness.prompts.parsing.verdicts import opens_with_label

_WHICH = r"(?:(?:the|original|example|[\w', ]{0,30}\b(?:next|new|another|different)) )?"
_FINAL = r"(?:(?:my|the|final|overall|correct|corrected|revised|updated|new) ){0,3}"
_RELIED_ON = r"(?:(?:the|numbers of|most|final|corrected|revised|key|relevant|cited|used|supporting) ){0,3}"
_AS_ASKED = r"(?:,? (?:numbers?|ids?|that|i|you|used|cited|relied|on|upon|best first|in order)){0,8}(?: ?\([^()]*+\))?"


class Key(StrEnum):
    """What a line can be headed by. Each value is the pattern of its spellings."""

    CLAIM = rf"{_WHICH}(?:claim|statement|question)|q|user|human|example(?: \d+)?"
    PART = r"(?:sub-? ?claim|part|claim|statement|question) #?(?:\d+|[a-d])|sub-? ?claim"
    SPEAKER = "said by"
    VERDICT = rf"{_FINAL}verdict(?: \([^()]*+\)| after [\w ]{{1,30}})?"
    ANSWER = rf"{_FINAL}(?:answer|conclusion|label|classification|decision|judge?ment)"
    EVIDENCE = "evidence"
    SENTENCES = rf"{_RELIED_ON}(?:(?:evidence )?sentences?|citations?|evidence|cited){_AS_ASKED}"
    PAGE_VERDICTS = "page verdicts"


@dataclass(frozen=True)
class Line:
    """A line of an answer.

    Attributes:
        written: As the model wrote it, less asterisks and backticks.
        text: Normalised, without its bullet or its `number` in a list.
        value: What follows the key, or the next line where nothing does.
    """

    written: str
    text: str
    number: int | None = None
    key: Key | None = None
    value: str = ""


_KEYED = re.compile(
    r"\[?(?:(?:final )?answer: ?(?=.{0,20}(?:verdict|sentences):))?(?:"
    + "|".join(f"(?P<{key.name}>{key})" for key in Key)
    + r") ?(?P<mark>:|=|\||-+>|(?:are|were) (?=\[?\d)|-+ |-+(?=(?-i:[A-Z]{3}))|$) ?(?P<value>.*)",
    re.I,
)
# The bullet or the number that a line opens with, which may be empty.
_OPENING = re.compile(r"[ #>|+-]*+(?:(?:step ?)?(?P<number>\d{1,4})[.):] )?[ #>-]*+", re.I)
_LINE_BREAK = re.compile(
    r"<\|[\w ]{1,30}\|>|</?(?:s|br ?/?|p|li|div|result|response|output|(?:end|start)_of_turn)>|\\\\|\\n(?![a-z])"
)
# A key in the middle of a line: "It fell. Sentences: 2 Verdict: REFUTES".
_RUN_IN = re.compile(
    r"(?:(?<=[.!?,;|\])\d])|(?<=[A-Z]{3})|(?<=: none)|(?<=Correction:))\s++\(?"
    r"(?=(?:(?:Final|Overall|Corrected) [Vv]|V)erdict:|Sentences:|Claim:)"
)
_KEY_TAG = re.compile(r"<(/?)((?:final_)?(?:verdict|answer)|label|sentences|evidence|claim)>", re.I)
_STRUCK_OUT = re.compile(r"~~[^~\n]*+~~")
_MARKUP = re.compile(r"</?(?:b|i|u|em|strong|span|code|h\d)\b[^<>]*+>|\\(?:begin|end|color|textcolor)\{\w++\}|[${}]")
_LATEX = re.compile(r"\\[a-zA-Z]++|\\\W?|(?<=[A-Za-z])~(?=[A-Za-z])")
_LOOKALIKES = dict(zip("_【〔】〕“”„‘’、。•→〜", ' [[]]"""\'\',.-:~', strict=True))  # noqa: RUF001

_OBJECT = re.compile(r"""\{(?=\s*+["'](?!(?:answer|result|response|output)["']:\s*+\{)[\w ]++["']\s*+:)""")
_JSON_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"?|(?<!\w)'(?:[^'\\]|\\.)*'?|[\[\]{},]""", re.S)
_MEMBER = re.compile(r"""\s*+["']([\w ]++)["']\s*+:(.*)""", re.S)


def read_lines(text: str) -> list[Line]:
    """The lines that hold anything, in order."""
    lines = [line for part in _text_and_members(text) for line in ([part] if isinstance(part, Line) else _lines(part))]
    return _joined([line for line in lines if line.key or re.search(r"\w", line.text)])


def plain(text: str) -> str:
    """One line without markup or emoji, with single spaces and with ASCII's brackets, quotes and dashes."""
    text = _LATEX.sub(" ", _MARKUP.sub(" ", _STRUCK_OUT.sub("", text).replace("\\boxed", " final answer: ")))
    text = text.replace("&nbsp;", " ").translate({ord(each): _plain_character(each) for each in set(text)})
    return " ".join(text.split()).replace(" :", ":")


def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    if character in _LOOKALIKES:
        return _LOOKALIKES[character]
    if category == "Pd" or character == "\N{MINUS SIGN}":
        return "-"
    return "" if category in ("Cf", "Mn", "Me", "So") else unicodedata.normalize("NFKC", character)


def _lines(text: str) -> list[Line]:
    text = _KEY_TAG.sub(lambda tag: "\n" if tag[1] else f"\n{tag[2]}:\n", re.sub(r"```\w*$|[*`]", "", text, flags=re.M))
    lines = []
    for written in _LINE_BREAK.sub("\n", text).splitlines():
        start = next(_OPENING.finditer(written)).end()
        lines += (written[:start] + _RUN_IN.sub("\n", written[start:])).split("\n")
    return [_line(written) for written in lines if written.strip()]


def _line(written: str) -> Line:
    text = plain(written)
    opening = next(_OPENING.finditer(text))
    text = text[opening.end() :].rstrip(" |")
    line = Line(written.strip(), text, int(opening["number"]) if opening["number"] else None)
    if not (keyed := _KEYED.match(text)):
        return line
    key = next(key for key in Key if keyed[key.name])
    in_table_head = key in (Key.CLAIM, Key.PART) and keyed["mark"] == "|"
    return line if in_table_head else replace(line, key=key, value=keyed["value"])


def _joined(lines: list[Line]) -> list[Line]:
    """Labels that stand one below another are a list of options, and go on one line. So do a key and a value below."""
    joined: list[Line] = []
    for are_options, group in itertools.groupby(lines, lambda line: not line.number and opens_with_label(line.text)):
        run = list(group)
        for line in [replace(run[0], text=", ".join(option.text for option in run))] if are_options else run:
            if joined and _awaits_value(joined[-1]) and not (line.key or line.number):
                joined[-1] = replace(joined[-1], text=f"{joined[-1].text} {line.text}", value=line.text)
            else:
                joined.append(line)
    return joined


def _awaits_value(line: Line) -> bool:
    takes_one = line.key in (Key.CLAIM, Key.PART, Key.VERDICT, Key.ANSWER) or line.text.endswith((" is", " is:"))
    return takes_one and not line.value


def _text_and_members(text: str) -> Iterator[str | Line]:
    """The text around JSON objects, and a line for each of their members that has a key, the claim first."""
    position = 0
    while start := _OBJECT.search(text, position):
        yield text[position : start.start()]
        members, position = _members(text, start.end())
        lines = [_member_line(*member.groups()) for member in map(_MEMBER.match, members) if member]
        has_verdict = any(line.key == Key.VERDICT for line in lines)
        for line in sorted(lines, key=lambda line: line.key != Key.CLAIM):
            if line.key == Key.ANSWER and not has_verdict:
                yield "Answer:\n" + line.written.strip("\"'")
            elif line.key and line.key != Key.ANSWER:
                yield line
    yield text[position:]


def _member_line(name: str, value: str) -> Line:
    value = value.strip()
    text = "?" if value.startswith("{") else value.strip("\"'").replace("\\n", " ")
    return replace(_line(f"{name}: {text}"), written=value)


def _members(text: str, start: int) -> tuple[list[str], int]:
    """An object's own members, and its end. `json` would refuse one that is cut off or has a slip in it."""
    members, depth = [], 1
    for token in _JSON_TOKEN.finditer(text, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth == 0 or (depth == 1 and token[0] == ","):
            members.append(text[start : token.start()])
            start = token.end()
        if depth == 0:
            return members, start
    return [*members, text[start:]], len(text)
