"""Cuts English text into sentences: first into blocks by its layout, then each block with nupunkt."""

import itertools
import re
from collections.abc import Iterator

import nupunkt

# A Markdown heading, a line in bold, a table's row, or a rule.
_STANDS_ALONE = re.compile(r"#{1,6} .*|\*\*[^*]+\*\*:?|\|.*\||[-=*_]{3,}")
_ITEM = re.compile(r"(?:[-*+•]|(\d{1,3})[.)]) ")
_WIDEST_WRAP = 80
# nupunkt's time grows with the square of an unbroken run of marks, so it is shown only the end of one.
_DEEP_IN_MARKS = re.compile(r"[^\w\s](?=[^\w\s]{8})")


def split_sentences(text: str) -> list[str]:
    """Loses none of the text. Headings and list items stand apart, and hard-wrapped lines are joined."""
    paragraphs = (list(lines) for blank, lines in itertools.groupby(text.splitlines(), _is_blank) if not blank)
    return [sentence for lines in paragraphs for block in _blocks(lines) for sentence in _split(block)]


def _is_blank(line: str) -> bool:
    return not line.strip()


def _blocks(lines: list[str]) -> Iterator[str]:
    texts = [" ".join(line.split()) for line in lines]
    width = min(max(map(len, texts)), _WIDEST_WRAP)
    block = texts[:1]
    for line, text in zip(lines[1:], texts[1:], strict=True):
        in_list, item = _ITEM.match(block[0]), _ITEM.match(text)
        # Outside a list, a line that starts "42. " is likelier the end of a wrapped sentence.
        starts_item = item and (in_list or item[1] in (None, "1"))
        ends_list = in_list and not line[0].isspace()
        # Wrapping would not have broken a line that has ample room for the next word.
        cut_short = len(block[-1]) + len(text.partition(" ")[0]) < 0.6 * width
        alone = _STANDS_ALONE.fullmatch(block[-1]) or _STANDS_ALONE.fullmatch(text)
        if alone or starts_item or ((ends_list or cut_short) and not text[0].islower()):
            yield " ".join(block)
            block = []
        block.append(text)
    yield " ".join(block)


def _split(block: str) -> Iterator[str]:
    """Cuts only at spaces, which keeps "[1]" with the full stop before it, and never after an item's number."""
    item, start = _ITEM.match(block), 0
    for _, end in nupunkt.sentence_spans(_DEEP_IN_MARKS.sub("-", block)):
        if end > max(start, item.end() if item else 0):
            if (cut := block.find(" ", end)) < 0:
                break
            yield block[start:cut]
            start = cut + 1
    yield block[start:]
