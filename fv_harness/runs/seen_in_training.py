"""Whether the training record of a model, or of its retriever, shows that it saw claims of the task."""

import functools
import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HFValidationError, RemoteEntryNotFoundError
from pydantic import BaseModel, ValidationError

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.base import Benchmark
from fv_harness.benchmarks.downloads import Source, at_hand, identify
from fv_harness.claims import Claim, letters_and_digits
from fv_harness.errors import first_line
from fv_harness.models.training_record import TRAINING_FILE

logger = logging.getLogger(__name__)


class _Data(BaseModel):
    name: str
    split: str
    records: int
    standing: str


class _Record(BaseModel):
    data: list[_Data]


class _TrainingSplit(NamedTuple):
    texts: frozenset[str]
    size: int
    origin: str


def check_training(
    task: str,
    benchmark: Benchmark,
    claims: Sequence[Claim],
    model_args: Mapping[str, Any],
    retriever: Path | None = None,
) -> dict[str, Any]:
    """Warns, and returns what the provenance is to say: `seen_in_training`, `training_unchecked`, or nothing.

    A record names only splits, so the claims are compared with those of this machine's copies. The count is of the
    whole task, whatever part of it runs.
    """
    entries = [(data, "") for data in _training_data(model_args)]
    if retriever:
        entries += [(data, " (the retriever)") for data in _training_data({"pretrained": str(retriever)})]
    texts = [letters_and_digits(claim.text) for claim in claims] if entries else []
    seen: set[str] = set()
    sources, unchecked, up_to = [], [], False
    for data, whose in (entry for entry in entries if entry[0].name in BENCHMARKS):
        source, trained = f"{BENCHMARKS[data.name].title} {data.split}{whose}", _split_at_hand(data)
        same_file = trained is not None and trained.origin == data.standing
        if trained and (shared := trained.texts.intersection(texts)):
            seen |= shared
            if not same_file:
                source += ", going by another copy than it was trained on"
            elif data.records < trained.size:
                source += f", of whose {trained.size:,} claims it used {data.records:,}"
            up_to |= not same_file or data.records < trained.size
            sources.append(source)
        elif not same_file and data.name == benchmark.derives_from:
            unchecked.append(source)
    found: dict[str, Any] = {}
    if seen:
        counts = {"claims": sum(text in seen for text in texts), "of": len(texts), "source": "; ".join(sources)}
        found["seen_in_training"] = counts | ({"up_to": True} if up_to else {})
        logger.warning("%s: %s (%s). Its scores may be too high.", task, *training_notes(found), counts["source"])
    if unchecked:
        found["training_unchecked"] = "; ".join(unchecked)
        logger.warning(
            "%s: the model was trained on %s, from which %s takes claims. That file is not on this machine, so "
            "whether it saw them could not be checked. `fv prepare --split` fetches an official one.",
            *(task, found["training_unchecked"], benchmark.title),
        )
    return found


def training_notes(provenance: Mapping[str, Any]) -> list[str]:
    """What `check_training` found, in a few words to stand beside the scores."""
    notes = []
    if seen := provenance.get("seen_in_training"):
        notes.append(f"{'up to ' * ('up_to' in seen)}{seen['claims']:,} of {seen['of']:,} claims seen in training")
    if unchecked := provenance.get("training_unchecked"):
        notes.append(f"overlap with {unchecked} could not be checked")
    return notes


def _split_at_hand(data: _Data) -> _TrainingSplit | None:
    """Nothing is downloaded for the check."""
    benchmark = BENCHMARKS[data.name]
    if data.standing == "own":
        # The trainer's own file is not at hand. A benchmark that ships with the package is.
        ships = not benchmark.homepage and benchmark.load_split().name == data.split
        return _read_split(data.name, None, None) if ships else None
    file = benchmark.splits.get(data.split)
    return _read_split(data.name, data.split, identify(file)) if file and at_hand(file) else None


@functools.cache
def _read_split(benchmark: str, name: str | None, _source: Source | None) -> _TrainingSplit:
    """Once for all the tasks of a run."""
    split = BENCHMARKS[benchmark].load_split(name)
    texts = frozenset(letters_and_digits(claim.text) for claim in split.claims)
    return _TrainingSplit(texts, len(split.claims), split.source.origin)


def _training_data(model_args: Mapping[str, Any]) -> Sequence[_Data]:
    if not isinstance(name := model_args.get("pretrained"), str):
        return []
    subfolder, revision = str(model_args.get("subfolder") or ""), model_args.get("revision")
    if (folder := Path(name).expanduser()).is_dir():
        path: Path | None = folder / subfolder / TRAINING_FILE
    else:
        path = _hub_record(name, subfolder, str(revision) if revision else None, model_args.get("cache_dir"))
    if not path or not path.is_file():
        return []
    try:
        return _Record.model_validate_json(path.read_bytes()).data
    except ValidationError:
        logger.warning("%s is not as fv_harness writes it, so what the model saw in training is not checked.", path)
        return []


def _hub_record(name: str, subfolder: str, revision: str | None, cache_dir: str | None) -> Path | None:
    """The model has been loaded by now. The Hub is asked only if it has code of its own, as all of ours do."""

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
