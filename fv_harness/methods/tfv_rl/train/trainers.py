"""SFT, DPO and GRPO with TRL. TRL is given no length limit: rows that are too long are counted out here."""

import functools
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from datasets import Dataset
from peft import LoraConfig
from torch.nn.functional import pad
from transformers import set_seed
from trl import DPOConfig, DPOTrainer, GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from fv_harness.errors import Failure, FvError
from fv_harness.methods.tfv_rl.config import LoraSettings, SftConfig, TfvRlConfig, TrainConfig
from fv_harness.methods.tfv_rl.model.verifier import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from fv_harness.methods.tfv_rl.rewards.pairs import PreferencePair, Scored, report_rewards
from fv_harness.methods.tfv_rl.rewards.scoring import load_rewarder
from fv_harness.methods.tfv_rl.rewards.trl_rewards import TrlRewards
from fv_harness.methods.tfv_rl.run_folder import RunFolder
from fv_harness.methods.tfv_rl.train.backbone import load_backbone, load_tokenizer, precision
from fv_harness.methods.tfv_rl.train.weighted_sft import WeightedSftTrainer, weighted_row
from fv_harness.models.devices import precision_name
from fv_harness.training.failures import Tolerance
from fv_harness.training.stage import Report, Stage
from fv_harness.training.storage import read_rows
from fv_harness.training.trainers import check_arguments, resume, training_arguments

_TRL_CONFIGS = {"warmup": SFTConfig, "sft": SFTConfig, "dpo": DPOConfig, "grpo": GRPOConfig}
# These would cut or drop rows uncounted, or lose the checkpoints.
_RESERVED = ("output_dir", "max_length", "packing", "dataloader_drop_last", "max_completion_length")
# GRPO reports on its rewards after so many answers, early enough to change them.
_ANSWERS_FOR_A_SPREAD = 1000


def check_trl_arguments(config: TfvRlConfig) -> None:
    """Refuses a misspelt TRL argument before any work is done."""
    for name, kind in _TRL_CONFIGS.items():
        if section := getattr(config, name):
            check_arguments(f"{name}.arguments", section.arguments, kind, _RESERVED)


def train_sft(config: TfvRlConfig, stage: Stage, target: Path) -> Report:
    """The stage `warmup` or `sft`: trains on the examples' answers, with the loss on the answer alone."""
    files, args = RunFolder(config), trl_arguments(config, stage.name, stage.checkpoints)
    section: SftConfig = getattr(config, stage.name)
    examples = files.read_examples("train")
    tokenizer = load_tokenizer(config.model)
    warming = stage.name == "warmup"
    adapter = files.warmup_adapter if config.warmup and not warming else None
    model = load_backbone(config.model, precision(config), tokenizer, adapter, train=True)
    if weighted := warming or section.is_weighted:
        rows: list[dict[str, Any]] = [weighted_row(tokenizer, each, section, whole=not warming) for each in examples]
        lengths = [len(row["input_ids"]) for row in rows]
    else:
        rows = [{"prompt": example.prompt, "completion": example.completion} for example in examples]
        lengths = [_length(tokenizer, example.prompt + example.completion) for example in examples]
    rows = [row | {"source": example.dataset} for row, example in zip(rows, examples, strict=True)]
    dataset = _fitting(stage.name, rows, lengths, section, model)
    peft_config = None if adapter else lora_config(config.lora, model)
    set_seed(config.seed)
    kind = WeightedSftTrainer if weighted else SFTTrainer
    trainer = kind(model, args, train_dataset=dataset, processing_class=tokenizer, peft_config=peft_config)
    return _train(trainer, target, len(rows), len(dataset)) | {"by_source": dict(Counter(dataset["source"]))}


def train_dpo(config: TfvRlConfig, stage: Stage, target: Path) -> Report:
    """Goes on training the SFT adapter; a frozen copy of it is the reference."""
    files, args = RunFolder(config), trl_arguments(config, stage.name, stage.checkpoints)
    pairs = read_rows(files.pairs, PreferencePair)
    tokenizer = load_tokenizer(config.model)
    model = load_backbone(config.model, precision(config), tokenizer, files.sft_adapter, train=True)
    rows = [{"prompt": pair.prompt, "chosen": pair.chosen, "rejected": pair.rejected} for pair in pairs]
    lengths = [max(_length(tokenizer, pair.prompt + text) for text in (pair.chosen, pair.rejected)) for pair in pairs]
    dataset = _fitting("dpo", rows, lengths, config.dpo, model)
    trainer = DPOTrainer(model, args=args, train_dataset=dataset, processing_class=tokenizer)
    if args.use_cpu:
        _skip_prompt_logits(model.get_base_model())
    return _train(trainer, target, len(rows), len(dataset))


def _skip_prompt_logits(model: Any) -> None:
    """On a CPU, TRL computes logits for the prompts too and discards them, which in a small model is much of a step."""
    score = model.forward

    @functools.wraps(score)
    def forward(*args: Any, labels: torch.Tensor, **kwargs: Any) -> Any:
        start = int((labels >= 0).any(dim=0).nonzero()[0]) - 1

        def crop(_module: Any, _inputs: Any, states: Any) -> None:
            states.last_hidden_state = states.last_hidden_state[:, start:]

        with model.base_model.register_forward_hook(crop):
            scores = score(*args, labels=labels[:, start:], **kwargs)
        return type(scores)(**{key: pad(value, (start, 0)) if value.dim() else value for key, value in scores.items()})

    model.forward = forward


