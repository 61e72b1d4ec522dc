"""How often the report's tests reject a true null, and how often its intervals hold the true figure, by simulation.

    python scripts/measure/error_rates.py

Each scenario is a world of claims and two systems. A system is a chance of being right for each gold label, and of
citing the gold evidence. The second system's skill is set so that the two true scores are equal, while the first is
better on the commonest label and the second on the others.
"""

import argparse
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy.optimize import brentq

from fv_harness.claims import THREE_LABELS, THREE_VERDICTS, Claim, Prediction, SentenceRef
from fv_harness.report import guessing
from fv_harness.report.statistics import SIGNIFICANT, Array, Codes, Sampling, compare, estimate
from fv_harness.scoring.metrics import FEVER_METRICS, SCIFACT_METRICS, label_metrics

METRICS = label_metrics(THREE_LABELS) | FEVER_METRICS | SCIFACT_METRICS
KEYS = ("acc", "fever_score", "balanced_acc", "macro_f1", "evidence_f1", "abstract_rationalized_f1")

_GOLD, _OTHER = SentenceRef("Gold", 0), SentenceRef("Other", 0)
_CITATIONS = ((_GOLD,), (_GOLD, _OTHER), (_OTHER,))
# A system's skill, and its tilt towards the commonest label.
_FIRST, _SECOND_TILT = (0.7, 0.15), -0.05


@dataclass(frozen=True)
class World:
    """How a sample is drawn.

    Attributes:
        labels: The share of each gold label.
        sizes: A cluster's number of claims is one of these.
        together: The chance that a claim takes its cluster's luck, for its label and for each answer.
        repeats: How many seeds of each system there are; their skills differ by `seed_noise`.
    """

    units: int
    labels: tuple[float, float, float]
    sizes: tuple[int, ...] = (1,)
    together: float = 0.0
    groups: int = 1
    repeats: int = 1
    seed_noise: float = 0.0


_EVEN, _SKEWED, _TWO = (0.4, 0.3, 0.3), (0.8, 0.15, 0.05), (0.85, 0.15, 0.0)
WORLDS = {
    "1,000 claims": World(1000, _EVEN),
    "300 claims": World(300, _EVEN),
    "300 claims, labels 80/15/5": World(300, _SKEWED),
    "100 claims, labels 85/15": World(100, _TWO),
    "40 claims": World(40, _EVEN),
    "60 claims, labels 80/15/5": World(60, _SKEWED),
    "600 clusters of 4": World(600, _EVEN, (4,), 0.8),
    "100 clusters of 1 to 12": World(100, _EVEN, (1, 1, 2, 3, 5, 12), 0.8),
    "100 clusters of 1 to 12, labels 85/15": World(100, _TWO, (1, 1, 2, 3, 5, 12), 0.8),
    "100 clusters, one in fifty of 100 claims": World(100, _EVEN, (1,) * 49 + (100,), 0.8),
    "25 clusters of 4": World(25, _EVEN, (4,), 0.8),
    "mean of 5 groups of 60": World(300, _EVEN, groups=5),
    "3 seeds, 300 claims": World(300, _EVEN, repeats=3, seed_noise=0.03),
    "5 seeds, 1,000 claims": World(1000, _EVEN, repeats=5, seed_noise=0.03),
    "3 seeds of equal skill, 300 claims": World(300, _EVEN, repeats=3),
}


@cache
def _tallies(key: str) -> Array:
    """(gold label, verdict, citation, numbers)"""
    rows = [
        METRICS[key].tally(Claim(0, "", gold, ((_GOLD,),) * (gold != THREE_VERDICTS[2])), Prediction(verdict, cited))
        for gold, verdict, cited in product(THREE_VERDICTS, THREE_VERDICTS, _CITATIONS)
    ]
    return np.array(rows, float).reshape(3, 3, 3, -1)


def _answers(world: World, skill: float, tilt: float) -> Array:
    """The chance of each verdict and citation, for each gold label: (gold label, verdict, citation)."""
    others = (1 - np.eye(3)) * (np.array(world.labels) > 0)
    right = np.clip(skill + tilt * np.array([1, -1.5, -1.5]), 0.01, 0.99)[:, None]
    verdicts = right * np.eye(3) + (1 - right) * others / others.sum(axis=1, keepdims=True)
    found = np.clip(skill + tilt / 2, 0.01, 0.99)
    answers: Array = verdicts[:, :, None] * np.array([found * (0.5 - tilt), found * (0.5 + tilt), 1 - found])
    return answers


