"""Inter-sentence reasoning over a batch of hop graphs, held as torch-geometric holds a batch."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GCNConv
from torch_geometric.utils import scatter, softmax, to_dense_adj, to_dense_batch

_NEGATIVE_SLOPE = 0.2


class Graphs(NamedTuple):
    """Several graphs as one.

    Attributes:
        edges: [2, edges], the retrieval paths, in both directions.
        graph: [nodes], each node's graph, in rising order.
        hop: [nodes], the hop of each node's graph, from 0.
    """

    edges: Tensor
    graph: Tensor
    hop: Tensor


def shortest_paths(adjacent: Tensor, sizes: Tensor) -> Tensor:
    """Distances [graphs, n, n]. Nodes with no path between them are their graph's size apart, further than any path."""
    distances = torch.where(adjacent, 1.0, sizes[:, None, None].float())
    distances = distances.masked_fill(torch.eye(adjacent.shape[1], dtype=torch.bool, device=adjacent.device), 0)
    for via in range(adjacent.shape[1]):
        distances = torch.minimum(distances, distances[:, :, via, None] + distances[:, None, via])
    return distances


class HopGraphLayer(nn.Module):
    """Eq. 7 to 12: latent edges, then attention between all of a graph's nodes, biased by their distance.

    Attention mixes the nodes after the hop's weight matrix, and the result is added to each node, which so keeps its
    own reading. The paper does not give the heads' slopes. Ours are geometric, from 2 ** (-8 / heads) to 2 ** -8, to
    span near and far.
    """

    def __init__(self, size: int, heads: int, hops: int, threshold: float) -> None:
        super().__init__()
        self.heads, self.threshold = heads, threshold
        self.convolution = GCNConv(size, size)
        self.hop_weights = nn.ModuleList(nn.Linear(size, size, bias=False) for _ in range(hops))
        # Each head's vector `a`: the half for the attending node, and the half for the attended one.
        self.attention = nn.Parameter(torch.zeros(2, heads, size // heads))
        self.norm = nn.LayerNorm(size)

    def forward(self, nodes: Tensor, graphs: Graphs) -> Tensor:
        """[nodes, size] in and out."""
        target, source, distances = self._distances(nodes, graphs)
        every_hop = torch.stack([weights(nodes) for weights in self.hop_weights])
        projected = every_hop[graphs.hop, torch.arange(len(nodes))].unflatten(1, (self.heads, -1)).float()
        attending, attended = (projected * self.attention[:, None].float()).sum(-1)
        relation = functional.leaky_relu(attending[target] + attended[source], _NEGATIVE_SLOPE)  # eq. 10
        slopes = 2 ** (-8 * torch.arange(1, self.heads + 1, device=nodes.device) / self.heads)
        shares = softmax(relation - slopes * distances[:, None], target, num_nodes=len(nodes))  # eq. 11
        mixed = scatter(shares[..., None] * projected[source], target, dim_size=len(nodes))
        result: Tensor = self.norm(mixed.flatten(1).to(nodes.dtype))  # eq. 12
        return result

    def _distances(self, nodes: Tensor, graphs: Graphs) -> tuple[Tensor, Tensor, Tensor]:
        """Every ordered pair of nodes that share a graph, and their distance over paths and latent edges."""
        blended = (nodes + self.convolution(nodes, graphs.edges)) / 2  # eq. 7
        unit, present = to_dense_batch(functional.normalize(blended.float()), graphs.graph)
        similarity = (unit @ unit.transpose(1, 2)).float()  # eq. 8
        paired = present[:, :, None] & present[:, None]
        latent_edges = (similarity > self.threshold) & paired  # eq. 9
        paths = to_dense_adj(graphs.edges, graphs.graph, max_num_nodes=present.shape[1]) > 0
        sizes = present.sum(1)
        # A threshold has no gradient, which would leave the convolution untrained. This term is
        # zero, and passes the gradient on as if more similar nodes were closer.
        distances = shortest_paths(paths | latent_edges, sizes) + (similarity.detach() - similarity)
        graph, target, source = paired.nonzero(as_tuple=True)
        first = (sizes.cumsum(0) - sizes)[graph]
        return first + target, first + source, distances[paired]
