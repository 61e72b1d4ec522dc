"""Makes the document that a run stores about each claim."""

import itertools
from collections.abc import Callable, Sequence

from fv_harness.benchmarks.base import resolve
from fv_harness.claims import Claim, PageSentence, Prediction
from fv_harness.corpus.layout import Page
from fv_harness.runs.schema import Document, Gold

PageReader = Callable[[str], Page | None]
# Those that `answered` fills in.
ANSWER_FIELDS = {"prediction", "cited", "ranked"}


def claim_document(claim: Claim, position: int, shown: Sequence[PageSentence] | None, read: PageReader) -> Document:
    """The document of a claim that has not been answered yet."""
    gold = None
    if claim.label:
        sentences = list(resolve(itertools.chain(*claim.evidence), read))
        gold = Gold(
            label=claim.label, evidence=claim.evidence, hops=claim.hops, sentences=sentences, shortcut=claim.shortcut
        )
    return Document(
        id=claim.id,
        position=position,
        claim=claim.text,
        speaker=claim.speaker,
        question=claim.question,
        group=claim.group,
        cluster=claim.cluster,
        evidence=None if shown is None else list(shown),
        gold=gold,
    )


def answered(doc: Document, prediction: Prediction, read: PageReader, *, ranked: bool = False) -> Document:
    """The document with what was scored."""
    cited = list(resolve(prediction.evidence, read))
    return doc.model_copy(update={"prediction": prediction, "cited": cited, "ranked": ranked})
