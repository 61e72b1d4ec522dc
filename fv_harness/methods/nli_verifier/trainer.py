"""Trains the top layers of a cross-encoder on pairs of texts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import Trainer, TrainingArguments

from fv_harness.claims import Verdict
from fv_harness.errors import FvError
from fv_harness.methods.nli_verifier.examples import TextPair
from fv_harness.models.cross_encoder import CrossEncoder
from fv_harness.models.nli import NliClassifier
from fv_harness.training.trainers import resume


class _PairTrainer(Trainer):
    """The loss is that of the right answers together, as NOT SUPPORTED has two. A lone logit stands against 0."""

    def compute_loss(self, model: Any, inputs: dict[str, Any], *_args: Any, **_kwargs: Any) -> torch.Tensor:
        right = inputs.pop("right").bool()
        logits = model(**inputs).logits.float()
        logits = nn.functional.pad(logits, (right.shape[1] - logits.shape[1], 0))
        loss: torch.Tensor = (logits.logsumexp(1) - logits.masked_fill(~right, -torch.inf).logsumexp(1)).mean()
        # Trainer would log such a loss as 0, and go on.
        if not loss.isfinite():
            raise FvError("Training has diverged: its numbers are no longer finite. Lower the learning rate.")
        return loss


def train(
    encoder: CrossEncoder, pairs: Sequence[TextPair], layers: int | None, arguments: TrainingArguments, output: Path
) -> dict[str, Any]:
    """Trains from the last checkpoint, saves the model in `output`, and returns a report."""
    log = []
    if pairs:
        _freeze(encoder.model, layers, bfloat16=arguments.bf16)
        encoder.choose_attention(arguments.device, bfloat16=arguments.bf16)
        answers: Sequence[object] = encoder.verdicts if isinstance(encoder, NliClassifier) else (False, True)
        encoded = encoder.encode([(pair.first, pair.second) for pair in pairs])
        rows = [row | {"right": _columns(pair, answers)} for row, pair in zip(encoded, pairs, strict=True)]
        trainer = _PairTrainer(encoder.model, arguments, train_dataset=rows, processing_class=encoder.tokenizer)
        trainer.model_accepts_loss_kwargs = False
        resume(trainer)
        log = trainer.state.log_history
    if arguments.process_index == 0:
        encoder.model.float().save_pretrained(output)
        encoder.tokenizer.save_pretrained(output)
    return {"pairs": len(pairs), "log": log}


def _columns(pair: TextPair, answers: Sequence[object]) -> list[bool]:
    """A classifier with two labels has one for all that is not supported."""
    right = [answer in pair.right for answer in answers]
    return right if any(right) else [answer != Verdict.SUPPORTS for answer in answers]


def _freeze(model: Any, layers: int | None, *, bfloat16: bool) -> None:
    """Leaves the head and the top layers to be trained, without dropout: it is slow on a CPU, and the run is short."""
    stack = max((each for each in model.modules() if isinstance(each, nn.ModuleList)), key=len)
    model.base_model.requires_grad_(False)
    for layer in list(stack)[::-1][:layers]:
        layer.requires_grad_(True)
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0
        # Autocast would convert these again at every step.
        if bfloat16 and isinstance(module, nn.Linear) and not module.weight.requires_grad:
            module.bfloat16()
