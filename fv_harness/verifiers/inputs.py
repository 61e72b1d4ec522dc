"""What `verify` takes and returns, the same for all our verifiers. This is exported with saved models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

from fv_harness.claims import THREE_LABELS, PageSentence, Sentence, SentenceRef, Verdict
from fv_harness.errors import FvError

GIVEN_PAGE = "evidence"

# A string, or a mapping with `text` and optionally `title`, `page` and `line`.
GivenSentence = str | Mapping[str, Any] | PageSentence


class ChainStep(Sentence):
    """A sentence of a chain, with the query that found it and its probability."""

    query: str
    probability: float


class Result(TypedDict):
    """A verifier's answer to one claim.

    Attributes:
        verdict: SUPPORTS, REFUTES, NOT ENOUGH INFO or, where it is offered, CONFLICTING. `None` is no answer.
        evidence: The sentences that it relied on, best first.
        probabilities: By verdict, adding up to 1.
        page_verdicts: By page, where each page is judged apart.
        chain: MRR-FV's best chain.
    """

    verdict: str | None
    evidence: NotRequired[list[Sentence]]
    probabilities: NotRequired[dict[str, float]]
    page_verdicts: NotRequired[dict[str, str]]
    reasoning: NotRequired[str]
    chain: NotRequired[list[ChainStep]]


@dataclass(frozen=True)
class VerifyInput:
    """Checked claims, each with its sentences, and whether the caller passed one bare claim.

    Attributes:
        by_page, labels: As a task would offer them, on the corpus that the sentences were found in.
    """

    claims: list[str]
    evidence: list[list[PageSentence]] | None
    single: bool
    by_page: bool = False
    labels: Mapping[Verdict, str] = field(default_factory=THREE_LABELS.copy)


def read_verify_input(claims: str | Sequence[str], evidence: Sequence[Any] | None) -> VerifyInput:
    """Takes one claim with a list of sentences, or a list of claims with a list for each.

    A sentence is a string, a `PageSentence`, or a mapping with `text` and optionally `title`,
    `page` and `line`. Without the last two it is known by its position in its list.
    """
    single = isinstance(claims, str)
    texts = [claims] if isinstance(claims, str) else list(claims)
    for number, text in enumerate(texts, 1):
        if not isinstance(text, str) or not text.strip():
            raise FvError(f"Claim {number} is empty or is not text. Give a sentence to check.")
    if evidence is None:
        return VerifyInput(texts, None, single)
    lists = [evidence] if single else evidence
    if len(lists) != len(texts):
        raise FvError(f"There are {len(texts)} claims but {len(lists)} lists of evidence. Give one list a claim.")
    return VerifyInput(texts, [read_sentences(items) for items in lists], single)


def read_sentences(items: Any) -> list[PageSentence]:
    """One claim's evidence, without blank sentences."""
    listed = [items] if isinstance(items, str | Mapping) else items
    sentences = [_sentence(item, position) for position, item in enumerate(listed)]
    return [sentence for sentence in sentences if sentence.text.strip()]


def _sentence(item: Any, position: int) -> PageSentence:
    if isinstance(item, PageSentence):
        return item
    fields = {"text": item} if isinstance(item, str) else item
    if not isinstance(fields, Mapping) or not isinstance(fields.get("text"), str):
        raise FvError(f"The evidence {str(item)[:40]!r} is neither text nor a mapping with `text`.")
    if not (line := str(fields.get("line", position))).isdecimal():
        raise FvError(f"The evidence {fields['text'][:40]!r} has the line {line!r}. Give a whole number from 0 up.")
    ref = SentenceRef(str(fields.get("page", GIVEN_PAGE)), int(line))
    return PageSentence(ref, str(fields.get("title") or ""), fields["text"], bool(fields.get("chosen")))
