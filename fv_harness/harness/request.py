"""What a backend gets from our generating tasks."""

from dataclasses import dataclass
from pathlib import Path

from lm_eval.api.instance import Instance

from fv_harness.claims import Sentence


@dataclass
class VerificationRequest(Instance):
    """An ordinary request that also holds the prompt's parts. Neither they nor `doc` hold gold.

    Attributes:
        evidence: The sentences that the prompt numbers; `None` when closed book.
        corpus: In the open settings, the corpus in which a backend may search for itself.
        two_way: Whether the benchmark has one label for REFUTES and NOT ENOUGH INFO.
    """

    claim: str = ""
    evidence: tuple[Sentence, ...] | None = None
    corpus: Path | None = None
    two_way: bool = False
