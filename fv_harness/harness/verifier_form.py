"""A task's claims as a verifier gets them: whole sentences or a corpus, and no prompt."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from lm_eval.api.instance import Instance

from fv_harness.claims import Claim, Prediction
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.harness.handover import Answerer
from fv_harness.harness.options import Options
from fv_harness.harness.task_data import TaskData
from fv_harness.runs.answers import question_key
from fv_harness.runs.schema import Document, Provenance
from fv_harness.verifiers.protocol import Question

logger = logging.getLogger(__name__)

# The key that marks the answer to a claim that the verifier would not take.
REFUSED = "refused"


@dataclass(kw_only=True)
class VerifierRequest(Instance):
    """A request that holds the arguments of the socket's `ask`. Neither they nor `doc` hold gold.

    Attributes:
        key: A hash of all that the verifier gets.
    """

    question: Question
    corpus: Corpus | None
    offers: dict[str, Any]
    key: str


class VerifierForm:
    """Makes the documents and requests of one task for a verifier, and reads its answers."""

    def __init__(self, task: str, data: TaskData, options: Options, verifier: Answerer) -> None:
        if options.prompt:
            raise FvError("fv_prompt is not for verifiers. Leave it out, or use --model hf.")
        self._task, self._data, self._verifier = task, data, verifier
        self._corpus = data.corpus if verifier.searches_corpus else None
        if self._corpus and options.probe:
            raise FvError(
                f"fv_probe cannot swap the evidence of a verifier that searches for itself. Use {task} without _open."
            )
        self.searches_for_itself = self._corpus is not None
        self._identity_key = verifier.identity.key
        by_statements = verifier.statements_version and data.claims[0].is_answer
        self._method: dict[str, Any] = {"statements_version": verifier.statements_version} if by_statements else {}
        self._notes = dict(self._method)
        for key in sorted(options.model_fields_set & {"budget", *(("retriever", "sentences") if self._corpus else ())}):
            reason = "gets the evidence whole" if key == "budget" else "searches for itself"
            logger.warning("fv_%s has no effect on %s, as the verifier %s.", key, task, reason)

    @property
    def provenance(self) -> Provenance:
        """The task's, less a retriever that this verifier does not use."""
        return (self._data.provenance_without_search if self._corpus else self._data.provenance).updated(**self._notes)

    def document(self, claim: Claim) -> Document:
        """Nothing is retrieved for a verifier that searches for itself."""
        return self._data.document(claim, None if self._corpus else self._data.evidence(claim))

    def request(self, claim: Claim, doc: Document, seen: dict[str, Any], metadata: Any) -> VerifierRequest:
        """`seen` holds only what a model may see. `--use_cache` goes by the request's arguments."""
        benchmark = self._data.benchmark
        offers = {"by_page": benchmark.judges_pages, "labels": dict(benchmark.labels)}
        question = Question(claim.id, claim.text, doc.evidence, claim.speaker, claim.is_answer, claim.question)
        key = question_key(question, self._corpus, **offers, **self._method)
        return VerifierRequest(
            "generate_until",
            seen,
            (claim.text, {"verifier": self._identity_key, "key": key}),
            0,
            metadata,
            question=question,
            corpus=self._corpus,
            offers=offers,
            key=key,
        )

    def review(self, answers: Sequence[str]) -> bool:
        """Notes what the answers of all processes cite, and returns whether there is predicted evidence to score."""
        fields = [json.loads(answer) for answer in answers]
        pages = [page for each in fields for page, _ in each["evidence"]]
        unknown = [page for page in pages if not self._corpus.page(page)] if self._corpus else []
        own = any(each["cites"] for each in fields), unknown, sum(REFUSED in each for each in fields)
        cites, unknowns, refused = zip(*self._verifier.gather_object(own), strict=True)
        self._notes["refused_claims"] = sum(refused)
        if unknown := [page for each in unknowns for page in each]:
            self._notes["unknown_citations"] = len(unknown)
            logger.warning(
                "%s: %d cited sentences are on pages that the corpus lacks, such as %r, and score nothing. "
                "Cite a page by its id in the corpus.",
                *(self._task, len(unknown), unknown[0]),
            )
        if not any(cites):
            self._notes["cites"] = "ranking" if self._data.corpus and not self._corpus else False
        return bool(self._notes.get("cites", True))

    def read(self, doc: Document, results: Sequence[str]) -> tuple[Prediction, bool]:
        """A result without `evidence` gets the retriever's ranking, as under `_mc`."""
        fields = json.loads(results[0])
        prediction = Prediction.from_fields(fields)
        if fields["cites"] or REFUSED in fields:
            return prediction, False
        pages = [page for page, _ in prediction.page_verdicts]
        return replace(prediction, evidence=self._data.evidence_from_ranking(doc.evidence or (), pages)), True
