"""FEVER's official rules (Thorne et al. 2018).

This file imports nothing of ours, because it is also part of the `fever_score` metric.
"""

from collections.abc import Sequence
from typing import NamedTuple

NOT_ENOUGH_INFO = "NOT ENOUGH INFO"
LABELS = ("SUPPORTS", "REFUTES", NOT_ENOUGH_INFO)
MAX_EVIDENCE = 5

Ref = tuple[str, int]


class EvidenceTally(NamedTuple):
    """One claim's share of the evidence metrics, or the sum of many claims' shares."""

    verifiable: float
    precision: float
    recall: float


def tally_evidence(
    gold_label: str, gold_sets: Sequence[Sequence[Ref]], predicted: Sequence[Ref], max_evidence: int = MAX_EVIDENCE
) -> EvidenceTally:
    """Precision counts repeats and is 1 for no prediction; recall needs a whole gold set."""
    if gold_label == NOT_ENOUGH_INFO:
        return EvidenceTally(0, 0, 0)
    counted = predicted[:max_evidence]
    gold = {ref for gold_set in gold_sets for ref in gold_set}
    precision = sum(ref in gold for ref in counted) / len(counted) if counted else 1.0
    return EvidenceTally(1, precision, float(not gold or _has_whole_set(gold_sets, counted)))


def is_strictly_correct(
    gold_label: str,
    gold_sets: Sequence[Sequence[Ref]],
    label: str | None,
    predicted: Sequence[Ref],
    max_evidence: int = MAX_EVIDENCE,
) -> bool:
    """One claim's FEVER score: the right label and, where there is evidence, a whole gold set."""
    return label == gold_label and (label == NOT_ENOUGH_INFO or _has_whole_set(gold_sets, predicted[:max_evidence]))


def _has_whole_set(gold_sets: Sequence[Sequence[Ref]], predicted: Sequence[Ref]) -> bool:
    return any(set(gold_set) <= set(predicted) for gold_set in gold_sets)


def evidence_precision(verifiable: float, precision: float, _recall: float) -> float:
    """The mean over verifiable claims, from a summed `EvidenceTally`; officially 1 without any."""
    return (precision + (verifiable == 0)) / (verifiable + (verifiable == 0))


def evidence_recall(verifiable: float, _precision: float, recall: float) -> float:
    """The mean over verifiable claims, from a summed `EvidenceTally`; officially 0 without any."""
    return recall / (verifiable + (verifiable == 0))


def evidence_f1(*tally: float) -> float:
    """The harmonic mean of the two means; 0 where the official scorer would divide by zero."""
    precision, recall = evidence_precision(*tally), evidence_recall(*tally)
    return 2 * precision * recall / (precision + recall + (precision + recall == 0))
