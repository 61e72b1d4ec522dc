"""The ranker's training data: chains part of the way to a gold set, and their right next steps."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from tqdm import tqdm

from fv_harness.retrieval.chain.features import Array
from fv_harness.retrieval.chain.pool import Pool, candidate_text
from fv_harness.retrieval.chain.ranker import Ranker, pad
from fv_harness.training.chains import TrainingClaim

_WRONG_TURN_PROBABILITY = 0.4
_HARD_NEGATIVES = 6


@dataclass(frozen=True)
class RankingStep:
    """One hop of one chain.

    Attributes:
        features: [candidates, features]
        right: The places of the right candidates, or -1 for the stop.
    """

    features: Array
    right: list[int]
    first: bool


def ranking_steps(
    examples: Sequence[TrainingClaim], make_pool: Callable[[TrainingClaim], Pool], hops: int, seed: int
) -> list[RankingStep]:
    """Steps within BM25's pools. Gold that BM25 missed is not added, as its want of a rank would give it away.

    Nor is the stop right in its place: a chain that goes on is what sends the retriever searching.
    """
    generator, steps = random.Random(seed), []
    for example in tqdm(examples, desc="Reading features", unit=" claims", delay=1):
        source = make_pool(example)
        pool = [candidate.text for candidate in source.candidates(source.ranked)]
        for chain, right in dict(_walks(example, pool, hops, generator)).items():
            candidates, features = source.features(sorted(chain))
            places = [n for n, candidate in enumerate(candidates) if candidate.text in right]
            steps.append(RankingStep(features, places or [-1], not chain))
    return steps


def step_losses(
    ranker: Ranker, steps: Sequence[RankingStep], prepare: Callable[[Tensor], Tensor] = lambda features: features
) -> Tensor:
    """For each, minus the log-probability of taking any right step. `prepare` may change the padded features."""
    features, present = pad([step.features for step in steps])
    log_probs = ranker.log_probs(prepare(features), present, [-math.inf if step.first else 0 for step in steps])
    wrong = torch.ones_like(log_probs, dtype=torch.bool)
    rows, places = zip(*((row, place) for row, step in enumerate(steps) for place in step.right), strict=True)
    wrong[list(rows), list(places)] = False
    return -log_probs.masked_fill(wrong, -math.inf).logsumexp(1)


def _walks(
    example: TrainingClaim, pool: list[str], hops: int, generator: random.Random
) -> Iterator[tuple[frozenset[str], list[str]]]:
    """The chains of three walks, each with its right next sentences.

    One takes gold in BM25's order and one in any order. The last may take a wrong turn, so that
    the ranker learns to go on after a mistake.
    """
    gold = {candidate_text(sentence) for sentences in example.gold for sentence in sentences}
    for walk in ("ranked", "shuffled", "erring"):
        chain: list[str] = []
        negatives = [text for text in pool[:_HARD_NEGATIVES] if text not in gold] if walk == "erring" else []
        while len(chain) < hops:
            wanted = set(map(candidate_text, example.right_next([text for text in chain if text in gold])))
            right = [text for text in pool if text in wanted]
            if right or not wanted:
                yield frozenset(chain), right
            if not right:
                break
            if negatives and set(chain) <= gold and generator.random() < _WRONG_TURN_PROBABILITY:
                chain.append(generator.choice(negatives))
            else:
                chain.append(right[0] if walk == "ranked" else generator.choice(right))
