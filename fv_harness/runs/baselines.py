"""What can be scored without reading: the answers that every score stands beside."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fv_harness.benchmarks.base import Benchmark
from fv_harness.claims import Claim, Prediction, Verdict
from fv_harness.scoring.metrics import Metric, mean_scores, score


class Baseline(NamedTuple):
    """Answers to some claims, in their order, that cite nothing.

    Attributes:
        key: Its name in JSON and CSV.
        rule: How it answers.
    """

    key: str
    title: str
    rule: str
    predictions: Sequence[Prediction]


def always(benchmark: Benchmark, verdict: Verdict, count: int) -> Baseline:
    """One verdict for every claim."""
    rule = f"always {benchmark.labels[verdict]}"
    return Baseline("commonest_label", "Commonest label", rule, [Prediction(verdict)] * count)


def baselines(benchmark: Benchmark, claims: Sequence[Claim]) -> list[Baseline]:
    """The commonest label among these very claims, and then the benchmark's known shortcut, if it has one."""
    labels = benchmark.labels
    counts = Counter(labels[claim.label] for claim in claims if claim.label)
    # Of labels that tie, the one that needs no evidence is the hardest to beat.
    verdict = max(labels, key=lambda each: (counts[labels[each]], each == Verdict.NOT_ENOUGH_INFO))
    found = [always(benchmark, verdict, len(claims))]
    if all(claim.shortcut for claim in claims):
        found.append(Baseline("shortcut", "Shortcut", benchmark.shortcut, [Prediction(c.shortcut) for c in claims]))
    return found


class BaselineScores(NamedTuple):
    """A baseline's name, and what it scores."""

    key: str
    title: str
    rule: str
    scores: Mapping[str, float]


def score_baselines(
    benchmark: Benchmark, metrics: Mapping[str, Metric], *parts: Sequence[Claim]
) -> list[BaselineScores]:
    """Each baseline's scores on some claims, or their mean over several parts.

    Only metrics that mean something without citations are kept: FEVER's evidence precision would be perfect.
    """
    keys = {*benchmark.metrics(evidence=False), benchmark.strict_metric}
    kept, found = {key: metric for key, metric in metrics.items() if key in keys}, []
    for each in zip(*(baselines(benchmark, claims) for claims in parts), strict=True):
        scores = [score(kept, claims, baseline.predictions) for claims, baseline in zip(parts, each, strict=True)]
        rule = each[0].rule if len({baseline.rule for baseline in each}) == 1 else "each part's own"
        found.append(BaselineScores(each[0].key, each[0].title, rule, mean_scores(scores)))
    return found
