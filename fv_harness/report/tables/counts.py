"""The tables that count claims. On the page, each count lists its claims."""

from collections import Counter
from collections.abc import Sequence
from urllib.parse import urlencode

from fv_harness.report.entries import Entry, by_baseline
from fv_harness.report.outcomes import Flip, Outcome, scores_evidence
from fv_harness.report.tables.table import Cell, Table


def _count(entry: Entry, count: int, shade: float = 0, **filters: str) -> Cell:
    link = "claims?" + urlencode({"entry": entry.key, **filters})
    return Cell(f"{count:,}", link=link if count else "", shade=shade)


def confusion(entry: Entry) -> Table:
    """Gold labels against verdicts, or the verdicts alone where there is no gold."""
    evaluation = entry.evaluation
    labels, verdicts = entry.labels, [*entry.labels, Outcome.UNANSWERED.value]
    if not evaluation.metrics:
        given = Counter(entry.verdicts)
        rows = [[Cell(verdict), _count(entry, given[verdict], verdict=verdict)] for verdict in verdicts]
        note = "The claims have no gold labels, so there are no scores."
        return Table(f"Verdicts of {entry.label}", ["Verdict", "Claims"], rows, note, narrow=True)
    pairs = Counter(zip(entry.golds, entry.verdicts, strict=True))
    rows = []
    for gold in labels:
        if total := sum(pairs[gold, verdict] for verdict in verdicts):
            shades = {verdict: (1 if verdict == gold else -1) * pairs[gold, verdict] / total for verdict in verdicts}
            cells = [_count(entry, pairs[gold, each], shades[each], gold=gold, verdict=each) for each in verdicts]
            rows.append([Cell(gold), *cells])
    note = "Rows are gold labels; columns are the run's verdicts."
    return Table(f"Confusion matrix of {entry.label}", ["Gold", *verdicts], rows, note, narrow=True)


def errors(entry: Entry) -> list[Table]:
    """The errors by cause, and by whether they cost the verdict or only the evidence."""
    evaluation = entry.evaluation
    if not evaluation.metrics:
        return []
    counts = Counter(zip(entry.outcomes, entry.right, strict=True))
    if scores_evidence(evaluation):
        causes = [Outcome.NOT_FOUND, Outcome.NOT_CITED, Outcome.NOT_COUNTED, Outcome.WRONG_VERDICT, Outcome.UNANSWERED]
        columns = {"Verdict wrong": False, "Verdict right": True}
        note = "A claim counts once: as unanswered, else by its evidence, else by its verdict."
        note += " Not counted: past the sentences that the benchmark's rule reads, or spelled otherwise."
        if all(case.ranked for case in evaluation.cases):
            causes.remove(Outcome.NOT_CITED)
            note += " The model cites nothing, so its evidence is the retriever's ranking."
        elif evaluation.task.imported:
            causes.remove(Outcome.NOT_CITED)
            note += " A file does not show what the system saw, so only what it cited counts as found."
        elif evaluation.searched_itself:
            note += " The model searched for itself, so only what it cited counts as found."
    else:
        causes, columns = [Outcome.WRONG_VERDICT, Outcome.UNANSWERED], {"Claims": False}
        note = "This task scores no evidence."
    rows = [
        [Cell(cause)]
        + [_count(entry, counts[cause, right], outcome=cause, right=str(right).lower()) for right in columns.values()]
        for cause in causes
    ]
    note += f" {counts[Outcome.CORRECT, True]:,} of {len(evaluation.cases):,} claims have no error."
    return [Table(f"Errors of {entry.label}", ["Cause", *columns], rows, note, narrow=True)]


def flips(entries: Sequence[Entry]) -> list[Table]:
    """How many verdicts differ from each entry's baseline's."""
    return [_flips(baseline, others) for baseline, others in by_baseline(entries)]


def _flips(baseline: Entry, others: Sequence[Entry]) -> Table:
    kinds = list(Flip) if baseline.evaluation.metrics else [Flip.CHANGED]
    rows = []
    for entry in others:
        counts = Counter(entry.flips)
        cells = [_count(entry, counts[kind], flip=kind) for kind in kinds]
        rows.append([Cell(entry.label), Cell(f"{(baseline.find(entry) >= 0).sum():,}"), *cells])
    note = "Fixed: only this run is right. Broken: only the baseline is right. Changed: both are wrong, differently."
    title = f"Verdicts that flipped from {baseline.label}"
    return Table(title, ["Run", "Shared claims", *kinds], rows, note if len(kinds) > 1 else "")
