"""What TFV-RL's stages need of memory, from the backbone's shape. Every row is taken to fill the prompt's budget."""

import os
from collections.abc import Collection
from typing import Any

import torch

from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.methods.tfv_rl.train.backbone import precision
from fv_harness.training.memory import GIB, Memory

# CUDA's context, the loss's chunks of logits, and what the allocator cannot reuse.
_OVERHEAD = 1.5 * GIB
# For each weight of the adapter: itself, its gradient, Adam's two moments, and the reference's copy.
_ADAPTER_BYTES = 20
# For each logit of the weighted loss: itself, a float32 copy, and that one's gradient.
_LOGIT_BYTES = 10


def training_bytes(shape: Any, tokens: int, itemsize: int) -> int:
    """Each layer's input is kept, and one layer at a time is computed again, with its adapter in float32."""
    one_layer = 16 * shape.hidden_size + 11 * shape.intermediate_size
    return int(tokens * itemsize * (shape.num_hidden_layers * shape.hidden_size + one_layer))


def stage_memory(config: TfvRlConfig, model: Any, stages: Collection[str]) -> dict[str, Memory]:
    """For those of `stages` that load the backbone, of which `model` is a copy without weights."""
    shape, size = model.config, getattr(torch, precision(config)).itemsize
    weights, layers = model.num_parameters() * size, model.model.layers
    linear = [
        layer for layer in layers[-(config.lora.top_layers or 0) :].modules() if isinstance(layer, torch.nn.Linear)
    ]
    adapter = config.lora.rank * sum(layer.in_features + layer.out_features for layer in linear) * _ADAPTER_BYTES
    embeddings, budget, answer = shape.vocab_size * shape.hidden_size, config.prompt.budget, config.prompt.answer_tokens
    held = weights
    if uses_fsdp():
        # A process also holds the embeddings, the output layer and two other layers whole.
        held = weights / int(os.environ.get("WORLD_SIZE", "1")) + 2 * size * (embeddings + weights / size / len(layers))
    cached = 2 * size * sum(layer.self_attn.k_proj.out_features for layer in layers)
    read = cached + size * (2 * shape.hidden_size + 4 * shape.intermediate_size)

    def generating(prompts: int, answers: int) -> float:
        return float(max(prompts * budget * read, answers * (budget + answer) * cached))

    def training(name: str) -> float:
        section, count = getattr(config, name), config.sample.count
        rows = section.arguments.get("per_device_train_batch_size", count if name == "grpo" else section.batch_size)
        tokens = min(section.max_length or budget + answer, budget + answer)
        working: float = training_bytes(shape, rows * tokens * (2 if name == "dpo" else 1), size)
        if name == "grpo":
            answers = rows * section.arguments.get("gradient_accumulation_steps", section.batch_size)
            working = max(working, generating(answers, answers) + weights - held)
        elif name != "dpo" and (name == "warmup" or section.is_weighted):
            working += rows * min(rows * answer, tokens) * shape.vocab_size * _LOGIT_BYTES
        return float(held + adapter + working)

    batch, needs = config.sample.batch_size, {}
    for name in stages:
        if name in ("warmup", "sft", "dpo", "grpo"):
            needs[name] = Memory(training(name) + _OVERHEAD, weights)
        elif name == "assess" or (name == "sample" and not config.sample.endpoint):
            answers = batch * (config.sample.count if name == "sample" else 1)
            needs[name] = Memory(weights + adapter / 5 + generating(batch, answers) + _OVERHEAD, weights)
        elif name == "export":
            widest = max(getattr(torch, config.export_dtype).itemsize, (shape.dtype or torch.float32).itemsize)
            needs[name] = Memory(0, model.num_parameters() * widest + 4 * embeddings)
    return needs


def uses_fsdp() -> bool:
    """Whether `accelerate launch` was told to shard the model."""
    return os.environ.get("ACCELERATE_USE_FSDP", "").lower() == "true"
