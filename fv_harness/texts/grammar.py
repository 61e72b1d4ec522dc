"""Enough English to name a sentence's subject, told from its function words and endings."""

import re
from typing import NamedTuple

from fv_harness.texts.lexicon import pattern, word_list

AUXILIARIES, _DETERMINERS, _PREPOSITIONS = map(word_list, ("auxiliaries", "determiners", "prepositions"))
_LINKS, _PRONOUNS, _ADVERBS, _PAST, _PLURALS = map(word_list, ("links", "pronouns", "adverbs", "past", "plurals"))
_PERSONS = word_list("persons")
_FUNCTION_WORDS = (
    AUXILIARIES | _DETERMINERS | _PREPOSITIONS | _LINKS | _PRONOUNS | _ADVERBS | {"of", "much", "me", "be"}
)

_WORD = re.compile(r"(?:Dr|Mrs?|Ms|St|[A-Z])\.(?= \w)|[\w$][\w'&%-]*(?:[.,]\w+)*|\S")
_LONGEST_PHRASE, _LONGEST_NAME = 8, 2
_PRONOUN = re.compile(
    r"(?P<before>(?:(?:In|On|At|For|With|After|Since|By|Today|Now|Later|Currently)\b[^,]{0,30}, )?)"
    r"(?:(?P<pronoun>[Ii]ts?|[Tt]hey|[Tt]heir|[Hh]e|[Ss]he|[Hh]is|[Hh]er)(?P<short>'s|'re)?"
    r"|(?:This|That|The) (?P<noun>[a-z]+))(?= )"
)


class Phrase(NamedTuple):
    """A noun phrase.

    Attributes:
        named: Whether it holds a proper name.
    """

    words: tuple[str, ...]
    named: bool

    @property
    def plural(self) -> bool:
        """Whether "they" can point to it."""
        head = self.words[self.words.index("of") - 1] if "of" in self.words else self.words[-1]
        return "and" in self.words or _is_plural(head)

    def __str__(self) -> str:
        first, *rest = self.words
        return " ".join(["The" if first.lower() in ("a", "an", "the") else capitalised(first), *rest])


def content_words(text: str) -> set[str]:
    """In lower case, and without a final s."""
    return {word.removesuffix("s") for word in re.findall(r"\w+", text.lower()) if word not in _FUNCTION_WORDS} - {""}


def has_auxiliary(text: str) -> bool:
    """A sure sign of a whole clause, unless it comes first."""
    return any(word in AUXILIARIES for word in text.split()[1:])


def has_own_subject(sentence: str) -> bool:
    """Whether it is a whole sentence that does not open with a pronoun, as "You can" and "There is" do."""
    words = sentence.split()
    if words[0] in ("This", "That") and words[1:] and words[1] not in _FUNCTION_WORDS:
        words[0] = "The"
    return len(words) > 3 and sentence.endswith((".", "!", '"')) and words[0].lower() not in _PRONOUNS | AUXILIARIES


def is_clause(text: str) -> bool:
    """Whether it opens with a subject and its verb."""
    words = _WORD.findall(text)
    if words and words[0].lower() in _PERSONS:
        return len(words) > 2
    if not (subject := _phrase(words, 0)):
        return False
    verb = next((word for word in words[len(subject.words) :] if word not in _ADVERBS), "")
    return verb in AUXILIARIES or verb.endswith("n't") or (verb.isalpha() and verb not in _FUNCTION_WORDS)


def phrases(sentence: str) -> list[Phrase]:
    """What a later pronoun may point to: the subject and then the object, as far as they can be told."""
    words = _WORD.findall(sentence)
    if words and words[0].lower() in _PREPOSITIONS | _LINKS - {"that", "which", "who"} and "," in words:
        words = words[words.index(",") + 1 :]
    commands = len(words) > 1 and words[1] in _DETERMINERS
    subject = None if commands else _phrase(words, 0)
    verb = len(subject.words) if subject else 0 if commands else 1
    after = next((n for n in range(verb + 1, len(words)) if words[n] not in AUXILIARIES | _ADVERBS), len(words))
    other = (
        _phrase(words, after) if words[after:] and (words[after] in _DETERMINERS or words[after][0].isupper()) else None
    )
    if words and words[0].lower() in ("no", "not", "neither", "none"):
        return []
    found = [each for each in (subject, other) if each]
    # "Our cheapest offer is the Starter plan" is about the plan.
    if subject and other and other.named and not subject.named and words[verb] in ("is", "was"):
        found.reverse()
    return found


