"""SFT, DPO and GRPO with TRL. TRL is given no length limit: rows that are too long are counted out here."""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from datasets import Dataset
from peft import LoraConfig
from transformers import ProgressCallback, set_seed
from trl import DPOConfig, DPOTrainer, GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from fv_harness.errors import FvError
from fv_harness.tfv_rl.backbone import load_backbone, load_tokenizer
from fv_harness.tfv_rl.config import TfvRlConfig, TrainConfig
from fv_harness.tfv_rl.examples import Example
from fv_harness.tfv_rl.pairs import Pair
from fv_harness.tfv_rl.trl_rewards import TrlRewards
from fv_harness.training.failures import Failure, Tolerance
from fv_harness.training.storage import atomic_folder

ADAPTER_WEIGHTS = "adapter_model.safetensors"
ADAPTER_CONFIG = "adapter_config.json"

_TRL_CONFIGS = {"sft": SFTConfig, "dpo": DPOConfig, "grpo": GRPOConfig}
# These would cut or drop rows uncounted, or lose the checkpoints.
_RESERVED = ("output_dir", "max_length", "packing", "dataloader_drop_last", "max_completion_length")


def check_arguments(config: TfvRlConfig) -> None:
    """Refuses a misspelt TRL argument before any work is done."""
    for stage, kind in _TRL_CONFIGS.items():
        known = {field.name for field in dataclasses.fields(kind)}.difference(_RESERVED)
        if unknown := sorted(set(getattr(config, stage).arguments) - known):
            raise FvError(
                f"{stage}.arguments cannot set {unknown[0]}: {kind.__name__} lacks it or we set it. Remove it."
            )


def train_sft(config: TfvRlConfig, examples: Sequence[Example], adapter: Path, checkpoints: Path) -> dict[str, Any]:
    """Trains a new adapter on the human answers, with the loss on the answer alone."""
    args = _arguments("sft", config, checkpoints, max_length=None)
    tokenizer = load_tokenizer(config.model)
    model = load_backbone(config.model, config.dtype, tokenizer)
    rows = [{"prompt": example.prompt, "completion": example.completion} for example in examples]
    lengths = [_length(tokenizer, example.prompt + example.completion) for example in examples]
    dataset = _fitting("sft", rows, lengths, config.sft, model)
    lora = config.lora
    peft_config = LoraConfig(
        task_type="CAUSAL_LM",
        r=lora.rank,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=lora.targets if lora.targets == "all-linear" else _targets(lora.targets, model),
    )
    set_seed(config.seed)
    trainer = SFTTrainer(model, args, train_dataset=dataset, processing_class=tokenizer, peft_config=peft_config)
    return _train(trainer, adapter, len(rows), len(dataset))


def train_dpo(
    config: TfvRlConfig, pairs: Sequence[Pair], sft: Path, adapter: Path, checkpoints: Path
) -> dict[str, Any]:
    """Goes on training the SFT adapter; a frozen copy of it is the reference."""
    args = _arguments("dpo", config, checkpoints, max_length=None, beta=config.dpo.beta)
    tokenizer = load_tokenizer(config.model)
    model = load_backbone(config.model, config.dtype, tokenizer, sft, train=True)
    rows = [{"prompt": pair.prompt, "chosen": pair.chosen, "rejected": pair.rejected} for pair in pairs]
    lengths = [max(_length(tokenizer, pair.prompt + text) for text in (pair.chosen, pair.rejected)) for pair in pairs]
    dataset = _fitting("dpo", rows, lengths, config.dpo, model)
    trainer = DPOTrainer(model, args=args, train_dataset=dataset, processing_class=tokenizer)
    return _train(trainer, adapter, len(rows), len(dataset))


def train_grpo(
    config: TfvRlConfig, examples: Sequence[Example], rewards: TrlRewards, sft: Path, adapter: Path, checkpoints: Path
) -> dict[str, Any]:
    """Goes on training the SFT adapter on its own fresh samples, `batch_size` claims a step and process."""
    sample, answer_tokens = config.sample, config.prompt.answer_tokens
    args = _arguments(
        "grpo",
        config,
        checkpoints,
        beta=config.grpo.beta,
        per_device_train_batch_size=sample.count,
        gradient_accumulation_steps=config.grpo.batch_size,
        num_generations=sample.count,
        temperature=sample.temperature,
        top_p=sample.top_p,
        max_completion_length=answer_tokens,
    )
    tokenizer = load_tokenizer(config.model)
    model = load_backbone(config.model, config.dtype, tokenizer, sft, train=True)
    rows = [{"prompt": example.prompt, "example_id": example.id} for example in examples]
    lengths = [_length(tokenizer, example.prompt) + answer_tokens for example in examples]
    dataset = _fitting("grpo", rows, lengths, config.grpo, model)
    claims_a_step = args.generation_batch_size // args.num_generations
    if len(dataset) < claims_a_step:
        raise FvError(f"A GRPO step takes {claims_a_step} claims, and there are {len(dataset)}. Lower grpo.batch_size.")
    tolerance, failures, judged = Tolerance("Judging", config.max_failures), list[Failure](), 0

    def total(**batch: Any) -> list[float | None]:
        # Checked before each step, on all processes' answers, so that no checkpoint holds too many failures.
        nonlocal judged
        totals, results = rewards.total(**batch), gather_object(rewards.judged())
        judged += len(results)
        failures.extend(result for result in results if isinstance(result, Failure))
        tolerance.count(failures, judged)
        return totals

    trainer = GRPOTrainer(model, total, args, train_dataset=dataset, processing_class=tokenizer)
    report = _train(trainer, adapter, len(rows), len(dataset))
    # TRL's sampler drops each epoch's last, partial batch.
    left_out = len(dataset) % claims_a_step
    return report | {"left_out_each_epoch": left_out, "judged": judged, "failed": tolerance.count(failures, judged)}


