"""Whether verdicts have more to do with the gold labels than chance would give them."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats

from fv_harness.report.statistics import SIGNIFICANT, Array, Codes

PERMUTATIONS = 9999

_SEED = 0
_TIE = 1e-9
# Permuting clusters costs time for every claim, so it is done a fifth as often. Past this many clusters, the permuted
# statistic is as good as normal.
_MOST_CLUSTERS = 500
_AT_ONCE = 100


class Chance(NamedTuple):
    """Whether the balanced accuracy is above what chance gives, and the two-sided p-value of its distance from that."""

    above: bool
    p_value: float

    @property
    def beaten(self) -> bool:
        """Whether the verdicts beat guessing."""
        return self.above and self.p_value < SIGNIFICANT


def against_chance(gold: Codes, verdicts: Codes, units: Codes) -> Chance:
    """Holds verdicts against the same ones dealt out at random. With two labels and no clusters, it is Fisher's test.

    Args:
        verdicts: Numbered like `gold`. No answer is a verdict that is never gold.
        units: Each claim's cluster, numbered from 0.
    """
    table = np.zeros((size := max(gold.max(), verdicts.max()) + 1, size), int)
    np.add.at(table, (gold, verdicts), 1)
    of_gold, given = table.sum(axis=1), table.sum(axis=0)
    if np.count_nonzero(of_gold) < 2 or np.count_nonzero(given) < 2:
        return Chance(above=False, p_value=1.0)
    # What a claim with each gold label and verdict adds to the balanced accuracy, beyond chance. Sums are what count.
    hit, present = np.eye(size), of_gold > 0
    credit = (hit[:, present] / of_gold[present] - 1 / len(gold)) @ (hit - given / len(gold))[:, present].T
    rng, total = np.random.default_rng(_SEED), float((table * credit).sum())
    if units.max() + 1 < len(gold):
        return Chance(total > _TIE, _across_clusters(credit, gold, verdicts, units, rng))
    kept = np.ix_(present, given > 0)
    table, credit = table[kept], credit[kept]
    if table.shape == (2, 2):
        return Chance(total > _TIE, float(stats.fisher_exact(table).pvalue))
    permuted = stats.random_table(table.sum(axis=1), table.sum(axis=0)).rvs(PERMUTATIONS, random_state=rng)
    return Chance(total > _TIE, _share_as_far((permuted * credit).sum(axis=(1, 2)), total))


def _across_clusters(credit: Array, gold: Codes, verdicts: Codes, units: Codes, rng: np.random.Generator) -> float:
    """Each cluster's verdicts move together, in a new order, since contrastive sets list their labels alike.

    The statistic is divided by its standard error, which keeps the test right where clusters differ in size, or where
    the order within them matters (Chung and Romano 2013).
    """
    order, clusters = np.argsort(units, kind="stable"), units.max() + 1
    gold, verdicts, units = gold[order], verdicts[order], units[order]
    starts = np.searchsorted(units, np.arange(clusters))
    # Where a rare label is never hit, the sums alone would understate the error. So it is at least independent claims'.
    counts = [np.bincount(each, minlength=len(credit)) for each in (gold, verdicts)]
    least = max(float(np.sqrt(counts[0] @ credit**2 @ counts[1] / len(gold))), _TIE)

    def statistic(dealt: Codes) -> Array:
        sums = np.add.reduceat(credit[gold, dealt], starts, axis=-1)
        return np.asarray(sums.sum(axis=-1) / np.maximum(np.linalg.norm(sums, axis=-1), least))

    def deal() -> Codes:
        places = rng.permuted(np.tile(np.arange(clusters), (_AT_ONCE, 1)), axis=1)
        return verdicts[np.argsort(places[:, units] + rng.random((_AT_ONCE, len(units))))]

    observed = float(statistic(verdicts))
    if clusters > _MOST_CLUSTERS:
        return float(2 * special.ndtr(-abs(observed)))
    return _share_as_far(np.concatenate([statistic(deal()) for _ in range(0, PERMUTATIONS // 5, _AT_ONCE)]), observed)


def _share_as_far(permuted: Array, observed: float) -> float:
    return (int(np.count_nonzero(abs(permuted) >= abs(observed) - _TIE)) + 1) / (len(permuted) + 1)