def asked_about(question: str) -> list[Phrase]:
    """The first noun phrase of a question, if it can be told."""
    words = _WORD.findall(question)
    starts = [n for n, word in enumerate(words) if n and (word in _DETERMINERS or word[0].isupper())]
    starts = starts or [n + 1 for n, word in enumerate(words) if word.lower() in AUXILIARIES]
    return next(([found] for start in starts if (found := _phrase(words, start, verbless=True))), [])


def names_in(title: str) -> list[Phrase]:
    """The first name in a heading or a lead-in. A title of a word or two is taken for one."""
    words = _WORD.findall(title)
    starts = [n for n, word in enumerate(words) if word[0].isupper() and (n or len(words) <= _LONGEST_NAME)]
    found = (_phrase(words, n - (n > 0 and words[n - 1].lower() == "the"), verbless=True) for n in starts)
    return [each._replace(named=True) for each in found if each][:1]


def capitalised(text: str) -> str:
    """With a capital first, unless it starts with a name such as iPhone."""
    return text[0].upper() + text[1:] if text.partition(" ")[0].islower() else text


def _phrase(words: list[str], start: int, *, verbless: bool = False) -> Phrase | None:
    taken: list[str] = []
    for word in words[start : start + _LONGEST_PHRASE + 1]:
        opens = not taken or taken[-1].lower() in _DETERMINERS | {"of", "and"} or taken[-1].endswith("'s")
        if not (
            word[0].isalnum() and ((word.lower() in _DETERMINERS and opens) or _continues(word, taken, opens, verbless))
        ):
            break
        taken.append(word)
    while taken and taken[-1].lower() in _FUNCTION_WORDS:
        taken.pop()
    if not taken or len(taken) > _LONGEST_PHRASE or (not verbless and start == 0 and len(taken) == len(words) - 1 > 2):
        return None
    alone = len(taken) == 1 and not _is_plural(taken[0])
    return Phrase(tuple(taken), any(word[0].isupper() for word in taken[0 if start or alone else 1 :]))


def _continues(word: str, taken: list[str], opens: bool, verbless: bool) -> bool:
    """Whether the word belongs to the noun phrase so far."""
    if word in ("of", "and"):
        return not opens
    if word.lower() in _FUNCTION_WORDS or word.endswith("n't"):
        return False
    if opens or not word.islower():
        return True
    if verbless:
        # The verb of "Does the Team plan cost more?" has no ending, so a name takes one noun.
        return not taken[-1].islower()
    last = taken[-1]
    ends_as_verb = word in _PAST or word.endswith(("ed", "ly"))
    # In "Annual subscriptions are" the s is a plural's, but that is rarer than a verb's.
    return not (ends_as_verb or _is_plural(word) or (_is_plural(last) and (last.islower() or len(taken) == 1)))


def _is_plural(word: str) -> bool:
    return word.lower() in _PLURALS or (word.endswith("s") and not word.endswith(("ss", "us", "is", "'s")))


def resolve(sentence: str, candidates: list[Phrase]) -> str:
    """The sentence with its opening pronoun, or "this plan", replaced by the first candidate that agrees with it."""
    found = _PRONOUN.match(sentence)
    if not found or pattern("empty_it").match(sentence):
        return sentence
    pronoun = (found["pronoun"] or "").lower()
    if found["noun"]:
        fitting = [each for each in candidates if each.named and each.words[-1] == found["noun"]]
    elif pronoun in ("they", "their"):
        fitting = [each for each in candidates if each.plural]
    elif pronoun in ("it", "its"):
        fitting = [each for each in candidates if not each.plural]
    else:
        fitting = [each for each in candidates if each.named and all(map(str.istitle, each.words))]
        fitting = fitting if len(fitting) == 1 else []  # A name does not tell which of two people is meant.
    if not fitting:
        return sentence
    name = str(fitting[0])
    if found["before"] and fitting[0].words[0].lower() in _DETERMINERS:
        name = name[0].lower() + name[1:]
    if pronoun in ("its", "their", "his", "her"):
        name += "'" if _is_plural(name) else "'s"
    verb = {"'s": " is", "'re": " are", None: ""}[found["short"]]
    return found["before"] + name + verb + sentence[found.end() :]
