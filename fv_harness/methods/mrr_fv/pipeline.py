"""MRR-FV's stages: what each trains, and on what."""

import logging
import os
import shutil
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from transformers import TrainingArguments, set_seed

from fv_harness.errors import FvError
from fv_harness.methods.mrr_fv.assembly import assemble, load_config, load_model, reassemble, replaced_parts
from fv_harness.methods.mrr_fv.compressions import ask_teacher, compression_items, stored_queries
from fv_harness.methods.mrr_fv.config import (
    CompressorConfig,
    JointConfig,
    RankerConfig,
    ReasonerConfig,
    RetrieverConfig,
    StageConfig,
    TrainingConfig,
)
from fv_harness.methods.mrr_fv.model.modeling import MrrFvModel
from fv_harness.methods.mrr_fv.model.settings import Settings
from fv_harness.methods.mrr_fv.objectives import (
    CompressorObjective,
    JointObjective,
    RetrieverObjective,
    ranker_objective,
    ranker_steps,
    reading_objective,
    reasoner_objective,
)
from fv_harness.methods.mrr_fv.run_folder import check_run_folder, lock_run_folder
from fv_harness.methods.mrr_fv.trainer import DIVERGED, MrrFvTrainer
from fv_harness.retrieval.search import RETRIEVAL_VERSION
from fv_harness.training.checks import check_disk, check_teacher
from fv_harness.training.engine import PATIENCE, Training
from fv_harness.training.labelled_claims import Data, TrainingClaim, load_data
from fv_harness.training.record import training_record
from fv_harness.training.stage import Stage
from fv_harness.training.storage import atomic_folder
from fv_harness.training.teachers.base import Compression
from fv_harness.training.teachers.loading import load_teacher
from fv_harness.training.trainers import last_checkpoint, resume, training_arguments

logger = logging.getLogger(__name__)

# The one stage of a config that names none. It saves the model untrained.
_ASSEMBLE = "assemble"


def plan(config: TrainingConfig) -> Training:
    """The run that the config calls for. Each stage leaves a whole model, from which the next goes on."""
    folder, names = config.output_dir, list(config.stages)
    planned = [_arguments(config, name) for name in names or [_ASSEMBLE]]
    data = load_data(config.data, config.seed)
    if not data.held_out and any(args.eval_strategy != "no" for args in planned):
        raise FvError("eval_strategy is set, and no claims are held out. Set held_out under data, or remove it.")
    for each in config.stages.values():
        _claims(each, data)
    check_run_folder(config, data, planned[0].world_size)
    if not {"reading", "joint", "reasoner"} & set(names):
        logger.warning("The config has no joint or reasoner stage, so this run does not train the verdict.")
    if not {"joint", "ranker"} & set(names) and not (config.retriever and config.retriever.negatives):
        logger.warning("The config has no joint or ranker stage, so this run trains neither the ranking nor the stop.")
    models = [*(folder / name / "model" for name in names[:-1]), folder / "model"]
    work, stages = partial(_run_stage, config, data), list[Stage]()
    for n, name in enumerate(names or [_ASSEMBLE]):
        stages.append(Stage(name, work, stages[-1:], models[n], distributed=True, superseded_by=models[n + 1 :]))
    return Training(folder, stages, models[-1], partial(_check_needs, config, data))


def _check_needs(config: TrainingConfig, data: Data, due: Collection[str]) -> Iterator[str]:
    yield f"Data: {len(data.train):,} claims of {', '.join(config.data)}, and {len(data.held_out):,} held out"
    model = _first_model(config, data)
    for stage in config.stages.values():
        if isinstance(stage, JointConfig | ReasonerConfig):
            model.reasoner.encoder.freeze_layers(stage.frozen_layers)
    parts = [config.start_from] if config.start_from else dict.fromkeys(config.base.used(config.model).values())
    yield f"Model: {', '.join(parts)}, {model.num_parameters():,} weights"
    if "compressor" in due:
        trial = Compression("Oaks bear cones.", ("Oaks bear acorns.",))
        yield check_teacher(config.teacher, lambda teacher: teacher.score_queries([trial], [["oak cones"]]))
    # A model for each stage, and two checkpoints, in which Adam's state is at most twice the weights.
    yield check_disk(config.output_dir, model.get_memory_footprint() * (len(due) + 2 * 3))


