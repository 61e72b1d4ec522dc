"""Each benchmark's metrics, in the one form that the tasks, `fv score` and reports all use."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from fv_harness.claims import Claim, Prediction, Verdict
from fv_harness.scoring import fever, hover, scifact
from fv_harness.scoring.overlap import Counts, f1, overlap, precision, recall

Tally = Sequence[float]


def _mean(total: float, claims: float) -> float:
    return total / claims


@dataclass(frozen=True)
class Metric:
    """A few numbers from each claim, and the function that turns their sums into the score."""

    tally: Callable[[Claim, Prediction], Tally]
    from_sums: Callable[..., float] = _mean

    @property
    def is_mean(self) -> bool:
        """Whether the score is the plain mean of each tally's first number."""
        return self.from_sums is _mean

    def aggregate(self, tallies: Sequence[Tally]) -> float:
        """The score of the claims that gave these tallies."""
        return self.from_sums(*map(math.fsum, zip(*tallies, strict=True)))


def score(
    metrics: Mapping[str, Metric], claims: Sequence[Claim], predictions: Sequence[Prediction]
) -> dict[str, float]:
    """Every metric, for predictions in the order of their claims."""
    pairs = list(zip(claims, predictions, strict=True))
    return {key: metric.aggregate([metric.tally(*pair) for pair in pairs]) for key, metric in metrics.items()}


def _mean_of(value: Callable[[Claim, Prediction], float]) -> Metric:
    return Metric(lambda claim, prediction: (float(value(claim, prediction)), 1))


def label_metrics(labels: Mapping[Verdict, str], classes: Sequence[str] = ()) -> dict[str, Metric]:
    """Accuracy, macro-F1 and the unanswered share, comparing verdicts as `labels` spells them.

    Args:
        classes: The spellings that macro-F1 averages over, if not all.
    """
    classes = list(dict.fromkeys(classes or labels.values()))

    def spell(verdict: Verdict | None) -> str | None:
        return None if verdict is None else labels[verdict]

    def by_class(claim: Claim, prediction: Prediction) -> Tally:
        gold, predicted = spell(claim.label), spell(prediction.verdict)
        return [int(n) for name in classes for n in (gold == predicted == name, predicted == name, gold == name)]

    return {
        "acc": _mean_of(lambda claim, prediction: spell(claim.label) == spell(prediction.verdict)),
        "macro_f1": Metric(by_class, _macro_f1),
        "unanswered": _mean_of(lambda _, prediction: prediction.verdict is None),
    }


def _macro_f1(*sums: float) -> float:
    """As in scikit-learn, a class that is neither gold nor predicted is left out."""
    classes = [Counts(*sums[start : start + 3]) for start in range(0, len(sums), 3)]
    scores = [f1(*counts) for counts in classes if counts.predicted or counts.gold]
    return math.fsum(scores) / len(scores)


def _fever_tally(claim: Claim, prediction: Prediction) -> Tally:
    return fever.tally_evidence(str(claim.label), claim.evidence, prediction.evidence)


def _fever_score(claim: Claim, prediction: Prediction) -> bool:
    return fever.is_strictly_correct(str(claim.label), claim.evidence, prediction.verdict, prediction.evidence)


FEVER_METRICS = {
    "fever_score": _mean_of(_fever_score),
    "evidence_precision": Metric(_fever_tally, fever.evidence_precision),
    "evidence_recall": Metric(_fever_tally, fever.evidence_recall),
    "evidence_f1": Metric(_fever_tally, fever.evidence_f1),
}


def _hover_score(claim: Claim, prediction: Prediction) -> bool:
    if prediction.verdict is None or (prediction.verdict == Verdict.SUPPORTS) != (claim.label == Verdict.SUPPORTS):
        return False
    assert claim.hops is not None
    return hover.covers_gold_pages(claim.evidence[0], prediction.evidence, claim.hops)


def _fact_f1(claim: Claim, prediction: Prediction) -> float:
    return f1(*hover.count_facts(claim.evidence[0], prediction.evidence))


HOVER_METRICS = {
    "hover_score": _mean_of(_hover_score),
    "fact_em": _mean_of(lambda claim, prediction: _fact_f1(claim, prediction) == 1),
    "fact_f1": _mean_of(_fact_f1),
}


def _scifact_metric(position: int, from_sums: Callable[..., float]) -> Metric:
    return Metric(lambda claim, prediction: scifact.count(claim, prediction)[position], from_sums)


SCIFACT_METRICS = {f"{name}_f1": _scifact_metric(i, f1) for i, name in enumerate(scifact.SciFactCounts._fields)}
SCIFACT_DETAILS = {
    f"{name}_{ratio.__name__}": _scifact_metric(i, ratio)
    for i, name in enumerate(scifact.SciFactCounts._fields)
    for ratio in (precision, recall)
}


def _best_chain(ratio: Callable[..., float]) -> Metric:
    """Our own rule: each claim is held against the gold chain that gives it the highest F1."""

    def value(claim: Claim, prediction: Prediction) -> float:
        chains = [overlap(set(prediction.evidence), set(chain)) for chain in claim.evidence]
        return ratio(*max(chains, key=lambda counts: (f1(*counts), counts.correct), default=Counts(0, 0, 0)))

    return _mean_of(value)


POLITIFACT_METRICS = {f"evidence_{ratio.__name__}": _best_chain(ratio) for ratio in (precision, recall, f1)}
