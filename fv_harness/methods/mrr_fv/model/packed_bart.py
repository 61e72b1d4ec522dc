"""BART's own layers, run without padding and over a tree of prefixes.

`generate` keeps a copy of the query's keys and of the shared prefix for every beam, and reorders
them at each step. Here a query has one cache, to which tokens are only ever added, and a mask
lets each token see its ancestors. Matrix products get real tokens alone, in one flat batch.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import sdpa_kernel

from fv_harness.models.devices import ANY_SHAPE_ATTENTION

# On a CPU, the logits of more rows no longer fit in memory that the allocator reuses.
_CPU_VOCABULARY_ROWS = 96
_GPU_VOCABULARY_ROWS = 256


class _Layout(NamedTuple):
    """Where each token of a flat batch goes in a padded [rows, columns] grid.

    Attributes:
        runs: The same places, as a row and its columns for each stretch of tokens.
    """

    row: Tensor
    column: Tensor
    shape: tuple[int, int]
    runs: list[tuple[int, slice]]

    @classmethod
    def of(cls, rows: Sequence[int], count: int, like: Tensor) -> "_Layout":
        """Each token takes the next column of its row, which is one of `count`."""
        filled, runs = [0] * count, []
        for row, tokens in itertools.groupby(rows):
            runs.append((row, slice(filled[row], filled[row] + len(list(tokens)))))
            filled[row] = runs[-1][1].stop
        columns = np.concatenate([np.arange(span.start, span.stop) for _, span in runs])
        return cls(indices(rows, like), indices(columns, like), (count, max(filled)), runs)

    def pad(self, flat: Tensor) -> Tensor:
        return flat.new_zeros(*self.shape, flat.shape[-1]).index_put_((self.row, self.column), flat)


class _Visible(NamedTuple):
    """The keys that each token attends to: `mask` is [rows, 1 or columns, keys], and a row has `lengths` real keys."""

    mask: Tensor
    lengths: Sequence[int]


@dataclass(frozen=True)
class Encoded:
    """Sources after the encoder.

    Attributes:
        tokens: Each source's tokens, with the first and last special ones.
        states: [sources, length, width]
        mask: [sources, length], true on real tokens.
        memory: For each decoder layer, its cross-attention keys and values, shaped as `states`.
    """

    tokens: list[list[int]]
    states: Tensor
    mask: Tensor
    memory: list[tuple[Tensor, Tensor]]

    def __getitem__(self, span: slice) -> "Encoded":
        part = span, slice(max(map(len, self.tokens[span])))
        memory = [(keys[part], values[part]) for keys, values in self.memory]
        return Encoded(self.tokens[span], self.states[part], self.mask[part], memory)


def indices(values: Any, like: Tensor) -> Tensor:
    """Whole numbers as a tensor on the device of `like`."""
    return torch.as_tensor(np.asarray(values, np.int64), device=like.device)


def prompt(bart: Any) -> list[int]:
    """The tokens that open every decoded sequence, as in BART's pre-training."""
    return [bart.config.decoder_start_token_id, bart.config.bos_token_id]


@sdpa_kernel(ANY_SHAPE_ATTENTION)
def encode(bart: Any, sources: Sequence[Sequence[int]]) -> Encoded:
    """Runs the encoder. A source is cut at the end to fit its positions."""
    config, encoder = bart.config, bart.model.encoder
    room = config.max_position_embeddings - 2
    tokens = [[config.bos_token_id, *source[:room], config.eos_token_id] for source in sources]
    lengths, like = list(map(len, tokens)), bart.lm_head.weight
    mask = torch.arange(max(lengths), device=like.device) < indices(lengths, like)[:, None]
    layout = _Layout.of([row for row, source in enumerate(tokens) for _ in source], len(tokens), like)
    states = _embed(encoder, indices(np.concatenate(tokens), like), layout.column)
    for layer in encoder.layers:
        keys, values = layout.pad(layer.self_attn.k_proj(states)), layout.pad(layer.self_attn.v_proj(states))
        update = _attend(layer.self_attn, states, layout, keys, values, _Visible(mask[:, None], lengths))
        states = _feed_forward(layer, _add(layer, layer.self_attn_layer_norm, states, update))
    memory = [
        (layout.pad(layer.encoder_attn.k_proj(states)), layout.pad(layer.encoder_attn.v_proj(states)))
        for layer in bart.model.decoder.layers
    ]
    return Encoded(tokens, layout.pad(states), mask, memory)


class _Run(NamedTuple):
    source: int
    path: list[int]
    tokens: Sequence[int]


