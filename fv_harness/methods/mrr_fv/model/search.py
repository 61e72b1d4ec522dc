"""Beam search under a trie, in which a beam ends as soon as its prefix is unique."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from fv_harness.methods.mrr_fv.model.nan_check import checked
from fv_harness.methods.mrr_fv.model.packed_bart import Encoded, TreeDecoder, prompt, token_log_probs, token_logits
from fv_harness.methods.mrr_fv.model.trie import Node, Trie


class Proposal(NamedTuple):
    """A leaf, and the log-probability of the path to it."""

    log_prob: float
    leaf: Node


class _Beam(NamedTuple):
    """A prefix that ends at the fork `node`.

    Attributes:
        fed: How many tokens at the end of `path` the next step decodes.
        forced: The last of them, if they are forced and have yet to be counted in `log_prob`.
        in_text: Whether the title has ended.
    """

    log_prob: float
    node: Node
    path: list[int]
    fed: int
    forced: list[int]
    in_text: bool


class TrieSearch:
    """Finds, for each query, the `width` likeliest leaves of its own trie.

    Each step feeds the decoder every beam's chosen token together with the run of tokens that
    the trie forces after it. A prefix's probability only falls as it grows, so a beam that is
    under the last of `width` leaves already found is dropped.

    A title ends with the token `separator`. Until it is unique, probabilities are over the whole
    vocabulary. From there on they are over the tokens that the trie allows, so a page's sentences
    share all of its probability. Otherwise a sentence that becomes unique late would lose to any
    wrong page that is unique at its first token.

    Attributes:
        found: Each query's leaves so far, best first.
    """

    def __init__(
        self, bart: Any, encoded: Encoded, tries: Sequence[Trie], widths: Sequence[int], separator: int
    ) -> None:
        self._bart, self._widths, self._separator = bart, widths, separator
        self._decoder = TreeDecoder(bart, encoded)
        self._tries = {query: trie for query, trie in enumerate(tries) if trie.root.size}
        self._beams = {
            query: [self._advance(query, 0.0, trie.root, [], prompt(bart), in_text=False)]
            for query, trie in self._tries.items()
        }
        self.found: list[list[Proposal]] = [[] for _ in tries]

    @property
    def done(self) -> bool:
        """Whether every beam has ended."""
        return not self._beams

    def run(self) -> list[list[Proposal]]:
        """Steps to the end, and returns `found`."""
        while not self.done:
            self.step()
        return self.found

    @torch.no_grad()
    def step(self) -> None:
        """One pass of the decoder, which takes every beam past one fork."""
        beams = [(query, beam) for query, group in self._beams.items() for beam in group]
        children = [self._tries[query].children(beam.node) for query, beam in beams]
        rows: list[Any] = []
        tokens: list[Any] = []
        end = 0
        for (_, beam), options in zip(beams, children, strict=True):
            end += beam.fed
            rows += [np.arange(end - 1 - len(beam.forced), end - 1), np.full(len(options), end - 1)]
            tokens += [np.array(beam.forced, np.int64), options["token"]]
        sizes = [len(part) for part in rows]
        in_text = np.repeat(np.repeat([beam.in_text for _, beam in beams], 2), sizes)
        parts = np.split(self._read(np.concatenate(rows), np.concatenate(tokens), in_text), np.cumsum(sizes))
        scores = [
            beam.log_prob + run.sum() + (fork - np.logaddexp.reduce(fork) if beam.in_text else fork)
            for (_, beam), run, fork in zip(beams, parts[:-1:2], parts[1::2], strict=True)
        ]

        groups, self._beams, first = self._beams, {}, 0
        for query, group in groups.items():
            span = slice(first, first + len(group))
            self._select(query, group, children[span], np.concatenate(scores[span]))
            first = span.stop

    def _read(self, rows: NDArray[Any], tokens: NDArray[Any], in_text: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Decodes the queue. Past the title a token's logit serves for its log-probability, and costs far less."""
        states, values = self._decoder.step(), np.empty(len(rows))
        for chosen, read in ((in_text, token_logits), (~in_text, token_log_probs)):
            values[chosen] = checked(read(self._bart, states, rows[chosen], tokens[chosen])).cpu().numpy()
        return values

    def _select(self, query: int, beams: list[_Beam], children: list[NDArray[Any]], scores: NDArray[Any]) -> None:
        width, options = self._widths[query], np.concatenate(children)
        leaves = [Proposal(scores[n], Node(*options[n].item())) for n in _best(scores, options["leaf"], width)]
        found = self.found[query] = sorted([*self.found[query], *leaves], key=lambda leaf: -leaf.log_prob)[:width]
        floor = found[-1].log_prob if len(found) == width else -np.inf
        ends = np.cumsum([len(part) for part in children])
        for n in _best(scores, ~options["leaf"] & (scores > floor), width):
            node, parent = Node(*options[n].item()), beams[np.searchsorted(ends, n, "right")]
            beam = self._advance(query, scores[n], node, parent.path, [node.token], in_text=parent.in_text)
            self._beams.setdefault(query, []).append(beam)

    def _advance(
        self, query: int, log_prob: float, node: Node, path: list[int], chosen: list[int], *, in_text: bool
    ) -> _Beam:
        """Follows `node` down to the next fork, and queues `chosen` and the tokens on the way."""
        forced = []
        while node.size == 1 and not (child := Node(*self._tries[query].children(node).item())).leaf:
            forced.append(child.token)
            node = child
        fed = chosen + forced
        in_text = in_text or self._separator in fed
        return _Beam(log_prob, node, self._decoder.add(query, path, fed), len(fed), [] if in_text else forced, in_text)


def _best(scores: NDArray[Any], among: NDArray[np.bool_], count: int) -> list[int]:
    """The places of the highest scores where `among` is true, best first; earlier ones win ties."""
    places = np.flatnonzero(among)
    if len(places) > count:
        places = places[scores[places] >= np.partition(scores[places], -count)[-count]]
    return list(places[np.argsort(-scores[places], kind="stable")[:count]].tolist())
