"""Against SciPy, which here resamples the claims themselves and computes each score on its own."""

import numpy as np
import pytest
from scipy import stats

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import THREE_VERDICTS, Claim, Prediction
from fv_harness.report.statistics import by_cluster, compare, estimate
from fv_harness.scoring.metrics import HOVER_METRICS

METRICS = BENCHMARKS["fever"].metrics()
VERDICTS = [*THREE_VERDICTS, None]
RNG = np.random.default_rng(1)
GOLD = RNG.choice(3, 300, p=[0.6, 0.3, 0.1])
OURS, THEIRS = (np.where(RNG.random(300) < skill, GOLD, RNG.integers(4, size=300)) for skill in (0.66, 0.6))


def tallies(key, predicted, gold=GOLD):
    pairs = zip(gold, predicted, strict=True)
    return [METRICS[key].tally(Claim(0, "", VERDICTS[g]), Prediction(VERDICTS[p])) for g, p in pairs]


def macro_f1(gold, predicted, axis=-1):
    hits = [((gold == k) & (predicted == k)).sum(axis) for k in range(3)]
    return sum(2 * hits[k] / ((gold == k).sum(axis) + (predicted == k).sum(axis)) for k in range(3)) / 3


def bootstrap(data, statistic, paired=True):
    return stats.bootstrap(data, statistic, paired=paired, method="percentile", rng=0).confidence_interval


def test_a_share_has_wilsons_interval():
    hits = int((OURS == GOLD).sum())
    wilson = stats.binomtest(hits, 300).proportion_ci(method="wilson")
    assert estimate(METRICS["acc"], tallies("acc", OURS)) == pytest.approx((hits / 300, *wilson))
    for unit in ((1, 1), (4, 4)):
        assert estimate(METRICS["acc"], [unit] * 10) == pytest.approx((1, 0.7225, 1), abs=1e-4)


def test_macro_f1_has_scipys_bootstrap_interval():
    value, *interval = estimate(METRICS["macro_f1"], tallies("macro_f1", OURS))
    assert value == pytest.approx(macro_f1(GOLD, OURS))
    assert interval == pytest.approx(bootstrap((GOLD, OURS), macro_f1), abs=0.004)


def test_a_mean_of_tasks_is_resampled_within_each_task():
    small, large = np.random.default_rng(2).integers(5, size=40) / 4, np.random.default_rng(3).random(400) / 2
    value, *interval = estimate(HOVER_METRICS["fact_f1"], *([(each, 1) for each in task] for task in (small, large)))
    expected = bootstrap((small, large), lambda a, b, axis: (a.mean(axis) + b.mean(axis)) / 2, paired=False)
    assert value == pytest.approx((small.mean() + large.mean()) / 2)
    assert interval == pytest.approx(expected, abs=0.004)


def test_a_difference_in_accuracy_has_mcnemars_exact_p_value():
    ours, theirs = OURS == GOLD, THEIRS == GOLD
    (value, *interval), p = compare(METRICS["acc"], (tallies("acc", OURS), tallies("acc", THEIRS)))
    fewer = min((ours & ~theirs).sum(), (theirs & ~ours).sum())
    assert p == pytest.approx(2 * stats.binom.cdf(fewer, (ours != theirs).sum(), 0.5))
    assert value == pytest.approx(ours.mean() - theirs.mean())
    assert interval == pytest.approx(bootstrap((ours * 1.0 - theirs,), np.mean), abs=0.005)


def test_a_difference_in_macro_f1_agrees_with_scipys_permutation_test():
    def difference(ours, theirs, gold=GOLD, axis=-1):
        return macro_f1(gold, ours, axis) - macro_f1(gold, theirs, axis)

    (value, *interval), p = compare(METRICS["macro_f1"], (tallies("macro_f1", OURS), tallies("macro_f1", THEIRS)))
    expected = stats.permutation_test((OURS, THEIRS), difference, permutation_type="samples", rng=0)
    assert value == pytest.approx(expected.statistic)
    assert 0.02 < expected.pvalue < 0.9
    assert p == pytest.approx(expected.pvalue, abs=0.02)
    assert interval == pytest.approx(bootstrap((OURS, THEIRS, GOLD), difference), abs=0.005)


def test_clusters_are_resampled_and_swapped_whole():
    rng = np.random.default_rng(4)
    sizes = rng.integers(1, 9, 60)
    ours, theirs = (rng.binomial(sizes, rng.beta(skill, 0.4, 60)) for skill in (0.8, 0.55))

    def units(hits):
        claims = [(str(c), (int(n < hits[c]), 1)) for c, size in enumerate(sizes) for n in range(size)]
        return by_cluster(sorted(claims, key=lambda claim: claim[1]))

    def gap(ours, theirs, sizes=sizes, axis=-1):
        return (ours - theirs).sum(axis) / sizes.sum(axis)

    assert estimate(METRICS["acc"], units(ours))[1:] == pytest.approx(
        bootstrap((ours, 0 * ours, sizes), gap), abs=0.006
    )
    pair = [[(hit, size) for hit, size in zip(hits, sizes, strict=True)] for hits in (ours, theirs)]
    (_, *interval), p = compare(METRICS["acc"], pair)
    assert interval == pytest.approx(bootstrap((ours, theirs, sizes), gap), abs=0.008)
    expected = stats.permutation_test((ours, theirs), gap, permutation_type="samples", rng=0).pvalue
    assert 0.02 < expected < 0.9
    assert p == pytest.approx(expected, abs=0.02)


def test_a_difference_of_means_weighs_each_part_alike():
    def gap(ours, theirs, axis=-1):
        return ((ours - theirs)[..., :30].mean(axis) + (ours - theirs)[..., 30:].mean(axis)) / 2

    parts = [(tallies("acc", OURS)[part], tallies("acc", THEIRS)[part]) for part in (slice(30), slice(30, None))]
    (value, *_), p = compare(METRICS["acc"], *parts)
    hits = (OURS == GOLD) * 1.0, (THEIRS == GOLD) * 1.0
    expected = stats.permutation_test(hits, gap, permutation_type="samples", rng=0)
    assert (value, p) == (pytest.approx(expected.statistic), pytest.approx(expected.pvalue, abs=0.02))


@pytest.mark.parametrize("key", ["acc", "macro_f1"])
@pytest.mark.parametrize("count", [1, 300])
def test_equal_answers_differ_by_nothing(key, count):
    same = tallies(key, OURS)[:count]
    assert compare(METRICS[key], (same, same)) == ((0, 0, 0), 1)


def test_the_same_answers_give_the_same_interval_in_any_order():
    forward = tallies("macro_f1", OURS)
    assert estimate(METRICS["macro_f1"], forward) == estimate(METRICS["macro_f1"], forward[::-1])