def _run_stage(config: TrainingConfig, data: Data, stage: Stage) -> None:
    args = _arguments(config, stage.name)
    if args.should_save:
        lock_run_folder(config, data, args.world_size)
    model = load_model(str(stage.inputs[0].output)) if stage.inputs else _first_model(config, data)
    if stage.name != _ASSEMBLE:
        trainer = _trainer(model, config, config.stages[stage.name], data, args)
        trainer.dropout = config.dropout
        resume(trainer)
        if trainer.eval_dataset:
            trainer.log_metrics(f"{stage.name}, held out", trainer.evaluate())
        trainer.save_state()
        _record_stage(model, config, data, stage.name)
    if args.should_save:
        if not all(weights.isfinite().all() for weights in model.parameters()):
            raise FvError(DIVERGED)
        with atomic_folder(stage.output) as folder:
            model.save_pretrained(folder)
        for checkpoint in Path(args.output_dir).glob("checkpoint-*"):
            shutil.rmtree(checkpoint)


def _first_model(config: TrainingConfig, data: Data) -> MrrFvModel:
    set_seed(config.seed)
    if config.start_from:
        saved = Settings(**load_config(config.start_from).settings or {})
        if changes := [f"{key}={value}" for key, value in asdict(config.model).items() if getattr(saved, key) != value]:
            logger.warning("The config's `model` replaces settings of %s: %s.", config.start_from, ", ".join(changes))
        model = reassemble(config.start_from, saved, config.base, config.model)
        earlier = model.training_record or {"base_models": [config.start_from]}
        new = [
            name for part, name in config.base.used(config.model).items() if part in replaced_parts(saved, config.model)
        ]
        earlier = earlier | {"base_models": [*earlier["base_models"], *new]}
    else:
        model = assemble(config.base, config.model)
        earlier = {"base_models": config.base.used(config.model).values(), "retrieval_version": RETRIEVAL_VERSION}
    for example in (*data.train, *data.held_out):
        model.reasoner.encoder.check_claim(example.claim)
    entries = earlier.get("data", []) + ([dict(record) for record in data.records] if config.stages else [])
    teacher = load_teacher(config.teacher).name if "compressor" in config.stages else earlier.get("teacher")
    model.training_record = training_record("mrr_fv", config, earlier["base_models"], entries, teacher)
    model.training_record["retrieval_version"] = earlier.get("retrieval_version", 1)
    return model


def _record_stage(model: MrrFvModel, config: TrainingConfig, data: Data, name: str) -> None:
    """This run's entries end the record's data. They count the claims that its stages have drawn on so far."""
    record = model.training_record
    assert record is not None
    done = list(config.stages.values())[: list(config.stages).index(name) + 1]
    counts = Counter({id(example): example.benchmark for stage in done for example in _claims(stage, data)}.values())
    for entry in record["data"][-len(data.records) :]:
        entry["records"] = counts[entry["name"]]
    model.training_record = training_record("mrr_fv", config, record["base_models"], record["data"], record["teacher"])
    model.training_record["retrieval_version"] = RETRIEVAL_VERSION


def _claims(stage: StageConfig, data: Data) -> list[TrainingClaim]:
    claims = data.train if isinstance(stage, JointConfig | ReasonerConfig) else _with_gold(data.train)
    if stage.skip and stage.skip >= len(claims):
        raise FvError(f"skip is {stage.skip:,}, and its stage has only {len(claims):,} claims. Lower it.")
    return claims[stage.skip :][: stage.limit]


