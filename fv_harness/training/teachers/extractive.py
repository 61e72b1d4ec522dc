"""The local teacher's work on words: it picks and splits text, and writes none of its own."""

import re
from collections.abc import Iterable, Sequence

_WORD = re.compile(r"\w+(?:[-'.,]\w+)*")
_FUNCTION_WORDS = re.compile(
    r"an?|the|and|or|but|of|in|on|at|to|for|from|by|with|as|into|is|are|was|were|be|been|has|have|had|do|does|did"
    r"|it|its|he|she|they|his|her|their|this|that|these|those|who|whose|which|where|when|there|also"
)
# "and" alone more often joins nouns than clauses, so it needs a pronoun or an article after it.
_CLAUSE_BREAK = re.compile(r";\s+|,\s+(?=(?:but|yet|whereas|while)\s)|,?\s+and\s+(?=(?:he|she|it|they|we|there)\s)")
_SENTENCE_BREAK = re.compile(r"(?<=[a-z0-9]{4}[.!?])\s+(?=[A-Z])")
_NAME = re.compile(r"\b[A-Z]\w*(?:[ '-](?:(?:of|the|de|von|van) )*[A-Z]\w*)*")
_SHORTEST_CLAUSE = 5


def content_words(text: str) -> list[str]:
    """The words that carry meaning, in lower case."""
    return [word for word in _WORD.findall(text.lower()) if not _FUNCTION_WORDS.fullmatch(word)]


def clauses(text: str) -> list[str]:
    """Splits at sentence ends and clause joints, except where that leaves a fragment."""
    parts = []
    for sentence in _split(_SENTENCE_BREAK, text.strip()):
        parts += _split(_CLAUSE_BREAK, sentence)
    return [part[0].upper() + part[1:] + ("." if part[-1].isalnum() else "") for part in parts if part]


def _split(joint: re.Pattern[str], text: str) -> list[str]:
    parts = joint.split(text)
    return parts if min(len(part.split()) for part in parts) >= _SHORTEST_CLAUSE else [text]


def queries(claim: str, chain: Sequence[str], max_words: int) -> list[str]:
    """Different queries of at most `max_words` words, the best first.

    The best lists the names that are still to be looked up, and then repeats the claim, so that no hop drifts from it.
    The others leave out the claim or the names.
    """
    lead = _fit(_open_names(claim, chain), max_words // 4)
    room, whole = max_words - len(lead.split()), claim.split()
    asked = " ".join(whole[:room])
    last = " ".join(chain[-1].split()[:room]) if chain else ""
    joined = [f"{lead}; {text}" if lead and text else lead or text for text in (asked, "", last)]
    return _unique(filter(None, [*joined, " ".join(whole[:max_words])]))


def _open_names(claim: str, chain: Sequence[str]) -> list[str]:
    """The claim's names and then the chain's, with single words last, but none whose page the chain has read."""
    read = [set(content_words(text.partition(": ")[0])) for text in chain if ": " in text]
    own = _NAME.findall(claim)
    found = [name for text in reversed(chain) for name in _NAME.findall(text.partition(": ")[2] or text)]
    names = [name for group in (own, found) for name in group if " " in name] + own + found
    return _unique(name for name in names if not any(set(content_words(name)) <= title for title in [set(), *read]))


def _fit(names: Sequence[str], max_words: int) -> str:
    kept: list[str] = []
    for name in names:
        if len(" ".join([*kept, name]).split()) > max_words:
            break
        if not any(name in other for other in kept):
            kept.append(name)
    return ", ".join(kept)


def _unique(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
