"""A text's statements, each in words that stand alone."""

import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from fv_harness.claims import one_line
from fv_harness.corpus.sentences import split_sentences
from fv_harness.texts.grammar import (
    AUXILIARIES,
    Phrase,
    asked_about,
    capitalised,
    content_words,
    has_auxiliary,
    has_own_subject,
    names_in,
    phrases,
    resolve,
)
from fv_harness.texts.layout import BOLD_LEVEL, Piece, cut
from fv_harness.texts.lexicon import pattern
from fv_harness.texts.wording import claimed, without_framing, words_of

_FRAGMENT_WORDS = 4
_SHORT_ANSWER_WORDS = 10
_LABEL_WORDS = 5
_TOPICS = 2
# No tokenizer that we know makes more than two tokens of one of these, so a claim and its context fit in 256.
_UNIT = re.compile(r"[A-Za-z]{1,4}|\S")
_MOST_UNITS, _MOST_CONTEXT_UNITS = 130, 40
_CUTS = (r"[;\u3002]\s*", r",\s+(?=(?:and|but|while|whereas|which|with)\b)", r"[,\uff0c]\s*(?!\d)", r"\s+", r"(?s).")

_LABEL = re.compile(rf"^((?:[^\s:]+ ){{0,{_LABEL_WORDS}}}[^\s:]+): (?=\S)")
_YES_OR_NO = re.compile(
    r"(?:(?P<yes>yes|yeah|yep|correct)|no|nope)(?:,? (?:it|they|he|she|you|we|there|I) \w+(?:'t| not)?)?"
    r"(?:\W*$|(?P<more> ?[,\u2013\u2014] ?| - ))",
    re.IGNORECASE,
)


class Statement(NamedTuple):
    """`text[start:end]`, with the claim that it makes or the reason why it makes none.

    Attributes:
        alone: The claim less its context, if it is a sentence with a subject of its own.
    """

    start: int
    end: int
    claim: str | None = None
    skipped: str | None = None
    alone: str | None = None


def statements(text: str, question: str | None = None, fits: Callable[[str], bool] = bool) -> list[Statement]:
    """In order, and without overlap. docs/check.md gives the rules.

    Args:
        fits: Whether the verifier takes a claim of this length.
    """
    pieces, context = cut(text), _Context(fits)
    if question and (asked := split_sentences(one_line(question))):
        context.ask(next((each for each in reversed(asked) if each.endswith("?")), asked[-1]))
    found: list[Statement] = []
    for piece, following in zip(pieces, [*pieces[1:], None], strict=False):
        found += context.read(text, piece, following)
    return found


class _Topic(NamedTuple):
    """A heading or a lead-in.

    Attributes:
        words: All that a fragment under it needs.
        name: What a whole sentence needs. More would be judged as part of its claim.
        level: A heading's level, or how many lists a lead-in is in. It governs what is deeper.
        block: The paragraph or table that a lead-in governs too.
    """

    words: str
    name: str
    level: int
    block: int | None = None


