"""NLI and grounding classifiers, in the vocabulary of verdicts."""

from collections.abc import Sequence
from typing import Any

import torch

from fv_harness.claims import THREE_VERDICTS, Verdict
from fv_harness.errors import FvError
from fv_harness.models.cross_encoder import CrossEncoder, Pair
from fv_harness.models.nli_labels import label_verdicts

Probabilities = dict[Verdict, float]


class NliClassifier(CrossEncoder):
    """A classifier of (evidence, claim) pairs, with three labels, two, or one output that is the chance of support.

    Args:
        labels: What its outputs mean, in order, where its config does not say.

    Attributes:
        verdicts: What each output means. A lone one comes second, after what it stands against.
    """

    def __init__(self, name: str, labels: Sequence[str] | None = None, **options: Any) -> None:
        super().__init__(name, **options)
        names = labels or self.labels
        if len(self.labels) == len(names) == 1:
            # Its name may say that it is the chance of the opposite, as `hallucinated` does.
            named = label_verdicts(["supported", *names]) or label_verdicts(["unsupported", *names])
            verdicts = named or (None if labels else [Verdict.NOT_ENOUGH_INFO, Verdict.SUPPORTS])
        else:
            verdicts = label_verdicts(names) if len(names) == len(self.labels) else None
        if not verdicts:
            example = ("supported", "unsupported/supported", "entailment/neutral/contradiction")[: len(self.labels)][-1]
            raise FvError(
                f"{name} is not an NLI model whose labels can be told: its {len(self.labels)} outputs are called "
                f"{', '.join(names[:5])}. If it is one, name them in its own order, as in labels={example}, "
                "after --model-args (under lm_eval, --model_args) or to load_verifier."
            )
        self.verdicts = verdicts

    def read(self, pairs: Sequence[Pair]) -> dict[Pair, Probabilities]:
        """The probability of each verdict for each (evidence, claim)."""
        logits = self.logits(pairs)
        if len(self.labels) == 1:
            # A regression was trained to give the chance itself, which a sigmoid would always put above a half.
            chances = logits.clamp(0, 1) if self.config.get("problem_type") == "regression" else logits.sigmoid()
            shares = torch.cat([1 - chances, chances], 1)
        else:
            shares = logits.softmax(1)
        return {
            pair: dict.fromkeys(THREE_VERDICTS, 0.0) | dict(zip(self.verdicts, row, strict=True))
            for pair, row in zip(pairs, shares.tolist(), strict=True)
        }
