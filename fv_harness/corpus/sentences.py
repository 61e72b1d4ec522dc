"""Cuts English text into sentences: first into blocks by its layout, then each block with nupunkt."""

import itertools
import re
from collections.abc import Iterator

import nupunkt

# A Markdown heading, a line in bold, a table's row, or a rule.
_STANDS_ALONE = re.compile(r"#{1,6} .*|\*\*[^*]+\*\*:?|\|.*\||[-=*_]{3,}")
_ITEM = re.compile(r"(?:[-*+•]|(\d{1,3})[.)]) ")
_NARROWEST_WRAP, _WIDEST_WRAP = 30, 80
_UNFINISHED = re.compile(r"(?:[,:(-]|\b(?:a|an|the|of|in|on|at|to|by|for|from|with|as|and|or|is|was|are|were))$")
_FINISHED = re.compile(r"[.!?]\W*$")
# nupunkt's time grows with the square of an unbroken run of marks, so it is shown only the end of one.
_DEEP_IN_MARKS = re.compile(r"[^\w\s](?=[^\w\s]{8})")
# Words that are seldom capitalised but at a sentence's start.
_OPENER = re.compile(
    r"(?:The|An?|He|She|It|They|We|You|His|Her|Its|Their|Our|This|That|These|Those|There|But|However|Then|Also"
    r"|In|On|At|If|When|After|Both|Each|Most|Some)(?=[ ,'\u2019])"
)
_STOP = re.compile(r"\.(?= ?[A-Z])")
_LEADS_ON = re.compile(r"(?:\b(?:e\.g|i\.e|vs?|cf|viz|Mrs?|Ms|Dr|St|feat|ft|a\.?k\.?a)|\.\.?|[A-Z]\. [A-Z])$")
# A letter that names a kind is no initial, and these abbreviations close a phrase.
_CLOSES = re.compile(
    r"\b(?i:vitamins?|hepatitis|war|type|class|group|grade|plan|option|phase|series|appendix|building|gate) [A-Z]$"
    r"|(?:\b|\d)[ap]\.m$|\b(?:Inc|Ltd|Corp|etc)$|\d ?(?:mg|kg|km|cm|mm|ml|lbs?|oz)$"
)
_CONTINUES = re.compile(
    r"[A-Z]{2}|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day"
    r"|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.? \d"
    r"|(?:Eastern|Central|Mountain|Pacific|Chief|Chair\w*|President|Vice|Director|Founder)\b"
)


def split_sentences(text: str) -> list[str]:
    """Loses none of the text. Headings and list items stand apart, and hard-wrapped lines are joined."""
    paragraphs = (list(lines) for blank, lines in itertools.groupby(text.splitlines(), _is_blank) if not blank)
    return [sentence for lines in paragraphs for block in _blocks(lines) for sentence in _split(block)]


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Where each of `split_sentences` starts and ends in the text."""
    spans, end = [], 0
    for sentence in split_sentences(text):
        words = sentence.split()
        start = text.index(words[0], end)
        for word in words:
            end = text.index(word, end) + len(word)
        spans.append((start, end))
    return spans


def _is_blank(line: str) -> bool:
    return not line.strip()


def _blocks(lines: list[str]) -> Iterator[str]:
    texts = [" ".join(line.split()) for line in lines]
    width = min(max(_NARROWEST_WRAP, *map(len, texts)), _WIDEST_WRAP)
    unpunctuated = len(texts) > 1 and not _FINISHED.search(texts[-1][-9:]) and not any(t[0].islower() for t in texts)
    block = texts[:1]
    for line, text in zip(lines[1:], texts[1:], strict=True):
        in_list, item = _ITEM.match(block[0]), _ITEM.match(text)
        # Outside a list, a line that starts "42. " is likelier the end of a wrapped sentence.
        starts_item = item and (in_list or item[1] in (None, "1"))
        ends_list = in_list and not line[0].isspace()
        # Wrapping would not have broken a line that has ample room for the next word.
        cut_short = len(block[-1]) + len(text.partition(" ")[0]) < 0.6 * width
        opens = (cut_short or unpunctuated or _OPENER.match(text)) and not _UNFINISHED.search(block[-1][-9:])
        alone = _STANDS_ALONE.fullmatch(block[-1]) or _STANDS_ALONE.fullmatch(text)
        if alone or starts_item or ((ends_list or opens) and not text[0].islower()):
            yield " ".join(block)
            block = []
        block.append(text)
    yield " ".join(block)


def _split(block: str) -> Iterator[str]:
    """nupunkt's ends move to the next space, which keeps "[1]" with its full stop. No cut follows an item's number."""
    ends = (block.find(" ", end) for _, end in nupunkt.sentence_spans(_DEEP_IN_MARKS.sub("-", block)))
    cuts = {end for end in ends if end > 0 and not block.endswith((" e.g.", " i.e.", " vs."), 0, end)}
    cuts |= {stop.end() for stop in _STOP.finditer(block) if stop.end() not in cuts and _is_end(block, stop.start())}
    item, start = _ITEM.match(block), 0
    for cut in sorted(cuts):
        if cut > (item.end() if item else 0):
            yield block[start:cut].strip()
            start = cut
    yield block[start:].strip()


def _is_end(block: str, stop: int) -> bool:
    """Whether a full stop that nupunkt passed over ends a sentence, as in "at 5 p.m. Visitors" or "done.The"."""
    before, after = block[max(stop - 16, 0) : stop], block[stop + 1 : stop + 18]
    if not after.startswith(" "):
        return before[-2:].isalpha() and before[-2:].islower() and bool(_OPENER.match(after))
    if _CLOSES.search(before):
        return not _CONTINUES.match(after, 1)
    return bool(_OPENER.match(after, 1)) and not _LEADS_ON.search(before)
