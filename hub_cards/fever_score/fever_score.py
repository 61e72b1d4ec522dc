"""The FEVER score as an `evaluate` metric. It needs nothing but this folder and `evaluate`."""

from collections.abc import Mapping
from numbers import Integral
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
        Either may be in FEVER's own format: {"predicted_label": ..., "predicted_evidence": [[page, line], ...]},
        and {"label": ..., "evidence": [[[annotation, evidence id, page, line], ...], ...]}.
        If FEVER's predictions hold their gold too, references can be left out.
    max_evidence: How many predicted sentences count; officially 5.
Returns:
    fever_score, acc, evidence_precision, evidence_recall and evidence_f1, as fractions.
"""
_KEYS = ("label", "evidence")


def _label(label: object) -> str:
    if str(label).upper() not in LABELS:
        raise ValueError(f"Unknown label {label!r}. Use one of: {', '.join(LABELS)}.")
    return str(label).upper()


def _refs(sentences: list[dict[str, Any]]) -> list[tuple[str, int]]:
    return [(sentence["page"], sentence["line"]) for sentence in sentences]


def _fields(record: Any, *keys: str) -> list[Any]:
    if not isinstance(record, Mapping) or any(key not in record for key in keys) or record[keys[-1]] is None:
        raise ValueError(f"A record needs {' and '.join(keys)}, but one is {str(record)[:200]}.")
    return [record[key] for key in keys]


def _sentence(entry: Any, *, gold: bool) -> dict[str, Any]:
    """Gold's nulls are kept: a set that lost them would be empty, and so be found by any prediction."""
    if isinstance(entry, Mapping):
        return {"page": entry["page"], "line": entry["line"]}
    if hasattr(entry, "__len__") and len(entry) == (4 if gold else 2):
        *_, page, line = entry
        if (isinstance(page, str) and isinstance(line, Integral)) or (gold and page is None and line is None):
            return {"page": page, "line": line}
    form = "A gold set is a list of [annotation, evidence id, page, line]" if gold else "Cite as [page, line]"
    raise ValueError(f"{entry!r} is not a sentence. {form}, with the page as text and the line as a whole number.")


def _pair(prediction: Any, reference: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """One claim's records in the form that Arrow can hold, as FEVER's lists of mixed types are not."""
    official = isinstance(prediction, Mapping) and (
        "predicted_label" in prediction or "predicted_evidence" in prediction
    )
    label, cited = _fields(prediction, *(("predicted_label", "predicted_evidence") if official else _KEYS))
    gold, gold_sets = _fields(prediction if official and reference is None else reference, *_KEYS)
    if reference and "id" in prediction and "id" in reference and str(prediction["id"]) != str(reference["id"]):
        raise ValueError(
            f"Prediction {prediction['id']} stands beside reference {reference['id']}. Put both lists in one order."
        )
    return (
        {"label": label, "evidence": [_sentence(entry, gold=False) for entry in cited]},
        {"label": gold, "evidence": [[_sentence(entry, gold=True) for entry in each] for each in gold_sets]},
    )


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

    def add_batch(self, *, predictions: Any = None, references: Any = None, **kwargs: Any) -> None:
        """Adds claims in either format. `compute` calls this."""
        references = [None] * len(predictions) if references is None else references
        if len(predictions) != len(references):
            raise ValueError(f"There are {len(predictions)} predictions for {len(references)} references.")
        pairs = list(map(_pair, predictions, references))
        super().add_batch(predictions=[ours for ours, _ in pairs], references=[gold for _, gold in pairs], **kwargs)

    def add(self, *, prediction: Any = None, reference: Any = None, **kwargs: Any) -> None:
        """Adds one claim in either format."""
        prediction, reference = _pair(kwargs.pop("predictions", prediction), kwargs.pop("references", reference))
        super().add(prediction=prediction, reference=reference, **kwargs)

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
