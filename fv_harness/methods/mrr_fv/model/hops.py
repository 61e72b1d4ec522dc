"""Multi-hop retrieval: a beam of chains, each of which grows until the retriever stops it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fv_harness.methods.mrr_fv.model.compressor import Compressor, concatenate
from fv_harness.methods.mrr_fv.model.nan_check import checked
from fv_harness.methods.mrr_fv.model.pools import EvidenceSource
from fv_harness.methods.mrr_fv.model.retriever import HopRetriever
from fv_harness.methods.mrr_fv.model.settings import Settings
from fv_harness.retrieval.chain.beam import Chain, Choices, search_chains
from fv_harness.retrieval.chain.pool import Candidate


@dataclass(frozen=True)
class ChainSearch:
    """The steps of one hop, which inference and training share. `chains` are the sentences found so far."""

    compressor: Compressor | None
    retriever: HopRetriever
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
        self, encoded: Any, queries: Sequence[str], sources: Sequence[EvidenceSource], chains: Sequence[Sequence[str]]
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

    def choices(self, sources: Sequence[EvidenceSource], chains: Sequence[Sequence[str]], hop: int) -> list[Choices]:
        """The next step of chains that have `hop` sentences. A claim's chains come best first."""
        queries = self.queries([source.claim for source in sources], chains)
        encoded = self.retriever.encode(queries)
        candidates = self.candidates(encoded, queries, sources, chains)
        scored = self.retriever.log_probs(encoded, candidates, [hop] * len(chains))
        log_probs = [checked(each).tolist() for each in scored]
        return [Choices(*each) for each in zip(queries, candidates, log_probs, strict=True)]

    def search(self, sources: Sequence[EvidenceSource]) -> list[list[Chain]]:
        """Each claim's chains, best first; none if its pool is empty."""
        settings = self.settings
        return search_chains(
            sources, self.choices, hops=settings.max_hops, width=settings.chains, floor=settings.chain_floor
        )