def train_grpo(config: TfvRlConfig, stage: Stage, target: Path) -> Report:
    """Goes on training the SFT adapter on its own fresh samples, `batch_size` claims a step and process."""
    files, sample, answer_tokens = RunFolder(config), config.sample, config.prompt.answer_tokens
    examples = files.read_examples("train")
    rewards, asked = TrlRewards(load_rewarder(config, examples)), examples[: sample.max_claims]
    args = trl_arguments(config, stage.name, stage.checkpoints)
    tokenizer = load_tokenizer(config.model)
    model = load_backbone(config.model, precision(config), tokenizer, files.sft_adapter, train=True)
    rows = [{"prompt": example.asked(short=sample.short_prompts), "example_id": example.id} for example in asked]
    lengths = [_length(tokenizer, row["prompt"]) + answer_tokens for row in rows]
    dataset = _fitting("grpo", rows, lengths, config.grpo, model)
    claims_a_step = args.generation_batch_size // args.num_generations
    if len(dataset) < claims_a_step:
        raise FvError(f"A GRPO step takes {claims_a_step} claims, and there are {len(dataset)}. Lower grpo.batch_size.")
    tolerance, failures, judged = Tolerance("Judging", config.max_failures), list[Failure](), 0
    first_answers: list[Scored] = []
    spreads: Report = {}

    def total(**batch: Any) -> list[float | None]:
        # Checked before each step, on all processes' answers, so that no checkpoint holds too many failures.
        nonlocal judged
        totals, results = rewards.total(**batch), gather_object(rewards.judged())
        judged += len(results)
        failures.extend(result for result in results if isinstance(result, Failure))
        tolerance.count(failures, judged)
        if not spreads:
            first_answers.extend(gather_object(rewards.scored()))
            if len(first_answers) >= _ANSWERS_FOR_A_SPREAD:
                spreads.update(report_rewards(first_answers))
        return totals

    trainer = GRPOTrainer(model, total, args, train_dataset=dataset, processing_class=tokenizer)
    report = _train(trainer, target, len(rows), len(dataset)) | {"rewards": spreads or report_rewards(first_answers)}
    # TRL's sampler drops each epoch's last, partial batch.
    left_out = len(dataset) % claims_a_step
    return report | {"left_out_each_epoch": left_out, "judged": judged, "failed": tolerance.count(failures, judged)}


def lora_config(lora: LoraSettings, model: Any) -> Any:
    """PEFT's settings for a new adapter on `model`."""
    frozen = range(model.config.num_hidden_layers - lora.top_layers if lora.top_layers else 0)
    return LoraConfig(
        exclude_modules=rf".*\.layers\.({'|'.join(map(str, frozen))})\..*" if frozen else None,
        task_type="CAUSAL_LM",
        r=lora.rank,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=lora.targets if lora.targets == "all-linear" else _targets(lora.targets, model),
    )


def _targets(targets: str | tuple[str, ...], model: Any) -> list[str]:
    """PEFT passes over a misspelt name if another one matches.

    TRL cannot adapt the output layer, and merging into embeddings that are tied to it would change it too.
    """
    listed, output = [targets] if isinstance(targets, str) else list(targets), model.get_output_embeddings().weight
    layers = [
        name
        for name, layer in model.named_modules()
        if isinstance(layer, torch.nn.Linear | torch.nn.Embedding) and layer.weight is not output
    ]
    unknown = [target for target in listed if not any(f".{name}".endswith(f".{target}") for name in layers)]
    if unknown or not listed:
        known = ", ".join(dict.fromkeys(name.rpartition(".")[2] for name in layers))
        raise FvError(
            f"lora.targets: {unknown} names no layer that can be adapted. Write all-linear, or some of: {known}."
        )
    return listed


def trl_arguments(config: TfvRlConfig, name: str, checkpoints: Path) -> Any:
    """TRL's config for the stage `name`."""
    section: TrainConfig = getattr(config, name)
    on_gpu, sample = torch.cuda.is_available(), config.sample
    arguments = {
        "output_dir": str(checkpoints),
        "num_train_epochs": section.epochs,
        "per_device_train_batch_size": section.batch_size,
        "learning_rate": section.learning_rate,
        "save_steps": section.save_steps,
        "seed": config.seed,
        "use_cpu": not on_gpu,
        "bf16": precision(config) == "bfloat16",
        "fp16": precision(config) == "float16",
        "activation_checkpointing": on_gpu,
        "logging_steps": 5,
    }
    particular: dict[str, dict[str, Any]] = {
        "warmup": {"max_length": None},
        "sft": {"max_length": None},
        "dpo": {"max_length": None, "beta": config.dpo.beta},
        "grpo": {
            "beta": config.grpo.beta,
            "per_device_train_batch_size": sample.count,
            "gradient_accumulation_steps": config.grpo.batch_size,
            "num_generations": sample.count,
            "temperature": sample.temperature,
            "top_p": sample.top_p,
            "max_completion_length": config.prompt.answer_tokens,
        },
    }
    return training_arguments(_TRL_CONFIGS[name], name, arguments | particular[name] | section.arguments)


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


def _train(trainer: Any, target: Path, rows: int, fitting: int) -> Report:
    # cuDNN's attention builds a plan for each new shape, and has been reported to corrupt generation.
    torch.backends.cuda.enable_cudnn_sdp(False)
    latest, final = resume(trainer), Path(trainer.args.output_dir, "final")
    trainer.save_model(str(final))
    if trainer.is_world_process_zero():
        for name in (ADAPTER_CONFIG, ADAPTER_WEIGHTS):
            shutil.copy(final / name, target)
    return {
        "rows": rows,
        "too_long": rows - fitting,
        "dropped_by_trl": fitting - len(trainer.train_dataset),
        "trained_on": len(trainer.train_dataset),
        "processes": trainer.args.world_size,
        "dtype": precision_name(trainer.model.dtype),
        "steps": trainer.state.global_step,
        "resumed_from": latest.name if latest else None,
        "log": trainer.state.log_history,
    }
