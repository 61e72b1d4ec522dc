"""The rules of SciFact's leaderboard evaluator (Wadden et al. 2020)."""

from typing import NamedTuple

from fv_harness.claims import Claim, Prediction, Verdict
from fv_harness.scoring.overlap import Counts

_RATIONALE_CAP = 3


class SciFactCounts(NamedTuple):
    """One claim's counts for each of the four micro-averaged metrics."""

    abstract_label_only: Counts
    abstract_rationalized: Counts
    sentence_selection: Counts
    sentence_label: Counts


def judged_abstracts(prediction: Prediction) -> dict[str, Verdict]:
    """The abstracts that a prediction says support or contradict the claim."""
    verdicts = prediction.page_verdicts or [(ref.page, prediction.verdict) for ref in prediction.evidence]
    return {page: verdict for page, verdict in verdicts if verdict and verdict != Verdict.NOT_ENOUGH_INFO}


def count(claim: Claim, prediction: Prediction) -> SciFactCounts:
    """Counts one claim, each of whose gold sets is a rationale in one abstract."""
    judged = judged_abstracts(prediction)
    labelled = rationalized = selected = selected_and_labelled = cited = 0
    for page, verdict in judged.items():
        sentences = [ref for ref in prediction.evidence if ref.page == page]
        cited += len(sentences)
        rationales = [set(rationale) for rationale in claim.evidence if rationale[0].page == page]
        whole = {ref for rationale in rationales if rationale <= set(sentences) for ref in rationale}
        selected += len(whole)
        if rationales and verdict == claim.label:
            cap = max(_RATIONALE_CAP, min(map(len, rationales)))
            labelled += 1
            rationalized += any(rationale <= set(sentences[:cap]) for rationale in rationales)
            selected_and_labelled += len(whole)
    gold_abstracts = len({rationale[0].page for rationale in claim.evidence})
    gold_sentences = sum(map(len, claim.evidence))
    return SciFactCounts(
        Counts(labelled, len(judged), gold_abstracts),
        Counts(rationalized, len(judged), gold_abstracts),
        Counts(selected, cited, gold_sentences),
        Counts(selected_and_labelled, cited, gold_sentences),
    )
