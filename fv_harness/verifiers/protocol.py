"""The one way in which any verifier, ours or a user's, is asked about claims."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from fv_harness._util.user_code import describe_error
from fv_harness.claims import PageSentence, Sentence, sentence_fields
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.retrieval.retriever import CorpusView
from fv_harness.verifiers.results import CheckedResult, read_result


class Verifier(Protocol):
    """Any object with this method. docs/own-system.md lists the keywords and attributes that it may add."""

    def verify(self, claims: list[str], evidence: list[list[Sentence]] | None) -> list[dict[str, Any]]:
        """A result for each claim. `evidence` is `None` when the claims are asked closed book."""
        ...


@dataclass(frozen=True)
class Question:
    """A claim as a verifier gets it. `id` serves only to name the claim in an error."""

    id: str | int
    claim: str
    evidence: Sequence[PageSentence] | None
    speaker: str | None = None


def accepted(function: Callable[..., Any], **offers: Any) -> dict[str, Any]:
    """Those of the keyword arguments that the function names."""
    names = inspect.signature(function).parameters
    return {name: value for name, value in offers.items() if name in names}


def searches_corpus(verifier: Verifier) -> bool:
    """Whether it wants the corpus in place of a retriever's sentences."""
    return bool(getattr(verifier, "searches_corpus", accepted(verifier.verify, corpus=None)))


def check_verifier(verifier: Any) -> Verifier:
    """Refuses an object that does not fit the socket, before any data is read."""
    if isinstance(verifier, type):
        raise FvError(f"{verifier.__name__} is a class. Give an instance: {verifier.__name__}().")
    if not callable(getattr(verifier, "verify", None)):
        raise FvError(f"The verifier, a {type(verifier).__name__}, needs a method verify(claims, evidence).")
    checked: Verifier = verifier
    return checked


def ask(
    verifier: Verifier, questions: Sequence[Question], *, corpus: Corpus | None = None, **offers: Any
) -> Iterator[CheckedResult]:
    """Verifies one batch. If a claim fails, the results before it are yielded, and the error names it.

    Args:
        corpus: For a verifier that searches for itself, in place of the questions' evidence.
        offers: Facts about the benchmark, for a verifier that names them among its parameters.
    """

    def call(batch: Sequence[Question]) -> Any:
        lists = [[sentence_fields(sentence) for sentence in each.evidence or ()] for each in batch]
        keywords = accepted(verifier.verify, batch_size=len(batch), speakers=[each.speaker for each in batch], **offers)
        keywords |= {"corpus": CorpusView(corpus)} if corpus else {}
        evidence = None if all(each.evidence is None for each in batch) else lists
        results = verifier.verify([each.claim for each in batch], evidence, **keywords)
        return list(results) if isinstance(results, Iterator) else results

    try:
        results = call(questions)
    except (Exception, SystemExit) as error:
        if len(questions) > 1:
            for question in questions:
                yield from ask(verifier, [question], corpus=corpus, **offers)
        cause = error if isinstance(error, FvError) else f"{describe_error(error).rstrip('.')}."
        raise FvError(f"The verifier failed on {_named(questions)}: {cause}") from error
    if not isinstance(results, list | tuple) or len(results) != len(questions):
        found = f"{len(results)} results" if isinstance(results, list | tuple) else f"a {type(results).__name__}"
        raise FvError(f"The verifier returned {found} for {_named(questions)}. Return a list with one dict a claim.")
    for question, fields in zip(questions, results, strict=True):
        try:
            result = read_result(fields, None if searches_corpus(verifier) else question.evidence or ())
        except FvError as error:
            raise FvError(f"The verifier's result for {_named([question])} is wrong: {error}") from None
        yield result


def _named(questions: Sequence[Question]) -> str:
    first = f"claim {questions[0].id} ({questions[0].claim[:80]!r})"
    return first if len(questions) == 1 else f"a batch of {len(questions)} claims that begins with {first}"
