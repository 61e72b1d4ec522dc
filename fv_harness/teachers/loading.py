"""Builds the teacher that a config names, importing only what that one needs."""

from fv_harness.teachers.base import Teacher
from fv_harness.teachers.config import TeacherConfig


def load_teacher(config: TeacherConfig) -> Teacher:
    """The teacher of `config`. Nothing is loaded or called until it is first asked."""
    if config.endpoint is None:
        from fv_harness.teachers.local import LocalTeacher

        return LocalTeacher(config)
    from fv_harness.teachers.remote import RemoteTeacher

    return RemoteTeacher(config, config.endpoint)


def teacher_identity(config: TeacherConfig) -> list[str]:
    """The settings that a teacher's answers depend on, for keying work that was built on them."""
    return [config.endpoint.model] if config.endpoint else [config.embedder, config.nli]
