"""The content of `training.json`, from which a model's card is written."""

from collections.abc import Iterable
from typing import Any

from pydantic_core import to_jsonable_python

from fv_harness.models.pretrained import public_name

_PRIVATE = ("output", "sources", "cache", "site", "user_agent", "api_key_env", "hub_token")
_PRIVATE_ENDINGS = ("_dir", "_path", "_url", "_host")


def training_record(
    method: str, config: object, base_models: Iterable[str], data: list[dict[str, Any]], teacher: str | None
) -> dict[str, Any]:
    """The record, with no path, address or key in it. `data` holds `data_entry`s."""
    return {
        "format": 1,
        "method": method,
        "base_models": list(dict.fromkeys(map(public_name, base_models))),
        "data": data,
        "teacher": teacher,
        "config": _public(to_jsonable_python(config)),
    }


def data_entry(name: str, split: str, records: int, origin: str) -> dict[str, Any]:
    """One source of training data, and how many of its records were trained on."""
    return {"name": name, "split": split, "records": records, "standing": origin}


def _public(value: Any) -> Any:
    if isinstance(value, dict):
        kept = [key for key in value if key not in _PRIVATE and not key.endswith(_PRIVATE_ENDINGS)]
        return {key: _public(value[key]) for key in kept}
    if isinstance(value, list):
        return [_public(item) for item in value]
    return public_name(value) if isinstance(value, str) and "/" in value else value
