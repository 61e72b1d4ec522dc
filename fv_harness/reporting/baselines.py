"""What can be scored without reading: the answers that every score stands beside."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fv_harness.benchmarks.base import Benchmark
from fv_harness.claims import Claim, Prediction, Verdict
from fv_harness.scoring.metrics import Metric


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


def baseline_metrics(benchmark: Benchmark, metrics: Mapping[str, Metric]) -> dict[str, Metric]:
    """Those of `metrics` that mean something without citations. FEVER's evidence precision would be perfect."""
    kept = {*benchmark.metrics(evidence=False), benchmark.strict_metric}
    return {key: metric for key, metric in metrics.items() if key in kept}
