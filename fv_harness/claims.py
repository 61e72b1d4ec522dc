"""The types that every part of the project shares."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple, NotRequired, Self, TypedDict

# Sums of probabilities that differ by less than this differ by rounding alone.
_TIE = 1e-9


class Verdict(StrEnum):
    """The vocabulary that each benchmark maps to its own labels."""

    SUPPORTS = "SUPPORTS"
    REFUTES = "REFUTES"
    NOT_ENOUGH_INFO = "NOT ENOUGH INFO"
    CONFLICTING = "CONFLICTING"


# Those that every model knows. CONFLICTING is an answer only where a benchmark has a label for it.
THREE_VERDICTS = (Verdict.SUPPORTS, Verdict.REFUTES, Verdict.NOT_ENOUGH_INFO)
# A label for each verdict: its own name, and the labels of data that asks only whether a claim is supported.
THREE_LABELS = {verdict: verdict.value for verdict in THREE_VERDICTS}
TWO_LABELS = dict.fromkeys(THREE_VERDICTS, "NOT SUPPORTED") | {Verdict.SUPPORTS: "SUPPORTED"}
# PolitiFact's label for the middle verdict, which a prompt must explain.
HALF_TRUE = "half-true"


class SentenceRef(NamedTuple):
    """A sentence's address: the page id exactly as the benchmark spells it, and the line."""

    page: str
    line: int


@dataclass(frozen=True, slots=True)
class PageSentence:
    """A sentence as a model reads it: `title` and `text` carry no escapes.

    Attributes:
        chosen: Its retriever puts it forward as the evidence, where the rest of the ranking only comes close.
    """

    ref: SentenceRef
    title: str
    text: str
    chosen: bool = False


class Sentence(TypedDict):
    """A `PageSentence` as plain data: what users' code gets and returns, and what runs store."""

    page: str
    line: int
    title: str
    text: str
    chosen: NotRequired[bool]


def sentence_fields(sentence: PageSentence) -> Sentence:
    """The sentence as plain data."""
    fields = Sentence(page=sentence.ref.page, line=sentence.ref.line, title=sentence.title, text=sentence.text)
    if sentence.chosen:
        fields["chosen"] = True
    return fields


def with_title(title: str, text: str) -> str:
    """A text as a model reads it alone: "He was born in 1950" means nothing without its title."""
    return f"{title}: {text}" if title else text


@dataclass(frozen=True, slots=True)
class Claim:
    """A claim with its gold answer, which a blind split leaves empty.

    Attributes:
        label: HoVer's NOT_SUPPORTED is held as `REFUTES`, PolitiFact's half true as
            `NOT_ENOUGH_INFO`.
        evidence: Alternative gold sets; any one of them is enough.
        hops: HoVer's hop count.
        pages: The documents that come with the claim: SciFact's cited abstracts, or
            PolitiFact's article.
        group: The part of the file that it belongs to, which is also scored apart.
        cluster: Shared by claims that are not independent, which are resampled together.
        shortcut: What the benchmark's known shortcut answers, without reading the claim.
        question: What was asked, where the claim is a model's answer.
        is_answer: The text is a model's whole answer, which is supported only if all that it states is.
    """

    id: str | int
    text: str
    label: Verdict | None = None
    evidence: tuple[tuple[SentenceRef, ...], ...] = ()
    hops: int | None = None
    pages: tuple[str, ...] = ()
    speaker: str | None = None
    group: str | None = None
    cluster: str | None = None
    shortcut: Verdict | None = None
    question: str | None = None
    is_answer: bool = False


@dataclass(frozen=True, slots=True)
class Prediction:
    """A verifier's answer.

    Attributes:
        verdict: `None` when the verifier gave no readable verdict.
        evidence: Best first.
        page_verdicts: For SciFact systems that judge each abstract apart. When empty,
            `verdict` goes to every page in `evidence`.
        probabilities: Empty if the verifier gave none.
    """

    verdict: Verdict | None
    evidence: tuple[SentenceRef, ...] = ()
    reasoning: str = ""
    page_verdicts: tuple[tuple[str, Verdict], ...] = ()
    probabilities: tuple[tuple[Verdict, float], ...] = ()

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, after a trip through JSON."""
        return cls(
            None if fields["verdict"] is None else Verdict(fields["verdict"]),
            tuple(SentenceRef(str(page), int(line)) for page, line in fields["evidence"]),
            str(fields.get("reasoning", "")),
            tuple((str(page), Verdict(verdict)) for page, verdict in fields.get("page_verdicts", ())),
            tuple((Verdict(verdict), float(share)) for verdict, share in fields.get("probabilities", ())),
        )


def encodable(text: str) -> str:
    """The text with `?` for each half of a character, which JSON can hold and which tokenizers and files refuse."""
    return text.encode(errors="replace").decode()


def one_line(text: str) -> str:
    """Encodable text with single spaces, which can add no line to a prompt."""
    return " ".join(encodable(text).split())


def letters_and_digits(text: str) -> str:
    """In lower case, to compare claims on: copies of one differ in quotes and spaces."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def is_two_way(labels: Mapping[Verdict, str]) -> bool:
    """Whether REFUTES and NOT ENOUGH INFO are one label. Not so where the choice is SUPPORTS or REFUTES."""
    return labels[Verdict.REFUTES] == labels.get(Verdict.NOT_ENOUGH_INFO)


def label_probabilities(probabilities: Mapping[Verdict, float], labels: Mapping[Verdict, str]) -> dict[str, float]:
    """The probability of each label, given that one of them is right.

    Args:
        labels: A benchmark's label for each verdict. Verdicts that share a label pool their probabilities, and one
            that has no label is left out. But a system that gives REFUTES nothing, as a grounding classifier does,
            says only whether a claim is supported: an unlabelled NOT ENOUGH INFO then counts for REFUTES.
    """
    if not probabilities.get(Verdict.REFUTES):
        labels = {**labels, Verdict.NOT_ENOUGH_INFO: labels.get(Verdict.NOT_ENOUGH_INFO, labels[Verdict.REFUTES])}
    pooled = dict.fromkeys(labels.values(), 0.0)
    for verdict, label in labels.items():
        pooled[label] += probabilities.get(verdict, 0.0)
    total = sum(pooled.values())
    return {label: share / total if total else 1 / len(pooled) for label, share in pooled.items()}


def likeliest_verdict(probabilities: Mapping[Verdict, float], labels: Mapping[Verdict, str]) -> Verdict | None:
    """The likeliest verdict of the likeliest label; `None` where two labels tie for first place."""
    pooled = label_probabilities(probabilities, labels)
    first, second, *_ = sorted(pooled, key=pooled.__getitem__, reverse=True)
    if not pooled[first] - pooled[second] > _TIE:
        return None
    return max((each for each in labels if labels[each] == first), key=lambda each: probabilities.get(each, 0.0))


def as_labelled(prediction: Prediction, labels: Mapping[Verdict, str]) -> Prediction:
    """The prediction with the verdict that a benchmark with these labels scores.

    A verifier's own verdict stands, since it may rest on thresholds, unless its probabilities tie or the
    benchmark has only two labels. There the probabilities decide. A verdict that has no label is no answer.
    """
    verdict = prediction.verdict
    if verdict == Verdict.CONFLICTING and verdict not in labels:
        verdict = None
    if verdict and prediction.probabilities:
        likeliest = likeliest_verdict(dict(prediction.probabilities), labels)
        if likeliest is None or len(set(labels.values())) == 2:
            verdict = likeliest
    return replace(prediction, verdict=verdict if verdict in labels else None)
