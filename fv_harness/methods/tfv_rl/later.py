"""Fields that were added after the first release."""

from copy import copy
from typing import Any

from pydantic import Field


def later(default: object) -> Any:
    """A field of a pydantic dataclass that is not written while it has its default.

    Rows and fingerprints of a run that does not use it then stay as they were, and that run resumes.
    """
    return Field(default_factory=lambda: copy(default), exclude_if=lambda value: value == default)
