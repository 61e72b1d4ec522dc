"""A forward pass for BERT and DeBERTa-v2/v3 classifiers on a CPU, which does no more arithmetic than it must.

It gives the stock model's outputs, but for rounding. The rows of a batch lie end to end without padding, the weights
are packed once for oneDNN, DeBERTa's relative positions are projected once and not in every batch, and the last layer
is computed for the first token alone. It imports only torch, so that it can be saved beside a model.
"""

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Config = Mapping[str, Any]
Rows = Sequence[Sequence[int]]
# A tensor of the stock classifier, by its name in the state dict.
Weights = Callable[[str], Tensor]

WORD_EMBEDDINGS = "embeddings.word_embeddings.weight"
# More tokens at once no longer fit the processor's caches.
BATCH_TOKENS = 1024
# oneDNN compiles code for each new shape, so lengths are rounded up to this step.
_STEP = 16
# The settings that are computed here, each with the value that it has if the config does not give it.
_NEEDED: dict[str, dict[str, tuple[object, object]]] = {
    "bert": {"is_decoder": (False, False), "position_embedding_type": ("absolute", "absolute")},
    "deberta-v2": {
        "relative_attention": (True, False),
        "share_att_key": (True, False),
        "position_biased_input": (False, True),
        "type_vocab_size": (0, 0),
        "conv_kernel_size": (0, 0),
        "norm_rel_ebd": ("layer_norm", "none"),
        "pooler_hidden_act": ("gelu", "gelu"),
    },
}


