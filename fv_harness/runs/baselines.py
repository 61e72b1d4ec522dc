"""What can be scored without reading: the answers that every score stands beside."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from fv_harness.benchmarks.base import Benchmark
from fv_harness.claims import Claim, Prediction, Verdict
from fv_harness.scoring.metrics import Metric, by_group, mean_scores


class BaselineScores(NamedTuple):
    """A way to answer that cites nothing, and what it scores.

    Attributes:
        key: Its name in JSON and CSV.
        rule: How it answers.
        verdicts: For the best constant, its verdict on each metric; with several parts, the first one's.
    """

    key: str
    title: str
    rule: str
    scores: Mapping[str, float]
    verdicts: Mapping[str, Verdict] = {}

    def answer(self, key: str, claim: Claim) -> Prediction:
        """What it gives a claim, to earn its score on the metric `key`."""
        return Prediction(self.verdicts[key] if self.verdicts else claim.shortcut)


def score_baselines(
    benchmark: Benchmark, metrics: Mapping[str, Metric], *parts: Sequence[Claim]
) -> list[BaselineScores]:
    """The best constant on each score, and then any known shortcut: on some claims, or as the mean of several parts.

    Only metrics that mean something without citations are kept: FEVER's evidence precision would be perfect.
    """
    keys = {*benchmark.metrics(evidence=False), benchmark.strict_metric}
    kept, found = {key: metric for key, metric in metrics.items() if key in keys}, []
    for each in zip(*(_baselines(benchmark, kept, claims) for claims in parts), strict=False):
        rule = each[0].rule if len({baseline.rule for baseline in each}) == 1 else "each part's own"
        found.append(each[0]._replace(rule=rule, scores=mean_scores([baseline.scores for baseline in each])))
    return found


def _baselines(benchmark: Benchmark, metrics: Mapping[str, Metric], claims: Sequence[Claim]) -> list[BaselineScores]:
    # Claims with the same gold score alike, so each kind is tallied once.
    golds = Counter((claim.label, claim.evidence, claim.hops, claim.shortcut) for claim in claims)
    kinds = [(Claim(0, "", label, sets, hops, shortcut=short), n) for (label, sets, hops, short), n in golds.items()]

    def scores(answer: Callable[[Claim], Verdict | None]) -> dict[str, float]:
        pairs = [(claim, Prediction(answer(claim)), count) for claim, count in kinds]
        return {
            key: metric.aggregate([[count * n for n in metric.tally(claim, given)] for claim, given, count in pairs])
            for key, metric in metrics.items()
        }

    labels = benchmark.labels
    counts = {
        name: sum(n for claim, n in kinds if claim.label and labels[claim.label] == name) for name in labels.values()
    }
    # Constants that tie on a score are taken in this order.
    order = sorted(labels, key=lambda each: (-counts[labels[each]], each != Verdict.NOT_ENOUGH_INFO))
    constants = {verdict: scores(lambda _, verdict=verdict: verdict) for verdict in order}  # type: ignore[misc]
    best = {key: max(order, key=lambda verdict: constants[verdict][key]) for key in metrics}
    rule = _constant_rule(benchmark, metrics, best, labels[order[0]])
    found = [
        BaselineScores("commonest_label", "Best constant", rule, {key: constants[best[key]][key] for key in best}, best)
    ]
    if all(claim.shortcut for claim, _ in kinds):
        found.append(BaselineScores("shortcut", "Shortcut", benchmark.shortcut, scores(lambda claim: claim.shortcut)))
    return found


def _constant_rule(benchmark: Benchmark, metrics: Mapping[str, Metric], best: Mapping[str, Verdict], usual: str) -> str:
    titles = by_group((benchmark.labels[verdict], metrics[key].title) for key, verdict in best.items())
    others = [f"for {', '.join(each)}: always {label}" for label, each in titles.items() if label != usual]
    return "; ".join([f"always {usual}", *others])
