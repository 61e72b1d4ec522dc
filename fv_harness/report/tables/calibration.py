"""Whether a run's probabilities mean what they say, on the benchmark's own labels.

The calibration error is that of the likeliest label, in ten equal bins. AUROC is the mean of each label's against the
rest. Ties and other unanswered claims are left out. The baseline gives every claim the shares of the gold labels.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import brier_score_loss, roc_auc_score

from fv_harness.report.entries import Entry
from fv_harness.report.outcomes import Outcome
from fv_harness.report.statistics import Array
from fv_harness.report.tables.scores import count_text
from fv_harness.report.tables.table import ABSENT, Cell, Curve, Table, points

_BINS = 10
_TIE = 1e-9
_NOTE = (
    f"Calibration error: the mean gap in points between the likeliest label's probability and its accuracy, in {_BINS} "
    "bins of equal width. Brier score: from 0 (best) to 1 with two labels, and to 2 with more. "
    "AUROC: percent, the mean over gold labels of each against the rest; chance is 50. Left out: ties for the "
    "likeliest label, and other unanswered claims. The baseline gives every claim the shares of the gold labels."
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
    confidence, right = shares.max(axis=1), shares.argmax(axis=1) == gold
    place = np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], confidence)
    members = [place == number for number in np.unique(place)]
    bins = [(float(confidence[each].mean()), float(right[each].mean()), int(each.sum())) for each in members]
    error = sum(abs(sure - accuracy) * count for sure, accuracy, count in bins) / len(gold)
    brier = float(brier_score_loss(gold, shares, labels=range(shares.shape[1]), scale_by_half=binary))
    areas = [roc_auc_score(truth[:, each], shares[:, each]) for each in np.unique(gold) if not truth[:, each].all()]
    return Calibration(error, brier, fmean(areas) if areas else None, bins)


def calibration(entries: Sequence[Entry]) -> list[Table]:
    """A row and a reliability curve for each entry that has probabilities and gold labels, above the baseline."""
    # Rows with the same gold labels stand together, above the baseline on those.
    blocks: dict[tuple[int, ...], list[list[Cell]]] = {}
    baselines, curves, records = {}, [], []
    for entry in entries:
        each = entry.evaluation
        if not each.metrics or not (given := ~np.isnan(entry.shares[:, 0])).any():
            continue
        *_, second, first = np.sort(entry.shares).T
        kept = given & (first - second > _TIE) & (np.array(entry.verdicts) != Outcome.UNANSWERED)
        gold = np.array(list(map(entry.labels.index, entry.golds)))[kept]
        counts, left_out = np.bincount(gold, minlength=len(entry.labels)), int((given & ~kept).sum())
        lead = [Cell(entry.label), Cell(count_text(len(gold), len(kept))), Cell(f"{left_out:,}")]
        block, fields = blocks.setdefault(tuple(counts), []), {"claims": len(gold), "left_out": left_out}
        if not kept.any():
            block.append([*lead, *[ABSENT] * 3])
            records.append(entry.record(**fields, calibration_error=None, brier=None, auroc=None, bins=[]))
            continue
        # A user's file of true and false claims has two labels, though a model is offered three.
        binary = len(each.provenance.labels or entry.labels) <= 2
        found = calibrate(entry.shares[kept], gold, binary=binary)
        brier = float(1 - ((counts / len(gold)) ** 2).sum()) / (2 if binary else 1)
        baselines[tuple(counts)] = Calibration(0, brier, None if found.auroc is None else 0.5, [])
        block.append([*lead, *_figures(found)])
        curves.append(Curve(entry.system, found.bins))
        records.append(entry.record(**fields, **found._asdict(), baseline_brier=brier))
    for key, baseline in baselines.items():
        cells = [Cell("Baseline"), Cell(f"{sum(key):,}"), ABSENT, *_figures(baseline)]
        blocks[key].append([replace(cell, style="quiet") for cell in cells])
    rows = [row for block in blocks.values() for row in block]
    heads = ["Run", "Claims", "Left out", "Calibration error", "Brier score", "AUROC"]
    table = Table("Calibration", heads, rows, _NOTE, narrow=True, records={"calibration": records}, curves=curves)
    return [table] if rows else []


def _figures(found: Calibration) -> list[Cell]:
    auroc = ABSENT if found.auroc is None else Cell(points(found.auroc))
    return [Cell(points(found.calibration_error)), Cell(f"{found.brier:.3f}"), auroc]
