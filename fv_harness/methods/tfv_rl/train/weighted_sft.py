"""SFT that spends its time and its loss on the tokens that carry the judgement, which are few among a row's."""

import random
import re
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from trl import SFTTrainer

from fv_harness.claims import THREE_VERDICTS
from fv_harness.methods.tfv_rl.config import SftConfig
from fv_harness.methods.tfv_rl.data.examples import Example

_NAMES = "|".join(THREE_VERDICTS)
_LABEL = re.compile(rf"(?<= \[)(?:{_NAMES})(?=\]$)|(?<=^Verdict: )(?:{_NAMES})$", re.MULTILINE)


def weighted_row(tokenizer: Any, example: Example, config: SftConfig, *, whole: bool) -> dict[str, list[Any]]:
    """Tokens, and weights that add up to 1: none for the prompt, and `label_weight` for the labels.

    A label is weighted at the first token of its first mention. A row that is not whole ends at the last of those.
    """
    short = random.Random(f"short {example.id}").random() < config.short_prompts
    prompt = example.asked(short=short)
    encoded = tokenizer(prompt + example.completion + tokenizer.eos_token)
    mentions = {match[0]: match.start() for match in reversed(list(_LABEL.finditer(example.completion)))}
    labels = [encoded.char_to_token(len(prompt) + position) for position in mentions.values()]
    start, end = encoded.char_to_token(len(prompt)), max(labels) + 1 if labels and not whole else len(encoded.input_ids)
    share = config.label_weight if labels else 0
    weights = [0.0] * start + [(1 - share) / (end - start)] * (end - start)
    for index in labels:
        weights[index] += share / len(labels)
    return {"input_ids": encoded.input_ids[:end], "weights": weights}


class WeightedSftTrainer(SFTTrainer):
    """Trains on `weighted_row`s, and computes logits only in the columns where some row has weight."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, data_collator=_collate, **kwargs)
        self._signature_columns = ["input_ids", "weights"]
        # The loss is a mean over rows, which Trainer must divide among accumulated steps.
        self.model_accepts_loss_kwargs = False

    def compute_loss(self, model: Any, inputs: dict[str, Any], **_: Any) -> Any:
        ids, weights = inputs["input_ids"], inputs["weights"]
        columns = weights.any(dim=0).nonzero().squeeze(1)
        # Padding is on the right, where causal attention never looks, so no mask is needed.
        logits = model(input_ids=ids, logits_to_keep=columns - 1, use_cache=False).logits
        weighted = weights[:, columns] > 0
        losses = torch.nn.functional.cross_entropy(
            logits[weighted].float(), ids[:, columns][weighted], reduction="none"
        )
        return (losses * weights[:, columns][weighted]).sum() / len(ids)


def _collate(rows: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    return {
        key: pad_sequence([torch.tensor(row[key]) for row in rows], batch_first=True)
        for key in ("input_ids", "weights")
    }
