"""A Markdown text cut into sentences, headings, cells and code, each with its place in the text."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from markdown_it.token import Token

from fv_harness.corpus.markdown import MARKDOWN
from fv_harness.corpus.records import row_sentences
from fv_harness.corpus.sentences import sentence_spans
from fv_harness.texts.wording import blank_citations, words_of

# Only these end a line in Markdown.
_LINE_END = re.compile(r"\r\n?|\n")
_WHOLE_ANSWER_FENCED = re.compile(r"\s*(`{3,}(?:markdown|md|text|json)?)\s(?:(?!```).)*(`{3,})\s*", re.DOTALL)
# A full stop in code or in a link's target ends no sentence, and one before a closing mark does.
_NO_CUT_INSIDE = re.compile(r"`[^`\n]+`|(?<=\])\([^\s()]+\)")
_EMPHASIS = re.compile(r"(?<=[.!?:])[*_]+(?!\S)|(?<!\S)[*_]+(?=\w)")
_BOLD_LINE = re.compile(r"(\*\*|__)[^*_]*[^*_.!?]\1:?")
# The splitter takes this for the abbreviation of "number".
_NO = re.compile(r"\s*No\.(?=\s+[A-Z])")
_ENDS_TOO = re.compile(r"[\u3002\uff01\uff1f]+[\u300d\u201d]?|</li>(?!\s*</)")
# What a reasoning model writes before its answer.
_THINKING = re.compile(r"\s*(<think>.*?</think>)", re.DOTALL)
_BULLET = re.compile(r"(?:[•‣◦▪]\s*|(?:[-*+]|\d{1,3}[.)])\s+)(?=\S)")
# A line in bold is a heading below all others.
BOLD_LEVEL = 7


@dataclass(frozen=True)
class Piece:
    """A part of the text.

    Attributes:
        words: As plain text. A cell's are a sentence that names its row and column.
        block: The number of its paragraph or table.
        depth: How many lists it is in.
        level: A heading's.
    """

    kind: Literal["sentence", "heading", "cell", "table header", "code", "reasoning"]
    start: int
    end: int
    words: str = ""
    block: int = 0
    depth: int = 0
    level: int = 0


def cut(text: str) -> list[Piece]:
    """In order. They do not overlap, and only marks and the names of a table's rows lie between them."""
    text = text.replace("\0", "\ufffd")
    text = " " * text.startswith("\ufeff") + text.removeprefix("\ufeff")
    if thinking := _THINKING.match(text):
        text = _blanked(text, *thinking.span(1))
    if fenced := _WHOLE_ANSWER_FENCED.fullmatch(text):
        text = _blanked(_blanked(text, *fenced.span(1)), *fenced.span(2))
    lines = [0, *(found.end() for found in _LINE_END.finditer(text)), len(text)]
    pieces = [Piece("reasoning", *thinking.span(1))] if thinking else []
    return [*pieces, *_Reader(text, lines).read(MARKDOWN.parse(text))]


def _blanked(text: str, start: int, end: int) -> str:
    return text[:start] + " " * (end - start) + text[end:]


