"""The answer that the prompt asks for: writing it for training, and reading it from a model.

A reply is read in four steps: drop the thinking (`parsing.replies`), normalise the rest (`parsing.lines`),
find this claim's answer (`parsing.scope`), and take its last word on the verdict and the citations (here).
Where a reading is in doubt there is none: a wrong verdict is worse than no answer.

The rules are for English, and go by wording. If a model gives a second verdict with no sign that it has moved to
another claim, that one counts. So does an example's answer that it copies without the example's claim.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fv_harness.claims import Prediction, SentenceRef, Verdict
from fv_harness.prompts.parsing.citations import cited_by, page_verdicts
from fv_harness.prompts.parsing.lines import Key, Line, read_lines
from fv_harness.prompts.parsing.replies import drop_thinking, ends_in_thinking, open_thinking, reply_text
from fv_harness.prompts.parsing.scope import own_lines
from fv_harness.prompts.parsing.verdicts import (
    Offered,
    agree,
    announced_verdict,
    is_correction,
    lone_verdict,
    read_verdict,
    verdict_named,
    withdraws,
)

__all__ = [
    "Answer",
    "Step",
    "ends_in_thinking",
    "format_answer",
    "open_thinking",
    "parse_answer",
    "read_prediction",
    "reply_text",
]

_STEP_LABEL = re.compile(r"[\[(]([\w ]{1,30})[\])]\.?$")
_PLACEHOLDER = re.compile(r"[<\[]?(?:(?:your )?(?:verdict|label)(?: here)?|\.\.\.)[>\]]?", re.I)


@dataclass(frozen=True)
class Step:
    """One step of reasoning, with its own verdict if it gives one."""

    text: str
    label: Verdict | None = None


@dataclass(frozen=True)
class Answer:
    """Steps, the prompt's sentence numbers that were relied on, and the verdict if there is one."""

    steps: tuple[Step, ...]
    cited: tuple[int, ...]
    verdict: Verdict | None


def format_answer(answer: Answer) -> str:
    """The text that `parse_answer` reads back as `answer`."""
    lines = [
        f"{number}. {' '.join(step.text.split())}" + (f" [{step.label}]" if step.label else "")
        for number, step in enumerate(answer.steps, 1)
    ]
    lines.append(f"Sentences: {', '.join(map(str, answer.cited)) or 'none'}")
    if answer.verdict:
        lines.append(f"Verdict: {answer.verdict}")
    return "\n".join(lines)


def parse_answer(text: str, claim: str | None = None, *, two_way: bool = False, conflicting: bool = False) -> Answer:
    """Reads a model's answer.

    Args:
        claim: The claim that was asked, which tells a restated claim from an echoed or invented one.
        two_way: The benchmark asks only whether a claim is supported, so "not supported" is read as REFUTES.
        conflicting: The benchmark offers CONFLICTING.
    """
    lines = _answer_lines(text, claim)
    verdict, end = _last_word(lines, Offered(two_way, conflicting))
    numbers = tuple(cited for cited in _citations(lines, end) if isinstance(cited, int))
    return Answer(_steps(lines[: end + 1]), numbers, verdict)


def read_prediction(
    text: str,
    shown: Sequence[SentenceRef],
    claim: str | None = None,
    *,
    two_way: bool = False,
    conflicting: bool = False,
) -> Prediction:
    """As `parse_answer`, with numbers pointing into `shown`. What was not shown can be neither cited nor judged."""
    lines = _answer_lines(text, claim)
    verdict, end = _last_word(lines, Offered(two_way, conflicting))
    citable: dict[int | SentenceRef, SentenceRef] = {key: ref for n, ref in enumerate(shown, 1) for key in (n, ref)}
    evidence = tuple(dict.fromkeys(citable[cited] for cited in _citations(lines, end) if cited in citable))
    judged = next((page_verdicts(line) for line in reversed(lines) if line.key == Key.PAGE_VERDICTS), {})
    pages = {ref.page for ref in shown}
    return Prediction(verdict, evidence, text.strip(), tuple(item for item in judged.items() if item[0] in pages))


def _answer_lines(text: str, claim: str | None) -> list[Line]:
    return own_lines(read_lines(drop_thinking(text)[0]), claim)


def _last_word(lines: list[Line], offered: Offered) -> tuple[Verdict | None, int]:
    """The verdict that stands at the end, and the index of the line that last gave one."""
    verdict, end, correcting = None, len(lines), False
    said = [index for index, line in enumerate(lines) if line.key in (None, Key.VERDICT, Key.ANSWER)]
    for index in said:
        line = lines[index]
        correcting |= is_correction(line.text)
        if line.key == Key.VERDICT and not _is_blank(line.value, verdict):
            verdict, end, correcting = read_verdict(line.value, offered), index, False
        elif found := announced_verdict(line.text, offered):
            verdict, end, correcting = found, index, False
        elif index in (said[0], said[-1]) and (found := _alone(line, index, offered)):
            if verdict is None or correcting:
                verdict, end, correcting = found, index, False
            elif not agree(verdict, found, offered):
                verdict = None
        elif withdraws(line.text, verdict, offered):
            verdict = None
    return verdict, end


def _is_blank(value: str, standing: Verdict | None) -> bool:
    """Whether a verdict line only echoes the form, or was cut off as it repeated the standing verdict."""
    return (standing or "").startswith(value) or bool(_PLACEHOLDER.fullmatch(value))


def _alone(line: Line, index: int, offered: Offered) -> Verdict | None:
    """A label with no key, unless it is a step's."""
    of_step = line.number or (index and line.text.startswith(("[", "(")))
    return None if of_step else lone_verdict(line.value if line.key else line.text, offered)


def _steps(lines: list[Line]) -> tuple[Step, ...]:
    """The numbered lines. A list that starts again after a verdict replaces the draft."""
    steps: list[Step] = []
    drafted = False
    for line in lines:
        drafted |= line.key == Key.VERDICT
        if line.number and line.key not in (Key.VERDICT, Key.SENTENCES):
            if drafted and line.number == 1:
                steps, drafted = [], False
            text = re.sub(r"^\D*+\d++\W\s*+", "", line.written)
            label = _STEP_LABEL.search(text)
            verdict = label and verdict_named(label[1])
            steps.append(Step(text[: label.start()].rstrip(), verdict) if label and verdict else Step(text))
    return tuple(steps)


def _citations(lines: list[Line], end: int) -> list[int | SentenceRef]:
    """The last citing line, or the lines of one list's steps together. "Evidence:" stands in for "Sentences:"."""
    # An answer that cites before its verdict, as the prompt asks, is complete there. What follows is a run-on.
    first = next((line.key for line in lines[:end] if line.key in (Key.SENTENCES, Key.VERDICT)), None)
    if first == Key.SENTENCES and not any(is_correction(line.text) for line in lines[end + 1 :]):
        lines = lines[:end]
    key = Key.SENTENCES if any(line.key == Key.SENTENCES for line in lines) else Key.EVIDENCE
    cited: list[int | SentenceRef] = []
    same_list = next_step = False
    for index, line in enumerate(lines):
        if line.key == key:
            found = cited_by(line, (lines[below] for below in range(index + 1, len(lines))))
            if same_list and next_step:
                cited += found
            elif found or key == Key.SENTENCES:
                cited = found
            same_list, next_step = True, False
        elif line.key == Key.VERDICT or line.number == 1 or (not line.number and is_correction(line.text)):
            same_list = False
        elif line.number:
            next_step = True
    return list(dict.fromkeys(cited))
