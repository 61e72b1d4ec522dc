"""Fits the numbers of fv_harness/texts/risk.py on the training answers that ragtruth_check.py saved.

python scripts/measure/ragtruth_fit.py train.jsonl
"""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ragtruth_check import is_marked, read_rows
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve

from fv_harness.errors import exit_status
from fv_harness.texts.risk import Logistic, answer_features, claim_features

# A copy of the training split may lack clean answers, so each task is weighted to this share of unsupported ones.
_UNSUPPORTED = 0.25


def _fit(features: Sequence[Sequence[float]], gold: Sequence[bool], weights: Sequence[float] | None = None) -> Logistic:
    model = LogisticRegression(C=100).fit(features, gold, weights)
    return Logistic(round(float(model.intercept_[0]), 3), tuple(round(float(each), 3) for each in model.coef_[0]))


def _run(path: Path) -> None:
    answers = [(row, own) for row in read_rows(path) if (own := [s for s in row["statements"] if "claim" in s])]
    claims = [(claim_features(claim), is_marked(row, claim)) for row, own in answers for claim in own]
    doubt = _fit([features for features, _ in claims], [marked for _, marked in claims])
    kinds = [(row["task"], row["unsupported"]) for row, _ in answers]
    counts, gold = Counter(kinds), [unsupported for _, unsupported in kinds]
    weights = [
        (_UNSUPPORTED if label else 1 - _UNSUPPORTED) * (counts[task, True] + counts[task, False]) / counts[task, label]
        for task, label in kinds
    ]
    features = [answer_features([doubt(claim_features(claim)) for claim in own]) for _, own in answers]
    risk = _fit(features, gold, weights)
    precision, recall, _ = precision_recall_curve(gold, [risk(each) for each in features], sample_weight=weights)
    best = np.max(2 * precision * recall / np.maximum(precision + recall, 1e-9))
    # For calibrated chances, the best threshold is half the best F1, which varies less than the place of that peak.
    print(f"DOUBT = {doubt}\nRISK = {risk}\nFLAGGED_FROM = {best / 2:.2f}")


def main() -> int:
    """Returns the exit status."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checked", type=Path)
    args = parser.parse_args()
    return exit_status(parser.prog, lambda: _run(args.checked))


if __name__ == "__main__":
    sys.exit(main())