def _truth(world: World, key: str, answers: Array) -> float:
    return METRICS[key].from_sums(*np.einsum("g,gvc,gvcn->n", world.labels, answers, _tallies(key)))


def _luck(world: World, units: Codes, rng: np.random.Generator) -> Array:
    """Uniform numbers, which claims of one cluster often share."""
    return np.where(rng.random(len(units)) < world.together, rng.random(world.units)[units], rng.random(len(units)))


def _claims(world: World, rng: np.random.Generator) -> tuple[Codes, Sampling]:
    units = np.repeat(np.arange(world.units), rng.choice(world.sizes, world.units))
    return np.searchsorted(np.cumsum(world.labels)[:-1], _luck(world, units, rng)), Sampling(
        units, units % world.groups
    )


def _runs(world: World, key: str, answers: Array, gold: Codes, luck: Array) -> list[Array]:
    """Each repeat's tallies, from its `answers` and its row of `luck`."""
    edges = answers.reshape(-1, 3, 9).cumsum(axis=2)[:, gold, :-1]
    return list(_tallies(key).reshape(3, 9, -1)[gold, (edges < luck[:, :, None]).sum(axis=2)])


def scores(world: World, key: str, trials: int) -> dict[str, float]:
    """The shares of trials in which equal scores were called different, and in which each interval held the truth."""
    rng, metric, counts = np.random.default_rng([KEYS.index(key), world.units]), METRICS[key], np.zeros(4)
    truth = _truth(world, key, _answers(world, *_FIRST))
    level = brentq(lambda skill: _truth(world, key, _answers(world, skill, _SECOND_TILT)) - truth, 0.1, 1)
    gap = truth - _truth(world, key, _answers(world, level - 0.1, _SECOND_TILT))
    for _ in range(trials):
        gold, sample = _claims(world, rng)
        difficulty, systems = _luck(world, sample.units, rng), []
        for skill, tilt in (_FIRST, (level, _SECOND_TILT), (level - 0.1, _SECOND_TILT)):
            answers = [_answers(world, each, tilt) for each in rng.normal(skill, world.seed_noise, world.repeats)]
            own_luck = np.array([_luck(world, sample.units, rng) for _ in answers])
            luck = np.where(rng.random(own_luck.shape) < 0.5, difficulty, own_luck)
            systems.append(_runs(world, key, np.array(answers), gold, luck))
        ours, *others = systems
        own, (equal, apart) = estimate(metric, ours, sample), (compare(metric, ours, each, sample) for each in others)
        disagree = any((p < SIGNIFICANT) != (low > 0 or high < 0) for (_, low, high), p in (equal, apart))
        covered = own.low <= truth <= own.high, apart.estimate.low <= gap <= apart.estimate.high
        counts += [equal.p_value < SIGNIFICANT, *covered, disagree]
    return dict(zip(("rejected", "score covered", "difference covered", "disagreed"), counts / trials, strict=True))


def guesses(world: World, trials: int, shares: tuple[float, float, float] = (0.15, 0.6, 0.25)) -> float:
    """The share of trials in which verdicts that ignore the claims, and favour another label, are told from chance."""
    rng, rejected = np.random.default_rng(0), 0
    for _ in range(trials):
        gold, sample = _claims(world, rng)
        verdicts = np.searchsorted(np.cumsum(shares)[:-1], _luck(world, sample.units, rng))
        rejected += guessing.against_chance(gold, verdicts, sample.units).p_value < SIGNIFICANT
    return rejected / trials


def main() -> None:
    """Prints a Markdown table, in percent."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    # A permutation test keeps its level with any number of permutations.
    guessing.PERMUTATIONS = 500
    print("Each cell: equal scores rejected / the score's interval covers / a difference's interval covers.\n")
    print(f"| Sample | Guessing | {' | '.join(METRICS[key].title for key in KEYS)} |\n{'| --- ' * (len(KEYS) + 2)}|")
    disagreed = 0.0
    for name, world in WORLDS.items():
        rates = [scores(world, key, trials) for key in KEYS]
        disagreed += sum(each.pop("disagreed") for each in rates) * trials
        cells = [" / ".join(f"{100 * rate:.1f}" for rate in each.values()) for each in rates]
        print(f"| {name} | {100 * guesses(world, trials):.1f} | {' | '.join(cells)} |", flush=True)
    print(f"\nTrials in which an interval and its p-value disagreed: {disagreed:.0f}")


if __name__ == "__main__":
    main()
