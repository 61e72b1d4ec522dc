"""A run's judges and rewards, and scoring with them so that no answer is scored twice."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.methods.tfv_rl.data.examples import Example
from fv_harness.methods.tfv_rl.rewards.combiner import Combiner
from fv_harness.methods.tfv_rl.rewards.pairs import SampledAnswer, Scored
from fv_harness.methods.tfv_rl.rewards.rewarder import Reward, Rewarder, was_judged
from fv_harness.methods.tfv_rl.run_folder import RunFolder
from fv_harness.training.basis import Basis, Content
from fv_harness.training.failures import Tolerance
from fv_harness.training.journal import resumable
from fv_harness.training.storage import content_hash, digest
from fv_harness.training.teachers.base import Teacher
from fv_harness.training.teachers.loading import load_teacher


def load_judges(config: TfvRlConfig) -> list[Teacher]:
    """The strong-to-weak reward's judges; none if that is off."""
    return [load_teacher(judge) for judge in config.judges if config.rewards.strong_to_weak]


def reward_settings(config: TfvRlConfig) -> Basis:
    """What the rewards depend on; a judge's address and patience are no part of that."""
    rewards = config.rewards
    return {
        "rewards": replace(rewards, judges=(), embedder=""),
        "rewards.embedder": Content.of_model(rewards.embedder) if rewards.semantic or rewards.structural else None,
        "rewards.judges": [judge.identity for judge in config.judges if rewards.strong_to_weak],
    }


def load_rewarder(config: TfvRlConfig, examples: Sequence[Example]) -> Rewarder:
    """The run's rewards, over these examples."""
    combiner = Combiner.load(RunFolder(config).combiner) if config.rewards.fits_combiner else None
    return Rewarder(examples, config.rewards, load_judges(config), combiner)


def score_samples(
    config: TfvRlConfig, rewarder: Rewarder, samples: Sequence[SampledAnswer]
) -> tuple[list[Scored], dict[str, int]]:
    """The samples that could be scored, and why the others could not."""
    contexts = {key: digest(rewarder.example(key), rewarder.others(key)) for key in {sample.id for sample in samples}}
    files, tolerance = RunFolder(config), Tolerance("Judging", config.max_failures, was_judged)
    combiner = [content_hash(files.combiner)] if config.rewards.fits_combiner else []
    rewards = asdict(replace(config.rewards, judges=(), embedder=Content.of_model(config.rewards.embedder).key))
    # Where these are off, the journals of the releases that lacked them still serve.
    rewards = {key: value for key, value in rewards.items() if value or key not in ("evidence", "rivals")}
    results, _ = resumable(
        files.journal("rewards"),
        [(sample.id, sample.text, contexts[sample.id]) for sample in samples],
        lambda batch: rewarder.score([item[0] for item in batch], [item[1] for item in batch]),
        kind=Reward,
        settings=((rewards, [judge.identity for judge in config.judges]), combiner),
        batch_size=config.teacher.batch_size,
        tolerance=tolerance,
    )
    scored = [
        Scored(sample.id, sample.text, result, sample.cut_off)
        for sample, result in zip(samples, results, strict=True)
        if isinstance(result, Reward)
    ]
    judged = list(filter(was_judged, results))
    return scored, tolerance.count(judged, len(judged))
