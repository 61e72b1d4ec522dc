"""The FEVER score as an `evaluate` metric. It needs nothing but this folder and `evaluate`."""

from typing import Any

import datasets
import evaluate

# evaluate reads imports line by line, and wants one a line.
from .fever_rules import LABELS
from .fever_rules import MAX_EVIDENCE
from .fever_rules import evidence_f1
from .fever_rules import evidence_precision
from .fever_rules import evidence_recall
from .fever_rules import is_strictly_correct
from .fever_rules import tally_evidence

_DESCRIPTION = "The official scores of FEVER (Thorne et al. 2018): label accuracy, FEVER score and evidence F1."
_INPUTS = """
Args:
    predictions: For each claim, {"label": ..., "evidence": [{"page": ..., "line": ...}, ...]}, best first.
        A label of None counts as wrong.
    references: For each claim in the same order, {"label": ..., "evidence": [gold set, ...]}, where a
        gold set is a list of {"page": ..., "line": ...}.
    max_evidence: How many predicted sentences count; officially 5.
Returns:
    fever_score, acc, evidence_precision, evidence_recall and evidence_f1, as fractions.
"""


def _label(label: object) -> str:
    if str(label).upper() not in LABELS:
        raise ValueError(f"Unknown label {label!r}. Use one of: {', '.join(LABELS)}.")
    return str(label).upper()


def _refs(sentences: list[dict[str, Any]]) -> list[tuple[str, int]]:
    return [(sentence["page"], sentence["line"]) for sentence in sentences]


class FeverScore(evaluate.Metric):
    """Pairs predictions with references by position."""

    def _info(self) -> evaluate.MetricInfo:
        label = datasets.Value("string")
        sentence = {"page": datasets.Value("string"), "line": datasets.Value("int64")}
        features = {
            "predictions": {"label": label, "evidence": [sentence]},
            "references": {"label": label, "evidence": [[sentence]]},
        }
        return evaluate.MetricInfo(
            description=_DESCRIPTION,
            citation="Thorne, Vlachos, Christodoulopoulos and Mittal. FEVER. NAACL 2018.",
            inputs_description=_INPUTS,
            features=datasets.Features(features),
        )

    def _compute(
        self, predictions: list[dict[str, Any]], references: list[dict[str, Any]], max_evidence: int = MAX_EVIDENCE
    ) -> dict[str, float]:
        if not references or max_evidence < 1:
            raise ValueError("Give at least one claim, and a max_evidence of at least 1.")
        right = strictly_right = 0
        tallies = []
        for prediction, reference in zip(predictions, references, strict=True):
            gold, gold_sets = _label(reference["label"]), [_refs(gold_set) for gold_set in reference["evidence"]]
            label = None if prediction["label"] is None else _label(prediction["label"])
            evidence = _refs(prediction["evidence"])
            right += label == gold
            strictly_right += is_strictly_correct(gold, gold_sets, label, evidence, max_evidence)
            tallies.append(tally_evidence(gold, gold_sets, evidence, max_evidence))
        sums = [sum(column) for column in zip(*tallies, strict=True)]
        return {
            "fever_score": strictly_right / len(references),
            "acc": right / len(references),
            "evidence_precision": evidence_precision(*sums),
            "evidence_recall": evidence_recall(*sums),
            "evidence_f1": evidence_f1(*sums),
        }
