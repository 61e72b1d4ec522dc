"""The word lists and patterns of lexicon.yaml."""

import functools
import re
from pathlib import Path

import yaml

_LEXICON = yaml.safe_load(Path(__file__).with_name("lexicon.yaml").read_text(encoding="utf-8"))


def word_list(name: str) -> frozenset[str]:
    """In lower case."""
    return frozenset(_LEXICON["words"][name].split())


@functools.cache
def pattern(name: str) -> re.Pattern[str]:
    """Matches any line of the entry, in any letter case."""
    return re.compile(_source(name), re.IGNORECASE)


def _source(name: str) -> str:
    either = "|".join(_LEXICON["patterns"][name].splitlines())
    return "(?:" + re.sub(r"<<(\w+)>>", lambda found: _source(found[1]), either) + ")"
