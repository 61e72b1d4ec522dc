"""A whole training run: its stages in order, resumed from wherever it last stopped."""

import logging
import os
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from transformers import TrainingArguments, set_seed

from fv_harness.errors import FvError, first_line
from fv_harness.mrr_fv.assembly import assemble, load_config, load_model
from fv_harness.mrr_fv.compressions import ask_teacher, compression_items, stored_queries
from fv_harness.mrr_fv.config import CompressorStage, JointStage, RankerStage, ReasonerStage, Stage, TrainingConfig
from fv_harness.mrr_fv.data import Data, Example, load_data
from fv_harness.mrr_fv.model.modeling import MrrFvModel
from fv_harness.mrr_fv.model.settings import Settings
from fv_harness.mrr_fv.objectives import (
    CompressorObjective,
    JointObjective,
    RetrieverObjective,
    ranker_objective,
    reasoner_objective,
)
from fv_harness.mrr_fv.ranking import ranking_steps
from fv_harness.mrr_fv.run_folder import lock_run_folder, public_config
from fv_harness.mrr_fv.trainer import DIVERGED, MrrFvTrainer, last_checkpoint
from fv_harness.pretrained import public_name
from fv_harness.training.teachers.loading import load_teacher
from fv_harness.training_record import TRAINING_FORMAT

logger = logging.getLogger(__name__)

# The timeout is a day, since processes wait for the one that asks the teacher or indexes Wikipedia.
_DEFAULT_ARGUMENTS = {"dataloader_pin_memory": False, "save_total_limit": 2, "report_to": "none", "ddp_timeout": 86_400}


def train(config: TrainingConfig) -> Path:
    """Runs what is left of the run, and returns the model's folder. Each earlier stage leaves a model too."""
    final, stages = config.output_dir / "model", config.stages
    results = {name: config.output_dir / name / "model" for name in list(stages)[:-1]}
    finished = [name for name, folder in results.items() if folder.exists()]
    planned = [_arguments(config, stage, config.output_dir) for stage in stages.values() or [Stage()]]
    data = load_data(config.data, config.seed)
    if not data.held_out and any(args.eval_strategy != "no" for args in planned):
        raise FvError("eval_strategy is set, and no claims are held out. Set held_out under data, or remove it.")
    lock_run_folder(config, data, planned[0].world_size)
    if final.exists():
        return final
    if not stages.keys() & {"joint", "reasoner"}:
        logger.warning("The config has no joint or reasoner stage, so this run does not train the verdict.")
    if not stages.keys() & {"joint", "ranker"}:
        logger.warning("The config has no joint or ranker stage, so this run trains neither the ranking nor the stop.")
    model = load_model(str(results[finished[-1]])) if finished else _first_model(config, data)
    for example in (*data.train, *data.held_out):
        model.reasoner.encoder.check_claim(example.claim)
    for number, name in list(enumerate(stages, 1))[len(finished) :]:
        folder = config.output_dir / name
        trainer = _trainer(model, config, stages[name], data, folder)
        trainer.train(resume_from_checkpoint=last_checkpoint(folder))
        if trainer.eval_dataset:
            trainer.log_metrics(f"{name}, held out", trainer.evaluate())
        trainer.save_state()
        _record_stages(model, config, data, list(stages.values())[:number])
        if trainer.args.should_save:
            _save(model, results.get(name, final))
            for checkpoint in folder.glob("checkpoint-*"):
                shutil.rmtree(checkpoint)
        trainer.accelerator.wait_for_everyone()
        trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
    if not stages and planned[0].should_save:
        _save(model, final)
    return final


def _first_model(config: TrainingConfig, data: Data) -> MrrFvModel:
    set_seed(config.seed)
    if config.start_from:
        saved = asdict(Settings(**load_config(config.start_from).settings or {}))
        if changes := [f"{key}={value}" for key, value in asdict(config.model).items() if saved[key] != value]:
            logger.warning("The config's `model` replaces settings of %s: %s.", config.start_from, ", ".join(changes))
        model = load_model(config.start_from, **asdict(config.model))
        earlier = model.training_record or {"base_models": [public_name(config.start_from)]}
    else:
        model = assemble(config.base, config.model)
        earlier = {"base_models": list(dict.fromkeys(map(public_name, config.base.used(config.model).values())))}
    model.training_record = {
        "format": TRAINING_FORMAT,
        "method": "mrr_fv",
        "base_models": earlier["base_models"],
        "data": earlier.get("data", []) + ([dict(record) for record in data.records] if config.stages else []),
        "teacher": load_teacher(config.teacher).name if "compressor" in config.stages else earlier.get("teacher"),
        "config": public_config(config),
    }
    return model