class TreeDecoder:
    """Decodes a growing tree of tokens for each source. A path is the list of its tokens' cache slots."""

    def __init__(self, bart: Any, encoded: Encoded) -> None:
        self._decoder, self._encoded = bart.model.decoder, encoded
        self._sources = _Visible(encoded.mask[:, None], list(map(len, encoded.tokens)))
        self._used = [0] * len(encoded.tokens)
        self._runs: list[_Run] = []
        self._cache: dict[Any, Tensor] = {}

    def add(self, source: int, path: list[int], tokens: Sequence[int]) -> list[int]:
        """Queues `tokens` to follow `path`, and returns the longer path."""
        first = self._used[source]
        self._used[source] += len(tokens)
        self._runs.append(_Run(source, [*path, *range(first, self._used[source])], tokens))
        return self._runs[-1].path

    @sdpa_kernel(ANY_SHAPE_ATTENTION)
    def step(self) -> Tensor:
        """The states [tokens, width] of all that was queued, in the order in which it was added."""
        like = self._encoded.states
        tokens, positions, slots, layout, visible = self._take_queue(like)
        states = _embed(self._decoder, tokens, positions)
        for layer, memory in zip(self._decoder.layers, self._encoded.memory, strict=True):
            keys = self._remember(layer.self_attn.k_proj, states, layout.row, slots)
            values = self._remember(layer.self_attn.v_proj, states, layout.row, slots)
            update = _attend(layer.self_attn, states, layout, keys, values, visible)
            states = _add(layer, layer.self_attn_layer_norm, states, update)
            update = _attend(layer.encoder_attn, states, layout, *memory, self._sources)
            states = _feed_forward(layer, _add(layer, layer.encoder_attn_layer_norm, states, update))
        return states

    def _take_queue(self, like: Tensor) -> tuple[Tensor, Tensor, Tensor, _Layout, _Visible]:
        runs, self._runs = self._runs, []
        records = [
            (token, position, path[position])
            for _, path, tokens in runs
            for position, token in enumerate(tokens, len(path) - len(tokens))
        ]
        layout = _Layout.of([source for source, _, tokens in runs for _ in tokens], len(self._used), like)
        visible = np.zeros((*layout.shape, max(self._used)), bool)
        visible[:, :, 0] = True  # Every path starts there, and a padding row must see something.
        filled = [0] * len(self._used)
        for source, path, tokens in runs:
            rows = slice(filled[source], filled[source] + len(tokens))
            visible[source, rows][:, path] = np.tri(len(tokens), len(path), len(path) - len(tokens), bool)
            filled[source] = rows.stop
        token_ids, positions, slots = indices(records, like).T
        return token_ids, positions, slots, layout, _Visible(torch.as_tensor(visible, device=like.device), self._used)

    def _remember(self, projection: Any, states: Tensor, sources: Tensor, slots: Tensor) -> Tensor:
        """Stores the new keys or values, and returns all so far as [sources, slots, width]."""
        new, needed = projection(states), max(self._used)
        cache = self._cache.get(projection)
        if cache is None:
            cache = new.new_zeros(len(self._used), needed, new.shape[-1])
        elif cache.shape[1] < needed:
            cache = functional.pad(cache, (0, 0, 0, 2 * needed))
        self._cache[projection] = cache.index_put_((sources, slots), new)
        return cache[:, :needed]


def teacher_force(
    bart: Any, encoded: Encoded, targets: Sequence[Sequence[Sequence[int]]]
) -> tuple[Tensor, list[list[int]], list[int]]:
    """Decodes each source's targets in one pass, in which a shared prefix is computed once.

    Returns:
        The states [tokens, width]; for each target, in flat order, the rows of the state that
        predicts each of its tokens and then of its last token's; and for each source, the row
        that predicts a first token.
    """
    decoder, opening = TreeDecoder(bart, encoded), prompt(bart)
    rows, roots, total = [], [], 0
    for source, sequences in enumerate(targets):
        start = decoder.add(source, [], opening)
        # One step holds the whole tree, so a source's slots count its rows from `base`.
        base, total = total, total + len(opening)
        roots.append(base + start[-1])
        known: dict[tuple[int, int], int] = {}
        for sequence in sequences:
            path, shared = list(start), 0
            while shared < len(sequence) and (slot := known.get((path[-1], sequence[shared]))):
                path.append(slot)
                shared += 1
            path = decoder.add(source, path, sequence[shared:])
            total += len(sequence) - shared
            slots = path[len(opening) - 1 :]
            known.update(zip(zip(slots, sequence, strict=False), slots[1:], strict=True))
            rows.append([base + slot for slot in slots])
    return decoder.step(), rows, roots


def vocabulary_logits(bart: Any, states: Tensor) -> Tensor:
    """[states, vocabulary], in float32."""
    logits: Tensor = bart.lm_head(states).float().add_(bart.final_logits_bias[0])
    return logits


def likeliest_tokens(bart: Any, states: Tensor) -> Tensor:
    """The token that each state predicts."""
    return torch.cat([vocabulary_logits(bart, part).argmax(-1) for part in states.split(_vocabulary_rows(states))])


def _vocabulary_rows(states: Tensor) -> int:
    return _CPU_VOCABULARY_ROWS if states.is_cpu else _GPU_VOCABULARY_ROWS


