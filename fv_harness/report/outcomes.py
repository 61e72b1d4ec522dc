"""Why each claim was got wrong, and how its answer differs from another run's."""

from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from unicodedata import normalize

from fv_harness.claims import Claim, Prediction, SentenceRef, Verdict
from fv_harness.runs.run import Case, Evaluation


class Outcome(StrEnum):
    """A claim has the first of these that applies.

    Evidence is not found if too little gold was shown; of a system that searches for itself, and of a file of
    predictions, only what it cited counts as found. It is listed but not counted if it stands past what the rule reads,
    such as FEVER's first five, or is spelled otherwise.
    """

    UNANSWERED = "Unanswered"
    NOT_FOUND = "Evidence not found"
    NOT_CITED = "Evidence found but not cited"
    NOT_COUNTED = "Evidence listed but not counted"
    WRONG_VERDICT = "Wrong verdict"
    CORRECT = "Correct"


class Flip(StrEnum):
    """How a verdict differs from the baseline's."""

    FIXED = "Fixed"
    BROKEN = "Broken"
    CHANGED = "Changed"


def fold(refs: Iterable[SentenceRef]) -> set[SentenceRef]:
    """The references in one Unicode form."""
    return {SentenceRef(normalize("NFC", page), line) for page, line in refs}


def spell(evaluation: Evaluation, verdicts: Iterable[Verdict | None]) -> list[str]:
    """Verdicts as the benchmark's labels."""
    labels: dict[Verdict | None, str] = dict([*evaluation.benchmark.labels.items(), (None, Outcome.UNANSWERED.value)])
    return [labels[verdict] for verdict in verdicts]


def scores_evidence(evaluation: Evaluation) -> bool:
    """Whether the task has evidence metrics."""
    return any(key in evaluation.metrics for key in evaluation.benchmark.evidence_metrics)


def outcome(evaluation: Evaluation, case: Case, *, right: bool) -> Outcome:
    """The outcome of a labelled claim, whose verdict may be `right`. Evidence is judged by the benchmark's rule."""
    claim, cited = case.claim, case.prediction.evidence
    if case.prediction.verdict is None:
        return Outcome.UNANSWERED
    if claim.evidence and scores_evidence(evaluation) and not _suffices(evaluation, claim, cited):
        if not _holds_enough(evaluation, claim, (*cited, *(case.shown or ()))):
            return Outcome.NOT_FOUND
        if case.ranked or _holds_enough(evaluation, claim, cited):
            return Outcome.NOT_COUNTED
        # An answer of not enough information has nothing to cite, so there the verdict is the mistake.
        if cited or case.prediction.verdict != Verdict.NOT_ENOUGH_INFO or right:
            return Outcome.NOT_CITED
    return Outcome.CORRECT if right else Outcome.WRONG_VERDICT


def is_counted(evaluation: Evaluation, case: Case, ref: SentenceRef) -> bool:
    """Whether the benchmark's rule takes this gold sentence from the predicted evidence."""
    return _suffices(evaluation, replace(case.claim, evidence=((ref,),)), case.prediction.evidence)


def _holds_enough(evaluation: Evaluation, claim: Claim, refs: Iterable[SentenceRef]) -> bool:
    """Whether the best choice among these sentences would satisfy the rule."""
    at_hand = fold(refs)
    return any(
        fold(gold) <= at_hand or _suffices(evaluation, claim, tuple(ref for ref in gold if fold([ref]) <= at_hand))
        for gold in claim.evidence
    )


def _suffices(evaluation: Evaluation, claim: Claim, cited: tuple[SentenceRef, ...]) -> bool:
    if key := evaluation.benchmark.strict_metric:
        return evaluation.metrics[key].tally(claim, Prediction(claim.label, cited))[0] > 0
    return any(set(refs) <= set(cited) for refs in claim.evidence)


def flip(*, ours: bool, theirs: bool) -> Flip:
    """Of two different verdicts, from whether each is right."""
    return Flip.FIXED if ours else Flip.BROKEN if theirs else Flip.CHANGED
