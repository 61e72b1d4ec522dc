"""A beam of chains for each claim, each of which grows until it is stopped."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from fv_harness.retrieval.chain.pool import Candidate

T = TypeVar("T")


class Hop(NamedTuple):
    """A query, the candidate that was chosen for it, and the probability of that choice."""

    query: str
    candidate: Candidate
    probability: float


class Choices(NamedTuple):
    """What a chain can do next: the log-probability of each candidate and, last, of stopping."""

    query: str
    candidates: list[Candidate]
    log_probs: list[float]


@dataclass(frozen=True)
class Chain:
    """Hops in order, and the log-probability of reaching their set of sentences."""

    hops: tuple[Hop, ...] = ()
    log_prob: float = 0.0
    stopped: bool = False

    @property
    def texts(self) -> tuple[str, ...]:
        """The chain's sentences."""
        return tuple(hop.candidate.text for hop in self.hops)


def search_chains(
    sources: Sequence[T],
    choose: Callable[[Sequence[T], Sequence[Sequence[str]], int], list[Choices]],
    *,
    hops: int,
    width: int,
    floor: float,
) -> list[list[Chain]]:
    """Each claim's chains, best first; none if its pool is empty.

    Args:
        choose: Takes chains, each with its source, and how many sentences they have.
        floor: Drops a chain that has less than this share of the best one's probability.
    """
    beams = [[Chain()] for _ in sources]
    for hop in range(hops):
        growing = [(owner, chain) for owner, beam in enumerate(beams) for chain in beam if not chain.stopped]
        if not growing:
            break
        choices = choose([sources[n] for n, _ in growing], [chain.texts for _, chain in growing], hop)
        beams = [[chain for chain in beam if chain.stopped] for beam in beams]
        for (owner, chain), (query, options, (*going_on, stopping)) in zip(growing, choices, strict=True):
            beams[owner].append(replace(chain, log_prob=chain.log_prob + stopping, stopped=True))
            beams[owner] += [
                Chain((*chain.hops, Hop(query, candidate, math.exp(score))), chain.log_prob + score)
                for candidate, score in zip(options, going_on, strict=True)
            ]
        beams = [_prune(beam, width, floor) for beam in beams]
    return beams


def _prune(chains: list[Chain], width: int, floor: float) -> list[Chain]:
    """Evidence is a set: chains that differ only in order become the likeliest, with the probability of all."""
    merged: dict[tuple[frozenset[str], bool], Chain] = {}
    for chain in sorted((chain for chain in chains if chain.hops), key=lambda chain: -chain.log_prob):
        key = frozenset(chain.texts), chain.stopped
        if best := merged.get(key):
            chain = replace(best, log_prob=float(np.logaddexp(best.log_prob, chain.log_prob)))
        merged[key] = chain
    kept = sorted(merged.values(), key=lambda chain: -chain.log_prob)[:width]
    return [chain for chain in kept if math.exp(chain.log_prob - kept[0].log_prob) >= floor]


def _probabilities(chains: Sequence[Chain]) -> list[float]:
    weights = [math.exp(chain.log_prob - chains[0].log_prob) for chain in chains]
    return [weight / sum(weights) for weight in weights]


def shares(chains: Sequence[Chain]) -> dict[Candidate, float]:
    """Each candidate with the probability of the chains that hold it, likeliest first."""
    by_text = {hop.candidate.text: hop.candidate for chain in reversed(chains) for hop in chain.hops}
    sums: dict[str, float] = {}
    for chain, probability in zip(chains, _probabilities(chains), strict=True):
        for text in chain.texts:
            sums[text] = sums.get(text, 0) + probability
    return {by_text[text]: sums[text] for text in sorted(sums, key=lambda text: -sums[text])}


def cited(chains: Sequence[Chain], least_share: float) -> list[Candidate]:
    """The best chain's sentences, then the others whose chains together have `least_share` of the probability."""
    best = [hop.candidate for chain in chains[:1] for hop in chain.hops]
    return list(dict.fromkeys([*best, *(each for each, share in shares(chains).items() if share >= least_share)]))


def best_by_f1(chains: Sequence[Chain]) -> int:
    """How many of the first `shares` to cite for the highest expected F1, if one of the chains is the gold."""
    texts = [candidate.text for candidate in shares(chains)]
    golds = list(zip((set(chain.texts) for chain in chains), _probabilities(chains), strict=True))

    def expected(count: int) -> float:
        return sum(chance * len(gold.intersection(texts[:count])) / (count + len(gold)) for gold, chance in golds)

    return max(range(len(texts) + 1), key=expected)
