"""The query compressor: a claim and the chain so far become a short query."""

from collections.abc import Sequence
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import BartForConditionalGeneration

from fv_harness.mrr_fv.model.codec import Codec
from fv_harness.mrr_fv.model.packed_bart import (
    TreeDecoder,
    encode,
    mean_states,
    prompt,
    sequence_log_probs,
    teacher_force,
    vocabulary_logits,
)


def concatenate(claim: str, chain: Sequence[str]) -> str:
    """The paper's I_t: the compressor's input, and the query itself when there is no compressor."""
    return " ; ".join([claim, *chain])


class Compressor(nn.Module):
    """BART, writing at most `query_tokens` tokens."""

    def __init__(self, config: Any, tokenizer: Tokenizer, query_tokens: int) -> None:
        super().__init__()
        self.backbone = BartForConditionalGeneration(config)
        self.codec = Codec(tokenizer, config.eos_token_id)
        self._limit, self._end = query_tokens, config.eos_token_id

    @torch.no_grad()
    def compress(self, inputs: Sequence[str]) -> list[str]:
        """Greedy decoding of eq. 1. A query that has ended costs nothing further."""
        decoder = TreeDecoder(self.backbone, encode(self.backbone, [self.codec.encode(text) for text in inputs]))
        opening = prompt(self.backbone)
        paths = {number: decoder.add(number, [], opening) for number in range(len(inputs))}
        queries: list[list[int]] = [[] for _ in inputs]
        while paths:
            last = decoder.step().unflatten(0, (len(paths), -1))[:, -1]
            for number, token in zip(
                list(paths), vocabulary_logits(self.backbone, last).argmax(-1).tolist(), strict=True
            ):
                path = paths.pop(number)
                if token != self._end:
                    queries[number].append(token)
                    if len(queries[number]) < self._limit:
                        paths[number] = decoder.add(number, path, [token])
        return [self.codec.decode(query) for query in queries]

    def read(self, inputs: Sequence[str], queries: Sequence[Sequence[str]]) -> tuple[Tensor, list[Tensor]]:
        """Teacher-forces each input's queries.

        Returns:
            The log-probability per token of each input's first query [inputs], and for each input
            its queries' mean decoder states [queries, width].
        """
        targets = [[[*self.codec.encode(query)[: self._limit], self._end] for query in group] for group in queries]
        encoded = encode(self.backbone, [self.codec.encode(text) for text in inputs])
        states, rows, _ = teacher_force(self.backbone, encoded, targets)
        sizes = [len(group) for group in targets]
        firsts = [group[0] for group in targets]
        log_probs = sequence_log_probs(self.backbone, states, [rows[sum(sizes[:n])] for n in range(len(sizes))], firsts)
        per_token = log_probs / log_probs.new_tensor([len(target) for target in firsts])
        return per_token, list(mean_states(states, rows).split(sizes))
