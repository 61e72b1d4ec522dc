"""The hierarchical interaction reasoner: weighted chains of evidence in, a verdict after every hop out."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch_geometric.nn import global_add_pool

from fv_harness.claims import THREE_VERDICTS
from fv_harness.methods.mrr_fv.model.graph import Graphs, HopGraphLayer
from fv_harness.methods.mrr_fv.model.memory_encoder import MemoryEncoder
from fv_harness.methods.mrr_fv.model.packed_bart import indices
from fv_harness.methods.mrr_fv.model.settings import Settings

# The verdict's probabilities, in the order of `THREE_VERDICTS`, where there is no evidence.
_WITHOUT_EVIDENCE = (0.01, 0.01, 0.98)


@dataclass
class _Plan:
    """The batch's graphs as lists. A pair is read once, however many graphs it is a node of.

    Attributes:
        nodes: Each node's pair, graph and hop.
        members: A node, a chain that runs through it, and that chain's length within the graph.
        voters: A graph, a pair whose classification speaks for a chain, the chain, and how many pairs do.
        graph_of: For each claim and hop, its graph; that of its last hop from there on; -1 if it has none.
    """

    pairs: dict[tuple[str, str], int] = field(default_factory=dict)
    nodes: list[tuple[int, int, int]] = field(default_factory=list)
    edges: dict[tuple[int, int], None] = field(default_factory=dict)
    members: list[tuple[int, int, int]] = field(default_factory=list)
    voters: list[tuple[int, int, int, int]] = field(default_factory=list)
    graph_of: list[list[int]] = field(default_factory=list)
    graphs: int = 0

    def add_graph(self, claim: str, chains: dict[int, Sequence[str]], hop: int, joined: bool) -> None:
        """The graph of the chains' first `hop + 1` sentences. If `joined`, a node also reads those before it."""
        numbers: dict[int, int] = {}
        for chain, texts in chains.items():
            read = [" ".join(texts[: n + 1]) if joined else text for n, text in enumerate(texts[: hop + 1])]
            path = [self.pairs.setdefault((text, claim), len(self.pairs)) for text in read]
            for pair in path:
                if pair not in numbers:
                    numbers[pair] = len(self.nodes)
                    self.nodes.append((pair, self.graphs, hop))
                self.members.append((numbers[pair], chain, len(path)))
            for first, second in itertools.pairwise(numbers[pair] for pair in path):
                self.edges[first, second] = self.edges[second, first] = None
            speaking = path[-1:] if joined else path
            self.voters += [(self.graphs, pair, chain, len(speaking)) for pair in speaking]
        self.graphs += 1


class Reasoner(nn.Module):
    """Fusion's MLP starts at zero and corrects the classifier's own verdicts, mixed by the chains' probabilities."""

    def __init__(self, config: Any, tokenizer: Tokenizer, settings: Settings) -> None:
        super().__init__()
        self.settings, size = settings, settings.graph_size
        self.encoder = MemoryEncoder(config, tokenizer, settings)
        self.projection = nn.Sequential(nn.Linear(config.hidden_size, size), nn.LayerNorm(size))
        if settings.inter_sentence:
            self.graph = HopGraphLayer(size, settings.graph_heads, settings.max_hops, settings.latent_threshold)
        self.fusion = nn.Linear(settings.max_hops * size, size)
        self.verdict = nn.Linear(size, len(THREE_VERDICTS))

    def forward(
        self, claims: Sequence[str], chains: Sequence[Sequence[Sequence[str]]], scores: Sequence[Tensor]
    ) -> Tensor:
        """The verdict's log-probabilities after each hop: [claims, max_hops, 3]. The last hop's is the answer.

        Args:
            chains: For each claim, chains of sentences, none of them empty.
            scores: For each claim, its chains' log-probabilities under the retriever.
        """
        plan, like, hops = self._plan(claims, chains), self.fusion.weight, self.settings.max_hops
        # Row -1 stands for no graph.
        pooled = like.new_zeros(1, self.settings.graph_size, dtype=torch.float32)
        votes = pooled.new_tensor([_WITHOUT_EVIDENCE])
        if plan.graphs:
            graph_vectors, graph_votes = self._reason(plan, torch.cat([part.float().softmax(0) for part in scores]))
            pooled, votes = torch.cat([graph_vectors, pooled]), torch.cat([graph_votes, votes])
        graph_of = indices(plan.graph_of, like)
        own = graph_of.diff(prepend=graph_of[:, :1] - 1) != 0
        reached = own[:, None] & torch.ones(hops, hops, dtype=torch.bool, device=like.device).tril()
        fused = (pooled[graph_of][:, None] * reached[..., None]).flatten(2)  # eq. 13
        correction = self.verdict(nn.functional.gelu(self.fusion(fused.to(like.dtype))))
        log_probs: Tensor = (votes[graph_of].clamp_min(1e-12).log() + correction).log_softmax(-1)
        return log_probs

    def _plan(self, claims: Sequence[str], chains: Sequence[Sequence[Sequence[str]]]) -> _Plan:
        plan, numbering = _Plan(), itertools.count()
        joined = self.settings.node_text == "chain" or not self.settings.inter_sentence
        for claim, group in zip(claims, chains, strict=True):
            numbered = {next(numbering): chain for chain in group}
            first, depth = plan.graphs, max(map(len, group), default=0)
            for hop in range(depth):
                plan.add_graph(claim, numbered, hop, joined)
            plan.graph_of.append(
                [first + min(hop, depth - 1) if depth else -1 for hop in range(self.settings.max_hops)]
            )
        return plan

    def _reason(self, plan: _Plan, shares: Tensor) -> tuple[Tensor, Tensor]:
        """Each graph's pooled vector [graphs, size] and its chains' mixed verdict [graphs, 3]."""
        embeddings, logits = self.encoder(list(plan.pairs))
        vectors = self.projection(embeddings)
        graph, pair, chain, count = indices(plan.voters, shares).T
        voting = (shares[chain] / count)[:, None]
        votes = global_add_pool(voting * logits[pair].softmax(-1), graph, plan.graphs)
        if not self.settings.inter_sentence:
            return global_add_pool(voting * vectors[pair], graph, plan.graphs), votes

        pair, graph, hop = indices(plan.nodes, shares).T
        edges = indices(list(plan.edges), shares).reshape(-1, 2).T
        nodes = vectors[pair] + self.graph(vectors[pair], Graphs(edges, graph, hop))
        node, chain, length = indices(plan.members, shares).T
        return global_add_pool((shares[chain] / length)[:, None] * nodes[node], graph[node], plan.graphs), votes
