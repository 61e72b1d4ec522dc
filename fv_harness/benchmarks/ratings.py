"""Recognises a sentence that gives a PolitiFact rating.

The test does not know the article's own rating, so that no prompt depends on its label.
It therefore also catches ratings of other claims, which often stand for the article's own.
Scraped articles have lost spaces ("ratedMostly Truea"), so word boundaries are not relied on.
"""

import re

_ANY_CASE = r"(?:pants[\s-]*on[\s-]*fire|(?:(?:mostly|half|barely)[\s-]*)?(?:true|false)|(?:full|half|no)[\s-]*flo?i?p)"
_CAPITALISED = r"(?:Pants[\s-]*[Oo]n[\s-]*Fire|(?:Mostly|Half|Barely)[\s-]*(?:[Tt]rue|[Ff]alse))"
_RATING = re.compile(
    "|".join(
        [
            r"(?i:\b(?:we|politifact(?: \w+)?) (?:\w+ )?rates?(?:\b|(?:this|the|it|his|her)))",
            rf"(?i:\b(?:rates (?:it|this|that|as|an?|{_ANY_CASE})|rated|rat(?:ing|e (?:it|this))|truth-o-meter|ruling"
            rf"|we (?:rule|ruled|find|found|give|gave)).*{_ANY_CASE})",
            rf"(?i:{_ANY_CASE}\W*(?:rating|ruling))",
            r"(?i:\bthe same rating\b)",
            _CAPITALISED,
            r"[a-z,:(]\s*\W?(?:True|False|TRUE|FALSE)\b(?!\s*(?:[A-Z]|the Vote))",
        ]
    ),
    re.DOTALL,
)


def states_rating(sentence: str) -> bool:
    """Whether the sentence gives a rating, and so must not reach a model's input."""
    return _RATING.search(sentence) is not None
