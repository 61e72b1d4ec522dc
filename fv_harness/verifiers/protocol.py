"""The one way in which any verifier, ours or a user's, is asked about claims."""

import inspect
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypedDict, overload

from fv_harness._util.user_code import describe_error
from fv_harness.claims import THREE_LABELS, PageSentence, Sentence, Verdict, sentence_fields
from fv_harness.corpus.store import Corpus
from fv_harness.errors import Failure, FvError, RefusedClaimError
from fv_harness.retrieval.retriever import CorpusView
from fv_harness.verifiers.inputs import GivenSentence, Result
from fv_harness.verifiers.results import CheckedResult, read_result

logger = logging.getLogger(__name__)

_BATCH = 16


class Verifier(Protocol):
    """Any object with this method. It may also take the keywords of `Offers`, and have those of `Declarations`."""

    def verify(self, claims: list[str], evidence: list[list[Sentence]] | None, /) -> Iterable[Mapping[str, Any]]:
        """A `Result` for each claim. `evidence` is `None` when the claims are asked closed book."""
        ...


class Offers(TypedDict, total=False):
    """Every keyword that `verify` gets, if it has a parameter of that name.

    Attributes:
        corpus: To search in place of `evidence`, which is then `None`. Only where there is a corpus.
        by_page: Whether each page's own verdict is scored.
        labels: The benchmark's label for each verdict that it offers.
        speakers: Who made each claim.
        whole_answers: Whether the claims are a model's whole answers, which must be supported in every part.
        questions: What was asked, for each claim that is such an answer.
        batch_size: The number of claims in this call.
    """

    corpus: str | os.PathLike[str]
    by_page: bool
    labels: Mapping[Verdict, str]
    speakers: Sequence[str | None]
    whole_answers: bool
    questions: Sequence[str | None]
    batch_size: int


class Declarations(NamedTuple):
    """Every attribute by which a verifier may say how it wants to be asked, and what holds without it.

    Attributes:
        searches_corpus: Whether it gets the corpus in place of a retriever's sentences. It does if it takes `corpus`.
        needs_evidence: Whether `fv verify` refuses to ask it closed book.
        least_batch_size: It gets at least so many claims at a time.
        trained_search: A `TrainedSearch`, which then finds its sentences unless the user names another.
        identity: An `Identity`, or any plain data that changes when the parts of it that cannot be read do.
        usage: Counts of what it has spent so far, such as `prompt_tokens`, which a run records.
    """

    searches_corpus: bool
    needs_evidence: bool = True
    least_batch_size: int = 1
    trained_search: object = None
    identity: object = None
    usage: Mapping[str, int] = {}


class LoadedVerifier(Protocol):
    """A verifier of ours, which also takes a single claim, and sentences as strings. Each kind takes some offers."""

    @overload
    def verify(self, claims: str, evidence: str | Sequence[GivenSentence] | None = None, **offers: Any) -> Result: ...

    @overload
    def verify(
        self, claims: Sequence[str], evidence: Sequence[Sequence[GivenSentence]] | None = None, **offers: Any
    ) -> list[Result]: ...


@dataclass(frozen=True)
class Question:
    """A claim as a verifier gets it. `id` serves only to name the claim in an error.

    Attributes:
        is_answer: Whether the claim is a model's whole answer.
        in_reply_to: What that model was asked.
    """

    id: str | int
    claim: str
    evidence: Sequence[PageSentence] | None
    speaker: str | None = None
    is_answer: bool = False
    in_reply_to: str | None = None


def accepted(function: Callable[..., Any], **offers: Any) -> dict[str, Any]:
    """Those of the keyword arguments that the function names."""
    names = inspect.signature(function).parameters
    return {name: value for name, value in offers.items() if name in names}


def declared(verifier: Verifier, name: str) -> Any:
    """One of its `Declarations`, or the default. Only that one is read, since `identity` takes time."""
    defaults = Declarations(searches_corpus=bool(accepted(verifier.verify, corpus=None)))
    return getattr(verifier, name, getattr(defaults, name))


def searches_corpus(verifier: Verifier) -> bool:
    """Whether it wants the corpus in place of a retriever's sentences."""
    return bool(declared(verifier, "searches_corpus"))


def batch_size_for(verifier: Verifier, asked: int | None = None) -> int:
    """How many claims it gets at a time."""
    return max(asked or _BATCH, int(declared(verifier, "least_batch_size")))


