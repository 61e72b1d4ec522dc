"""Trains a chain ranker as a retriever of its own."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm
from transformers import get_linear_schedule_with_warmup

from fv_harness.claims import Claim
from fv_harness.errors import FvError
from fv_harness.methods.chain_ranker.config import ChainConfig
from fv_harness.methods.chain_ranker.steps import RankingStep, ranking_steps, step_losses
from fv_harness.retrieval.chain.model import ChainRanker
from fv_harness.retrieval.chain.page_features import PagePool
from fv_harness.retrieval.chain.ranker import Ranker
from fv_harness.retrieval.retriever import open_retriever
from fv_harness.retrieval.search import RETRIEVAL_VERSION
from fv_harness.training.chains import Data, TrainingClaim, load_data
from fv_harness.training.disk import check_disk
from fv_harness.training.engine import Training
from fv_harness.training.evaluation_claims import Exclusion
from fv_harness.training.record import inherited_data, training_record
from fv_harness.training.stage import Report, Stage

_WARMUP_STEPS = 20
# Added to each feature's deviation, so that one which hardly varies is not blown up.
_LEAST_SCALE = 0.2
_SCALING_STEPS = 1000
_NETWORK_BYTES = 100_000


def plan(config: ChainConfig, exclusion: Exclusion | None = None) -> Training:
    """One stage. Its searches are cached, so that a run which is started again does not repeat them."""
    folder, data = config.output_dir.expanduser(), load_data(config.data, config.seed, exclusion)
    data.train, data.held_out = ([each for each in part if each.gold] for part in (data.train, data.held_out))
    if not data.train:
        raise FvError("The chain ranker learns from gold evidence, and no claim has any. Name other data.")
    settings = {key: value for key, value in vars(config).items() if key != "output_dir"} | data.basis

    def work(_stage: Stage, target: Path) -> Report:
        return train_ranker(config, data, target)

    stage = Stage("ranker", work, [], folder / "model", settings.copy, folder=folder, holds_weights=True)
    return Training(folder, [stage], stage.output, partial(_check_needs, config, data))


def _check_needs(config: ChainConfig, data: Data, _due: Collection[str]) -> Iterator[str]:
    yield data.summary()
    if reader := ChainRanker(config.chain).reader:
        yield f"Cross-encoder: {reader.description}"
    yield check_disk(config.output_dir, config.chain.networks * _NETWORK_BYTES)


def train_ranker(config: ChainConfig, data: Data, target: Path) -> Report:
    """Saves it in `target`, with its training record. Every claim must have gold evidence."""
    torch.manual_seed(config.seed)
    ranker, losses = ChainRanker(config.chain), []
    steps, held_out = _steps(data.train, config), _steps(data.held_out, config)
    if not steps:
        raise FvError("Search finds no gold sentence for any claim, so the ranker cannot learn. Check the corpus.")
    for network in tqdm(ranker.networks, "Training", unit=" networks", delay=1):
        _fit(network, steps, config)
        with torch.no_grad():
            losses += step_losses(network, held_out).tolist() if held_out else []
    ranker.save(target)
    entries = inherited_data(filter(None, [config.chain.cross_encoder])) + data.entries(data.train)
    training_record("chain", config, [], entries, retrieval_version=RETRIEVAL_VERSION).save(target)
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
