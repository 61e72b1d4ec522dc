"""What decides a model's answers. Reports, caches and unfinished runs all tell models apart by it."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, JsonValue, field_validator

# Other names that end in "token", such as add_bos_token, are settings.
_CREDENTIAL = re.compile(
    r"_*(((hf|hub|api|access|bearer|auth|use_auth)_)?token|(.*_|api)?(key|password|secret|headers?))", re.IGNORECASE
)
_USER_IN_ADDRESS = re.compile(r"(?<=://)[^/?#\s]*@")
_KEY_IN_ADDRESS = re.compile(r"([?&][\w-]*(?:key|token|secret|password|sig|signature|code|auth)=)[^&#\s]*", re.I)


def is_secret(name: str) -> bool:
    """Whether an argument or attribute of this name holds a credential."""
    return bool(_CREDENTIAL.fullmatch(name))


def without_credentials(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Less those that are named like credentials, and the password and the key in an address."""

    def safe(value: Any) -> Any:
        is_address = isinstance(value, str) and "://" in value
        return _KEY_IN_ADDRESS.sub(r"\1...", _USER_IN_ADDRESS.sub("", value)) if is_address else value

    return {name: safe(value) for name, value in arguments.items() if not is_secret(name)}


class Identity(BaseModel):
    """Two models are the same if their keys are equal. It is stored in runs, so it holds no credential.

    Attributes:
        kind: The class or backend that answers, with the version of its rules if it has one.
        weights: The `weights_id` of each model that it runs, by role, such as `model`, `selector` or `adapter`.
        settings: All else that can change an answer. Those that are named like credentials are dropped.
        precision: The type that it computes in, such as `float32`.
        instance: A random token for an object whose state cannot be read, so that it equals only itself.
        label: What it is, in words and without a machine's paths. It does not count.
        sources: The Hub id or folder of each role's weights, where a training record may lie. They do not count.
    """

    model_config = ConfigDict(frozen=True)

    kind: str
    weights: dict[str, str] = {}
    settings: dict[str, JsonValue] = {}
    precision: str | None = None
    instance: str | None = None
    label: str = ""
    sources: dict[str, str] = {}

    @field_validator("settings")
    @classmethod
    def _without_credentials(cls, settings: dict[str, JsonValue]) -> dict[str, JsonValue]:
        return without_credentials(settings)

    @property
    def key(self) -> str:
        """A SHA-256 of all that counts."""
        counted = [self.kind, self.weights, self.settings, self.precision, self.instance]
        return hashlib.sha256(json.dumps(counted, sort_keys=True).encode()).hexdigest()
