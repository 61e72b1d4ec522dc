"""What a run's folder was made from, so that other settings or data never resume in it."""

import json
from dataclasses import asdict
from typing import Any

from fv_harness.errors import FvError
from fv_harness.files import read_text, write_text
from fv_harness.mrr_fv.config import STAGES, TrainingConfig
from fv_harness.mrr_fv.model.settings import Settings
from fv_harness.training.examples import Data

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
    begun = [[name, _ADDED_STAGE_KEYS.get(name, {}) | values] for name, values in record.get("stages", [])[:stages]]
    return record.get("format"), run, begun
