"""What a run stores about each claim, in the document that `--log_samples` writes."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from fv_harness.benchmarks.base import resolve
from fv_harness.claims import Claim, PageSentence, Prediction, SentenceRef, sentence_fields
from fv_harness.corpus.layout import Page

# The form of `provenance` and of the documents. Format 2 has probabilities, and says who searched.
LOG_FORMAT = 2
# `provenance.retriever`, where the system searched for itself.
OWN_RETRIEVAL = "own"
# A probe's one figure, in place of all metrics: the share of verdicts that are the gold for the claim's own evidence.
PROBE_KEY = "probe_same_as_gold"
# Sent as the stop string, since some servers refuse an empty list. A real one would also end a model's thinking.
NO_STOP = "<|fv_never|>"

Doc = dict[str, Any]
PageReader = Callable[[str], Page | None]


def claim_document(claim: Claim, position: int, shown: Sequence[PageSentence] | None, read: PageReader) -> Doc:
    """The document of a claim that has not been answered yet.

    Args:
        position: The claim's place in its file.
        shown: The sentences that the system gets; `None` when it is asked closed book or searches for itself.
    """
    gold = {
        "label": claim.label and claim.label.value,
        "evidence": claim.evidence,
        "hops": claim.hops,
        "sentences": [sentence_fields(sentence) for sentence in resolve(itertools.chain(*claim.evidence), read)],
    } | ({"shortcut": claim.shortcut.value} if claim.shortcut else {})
    return {
        "id": claim.id,
        "position": position,
        "claim": claim.text,
        "speaker": claim.speaker,
        "group": claim.group,
        "cluster": claim.cluster,
        "evidence": None if shown is None else [sentence_fields(sentence) for sentence in shown],
        "shortened": 0,
        "left_out": 0,
        "gold": gold if claim.label else None,
    }


def add_prediction(doc: Doc, prediction: Prediction, read: PageReader) -> None:
    """Stores what was scored, with the text of those cited sentences that exist."""
    doc["prediction"] = asdict(prediction)
    doc["cited"] = [sentence_fields(sentence) for sentence in resolve(prediction.evidence, read)]


def shown_sentences(doc: Doc) -> tuple[PageSentence, ...]:
    """The sentences that the system got."""
    shown = doc["evidence"] or ()
    return tuple(PageSentence(SentenceRef(s["page"], s["line"]), s["title"], s["text"], "chosen" in s) for s in shown)
