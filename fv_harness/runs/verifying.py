"""Asks a verifier about many claims outside a task, as a task would: with search, progress and resuming."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from typing import Any, Self

from pydantic_core import to_jsonable_python
from tqdm import tqdm

from fv_harness.claims import THREE_LABELS, Claim, Verdict, as_labelled, sentence_fields
from fv_harness.corpus.store import Corpus
from fv_harness.errors import Failure, FvError
from fv_harness.models.identity import Identity
from fv_harness.retrieval.retriever import Retriever
from fv_harness.runs.answers import Answers, question_key
from fv_harness.verifiers.corpus_evidence import benchmark_for, search_for, warn_of_empty_searches
from fv_harness.verifiers.identify import answering, identify, origin
from fv_harness.verifiers.inputs import Result
from fv_harness.verifiers.protocol import (
    Question,
    Verifier,
    ask,
    batch_size_for,
    check_verifier,
    declared,
    searches_corpus,
)
from fv_harness.verifiers.results import CheckedResult

logger = logging.getLogger(__name__)

# Enough claims to be worth sharing among the cores, and few enough that results keep coming.
_SEARCHED_AHEAD = 256
_HOW = "Run the same command again to go on from them"


class Verifying:
    """Used in a `with` block. Answers stay on disk until it ends without an error, so save results inside it.

    Args:
        corpus: Searched for the questions that have no evidence.
        retriever: In place of the one that tasks use on that corpus.
        labels: In place of those of the corpus's benchmark, or else of the three verdicts.
        resume: Whether to keep answers on disk, and to reuse those of an earlier call that did not finish.
    """

    def __init__(
        self,
        verifier: Verifier,
        *,
        corpus: Corpus | None = None,
        retriever: str | None = None,
        labels: Mapping[Verdict, str] | None = None,
        progress: bool = True,
        resume: bool = True,
    ) -> None:
        self._verifier, self._corpus, self._retriever = check_verifier(verifier), corpus, retriever
        self._own_corpus = corpus if searches_corpus(verifier) else None
        if retriever and not corpus:
            raise FvError("There is a retriever but nothing to search. Give a corpus or documents as well.")
        if retriever and self._own_corpus:
            raise FvError("This verifier searches for itself. Leave the retriever out.")
        benchmark = benchmark_for(corpus) if corpus else None
        self._labels = dict(labels or (benchmark.labels if benchmark else THREE_LABELS))
        self._by_page = bool(benchmark and benchmark.judges_pages)
        self._progress, self._resume, self._stack = progress, resume, ExitStack()
        self._answers: Answers | None = None
        self._search: tuple[Retriever, int] | None = None
        self._identity_key, self._announced = "", False

    @cached_property
    def identity(self) -> Identity:
        """The verifier's. Finding it may read all of a model's weights."""
        return identify(self._verifier)

    def __enter__(self) -> Self:
        if self._resume:
            # Nobody asked to resume, so answers are not taken from code that has changed since.
            self._identity_key = self.identity.key
            # Answers quote their evidence, so they go when the index of a user's documents does.
            folder = self._corpus.path / "answers" if self._corpus and self._corpus.disposable else None
            self._answers = self._stack.enter_context(Answers(self.identity, resume=True, how=_HOW, folder=folder))
            self._stack.enter_context(answering(self._verifier))
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        self._stack.__exit__(kind, error, traceback)
        if self._answers and not error:
            self._answers.finish()

    def results(self, questions: Sequence[Question], *, quiet: bool = False) -> Iterator[Result]:
        """One for each question, in order, as they come. That of a refused claim has no verdict, and says why.

        Args:
            quiet: Shows no progress, and does not count the searches that found nothing.

        Raises:
            FvError: The verifier or the retriever is broken.
        """
        hidden = quiet or not self._progress or len(questions) == 1
        with tqdm(desc="Verifying", total=len(questions), unit=" claims", disable=hidden, delay=1) as progress:
            for batch in self._batches(questions, quiet):
                for result in self._results(batch):
                    progress.update()
                    yield result

    def _batches(self, questions: Sequence[Question], quiet: bool) -> Iterator[Sequence[Question]]:
        """The questions with what search finds for them."""
        size = batch_size_for(self._verifier)
        starts = range(0, len(questions), size)
        claims = {n: Claim(each.id, each.claim) for n, each in enumerate(questions) if each.evidence is None}
        if not (self._corpus and claims) or self._own_corpus:
            yield from (questions[start : start + size] for start in starts)
            return
        dtype, trained = origin(self._verifier).arguments.get("dtype"), declared(self._verifier, "trained_search")
        self._search = self._search or search_for(self._corpus, self._retriever, list(claims.values()), dtype, trained)
        (retriever, count), empty, searched = self._search, 0, size
        for start in starts:
            if start >= searched:
                searched = start + _SEARCHED_AHEAD
                retriever.search_ahead((claims[n], count) for n in range(start, searched) if n in claims)
            batch = dict(enumerate(questions[start : start + size], start))
            found = {n: retriever.find(claims[n], count) for n in batch if n in claims}
            empty += list(found.values()).count([])
            yield [replace(each, evidence=found.get(n, each.evidence)) for n, each in batch.items()]
        if not quiet:
            warn_of_empty_searches(empty, len(claims))

    def _results(self, batch: Sequence[Question]) -> Iterator[Result]:
        offers = {"labels": self._labels, "by_page": self._by_page, "identity": self._identity_key}
        keys = [question_key(question, self._own_corpus, **offers) for question in batch]
        known: dict[str, Result] = self._answers.find(keys, quiet=True) if self._answers else {}
        waiting = {key: question for key, question in zip(keys, batch, strict=True) if key not in known}
        if self._answers and self._answers.reused and not self._announced:
            self._announced = True
            logger.warning("Going on from the answers that an unfinished run left.")
        failure = None
        try:
            known.update(self._ask(waiting))
        except FvError as error:
            failure = error
        # Handing a result on may block or fail, so the whole batch is stored first.
        yield from (known[key] for key in takewhile(known.__contains__, keys))
        if failure:
            raise failure

    def _ask(self, waiting: dict[str, Question]) -> Iterator[tuple[str, Result]]:
        for kind in dict.fromkeys(map(_kind, waiting.values())):
            keys = [key for key, each in waiting.items() if _kind(each) == kind]
            questions = [waiting[key] for key in keys]
            corpus = self._own_corpus if questions[0].evidence is None else None
            asked = ask(self._verifier, questions, corpus=corpus, by_page=self._by_page, labels=self._labels)
            for key, checked in zip(keys, asked, strict=True):
                if isinstance(checked, Failure):
                    yield key, {"verdict": None, "evidence": [], "reasoning": checked.reason}
                    continue
                result = self._plain(checked, waiting[key])
                if self._answers:
                    self._answers.add(key, result)
                yield key, result

    def _plain(self, checked: CheckedResult, question: Question) -> Result:
        """As JSON holds it, with whole sentences, and with the verdict that a task with these labels would score."""
        prediction = as_labelled(checked.prediction, self._labels)
        given = {name: value for name, value in checked.fields.items() if value is not None}
        fields = to_jsonable_python(given, fallback=str)
        shown = {sentence.ref: sentence_fields(sentence) for sentence in question.evidence or ()}
        fields["evidence"] = [
            {"page": "", "line": 0, "title": "", "text": "", **shown.get(ref, {}), **cited, **ref._asdict()}
            for ref, cited in zip(prediction.evidence, fields.get("evidence", ()), strict=True)
        ]
        if prediction.probabilities:
            fields["probabilities"] = {verdict.value: share for verdict, share in prediction.probabilities}
        if prediction.page_verdicts:
            fields["page_verdicts"] = {page: verdict.value for page, verdict in prediction.page_verdicts}
        result: Result = {"verdict": None} | fields
        result["verdict"] = prediction.verdict.value if prediction.verdict else None
        return result


def _kind(question: Question) -> tuple[bool, bool]:
    """One call of a verifier takes questions of one kind."""
    return question.evidence is None, question.is_answer
