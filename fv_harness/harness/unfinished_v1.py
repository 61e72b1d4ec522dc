"""Takes over the answers that release 0.1 left unfinished: `unfinished/*-v1.jsonl`, lines of [key, answer]."""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from fv_harness._util.files import cache_dir
from fv_harness.claims import sentence_fields
from fv_harness.harness.verifier_form import VerifierRequest
from fv_harness.models.identity import Identity
from fv_harness.runs.answers import Answers
from fv_harness.verifiers.identify import loaded_with
from fv_harness.verifiers.protocol import Question, Verifier

logger = logging.getLogger(__name__)


def name_in_v1(verifier: Verifier, identity: Identity, target: str | bool, arguments: Mapping[str, Any]) -> str:
    """All that version 1 knew of a verifier.

    Args:
        target: With `arguments`, what the backend was given.
    """
    known = [identity.label, loaded_with(verifier)]
    if "verifier" in loaded_with(verifier):
        kind = f"{type(verifier).__module__}:{type(verifier).__qualname__}"
        known = [f"the verifier {kind}", {"verifier": kind}]
    return json.dumps([known, target, arguments], default=str)


def take_over(answers: Answers, requests: Sequence[VerifierRequest], name: str) -> None:
    """Adds those that the verifier of this name gave to `requests`, and removes each file that holds no others."""
    if not (files := sorted((cache_dir() / "unfinished").glob("*-v1.jsonl"))):
        return
    taken = 0
    keys = {_key(name, request, page): request for request in requests for page in (None, str(request.question.id))}
    for file in files:
        stored: dict[str, str] = {}
        with suppress(FileNotFoundError):  # Another process may have taken it.
            for line in file.read_bytes().splitlines():
                with suppress(ValueError):  # A kill may have left half a line.
                    stored.update([json.loads(line)])
        for key in stored.keys() & keys.keys():
            answers.add(keys[key].key, _on_todays_pages(stored[key], keys[key].question))
            taken += 1
        if stored.keys() <= keys.keys():
            file.unlink(missing_ok=True)
    if taken:
        logger.warning(
            "Going on from %d answers that an earlier release left. It knew a verifier by its class or its path alone: "
            "if they may be another's, run again without resume.",
            taken,
        )


def _key(verifier: str, request: VerifierRequest, page: str | None) -> str:
    """`page` is what the evidence's page was called then, if that was not today's name but the claim's id."""
    question, corpus = request.question, request.corpus
    sentences = [sentence_fields(each) | {"page": page or each.ref.page} for each in question.evidence or ()]
    evidence = None if question.evidence is None else sentences
    offers: Mapping[str, Any] = {key: request.offers[key] for key in ("by_page", "labels")}
    asked = [verifier, [question.claim, question.speaker, evidence], corpus and corpus.fingerprint, offers]
    return hashlib.sha256(json.dumps(asked).encode()).hexdigest()


def _on_todays_pages(answer: str, question: Question) -> str:
    fields, pages = json.loads(answer), {sentence.ref.page for sentence in question.evidence or ()}
    if len(pages) == 1:
        for key in ("evidence", "page_verdicts"):
            fields[key] = [[*pages, rest] for _, rest in fields[key]]
    return json.dumps(fields, ensure_ascii=False)
