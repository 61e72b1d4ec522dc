"""Hops that the ranker scores, in a pool that BM25 starts and the retriever adds to.

Only stored models with `candidate_score: clues` have such a ranker, which is not in the paper. BM25's whole pool
competes, so the number of `bm25_candidates` has no effect.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fv_harness.methods.mrr_fv.model.hops import ChainSearch
from fv_harness.methods.mrr_fv.model.nan_check import checked
from fv_harness.methods.mrr_fv.model.pools import EvidenceSource
from fv_harness.retrieval.chain.beam import Choices
from fv_harness.retrieval.chain.ranker import Ranker


@dataclass(frozen=True)
class RankedChainSearch(ChainSearch):
    """Searching costs far more than ranking, so a claim gets one search a hop, which all its chains share."""

    ranker: Ranker

    def choices(self, sources: Sequence[EvidenceSource], chains: Sequence[Sequence[str]], hop: int) -> list[Choices]:
        """The search is for a claim's first chain that is likelier to go on than to stop, or has run out of pool."""
        leaders: dict[EvidenceSource, Sequence[str]] = {}
        if self.settings.beams:
            for source, chain, ranked in zip(sources, chains, self._rank(sources, chains, {}), strict=True):
                if ranked.log_probs[-1] < math.log(0.5) or not ranked.candidates:
                    leaders.setdefault(source, chain)
        return self._rank(sources, chains, self._search(leaders) if leaders else {})

    def _search(self, leaders: dict[EvidenceSource, Sequence[str]]) -> dict[EvidenceSource, str]:
        """Adds the retriever's proposals to each source's pool, and returns the queries."""
        written = self.queries([source.claim for source in leaders], list(leaders.values()))
        queries = dict(zip(leaders, written, strict=True))
        pools = [source.pool(query) for source, query in queries.items()]
        widths = [self.settings.beams + len(chain) for chain in leaders.values()]
        proposals = self.retriever.propose(self.retriever.encode(written), pools, widths)
        for source, proposed in zip(leaders, proposals, strict=True):
            source.add(proposed)
        return queries

    def _rank(
        self, sources: Sequence[EvidenceSource], chains: Sequence[Sequence[str]], queries: dict[EvidenceSource, str]
    ) -> list[Choices]:
        options = [source.features(chain) for source, chain in zip(sources, chains, strict=True)]
        biases = [self.settings.stop_bias if chain else -math.inf for chain in chains]
        log_probs = self.ranker([features for _, features in options], biases)
        return [
            Choices(queries.get(source, source.claim), candidates, checked(scores).tolist())
            for source, (candidates, _), scores in zip(sources, options, log_probs, strict=True)
        ]
