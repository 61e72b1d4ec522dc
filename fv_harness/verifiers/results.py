"""Checks what a verifier returns for a claim, and turns it into a `Prediction`."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from fv_harness.claims import THREE_VERDICTS, PageSentence, Prediction, SentenceRef, Verdict, encodable
from fv_harness.errors import FvError

# Wide enough for bfloat16, and for shares that were rounded to two places.
_SUM_TOLERANCE = 0.02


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
    if "verdict" not in fields:
        raise FvError(f"`verdict` is missing (keys found: {', '.join(map(str, fields)) or 'none'}).")
    optional = {key: value for key, value in fields.items() if value is not None}
    if not isinstance(reasoning := optional.get("reasoning", ""), str):
        raise FvError(f"`reasoning` is {_short(reasoning)}. It must be text.")
    prediction = Prediction(
        None if fields["verdict"] is None else _verdict(fields["verdict"], "verdict"),
        _evidence(optional.get("evidence", ()), given),
        encodable(reasoning),
        _page_verdicts(optional.get("page_verdicts", {}), given),
        _probabilities(optional["probabilities"]) if "probabilities" in optional else (),
    )
    return CheckedResult(fields, prediction, "evidence" in optional)


def _short(value: object) -> str:
    return " ".join(repr(value).split())[:60]


def _verdict(value: object, key: str) -> Verdict:
    try:
        return Verdict(str(value).strip().upper().replace("_", " "))
    except ValueError:
        offered = f"{', '.join(THREE_VERDICTS)}, or where the task has it {Verdict.CONFLICTING}"
        raise FvError(f"`{key}` holds {_short(value)}. Use one of: {offered}.") from None


def _unseen(key: str, what: str) -> FvError:
    return FvError(
        f"`{key}` names {what}, which the verifier was not given. "
        "Return the sentences as they came, or take `corpus=` to search for yourself."
    )


def _evidence(sentences: object, given: Sequence[PageSentence] | None) -> tuple[SentenceRef, ...]:
    if not isinstance(sentences, list | tuple):
        raise FvError(f"`evidence` is {_short(sentences)}. It must be a list of sentences, best first.")
    allowed, refs = {sentence.ref for sentence in given or ()}, []
    for each in sentences:
        page, line = (each.get("page"), each.get("line")) if isinstance(each, Mapping) else (None, None)
        if not isinstance(page, str | Integral) or not isinstance(line, Integral):
            raise FvError(f"`evidence` holds {_short(each)}. A sentence is a dict with `page` and a number as `line`.")
        refs.append(SentenceRef(str(page), int(line)))
        if given is not None and refs[-1] not in allowed:
            raise _unseen("evidence", f"line {line} of the page {page!r}")
    return tuple(refs)


def _page_verdicts(verdicts: object, given: Sequence[PageSentence] | None) -> tuple[tuple[str, Verdict], ...]:
    if not isinstance(verdicts, Mapping):
        raise FvError(f"`page_verdicts` is {_short(verdicts)}. It must be a dict of verdicts by page.")
    if given is not None and (unseen := set(map(str, verdicts)) - {sentence.ref.page for sentence in given}):
        raise _unseen("page_verdicts", f"the page {min(unseen)!r}")
    return tuple((str(page), _verdict(verdict, "page_verdicts")) for page, verdict in verdicts.items())


def _probabilities(shares: object) -> tuple[tuple[Verdict, float], ...]:
    problem = FvError(
        f"`probabilities` is {_short(shares)}. It must be a dict by verdict, of numbers from 0 to 1 that add up to 1."
    )
    if not isinstance(shares, Mapping):
        raise problem
    verdicts = [_verdict(key, "probabilities") for key in shares]
    try:
        values = dict(zip(verdicts, map(float, shares.values()), strict=True))
    except (TypeError, ValueError):
        raise problem from None
    if not math.isclose(sum(values.values()), 1, abs_tol=_SUM_TOLERANCE) or min(values.values()) < 0:
        raise problem
    return tuple(values.items())
