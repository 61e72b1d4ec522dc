"""A Hub classifier of text pairs, run in batches of similar length."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import cached_file

from fv_harness.errors import FvError
from fv_harness.models.devices import best_device
from fv_harness.models.pretrained import loading, public_name

# On a CPU, larger batches are slower for each token.
_BATCH_TOKENS = {"cpu": 768}
_ACCELERATOR_BATCH_TOKENS = 16_384
# Classifiers are seldom trained on more, whatever their positions allow.
_LONGEST_PAIR = 512


class CrossEncoder:
    """A sequence classifier with its tokenizer. No code from the model's repository is run.

    Attributes:
        description: Its name, with the start of its Hub commit if it has one.
        window: The most tokens that it reads of a pair.
    """

    def __init__(
        self,
        name: str,
        *,
        revision: str | None = None,
        dtype: str = "float32",
        device: str | torch.device | None = None,
    ) -> None:
        with loading(name):
            self.config = AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)
            self.tokenizer = AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
            model, report = AutoModelForSequenceClassification.from_pretrained(
                name, revision=revision, config=self.config, dtype=dtype, output_loading_info=True
            )
            folder = Path(cached_file(name, "config.json", revision=revision)).parent
        self.description = public_name(name) + f"@{folder.name[:7]}" * (not Path(name).is_dir())
        if report["missing_keys"]:
            raise FvError(f"{name} lacks weights such as {min(report['missing_keys'])}. Name a trained classifier.")
        self.name, self.model = name, model.to(device or best_device()).eval()
        self.window: int = min(self.tokenizer.model_max_length, _LONGEST_PAIR)
        self.choose_attention(self.model.device, bfloat16=self.model.dtype == torch.bfloat16)

    def choose_attention(self, device: torch.device, *, bfloat16: bool) -> None:
        """In bfloat16 on a CPU, the plain kind is the faster."""
        if bfloat16 and device.type == "cpu":
            self.model.set_attn_implementation("eager")

    def encode(self, pairs: Sequence[tuple[str, str]]) -> list[dict[str, list[int]]]:
        """The model's inputs for each pair. Of one that exceeds the window, the longer text is cut."""
        firsts, seconds = map(list, zip(*pairs, strict=True))
        encoded = self.tokenizer(firsts, seconds, truncation=True, max_length=self.window, split_special_tokens=True)
        return [{key: encoded[key][n] for key in encoded} for n in range(len(pairs))]

    @torch.inference_mode()
    def logits(self, pairs: Sequence[tuple[str, str]]) -> torch.Tensor:
        """[pairs, labels], on the CPU."""
        logits = torch.empty(len(pairs), self.config.num_labels)
        if not pairs:
            return logits
        encoded = self.encode(pairs)
        lengths = [len(each["input_ids"]) for each in encoded]
        order = sorted(range(len(pairs)), key=lambda n: -lengths[n])
        room, start = _BATCH_TOKENS.get(self.model.device.type, _ACCELERATOR_BATCH_TOKENS), 0
        while start < len(order):
            rows = order[start : start + max(1, room // lengths[order[start]])]
            batch = self.tokenizer.pad([encoded[n] for n in rows], return_tensors="pt")
            logits[rows] = self.model(**batch.to(self.model.device)).logits.float().cpu()
            start += len(rows)
        if logits.isnan().any():
            raise FvError(f"The output of {self.name} is not a number. Its weights are damaged, or it needs float32.")
        return logits


def load_reranker(name: str, **options: Any) -> CrossEncoder:
    """A cross-encoder that gives a (claim, sentence) pair one score."""
    encoder = CrossEncoder(name, **options)
    if (outputs := encoder.config.num_labels) != 1:
        raise FvError(f"{name} gives {outputs} scores a pair. Name a reranker, which gives one.")
    return encoder
