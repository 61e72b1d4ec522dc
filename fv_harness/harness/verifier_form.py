"""A task's claims as a verifier gets them: whole sentences or a corpus, and no prompt."""

import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from lm_eval.api.instance import Instance

from fv_harness.claims import Claim, Prediction
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.harness.options import Options
from fv_harness.harness.task_data import TaskData
from fv_harness.runs.schema import Document, Provenance
from fv_harness.verifiers.protocol import Question

logger = logging.getLogger(__name__)


class VerifierRank(int):
    """A process's number, with what a task must know of the verifier before it finds any evidence.

    The rank is all that lm-eval hands from a backend to the tasks.

    Attributes:
        key: Tells this verifier from others in `--use_cache`.
        gather: Collects a value from every process.
    """

    key: str
    searches_corpus: bool
    gather: Callable[[Any], list[Any]]

    def __new__(cls, rank: int, key: str, searches_corpus: bool, gather: Callable[[Any], list[Any]]) -> Self:
        number = super().__new__(cls, rank)
        number.key, number.searches_corpus, number.gather = key, searches_corpus, gather
        return number


@dataclass(kw_only=True)
class VerifierRequest(Instance):
    """A request that holds the arguments of the socket's `ask`. Neither they nor `doc` hold gold."""

    question: Question
    corpus: Corpus | None
    offers: dict[str, Any]

    @property
    def key(self) -> str:
        """A hash of the verifier and of all that it gets."""
        return str(self.args[1]["key"])


class VerifierForm:
    """Makes the documents and requests of one task for a verifier, and reads its answers."""

    def __init__(self, task: str, data: TaskData, options: Options, verifier: VerifierRank) -> None:
        if options.prompt:
            raise FvError("fv_prompt is not for verifiers. Leave it out, or use --model hf.")
        self._task, self._data, self._verifier = task, data, verifier
        self._corpus = data.corpus if verifier.searches_corpus else None
        if self._corpus and options.probe:
            raise FvError(
                f"fv_probe cannot swap the evidence of a verifier that searches for itself. Use {task} without _open."
            )
        self.searches_for_itself = self._corpus is not None
        self._notes: dict[str, Any] = {}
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

    def request(self, doc: Document, seen: dict[str, Any], metadata: Any) -> VerifierRequest:
        """`seen` holds only what a model may see."""
        offers = {"by_page": self._data.benchmark.judges_pages, "labels": dict(self._data.benchmark.labels)}
        asked = [self._verifier.key, list(seen.values())[1:], self._corpus and self._corpus.fingerprint, offers]
        return VerifierRequest(
            "generate_until",
            seen,
            (doc.claim, {"key": hashlib.sha256(json.dumps(asked).encode()).hexdigest()}),
            0,
            metadata,
            question=Question(doc.id, doc.claim, doc.evidence, doc.speaker),
            corpus=self._corpus,
            offers=offers,
        )

    def review(self, answers: Sequence[str]) -> bool:
        """Notes what the answers of all processes cite, and returns whether there is predicted evidence to score."""
        fields = [json.loads(answer) for answer in answers]
        pages = [page for each in fields for page, _ in each["evidence"]]
        unknown = [page for page in pages if not self._corpus.page(page)] if self._corpus else []
        everywhere = self._verifier.gather((any(each["cites"] for each in fields), unknown))
        if unknown := [page for _, own in everywhere for page in own]:
            self._notes["unknown_citations"] = len(unknown)
            logger.warning(
                "%s: %d cited sentences are on pages that the corpus lacks, such as %r, and score nothing. "
                "Cite a page by its id in the corpus.",
                *(self._task, len(unknown), unknown[0]),
            )
        if not any(cites for cites, _ in everywhere):
            self._notes["cites"] = "ranking" if self._data.corpus and not self._corpus else False
        return bool(self._notes.get("cites", True))

    def read(self, doc: Document, results: Sequence[str]) -> tuple[Prediction, bool]:
        """A result without `evidence` gets the retriever's ranking, as under `_mc`."""
        fields = json.loads(results[0])
        prediction = Prediction.from_fields(fields)
        if fields["cites"]:
            return prediction, False
        pages = [page for page, _ in prediction.page_verdicts]
        return replace(prediction, evidence=self._data.evidence_from_ranking(doc.evidence or (), pages)), True
