"""SFT that spends its time and its loss on the tokens that carry the judgement, which are few among a row's."""

import random
import re
from collections.abc import Iterable
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from trl import SFTTrainer

from fv_harness.claims import THREE_VERDICTS
from fv_harness.methods.tfv_rl.config import SftConfig
from fv_harness.methods.tfv_rl.data.examples import Example

_NAMES = "|".join(THREE_VERDICTS)
_LABEL = re.compile(rf"(?<= \[)(?:{_NAMES})(?=\]$)|(?<=^Verdict: )(?:{_NAMES})$", re.MULTILINE)
_CITING = re.compile(r"^\d+\. \[(\d+)\] |^Sentences: (.*)", re.MULTILINE)
_NUMBER = re.compile(r"\d+")


def weighted_row(tokenizer: Any, example: Example, config: SftConfig, *, whole: bool) -> dict[str, list[Any]]:
    """Tokens, and weights that add up to 1: none for the prompt, and the config's shares for labels and citations.

    A label is weighted at the first token of its first mention. A row that is not whole ends at the last of those,
    or of the citations' first mentions.
    """
    short = random.Random(f"short {example.id}").random() < config.short_prompts
    prompt, answer = example.asked(short=short), example.completion
    encoded = tokenizer(prompt + answer + tokenizer.eos_token)

    def tokens(positions: Iterable[int]) -> list[int]:
        return list(dict.fromkeys(encoded.char_to_token(len(prompt) + position) for position in positions))

    labels = tokens(match.start() for match in _first_mentions(_LABEL.finditer(answer)))
    numbers = _cited_numbers(answer) if config.citation_weight and example.cited else []
    cited = tokens(
        digit for match in (numbers if whole else _first_mentions(numbers)) for digit in range(*match.span())
    )
    start, end = tokens([0])[0], max(labels + cited) + 1 if labels and not whole else len(encoded.input_ids)
    shares = [
        (group, share) for group, share in ((labels, config.label_weight), (cited, config.citation_weight)) if group
    ]
    weights = [0.0] * start + [(1 - sum(share for _, share in shares)) / (end - start)] * (end - start)
    for group, share in shares:
        for index in group:
            weights[index] += share / len(group)
    return {"input_ids": encoded.input_ids[:end], "weights": weights}


def _first_mentions(matches: Iterable[re.Match[str]]) -> list[re.Match[str]]:
    return list({match[0]: match for match in reversed(list(matches))}.values())


def _cited_numbers(answer: str) -> list[re.Match[str]]:
    """Those that lead a quotation, and those after "Sentences:"."""
    return [
        number
        for line in _CITING.finditer(answer)
        for number in _NUMBER.finditer(answer, *line.span(line.lastindex or 0))
    ]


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
