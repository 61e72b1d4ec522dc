"""What a classifier's labels mean, in the vocabulary of verdicts. It is saved beside MRR-FV models."""

import re
from collections.abc import Sequence
from typing import Any

from fv_harness.claims import THREE_VERDICTS, Verdict

_SUPPORTED = r"entail|support|consistent|grounded|faithful"
# How a label begins. "Not supported" does not say that the claim is false.
_LABELS = {
    Verdict.SUPPORTS: _SUPPORTED,
    Verdict.REFUTES: r"contradict|refute",
    Verdict.NOT_ENOUGH_INFO: rf"neutral|nei$|not?.?(?:enough|info)|hallucinat|(?:not|non|un|in).?(?:{_SUPPORTED})",
}


def label_verdicts(labels: Sequence[str]) -> list[Verdict] | None:
    """The verdict that each label means; `None` unless they are SUPPORTS and one or both of the others."""
    verdicts = [
        verdict for label in labels for verdict, start in _LABELS.items() if re.match(start, label.strip().lower())
    ]
    told = len(set(verdicts)) == len(verdicts) == len(labels) > 1 and Verdict.SUPPORTS in verdicts
    return verdicts if told else None


def verdict_columns(config: Any) -> list[int] | None:
    """Which of a classifier's outputs stands for each verdict; `None` if it is no three-way NLI classifier."""
    verdicts = label_verdicts([str(label) for _, label in sorted(config.id2label.items())]) or []
    return [verdicts.index(verdict) for verdict in THREE_VERDICTS] if len(verdicts) == len(THREE_VERDICTS) else None