def _record_stages(model: MrrFvModel, config: TrainingConfig, data: Data, done: Sequence[Stage]) -> None:
    """This run's entries end the record's data. They count the claims that its stages have drawn on so far."""
    assert model.training_record is not None
    used = {id(example): example.benchmark for stage in done for example in _claims(stage, data)}
    counts = Counter(used.values())
    for record in model.training_record["data"][-len(data.records) :]:
        record["records"] = counts[record["name"]]
    model.training_record["config"] = public_config(config)


def _claims(stage: Stage, data: Data) -> list[Example]:
    return (data.train if isinstance(stage, JointStage | ReasonerStage) else _with_gold(data.train))[: stage.limit]


def _arguments(config: TrainingConfig, stage: Stage, folder: Path) -> TrainingArguments:
    try:
        arguments = TrainingArguments(
            output_dir=str(folder),
            seed=config.seed,
            remove_unused_columns=False,
            ddp_find_unused_parameters=True,
            **_DEFAULT_ARGUMENTS | config.arguments | stage.arguments,
        )
    except (ValueError, TypeError) as error:
        raise FvError(f"The training arguments cannot be used: {first_line(error)}") from None
    # DataParallel cannot split a batch of claims, and the packed BART goes round the layers that FSDP wraps.
    if arguments.n_gpu > 1:
        raise FvError("Several GPUs are visible. Start with `accelerate launch`, or set CUDA_VISIBLE_DEVICES to one.")
    if arguments.fsdp or os.environ.get("ACCELERATE_USE_FSDP") == "true":
        raise FvError("MRR-FV cannot be sharded with FSDP. Launch it with `accelerate launch --multi_gpu`.")
    return arguments


def _trainer(model: MrrFvModel, config: TrainingConfig, stage: Stage, data: Data, folder: Path) -> MrrFvTrainer:
    args = _arguments(config, stage, folder)
    if isinstance(stage, JointStage):
        _train_only(model, config, [model.retriever, *([model.reasoner] if stage.verdict_weight else [])])
        objective = JointObjective(stage, config.text_tokens)
        return MrrFvTrainer(model, args, objective, _claims(stage, data), data.held_out, stage.head_learning_rate)
    if isinstance(stage, ReasonerStage):
        _train_only(model, config, [model.reasoner])
        model.reasoner.encoder.freeze_layers(stage.frozen_layers)
        claims = _claims(stage, data)
        return MrrFvTrainer(model, args, reasoner_objective, claims, data.held_out, stage.head_learning_rate)

    examples, held_out = _claims(stage, data), _with_gold(data.held_out)
    if not examples:
        raise FvError(f"The {folder.name} stage needs claims with gold evidence, and there are none. Leave it out.")
    if isinstance(stage, RankerStage):
        _train_only(model, config, [model.ranker])
        steps, checks = (ranking_steps(claims, config.model, config.seed) for claims in (examples, held_out))
        if not steps:
            raise FvError("BM25 finds no gold sentence for any claim, so the ranker cannot learn. Check the corpus.")
        return MrrFvTrainer(model, args, ranker_objective, steps, checks)
    if not isinstance(stage, CompressorStage):
        _train_only(model, config, [model.retriever.backbone])
        return MrrFvTrainer(model, args, RetrieverObjective(config.text_tokens), examples, held_out)

    _train_only(model, config, [model.compressor])
    items = {
        folder / name: compression_items(claims, config.model)
        for name, claims in (("queries", examples), ("held_out_queries", held_out))
    }
    # A failure that is asked again may be answered, and every process and every resumption must see the same data.
    with args.main_process_first(local=False):
        if args.process_index == 0 and not last_checkpoint(folder):
            teacher = load_teacher(config.teacher)
            for path, wanted in items.items():
                ask_teacher(teacher, wanted, config.model, stage.queries, path)
    taught, checked = (stored_queries(wanted, path) for path, wanted in items.items())
    return MrrFvTrainer(model, args, CompressorObjective(stage), taught, checked)


def _with_gold(examples: Sequence[Example]) -> list[Example]:
    return [example for example in examples if example.gold]


def _train_only(model: MrrFvModel, config: TrainingConfig, parts: Sequence[Any]) -> None:
    model.requires_grad_(False)
    for part in parts:
        part.requires_grad_(True)
    if config.freeze_embeddings:
        owners: list[Any] = [model.compressor, model.retriever, model.reasoner.encoder]
        for owner in filter(None, owners):
            owner.backbone.get_input_embeddings().requires_grad_(False)


def _save(model: MrrFvModel, folder: Path) -> None:
    """The folder appears only when it is whole, since that is what marks its stage as finished."""
    if not all(weights.isfinite().all() for weights in model.parameters()):
        raise FvError(DIVERGED)
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    model.save_pretrained(partial)
    partial.replace(folder)
