"""The ranker: a small network that reads features, and chooses a chain's next sentence or its end.

The features hold no vocabulary, so it cannot learn which pages are gold, nor tell a paraphrase from an unrelated
sentence.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fv_harness.retrieval.chain.features import FEATURES, Array

_WIDTH = 64


def pad(features: Sequence[Array]) -> tuple[Tensor, Tensor]:
    """Each chain's [candidates, features] as [chains, candidates, features], and which candidates are present."""
    counts = torch.tensor([len(each) for each in features])
    padded = nn.utils.rnn.pad_sequence(list(map(torch.from_numpy, features)), batch_first=True)
    return padded, torch.arange(padded.shape[1]) < counts[:, None]


class Ranker(nn.Module):
    """Scores each candidate alone. The stop reads their states, weighted by their probabilities."""

    def __init__(self, features: int = len(FEATURES)) -> None:
        super().__init__()
        self.read = nn.Sequential(nn.Linear(features, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, _WIDTH), nn.GELU())
        self.score = nn.Linear(_WIDTH, 1)
        self.stop = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, 1))

    def forward(self, features: Sequence[Array], stop_biases: Sequence[float]) -> list[Tensor]:
        """For each chain's [candidates, features], the log-probability of each candidate and, last, of stopping."""
        log_probs = self.log_probs(*pad(features), stop_biases)
        return [torch.cat([row[: len(each)], row[-1:]]) for row, each in zip(log_probs, features, strict=True)]

    def log_probs(self, features: Tensor, present: Tensor, stop_biases: Sequence[float]) -> Tensor:
        """The same for what `pad` gives, as [chains, candidates + 1]. Without candidates, a chain always stops."""
        like = self.score.weight
        states, present = self.read(features.to(like)), present.to(like.device)
        scores = self.score(states)[..., 0].float().masked_fill(~present, -math.inf)
        shares = scores.where(present.any(1, keepdim=True), 0).softmax(1)
        stops = self.stop((shares[..., None] * states).sum(1).to(like))[:, 0].float() + scores.new_tensor(stop_biases)
        return torch.cat([stops.where(present.any(1), 0)[:, None], scores], 1).log_softmax(1).roll(-1, 1)
