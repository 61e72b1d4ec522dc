"""A prefix tree over token sequences, held in two flat arrays.

A path ends as soon as only one distinct sequence lies under it, since the search never goes
further. Nodes are stored level by level, so that a node's children are one slice.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

_ROW = np.dtype([("start", "<i8"), ("hash", "<u8")])


def node_dtype(token: np.dtype) -> np.dtype:
    """`start` and `count` give an inner node's slice of the nodes, and a leaf's slice of the numbers."""
    return np.dtype([("token", token), ("leaf", "?"), ("start", "<u4"), ("count", "<u4")])


class Node(NamedTuple):
    """One record of `node_dtype`."""

    token: int
    leaf: bool
    start: int
    size: int


class Sliceable(Protocol):
    """An array in memory or on disk."""

    def __getitem__(self, span: slice, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Trie:
    """The nodes, root first, and the numbers of the sequences, grouped by leaf."""

    nodes: Sliceable
    numbers: Sliceable

    @property
    def root(self) -> Node:
        """The node of the empty prefix."""
        return Node(*self.nodes[0:1].item())

    def children(self, node: Node) -> NDArray[Any]:
        """The records under an inner node, by rising token."""
        return self.nodes[node.start : node.start + node.size]

    def sequences(self, leaf: Node) -> list[int]:
        """The numbers of the equal sequences that a leaf stands for."""
        return list(self.numbers[leaf.start : leaf.start + leaf.size].tolist())


class Shard(NamedTuple):
    """Consecutive sequences: their tokens end to end, and each one's start and hash."""

    tokens: NDArray[Any]
    rows: NDArray[Any]


def make_shard(sequences: Sequence[bytes], token: np.dtype) -> Shard:
    """Joins sequences given as raw bytes. Each must end in a token that stands nowhere else."""
    lengths = np.fromiter(map(len, sequences), np.int64, len(sequences)) // token.itemsize
    rows = np.empty(len(sequences), _ROW)
    rows["start"] = np.cumsum(lengths) - lengths
    rows["hash"] = np.frombuffer(b"".join(hashlib.blake2b(item, digest_size=8).digest() for item in sequences), "<u8")
    return Shard(np.frombuffer(b"".join(sequences), token), rows)


def trie_of(sequences: Sequence[bytes], token: np.dtype) -> Trie:
    """A trie in memory."""
    shard = make_shard(sequences, token)
    return Trie(*grow([lambda: shard], token))


def grow(
    shards: Sequence[Callable[[], Shard]], token: np.dtype, progress: Callable[[int], object] = lambda _: None
) -> tuple[NDArray[Any], NDArray[np.uint32]]:
    """A `Trie`'s two arrays, made by sorting the sequences that are not yet unique on one token after another.

    Args:
        shards: Each opens a shard. Only one is open at a time, so the tokens are never all in memory.
        progress: Told how many sequences each level has placed.
    """
    bounds = np.cumsum([0, *(len(shard().rows) for shard in shards)])
    hashes = np.concatenate([shard().rows["hash"].copy() for shard in shards])
    active = np.arange(len(hashes), dtype=np.uint32)
    parents = np.zeros(len(active), np.uint32)
    levels, numbers = [np.zeros(1, node_dtype(token))], [np.empty(0, np.uint32)]
    while len(active):
        keys = parents.astype(np.uint64) << 32 | _column(shards, bounds, active, len(levels) - 1)
        order = np.argsort(keys, kind="stable")
        keys, members = keys[order], active[order]
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        keys, sizes = keys[starts], np.diff(starts, append=len(order))
        leaf = np.minimum.reduceat(hashes[members], starts) == np.maximum.reduceat(hashes[members], starts)

        _point(levels[-1], ~levels[-1]["leaf"], np.bincount((keys >> 32).astype(np.int64)), sum(map(len, levels)))
        level = np.zeros(len(keys), node_dtype(token))
        level["token"], level["leaf"] = keys & 0xFFFFFFFF, leaf
        _point(level, leaf, sizes[leaf], sum(map(len, numbers)))
        placed = np.repeat(leaf, sizes)
        levels.append(level)
        numbers.append(members[placed])
        progress(len(numbers[-1]))

        going_on = np.empty(len(order), bool)
        going_on[order], parents[order] = ~placed, np.repeat(np.cumsum(~leaf) - 1, sizes)
        active, parents = active[going_on], parents[going_on]
    return np.concatenate(levels), np.concatenate(numbers)


def _point(level: NDArray[Any], chosen: NDArray[np.bool_], counts: NDArray[np.int64], first: int) -> None:
    level["start"][chosen] = first + np.cumsum(counts) - counts
    level["count"][chosen] = counts


def _column(
    shards: Sequence[Callable[[], Shard]], bounds: NDArray[np.int64], active: NDArray[np.uint32], depth: int
) -> NDArray[np.uint32]:
    """The token at `depth` of each sequence in `active`, which is sorted."""
    column = np.empty(len(active), np.uint32)
    cuts = np.searchsorted(active, bounds.astype(np.uint32))
    for shard, first, start, end in zip(shards, bounds, cuts, cuts[1:], strict=False):
        if end > start:
            tokens, rows = shard()
            column[start:end] = tokens[rows["start"][active[start:end] - first] + depth]
    return column
