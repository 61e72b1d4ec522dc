"""The answer that the prompt asks for: writing it for training, and reading it from a model."""

import itertools
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from fv_harness.claims import Prediction, SentenceRef, Verdict

_SPELLINGS = {
    Verdict.SUPPORTS: r"support(?:s|ed)?|true",
    Verdict.REFUTES: r"refute[sd]?|false",
    Verdict.NOT_ENOUGH_INFO: r"not[ _]enough[ _]info(?:rmation)?|nei",
}
_LABEL = "(?:" + "|".join(f"(?P<{verdict.name}>{spelling})" for verdict, spelling in _SPELLINGS.items()) + r")\b"
_ANY_LABEL = re.compile(rf"\b{_LABEL}", re.IGNORECASE)
_VERDICT = re.compile(
    rf"[^\w?]*(?P<prose>the claim is |the evidence )?(?P<label>{_LABEL})[\]>)\"']*(?P<rest>.*)", re.IGNORECASE
)
# What may follow the label: nothing, a mark or a reason. "or", "/" and "?" leave it open.
_SETTLED = re.compile(r"\s*(?:$|[^\w\s/?|-]|- |(?:the claim|by|because|since|as|to)\b)", re.IGNORECASE)
_DENIAL = re.compile(r"\b(?:not|half)[ _-](?:supported|true)\b", re.IGNORECASE)
_HEDGE = re.compile(r"\b(?:but|only|partly|partially|half)\b", re.IGNORECASE)
_KEY = r"[\s#>-]*(?:(?:step\s*)?\d+[.):]\s*)?(?:answer\s*:\s*)?"
_RUN_IN_KEY = re.compile(r"(?:(?<=[.\]\d])|(?<=: none)) (?=Sentences:|Verdict:)")
_VERDICT_LINE = re.compile(rf"{_KEY}(?:final |overall )?verdict\s*(?::|$)(.*)", re.IGNORECASE)
_CITING_LINE = re.compile(
    rf"{_KEY}(?:relevant |cited |supporting )?(sentence|evidence)(?:s|\(s\))?"
    r"(?: numbers| used| cited| relied (?:up)?on)?(?: \([^()]*\))?\s*:(.*)",
    re.IGNORECASE,
)
_NUMBERS = re.compile(r"(?:[\s,;&#<>()\[\]]|and\b|sentences?\b|\d{1,4}(?!\d)(?:\s*[-\u2013]\s*\d{1,4}(?!\d))?)*", re.I)
_REMARK = re.compile(r"\((?!sentence)[^()]*[a-z][^()]*\)", re.IGNORECASE)
# A line under an empty "Sentences:", unless it is a numbered step.
_LISTED = re.compile(r"[\s\u2022-]*((?:sentences? |\[)?\d+(?![\d.)]+\s).*)", re.IGNORECASE)
_CLAIM_LINE = re.compile(r"\s*claim\s*:(.*)", re.IGNORECASE)
_ASKING_LINE = re.compile(r"\s*(?:answer|said by)\s*:", re.IGNORECASE)
_NEXT_PROBLEM = re.compile(
    r"[\s#]*(?:(?:claim|question|example)(?: \d+)?\s*:|(?:evidence|answer)\s*:\s*$"
    r"|check the claim against|now use|three examples)",
    re.IGNORECASE,
)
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


