"""Verifying claims against a corpus outside a task, where no option names a retriever."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tqdm import tqdm

from fv_harness.claims import Claim, PageSentence
from fv_harness.corpus.published import open_corpus
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.retrieval.retriever import open_retriever
from fv_harness.verifiers.inputs import VerifyInput, read_verify_input

logger = logging.getLogger(__name__)

_RETRIEVER = "multihop"
_SENTENCES = 10


def search_evidence(corpus: Corpus, claims: Sequence[str]) -> list[list[PageSentence]]:
    """The sentences to show for each claim."""
    retriever = open_retriever(_RETRIEVER, corpus)
    retriever.search_ahead((Claim("", claim), _SENTENCES) for claim in claims)
    found = [retriever(claim, _SENTENCES) for claim in tqdm(claims, "Searching", unit=" claims", delay=2)]
    warn_of_empty_searches(found.count([]), len(found))
    return found


def with_evidence(
    claims: str | Sequence[str], evidence: Sequence[Any] | None, corpus: str | os.PathLike[str] | None
) -> VerifyInput:
    """The arguments of `verify`, checked: each claim with its given sentences, or with those found in `corpus`."""
    given = read_verify_input(claims, evidence)
    if corpus is None:
        return given
    if evidence is not None:
        raise FvError("There is both evidence and a corpus. Give one of the two.")
    return replace(given, evidence=search_evidence(open_corpus(os.fspath(corpus)), given.claims))


def warn_of_empty_searches(empty: int, claims: int) -> None:
    """Such claims get a verdict all the same, which must not pass for one about the corpus."""
    if empty:
        logger.warning(
            "Search found nothing for %d of %d claims, which get no evidence. "
            "Our search is for English, and needs a word that the corpus holds.",
            *(empty, claims),
        )
