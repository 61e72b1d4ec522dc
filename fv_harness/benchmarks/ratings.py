"""Recognises a sentence that gives a PolitiFact rating.

The test does not know the article's own rating, so that no prompt depends on its label.
It therefore also catches ratings of other claims, which often stand for the article's own.
Scraped articles have lost spaces ("ratedMostly Truea"), so word boundaries are not relied on.
"""

import re

_TWO_WORDS = r"pants[\s-]*on[\s-]*fire|(?:mostly|half|barely)[\s-]*(?:true|false)"
_SUBJECT = r"(?:claim|statement|post|story|headline|quote|meme|rumor|article|ad)s?"
_ANY_CASE = [
    _TWO_WORDS,
    r"\bwe ?(?:(?:\w+ly|also|still|now|must|will|would|thus|therefore|have to) ?)?rate(?!s|pa)",
    # "True" and "false" are everyday words, so in lower case they need a verb of rating near them.
    rf"\b(?:rated|rate (?:it|this|that|the|his|her)|{_SUBJECT} rates|we ruled?)\W*(?:\w+\W+){{0,4}}(?:true|false)\b",
    r"\bfound it (?:to be )?(?:true|false)\W*$",
    rf"\bwe (?:find|found) (?:it|this|that|(?:\S+ ){{1,2}}{_SUBJECT})(?: to be)? ?(?:true|false)\b",
    r"\b(?:rating|our (?:ruling|verdict))(?: is| was| of| remains|:) ?(?:true|false)\b",
    r"\b(?:true|false)\W*rating",
    rf"^\W*(?:(?:but |so )?(?:the|this|that|his|her) (?:\w+ )?{_SUBJECT} (?:is|are) )?(?:true|false)[\s.!\"']*$",
    r"\bthe same rating\b|rating on the truth-o-meter",
    # PolitiFact's definitions of its ratings name them as surely as the names do.
    r"element of truth,? but ignores|(?:partially|partly) accurate,? but (?:leaves out|takes things)",
    r"accurate,? but needs (?:clarification|additional)|nothing significant missing|makes a ridiculous claim",
]
_CAPITALISED = [
    r"(?:Full|Half|No)[\s-]*Fl[io]p|(?:FULL|HALF|NO)[\s-]*FL[IO]P",
    # In mid-sentence, unless it opens a name such as True Value or True the Vote.
    r"[a-z,:(\u2019'-]\s*\W?(?:True|False|TRUE|FALSE)(?!\s*(?:[A-Z]|the Vote)|hood|ly|man)",
    r"(?:rated|ruled|rating) ?(?:as|it)? ?(?:True|False)",
]
_RATING = re.compile("|".join([*(f"(?i:{pattern})" for pattern in _ANY_CASE), *_CAPITALISED]))


def states_rating(sentence: str) -> bool:
    """Whether the sentence gives a rating, and so must not reach a model's input."""
    return _RATING.search(" ".join(sentence.split())) is not None
