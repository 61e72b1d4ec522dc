"""Trains a chain ranker as a retriever of its own."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from tqdm import tqdm
from transformers import get_linear_schedule_with_warmup

from fv_harness._util.files import write_text
from fv_harness.claims import Claim
from fv_harness.errors import FvError
from fv_harness.methods.chain_ranker.steps import RankingStep, ranking_steps, step_losses
from fv_harness.models.training_file import TRAINING_FILE
from fv_harness.retrieval.chain.model import ChainRanker, ChainSettings
from fv_harness.retrieval.chain.page_features import PagePool
from fv_harness.retrieval.chain.ranker import Ranker
from fv_harness.retrieval.retriever import open_retriever
from fv_harness.retrieval.search import RETRIEVAL_VERSION
from fv_harness.training.checks import check_disk
from fv_harness.training.engine import Training
from fv_harness.training.labelled_claims import Data, DataConfig, TrainingClaim, load_data
from fv_harness.training.record import training_record
from fv_harness.training.stage import Report, TrackedStage
from fv_harness.training.storage import atomic_folder

_WARMUP_STEPS = 20
# Added to each feature's deviation, so that one which hardly varies is not blown up.
_LEAST_SCALE = 0.2
_SCALING_STEPS = 1000
_NETWORK_BYTES = 100_000


@dataclass(frozen=True)
class ChainConfig:
    """A recipe with `chain`. docs/chain.md explains each key."""

    output_dir: Path
    data: dict[str, DataConfig]
    chain: ChainSettings
    seed: int = 0
    epochs: PositiveInt = 4
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 5e-3
    weight_decay: NonNegativeFloat = 0.2
    feature_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.25


def plan(config: ChainConfig) -> Training:
    """One stage. Its searches are cached, so that a run which is started again does not repeat them."""
    data = load_data(config.data, config.seed)
    data.train, data.held_out = ([each for each in part if each.gold] for part in (data.train, data.held_out))
    if not data.train:
        raise FvError("The chain ranker learns from gold evidence, and no claim has any. Name other data.")
    counts = Counter(example.benchmark for example in data.train)
    for entry in data.records:
        entry["records"] = counts[entry["name"]]
    record = training_record("chain", config, [], data.records, None) | {"retrieval_version": RETRIEVAL_VERSION}
    stage = TrackedStage(
        "ranker",
        partial(_train, config, data, json.dumps(record, indent=2)),
        [],
        config.output_dir / "model",
        folder=config.output_dir,
        settings=lambda: [record, data.fingerprints],
    )
    return Training(config.output_dir, [stage], stage.output, partial(_check_needs, config, data))


def _check_needs(config: ChainConfig, data: Data, _due: Collection[str]) -> Iterator[str]:
    yield f"Data: {len(data.train):,} claims of {', '.join(config.data)}, and {len(data.held_out):,} held out"
    if reader := ChainRanker(config.chain).reader:
        yield f"Cross-encoder: {reader.description}"
    yield check_disk(config.output_dir, config.chain.networks * _NETWORK_BYTES)


def _train(config: ChainConfig, data: Data, record: str, stage: TrackedStage) -> Report:
    torch.manual_seed(config.seed)
    ranker, losses = ChainRanker(config.chain), []
    steps, held_out = _steps(data.train, config), _steps(data.held_out, config)
    if not steps:
        raise FvError("Search finds no gold sentence for any claim, so the ranker cannot learn. Check the corpus.")
    for network in tqdm(ranker.networks, "Training", unit=" networks", delay=1):
        _fit(network, steps, config)
        with torch.no_grad():
            losses += step_losses(network, held_out).tolist() if held_out else []
    with atomic_folder(stage.output) as folder:
        ranker.save(folder)
        write_text(folder / TRAINING_FILE, record)
    return {"claims": len(data.train), "steps": len(steps)} | (
        {"held_out_loss": round(sum(losses) / len(losses), 4)} if losses else {}
    )


def _steps(examples: Sequence[TrainingClaim], config: ChainConfig) -> list[RankingStep]:
    count, searches = config.chain.candidates, {}
    for name, corpus in {each.benchmark: each.corpus for each in examples}.items():
        searches[name] = open_retriever("multihop", corpus)
        searches[name].search_ahead((Claim("", each.claim), count) for each in examples if each.benchmark == name)

    def make_pool(example: TrainingClaim) -> PagePool:
        return PagePool(example.claim, example.corpus, searches[example.benchmark](example.claim, count))

    return ranking_steps(examples, make_pool, config.chain.max_hops, config.seed)


def _fit(network: Ranker, steps: Sequence[RankingStep], config: ChainConfig) -> None:
    """Trains on standardised features, and then folds the standardising into the first layer."""
    sample = torch.cat([torch.from_numpy(step.features) for step in steps[:: len(steps) // _SCALING_STEPS + 1]])
    mean, scale, kept = sample.mean(0), sample.std(0, correction=0) + _LEAST_SCALE, 1 - config.feature_dropout
    batches = [rows for _ in range(config.epochs) for rows in torch.randperm(len(steps)).split(config.batch_size)]
    optimizer = torch.optim.AdamW(
        network.parameters(), config.learning_rate, weight_decay=config.weight_decay, fused=True
    )
    schedule = get_linear_schedule_with_warmup(optimizer, _WARMUP_STEPS, len(batches))

    def prepare(features: Tensor) -> Tensor:
        return (features - mean) * ((torch.rand(len(features), 1, len(mean)) < kept) / (kept * scale))

    for rows in batches:
        loss = step_losses(network, [steps[row] for row in rows.tolist()], prepare).mean()
        if not loss.isfinite():
            raise FvError("Training has diverged: its numbers are no longer finite. Lower learning_rate.")
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    first = network.get_submodule("read.0").state_dict()
    first["weight"] /= scale
    first["bias"] -= first["weight"] @ mean
