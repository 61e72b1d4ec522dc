"""Checks what a verifier returns for a claim, and turns it into a `Prediction`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, Strict, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from fv_harness.claims import THREE_VERDICTS, PageSentence, Prediction, SentenceRef, Verdict, encodable
from fv_harness.errors import FvError

# Wide enough for bfloat16, and for shares that were rounded to two places.
_SUM_TOLERANCE = 0.02
_SHAPES = {
    "evidence": "a list of sentences, best first",
    "probabilities": "a dict by verdict, of numbers from 0 to 1 that add up to 1",
    "page_verdicts": "a dict of verdicts by page",
    "reasoning": "text",
}


def _whole(value: object) -> object:
    """NumPy's integers as Python's."""
    return int(value) if isinstance(value, Integral) else value


def _adding_up(shares: dict[Verdict, float]) -> dict[Verdict, float]:
    if not math.isclose(sum(shares.values()), 1, abs_tol=_SUM_TOLERANCE):
        raise ValueError
    return shares


def _ordered(value: object) -> object:
    return list(value) if isinstance(value, tuple) else value


_Verdict = Annotated[Verdict, BeforeValidator(lambda value: str(value).strip().upper().replace("_", " "))]
_Page = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, Integral) else value)]
_Probabilities = Annotated[dict[_Verdict, Annotated[float, Field(ge=0)]], AfterValidator(_adding_up)]


@dataclass
class _Citation:
    page: _Page
    line: Annotated[int, Strict(), BeforeValidator(_whole)]


@dataclass
class _Fields:
    """A `Result`, as leniently as it is read."""

    verdict: _Verdict | None
    evidence: Annotated[list[_Citation], Strict(), BeforeValidator(_ordered)] = field(default_factory=list)
    probabilities: _Probabilities = field(default_factory=dict)
    page_verdicts: dict[_Page, _Verdict] = field(default_factory=dict)
    reasoning: str = ""


_READER = TypeAdapter(_Fields)


class CheckedResult(NamedTuple):
    """A verifier's answer to one claim.

    Attributes:
        fields: As the verifier returned it.
        cites: Whether it has `evidence`, which may be empty.
    """

    fields: Mapping[str, Any]
    prediction: Prediction
    cites: bool


def read_result(fields: object, given: Sequence[PageSentence] | None) -> CheckedResult:
    """Refuses a wrong shape with a message that names the key.

    Args:
        given: The sentences that may be cited; `None` for a verifier that searches for itself.
    """
    if not isinstance(fields, Mapping):
        raise FvError(f"it is {_short(fields)}. Return a dict with `verdict`.")
    filled = {key: value for key, value in fields.items() if key == "verdict" or (key in _SHAPES and value is not None)}
    try:
        read = _READER.validate_python(filled)
    except ValidationError as error:
        raise FvError(_problem(error.errors()[0], fields)) from None
    prediction = Prediction(
        read.verdict,
        tuple(SentenceRef(each.page, each.line) for each in read.evidence),
        encodable(read.reasoning),
        tuple(read.page_verdicts.items()),
        tuple(read.probabilities.items()),
    )
    if given is not None:
        _check_seen(prediction, {sentence.ref for sentence in given})
    return CheckedResult(fields, prediction, "evidence" in filled)


def _problem(error: ErrorDetails, fields: Mapping[str, Any]) -> str:
    key, *inside = str(error["loc"][0]), *error["loc"][1:]
    if key not in fields:
        return f"`verdict` is missing (keys found: {', '.join(map(str, fields)) or 'none'})."
    if error["type"] == "enum":
        written = fields[key] if not inside else inside[0] if "[key]" in inside else fields[key].get(inside[0])
        offered = f"{', '.join(THREE_VERDICTS)}, or where the task has it {Verdict.CONFLICTING}"
        return f"`{key}` holds {_short(written)}. Use one of: {offered}."
    if key == "evidence" and inside:
        sentence = _short(fields[key][inside[0]])
        return f"`evidence` holds {sentence}. A sentence is a dict with `page` and a number as `line`."
    return f"`{key}` is {_short(fields[key])}. It must be {_SHAPES[key]}."


def _check_seen(prediction: Prediction, given: set[SentenceRef]) -> None:
    pages = {ref.page for ref in given}
    lines = [ref for ref in prediction.evidence if ref not in given]
    unseen = [f"`evidence` names line {ref.line} of the page {ref.page!r}" for ref in lines]
    unseen += [f"`page_verdicts` names the page {page!r}" for page, _ in prediction.page_verdicts if page not in pages]
    if unseen:
        raise FvError(
            f"{unseen[0]}, which the verifier was not given. "
            "Return the sentences as they came, or take `corpus=` to search for yourself."
        )


def _short(value: object) -> str:
    return " ".join(repr(value).split())[:60]
