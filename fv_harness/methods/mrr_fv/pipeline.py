"""MRR-FV's stages: what each trains, and on what."""

import logging
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from transformers import TrainingArguments, set_seed

from fv_harness.errors import FvError
from fv_harness.methods.mrr_fv.assembly import assemble, load_config, load_model, reassemble, replaced_parts
from fv_harness.methods.mrr_fv.compressions import ScoredQueries, ask_teacher, teacher_settings
from fv_harness.methods.mrr_fv.config import (
    STAGES,
    CompressorConfig,
    JointConfig,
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
    reading_objective,
    reasoner_objective,
)
from fv_harness.methods.mrr_fv.stopping import best_bias, score_biases
from fv_harness.methods.mrr_fv.trainer import DIVERGED, MrrFvTrainer
from fv_harness.models.devices import best_device
from fv_harness.models.training_record import TrainingRecord
from fv_harness.retrieval.search import RETRIEVAL_VERSION
from fv_harness.training.basis import Basis, Content
from fv_harness.training.chains import Data, TrainingClaim, load_data
from fv_harness.training.disk import check_disk
from fv_harness.training.engine import PATIENCE, Training
from fv_harness.training.evaluation_claims import Exclusion
from fv_harness.training.journal import journal_path
from fv_harness.training.memory import Memory, check_memory
from fv_harness.training.record import inherited_data, public_config, training_record
from fv_harness.training.stage import Report, Stage
from fv_harness.training.storage import read_rows, write_rows
from fv_harness.training.teachers.base import Compression
from fv_harness.training.teachers.loading import check_teacher, load_teacher
from fv_harness.training.trainers import last_checkpoint, resume, training_arguments

logger = logging.getLogger(__name__)

# The one stage of a recipe that names none. It saves the model untrained.
_ASSEMBLE = "assemble"
_STOP = "stop"


def plan(config: TrainingConfig, exclusion: Exclusion | None = None) -> Training:
    """The run that the recipe calls for. Each stage leaves a whole model, from which the next goes on."""
    folder, names = config.output_dir.expanduser(), list(config.stages) or [_ASSEMBLE]
    planned = [_arguments(config, name, folder) for name in names]
    data = load_data(config.data, config.seed, exclusion, set_aside=config.stop.claims if config.stop else 0)
    if not data.held_out and any(args.eval_strategy != "no" for args in planned):
        raise FvError("eval_strategy is set, and no claims are held out. Set held_out under data, or remove it.")
    for each in config.stages.values():
        _claims(each, data)
    if not {"reading", "joint", "reasoner"} & set(names):
        logger.warning("The recipe has no joint or reasoner stage, so this run does not train the verdict.")
    if "joint" not in names and not (config.retriever and config.retriever.negatives):
        logger.warning("The recipe has no joint stage, so this run trains neither the ranking nor the stop.")
    if config.stop:
        if not _with_gold(data.set_aside):
            raise FvError(
                "No claims with gold evidence can be set aside for stop, as they are too few or share their pages. "
                "Set stop=null."
            )
        names.append(_STOP)
    stages: list[Stage] = []
    for name in names:
        is_last = name == names[-1]
        stage = Stage(
            name,
            partial(_fit_stop if name == _STOP else _run_stage, config, data),
            stages[-1:],
            folder / "model" if is_last else folder / name / "model",
            folder=folder,
            settings=partial(_settings, config, data, name, first=not stages),
            holds_weights=True,
            distributed=name != _STOP,
            rivals=[each for each in (*STAGES, _ASSEMBLE) if is_last and each != name],
        )
        if stages:
            stages[-1].successor = stage
        stages.append(stage)
    return Training(folder, stages, folder / "model", partial(_check_needs, config, data))


def _settings(config: TrainingConfig, data: Data, name: str, *, first: bool) -> Basis:
    section = config.stages.get(name, StageConfig())
    basis = data.basis | {key: getattr(config, key) for key in ("model", "freeze_embeddings", "dropout", "text_tokens")}
    basis[name] = replace(section, arguments=config.arguments | section.arguments)
    if first:
        basis["start_from"] = config.start_from and Content.of_model(config.start_from)
        basis["base"] = {part: Content.of_model(model) for part, model in config.base.used(config.model).items()}
    return basis | (teacher_settings(config) if name == "compressor" else {})


