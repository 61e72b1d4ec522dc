"""Markdown as sentences that keep their headings, their list's lead-in and their table's header."""

import re
from collections.abc import Iterable, Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from fv_harness.claims import one_line
from fv_harness.corpus.html_tables import TABLE, as_markdown
from fv_harness.corpus.records import HeadedSentence, table_sentences
from fv_harness.corpus.sentences import split_sentences

_OPTIONS = {"html": False, "maxNesting": 100}
# Without indented code, as plain text indents its paragraphs; and without HTML, which would swallow "<Enter>".
MARKDOWN = MarkdownIt("commonmark", _OPTIONS).enable("table").disable("code")

_BLOCKS = MarkdownIt("commonmark", _OPTIONS).enable("table").disable(["code", "inline", "text_join"])
_STRUCTURE = re.compile(r"^ {0,3}(?:#{1,6} |[-*+] |\d{1,2}[.)] |```|\*\*.*\*\*:?\s*$|[-=|:][-=|: ]{2,}\r?$)", re.M)
_MARKUP = re.compile(r"[*_`\[<&\\]")
_LITERAL = re.compile(r"(`+[^`]*`+)|(?<=[^\W_])\*(?=[^\W_])")
_TAG = re.compile(r"</?(?:br|p|div|span|b|i|u|em|strong|a|img|details|summary)(?: [^<>=]*+=[^<>]*+| ?/)?>")
_COMMENT = re.compile(r"<!--(?:(?!<!--|-->).)*+-->", re.DOTALL)
_FRONT_MATTER = re.compile(r"---\r?\n((?:\w[\w -]*:.*\n)(?:.*\n){0,50}?)---\r?\n")
_BOLD_LINE = re.compile(r"\*\*([^*\n.]{1,80})\*\*:?[ \t]*(?:\n|$)")
_BOLD_LEVEL = 7
_LONGEST_LEAD_IN = 200


def has_structure(text: str) -> bool:
    """Whether the text may hold a heading, a list or a table. Parsing is slow, and most text needs none."""
    if "<" in text and (TABLE.search(text) or _COMMENT.search(text)):
        return True
    return "\n" in text.strip() and bool(_STRUCTURE.search(text))


def plain(source: str) -> str:
    """A paragraph's words without emphasis or the targets of links. The stars of 2*3*4 are text."""
    if not _MARKUP.search(source):
        return source
    source = _LITERAL.sub(lambda match: match[1] or r"\*", _TAG.sub(" ", source))
    tokens = MARKDOWN.parseInline(source)[0].children or []
    return "".join("\n" if token.type.endswith("break") else token.content for token in tokens)


class MarkdownReader:
    """Reads one document, which may come in parts: a heading holds until the next of its level."""

    def __init__(self) -> None:
        self._headings: dict[int, str] = {}
        self._unshown: dict[int, str] = {}

    def lines(self, text: str) -> Iterator[HeadedSentence]:
        """A heading that serves in no sentence's title is a line of its own, so no text is lost."""
        if front := _FRONT_MATTER.match(text):
            yield from self._lines(front[1].splitlines())
            text = text[front.end() :]
        tokens, lead_ins, last = iter(_BLOCKS.parse(as_markdown(_COMMENT.sub("", text)))), [""], ""
        for token in tokens:
            if token.type == "heading_open":
                yield from self._heading(int(token.tag[1]), next(tokens).content)
                last = ""
            elif token.type == "table_open":
                yield from self._lines(_after(last if last.endswith(":") else "", table_sentences(_rows(tokens))))
                last = ""
            elif token.type == "fence":
                yield from self._lines(token.content.splitlines())
            elif token.type.endswith("list_open"):
                lead_ins.append(last if len(lead_ins) > 1 or last.endswith(":") else "")
            elif token.type.endswith("list_close"):
                lead_ins.pop()
                last = ""
            elif token.type == "list_item_open" and len(token.info) > 2:  # "1987. " is a year, not an item's number.
                yield from self._lines([token.info + token.markup])
            elif token.type == "inline":
                source = token.content
                if len(lead_ins) == 1 and (bold := _BOLD_LINE.match(source)):
                    yield from self._heading(_BOLD_LEVEL, bold[1].rstrip(":"))
                    source = source[bold.end() :]
                sentences = list(_after(lead_ins[-1], split_sentences(plain(source))))
                yield from self._lines(sentences)
                last = sentences[-1] if sentences else ""
        yield from self._show_headings(0)

    def _heading(self, level: int, source: str) -> Iterator[HeadedSentence]:
        text = one_line(plain(source))
        if len(text) > _LONGEST_LEAD_IN or "\n" in source:  # A paragraph above a rule.
            yield from self._lines(split_sentences(plain(source)))
            return
        yield from self._show_headings(level)
        self._headings = {above: each for above, each in self._headings.items() if above < level} | {level: text}
        self._unshown[level] = text

    def _show_headings(self, level: int) -> Iterator[HeadedSentence]:
        for own in [own for own in self._unshown if own >= level]:
            if text := self._unshown.pop(own):
                yield HeadedSentence(tuple(each for above, each in self._headings.items() if above < own), text)

    def _lines(self, texts: Iterable[str]) -> Iterator[HeadedSentence]:
        for text in filter(None, map(one_line, texts)):
            for level in list(self._headings)[-2:]:
                self._unshown.pop(level, None)
            yield from self._show_headings(0)
            yield HeadedSentence(tuple(self._headings.values()), text)


def _after(lead_in: str, sentences: Iterable[str]) -> Iterator[str]:
    lead_in = lead_in.rstrip(":.") if len(lead_in) <= _LONGEST_LEAD_IN else ""
    return (f"{lead_in}: {sentence}" if lead_in else sentence for sentence in sentences)


def _rows(tokens: Iterator[Token]) -> list[list[str]]:
    rows: list[list[str]] = []
    while (token := next(tokens)).type != "table_close":
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(one_line(plain(token.content)))
    return rows
