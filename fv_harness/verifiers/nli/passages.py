"""Evidence as a classifier reads it: in passages that fit its window, joined under their pages' titles."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from fv_harness.claims import PageSentence, one_line, with_title
from fv_harness.corpus.sentences import split_sentences

_LONGEST_PASSAGE = 160
# Where a sentence must be halved, the halves share this part of it, so that a fact on the cut stays whole.
_OVERLAP = 0.2


@dataclass(frozen=True)
class Passage:
    """A sentence, or a part of an over-long one.

    Attributes:
        order: Its place among the passages of that sentence.
    """

    sentence: PageSentence
    title: str
    text: str
    order: int = 0

    @property
    def with_title(self) -> str:
        """The passage as it is read alone."""
        return with_title(self.title, self.text)


def make_passages(sentences: Sequence[PageSentence], room: int, count_tokens: Callable[[str], int]) -> list[Passage]:
    """All of the text, in passages that each fit `room` tokens with their title."""
    passages = []
    for sentence in dict.fromkeys(sentences):
        title = next(_pieces(one_line(sentence.title), room // 3, count_tokens))
        pieces = _pieces(one_line(sentence.text), min(_LONGEST_PASSAGE, room - room // 3 - 1), count_tokens)
        passages += [Passage(sentence, title, piece, order) for order, piece in enumerate(pieces)]
    return passages


def per_page(passages: Sequence[Passage]) -> list[list[Passage]]:
    """Each page's passages, with pages in order of first appearance."""
    pages: dict[str, list[Passage]] = {}
    for passage in passages:
        pages.setdefault(passage.sentence.ref.page, []).append(passage)
    return list(pages.values())


def join(passages: Sequence[Passage]) -> str:
    """Pages in order of first appearance, each with its title once and its passages in their own order."""
    pages: dict[tuple[str, str], list[Passage]] = {}
    for passage in passages:
        pages.setdefault((passage.sentence.ref.page, passage.title), []).append(passage)
    parts = []
    for own in pages.values():
        first, *rest = sorted(own, key=lambda passage: (passage.sentence.ref.line, passage.order))
        parts += [first.with_title, *(passage.text for passage in rest)]
    return " ".join(parts)


def _pieces(text: str, limit: int, count_tokens: Callable[[str], int]) -> Iterator[str]:
    if len(text) < 2 or count_tokens(text) <= limit:
        yield text
        return
    if len(parts := split_sentences(text)) < 2:
        units, gap = (text.split(), " ") if " " in text else (list(text), "")
        half, shared = len(units) // 2, int(len(units) * _OVERLAP / 2)
        parts = [gap.join(units[: half + shared]), gap.join(units[half - shared :])]
    for part in parts:
        yield from _pieces(part, limit, count_tokens)
