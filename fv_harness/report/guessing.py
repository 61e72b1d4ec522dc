"""Whether verdicts have more to do with the gold labels than chance would give them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from fv_harness.report.statistics import SIGNIFICANT, Array, Codes

PERMUTATIONS = 9999

_SEED = 0
_TIE = 1e-7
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
    if len(np.unique(gold)) < 2 or len(np.unique(verdicts)) < 2:
        return Chance(above=False, p_value=1.0)
    credit, _ = _credit(gold, verdicts, np.ones(len(gold)))
    rng, total = np.random.default_rng(_SEED), float(credit[gold, verdicts].sum())
    if units.max() + 1 < len(gold):
        lead, p_value = _across_clusters(gold, verdicts, units, rng)
        # Large and small clusters may point different ways, which shows nothing.
        return Chance(total > _TIE, p_value if lead * total > 0 else 1.0)
    kept, table = stats.contingency.crosstab(gold, verdicts)
    if table.shape == (2, 2):
        return Chance(total > _TIE, float(stats.fisher_exact(table).pvalue))
    permuted = stats.random_table(table.sum(axis=1), table.sum(axis=0)).rvs(PERMUTATIONS, random_state=rng)
    return Chance(total > _TIE, _share_as_far((permuted * credit[np.ix_(*kept)]).sum(axis=(1, 2)), total))


def within_parts(gold: Codes, verdicts: Codes, units: Codes, parts: Iterable[Codes]) -> Chance | None:
    """The same with verdicts dealt out within each part, by the normal limit: knowing a claim's part earns nothing.

    Args:
        parts: The rows of each. Gives `None` if none holds two gold labels.
    """
    mixed = [rows for rows in parts if len(np.unique(gold[rows])) > 1]
    weights, earned, least = _weights(units), np.zeros(len(gold)), 0.0
    for rows in mixed:
        credit, variance = _credit(gold[rows], verdicts[rows], weights[rows])
        earned[rows], least = weights[rows] * credit[gold[rows], verdicts[rows]], least + variance
    lead = float(_standardized(np.bincount(units, earned).astype(float), least))
    return Chance(lead > _TIE, _normal_limit(lead)) if mixed else None


def _weights(units: Codes) -> Array:
    """A claim counts for less in a large cluster, which would otherwise drown all that the small ones show."""
    return np.asarray(np.bincount(units)[units] ** -0.5)


def _credit(gold: Codes, verdicts: Codes, weights: Array) -> tuple[Array, float]:
    """What a claim with each gold label and verdict adds to the balanced accuracy beyond chance, up to a factor.

    Also the variance that the weighted sum of those has by chance, among independent claims.
    """
    hit = np.eye(size := max(gold.max(), verdicts.max()) + 1)
    of_gold, given = (np.bincount(each, weights, size) / weights.sum() for each in (gold, verdicts))
    present = of_gold > 0
    credit = (hit[:, present] / of_gold[present] - 1) @ (hit - given)[:, present].T
    return credit, float(np.bincount(gold, weights**2, size) @ credit**2 @ given) * len(gold) / (len(gold) - 1)


def _standardized(sums: Array, least: float) -> Array:
    """The total of the clusters' sums, in standard errors.

    Where a rare label is never hit, the sums alone would understate the variance. So it is at least `least`.
    """
    return np.asarray(sums.sum(axis=-1) / np.sqrt(np.maximum((sums * sums).sum(axis=-1), max(least, _TIE))))


def _across_clusters(gold: Codes, verdicts: Codes, units: Codes, rng: np.random.Generator) -> tuple[float, float]:
    """The lead over chance in standard errors, and its p-value.

    Each cluster's verdicts move together, in a new order, since contrastive sets list their labels alike. Dividing by
    the standard error keeps the test right where clusters differ in size, or where the order within them matters
    (Chung and Romano 2013).
    """
    order, clusters = np.argsort(units, kind="stable"), units.max() + 1
    gold, verdicts, units = gold[order], verdicts[order], units[order]
    starts, weights = np.searchsorted(units, np.arange(clusters)), _weights(units)
    credit, least = _credit(gold, verdicts, weights)

    def statistic(dealt: Codes) -> Array:
        return _standardized(np.add.reduceat(credit[gold, dealt], starts, axis=-1) * weights[starts], least)

    def deal() -> Codes:
        places = rng.permuted(np.tile(np.arange(clusters), (_AT_ONCE, 1)), axis=1)
        return verdicts[np.argsort(places[:, units] + rng.random((_AT_ONCE, len(units))))]

    lead = float(statistic(verdicts))
    if clusters > _MOST_CLUSTERS:
        return lead, _normal_limit(lead)
    permuted = np.concatenate([statistic(deal()) for _ in range(0, PERMUTATIONS // 5, _AT_ONCE)])
    # Clusters of unequal size cannot change places whole, so there the normal limit must agree.
    return lead, max(_share_as_far(permuted, lead), _normal_limit(lead) if np.ptp(weights) else 0)


def _normal_limit(lead: float) -> float:
    return float(2 * special.ndtr(-abs(lead)))


def _share_as_far(permuted: Array, observed: float) -> float:
    return (int(np.count_nonzero(abs(permuted) >= abs(observed) - _TIE)) + 1) / (len(permuted) + 1)
