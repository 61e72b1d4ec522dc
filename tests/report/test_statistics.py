"""Against SciPy, which here resamples the claims themselves and computes each score on its own; and by simulation."""

import numpy as np
import pytest
from scipy import stats

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import THREE_VERDICTS, Claim, Prediction
from fv_harness.report import guessing
from fv_harness.report.guessing import against_chance, within_parts
from fv_harness.report.statistics import Sampling, codes, compare, estimate
from fv_harness.scoring.metrics import HOVER_METRICS
from scripts.measure import error_rates

METRICS = BENCHMARKS["fever"].metrics()
VERDICTS = [*THREE_VERDICTS, None]
RNG = np.random.default_rng(1)
GOLD = RNG.choice(3, 300, p=[0.6, 0.3, 0.1])
OURS, THEIRS = (np.where(RNG.random(300) < skill, GOLD, RNG.integers(4, size=300)) for skill in (0.66, 0.6))


def tallies(key, predicted, gold=GOLD):
    pairs = zip(gold, predicted, strict=True)
    return [np.array([METRICS[key].tally(Claim(0, "", VERDICTS[g]), Prediction(VERDICTS[p])) for g, p in pairs], float)]


def means(values):
    return [np.column_stack([values, np.ones(len(values))])]


def sample(*sizes):
    """Independent claims, in parts of these sizes."""
    return Sampling(np.arange(sum(sizes)), np.repeat(np.arange(len(sizes)), sizes))


def clusters(sizes):
    return Sampling(np.repeat(np.arange(len(sizes)), sizes), np.zeros(sum(sizes), int))


def macro_f1(gold, predicted, axis=-1):
    hits = [((gold == k) & (predicted == k)).sum(axis) for k in range(3)]
    return sum(2 * hits[k] / ((gold == k).sum(axis) + (predicted == k).sum(axis)) for k in range(3)) / 3


def bootstrap(data, statistic, paired=True):
    return stats.bootstrap(data, statistic, paired=paired, n_resamples=3000, rng=0).confidence_interval


@pytest.mark.parametrize("hits", [0, 1, 200, 300])
def test_a_share_has_wilsons_interval(hits):
    wilson = stats.binomtest(hits, 300).proportion_ci(method="wilson")
    assert estimate(METRICS["acc"], means(np.arange(300) < hits), sample(300)) == pytest.approx((hits / 300, *wilson))


def test_macro_f1_has_an_interval_like_scipys_bootstrap():
    value, *interval = estimate(METRICS["macro_f1"], tallies("macro_f1", OURS), sample(300))
    assert value == pytest.approx(macro_f1(GOLD, OURS))
    assert interval == pytest.approx(bootstrap((GOLD, OURS), macro_f1), abs=0.008)


def test_a_mean_of_tasks_weighs_each_alike():
    small, large = np.random.default_rng(2).integers(5, size=40) / 4, np.random.default_rng(3).random(400) / 2
    value, *interval = estimate(HOVER_METRICS["fact_f1"], means(np.r_[small, large]), sample(40, 400))
    expected = bootstrap((small, large), lambda a, b, axis: (a.mean(axis) + b.mean(axis)) / 2, paired=False)
    assert value == pytest.approx((small.mean() + large.mean()) / 2)
    assert interval == pytest.approx(tuple(expected), abs=0.009)


@pytest.mark.parametrize("claims", [12, 300])
def test_a_difference_in_accuracy_has_mcnemars_exact_p_value_and_an_interval_that_agrees(claims):
    for fixed, broken in ((a, b) for a in range(13) for b in range(13 - a) if a + b):
        change = np.r_[[1] * fixed, [-1] * broken, [0] * (claims - fixed - broken)]
        (value, low, high), p = compare(METRICS["acc"], means(change > 0), means(change < 0), sample(claims))
        assert p == pytest.approx(stats.binomtest(fixed, fixed + broken).pvalue)
        assert -1 <= low <= value <= high <= 1 and (p < 0.05) == (low > 0 or high < 0)


def test_a_difference_of_means_is_tested_like_scipys_paired_t_test():
    ours, theirs = np.random.default_rng(5).random((2, 400)) * [[1], [0.92]]
    (_, *interval), p = compare(HOVER_METRICS["fact_f1"], means(ours), means(theirs), sample(400))
    expected = stats.ttest_rel(ours, theirs)
    assert 0.01 < expected.pvalue < 0.9
    assert (p, *interval) == pytest.approx((expected.pvalue, *expected.confidence_interval()), abs=0.003)


@pytest.mark.parametrize(("key", "score"), [("macro_f1", macro_f1), ("acc", lambda a, b, axis: (a == b).mean(axis))])
def test_a_difference_has_an_interval_like_scipys_bootstrap(key, score):
    def difference(ours, theirs, gold, axis=-1):
        return score(gold, ours, axis) - score(gold, theirs, axis)

    (value, *interval), _ = compare(METRICS[key], tallies(key, OURS), tallies(key, THEIRS), sample(300))
    assert value == pytest.approx(difference(OURS, THEIRS, GOLD))
    assert interval == pytest.approx(bootstrap((OURS, THEIRS, GOLD), difference), abs=0.008)


def test_a_cluster_is_one_unit():
    rng = np.random.default_rng(4)
    sizes = rng.integers(1, 9, 200)
    ours, theirs = (rng.binomial(sizes, rng.beta(skill, 0.4, 200)) for skill in (0.8, 0.55))

    def claims(hits):
        return means([n < right for right, size in zip(hits, sizes, strict=True) for n in range(size)])

    def gap(ours, theirs, sizes, axis=-1):
        return (ours - theirs).sum(axis) / sizes.sum(axis)

    alone = estimate(METRICS["acc"], claims(ours), clusters(sizes))
    assert alone[1:] == pytest.approx(bootstrap((ours, 0 * ours, sizes), gap), abs=0.005)
    (_, *interval), _ = compare(METRICS["acc"], claims(ours), claims(theirs), clusters(sizes))
    assert interval == pytest.approx(bootstrap((ours, theirs, sizes), gap), abs=0.007)


