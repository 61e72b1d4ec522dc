"""A text's statements, each in words that stand alone.

Each sentence, list item and table cell is a statement, and one that is too long for the verifier is judged in parts.
`wording` drops marks, links, citations and framing such as "According to the documents,". `context` replaces an opening
pronoun by the subject of the sentence before, and adds the two nearest headings or lead-ins; without any, the first
statement gets the question if it is short or lacks the name that was asked about. A cell gets its row and column, and a
"Yes" or "No" becomes the sentence that it makes of its question. What leans on anything further back is judged as it
stands.

Courtesies, questions, refusals, code, a `<think>` block and lists of references are skipped, clause by clause, as are
headings and lead-ins that assert nothing. All else is judged, opinions and advice too.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from fv_harness.claims import one_line
from fv_harness.corpus.sentences import split_sentences
from fv_harness.texts.context import Context, Wording
from fv_harness.texts.grammar import capitalised, phrases
from fv_harness.texts.layout import Piece, cut
from fv_harness.texts.lexicon import pattern
from fv_harness.texts.wording import without_framing, words_of
from fv_harness.texts.yes_or_no import LEADING, is_closed

# Up to four letters, or one other character. A claim of more is too long to judge well, whatever the verifier takes.
_UNIT = re.compile(r"[A-Za-z]{1,4}|\S")
_MOST_UNITS, _MOST_CONTEXT_UNITS = 130, 40
_CUTS = (r";\s*", r",\s+(?=(?:and|but|while|whereas|which|with)\b)", r"[,\uff0c]\s*(?!\d)", r"\s+", r"(?s).")

Fits = Callable[[str], bool]


class Statement(NamedTuple):
    """`text[start:end]`, with the claim that it makes or the reason why it makes none.

    Attributes:
        alone: The claim less its context, if it means the same without it.
    """

    start: int
    end: int
    claim: str | None = None
    skipped: str | None = None
    alone: str | None = None


def statements(text: str, question: str | None = None, fits: Fits = bool) -> list[Statement]:
    """In order, and without overlap.

    Args:
        fits: Whether the verifier takes a claim of this length.
    """
    pieces, context = cut(text), Context()
    if question and (asked := split_sentences(one_line(question))):
        context.ask(next((each for each in reversed(asked) if each.endswith("?")), asked[-1]))
    # "Of course!" is a courtesy before an answer, and a yes where there is no other.
    if is_closed(context.question) and pieces and pattern("assent").fullmatch(pieces[0].words):
        rest = _read(text, pieces[1:], Context(), fits)
        if all(each.skipped in ("courtesy", "question") for each in rest):
            pieces[0] = replace(pieces[0], words="Yes.")
    return list(_read(text, pieces, context, fits))


def _read(text: str, pieces: list[Piece], context: Context, fits: Fits) -> Iterator[Statement]:
    for whole, following in zip(pieces, [*pieces[1:], None], strict=False):
        for piece in _with_reply_apart(text, whole) if is_closed(context.open_question(whole)) else [whole]:
            outcome = context.read(text[piece.start : piece.end], piece, following)
            if isinstance(outcome, str):
                yield Statement(piece.start, piece.end, skipped=outcome)
            else:
                yield from _claims(text, piece, outcome, fits)


def _with_reply_apart(text: str, piece: Piece) -> list[Piece]:
    """In "No, it has a cafe" either part may be wrong."""
    reply = LEADING.match(text, piece.start, piece.end)
    if piece.kind != "sentence" or not reply or not (rest := words_of(text[reply.end() : piece.end])):
        return [piece]
    return [
        replace(piece, end=reply.end(1), words=reply[2]),
        replace(piece, start=reply.end(), words=capitalised(rest)),
    ]


def _claims(text: str, piece: Piece, wording: Wording, fits: Fits) -> Iterator[Statement]:
    claim = f"{_start_of(wording.context)} {wording.words}".strip()
    if _size(wording.words) <= _MOST_UNITS and fits(claim):
        yield Statement(piece.start, piece.end, claim, alone=wording.alone)
        return
    subject = "".join(f"{each}:" for each in phrases(wording.words)[:1])
    for number, (start, end) in enumerate(_parts(text, piece.start, piece.end, fits)):
        part = without_framing(words_of(text[start:end])) or one_line(text[start:end])
        claim = f"{_start_of(subject if number else wording.context)} {part}".strip()
        yield Statement(start, end, claim if fits(claim) else part)


def _parts(text: str, start: int, end: int, fits: Fits) -> Iterator[tuple[int, int]]:
    """Halves an over-long statement at the strongest break near its middle, until each part fits."""
    part = text[start:end].strip()
    start = text.index(part, start)
    if len(part) < 2 or (_size(part) <= _MOST_UNITS and fits(part)):
        yield start, start + len(part)
        return
    middle = len(part) / 2
    breaks = ([each.end() for each in re.finditer(kind, part)] for kind in _CUTS)
    nearest = (min(each, key=lambda at: abs(at - middle)) for each in breaks if each)
    at = start + next(at for at in nearest if abs(at - middle) < 0.7 * middle)
    yield from _parts(text, start, at, fits)
    yield from _parts(text, at, start + len(part), fits)


def _size(text: str) -> int:
    return len(_UNIT.findall(text))


def _start_of(context: str) -> str:
    units = list(_UNIT.finditer(context))
    return f"{context[: units[_MOST_CONTEXT_UNITS].start()].rstrip()}:" if units[_MOST_CONTEXT_UNITS:] else context
