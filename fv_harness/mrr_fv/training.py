"""A whole training run: its stages in order, resumed from wherever it last stopped."""

import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from transformers import TrainingArguments, set_seed

from fv_harness.errors import FvError
from fv_harness.files import read_text, write_text
from fv_harness.mrr_fv.assembly import assemble, load_model
from fv_harness.mrr_fv.compressions import ask_teacher, compression_items, stored_queries
from fv_harness.mrr_fv.config import CompressorStage, JointStage, Stage, TrainingConfig
from fv_harness.mrr_fv.data import Data, Example, load_data
from fv_harness.mrr_fv.model.modeling import MrrFvModel
from fv_harness.mrr_fv.objectives import CompressorObjective, JointObjective, RetrieverObjective
from fv_harness.mrr_fv.trainer import MrrFvTrainer, last_checkpoint
from fv_harness.teachers.loading import load_teacher
from fv_harness.teachers.pretrained import public_name

# The timeout is a day, since processes wait for the one that asks the teacher or indexes Wikipedia.
_DEFAULT_ARGUMENTS = {"dataloader_pin_memory": False, "save_total_limit": 2, "report_to": "none", "ddp_timeout": 86_400}
# Where the teacher is reached and how patiently may change when a run is resumed.
_TEACHER_IDENTITY = ("embedder", "nli", "temperature", "max_tokens")


def train(config: TrainingConfig) -> Path:
    """Runs what is left of the run, and returns the model's folder. Each earlier stage leaves a model too."""
    final, stages = config.output_dir / "model", config.stages
    results = {name: config.output_dir / name / "model" for name in list(stages)[:-1]}
    finished = [name for name, folder in results.items() if folder.exists()]
    _claim_folder(config)
    if final.exists():
        return final
    for stage in stages.values():
        _arguments(config, stage, config.output_dir)
    data = load_data(config.data, config.seed)
    model = load_model(str(results[finished[-1]])) if finished else _first_model(config, data)
    for example in (*data.train, *data.held_out):
        model.reasoner.encoder.check_claim(example.claim)
    for name in list(stages)[len(finished) :]:
        folder = config.output_dir / name
        trainer = _trainer(model, config, stages[name], data, folder)
        trainer.train(resume_from_checkpoint=last_checkpoint(folder))
        if trainer.eval_dataset:
            trainer.log_metrics(f"{name}, held out", trainer.evaluate())
        trainer.save_state()
        if trainer.args.should_save:
            _save(model, results.get(name, final))
            for checkpoint in folder.glob("checkpoint-*"):
                shutil.rmtree(checkpoint)
        trainer.accelerator.wait_for_everyone()
        trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
    if not stages and _arguments(config, Stage(), final).should_save:
        _save(model, final)
    return final


def _claim_folder(config: TrainingConfig) -> None:
    """Refuses to go on with a run that was started with another config, unless it has made nothing yet."""
    path, described = config.output_dir / "run.json", {"format": 1, "config": _describe(config)}
    made = [*config.output_dir.glob("model"), *config.output_dir.glob("*/*")]
    if made and (not path.exists() or json.loads(read_text(path)) != described):
        raise FvError(f"{config.output_dir} holds a run with another config. Choose another output_dir, or remove it.")
    write_text(path, json.dumps(described, indent=2))


def _describe(config: TrainingConfig) -> dict[str, Any]:
    """The config as JSON values, without paths or addresses."""
    values, endpoint = asdict(config), config.teacher.endpoint
    del values["output_dir"]
    values["teacher"] = {key: values["teacher"][key] for key in _TEACHER_IDENTITY}
    values["teacher"]["endpoint"] = endpoint and endpoint.model

    def public(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: public(item) for key, item in value.items()}
        if isinstance(value, Path):
            return value.name
        return public_name(value) if isinstance(value, str) and "/" in value else value

    return dict(json.loads(json.dumps(public(values), default=str)))


def _first_model(config: TrainingConfig, data: Data) -> MrrFvModel:
    set_seed(config.seed)
    if config.start_from:
        model = load_model(config.start_from, **asdict(config.model))
        earlier = model.training_record or {"base_models": [public_name(config.start_from)]}
    else:
        model = assemble(config.base, config.model)
        earlier = {"base_models": list(dict.fromkeys(map(public_name, config.base.used(config.model).values())))}
    seen = earlier.get("data", [])
    model.training_record = {
        "format": 1,
        "method": "mrr_fv",
        "base_models": earlier["base_models"],
        "data": seen + [record for record in data.records if config.stages and record not in seen],
        "teacher": load_teacher(config.teacher).name if "compressor" in config.stages else earlier.get("teacher"),
        "config": _describe(config),
    }
    return model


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
        raise FvError(f"The training arguments cannot be used: {str(error).splitlines()[0]}") from None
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
        return MrrFvTrainer(model, args, objective, data.train[: stage.limit], data.held_out, stage.head_learning_rate)

    examples, held_out = _with_gold(data.train)[: stage.limit], _with_gold(data.held_out)
    if not examples:
        raise FvError(f"The {folder.name} stage needs claims with gold evidence, and there are none. Leave it out.")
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
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    model.save_pretrained(partial)
    partial.replace(folder)
