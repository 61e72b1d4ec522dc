"""Selecting: the step between a search, which ranks sentences, and a judge, which reads a few.

A cross-encoder scores a claim's candidates once, and a `Selector` chooses by those scores. A retriever that has chosen
already, as the chain ranker does, marks its sentences `chosen`.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol, TypeVar

from fv_harness.claims import encodable, with_title

if TYPE_CHECKING:
    from fv_harness.models.cross_encoder import Reranker


class Titled(Protocol):
    """A sentence, or a part of one."""

    @property
    def title(self) -> str: ...

    @property
    def text(self) -> str: ...


T = TypeVar("T", bound=Titled)


class Selector(Protocol[T]):
    """A rule that chooses among a claim's candidates."""

    def __call__(self, claim: str, scores: Mapping[T, float], /) -> list[T]:
        """Those to use, best first. `scores` is in the search's order."""
        ...


def score_candidates(
    reranker: "Reranker", claims: Sequence[str], candidates: Sequence[Sequence[T]]
) -> list[dict[T, float]]:
    """The logit of each of each claim's candidates, read under its title."""
    texts = [[encodable(with_title(each.title, each.text)) for each in own] for own in candidates]
    scores = reranker.scores(list(map(encodable, claims)), texts)
    return [dict(zip(*each, strict=True)) for each in zip(candidates, scores, strict=True)]


def by_score(_claim: str, scores: Mapping[T, float]) -> list[T]:
    """The selector of `+rerank`, which keeps them all."""
    return sorted(scores, key=scores.__getitem__, reverse=True)
