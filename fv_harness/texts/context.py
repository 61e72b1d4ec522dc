"""What a statement needs of the question, of its headings and lead-ins, and of the sentence before it."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from fv_harness.texts import grammar
from fv_harness.texts.grammar import Phrase, capitalised, content_words, names_in, phrases, resolve
from fv_harness.texts.layout import BOLD_LEVEL, Piece
from fv_harness.texts.lexicon import pattern
from fv_harness.texts.wording import claimed, without_framing
from fv_harness.texts.yes_or_no import LEADING, reply_to

_FRAGMENT_WORDS = 4
_SHORT_WORDS = 10
_LABEL_WORDS = 5
_TOPICS = 2
_LABEL = re.compile(rf"((?:[^\s:]+ ){{0,{_LABEL_WORDS}}}[^\s:]+): (?=\S)")


class Wording(NamedTuple):
    """A claim: its context, its own words, and those less their label if they mean the same without the context."""

    context: str
    words: str
    alone: str | None = None


class _Topic(NamedTuple):
    """A heading, a lead-in, or the label that opens an item.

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
class Context:
    """What a text has said so far.

    Attributes:
        question: The last that was asked.
        answered: The last claim since then.
        antecedents: What a pronoun may point to, likeliest first.
    """

    question: str = ""
    answered: Piece | None = None
    headings: list[_Topic] = field(default_factory=list)
    lead_ins: list[_Topic] = field(default_factory=list)
    label: _Topic | None = None
    antecedents: list[Phrase] = field(default_factory=list)

    def ask(self, question: str) -> None:
        """Makes it the question that the next claim answers."""
        self.question = capitalised(resolve(without_framing(question), self.antecedents)).rstrip("?.") + "?"
        self.antecedents, self.answered = grammar.asked_about(self.question) or self.antecedents, None

    def open_question(self, piece: Piece) -> str:
        """The question that the piece answers, if any. One statement answers it, or the items of one list."""
        return self.question if not self.answered or (piece.depth and self.answered.depth) else ""

    def read(self, source: str, piece: Piece, following: Piece | None) -> Wording | str:
        """The next piece's claim, or the reason why it is skipped."""
        self._leave(piece)
        if piece.kind in ("code", "table header", "reasoning"):
            return piece.kind
        listed = any(pattern("references").fullmatch(each.words) for each in self._topics()[-1:])
        if listed and piece.kind != "heading" and pattern("reference").search(source):
            return "citation"
        is_reply = piece.kind == "cell" or (self.open_question(piece) and piece.words.startswith("http"))
        words, reason = (piece.words, None) if is_reply else claimed(piece.words)
        if reason == "question":
            self.ask(words)
            return reason
        if not (following and (role := _role(piece, following))):
            only_heads = piece.kind == "heading" and piece.level != BOLD_LEVEL and not _assertion(piece, words)
            return reason or ("heading" if only_heads else self._claim(piece, words))
        if reason or not (assertion := _assertion(piece, words)):
            self._introduce(piece, following, words)
            return role
        wording = self._claim(piece, assertion)
        # What follows takes only its subject, so that it does not fail with this claim.
        subjects = names_in(words) or (phrases(words) if role == "lead-in" else [])
        negates = assertion == words and pattern("negation").search(words)
        self._introduce(piece, following, words if negates else "".join(map(str, subjects[:1])))
        return wording

    def _leave(self, piece: Piece) -> None:
        """Drops the topics that do not govern the piece."""
        self.lead_ins = [each for each in self.lead_ins if piece.depth > each.level or piece.block == each.block]
        if self.label and self.label.block != piece.block:
            self.label = None
        if piece.kind == "heading":
            self.headings = [each for each in self.headings if each.level < piece.level]

    def _introduce(self, piece: Piece, following: Piece, words: str) -> None:
        written = re.sub(r"^\d+[.)] ", "", words.rstrip(": "))
        topic = resolve(capitalised(pattern("points_ahead").sub("", written).strip()), self.antecedents)
        names = names_in(topic)
        shortened = names and len(written.split()) > _LABEL_WORDS and not pattern("negation").search(topic)
        name = str(names[0]) if shortened else topic
        if piece.kind == "heading":
            self.headings.append(_Topic(topic, name, piece.level))
        else:
            block = following.block if following.depth <= piece.depth else None
            self.lead_ins = [*self.lead_ins[-_TOPICS:], _Topic(topic, name, piece.depth, block)]
        if not pattern("no_topic").fullmatch(topic):
            self.antecedents = names or self.antecedents

    def _claim(self, piece: Piece, words: str) -> Wording:
        question = self.question = self.open_question(piece)
        self.answered = piece
        if reply := reply_to(question, words):
            return Wording("", reply)
        if (leading := LEADING.match(words)) and words[leading.end() :]:
            words = capitalised(words[leading.end() :])
        label = _LABEL.match(words)
        bare = without_framing(words[label.end() :]) if label else words
        if piece.kind == "cell":
            return self._in_context(piece, words, words, question)
        if label and not pattern("no_topic").fullmatch(label[1]):
            self.label = None
            wording = self._in_context(piece, f"{label[1]}: {bare}", bare, question)
            self.label = _Topic(label[1], label[1], piece.depth, piece.block) if piece.depth else None
            self.antecedents = phrases(bare) or names_in(label[1]) or self.antecedents
            return wording
        words = resolve(capitalised(bare) if label else bare, self.antecedents)
        wording = self._in_context(piece, words, words, question)
        self.antecedents = phrases(words) or self.antecedents
        return wording

    def _topics(self) -> list[_Topic]:
        topics = (*self.headings, *self.lead_ins, self.label)
        return [each for each in topics if each and not pattern("no_topic").fullmatch(each.words)]

    def _in_context(self, piece: Piece, words: str, bare: str, question: str) -> Wording:
        """With the nearest topics that the words do not name themselves; or else the question, or the last subject."""
        own, short = content_words(words), len(words.split()) <= _SHORT_WORDS
        fragment = piece.kind == "sentence" and _is_fragment(words, listed=bool(piece.depth or self.lead_ins))
        topics = [each.words if fragment else each.name for each in self._topics()[-_TOPICS:]]
        context = " ".join(f"{each}:" for each in topics if not content_words(each) <= own)
        if not topics and piece.kind == "sentence":
            names = [str(each) for each in self.antecedents[:1] if each.named and not content_words(str(each)) <= own]
            if question and (fragment or (not piece.depth and (names or (short and content_words(question) - own)))):
                context = question
            elif names and short and pattern("points_back").search(words):
                context = f"{names[0]}:"
        stands = piece.kind == "cell" or grammar.has_own_subject(bare)
        negated = any(map(pattern("negation").search, topics))
        return Wording(context, words, bare if context and stands and not negated else None)


def _role(piece: Piece, following: Piece) -> str | None:
    """Whether it introduces what follows."""
    if piece.kind == "heading":
        return "heading"
    label = following.depth > piece.depth and len(piece.words.split()) <= _LABEL_WORDS and piece.words[-1:] not in ".!"
    return "lead-in" if piece.kind == "sentence" and (piece.words.endswith(":") or label) else None


def _assertion(piece: Piece, words: str) -> str | None:
    """What a heading or a lead-in claims by itself."""
    if pattern("figure").search(words):
        return words
    if piece.kind != "heading":
        clause = words.rpartition(", ")[0]
        return f"{clause}." if grammar.is_clause(clause) and not pattern("here_is").match(clause) else None
    asks = words.lower().startswith(("what", "how", "why", "when", "where", "who", "which", "things"))
    return words if not asks and (grammar.has_auxiliary(words) or words.endswith(".")) else None


def _is_fragment(words: str, *, listed: bool) -> bool:
    first = words.split()[0]
    if first.islower() or first.lower() in grammar.AUXILIARIES:
        return True
    if grammar.has_auxiliary(words):
        return False
    return len(words.split()) <= _FRAGMENT_WORDS or (listed and words[-1] not in '.!"' and ": " not in words)
