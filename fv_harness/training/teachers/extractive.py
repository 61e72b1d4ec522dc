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
    """Different queries of at most `max_words` words, those likeliest to find new evidence first.

    The next sentence of a chain tends to share a name with the last one, and to speak of
    the part of the claim that the chain has not yet covered.
    """
    in_claim, in_chain = set(content_words(claim)), set(content_words(" ".join(chain)))
    new = _unique(word for text in reversed(chain) for word in _WORD.findall(text) if _is_new(word, in_claim))
    names = [word for word in new if word[0].isupper()]
    whole = claim.split()
    uncovered = [word for word in whole if not set(content_words(word)) <= in_chain]
    keywords = [word for word in whole if content_words(word)]
    last = chain[-1].split() if chain else []

    def join(wanted: list[str], bridge: list[str]) -> str:
        kept = bridge[: max(max_words // 3, max_words - len(wanted))]
        return " ".join([*wanted[: max_words - len(kept)], *kept])

    fitting = next(
        (words for words in (whole, keywords) if len(words) + min(len(names), max_words // 3) <= max_words), []
    )
    candidates = [
        join(fitting or uncovered or keywords, names[: max_words // 3]),
        join(uncovered, names),
        join(keywords, new),
        join(uncovered, last),
        join(last, []),
        join(names, []),
        join(uncovered, []),
        join(whole, []),
    ]
    return _unique(filter(None, candidates))


def _is_new(word: str, known: set[str]) -> bool:
    return not set(content_words(word)) <= known


def _unique(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
