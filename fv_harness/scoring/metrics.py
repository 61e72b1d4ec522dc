"""Each benchmark's metrics, in the one form that the tasks, `fv score` and reports all use."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import TypeVar

from fv_harness.claims import Claim, Prediction, Verdict
from fv_harness.scoring import fever, hover, scifact
from fv_harness.scoring.overlap import Counts, f1, overlap, precision, recall

Tally = Sequence[float]
T = TypeVar("T")

MEAN_OF_GROUPS = "mean of groups"
# Stands for the group of claims that have none, in a file where others have.
NO_GROUP = "no group"


def _mean(total: float, claims: float) -> float:
    return total / claims


_EXTREMES: dict[Callable[..., float], tuple[Tally, Tally]] = {
    _mean: ((1, 1), (0, 1)),
    precision: (Counts(1, 1, 1), Counts(0, 1, 0)),
    **dict.fromkeys((recall, f1), (Counts(1, 1, 1), Counts(0, 0, 1))),
    **dict.fromkeys(
        (fever.evidence_precision, fever.evidence_recall, fever.evidence_f1),
        (fever.EvidenceTally(1, 1, 1), fever.EvidenceTally(1, 0, 0)),
    ),
}


@dataclass(frozen=True)
class Metric:
    """A few numbers from each claim, and the function that turns their sums into a score from 0 to 1.

    Attributes:
        from_sums: Plain arithmetic with no branches, since a report gives it an array for each sum.
        classes: The `extremes` of each class, for a score that weighs several apart.
    """

    tally: Callable[[Claim, Prediction], Tally]
    from_sums: Callable[..., float] = _mean
    title: str = field(kw_only=True)
    classes: Sequence[tuple[Tally, Tally]] = field(default=(), kw_only=True)

    @property
    def extremes(self) -> Sequence[tuple[Tally, Tally]]:
        """The tallies of a wholly right claim and of a wholly wrong one, which an interval allows for."""
        return self.classes or [_EXTREMES[self.from_sums]]

    @property
    def is_mean(self) -> bool:
        """Whether the score is the plain mean of each tally's first number."""
        return self.from_sums is _mean

    def aggregate(self, tallies: Sequence[Tally]) -> float:
        """The score of the claims that gave these tallies."""
        return self.from_sums(*map(math.fsum, zip(*tallies, strict=True)))

    def aggregate_groups(self, tallies: Iterable[tuple[str | None, Tally]]) -> dict[str, float]:
        """The score of each group, from each claim's group and tally."""
        return {group: self.aggregate(members) for group, members in by_group(tallies).items()}


def by_group(items: Iterable[tuple[str | None, T]]) -> dict[str, list[T]]:
    """The items of each group, in the order of the groups' names."""
    groups = defaultdict(list)
    for group, item in items:
        groups[group or NO_GROUP].append(item)
    return dict(sorted(groups.items()))


