"""Setting up and resuming a `transformers.Trainer`, or one of TRL's."""

import json
from collections.abc import Collection
from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from transformers import ProgressCallback

from fv_harness.errors import FvError
from fv_harness.models.devices import best_device, has_bfloat16

_TYPES: dict[Any, str] = {float: "a number", int: "a whole number", bool: "true or false"}


def check_arguments(section: str, arguments: dict[str, Any], kind: Any, reserved: Collection[str]) -> None:
    """Refuses a misspelt argument of the dataclass `kind`, and gives each its type, as `kind` checks none."""
    types: dict[str, Any] = {each.name: each.type for each in fields(kind) if each.init and each.name not in reserved}
    for key, value in arguments.items():
        if key not in types:
            raise FvError(
                f"{section} cannot set {key}: {kind.__name__} lacks it or we set it. Remove it or correct its spelling."
            )
        if (key, value) != ("bf16", "auto") and types[key] in _TYPES and type(value) not in (types[key], int):
            try:
                arguments[key] = TypeAdapter(types[key]).validate_python(value)
            except ValidationError:
                raise FvError(f"{section}.{key} is {value!r}. It must be {_TYPES[types[key]]}.") from None


def training_arguments(kind: Any, stage: str, values: dict[str, Any]) -> Any:
    """An instance of `kind`, which is `TrainingArguments` or a subclass. `bf16` may also be `auto`."""
    if values.get("bf16") == "auto":
        values = values | {"bf16": has_bfloat16("cpu" if values.get("use_cpu") else best_device())}
    try:
        arguments = kind(**{"save_total_limit": 2, "report_to": "none"} | values)
    except (TypeError, ValueError) as error:
        raise FvError(f"{stage}: the training arguments cannot be used: {' '.join(str(error).split())}") from None
    # Trainer would use DataParallel, which multiplies the batch size unasked and cannot split a batch of claims.
    if arguments.n_gpu > 1:
        raise FvError("Several GPUs are visible. Start with `accelerate launch`, or set CUDA_VISIBLE_DEVICES to one.")
    return arguments


def last_checkpoint(folder: Path) -> Path | None:
    """The latest checkpoint that was written to its end, which is its `trainer_state.json`.

    One at the last step is passed over, since Trainer takes a step whenever it resumes.
    """
    for path in sorted(folder.glob("checkpoint-*"), key=lambda path: -int(path.name.rpartition("-")[2])):
        try:
            state = json.loads((path / "trainer_state.json").read_text(encoding="utf-8"))
        except (OSError, ValueError):
            continue
        if state["global_step"] < state["max_steps"]:
            return path
    return None


def resume(trainer: Any) -> Path | None:
    """Trains from the last checkpoint, which it returns, or else from the start."""
    checkpoint = last_checkpoint(Path(trainer.args.output_dir))
    try:
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    except BaseException:
        # Closes the progress bar, which would otherwise be drawn around an error's line.
        trainer.remove_callback(ProgressCallback)
        raise
    return checkpoint