def _check_needs(config: TrainingConfig, data: Data, due: Collection[str]) -> Iterator[str]:
    yield data.summary()
    model, _ = _first_model(config, data)
    parts = [config.start_from] if config.start_from else dict.fromkeys(config.base.used(config.model).values())
    yield f"Model: {', '.join(parts)}, {model.num_parameters():,} weights"
    if "compressor" in due:
        trial = Compression("Oaks bear cones.", ("Oaks bear acorns.",))
        yield check_teacher(config.teacher, lambda teacher: teacher.score_queries([trial], [["oak cones"]]))
    # A model for each stage, and two checkpoints, in which Adam's state is at most twice the weights.
    yield check_disk(config.output_dir, model.get_memory_footprint() * (len(due) + 2 * 3))
    yield from _check_memory(config, model, due)


def _check_memory(config: TrainingConfig, model: MrrFvModel, stages: Collection[str]) -> Iterator[str]:
    """Counts the weights, their gradients and Adam's state, but no activations. It changes which weights train."""
    # DDP keeps a second copy of the gradients.
    copies, weights, needs = 3 + (int(os.environ.get("WORLD_SIZE", "1")) > 1), model.get_memory_footprint(), {}
    for name in (name for name in stages if name in config.stages):
        _choose_weights(model, config, config.stages[name])
        state = copies * sum(each.nbytes for each in model.parameters() if each.requires_grad)
        needs[name] = Memory(weights + state, weights if torch.cuda.is_available() else weights + state)
    return check_memory(needs, "Freeze more layers with frozen_layers, or use smaller models.")


def _run_stage(config: TrainingConfig, data: Data, stage: Stage, target: Path) -> Report:
    args, report = _arguments(config, stage.name, stage.checkpoints), Report()
    if stage.inputs:
        model = load_model(str(stage.inputs[0].output))
        record = TrainingRecord.model_validate(model.training_record)
    else:
        model, record = _first_model(config, data)
    if stage.name != _ASSEMBLE:
        remaining = list(config.stages)[list(config.stages).index(stage.name) :]
        for line in _check_memory(config, model, remaining):
            logger.info("%s", line)
        trainer = _trainer(model, config, stage.name, data, args)
        trainer.dropout = config.dropout
        resume(trainer)
        if trainer.eval_dataset:
            report["held_out"] = trainer.evaluate()
        report |= {"steps": trainer.state.global_step, "log": trainer.state.log_history}
        record = _after_stage(record, config, data, stage.name)
    if args.should_save:
        if not all(weights.isfinite().all() for weights in model.parameters()):
            raise FvError(DIVERGED)
        model.training_record = record.model_dump(mode="json")
        model.save_pretrained(target)
    return report


def _fit_stop(config: TrainingConfig, data: Data, stage: Stage, target: Path) -> Report:
    source = str(stage.inputs[0].output)
    model = load_model(source).to("cpu" if config.arguments.get("use_cpu") else best_device())
    scores = score_biases(model, data.set_aside, journal_path(stage.folder, stage.name), stage.basis())
    model = load_model(source, stop_bias=(bias := best_bias(scores)))
    record = _after_stage(TrainingRecord.model_validate(model.training_record), config, data, stage.name)
    model.training_record = record.model_dump(mode="json")
    model.save_pretrained(target)
    log = [{"stop_bias": each} | own for each, own in scores.items()]
    return {"claims": len(data.set_aside), "stop_bias": bias} | scores[bias] | {"log": log}


def _first_model(config: TrainingConfig, data: Data) -> tuple[MrrFvModel, TrainingRecord]:
    """The model before this run has trained it, and what it has learned from so far."""
    set_seed(config.seed)
    parts, earlier = config.base.used(config.model), training_record("mrr_fv", config, [], [])
    if config.start_from:
        saved = Settings(**load_config(config.start_from).settings or {})
        wanted = replace(config.model, stop_bias=saved.stop_bias)
        if changes := [f"{key}={value}" for key, value in asdict(wanted).items() if getattr(saved, key) != value]:
            logger.warning("The recipe's `model` replaces settings of %s: %s.", config.start_from, ", ".join(changes))
        settings = config.model if config.stop or config.model.stop_bias else wanted
        model = reassemble(config.start_from, saved, config.base, settings)
        parts = {part: name for part, name in parts.items() if part in replaced_parts(saved, config.model)}
        earlier.base_models = [config.start_from]
        if model.training_record:
            earlier = TrainingRecord.model_validate(model.training_record)
    else:
        model = assemble(config.base, config.model)
    for example in (*data.train, *data.held_out, *data.set_aside):
        model.reasoner.encoder.check_claim(example.claim)
    record = training_record(
        "mrr_fv",
        config,
        [*earlier.base_models, *parts.values()],
        [*earlier.data, *inherited_data(parts.values()), *(data.entries([]) if config.stages or config.stop else [])],
        teacher=load_teacher(config.teacher).name if "compressor" in config.stages else earlier.teacher,
        retrieval_version=earlier.retrieval_version or RETRIEVAL_VERSION,
    )
    return model, record