def _arguments(config: TrainingConfig, name: str) -> Any:
    ours = {
        "output_dir": str(config.output_dir / name),
        "seed": config.seed,
        "remove_unused_columns": False,
        "dataloader_pin_memory": False,
        "ddp_find_unused_parameters": True,
        "ddp_timeout": int(PATIENCE.total_seconds()),
    }
    given = config.arguments | config.stages.get(name, StageConfig()).arguments
    arguments = training_arguments(TrainingArguments, name, ours | given)
    # The packed BART goes round the layers that FSDP wraps.
    if arguments.fsdp or os.environ.get("ACCELERATE_USE_FSDP") == "true":
        raise FvError("MRR-FV cannot be sharded with FSDP. Launch it with `accelerate launch --multi_gpu`.")
    return arguments


def _trainer(model: MrrFvModel, config: TrainingConfig, stage: StageConfig, data: Data, args: Any) -> MrrFvTrainer:
    folder = Path(args.output_dir)
    if isinstance(stage, JointConfig):
        _train_only(model, config, [model.retriever, *([model.reasoner] if stage.verdict_weight else [])])
        model.reasoner.encoder.freeze_layers(stage.frozen_layers if stage.verdict_weight else 0)
        objective = JointObjective(stage, config.text_tokens)
        return MrrFvTrainer(model, args, objective, _claims(stage, data), data.held_out, stage.head_learning_rate)
    if isinstance(stage, ReasonerConfig):
        _train_only(model, config, [model.reasoner])
        model.reasoner.encoder.freeze_layers(stage.frozen_layers)
        verdict = reading_objective if stage is config.reading else reasoner_objective
        return MrrFvTrainer(model, args, verdict, _claims(stage, data), data.held_out, stage.head_learning_rate)

    examples, held_out = _claims(stage, data), _with_gold(data.held_out)
    if not examples:
        raise FvError(f"The {folder.name} stage needs claims with gold evidence, and there are none. Leave it out.")
    if isinstance(stage, RankerConfig):
        _train_only(model, config, [model.ranker])
        steps, checks = (ranker_steps(claims, config.model, config.seed) for claims in (examples, held_out))
        if not steps:
            raise FvError("BM25 finds no gold sentence for any claim, so the ranker cannot learn. Check the corpus.")
        return MrrFvTrainer(model, args, ranker_objective, steps, checks)
    if isinstance(stage, RetrieverConfig):
        _train_only(model, config, [model.retriever if stage.negatives else model.retriever.backbone])
        warm_up = RetrieverObjective(stage.negatives, config.text_tokens)
        rates = stage.head_learning_rate, stage.factor_learning_rate
        return MrrFvTrainer(model, args, warm_up, examples, held_out, *rates)

    assert isinstance(stage, CompressorConfig)
    _train_only(model, config, [model.compressor])
    items = {
        folder / name: compression_items(claims, config.model)
        for name, claims in (("queries", examples), ("held_out_queries", held_out))
    }
    # A failure that is asked again may be answered, and every process and every resumption must see the same data.
    with args.main_process_first(local=False):
        if args.process_index == 0 and not last_checkpoint(folder):
            ask_teacher(config, items, stage.queries)
    taught, checked = (stored_queries(wanted, path) for path, wanted in items.items())
    if not taught:
        raise FvError("The teacher wrote no usable query. Check the teacher.")
    return MrrFvTrainer(model, args, CompressorObjective(stage), taught, checked)


def _with_gold(examples: Sequence[TrainingClaim]) -> list[TrainingClaim]:
    return [example for example in examples if example.gold]


def _train_only(model: MrrFvModel, config: TrainingConfig, parts: Sequence[Any]) -> None:
    model.requires_grad_(False)
    for part in parts:
        part.requires_grad_(True)
    if config.freeze_embeddings:
        owners: list[Any] = [model.compressor, model.retriever, model.reasoner.encoder]
        for owner in filter(None, owners):
            owner.backbone.get_input_embeddings().requires_grad_(False)
