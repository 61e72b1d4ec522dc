"""What a stage's output rests on, and how that differs from what an earlier run recorded."""

import json
from collections.abc import Iterator
from dataclasses import MISSING, Field, dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, Self

from pydantic_core import to_jsonable_python

from fv_harness.models.weights import weights_id

# Settings by their names in a recipe. A value may nest dataclasses, dicts and lists.
Basis = dict[str, Any]

# A value that is left to the machine, as a precision may be, or that cannot be told now. Any recorded value agrees.
AUTO = "auto"

_LONGEST_VALUE = 60


@dataclass(frozen=True)
class Content:
    """A file, corpus or model. It is known by its hash, so that it may move, and without one by its name."""

    name: str
    sha256: str | None

    @classmethod
    def of_model(cls, name: str) -> Self:
        """A folder has a hash. A model on the Hub has none, and nor has a folder that is gone."""
        return cls(name, weights_id(name) if Path(name).expanduser().is_dir() else None)

    @property
    def key(self) -> str:
        """What to file work under."""
        return self.sha256 or self.name


def differences(recorded: Any, now: Any, key: str = "") -> Iterator[str]:
    """A phrase for each setting of `now` that is not as `recorded`, which has been through JSON.

    A dataclass's field that was not recorded is newer than the record, and its default is what that run did.
    """
    if now == AUTO:
        return
    if isinstance(now, Content) and isinstance(recorded, dict) and recorded.keys() == {"name", "sha256"}:
        yield from _content_differences(Content(**recorded), now, key)
    elif is_dataclass(now) and isinstance(recorded, dict):
        for field in fields(now):
            before = recorded[field.name] if field.name in recorded else _default(field)
            yield from differences(before, getattr(now, field.name), f"{key}.{field.name}")
    elif isinstance(now, dict) and isinstance(recorded, dict):
        now = {str(name): value for name, value in now.items()}
        for name in now | recorded:
            yield from differences(recorded.get(name), now.get(name), f"{key}.{name}".removeprefix("."))
    elif isinstance(now, list | tuple) and isinstance(recorded, list) and len(now) == len(recorded):
        for before, value in zip(recorded, now, strict=True):
            yield from differences(before, value, key)
    elif recorded != (value := to_jsonable_python(now)):
        yield f"{key} was {_shown(recorded)} and is {_shown(value)}"


def _content_differences(before: Content, now: Content, key: str) -> Iterator[str]:
    same = before.sha256 == now.sha256 if before.sha256 and now.sha256 else before.name == now.name
    if not same and before.name == now.name:
        yield f"{now.name} has changed ({key})"
    elif not same:
        yield f"{key} was {before.name} and is {now.name}"


def _default(field: Field[Any]) -> Any:
    value = field.default if field.default_factory is MISSING else field.default_factory()
    return None if value is MISSING else to_jsonable_python(value)


def _shown(value: Any) -> str:
    if isinstance(value, list):
        text = f"[{', '.join(map(_shown, value))}]"
    elif isinstance(value, dict) and value.keys() == {"name", "sha256"}:
        text = value["name"]
    else:
        text = value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
