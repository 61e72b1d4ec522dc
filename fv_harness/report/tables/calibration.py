"""Whether a run's probabilities mean what they say, on the benchmark's own labels."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import brier_score_loss, roc_auc_score

from fv_harness.claims import label_probabilities
from fv_harness.report.entries import Entry
from fv_harness.report.outcomes import spell
from fv_harness.report.statistics import Array
from fv_harness.report.tables.scores import count_text
from fv_harness.report.tables.table import ABSENT, Cell, Curve, Table, points

_BINS = 10
_NOTE = (
    f"Calibration error: the mean gap in points between the likeliest label's probability and its accuracy, in {_BINS} "
    "bins of equal width. Brier score: from 0 (best) to 1 with two labels, and to 2 with more. "
    "AUROC: percent, the mean over gold labels of each against the rest; chance is 50."
)


class Calibration(NamedTuple):
    """The figures of some probabilities.

    Attributes:
        auroc: `None` where all claims have one label.
        bins: The mean confidence, accuracy and number of claims of each bin that has any.
    """

    calibration_error: float
    brier: float
    auroc: float | None
    bins: list[tuple[float, float, int]]


def calibrate(shares: Array, gold: NDArray[np.int_], *, binary: bool) -> Calibration:
    """`shares` is (claims, labels), and `gold` holds each claim's label as a column of it.

    A `binary` Brier score is halved, as is the custom.
    """
    truth = np.eye(shares.shape[1], dtype=bool)[gold]
    confidence, likeliest = shares.max(axis=1), shares == shares.max(axis=1, keepdims=True)
    # A tie earns what a coin would.
    right = (likeliest & truth).sum(axis=1) / likeliest.sum(axis=1)
    place = np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], confidence)
    members = [place == number for number in np.unique(place)]
    bins = [(float(confidence[each].mean()), float(right[each].mean()), int(each.sum())) for each in members]
    error = sum(abs(sure - accuracy) * count for sure, accuracy, count in bins) / len(gold)
    brier = float(brier_score_loss(gold, shares, labels=range(shares.shape[1]), scale_by_half=binary))
    areas = [roc_auc_score(truth[:, each], shares[:, each]) for each in np.unique(gold) if not truth[:, each].all()]
    return Calibration(error, brier, fmean(areas) if areas else None, bins)


def calibration(entries: Sequence[Entry]) -> list[Table]:
    """A row and a reliability curve for each entry that has probabilities and gold labels."""
    rows, curves, records = [], [], []
    for entry in entries:
        each, labels = entry.evaluation, entry.evaluation.benchmark.labels
        if not (cases := [case for case in each.cases if case.prediction.probabilities and each.metrics]):
            continue
        shares = [label_probabilities(dict(case.prediction.probabilities), labels) for case in cases]
        gold = [list(shares[0]).index(spell(each, case.claim.label)) for case in cases]
        # A user's file of true and false claims has two labels, though a model is offered three.
        binary = len(each.provenance.labels or shares[0]) <= 2
        found = calibrate(np.array([list(row.values()) for row in shares]), np.array(gold), binary=binary)
        error, brier, auroc, bins = found
        figures = [Cell(points(error)), Cell(f"{brier:.3f}"), ABSENT if auroc is None else Cell(points(auroc))]
        rows.append([Cell(entry.label), Cell(count_text(len(cases), len(each.cases))), *figures])
        curves.append(Curve(entry.system, bins))
        records.append(entry.record(claims=len(cases), **found._asdict()))
    heads = ["Run", "Claims", "Calibration error", "Brier score", "AUROC"]
    table = Table("Calibration", heads, rows, _NOTE, narrow=True, records={"calibration": records}, curves=curves)
    return [table] if rows else []
