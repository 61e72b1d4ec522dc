"""`transformers.Trainer` for one stage."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from transformers import Trainer, TrainingArguments

from fv_harness.errors import FvError
from fv_harness.methods.mrr_fv.model.configuration import PARTS
from fv_harness.methods.mrr_fv.model.modeling import MrrFvModel
from fv_harness.methods.mrr_fv.objectives import Losses

DIVERGED = "Training has diverged: its numbers are no longer finite. Lower the learning rate."


class MrrFvTrainer(Trainer):
    """Trains the weights that require a gradient on `objective`, and logs the loss's parts beside it.

    Args:
        head_learning_rate: For the weights outside the pretrained parts, if they are to differ.
        factor_learning_rate: Among those, for the factors that weigh the retriever's terms.
    """

    def __init__(
        self,
        model: MrrFvModel,
        args: TrainingArguments,
        objective: Callable[[MrrFvModel, Sequence[Any]], Losses],
        train: Sequence[Any],
        held_out: Sequence[Any] = (),
        head_learning_rate: float | None = None,
        factor_learning_rate: float | None = None,
    ) -> None:
        super().__init__(model, args, lambda examples: {"examples": examples}, train, held_out or None)
        self._objective = objective
        heads = [weights for name, weights in model.named_parameters() if ".backbone." not in name]
        self._own_rates = [(heads, head_learning_rate), ([model.retriever.log_weights], factor_learning_rate)]
        self._parts: dict[str, list[float]] = defaultdict(list)
        self._pretrained = list(filter(None, (getattr(model, part) for part in PARTS)))
        self.dropout = True

    def create_optimizer(self, *args: Any, **kwargs: Any) -> Any:
        """Moves the new weights to groups with their own learning rate."""
        optimizer = super().create_optimizer(*args, **kwargs)
        for moved, rate in self._own_rates:
            ids = set(map(id, moved))
            for group in list(optimizer.param_groups) if rate else ():
                new = [weights for weights in group["params"] if id(weights) in ids]
                group["params"] = [weights for weights in group["params"] if id(weights) not in ids]
                optimizer.add_param_group(group | {"params": new, "lr": rate})
        return optimizer

    def compute_loss(self, model: Any, inputs: dict[str, Any], *_args: Any, **_kwargs: Any) -> torch.Tensor:
        """The objective's total. Parts of the model that are not being trained run without dropout."""
        for part in self._pretrained:
            if not (self.dropout and any(weights.requires_grad for weights in part.parameters())):
                part.eval()
        losses: Losses = model(inputs["examples"], self._objective)
        # Trainer would log such a loss as 0, and go on.
        if not losses["loss"].isfinite():
            raise FvError(DIVERGED)
        for name, value in losses.items():
            if name != "loss":
                self._parts[name if model.training else f"eval_{name}"].append(value.item())
        return losses["loss"]

    @torch.no_grad()
    def prediction_step(self, model: Any, inputs: dict[str, Any], *_args: Any, **_kwargs: Any) -> tuple[Any, ...]:
        """Evaluation computes the losses alone."""
        return self.compute_loss(model, inputs), None, None

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        """Adds each part's mean over this process's batches since it was last logged."""
        names = [name for name in self._parts if ("eval_loss" if name.startswith("eval_") else "loss") in logs]
        means = {name: torch.tensor(self._parts.pop(name)).mean().item() for name in names}
        super().log(logs | means, *args, **kwargs)
