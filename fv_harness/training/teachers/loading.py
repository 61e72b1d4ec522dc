"""Builds the teacher that a config names, importing only what that one needs."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from fv_harness.errors import Failure, FvError
from fv_harness.training.teachers.base import Teacher
from fv_harness.training.teachers.config import TeacherConfig


def load_teacher(config: TeacherConfig) -> Teacher:
    """The teacher of `config`. Nothing is loaded or called until it is first asked."""
    if config.endpoint is None:
        from fv_harness.training.teachers.local import LocalTeacher

        return LocalTeacher(config)
    from fv_harness.training.teachers.remote import RemoteTeacher

    return RemoteTeacher(config, config.endpoint)


def check_teacher(config: TeacherConfig, ask: Callable[[Teacher], Sequence[object]]) -> str:
    """A dry run's line. Asks one question, past the cache, which would hide a server that is down."""
    with tempfile.TemporaryDirectory() as empty:
        teacher = load_teacher(replace(config, cache=Path(empty)))
        (answer,) = ask(teacher)
    if isinstance(answer, Failure):
        raise FvError(f"The teacher {teacher.name} failed on a trial question ({answer.reason}). Check its settings.")
    return f"Teacher: {teacher.name} answers"
