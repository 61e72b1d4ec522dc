"""`training.json`, beside a model's weights: how it was trained, and hashes of the claims that it has seen.

Format 1 has no hashes. Format 2 has them in each entry of `data`, but for one that it took over from such a model.
"""

import base64
import functools
import hashlib
import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HFValidationError, RemoteEntryNotFoundError
from pydantic import BaseModel, ValidationError, field_validator, model_validator

from fv_harness._util.files import read_text, write_text
from fv_harness.claims import letters_and_digits
from fv_harness.errors import FvError, first_line
from fv_harness.models.training_file import TRAINING_FILE

logger = logging.getLogger(__name__)

_HASH_BYTES = 8


def _hash(claim: str) -> bytes:
    return hashlib.sha256(letters_and_digits(claim).encode()).digest()[:_HASH_BYTES]


class ClaimHashes(BaseModel, frozen=True):
    """A set of claims without their text. Ask `text in hashes`; case, spaces and punctuation do not count.

    Attributes:
        packed: In base64, the sorted first 8 bytes of the SHA-256 of each claim's `letters_and_digits`.
    """

    version: Literal[1] = 1
    packed: str

    @classmethod
    def of(cls, claims: Iterable[str]) -> Self:
        """The hashes of these texts."""
        return cls(packed=base64.b64encode(b"".join(sorted(set(map(_hash, claims))))).decode())

    def __contains__(self, claim: str) -> bool:
        return _hash(claim) in self._hashes

    @functools.cached_property
    def _hashes(self) -> frozenset[bytes]:
        data = base64.b64decode(self.packed)
        return frozenset(data[start : start + _HASH_BYTES] for start in range(0, len(data), _HASH_BYTES))

    @field_validator("packed")
    @classmethod
    def _is_whole(cls, packed: str) -> str:
        if len(base64.b64decode(packed, validate=True)) % _HASH_BYTES:
            raise ValueError("the hashes are cut short")
        return packed


class TrainingData(BaseModel):
    """One source of claims, of this model or of a model of ours that it started from.

    Attributes:
        name: A benchmark's name, `custom` for a user's table, or what a recipe calls its articles.
        split: Or the name of the user's file.
        records: How many of its claims were trained or fitted on.
        standing: Whether the file was `official`, `unofficial` or the user's `own`.
        left_out: How many of its claims were not used, as a benchmark evaluates on them.
        claims: Those that were used; `None` in a model that was saved without hashes.
    """

    name: str
    split: str
    records: int
    standing: str
    left_out: int = 0
    claims: ClaimHashes | None = None


class TrainingRecord(BaseModel):
    """What a card and the check for claims seen in training need. It holds no path, address or key.

    Attributes:
        retrieval_version: Of the search whose candidates the model learned from; `None` if it saw none.
        config: The whole recipe.
    """

    format: Literal[2] = 2
    method: Literal["mrr_fv", "tfv_rl", "chain", "verifier"]
    base_models: list[str]
    teacher: str | None = None
    retrieval_version: int | None = None
    config: dict[str, Any] = {}
    data: list[TrainingData]

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("format") == 1:
            # The first release's MRR-FV recorded no version of the search, and had 1.
            searched = {"retrieval_version": 1} if fields.get("method") == "mrr_fv" else {}
            return searched | fields | {"format": 2}
        return fields

    def save(self, folder: Path) -> None:
        """Writes it beside a model's weights."""
        write_text(folder / TRAINING_FILE, self.model_dump_json(indent=2) + "\n")


def read_record(path: Path) -> TrainingRecord:
    """The record in a `training.json` of any release so far."""
    try:
        return TrainingRecord.model_validate_json(read_text(path))
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] == "literal_error" and problem["loc"][-1] in ("format", "version"):
            raise FvError(f"{path} is from a later release of fv_harness. Upgrade to read it.") from None
        cause = ": ".join([*map(str, problem["loc"]), problem["msg"]])
        raise FvError(f"{path} is not as training writes it ({cause}). Save the model again.") from None


def find_record(
    model: str, *, subfolder: str = "", revision: str | None = None, cache_dir: str | None = None
) -> TrainingRecord | None:
    """The record of a model's folder, or of a Hub model that is loaded; `None` if it has none that can be read."""
    if (folder := Path(model).expanduser()).is_dir():
        folder = (folder / subfolder).resolve()
        # A fine-tuned verifier's two models, and a TFV-RL adapter, may be named on their own.
        places = [folder, folder.parent] if folder.name in ("selector", "classifier", "adapter") else [folder]
        path = next((place / TRAINING_FILE for place in places if (place / TRAINING_FILE).is_file()), None)
    else:
        path = _hub_record(model, subfolder, revision, cache_dir)
    try:
        return read_record(path) if path else None
    except FvError as error:
        logger.warning("What %s saw in training is not checked: %s", model, error)
        return None


def _hub_record(name: str, subfolder: str, revision: str | None, cache_dir: str | None) -> Path | None:
    """The Hub is asked only about a model that has code of its own. Our others are downloaded with their record."""

    def cached(file: str) -> Any:
        return try_to_load_from_cache(name, Path(subfolder, file).as_posix(), cache_dir, revision)

    try:
        record, config = cached(TRAINING_FILE), cached("config.json")
    except HFValidationError:
        return None
    if record is not None:  # The cache also remembers that a file does not exist.
        return Path(record) if isinstance(record, str) else None
    if not isinstance(config, str) or "auto_map" not in json.loads(Path(config).read_bytes()):
        return None
    return _download_record(name, subfolder, revision, cache_dir)


@functools.cache
def _download_record(name: str, subfolder: str, revision: str | None, cache_dir: str | None) -> Path | None:
    try:
        return Path(hf_hub_download(name, TRAINING_FILE, subfolder=subfolder, revision=revision, cache_dir=cache_dir))
    except RemoteEntryNotFoundError:
        return None
    except Exception as error:  # The network can fail in many ways, and none should end the run.
        logger.warning(
            "Cannot fetch %s's %s (%s), so what it saw is not checked.", name, TRAINING_FILE, first_line(error)
        )
        return None