@pytest.mark.parametrize("key", ["acc", "balanced_acc", "macro_f1"])
@pytest.mark.parametrize("claims", [sample(1), sample(20), sample(1, 1, 18), clusters([4] * 5), clusters([20])])
def test_a_small_sample_never_claims_certainty(key, claims):
    count = len(claims.units)
    perfect = tallies(key, GOLD[:count], GOLD[:count])
    value, low, high = estimate(METRICS[key], perfect, claims)
    assert low < 0.95 and value == high == 1
    (value, low, high), p = compare(METRICS[key], perfect, perfect, claims)
    assert low < -0.02 and high > 0.02 and (value, p) == (0, 1)


def test_seeds_with_equal_scores_leave_the_interval_of_the_claims():
    repeats = [means(np.roll(np.arange(20) < 14, shift))[0] for shift in (0, 7, 13)]
    value, low, high = estimate(METRICS["acc"], repeats, sample(20))
    assert value == pytest.approx(0.7) and 0.48 < low < 0.66 and 0.74 < high < 0.86


def test_guessing_is_tested_like_scipys_permutation_test():
    def balanced_accuracy(verdicts, axis=-1):
        hits = sum(((k == GOLD) & (verdicts == k)).sum(axis) / (k == GOLD).sum() for k in range(3))
        return abs(hits - (verdicts < 3).mean(axis)) / 3

    rng = np.random.default_rng(6)
    weak = np.where(rng.random(300) < 0.06, GOLD, rng.integers(4, size=300))
    options = {"permutation_type": "pairings", "alternative": "greater", "rng": 0}
    expected = stats.permutation_test((weak,), balanced_accuracy, **options).pvalue
    assert 0.01 < expected < 0.9
    assert against_chance(GOLD, weak, np.arange(300)).p_value == pytest.approx(expected, abs=0.02)
    assert against_chance(GOLD, 0 * GOLD, np.arange(300)) == (False, 1)
    assert not against_chance(GOLD % 2, 1 - GOLD % 2, np.arange(300)).beaten


@pytest.mark.parametrize("count", [20, 600])
def test_contrastive_sets_that_all_list_their_labels_alike_can_be_answered_better_than_by_guessing(count):
    gold, units = np.tile([0, 1, 1, 0], count), np.repeat(np.arange(count), 4)
    assert against_chance(gold, gold, units) == (True, pytest.approx(0, abs=0.001))
    by_claim_alone = np.repeat(np.random.default_rng(0).integers(2, size=2 * count), 2)
    assert against_chance(gold, by_claim_alone, units) == (False, pytest.approx(1, abs=0.001))


@pytest.mark.parametrize("small", [100, 600])
def test_one_large_cluster_does_not_hide_what_the_small_ones_show(small):
    units = clusters([2 * small] + [1] * small).units
    gold = np.arange(len(units)) % 2
    assert against_chance(gold, gold, units) == (True, pytest.approx(0, abs=0.001))
    wrong_in_the_large = np.where(units == 0, 1 - gold, gold)
    assert against_chance(gold, wrong_in_the_large, units) == (False, 1)


@pytest.mark.parametrize("size", [2, 50])
def test_guesses_that_know_only_the_part_are_told_from_chance_within_parts_in_one_trial_of_twenty(size):
    rng, parts = np.random.default_rng(0), np.arange(100).reshape(-1, size)
    shares = np.repeat(np.resize([0.3, 0.8], len(parts)), size)
    trials = (rng.binomial(1, shares, (2, 100)) for _ in range(TRIALS))
    assert 0.02 <= np.mean([within_parts(*each, np.arange(100), parts).p_value < 0.05 for each in trials]) <= 0.085


def test_claims_without_a_cluster_are_each_a_unit():
    assert codes(["a", None, "a", None, "b"]).tolist() == [0, 1, 0, 2, 3]


# With 400 trials, a true rate of 5% gives 2% to 8.5% in all but 3 of 1,000 draws.
TRIALS = 400


@pytest.mark.parametrize(
    ("world", "key"),
    [
        ("300 claims", "acc"),
        ("300 claims, labels 80/15/5", "macro_f1"),
        ("100 claims, labels 85/15", "balanced_acc"),
        ("40 claims", "evidence_f1"),
        ("100 clusters of 1 to 12", "fever_score"),
        ("100 clusters of 1 to 12, labels 85/15", "macro_f1"),
        ("mean of 5 groups of 60", "abstract_rationalized_f1"),
        ("3 seeds, 300 claims", "acc"),
    ],
)
def test_equal_scores_are_called_different_in_one_trial_of_twenty(world, key):
    rates = error_rates.scores(error_rates.WORLDS[world], key, TRIALS)
    assert 0.02 <= rates["rejected"] <= 0.085
    assert 0.915 <= rates["score covered"] <= 0.985 and 0.915 <= rates["difference covered"] <= 0.985
    assert rates["disagreed"] == 0


@pytest.mark.parametrize("world", ["60 claims, labels 80/15/5", "100 clusters of 1 to 12", "600 clusters of 4"])
def test_guesses_are_told_from_chance_in_one_trial_of_twenty(world, monkeypatch):
    monkeypatch.setattr(guessing, "PERMUTATIONS", 500)
    assert 0.02 <= error_rates.guesses(error_rates.WORLDS[world], TRIALS) <= 0.085
