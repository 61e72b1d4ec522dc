"""Writes a model's training record, with no path, address or key in it."""

from collections.abc import Collection, Iterable
from typing import Any

from pydantic_core import to_jsonable_python

from fv_harness.models.pretrained import public_name
from fv_harness.models.training_record import ClaimHashes, TrainingData, TrainingRecord, find_record

_PRIVATE = ("output", "sources", "cache", "site", "user_agent", "api_key_env", "hub_token")
_PRIVATE_ENDINGS = ("_dir", "_path", "_url", "_host")


def training_record(
    method: Any, config: object, base_models: Iterable[str], data: Iterable[TrainingData], **more: Any
) -> TrainingRecord:
    """`more` are further fields of the record."""
    names = list(dict.fromkeys(map(public_name, base_models)))
    return TrainingRecord(method=method, base_models=names, data=list(data), config=public_config(config), **more)


def data_entry(name: str, split: str, origin: str, used: Collection[str], left_out: int) -> TrainingData:
    """One source of training data, with the texts of its claims that were trained or fitted on."""
    hashes = ClaimHashes.of(used)
    return TrainingData(name=name, split=split, records=len(used), standing=origin, left_out=left_out, claims=hashes)


def inherited_data(models: Iterable[str]) -> list[TrainingData]:
    """What those of these models that are ours have learned from, and a model that starts from them has too."""
    entries = [entry for record in filter(None, map(find_record, models)) for entry in record.data]
    return list({entry.model_dump_json(): entry for entry in entries}.values())


def public_config(config: object) -> Any:
    """A recipe's values as the record holds them."""
    return _public(to_jsonable_python(config))


def _public(value: Any) -> Any:
    if isinstance(value, dict):
        kept = [key for key in value if key not in _PRIVATE and not key.endswith(_PRIVATE_ENDINGS)]
        return {key: _public(value[key]) for key in kept}
    if isinstance(value, list):
        return [_public(item) for item in value]
    return public_name(value) if isinstance(value, str) and "/" in value else value
