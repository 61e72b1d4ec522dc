"""A dry run's checks that serve both methods. Each gives a line to print, or raises."""

import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from fv_harness.errors import FvError
from fv_harness.training.failures import Failure
from fv_harness.training.teachers.base import Teacher
from fv_harness.training.teachers.config import TeacherConfig
from fv_harness.training.teachers.loading import load_teacher


def check_teacher(config: TeacherConfig, ask: Callable[[Teacher], Sequence[object]]) -> str:
    """Asks one question, past the cache, which would hide a server that is down."""
    with tempfile.TemporaryDirectory() as empty:
        teacher = load_teacher(replace(config, cache=Path(empty)))
        (answer,) = ask(teacher)
    if isinstance(answer, Failure):
        raise FvError(f"The teacher {teacher.name} failed on a trial question ({answer.reason}). Check its settings.")
    return f"Teacher: {teacher.name} answers"


def check_disk(folder: Path, needed: int) -> str:
    """Whether `needed` bytes can be written in a folder, which need not exist yet."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise FvError(f"Cannot write in {existing}. Choose another folder for the output.")
    free = shutil.disk_usage(existing).free
    sizes = f"about {needed / 1e9:.1f} GB in {folder}, where {free / 1e9:.1f} GB are free"
    if needed > free:
        raise FvError(f"The run needs {sizes}. Make room, or choose another folder for the output.")
    return f"Disk: {sizes}"
