"""The ranker: a small network that reads features, and chooses a chain's next sentence or its end."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fv_harness.retrieval.chain.features import FEATURES, Array

_WIDTH = 64


class Ranker(nn.Module):
    """Scores each candidate alone. The stop reads their states, weighted by their probabilities."""

    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Sequential(nn.Linear(len(FEATURES), _WIDTH), nn.GELU(), nn.Linear(_WIDTH, _WIDTH), nn.GELU())
        self.score = nn.Linear(_WIDTH, 1)
        self.stop = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, 1))

    def forward(self, features: Sequence[Array], stop_biases: Sequence[float]) -> list[Tensor]:
        """For each chain's [candidates, features], the log-probability of each candidate and, last, of stopping.

        A chain without candidates stops, whatever its bias.
        """
        like, counts = self.score.weight, [len(each) for each in features]
        states = self.read(nn.utils.rnn.pad_sequence(list(map(torch.from_numpy, features)), batch_first=True).to(like))
        present = torch.arange(max(counts), device=like.device) < torch.tensor(counts, device=like.device)[:, None]
        scores = self.score(states)[..., 0].float().masked_fill(~present, -math.inf)
        shares = scores.where(present.any(1, keepdim=True), 0).softmax(1)
        stops = self.stop((shares[..., None] * states).sum(1).to(like))[:, 0].float() + scores.new_tensor(stop_biases)
        log_probs = torch.cat([stops.where(present.any(1), 0)[:, None], scores], 1).log_softmax(1)
        return [row[: count + 1].roll(-1) for row, count in zip(log_probs, counts, strict=True)]