def supports(config: Config, device: torch.device, dtype: torch.dtype) -> bool:
    """Whether `LeanClassifier` computes the model of this config, as a dict. Any other takes the stock path."""
    kind, width = config.get("model_type"), config.get("hidden_size")
    if device.type != "cpu" or dtype not in (torch.float32, torch.bfloat16) or kind not in _NEEDED:
        return False
    if config["hidden_act"] != "gelu" or config.get("quantization_config"):
        return False
    if any(config.get(key, default) != needed for key, (needed, default) in _NEEDED[kind].items()):
        return False
    return kind == "bert" or (
        sorted(config.get("pos_att_type") or ()) == ["c2p", "p2c"]
        and config.get("position_buckets", 0) > 0
        and config.get("embedding_size", width) == width
        and config.get("attention_head_size") in (None, config["hidden_size"] // config["num_attention_heads"])
    )


class Linear:
    """A copy of a linear layer, packed for oneDNN where torch has that: MKL's float32 is half as fast on AMD.

    The packing has no public name. These are the operators that `torch.compile` emits for a frozen model.
    """

    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> None:
        self._packed = torch.backends.mkldnn.is_available() and (
            dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
        weight, self._bias = weight.detach().to(dtype, copy=not self._packed), bias.detach().to(dtype, copy=True)
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight, BATCH_TOKENS) if self._packed else weight

    def add_to(self, residual: Tensor, states: Tensor) -> Tensor:
        """The layer's output plus `residual`, in one pass."""
        if not self._packed:
            return self(states).add_(residual)
        total: Tensor = torch.ops.mkldnn._linear_pointwise.binary(states, residual, self._weight, self._bias, "add")
        return total

    def __call__(self, states: Tensor, *, gelu: bool = False) -> Tensor:
        """[..., inputs] to [..., outputs]."""
        if not self._packed:
            states = functional.linear(states, self._weight, self._bias)
            return functional.gelu(states) if gelu else states
        after, kind = ("gelu", "none") if gelu else ("none", "")
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(states, self._weight, self._bias, after, [], kind)
        return outputs


class _Parts:
    """Makes layers from the tensors under one prefix."""

    def __init__(self, config: Config, weights: Weights, dtype: torch.dtype, prefix: str = "") -> None:
        self.config, self.weights, self.dtype, self.prefix = config, weights, dtype, prefix

    def under(self, prefix: str) -> "_Parts":
        return _Parts(self.config, self.weights, self.dtype, f"{self.prefix}{prefix}.")

    def tensor(self, name: str) -> Tensor:
        return self.weights(self.prefix + name).detach()

    def linear(self, *names: str) -> Linear:
        """Several layers of one input become one."""
        weight, bias = ([self.tensor(f"{name}.{part}") for name in names] for part in ("weight", "bias"))
        return Linear(torch.cat(weight) if len(names) > 1 else weight[0], torch.cat(bias), self.dtype)

    def norm(self, name: str, dtype: torch.dtype | None = None) -> Callable[[Tensor], Tensor]:
        weight, bias = (self.tensor(f"{name}.{part}").to(dtype or self.dtype, copy=True) for part in ("weight", "bias"))
        epsilon = self.config["layer_norm_eps"]
        return lambda states: functional.layer_norm(states, weight.shape, weight, bias, epsilon)


class _Layer:
    """One layer of either architecture. They differ in `_scores`."""

    _PROJECTIONS = ("query", "key", "value")
    _PRODUCTS_A_SCORE = 1

    def __init__(self, parts: _Parts) -> None:
        self._heads = parts.config["num_attention_heads"]
        self._scale = 1 / math.sqrt(self._PRODUCTS_A_SCORE * parts.config["hidden_size"] / self._heads)
        self._project = parts.linear(*(f"attention.self.{name}" for name in self._PROJECTIONS))
        self._mix, self._mix_norm = parts.linear("attention.output.dense"), parts.norm("attention.output.LayerNorm")
        self._widen, self._narrow = parts.linear("intermediate.dense"), parts.linear("output.dense")
        self._norm = parts.norm("output.LayerNorm")

    def __call__(self, states: Tensor, rows: Sequence[range], *, first_only: bool = False) -> Tensor:
        """[tokens, width] to the same, or to [rows, width] for each row's first token."""
        projected = self._project(states).unflatten(1, (3, self._heads, -1)).permute(1, 2, 0, 3)
        if first_only:
            states = states[[row.start for row in rows]]
        attended = torch.zeros_like(states)
        by_head = attended.unflatten(1, (self._heads, -1)).transpose(0, 1)
        for number, row in enumerate(rows):
            # A row is read with the few tokens after it, which are masked, so that few shapes occur.
            query, key, value = projected[:, :, row.start : row.start + _round_up(len(row))].contiguous()
            scores = self._scores(query[:, :1] if first_only else query, key).float().mul_(self._scale)
            scores[:, :, len(row) :] = -math.inf
            place = slice(number, number + 1) if first_only else slice(row.start, row.stop)
            by_head[:, place] = scores.softmax(2).to(value.dtype).bmm(value)[:, : len(row)]
        states = self._mix_norm(self._mix.add_to(states, attended))
        return self._norm(self._narrow.add_to(states, self._widen(states, gelu=True)))

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        """From [heads, queries, head width] and [heads, keys, head width] to [heads, queries, keys]."""
        return query.bmm(key.transpose(1, 2))


class _DisentangledLayer(_Layer):
    """DeBERTa's attention adds each query's match with its distance to the key, and each key's with the same."""

    _PROJECTIONS = ("query_proj", "key_proj", "value_proj")
    _PRODUCTS_A_SCORE = 3

    def __init__(self, parts: _Parts, positions: Tensor, buckets: Tensor) -> None:
        """`positions` is [buckets, width], and `buckets` has the one for each distance, from the most negative up."""
        super().__init__(parts)
        queries, keys, _ = self._project(positions).unflatten(1, (3, self._heads, -1)).permute(1, 2, 0, 3)
        self._position_queries, self._position_keys = queries[:, buckets], keys[:, buckets.flip(0)]

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        scores = _by_distance(key, self._position_queries, query.shape[1]).transpose(1, 2).contiguous()
        scores += _by_distance(query, self._position_keys, key.shape[1])
        return scores.baddbmm_(query, key.transpose(1, 2))


def _by_distance(tokens: Tensor, table: Tensor, others: int) -> Tensor:
    """[heads, tokens, others], whose entry i, j is token i's product with the table's row j - i from its middle."""
    heads, count, _ = tokens.shape
    middle, span = table.shape[1] // 2, count + others
    products = tokens.bmm(table[:, middle - count : middle + others].contiguous().transpose(1, 2))
    return products.as_strided((heads, count, others), (count * span, span - 1, 1), count)


def _buckets(config: Config, longest: int) -> Tensor:
    """The row of the position embeddings for each distance from -longest to longest: exact if near, else by its log."""
    count, reach = config["position_buckets"], config.get("max_relative_positions", -1)
    reach, near = reach if reach > 0 else config["max_position_embeddings"], count // 2
    distances = torch.arange(-longest, longest + 1)
    steps = torch.log(distances.abs().clamp(min=near) / near) / torch.log(torch.tensor((reach - 1) / near))
    far = (torch.ceil(steps * (near - 1)).long() + near) * distances.sign()
    return torch.clamp(distances.where(distances.abs() <= near, far) + count, 0, 2 * count - 1)


def _round_up(number: int) -> int:
    return -(-number // _STEP) * _STEP


class LeanEncoder:
    """The layers of a model that `supports` accepts, for inference.

    It holds a copy of their weights, so make a new one after training. Only the word embeddings are not copied:
    `weights` is asked for them with each batch, so that a mapped file need not stay in memory.

    Args:
        prefix: Of the encoder's names in the state dict, such as `deberta.`.
        longest: The most tokens in a row.
    """

    @torch.inference_mode()
    def __init__(self, config: Config, weights: Weights, dtype: torch.dtype, prefix: str, longest: int = 512) -> None:
        # Once glibc has freed a block this large, it reuses smaller ones and stops asking the system for fresh pages.
        torch.empty(30 << 20, dtype=torch.uint8)
        parts = _Parts(config, weights, dtype, prefix)
        self.dtype, self._words = dtype, functools.partial(parts.tensor, WORD_EMBEDDINGS)
        self._norm = parts.norm("embeddings.LayerNorm", torch.float32)
        layers = [parts.under(f"encoder.layer.{number}") for number in range(config["num_hidden_layers"])]
        self._absolute: list[Tensor] = []
        if config["model_type"] == "bert":
            tables = (parts.tensor(f"embeddings.{kind}_embeddings.weight") for kind in ("position", "token_type"))
            self._absolute = [table.to(torch.float32, copy=True) for table in tables]
            self._layers = list(map(_Layer, layers))
        else:
            positions = parts.norm("encoder.LayerNorm")(parts.tensor("encoder.rel_embeddings.weight").to(dtype))
            buckets = _buckets(config, _round_up(longest))
            self._layers = [_DisentangledLayer(layer, positions, buckets) for layer in layers]

    @torch.inference_mode()
    def embed(self, ids: Rows, types: Rows | None = None, words: Tensor | None = None) -> Tensor:
        """[tokens, width]: the rows, end to end, as the first layer gets them. `words` stand for the ids' vectors."""
        states = (self._words()[_joined(ids)] if words is None else words).to(torch.float32, copy=True)
        if self._absolute:
            positions, kinds = self._absolute
            states += kinds[_joined(types)] if types else kinds[0]
            states += positions[_joined([range(len(row)) for row in ids])]
        return self._norm(states).to(self.dtype)

    @torch.inference_mode()
    def __call__(self, states: Tensor, lengths: Sequence[int], *, first_only: bool = False) -> Tensor:
        """From what `embed` gives for rows of these lengths to the last layer's [tokens, width], or [rows, width]."""
        rows = list(itertools.starmap(range, itertools.pairwise([0, *itertools.accumulate(lengths)])))
        tokens, read = len(states), max(row.start + _round_up(len(row)) for row in rows)
        states = functional.pad(states, (0, 0, 0, _round_up(read) - tokens))
        for layer in self._layers[:-1]:
            states = layer(states, rows)
        return self._layers[-1](states, rows, first_only=first_only)[:tokens]


def _joined(rows: Rows) -> Tensor:
    return torch.tensor(list(itertools.chain.from_iterable(rows)))


class LeanClassifier:
    """`BertForSequenceClassification` or `DebertaV2ForSequenceClassification`, whose head runs in float32."""

    def __init__(self, config: Config, weights: Weights, dtype: torch.dtype, longest: int = 512) -> None:
        bert, head = config["model_type"] == "bert", _Parts(config, weights, torch.float32)
        self.encoder = LeanEncoder(config, weights, dtype, "bert." if bert else "deberta.", longest)
        self._pool = head.linear("bert.pooler.dense" if bert else "pooler.dense")
        self._activation: Callable[[Tensor], Tensor] = torch.tanh if bert else functional.gelu
        self._classify = head.linear("classifier")

    @torch.inference_mode()
    def __call__(self, ids: Rows, types: Rows | None = None) -> Tensor:
        """[rows, labels], for one batch of rows of any lengths. About `BATCH_TOKENS` in all are the fastest."""
        return self.head(self.encoder(self.encoder.embed(ids, types), list(map(len, ids)), first_only=True))

    @torch.inference_mode()
    def head(self, firsts: Tensor) -> Tensor:
        """From each row's first state to [rows, labels]."""
        return self._classify(self._activation(self._pool(firsts.float())))