def _after_stage(record: TrainingRecord, config: TrainingConfig, data: Data, name: str) -> TrainingRecord:
    """This run's entries end the record's data. They hold the claims that its stages have drawn on so far."""
    drawn = {each: _claims(stage, data) for each, stage in config.stages.items()} | {_STOP: data.set_aside}
    entries = data.entries(chain.from_iterable(list(drawn.values())[: list(drawn).index(name) + 1]))
    earlier, own = record.data[: -len(entries)], record.data[-len(entries) :]
    # Stages that ran before there were hashes may have had other claims, as they left none out.
    earlier += [entry for entry in own if entry.claims is None]
    changes = {"data": earlier + entries, "config": public_config(config), "retrieval_version": RETRIEVAL_VERSION}
    return record.model_copy(update=changes)


def _claims(stage: StageConfig, data: Data) -> list[TrainingClaim]:
    claims = data.train if isinstance(stage, JointConfig | ReasonerConfig) else _with_gold(data.train)
    if stage.skip and stage.skip >= len(claims):
        raise FvError(f"skip is {stage.skip:,}, and its stage has only {len(claims):,} claims. Lower it.")
    return claims[stage.skip :][: stage.limit]


def _arguments(config: TrainingConfig, name: str, checkpoints: Path) -> Any:
    ours = {
        "output_dir": str(checkpoints),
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


def _trainer(model: MrrFvModel, config: TrainingConfig, name: str, data: Data, args: Any) -> MrrFvTrainer:
    stage = config.stages[name]
    _choose_weights(model, config, stage)
    if isinstance(stage, JointConfig):
        objective = JointObjective(stage, config.text_tokens)
        return MrrFvTrainer(model, args, objective, _claims(stage, data), data.held_out, stage.head_learning_rate)
    if isinstance(stage, ReasonerConfig):
        verdict = reading_objective if name == "reading" else reasoner_objective
        return MrrFvTrainer(model, args, verdict, _claims(stage, data), data.held_out, stage.head_learning_rate)

    examples, held_out = _claims(stage, data), _with_gold(data.held_out)
    if not examples:
        raise FvError(f"The {name} stage needs claims with gold evidence, and there are none. Leave it out.")
    if isinstance(stage, RetrieverConfig):
        warm_up = RetrieverObjective(stage.negatives, config.text_tokens)
        rates = stage.head_learning_rate, stage.factor_learning_rate
        return MrrFvTrainer(model, args, warm_up, examples, held_out, *rates)

    assert isinstance(stage, CompressorConfig)
    # A failure that is asked again may be answered, and every process and every resumption must see the same data.
    answers = Path(args.output_dir, "queries.jsonl")
    with args.main_process_first(local=False):
        if args.process_index == 0 and not (answers.exists() and last_checkpoint(answers.parent)):
            write_rows(answers, ({"rows": rows} for rows in ask_teacher(config, examples, held_out)))
    taught, checked = (group["rows"] for group in read_rows(answers, dict[str, list[ScoredQueries]]))
    if not taught:
        raise FvError("The teacher wrote no usable query. Check the teacher.")
    return MrrFvTrainer(model, args, CompressorObjective(stage), taught, checked)


def _with_gold(examples: Sequence[TrainingClaim]) -> list[TrainingClaim]:
    return [example for example in examples if example.gold]


def _choose_weights(model: MrrFvModel, config: TrainingConfig, stage: StageConfig) -> None:
    if isinstance(stage, JointConfig):
        _train_only(model, config, [model.retriever, *([model.reasoner] if stage.verdict_weight else [])])
        model.reasoner.encoder.freeze_layers(stage.frozen_layers if stage.verdict_weight else 0)
    elif isinstance(stage, ReasonerConfig):
        _train_only(model, config, [model.reasoner])
        model.reasoner.encoder.freeze_layers(stage.frozen_layers)
    elif isinstance(stage, RetrieverConfig):
        _train_only(model, config, [model.retriever if stage.negatives else model.retriever.backbone])
    else:
        _train_only(model, config, [model.compressor])


def _train_only(model: MrrFvModel, config: TrainingConfig, parts: Sequence[Any]) -> None:
    model.requires_grad_(False)
    for part in parts:
        part.requires_grad_(True)
    if config.freeze_embeddings:
        owners: list[Any] = [model.compressor, model.retriever, model.reasoner.encoder]
        for owner in filter(None, owners):
            owner.backbone.get_input_embeddings().requires_grad_(False)