def token_logits(bart: Any, states: Tensor, rows: Any, tokens: Any) -> Tensor:
    """`vocabulary_logits` at [rows[i], tokens[i]] alone."""
    rows, tokens = indices(rows, states), indices(tokens, states)
    logits: Tensor = (states[rows].float() * bart.lm_head.weight[tokens]).sum(1) + bart.final_logits_bias[0, tokens]
    return logits


def token_log_probs(bart: Any, states: Tensor, rows: Any, tokens: Any) -> Tensor:
    """log P(tokens[i] | states[rows[i]]) over the whole vocabulary (eq. 1 and 3)."""
    rows, tokens = np.asarray(rows, np.int64), np.asarray(tokens, np.int64)
    distinct, place = np.unique(rows, return_inverse=True)
    result, step = torch.zeros(len(rows), device=states.device), _vocabulary_rows(states)
    for first in range(0, len(distinct), step):
        logits = vocabulary_logits(bart, states[indices(distinct[first : first + step], states)])
        here = np.flatnonzero(place // step == first // step)
        chosen = indices(place[here] - first, states), indices(tokens[here], states)
        result[indices(here, states)] = logits.log_softmax(-1)[chosen]
    return result


def sequence_log_probs(
    bart: Any, states: Tensor, rows: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]
) -> Tensor:
    """Each target's log-probability (eq. 4), given `teacher_force`'s rows of it or of a longer sequence."""
    predicting = [row for path, target in zip(rows, targets, strict=True) for row in path[: len(target)]]
    log_probs = token_log_probs(bart, states, predicting, [token for target in targets for token in target])
    owners = indices(np.repeat(np.arange(len(targets)), [len(target) for target in targets]), states)
    return log_probs.new_zeros(len(targets)).index_add(0, owners, log_probs)


def mean_states(states: Tensor, rows: Sequence[Sequence[int]]) -> Tensor:
    """The mean state over each target's own tokens: [targets, width], in float32."""
    flat = indices([row for path in rows for row in path[1:]], states)
    offsets = indices(np.cumsum([0, *(len(path) - 1 for path in rows)])[:-1], states)
    return functional.embedding_bag(flat, states.float(), offsets, mode="mean")


def _embed(stack: Any, tokens: Tensor, positions: Tensor) -> Tensor:
    placed = stack.embed_tokens(tokens) + stack.embed_positions.weight[positions + stack.embed_positions.offset]
    return functional.dropout(stack.layernorm_embedding(placed), stack.dropout, stack.training)


def _attend(attention: Any, states: Tensor, layout: _Layout, keys: Tensor, values: Tensor, visible: _Visible) -> Tensor:
    """`states` is flat; `keys` and `values` are padded."""
    by_row = states.is_cpu and not (attention.training or torch.is_grad_enabled())
    queries = attention.q_proj(states)[None] if by_row else layout.pad(attention.q_proj(states))
    queries, keys, values = (
        part.unflatten(-1, (attention.num_heads, -1)).transpose(1, 2) for part in (queries, keys, values)
    )
    if by_row:
        mixed = _mix_by_row(queries, keys, values, layout, visible)
    else:
        mixed = _mix_padded(attention, queries, keys, values, visible.mask).transpose(1, 2)[layout.row, layout.column]
    update: Tensor = attention.out_proj(mixed.flatten(1))
    return update


def _mix_by_row(queries: Tensor, keys: Tensor, values: Tensor, layout: _Layout, visible: _Visible) -> Tensor:
    """[tokens, heads, head width]. Half of a padded grid is padding, which costs a CPU more than these calls do."""
    mixed = []
    for (row, columns), own in zip(
        layout.runs, queries.split([c.stop - c.start for _, c in layout.runs], 2), strict=True
    ):
        real = slice(row, row + 1), slice(None), slice(visible.lengths[row])
        mask = visible.mask[row, columns if visible.mask.shape[1] > 1 else slice(None), real[2]]
        mixed.append(functional.scaled_dot_product_attention(own, keys[real], values[real], mask).transpose(1, 2))
    return torch.cat(mixed, 1)[0]


def _mix_padded(attention: Any, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    dropout = attention.dropout if attention.training else 0.0
    # On a CPU in bfloat16, the fused kernel's backward pass takes three times as long as these plain products'.
    if queries.is_cpu and queries.requires_grad and queries.dtype == torch.bfloat16:
        scores = (queries * attention.scaling @ keys.mT).masked_fill(~mask[:, None], -torch.inf)
        mixed: Tensor = functional.dropout(scores.softmax(-1), dropout) @ values
        return mixed
    return functional.scaled_dot_product_attention(queries, keys, values, mask[:, None], dropout)


def _add(layer: Any, norm: Any, states: Tensor, update: Tensor) -> Tensor:
    result: Tensor = norm(states + functional.dropout(update, layer.dropout, layer.training))
    return result


def _feed_forward(layer: Any, states: Tensor) -> Tensor:
    inner = functional.dropout(layer.activation_fn(layer.fc1(states)), layer.activation_dropout, layer.training)
    return _add(layer, layer.final_layer_norm, states, layer.fc2(inner))
