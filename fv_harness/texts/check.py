"""Checks a model's answers, statement by statement."""

import functools
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from fv_harness.claims import THREE_LABELS, PageSentence, Sentence, Verdict
from fv_harness.corpus.cached import cached_corpus
from fv_harness.corpus.content import given_sentences
from fv_harness.corpus.published import open_corpus
from fv_harness.errors import FvError
from fv_harness.runs.verifying import Verifying
from fv_harness.texts.risk import risk
from fv_harness.texts.second_look import SecondLook
from fv_harness.texts.statements import Statement, statements
from fv_harness.verifiers.inputs import Result
from fv_harness.verifiers.loading import load_verifier
from fv_harness.verifiers.nli.verifier import NliVerifier
from fv_harness.verifiers.protocol import Question, Verifier, batch_size_for


class CheckedStatement(TypedDict):
    """`answer[start:end]`. It has either `claim`, the words that were judged, and a result's keys; or `skipped`."""

    text: str
    start: int
    end: int
    verdict: str | None
    claim: NotRequired[str]
    probabilities: NotRequired[dict[str, float]]
    evidence: NotRequired[list[Sentence]]
    reasoning: NotRequired[str]
    skipped: NotRequired[str]


class Checked(TypedDict):
    """An answer's check.

    Attributes:
        score: The share of its claims that are supported; `None` if it makes none.
        risk: The chance that it holds an unsupported claim.
    """

    score: float | None
    risk: float
    statements: list[CheckedStatement]


@dataclass(frozen=True)
class Response:
    """An answer to check. Its `evidence` is `None` where a corpus is to be searched."""

    id: str | int
    text: str
    question: str | None = None
    evidence: Sequence[PageSentence] | None = None


def check(
    answer: str,
    *,
    evidence: object = None,
    documents: str | os.PathLike[str] | None = None,
    corpus: str | os.PathLike[str] | None = None,
    question: str | None = None,
    verifier: Verifier | str | os.PathLike[str] | None = None,
) -> Checked:
    """Checks each statement of an answer against one of `evidence`, `documents` and `corpus`.

    Args:
        answer: Plain text or Markdown.
        evidence: The contexts that the model was given: a text, or a list of texts or of dicts with `text`. A text may
            be Markdown or JSON.
        documents: A file or folder to search.
        corpus: A folder made by `fv index` or `fv prepare`, to search.
        question: What the model was asked, without which "Yes" or "Tom Keller" claims nothing that can be checked.
        verifier: A verifier, or a name for `load_verifier`. The default one is loaded once.
    """
    if not isinstance(answer, str):
        raise FvError(f"The answer is a {type(answer).__name__}. Give its text.")
    if not isinstance(question, str | None):
        raise FvError(f"The question is a {type(question).__name__}. Give its text.")
    if sum(source is not None for source in (evidence, documents, corpus)) != 1:
        raise FvError("Give one of evidence=, documents= and corpus= to check the answer against.")
    if not isinstance(documents, str | os.PathLike | None):
        raise FvError("documents= is the path of a file or folder. Give texts as evidence=.")
    response = Response(1, answer, question, None if evidence is None else given_sentences(evidence))
    searched = None if corpus is None else open_corpus(os.fspath(corpus))
    if documents is not None:
        searched = cached_corpus(Path(documents).expanduser())
    if isinstance(verifier, str | os.PathLike | None):
        verifier = _default_verifier() if verifier is None else load_verifier(verifier)
    with Checking(verifier, corpus=searched, progress=False, resume=False) as checking:
        (checked,) = checking.checks([response])
    return checked


@functools.cache
def _default_verifier() -> Verifier:
    return load_verifier()


class Checking(Verifying):
    """Checks many answers, with search, progress and resuming."""

    def __init__(self, verifier: Verifier, **options: Any) -> None:
        self._fits: Callable[[str], bool] = bool
        if isinstance(verifier, NliVerifier):
            verifier = SecondLook(verifier)
            self._fits = verifier.fits
        super().__init__(verifier, labels=THREE_LABELS, **options)

    def checks(self, responses: Sequence[Response]) -> Iterator[Checked]:
        """One for each answer, in order, as they come."""
        found = [statements(response.text, response.question, self._fits) for response in responses]
        asked = [
            (Question(f"{response.id}.{number}", statement.claim, response.evidence), statement.alone)
            for response, own in zip(responses, found, strict=True)
            for number, statement in enumerate(own, 1)
            if statement.claim
        ]
        results = self._judged(asked)
        for response, own in zip(responses, found, strict=True):
            checked = [_checked(response.text, statement, results) for statement in own]
            claims = [each for each in checked if "claim" in each]
            supported = sum(each["verdict"] == Verdict.SUPPORTS for each in claims)
            yield Checked(score=supported / len(claims) if claims else None, risk=risk(claims), statements=checked)
        next(results, None)  # Ends the progress bar, and gives the warnings that come last.

    def _judged(self, asked: Sequence[tuple[Question, str | None]]) -> Iterator[tuple[str, Result]]:
        """The words that decided each statement, and their result.

        Evidence need not mention a heading such as "Good to know". So a sentence that the evidence leaves open in its
        context is read again alone.
        """
        first = zip(asked, self.results([question for question, _ in asked]), strict=True)
        while batch := list(itertools.islice(first, batch_size_for(self._verifier))):
            again = {
                number: replace(question, claim=alone)
                for number, ((question, alone), result) in enumerate(batch)
                if alone and _is_open(result)
            }
            second = dict(zip(again, self.results(list(again.values()), quiet=True), strict=True))
            for number, ((question, _), result) in enumerate(batch):
                settled = number in second and second[number]["verdict"] in (Verdict.SUPPORTS, Verdict.REFUTES)
                yield (again[number].claim, second[number]) if settled else (question.claim, result)


def _is_open(result: Result) -> bool:
    """A classifier with two labels gives REFUTES nothing, so its other label may stand for a contradiction."""
    can_refute = "probabilities" not in result or bool(result["probabilities"].get(Verdict.REFUTES))
    return result["verdict"] == Verdict.NOT_ENOUGH_INFO and can_refute


def _checked(text: str, statement: Statement, results: Iterator[tuple[str, Result]]) -> CheckedStatement:
    place = {"text": text[statement.start : statement.end], "start": statement.start, "end": statement.end}
    if not statement.claim:
        return cast(CheckedStatement, place | {"verdict": None, "skipped": statement.skipped})
    claim, result = next(results)
    own = place | {"claim": claim}
    # A user's verifier may return keys of its own, which must not replace these.
    return cast(CheckedStatement, own | {key: value for key, value in result.items() if key not in (*own, "skipped")})
