"""The query compressor: a claim and the chain so far become a short query."""

from collections.abc import Sequence
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import BartForConditionalGeneration

from fv_harness.methods.mrr_fv.model.codec import Codec
from fv_harness.methods.mrr_fv.model.packed_bart import (
    TreeDecoder,
    encode,
    likeliest_tokens,
    mean_states,
    prompt,
    sequence_log_probs,
    teacher_force,
)

_LONGEST_MATCH = 8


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
        """Greedy decoding of eq. 1.

        A query mostly copies its input. So each pass also reads the tokens that copying would give next, and keeps
        as many as the model would have written one by one.
        """
        sources = [self.codec.encode(text) for text in inputs]
        decoder = TreeDecoder(self.backbone, encode(self.backbone, sources))
        queries: list[list[int]] = [[] for _ in inputs]
        # For each unfinished query: its path so far, and the tokens that are yet to be read.
        going = {number: (list[int](), prompt(self.backbone)) for number in range(len(inputs))}
        while going:
            guesses = {n: _copied_next(sources[n], queries[n])[: self._limit - len(queries[n]) - 1] for n in going}
            paths = {n: decoder.add(n, path, unread + guesses[n]) for n, (path, unread) in going.items()}
            sizes = [len(unread) + len(guesses[n]) for n, (_, unread) in going.items()]
            states = [part[-len(guesses[n]) - 1 :] for n, part in zip(going, decoder.step().split(sizes), strict=True)]
            written = likeliest_tokens(self.backbone, torch.cat(states)).split(list(map(len, states)))
            going = {}
            for (number, guess), tokens in zip(guesses.items(), written, strict=True):
                for kept, token in enumerate(tokens.tolist()):
                    if token == self._end:
                        break
                    queries[number].append(token)
                    if len(queries[number]) == self._limit:
                        break
                    if guess[kept : kept + 1] != [token]:
                        going[number] = paths[number][: len(paths[number]) - len(guess) + kept], [token]
                        break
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


def _copied_next(source: list[int], query: list[int]) -> list[int]:
    """What follows the query's longest ending in the source. A longer match is trusted further."""
    ends, matched = list(range(len(source))), 0
    while matched < min(len(query), _LONGEST_MATCH):
        longer = [end for end in ends if end > matched and source[end - matched - 1] == query[-matched - 1]]
        if not longer:
            break
        ends, matched = longer, matched + 1
    return source[ends[0] : ends[0] + 2 * matched] if matched else []