@dataclass
class _Reader:
    """markdown-it gives each block's lines and its content, which is then found in those lines."""

    text: str
    lines: list[int]
    done: int = 0
    block: int = 0
    depth: int = 0

    def read(self, tokens: Sequence[Token]) -> Iterator[Piece]:
        header: list[str] = []
        numbered = [token for token in tokens if token.type == "list_item_open" and token.info]
        for number, token in enumerate(tokens):
            # The answer "1987." is a list to Markdown.
            if token.type == "list_item_open" and token.info and token.map:
                alone = len(numbered) == 1 and (token.info != "1" or tokens[number + 1].nesting < 0)
                if alone or len(token.info) > 3:
                    yield from self._number(token.info + token.markup, self.lines[token.map[0]])
            self.depth += token.nesting * token.type.startswith("list_item")
            if not token.map or token.type not in ("paragraph_open", "heading_open", "tr_open", "fence"):
                continue
            start, end = (self.lines[min(line, len(self.lines) - 1)] for line in token.map)
            yield from self._left_out(start)
            self.done = end
            if token.type == "fence":
                yield Piece("code", *self._trimmed(self.text.index(token.markup, start), end), depth=self.depth)
            elif token.type == "tr_open":
                row = itertools.takewhile(
                    lambda each: each.type != "tr_close", map(tokens.__getitem__, itertools.count(number))
                )
                cells = [each.content for each in row if each.type == "inline"]
                if tokens[number - 1].type == "thead_open":
                    header, self.block = list(map(words_of, cells)), self.block + 1
                    yield Piece("table header", *self._trimmed(start, end), block=self.block, depth=self.depth)
                else:
                    yield from self._row(header, cells, start, end)
            elif (shown := self._content(tokens[number + 1].content, start, end)).strip():
                if token.type == "paragraph_open":
                    yield from self._paragraph(shown, start)
                else:
                    span = start + len(shown) - len(shown.lstrip()), start + len(shown.rstrip())
                    yield Piece("heading", *span, words_of(shown), depth=self.depth, level=int(token.tag[1:]))
        yield from self._left_out(len(self.text))

    def _number(self, words: str, line: int) -> Iterator[Piece]:
        yield from self._left_out(line)
        start = self.text.index(words, max(line, self.done))
        self.done = start + len(words)
        yield Piece("sentence", start, self.done, words, self.block, self.depth)

    def _left_out(self, end: int) -> Iterator[Piece]:
        """What the parser drops, such as a link's definition or a list that is nested too deeply, is read as prose."""
        if any(map(str.isalpha, rest := self.text[self.done : end])):
            yield from self._paragraph(rest, self.done)

    def _trimmed(self, start: int, end: int) -> tuple[int, int]:
        part = self.text[start:end]
        return start + len(part) - len(part.lstrip()), start + len(part.rstrip())

    def _content(self, content: str, start: int, end: int) -> str:
        """The block's lines, with spaces for the marks of the lists and quotations that hold it."""
        shown = list(re.sub(r"[^\r\n]", " ", source := self.text[start:end]))
        before = len(source)
        for line in filter(None, map(str.strip, reversed(content.split("\n")))):
            before = source.rindex(line, 0, before)
            shown[before : before + len(line)] = line
        return "".join(shown)

    def _paragraph(self, shown: str, offset: int) -> Iterator[Piece]:
        """Each sentence runs up to the next one, so that it keeps its citations."""
        self.block += 1
        masked = _NO_CUT_INSIDE.sub(lambda found: "X" * len(found[0]), blank_citations(shown))
        masked = _EMPHASIS.sub(lambda found: " " * len(found[0]), masked)
        starts = [0]
        for start, _ in sentence_spans(masked)[1:]:
            while shown[start - 1] in "*_" and start > starts[-1]:
                start -= 1
            starts.append(start)
        starts += [found.end() for found in _ENDS_TOO.finditer(masked)]
        starts += [found.end() for start in starts if (found := _NO.match(masked, start))]
        for line in re.finditer(r"[^\r\n]+", shown):
            if _BOLD_LINE.fullmatch(line[0].strip()) or line[0].rstrip().endswith(":"):
                starts += [line.end(), *[line.start()] * line[0].lstrip().startswith(("**", "__"))]
        for start, end in itertools.pairwise(sorted({*starts, len(shown)})):
            if not (source := shown[start:end].strip()):
                continue
            bullet = _BULLET.match(source)
            start = offset + shown.index(source, start) + (bullet.end() if bullet else 0)
            source, depth = source[bullet.end() if bullet else 0 :], self.depth + bool(bullet)
            bold = _BOLD_LINE.fullmatch(source) and not depth
            kind: Literal["heading", "sentence"] = "heading" if bold else "sentence"
            yield Piece(kind, start, start + len(source), words_of(source), self.block, depth, BOLD_LEVEL * bool(bold))

    def _row(self, header: list[str], cells: list[str], start: int, end: int) -> Iterator[Piece]:
        spans = []
        for cell in cells:
            written = re.compile(re.escape(cell).replace(r"\|", r"\\\|")).search(self.text, start, end)
            spans.append(written.span() if written else self._trimmed(start, end))
            start = spans[-1][1]
        words = list(map(words_of, cells))
        for column, sentence in row_sentences(header, words):
            yield Piece("cell", *spans[column], sentence, self.block, self.depth)
        # Cells beyond the header's are dropped by the parser.
        if any(map(str.isalnum, extra := self.text[start:end].replace("|", " "))):
            yield from self._paragraph(extra, start)
