"""NLI and grounding classifiers, in the vocabulary of verdicts."""

import re
from collections.abc import Sequence
from typing import Any

from fv_harness.claims import THREE_VERDICTS, Verdict
from fv_harness.errors import FvError
from fv_harness.models.cross_encoder import CrossEncoder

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
    verdicts = label_verdicts(_labels_of(config)) or []
    return [verdicts.index(verdict) for verdict in THREE_VERDICTS] if len(verdicts) == len(THREE_VERDICTS) else None


def _labels_of(config: Any) -> list[str]:
    return [str(label) for _, label in sorted(config.id2label.items())]


class NliClassifier(CrossEncoder):
    """A classifier of (evidence, claim) pairs, with two labels or three.

    Args:
        labels: What its outputs mean, in order, where its config does not say.
    """

    def __init__(self, name: str, labels: Sequence[str] | None = None, **options: Any) -> None:
        super().__init__(name, **options)
        labels = labels or _labels_of(self.config)
        verdicts = label_verdicts(labels)
        if not verdicts or len(verdicts) != self.config.num_labels:
            raise FvError(
                f"{name} is not an NLI model whose labels can be told: its {self.config.num_labels} outputs are "
                f"called {', '.join(labels[:5])}. If it is one, name them in order to load_verifier or in "
                "--model_args, as in labels=unsupported/supported or labels=entailment/neutral/contradiction."
            )
        self.verdicts = verdicts

    def read(self, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], dict[Verdict, float]]:
        """The probability of each verdict for each (evidence, claim)."""
        unique = list(dict.fromkeys(pairs))
        return {
            pair: dict.fromkeys(THREE_VERDICTS, 0.0) | dict(zip(self.verdicts, row, strict=True))
            for pair, row in zip(unique, self.logits(unique).softmax(1).tolist(), strict=True)
        }
