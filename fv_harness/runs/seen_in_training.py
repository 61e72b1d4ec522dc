"""How many claims of a task a model, or its retriever, saw in training."""

import functools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.base import Benchmark
from fv_harness.benchmarks.downloads import Source, at_hand, identify
from fv_harness.claims import Claim, letters_and_digits
from fv_harness.models.identity import Identity
from fv_harness.models.training_record import TrainingData, TrainingRecord, find_record
from fv_harness.runs.schema import Provenance, SeenInTraining

logger = logging.getLogger(__name__)


class _TrainingSplit(NamedTuple):
    texts: frozenset[str]
    size: int
    origin: str


class Overlap(NamedTuple):
    """What the provenance is to say."""

    seen_in_training: SeenInTraining | None = None
    training_unchecked: str = ""


def records_of(identity: Identity, cache_dir: str | None = None) -> list[TrainingRecord]:
    """The training record of each of a model's parts that has one."""
    records = []
    for role, source in identity.sources.items():
        in_hub = not Path(source).expanduser().is_dir()
        subfolder = str(identity.settings.get("subfolder") or "") if in_hub and role == "model" else ""
        revision = identity.weights.get(role) or identity.settings.get("revision")
        if role != "tokenizer":
            records.append(
                find_record(
                    source, subfolder=subfolder, revision=str(revision) if revision else None, cache_dir=cache_dir
                )
            )
    return list(filter(None, records))


def check_training(
    task: str,
    benchmark: Benchmark,
    claims: Sequence[Claim],
    model: Sequence[TrainingRecord],
    retriever: Sequence[TrainingRecord] = (),
) -> Overlap:
    """Counts among all the task's claims, whatever part of them runs, and warns.

    A record without hashes names only splits, so there the claims are compared with this machine's copies.
    """
    entries = [(data, "") for record in model for data in record.data]
    entries += [(data, " (the retriever)") for record in retriever for data in record.data]
    texts = {claim.text for claim in claims}
    surely: set[str] = set()
    perhaps: set[str] = set()
    sources, unchecked = [], []
    for data, whose in entries:
        title = BENCHMARKS[data.name].title if data.name in BENCHMARKS else data.name
        source = f"{data.split if data.name == 'custom' else f'{title} {data.split}'}{whose}"
        if data.claims is not None:
            shared, doubt = {text for text in texts if text in data.claims}, ""
        elif data.name in BENCHMARKS:
            trained = _split_at_hand(data)
            shared = {text for text in texts if letters_and_digits(text) in trained.texts} if trained else set()
            same_file = trained is not None and trained.origin == data.standing
            doubt = "" if same_file else ", going by another copy than it was trained on"
            if trained and same_file and data.records < trained.size:
                doubt = f", of whose {trained.size:,} claims it used {data.records:,}"
            if not shared and not same_file and data.name == benchmark.derives_from:
                unchecked.append(source)
        else:
            continue
        (perhaps if doubt else surely).update(shared)
        sources += [source + doubt] * bool(shared)
    seen = None
    if count := sum(claim.text in surely or claim.text in perhaps for claim in claims):
        source = "; ".join(dict.fromkeys(sources))
        seen = SeenInTraining(claims=count, of=len(claims), source=source, up_to=not perhaps <= surely)
        logger.warning("%s: %s (%s). Its scores may be too high.", task, _in_words(seen), source)
    found = Overlap(seen, "; ".join(dict.fromkeys(unchecked)))
    if unchecked:
        logger.warning(
            "%s: the model was trained on %s, from which %s takes claims. That file is not on this machine, so "
            "whether it saw them could not be checked. `fv prepare --split` fetches an official one.",
            *(task, found.training_unchecked, benchmark.title),
        )
    return found


def training_notes(provenance: Provenance) -> list[str]:
    """What `check_training` found, in a few words to stand beside the scores."""
    notes = [_in_words(provenance.seen_in_training)] if provenance.seen_in_training else []
    if provenance.training_unchecked:
        notes.append(f"overlap with {provenance.training_unchecked} could not be checked")
    return notes


def _in_words(seen: SeenInTraining) -> str:
    return f"{'up to ' * seen.up_to}{seen.claims:,} of {seen.of:,} claims seen in training"


def _split_at_hand(data: TrainingData) -> _TrainingSplit | None:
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
