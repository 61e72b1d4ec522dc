"""What a phrase or a sentence says of the verdict. All text here is already normalised."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from fv_harness.claims import Verdict

_NAMES = {
    Verdict.SUPPORTS: r"support(?:s|ed)?|true|entail(?:s|ed|ment)",
    Verdict.REFUTES: r"refute[sd]?|false|contradict(?:s|ed|ion)?",
    Verdict.NOT_ENOUGH_INFO: r"(?:not[ -]?enough|insufficient)[ -]?(?:info(?:rmation)?|evidence)|nei|unverifiable",
    Verdict.CONFLICTING: r"conflicting(?: evidence)?(?: ?/ ?cherry[ -]?picking)?|cherry[ -]?pick(?:ing|ed)",
}
_DENIAL = r"(?:(?:does |is )?not[ -]?|(?:does|is)n't |un|no |non-?)(?:support(?:s|ed)?|entail(?:ed|ment)|true)"
_NAME = "|".join(f"(?P<{verdict.name}>{name})" for verdict, name in _NAMES.items())
_LABEL = re.compile(rf"\b(?:(?P<denial>{_DENIAL})|{_NAME})\b", re.I)

# Before a label: "So, the claim is clearly".
_CORRECTING = (
    r"wait|actually|sorry|oops|correction|i meant?|(?:let me )?(?:make|correct) that|on (?:reflection|second thoughts?)"
    r"|i apologi[sz]e|my (?:apologies|mistake)|(?:update|edit|final)(?=:)"
)
_LINKS = (
    rf"(?:(?:so|therefore|thus|hence|overall|in conclusion|final answer(?=:)|no(?=[,.:])|{_CORRECTING})\b[^\w?]*+)*"
)
_SUBJECT = r"(?:(?:the|this) claim|the evidence|it|this|that|there)(?:'s| is| should be)? (?:(?:clearly|therefore) )?"
_LEAD_IN = re.compile(rf"[^\w?]*+(?:[abc][.)] )?{_LINKS}(?P<subject>{_SUBJECT})?[\[(\"']?", re.I)
# After a label: nothing, a mark or a reason settles it, and a doubt undoes that.
_REASON = r"the claim|it|by|because|since|as|to|based on|given|rather than"
_SETTLED = re.compile(rf"[\])>\"' ]*+(?:$|(?!-ish)[^\w/?]|(?:{_REASON})\b)", re.I)
_THOUGH = r"(?:(?:but|though|although|only|at least|with|i am|i'm) )*"
_UNSURE = r"or|probably|maybe|perhaps|possibly|(?:most )?likely|i (?:think|guess)|not sure|tentative(?:ly)?"
_IN_PART = r"partial(?:ly)?|partly|in part|half|mostly|largely|somewhat|weak(?:ly)?|to some (?:extent|degree)"
_DOUBT = re.compile(rf"[^\w?]*+(?:\?|{_THOUGH}(?:{_UNSURE}|if|assuming|low confidence)\b)", re.I)
_RESERVED = r"but (?:only|misleading)|only for|(?:some )?(?:caveats?|reservations?)|uncertain|leaning|arguably"
_PARTIAL = re.compile(rf"(?:the claim|\W)*{_THOUGH}(?:{_IN_PART}|{_RESERVED})\b", re.I)
_NOT_WHOLLY_TRUE = re.compile(rf"^\W++no\W*+$|\b(?:{_DENIAL}|(?:{_IN_PART})[ -](?:support|true))", re.I)
# A clause whose labels are not on offer: "neither SUPPORTS nor REFUTES".
_RULED_OUT = re.compile(
    r"(?:^ to|n't|\b(?:not(?! enough)|cannot|no (?:sentence|evidence)|nothing|none|neither|rather than|instead of"
    rf"|{_IN_PART}))\b[^,.;:()]*+",
    re.I,
)

# In prose: "Therefore, the verdict is", "I change my answer to".
_ANNOUNCEMENT = re.compile(
    r"(?:^|\b(?:the|my|our|final|overall|correct|corrected|revised|right|better|best) |\b(?=verdict:))"
    r"(?:verdict|answer|label|conclusion|classification|decision|judge?ment)"
    r"(?: (?:for|on) (?:the|this) claim(?P<quoted> \")?| here)?"
    r"(?: (?:is|remains|to|(?:should|must|would) be))?(?: actually| still)?",
    re.I,
)
_NOT_FOR_GOOD = re.compile(
    r"\b(?:if|unless|whether|otherwise|without|might|may|could|maybe|perhaps"
    r"|step|sub|partial|draft|initial|tentative|preliminary|previous|earlier)\b",
    re.I,
)
_SENTENCE_END = re.compile(r"(?<=[.!?]) ")
_OF_CLAIM = re.compile(r"\b(?:claim|answer|there) is (?:actually )?\w+(?: enough \w+)?|\w+ the claim(?! \w)", re.I)
_CORRECTION = re.compile(rf"\b(?:{_CORRECTING}|corrected|revised)\b", re.I)
_SECOND_THOUGHT = re.compile(
    rf"(?:^\W*+(?:hm+|but|however|alternatively|{_UNSURE})|\b(?:{_CORRECTING}|should be|instead|go with))\b", re.I
)
_RETRACTION = re.compile(
    rf"\b(?:(?:{_CORRECTING})\W++no(?:[.,!]|$)|i (?:was wrong|misread|made a mistake|take that back)|scratch that"
    rf"|(?:{_CORRECTING}|no)\W++(?:that|this)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct))"
    r"|(?:corrected|revised) (?:verdict|answer):?$"
    r"|final answer\W++(?:unclear|uncertain|unsure|hard to say|(?:i )?(?:cannot|can't|don't) (?:say|tell|know)))",
    re.I,
)


class Offered(NamedTuple):
    """The answers that count beside the three verdicts: "not supported", which is read as REFUTES, and CONFLICTING."""

    two_way: bool = False
    conflicting: bool = False


def verdict_named(name: str) -> Verdict | None:
    """The verdict of which this is a name."""
    label = _LABEL.fullmatch(name.replace("_", " "))
    return _verdict(label, Offered()) if label else None


def opens_with_label(text: str) -> bool:
    """Whether it starts with a label in capitals."""
    label = _LABEL.search(text)
    return label is not None and label[0].isupper() and not re.search(r"\w\w", text[: label.start()])


def read_verdict(phrase: str, offered: Offered) -> Verdict | None:
    """The verdict that a phrase opens with, unless it goes on to doubt it or to offer another."""
    lead_in = _LEAD_IN.match(phrase)
    if not (lead_in and (label := _LABEL.match(phrase, lead_in.end())) and (verdict := _verdict(label, offered))):
        return None
    rest = phrase[label.end() :]
    if not _SETTLED.match(rest) or _DOUBT.match(rest) or withdraws(rest, verdict, offered):
        return None
    if verdict in (Verdict.SUPPORTS, Verdict.REFUTES) and _PARTIAL.match(rest):
        return None
    if verdict == Verdict.SUPPORTS and _NOT_WHOLLY_TRUE.search(rest):
        return None
    # After a bare label, a later "supports" in small letters belongs to its reason.
    rest = _RULED_OUT.sub("", rest).lstrip(" ,:;|-(")
    others = (each for each in _LABEL.finditer(rest) if lead_in["subject"] or each[0].isupper() or not each.start())
    return None if _any_rival(others, verdict, offered) else verdict


def announced_verdict(text: str, offered: Offered) -> Verdict | None:
    """The last verdict that a line of prose announces, as "So the verdict is false." and "Sorry, REFUTES." do."""
    verdict = None
    for sentence in _SENTENCE_END.split(text):
        found = read_verdict(_announced(sentence), offered)
        if not found and is_correction(sentence):
            found = lone_verdict(sentence, offered)
        verdict = found or (None if withdraws(sentence, verdict, offered) else verdict)
    return verdict


def lone_verdict(text: str, offered: Offered) -> Verdict | None:
    """The verdict of a line that is a label, opens with one in capitals, or ends as "So the claim is false." does."""
    last = _SENTENCE_END.split(text)[-1].rpartition(", so ")[2]
    if opens_with_label(text):
        return read_verdict(text, offered)
    label = _LABEL.search(last)
    if not label or not re.fullmatch(r"(?: the claim| by the evidence)?\W*+", last[label.end() :], re.I):
        return None
    return read_verdict(last, offered) if last == text or "claim" in last or label[0].isupper() else None


def is_correction(text: str) -> bool:
    """Whether it has a word such as "wait" or "actually"."""
    return bool(_CORRECTION.search(text))


def withdraws(text: str, verdict: Verdict | None, offered: Offered) -> bool:
    """Whether it takes `verdict` back, or puts it in doubt with a second thought or an unsettled announcement."""
    if verdict is None:
        return False
    announced = _announced(text)
    named = _RULED_OUT.sub("", text if _SECOND_THOUGHT.search(text) else announced)
    if is_correction(text) and not _NOT_FOR_GOOD.search(text):  # There, "the claim is false" is as good as FALSE.
        named = _OF_CLAIM.sub(lambda said: said[0].upper(), named)
    return bool(
        _RETRACTION.search(text)
        or _any_rival((label for label in _LABEL.finditer(named) if label[0].isupper()), verdict, offered)
        or f"not {verdict}" in announced
        or (verdict == Verdict.SUPPORTS and _NOT_WHOLLY_TRUE.search(announced))
    )


def agree(one: Verdict, other: Verdict, offered: Offered) -> bool:
    """Whether they are one label."""
    return one == other or (offered.two_way and Verdict.SUPPORTS not in (one, other))


def _announced(text: str) -> str:
    """What follows words such as "the verdict is", unless they are a supposition, a draft or on another claim."""
    words = _ANNOUNCEMENT.search(text)
    if not words or words["quoted"] or _NOT_FOR_GOOD.search(text, 0, words.end()):
        return ""
    return text[words.end() :]


def _verdict(label: re.Match[str], offered: Offered) -> Verdict | None:
    if label["denial"]:
        return Verdict.REFUTES if offered.two_way else None
    verdict = next(verdict for verdict in _NAMES if label[verdict.name])
    return verdict if offered.conflicting or verdict != Verdict.CONFLICTING else None


def _any_rival(labels: Iterable[re.Match[str]], verdict: Verdict, offered: Offered) -> bool:
    others = (_verdict(label, offered) for label in labels)
    return any(other and not agree(other, verdict, offered) for other in others)
