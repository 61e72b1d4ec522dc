"""Multi-hop retrieval: a beam of chains, each of which grows until the retriever stops it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fv_harness.mrr_fv.model.compressor import Compressor, concatenate
from fv_harness.mrr_fv.model.nan_check import checked
from fv_harness.mrr_fv.model.pools import Candidate, Source
from fv_harness.mrr_fv.model.retriever import Retriever
from fv_harness.mrr_fv.model.settings import Settings


class Hop(NamedTuple):
    """A query, the candidate that was chosen for it, and the retriever's probability of that choice."""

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


@dataclass(frozen=True)
class ChainSearch:
    """The steps of one hop, which inference and training share. `chains` are the sentences found so far."""

    compressor: Compressor | None
    retriever: Retriever
    settings: Settings

    def queries(self, claims: Sequence[str], chains: Sequence[Sequence[str]]) -> list[str]:
        """The next query of each chain. It is the claim at the first hop, and if the compressor writes nothing."""
        later = {
            n: concatenate(claims[n], chain) for n, chain in enumerate(chains) if chain and self.settings.multi_hop
        }
        if later and self.compressor is not None:
            later = dict(zip(later, self.compressor.compress(list(later.values())), strict=True))
        return [later.get(n) or claim for n, claim in enumerate(claims)]

    def candidates(
        self, encoded: Any, queries: Sequence[str], sources: Sequence[Source], chains: Sequence[Sequence[str]]
    ) -> list[list[Candidate]]:
        """The retriever's proposals and BM25's best, taking turns, without what the chain already holds."""
        pools = [source.pool(query) for source, query in zip(sources, queries, strict=True)]
        widths = [source.width + len(chain) for source, chain in zip(sources, chains, strict=True)]
        merged = []
        for source, chain, proposed in zip(
            sources, chains, self.retriever.propose(encoded, pools, widths), strict=True
        ):
            ours = [each.text for each in source.candidates(proposed) if each.text not in chain][: source.width]
            theirs = [each.text for each in source.candidates(source.ranked) if each.text not in chain]
            turns = sorted([*enumerate(ours), *enumerate(theirs[: self.settings.bm25_candidates])], key=lambda t: t[0])
            by_text = {each.text: each for each in source.candidates([*proposed, *source.ranked])}
            merged.append([by_text[text] for text in dict.fromkeys(text for _, text in turns)])
        return merged

    def choices(self, sources: Sequence[Source], chains: Sequence[Sequence[str]], hop: int) -> list[Choices]:
        """The next step of chains that have `hop` sentences. A claim's chains come best first."""
        queries = self.queries([source.claim for source in sources], chains)
        encoded = self.retriever.encode(queries)
        candidates = self.candidates(encoded, queries, sources, chains)
        log_probs = [checked(each).tolist() for each in self.retriever.log_probs(encoded, candidates, hop)]
        return [Choices(*each) for each in zip(queries, candidates, log_probs, strict=True)]

    def search(self, sources: Sequence[Source]) -> list[list[Chain]]:
        """Each claim's chains, best first; none if its pool is empty."""
        beams = [[Chain()] for _ in sources]
        for hop in range(self.settings.max_hops):
            growing = [(owner, chain) for owner, beam in enumerate(beams) for chain in beam if not chain.stopped]
            if not growing:
                break
            choices = self.choices([sources[n] for n, _ in growing], [chain.texts for _, chain in growing], hop)
            beams = [[chain for chain in beam if chain.stopped] for beam in beams]
            for (owner, chain), (query, options, (*going_on, stopping)) in zip(growing, choices, strict=True):
                beams[owner].append(replace(chain, log_prob=chain.log_prob + stopping, stopped=True))
                beams[owner] += [
                    Chain((*chain.hops, Hop(query, candidate, math.exp(score))), chain.log_prob + score)
                    for candidate, score in zip(options, going_on, strict=True)
                ]
            beams = [self._prune(beam) for beam in beams]
        return beams

    def _prune(self, chains: list[Chain]) -> list[Chain]:
        """Evidence is a set: chains that differ only in order become the likeliest, with the probability of all."""
        merged: dict[tuple[frozenset[str], bool], Chain] = {}
        for chain in sorted((chain for chain in chains if chain.hops), key=lambda chain: -chain.log_prob):
            key = frozenset(chain.texts), chain.stopped
            if best := merged.get(key):
                chain = replace(best, log_prob=float(np.logaddexp(best.log_prob, chain.log_prob)))
            merged[key] = chain
        kept = sorted(merged.values(), key=lambda chain: -chain.log_prob)[: self.settings.chains]
        return [chain for chain in kept if math.exp(chain.log_prob - kept[0].log_prob) >= self.settings.chain_floor]


def cited(chains: Sequence[Chain], least_share: float) -> list[Candidate]:
    """The best chain's sentences, then the others whose chains together have `least_share` of the probability."""
    if not chains:
        return []
    weights = [math.exp(chain.log_prob - chains[0].log_prob) for chain in chains]
    shares: dict[str, float] = {}
    for chain, weight in zip(chains, weights, strict=True):
        for text in chain.texts:
            shares[text] = shares.get(text, 0) + weight / sum(weights)
    by_text = {hop.candidate.text: hop.candidate for chain in reversed(chains) for hop in chain.hops}
    likely = [text for text in sorted(shares, key=lambda text: -shares[text]) if shares[text] >= least_share]
    return [by_text[text] for text in dict.fromkeys([*chains[0].texts, *likely])]