@dataclass
class _Context:
    """What the text has said so far that a statement may need.

    Attributes:
        question: The last that was asked. One statement answers it, or the items of one list.
        answered: The last claim since then.
        antecedents: What a pronoun may point to, likeliest first.
    """

    fits: Callable[[str], bool]
    question: str = ""
    answered: Piece | None = None
    headings: list[_Topic] = field(default_factory=list)
    lead_ins: list[_Topic] = field(default_factory=list)
    antecedents: list[Phrase] = field(default_factory=list)

    def ask(self, question: str) -> None:
        self.question = capitalised(resolve(without_framing(question), self.antecedents)).rstrip("?.") + "?"
        self.antecedents, self.answered = asked_about(self.question) or self.antecedents, None

    def read(self, text: str, piece: Piece, following: Piece | None) -> Iterator[Statement]:
        self.lead_ins = [each for each in self.lead_ins if piece.depth > each.level or piece.block == each.block]
        if piece.kind == "heading":
            self.headings = [each for each in self.headings if each.level < piece.level]
        if isinstance(outcome := self._reason_or_claim(text[piece.start : piece.end], piece, following), str):
            yield Statement(piece.start, piece.end, skipped=outcome)
            return
        context, words = outcome
        claim = f"{_start_of(context)} {words}".strip()
        if _size(words) <= _MOST_UNITS and self.fits(claim):
            stands = context and (piece.kind == "cell" or has_own_subject(_LABEL.sub("", words, 1)))
            yield Statement(piece.start, piece.end, claim, alone=_LABEL.sub("", words, 1) if stands else None)
            return
        subject = "".join(f"{each}:" for each in phrases(words)[:1])
        for number, (start, end) in enumerate(self._parts(text, piece.start, piece.end)):
            part = without_framing(words_of(text[start:end])) or one_line(text[start:end])
            claim = f"{_start_of(subject if number else context)} {part}".strip()
            yield Statement(start, end, claim if self.fits(claim) else part)

    def _parts(self, text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Halves an over-long statement at the strongest break near its middle, until each part fits."""
        part = text[start:end].strip()
        start = text.index(part, start)
        if len(part) < 2 or (_size(part) <= _MOST_UNITS and self.fits(part)):
            yield start, start + len(part)
            return
        middle = len(part) / 2
        breaks = ([each.end() for each in re.finditer(kind, part)] for kind in _CUTS)
        nearest = (min(each, key=lambda at: abs(at - middle)) for each in breaks if each)
        at = start + next(at for at in nearest if abs(at - middle) < 0.7 * middle)
        yield from self._parts(text, start, at)
        yield from self._parts(text, at, start + len(part))

    def _reason_or_claim(self, source: str, piece: Piece, following: Piece | None) -> str | tuple[str, str]:
        """Why the piece is skipped; or the context that it needs, and its own words."""
        if piece.kind in ("code", "table header"):
            return piece.kind
        listed = any(pattern("references").fullmatch(each.words) for each in self._topics()[-1:])
        if listed and piece.kind != "heading" and pattern("reference").search(source):
            return "citation"
        words, reason = (piece.words, None) if piece.kind == "cell" else claimed(piece.words)
        if reason == "question":
            self.ask(words)
            return reason
        introduces = following and _introduces(piece, following)
        if following and introduces and (reason or not _asserts(piece, words)):
            self._introduce(piece, following, words)
            return introduces
        if reason:
            return reason
        if piece.kind == "heading" and piece.level != BOLD_LEVEL and not _asserts(piece, words):
            return "heading"
        outcome = self._claim(piece, words)
        if following and introduces:
            # What follows takes only its subject, so that it does not fail with this claim.
            subjects = names_in(words) or (phrases(words) if introduces == "lead-in" else [])
            self._introduce(piece, following, "".join(map(str, subjects[:1])))
        return outcome

    def _claim(self, piece: Piece, words: str) -> tuple[str, str]:
        if self.answered and not (piece.depth and self.answered.depth):
            self.question = ""
        question, answer, self.answered = self.question, _YES_OR_NO.match(words), piece
        if answer and answer["more"]:
            words = capitalised(words[answer.end() :])
        elif answer and question:
            return "", _answered(question, yes=bool(answer["yes"]))
        if (label := _LABEL.match(words)) and pattern("no_topic").fullmatch(label[1]):
            words, label = capitalised(words[label.end() :]), None
        if piece.kind == "sentence" and label:
            words = f"{label[1]}: {without_framing(words[label.end() :])}"
            self.antecedents = phrases(words[len(label[1]) + 2 :]) or names_in(label[1]) or self.antecedents
            if piece.depth:
                self.lead_ins.append(_Topic(label[1], label[1], sys.maxsize, piece.block))
        elif piece.kind != "cell":
            words = resolve(words, self.antecedents)
            self.antecedents = phrases(words) or self.antecedents
        return self._context(piece, words, question), words

    def _introduce(self, piece: Piece, following: Piece, words: str) -> None:
        written = re.sub(r"^\d+[.)] ", "", words.rstrip(": "))
        topic = resolve(capitalised(pattern("points_ahead").sub("", written).strip()), self.antecedents)
        names = names_in(topic)
        name = topic if len(written.split()) <= _LABEL_WORDS else "".join(map(str, names[:1]))
        if piece.kind == "heading":
            self.headings.append(_Topic(topic, name, piece.level))
        else:
            self.lead_ins.append(
                _Topic(topic, name, piece.depth, following.block if following.depth <= piece.depth else None)
            )
        if not pattern("no_topic").fullmatch(topic):
            self.antecedents = names or self.antecedents

    def _topics(self) -> list[_Topic]:
        return [each for each in (*self.headings, *self.lead_ins) if not pattern("no_topic").fullmatch(each.words)]

    def _context(self, piece: Piece, words: str, question: str) -> str:
        """The nearest topics that the words do not name themselves, or else the question of a short answer."""
        own = content_words(words)
        fragment = piece.kind == "sentence" and _is_fragment(words, listed=bool(piece.depth or self.lead_ins))
        topics = [each.words if fragment else each.name for each in self._topics()[-_TOPICS:]]
        if lacking := [each for each in topics if not content_words(each) <= own]:
            return ": ".join(lacking) + ":"
        short = len(words.split()) <= _SHORT_ANSWER_WORDS and not piece.depth and piece.kind != "cell"
        needs_question = fragment or (short and not content_words(question) <= own)
        return question if needs_question and not any(topics) else ""


def _introduces(piece: Piece, following: Piece) -> str | None:
    if piece.kind == "heading":
        return "heading"
    label = following.depth > piece.depth and len(piece.words.split()) <= _LABEL_WORDS and piece.words[-1:] not in ".!"
    return "lead-in" if piece.kind == "sentence" and (piece.words.endswith(":") or label) else None


def _asserts(piece: Piece, words: str) -> bool:
    """Whether a heading or a lead-in makes a claim of its own."""
    if pattern("figure").search(words):
        return True
    asks = words.lower().startswith(("what", "how", "why", "when", "where", "who", "which", "things"))
    return piece.kind == "heading" and not asks and (has_auxiliary(words) or words.endswith("."))


def _is_fragment(words: str, *, listed: bool) -> bool:
    first = words.split()[0]
    if first.islower() or first.lower() in AUXILIARIES:
        return True
    if has_auxiliary(words):
        return False
    return len(words.split()) <= _FRAGMENT_WORDS or (listed and words[-1] not in '.!"' and ": " not in words)


def _answered(question: str, *, yes: bool) -> str:
    """ "Do tokens expire?" and "No" make "It is not true that tokens expire." """
    first, _, rest = question.removesuffix("?").partition(" ")
    if first.lower() not in AUXILIARIES or not rest:
        return f"{question} {'Yes' if yes else 'No'}."
    subject = next((" ".join(each.words) for each in asked_about(question)), "")
    if not (subject and rest.startswith(subject)):
        subject = rest.partition(" ")[0]
    clause = f"{subject} {first.lower()}{'' if yes else ' not'}{rest.removeprefix(subject)}."
    return capitalised(clause)


def _size(text: str) -> int:
    return len(_UNIT.findall(text))


def _start_of(context: str) -> str:
    units = list(_UNIT.finditer(context))
    return (
        context if len(units) <= _MOST_CONTEXT_UNITS else context[: units[_MOST_CONTEXT_UNITS].start()].rstrip() + ":"
    )
