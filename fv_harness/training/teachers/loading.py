"""Builds the teacher that a config names, importing only what that one needs."""

from fv_harness.training.teachers.base import Teacher
from fv_harness.training.teachers.config import TeacherConfig


def load_teacher(config: TeacherConfig) -> Teacher:
    """The teacher of `config`. Nothing is loaded or called until it is first asked."""
    if config.endpoint is None:
        from fv_harness.training.teachers.local import LocalTeacher

        return LocalTeacher(config)
    from fv_harness.training.teachers.remote import RemoteTeacher

    return RemoteTeacher(config, config.endpoint)
