"""The answer that the prompt asks for: writing it for training, and reading it from a model."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from fv_harness.claims import Prediction, SentenceRef, Verdict

_SPELLINGS = {
    Verdict.SUPPORTS: r"support(?:s|ed)?|true",
    Verdict.REFUTES: r"refute[sd]?|false",
    Verdict.NOT_ENOUGH_INFO: r"not[ _]enough[ _]info(?:rmation)?|nei",
}
_LABEL = "(?:" + "|".join(f"(?P<{verdict.name}>{spelling})" for verdict, spelling in _SPELLINGS.items()) + r")\b"
_ANY_LABEL = re.compile(rf"\b{_LABEL}", re.IGNORECASE)
_VERDICT = re.compile(rf"[\s\[<(\"']*(?:the claim is |the evidence )?{_LABEL}[\]>)\"']*(?P<rest>.*)", re.IGNORECASE)
# What may follow the label: nothing, punctuation or a reason. "or", "/" and "?" leave it open.
_SETTLED = re.compile(r"\s*(?:$|[.!,;:(\[<\u2013\u2014]|- |(?:the claim|by|because|since|as|to)\b)", re.IGNORECASE)
_KEY = r"[\s#>-]*(?:\d+[.)]\s*)?(?:answer\s*:\s*)?"
_RUN_IN_KEY = re.compile(r"(?<=[.\]\d]) (?=Sentences:|Verdict:)")
_VERDICT_LINE = re.compile(rf"{_KEY}(?:final |overall )?verdict\s*(?::|$)(.*)", re.IGNORECASE)
_CITING_LINE = re.compile(rf"{_KEY}(?:sentences?|evidence)(?: used| relied on)?\s*:(.*)", re.IGNORECASE)
_NUMBERS = re.compile(r"(?:[\s,;&#<>()\[\]]|and\b|sentences?\b|\d{1,4}(?!\d)(?:\s*[-\u2013]\s*\d{1,4}(?!\d))?)*", re.I)
_NEXT_PROBLEM = re.compile(r"\s*(?:claim\s*:|evidence\s*:\s*$|check the claim against|now use|three examples)", re.I)
_WHOLE_PROBLEM = re.compile(r"\n\s*Claim:.*\s*\n(?:Said by:.*\n)?\s*Answer:")
_STEP = re.compile(r"\s*(?:step\s*)?\d+[.):]\s+(\S.*)", re.IGNORECASE)
_STEP_LABEL = re.compile(rf"[\[(]{_LABEL}[\])]\.?$", re.IGNORECASE)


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


def parse_answer(text: str) -> Answer:
    """Reads a model's answer. Only a verdict line gives a verdict; of several, the last counts.

    Thinking is passed over, and so is a further problem that a base model invents, whether
    or not it has answered ours.
    """
    visible = text.rpartition("</think>")[2].partition("<think>")[0].lstrip()
    ours = _WHOLE_PROBLEM.split(visible, maxsplit=1)[0]
    plain = _RUN_IN_KEY.sub("\n", re.sub(r"[*`]", "", ours))
    lines = [line for line in plain.splitlines() if line.strip()]
    steps: list[Step] = []
    cited: tuple[int, ...] = ()
    verdict, answered = None, False
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if answered and _NEXT_PROBLEM.match(line):
            break
        if match := _VERDICT_LINE.match(line):
            value = match[1].strip() or following
            # A line that names no label is an echo of the form, or was cut off: it withdraws nothing.
            if _ANY_LABEL.search(value):
                verdict, answered = _read_verdict(value), True
        elif match := _CITING_LINE.match(line):
            cited = _read_numbers(match[1]) or cited
        elif not answered and (match := _STEP.match(line)):
            steps.append(_read_step(match[1].strip()))
    return Answer(tuple(steps), cited, verdict)


def _named(match: re.Match[str]) -> Verdict:
    return next(verdict for verdict in Verdict if match[verdict.name])


def _read_verdict(value: str) -> Verdict | None:
    match = _VERDICT.match(value)
    if not match or not _SETTLED.match(match["rest"]):
        return None
    rest = match["rest"].lstrip(" ,;")
    rivals = {_named(other) for other in _ANY_LABEL.finditer(rest) if other[0].isupper() or other.start() == 0}
    return _named(match) if rivals <= {_named(match)} else None


def _read_numbers(value: str) -> tuple[int, ...]:
    listed = _NUMBERS.match(value)
    spans = re.findall(r"(\d+)(?:\s*[-\u2013]\s*(\d+))?", listed[0] if listed else "")
    return tuple(dict.fromkeys(n for first, last in spans for n in range(int(first), int(last or first) + 1)))


def _read_step(text: str) -> Step:
    match = _STEP_LABEL.search(text)
    return Step(text[: match.start()].rstrip(), _named(match)) if match else Step(text)


def prediction_to_json(prediction: Prediction) -> str:
    """The answer of a backend that chooses its own evidence."""
    return json.dumps(asdict(prediction), ensure_ascii=False)


def prediction_from_fields(fields: dict[str, Any]) -> Prediction:
    """The inverse of `dataclasses.asdict`, after a trip through JSON."""
    return Prediction(
        None if fields["verdict"] is None else Verdict(fields["verdict"]),
        tuple(SentenceRef(str(page), int(line)) for page, line in fields["evidence"]),
        str(fields.get("reasoning", "")),
        tuple((str(page), Verdict(verdict)) for page, verdict in fields.get("page_verdicts", ())),
    )


def read_prediction(text: str, shown: Sequence[SentenceRef]) -> Prediction:
    """Reads a `Prediction` as JSON, or else an answer whose numbers point into `shown`."""
    try:
        return prediction_from_fields(json.loads(text))
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        answer = parse_answer(text)
    evidence = tuple(shown[number - 1] for number in answer.cited if 1 <= number <= len(shown))
    return Prediction(answer.verdict, evidence, text.strip())
