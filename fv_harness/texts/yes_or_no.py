"""A yes or a no, as the sentence that it makes of its question."""

import re

from fv_harness.texts.grammar import AUXILIARIES, asked_about, capitalised

_WORD = r"yes|yeah|yep|correct|no|nope"
_ECHO = r"(?:it|they|he|she|you|we|there|I) \w+(?:['\u2019]t| not)?\W*$"
_REPLY = re.compile(rf"({_WORD})(?:\W*$|,? {_ECHO})", re.IGNORECASE)
# One that goes on to say more, in Markdown or in plain words.
LEADING = re.compile(rf"([*_]*({_WORD})[*_]*(?:,| ?[\u2013\u2014]| -(?= ))[*_]*)\s*+(?!{_ECHO})", re.IGNORECASE)
_REQUEST = re.compile(
    r"(?:can|could|do|would) you (?:please )?(?:tell me|know|say|check) (?:if|whether) ", re.IGNORECASE
)
# The opposite of "all plans have" is not "all plans do not have".
_QUANTIFIED = re.compile(r"\b(?:any\w*|all|every\w*|both|some|only|always)\b")


def is_closed(question: str) -> bool:
    """Whether yes or no answers it."""
    return question.partition(" ")[0].lower() in AUXILIARIES and " " in question


def reply_to(question: str, words: str) -> str | None:
    """`None` unless the words are only a yes or a no. A no to "Do tokens expire?" is "Tokens do not expire"."""
    if not (question and (reply := _REPLY.match(words))):
        return None
    yes = not reply[1].lower().startswith("no")
    if request := _REQUEST.match(question):
        return capitalised(f"{'' if yes else 'it is not true that '}{question[request.end() : -1]}.")
    if not is_closed(question) or _QUANTIFIED.search(question):
        return f"{question} {'Yes' if yes else 'No'}."
    first, _, rest = question.removesuffix("?").partition(" ")
    subject = next((" ".join(each.words) for each in asked_about(question)), "")
    if not (subject and rest.startswith(subject)):
        subject = rest.partition(" ")[0]
    return capitalised(f"{subject} {first.lower()}{'' if yes else ' not'}{rest.removeprefix(subject)}.")