def _targets(targets: str | tuple[str, ...], model: Any) -> list[str]:
    """PEFT passes over a misspelt name if another one matches."""
    listed = [targets] if isinstance(targets, str) else list(targets)
    layers = [name for name, layer in model.named_modules() if isinstance(layer, torch.nn.Linear | torch.nn.Embedding)]
    unknown = [target for target in listed if not any(f".{name}".endswith(f".{target}") for name in layers)]
    if unknown or not listed:
        known = ", ".join(dict.fromkeys(name.rpartition(".")[2] for name in layers))
        raise FvError(
            f"lora.targets: {unknown} names no layer of the model. Write all-linear, or list some of: {known}."
        )
    return listed


def _arguments(stage: str, config: TfvRlConfig, checkpoints: Path, **particular: Any) -> Any:
    section: TrainConfig = getattr(config, stage)
    on_gpu = torch.cuda.is_available()
    arguments = {
        "output_dir": str(checkpoints),
        "num_train_epochs": section.epochs,
        "per_device_train_batch_size": section.batch_size,
        "learning_rate": section.learning_rate,
        "save_steps": section.save_steps,
        "save_total_limit": 2,
        "seed": config.seed,
        "use_cpu": not on_gpu,
        "bf16": config.dtype == "bfloat16",
        "fp16": config.dtype == "float16",
        "activation_checkpointing": on_gpu,
        "report_to": "none",
        "logging_steps": 5,
    }
    try:
        args = _TRL_CONFIGS[stage](**arguments | particular | section.arguments)
    except (TypeError, ValueError) as error:
        raise FvError(f"TRL refuses the settings of {stage}: {' '.join(str(error).split())}") from None
    # Trainer would use DataParallel, which multiplies the batch size unasked.
    if args.n_gpu > 1:
        raise FvError("Several GPUs are visible. Start with `accelerate launch`, or set CUDA_VISIBLE_DEVICES to one.")
    return args


def _length(tokenizer: Any, text: str) -> int:
    return len(tokenizer(text + tokenizer.eos_token).input_ids)


def _fitting(stage: str, rows: list[dict[str, str]], lengths: list[int], section: TrainConfig, model: Any) -> Any:
    window = model.config.max_position_embeddings
    limit = min(section.max_length or window, window)
    kept = [row for row, length in zip(rows, lengths, strict=True) if length <= limit]
    if not kept:
        raise FvError(
            f"None of the {len(rows)} rows fits in {limit} tokens. Raise {stage}.max_length or lower prompt.budget."
        )
    return Dataset.from_list(kept)


def _train(trainer: Any, adapter: Path, rows: int, fitting: int) -> dict[str, Any]:
    checkpoints = Path(trainer.args.output_dir)
    # The state is the last file that a checkpoint gets, so one without it was interrupted.
    saved = [path.parent for path in checkpoints.glob("checkpoint-*/trainer_state.json")]
    latest = max(saved, key=lambda path: int(path.name.rpartition("-")[2]), default=None)
    try:
        trainer.train(resume_from_checkpoint=str(latest) if latest else None)
    finally:
        # Closes the progress bar, which would otherwise be drawn around an error's line.
        trainer.remove_callback(ProgressCallback)
    trainer.save_model(str(checkpoints / "final"))
    if trainer.is_world_process_zero():
        with atomic_folder(adapter) as folder:
            for name in (ADAPTER_CONFIG, ADAPTER_WEIGHTS):
                shutil.copy(checkpoints / "final" / name, folder)
    return {
        "rows": rows,
        "too_long": rows - fitting,
        "dropped_by_trl": fitting - len(trainer.train_dataset),
        "trained_on": len(trainer.train_dataset),
        "processes": trainer.args.world_size,
        "steps": trainer.state.global_step,
        "resumed_from": latest.name if latest else None,
        "log": trainer.state.log_history,
    }