def parse_answer(text: str, claim: str | None = None) -> Answer:
    """Reads a model's answer. Only a verdict line gives a verdict; of several, the last counts.

    Thinking is passed over, and so is a further problem that a base model invents, whether
    or not it has answered ours.

    Args:
        claim: The claim that was asked, which tells a restated problem from an invented one.
    """
    visible = text.rpartition("</think>")[2].partition("<think>")[0]
    plain = _RUN_IN_KEY.sub("\n", re.sub(r"[*`]", "", visible))
    lines = [line for line in plain.splitlines() if line.strip()]
    steps: list[Step] = []
    citations = _Citations()
    verdict, answered = None, False
    for index, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=False)):
        if answered and _NEXT_PROBLEM.match(line):
            break
        if (match := _CLAIM_LINE.match(line)) and _ASKING_LINE.match(following):
            if index > 0 if claim is None else _words(match[1]) != _words(claim):
                break
        elif match := _VERDICT_LINE.match(line):
            value = match[1].strip() or following
            # A line that names no label is an echo of the form, or was cut off: it withdraws nothing.
            if _ANY_LABEL.search(value):
                verdict, answered = _read_verdict(value), True
        elif match := _CITING_LINE.match(line):
            if not (answered and citations.numbers):
                citations.add(
                    match[1].lower(), _cited_on(match[2], itertools.islice(lines, index + 1, None)), len(steps)
                )
        elif not answered and (match := _STEP.match(line)):
            steps.append(_read_step(match[1].strip()))
    return Answer(tuple(steps), citations.numbers, verdict)


class _Citations:
    """Lines that each follow a step add up; a second line after the same step is the summary and replaces them."""

    def __init__(self) -> None:
        self._by_key: dict[str, tuple[int, tuple[int, ...]]] = {}

    def add(self, key: str, numbers: tuple[int, ...], steps_before: int) -> None:
        position, earlier = self._by_key.get(key, (-1, ()))
        self._by_key[key] = steps_before, numbers if numbers and position == steps_before else earlier + numbers

    @property
    def numbers(self) -> tuple[int, ...]:
        """An "Evidence:" line counts only where there is no "Sentences:" line."""
        _, numbers = self._by_key.get("sentence") or self._by_key.get("evidence", (0, ()))
        return tuple(dict.fromkeys(numbers))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _cited_on(value: str, following: Iterable[str]) -> tuple[int, ...]:
    if value.strip():
        return _read_numbers(value)
    listed = itertools.takewhile(bool, map(_LISTED.match, following))
    return tuple(number for match in listed if match for number in _read_numbers(match[1]))


def _named(match: re.Match[str]) -> Verdict:
    return next(verdict for verdict in Verdict if match[verdict.name])


def _read_verdict(value: str) -> Verdict | None:
    match = _VERDICT.match(value)
    if not match or not _SETTLED.match(match["rest"]):
        return None
    verdict, rest = _named(match), match["rest"].lstrip(" ,;")
    if verdict != Verdict.SUPPORTS:
        rest = _DENIAL.sub("", rest)
    elif _DENIAL.search(rest) or (not match["label"].isupper() and _HEDGE.search(rest)):
        return None
    # After a bare label, words such as "supports" belong to its reason. In a sentence they are rival verdicts.
    others = _ANY_LABEL.finditer(rest)
    rivals = {_named(other) for other in others if match["prose"] or other[0].isupper() or other.start() == 0}
    return verdict if rivals <= {verdict} else None


def _read_numbers(value: str) -> tuple[int, ...]:
    listed = _NUMBERS.match(_REMARK.sub("", value))
    spans = re.findall(r"(\d+)(?:\s*[-\u2013]\s*(\d+))?", listed[0] if listed else "")
    return tuple(dict.fromkeys(n for first, last in spans for n in range(int(first), int(last or first) + 1)))


def _read_step(text: str) -> Step:
    match = _STEP_LABEL.search(text)
    return Step(text[: match.start()].rstrip(), _named(match)) if match else Step(text)


def prediction_to_json(prediction: Prediction) -> str:
    """The answer of a backend that chooses its own evidence."""
    return json.dumps(asdict(prediction), ensure_ascii=False)


def read_prediction(text: str, shown: Sequence[SentenceRef], claim: str | None = None) -> Prediction:
    """Reads a `Prediction` as JSON, or else an answer whose numbers point into `shown`."""
    try:
        return Prediction.from_fields(json.loads(text))
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        answer = parse_answer(text, claim)
    evidence = tuple(shown[number - 1] for number in answer.cited if 1 <= number <= len(shown))
    return Prediction(answer.verdict, evidence, text.strip())
