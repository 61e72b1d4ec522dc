"""What a run's folder was made from, so that other settings or data never resume in it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fv_harness._util.files import read_text, write_text
from fv_harness.errors import FvError
from fv_harness.methods.mrr_fv.config import STAGES, TrainingConfig
from fv_harness.methods.mrr_fv.model.settings import Settings
from fv_harness.training.labelled_claims import Data
from fv_harness.training.storage import content_hash

_FORMAT = 1
# Where the teacher is reached and how patiently may change when a run is resumed.
_TEACHER_IDENTITY = ("embedder", "nli", "temperature", "max_tokens")
_ADDED_STAGE_KEYS: dict[str, dict[str, Any]] = {
    "retriever": {"negatives": 0, "head_learning_rate": None, "factor_learning_rate": None},
    "joint": {"frozen_layers": 0},
}


def lock_run_folder(config: TrainingConfig, data: Data, processes: int) -> None:
    """Records what the folder's work rests on."""
    write_text(config.output_dir / "run.json", json.dumps(check_run_folder(config, data, processes), indent=2))


def check_run_folder(config: TrainingConfig, data: Data, processes: int) -> dict[str, Any]:
    """The run's record. Refuses a change to any of it, except to a stage that has saved nothing."""
    values, endpoint = asdict(config), config.teacher.endpoint
    folder = values.pop("output_dir")
    del values["max_failures"]
    values["teacher"] = {key: values["teacher"][key] for key in _TEACHER_IDENTITY}
    values["teacher"]["endpoint"] = endpoint and endpoint.model
    stages = {name: values.pop(name) for name in STAGES}
    arguments = values.pop("arguments")
    # Data is known by its content, so it may move.
    values["data"] = [
        [name, each.held_out, data.fingerprints[name], *([each.limit] if each.limit else [])]
        for name, each in config.data.items()
    ]
    now: dict[str, Any] = {"format": _FORMAT, "run": values, "processes": processes}
    if config.start_from and (weights := content_hash(Path(config.start_from).expanduser())):
        now["started_from"] = weights
    now["stages"] = [
        [name, stages[name] | {"arguments": arguments | stages[name]["arguments"]}] for name in config.stages
    ]
    now, path = dict(json.loads(json.dumps(now))), folder / "run.json"
    begun = [name for name in stages if any(folder.glob(f"{name}/*"))]
    if begun or (folder / "model").exists():
        before = json.loads(read_text(path)) if path.exists() else {}
        count = None if (folder / "model").exists() else len(begun)
        if _basis(before, count) != _basis(now, count):
            raise FvError(
                f"{folder} holds a run with another config or other data. Choose another output_dir, "
                "where start_from can go on from any model in this one, or remove it."
            )
        if (earlier := before.get("started_from")) and now.setdefault("started_from", earlier) != earlier:
            raise FvError(
                f"{folder} holds a run from other weights than {config.start_from} has now. "
                "Choose another output_dir, or remove it."
            )
        if before["processes"] != processes and any(folder.glob("*/checkpoint-*")):
            raise FvError(
                f"{folder} holds checkpoints of {before['processes']} processes, and this run has {processes}. "
                "Resume with the same number, or remove the checkpoints to begin their stage again."
            )
    return now


def _basis(record: dict[str, Any], stages: int | None) -> object:
    run = record.get("run", {})
    # A setting that the record lacks is newer than the record, and its default is what the run did.
    run = {"dropout": True} | run | {"model": asdict(Settings()) | run.get("model", {})}
    begun = [[name, _stage_basis(name, values)] for name, values in record.get("stages", [])[:stages]]
    return record.get("format"), run, begun


def _stage_basis(name: str, values: dict[str, Any]) -> object:
    arguments = values["arguments"]
    # Under `auto` the processor chooses, so it may go on from a run that named no precision.
    precision = {"bf16": arguments.get("bf16") not in (None, False, "auto")}
    return {"skip": 0} | _ADDED_STAGE_KEYS.get(name, {}) | values | {"arguments": arguments | precision}