def mean_scores(parts: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Each metric's unweighted mean over several parts."""
    return {key: fmean(scores[key] for scores in parts) for key in parts[0]}


def score(
    metrics: Mapping[str, Metric], claims: Sequence[Claim], predictions: Sequence[Prediction]
) -> dict[str, float]:
    """Every metric, for predictions in the order of their claims."""
    pairs = list(zip(claims, predictions, strict=True))
    return {key: metric.aggregate([metric.tally(*pair) for pair in pairs]) for key, metric in metrics.items()}


def group_key(key: str, group: str) -> str:
    """A metric's key for one group. lm-eval takes a comma for the key's end."""
    return f"{key}[{group.replace(',', '%2C')}]"


def score_groups(
    metrics: Mapping[str, Metric], claims: Sequence[Claim], predictions: Sequence[Prediction]
) -> dict[str, float]:
    """Any groups' scores and their mean, under the keys that lm-eval prints: `acc[real]`, `acc[mean of groups]`."""
    scores: dict[str, float] = {}
    pairs = list(zip(claims, predictions, strict=True))
    for key, metric in metrics.items() if any(claim.group for claim in claims) else ():
        values = metric.aggregate_groups((claim.group, metric.tally(claim, each)) for claim, each in pairs)
        values[MEAN_OF_GROUPS] = fmean(values.values())
        scores |= {group_key(key, group): value for group, value in values.items()}
    return scores


def _mean_of(title: str, value: Callable[[Claim, Prediction], float]) -> Metric:
    return Metric(lambda claim, prediction: (float(value(claim, prediction)), 1), title=title)


def label_metrics(
    labels: Mapping[Verdict, str], classes: Sequence[str] = (), *, gold_only: bool = False
) -> dict[str, Metric]:
    """Accuracy, balanced accuracy, macro-F1 and the unanswered share, comparing verdicts as `labels` spells them.

    Args:
        classes: The spellings that macro-F1 averages over, if not all.
        gold_only: Leaves out of macro-F1 a class that is predicted and never gold.
    """
    classes = list(dict.fromkeys(classes or labels.values()))
    spelled: dict[Verdict | None, str | None] = dict([*labels.items(), (None, None)])

    def counts(gold: str | None, predicted: str | None) -> Tally:
        return tuple(int(n) for name in classes for n in (gold == predicted == name, predicted == name, gold == name))

    table = {(gold, given): counts(spelled[gold], spelled[given]) for gold in spelled for given in spelled}
    extremes = [(counts(name, name), counts(name, None)) for name in classes]

    def by_class(claim: Claim, prediction: Prediction) -> Tally:
        return table[claim.label, prediction.verdict]

    def over_classes(title: str, ratio: Callable[..., float], *, gold_only: bool) -> Metric:
        return Metric(by_class, partial(_mean_over_classes, ratio, gold_only), title=title, classes=extremes)

    return {
        "acc": _mean_of("Accuracy", lambda claim, prediction: spelled[claim.label] == spelled[prediction.verdict]),
        "balanced_acc": over_classes("Balanced accuracy", recall, gold_only=True),
        "macro_f1": over_classes("Macro-F1", f1, gold_only=gold_only),
        "unanswered": _mean_of("Unanswered", lambda _, prediction: prediction.verdict is None),
    }


def _mean_over_classes(ratio: Callable[..., float], gold_only: bool, *sums: float) -> float:
    """`sums` holds each class's `Counts`. As in scikit-learn, a class neither gold nor predicted is left out."""
    classes = list(zip(sums[::3], sums[1::3], sums[2::3], strict=True))
    present = sum((gold if gold_only else gold + predicted) > 0 for _, predicted, gold in classes)
    return sum(ratio(*counts) for counts in classes) / (present + (present == 0))


def _fever_tally(claim: Claim, prediction: Prediction) -> Tally:
    return fever.tally_evidence(str(claim.label), claim.evidence, prediction.evidence)


def _fever_score(claim: Claim, prediction: Prediction) -> bool:
    return fever.is_strictly_correct(str(claim.label), claim.evidence, prediction.verdict, prediction.evidence)


FEVER_METRICS = {
    "fever_score": _mean_of("FEVER score", _fever_score),
    "evidence_precision": Metric(_fever_tally, fever.evidence_precision, title="Evidence precision"),
    "evidence_recall": Metric(_fever_tally, fever.evidence_recall, title="Evidence recall"),
    "evidence_f1": Metric(_fever_tally, fever.evidence_f1, title="Evidence F1"),
}


def _hover_score(claim: Claim, prediction: Prediction) -> bool:
    if prediction.verdict is None or (prediction.verdict == Verdict.SUPPORTS) != (claim.label == Verdict.SUPPORTS):
        return False
    assert claim.hops is not None
    return hover.covers_gold_pages(claim.evidence[0], prediction.evidence, claim.hops)


def _fact_f1(claim: Claim, prediction: Prediction) -> float:
    return f1(*hover.count_facts(claim.evidence[0], prediction.evidence))


HOVER_METRICS = {
    "hover_score": _mean_of("HoVer score", _hover_score),
    "fact_em": _mean_of("Fact EM", lambda claim, prediction: _fact_f1(claim, prediction) == 1),
    "fact_f1": _mean_of("Fact F1", _fact_f1),
}


_RATIO_TITLES: dict[Callable[..., float], str] = {precision: "precision", recall: "recall", f1: "F1"}
_SCIFACT_TITLES = ("Abstract label-only", "Abstract rationalized", "Sentence selection", "Sentence label")


def _scifact_metric(position: int, ratio: Callable[..., float]) -> Metric:
    title = f"{_SCIFACT_TITLES[position]} {_RATIO_TITLES[ratio]}"
    return Metric(lambda claim, prediction: scifact.count(claim, prediction)[position], ratio, title=title)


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

    return _mean_of(f"Evidence {_RATIO_TITLES[ratio]}", value)


POLITIFACT_METRICS = {f"evidence_{ratio.__name__}": _best_chain(ratio) for ratio in (precision, recall, f1)}
