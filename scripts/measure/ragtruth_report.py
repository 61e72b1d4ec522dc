"""Scores the answers that ragtruth_check.py saved. Brackets hold 95% intervals, from resampling the sources.

python scripts/measure/ragtruth_report.py checked.jsonl
"""

import argparse
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ragtruth_check import is_marked, read_rows
from sklearn.metrics import brier_score_loss, roc_auc_score

from fv_harness.claims import Verdict
from fv_harness.errors import exit_status
from fv_harness.scoring.metrics import by_group
from fv_harness.scoring.overlap import f1, overlap, precision, recall
from fv_harness.texts.risk import FLAGGED_FROM

_RESAMPLES = 2000
_BINS = (0, 0.1, 0.2, 0.3, 0.5, 0.7, 1.001)

Row = dict[str, Any]


def _is_flagged(statement: Row) -> bool:
    return "claim" in statement and statement["verdict"] != Verdict.SUPPORTS


def _table(pairs: Iterable[tuple[bool, bool]]) -> Sequence[float]:
    """From (flagged, unsupported): right flags, flags, unsupported ones, and all."""
    counted = [(flag and gold, flag, gold, 1) for flag, gold in pairs]
    return list(np.reshape(counted, (-1, 4)).sum(axis=0))


def _answer(row: Row, threshold: float = FLAGGED_FROM) -> Sequence[float]:
    return _table([(row["risk"] >= threshold, row["unsupported"])])


def _statements(row: Row, *, skipped: bool = True) -> Sequence[float]:
    return _table((_is_flagged(each), is_marked(row, each)) for each in row["statements"] if skipped or "claim" in each)


def _characters(row: Row, *, of_any: bool = False) -> Sequence[float]:
    """The flagged statements of a flagged answer, or of any."""
    own = row["statements"] if of_any or row["risk"] >= FLAGGED_FROM else []
    flagged = [(each["start"], each["end"]) for each in own if _is_flagged(each)]
    return (*overlap(*({n for span in spans for n in range(*span)} for spans in (flagged, row["spans"]))), 0)


def _false_alarms(right: Any, flags: Any, gold: Any, count: Any) -> Any:
    return (flags - right) / (count - gold)


def _balanced(right: Any, flags: Any, gold: Any, count: Any) -> Any:
    return (right / gold + 1 - _false_alarms(right, flags, gold, count)) / 2


def _of_counts(ratio: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *sums: ratio(*sums[:3])


_OF_ANSWERS = {
    "F1": (_answer, _of_counts(f1)),
    "Precision": (_answer, _of_counts(precision)),
    "Recall": (_answer, _of_counts(recall)),
    "Balanced accuracy": (_answer, _balanced),
    "Clean answers flagged": (_answer, _false_alarms),
    "F1 of flagging everything": (partial(_answer, threshold=0), _of_counts(f1)),
}
_OF_SPANS = {
    "Statements: balanced accuracy": (_statements, _balanced),
    "Statements: unsupported ones flagged": (_statements, _of_counts(recall)),
    "Statements: true ones flagged": (_statements, _false_alarms),
    "Statements: true ones flagged, less the skipped": (partial(_statements, skipped=False), _false_alarms),
    "Span F1, in flagged answers": (_characters, _of_counts(f1)),
    "Span F1, in all answers": (partial(_characters, of_any=True), _of_counts(f1)),
}


def _report(name: str, rows: Sequence[Row]) -> None:
    sources = by_group((row["source"], row) for row in rows).values()
    claims = sum("claim" in each for row in rows for each in row["statements"])
    seconds = np.mean([row["seconds"] for row in rows])
    print(
        f"\n{name}: {len(rows)} answers of {len(sources)} sources, {claims} claims, {seconds:.2f} CPU seconds an answer"
    )
    draws = np.random.default_rng(0).multinomial(len(sources), [1 / len(sources)] * len(sources), _RESAMPLES)
    measures: dict[str, Any] = _OF_ANSWERS | (_OF_SPANS if rows[0]["spans"] is not None else {})
    for title, (tally, ratio) in measures.items():
        sums = np.array([np.sum(list(map(tally, own)), axis=0) for own in sources], float)
        low, high = 100 * np.nanpercentile(ratio(*(draws @ sums).T), (2.5, 97.5))
        print(f"  {title}: {100 * ratio(*sums.sum(axis=0)):.1f} ({low:.1f} to {high:.1f})")
    gold, risks = (np.array([row[key] for row in rows]) for key in ("unsupported", "risk"))
    bins = np.digitize(risks, _BINS)
    error = sum(abs((risks - gold)[bins == each].sum()) for each in set(bins)) / len(rows)
    print(
        f"  Risk: mean {risks.mean():.3f} where {gold.mean():.3f} are unsupported, "
        f"AUROC {roc_auc_score(gold, risks):.3f}, "
        f"Brier {brier_score_loss(gold, risks):.3f} (the best constant: {gold.var():.3f}), "
        f"calibration error {error:.3f}"
    )
    for each in sorted(set(bins)):
        own = bins == each
        print(f"    From {_BINS[each - 1]}: {own.sum()} at {risks[own].mean():.2f}, truly {gold[own].mean():.2f}")


def _run(path: Path) -> None:
    tasks = by_group((row["task"], row) for row in read_rows(path))
    for name, rows in tasks.items():
        _report(name, rows)
    if tasks.keys() >= {"QA", "Summary"}:
        _report("QA and Summary", tasks["QA"] + tasks["Summary"])


def main() -> int:
    """Returns the exit status."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checked", type=Path)
    args = parser.parse_args()
    return exit_status(parser.prog, lambda: _run(args.checked))


if __name__ == "__main__":
    sys.exit(main())
