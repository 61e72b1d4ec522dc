"""What a run's folder was made from, so that other settings or data never resume in it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fv_harness.errors import FvError
from fv_harness.files import read_text, write_text
from fv_harness.mrr_fv.config import STAGES, TrainingConfig
from fv_harness.mrr_fv.data import Data
from fv_harness.mrr_fv.model.settings import Settings
from fv_harness.pretrained import public_name

_FORMAT = 1
# Where the teacher is reached and how patiently may change when a run is resumed.
_TEACHER_IDENTITY = ("embedder", "nli", "temperature", "max_tokens")


def lock_run_folder(config: TrainingConfig, data: Data, processes: int) -> None:
    """Refuses a change to anything that the folder's work rests on. A stage that has saved nothing may change."""
    folder, values = config.output_dir, _values(config)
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
    now, path = json.loads(json.dumps(now)), folder / "run.json"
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
    write_text(path, json.dumps(now, indent=2))


def _basis(record: dict[str, Any], stages: int | None) -> object:
    run = record.get("run", {})
    # A setting that the record lacks is newer than the record, and its default is what the run did.
    run = run | {"model": asdict(Settings()) | run.get("model", {})}
    return record.get("format"), run, record.get("stages", [])[:stages]


def _values(config: TrainingConfig) -> dict[str, Any]:
    values, endpoint = asdict(config), config.teacher.endpoint
    del values["output_dir"]
    values["teacher"] = {key: values["teacher"][key] for key in _TEACHER_IDENTITY}
    values["teacher"]["endpoint"] = endpoint and endpoint.model
    return values


def public_config(config: TrainingConfig) -> dict[str, Any]:
    """The config as JSON values, without paths or addresses."""

    def public(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: public(item) for key, item in value.items()}
        if isinstance(value, Path):
            return value.name
        return public_name(value) if isinstance(value, str) and "/" in value else value

    return dict(json.loads(json.dumps(public(_values(config)), default=str)))