def usage_of(verifier: Verifier) -> dict[str, int]:
    """Its declared counts. An attribute of that name which holds anything else is the verifier's own business."""
    usage = declared(verifier, "usage")
    return {name: count for name, count in usage.items() if type(count) is int} if isinstance(usage, Mapping) else {}


def check_verifier(verifier: Any) -> Verifier:
    """Refuses an object that does not fit the socket, before any data is read."""
    if isinstance(verifier, type):
        raise FvError(f"{verifier.__name__} is a class. Give an instance: {verifier.__name__}().")
    if not callable(getattr(verifier, "verify", None)):
        raise FvError(f"The verifier, a {type(verifier).__name__}, needs a method verify(claims, evidence).")
    checked: Verifier = verifier
    return checked


def ask(
    verifier: Verifier,
    questions: Sequence[Question],
    *,
    corpus: Corpus | None = None,
    by_page: bool = False,
    labels: Mapping[Verdict, str] = THREE_LABELS,
) -> Iterator[CheckedResult | Failure]:
    """Verifies one batch. A claim that the verifier refuses gets a `Failure`, and the rest are asked.

    Args:
        corpus: For a verifier that searches for itself, in place of the questions' evidence.

    Raises:
        FvError: It failed on a claim, which the error names. The results before that one have been yielded.
    """
    done = 0
    while done < len(questions):
        try:
            for result in _until_refused(verifier, questions[done:], corpus, by_page, labels):
                done += 1
                yield result
        except RefusedClaimError as error:
            # It may refuse a batch, and then take each of its claims alone.
            if done < len(questions):
                logger.warning("%s", error)
                done += 1
                yield Failure(str(error.__cause__))


def _until_refused(
    verifier: Verifier,
    questions: Sequence[Question],
    corpus: Corpus | None,
    by_page: bool,
    labels: Mapping[Verdict, str],
) -> Iterator[CheckedResult]:
    """A batch that fails is asked again claim by claim, to find the one at fault."""
    offers = Offers(
        by_page=by_page,
        labels=dict(labels),
        speakers=[each.speaker for each in questions],
        whole_answers=any(each.is_answer for each in questions),
        questions=[each.in_reply_to for each in questions],
        batch_size=len(questions),
    )
    if corpus:
        offers["corpus"] = CorpusView(corpus)
    try:
        results = _call(verifier, questions, offers)
    except (Exception, SystemExit) as error:
        if len(questions) > 1:
            for question in questions:
                yield from _until_refused(verifier, [question], corpus, by_page, labels)
        if isinstance(error, RefusedClaimError):
            raise RefusedClaimError(f"The verifier refused {_named(questions)}: {error}") from error
        cause = error if isinstance(error, FvError) else f"{describe_error(error).rstrip('.')}."
        raise FvError(f"The verifier failed on {_named(questions)}: {cause}") from error
    if not isinstance(results, list | tuple) or len(results) != len(questions):
        found = f"{len(results)} results" if isinstance(results, list | tuple) else f"a {type(results).__name__}"
        raise FvError(f"The verifier returned {found} for {_named(questions)}. Return a list with one dict a claim.")
    searches = searches_corpus(verifier)
    for question, fields in zip(questions, results, strict=True):
        try:
            result = read_result(fields, None if searches else question.evidence or ())
        except FvError as error:
            raise FvError(f"The verifier's result for {_named([question])} is wrong: {error}") from None
        yield result


def _call(verifier: Verifier, questions: Sequence[Question], offers: Offers) -> object:
    lists = [[sentence_fields(sentence) for sentence in each.evidence or ()] for each in questions]
    evidence = None if all(each.evidence is None for each in questions) else lists
    # One that declares that it searches gets the corpus even if it takes it among other keywords.
    keywords = accepted(verifier.verify, **offers) | ({"corpus": offers["corpus"]} if "corpus" in offers else {})
    results = verifier.verify([each.claim for each in questions], evidence, **keywords)
    return list(results) if isinstance(results, Iterator) else results


def _named(questions: Sequence[Question]) -> str:
    first = f"claim {questions[0].id} ({questions[0].claim[:80]!r})"
    return first if len(questions) == 1 else f"a batch of {len(questions)} claims that begins with {first}"
