"""The types that every part of the project shares."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    """The three-way vocabulary that each benchmark maps to its own labels."""

    SUPPORTS = "SUPPORTS"
    REFUTES = "REFUTES"
    NOT_ENOUGH_INFO = "NOT ENOUGH INFO"


class SentenceRef(NamedTuple):
    """A sentence's address: the page id exactly as the benchmark spells it, and the line."""

    page: str
    line: int


@dataclass(frozen=True)
class Sentence:
    """A sentence as a model reads it: `title` and `text` carry no escapes."""

    ref: SentenceRef
    title: str
    text: str


@dataclass(frozen=True)
class Claim:
    """A claim with its gold answer, which a blind split leaves empty.

    Attributes:
        label: HoVer's NOT_SUPPORTED is held as `REFUTES`, PolitiFact's half true as
            `NOT_ENOUGH_INFO`.
        evidence: Alternative gold sets; any one of them is enough.
        hops: HoVer's hop count.
        pages: The documents that come with the claim: SciFact's cited abstracts, or
            PolitiFact's article.
    """

    id: str | int
    text: str
    label: Verdict | None = None
    evidence: tuple[tuple[SentenceRef, ...], ...] = ()
    hops: int | None = None
    pages: tuple[str, ...] = ()
    speaker: str | None = None


@dataclass(frozen=True)
class Prediction:
    """A verifier's answer.

    Attributes:
        verdict: `None` when the verifier gave no readable verdict.
        evidence: Best first.
        page_verdicts: For SciFact systems that judge each abstract apart. When empty,
            `verdict` goes to every page in `evidence`.
    """

    verdict: Verdict | None
    evidence: tuple[SentenceRef, ...] = ()
    reasoning: str = ""
    page_verdicts: tuple[tuple[str, Verdict], ...] = ()
