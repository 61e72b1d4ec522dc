"""Searching a corpus outside a task, in the way that a task on that corpus does by default."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from tqdm import tqdm

from fv_harness.claims import Claim, PageSentence
from fv_harness.corpus.content import expand
from fv_harness.corpus.published import open_corpus
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.retrieval.retriever import Retriever, open_retriever
from fv_harness.verifiers.inputs import GIVEN_PAGE, VerifyInput, read_verify_input

if TYPE_CHECKING:
    from fv_harness.benchmarks.base import Benchmark

logger = logging.getLogger(__name__)

# How many sentences a verifier gets from a search, unless a task's fv_sentences says otherwise.
SENTENCES = 10


class TrainedSearch(NamedTuple):
    """The search whose sentences a verifier learned from. On that benchmark's corpus it is the default.

    Attributes:
        benchmark: The one whose corpus was searched, whatever the claims were; `custom` for the user's documents.
    """

    benchmark: str
    retriever: str
    sentences: int


def default_search(benchmark: "Benchmark", corpus: Corpus, trained: object) -> tuple[str, int]:
    """The retriever's name and the number of sentences, where the user has chosen neither."""
    if isinstance(trained, TrainedSearch) and trained.benchmark == benchmark_for(corpus).name:
        return trained.retriever, trained.sentences
    return benchmark.retriever, SENTENCES


def benchmark_for(corpus: Corpus) -> "Benchmark":
    """The one whose tasks evaluate on this corpus: its retriever, labels and `judges_pages` hold here too."""
    from fv_harness.benchmarks import BENCHMARKS
    from fv_harness.benchmarks.custom import Custom

    return BENCHMARKS.get(corpus.benchmark) or Custom()


def search_for(
    corpus: Corpus, name: str | None, claims: Sequence[Claim], dtype: object = "auto", trained: object = None
) -> tuple[Retriever, int]:
    """The named retriever or the default, and how many sentences it finds. It runs in float32 if the verifier does."""
    precision = "float32" if str(dtype).removeprefix("torch.") == "float32" else "auto"
    default, count = default_search(benchmark_for(corpus), corpus, trained)
    return open_retriever(name or default, corpus, claims, dtype=precision), count


def expanded(sentences: Sequence[PageSentence]) -> list[PageSentence]:
    """With a text that holds Markdown or JSON in its parts. A sentence that names its page stays as it is."""
    return [part for each in sentences for part in (expand(each) if each.ref.page == GIVEN_PAGE else [each])]


def with_evidence(
    claims: str | Sequence[str],
    evidence: Sequence[Any] | None,
    corpus: str | os.PathLike[str] | None,
    retriever: str | None = None,
    dtype: object = "auto",
    trained: TrainedSearch | None = None,
) -> VerifyInput:
    """The arguments of `verify`, checked: each claim with its given sentences, or with those found in `corpus`."""
    given = read_verify_input(claims, evidence)
    if corpus is None:
        if retriever:
            raise FvError("There is a retriever but no corpus. Give corpus= as well.")
        return replace(given, evidence=given.evidence and [expanded(own) for own in given.evidence])
    if evidence is not None:
        raise FvError("There is both evidence and a corpus. Give one of the two.")
    opened = open_corpus(os.fspath(corpus))
    numbered = [Claim(number, text) for number, text in enumerate(given.claims, 1)]
    (search, count), benchmark = search_for(opened, retriever, numbered, dtype, trained), benchmark_for(opened)
    search.search_ahead((claim, count) for claim in numbered)
    found = [search.find(claim, count) for claim in tqdm(numbered, "Searching", unit=" claims", delay=2)]
    warn_of_empty_searches(found.count([]), len(found))
    return replace(given, evidence=found, by_page=benchmark.judges_pages, labels=benchmark.labels)


def warn_of_empty_searches(empty: int, claims: int) -> None:
    """Such claims get a verdict all the same, which must not pass for one about the corpus."""
    if empty:
        logger.warning(
            "Search found nothing for %d of %d claims, which get no evidence. "
            "Our search is for English, and needs a word that the corpus holds.",
            *(empty, claims),
        )
