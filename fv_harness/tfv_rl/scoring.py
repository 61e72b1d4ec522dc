"""A run's judges and rewards, and scoring with them so that no answer is scored twice."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fv_harness.tfv_rl.combiner import Combiner
from fv_harness.tfv_rl.config import TfvRlConfig
from fv_harness.tfv_rl.examples import Example
from fv_harness.tfv_rl.layout import RunFolder
from fv_harness.tfv_rl.pairs import Sample, Scored
from fv_harness.tfv_rl.rewards import Reward, Rewarder, was_judged
from fv_harness.tfv_rl.stage import content_hash
from fv_harness.training.failures import Tolerance
from fv_harness.training.storage import digest, resumable
from fv_harness.training.teachers.base import Teacher
from fv_harness.training.teachers.config import TeacherConfig
from fv_harness.training.teachers.loading import load_teacher


def _judge_configs(config: TfvRlConfig) -> Sequence[TeacherConfig]:
    return config.rewards.judges or (config.teacher,)


def load_judges(config: TfvRlConfig) -> list[Teacher]:
    """The strong-to-weak reward's judges."""
    return [load_teacher(judge) for judge in _judge_configs(config)]


def reward_settings(config: TfvRlConfig) -> object:
    """What the rewards depend on; a judge's address and patience are no part of that."""
    return replace(config.rewards, judges=()), judge_identities(config)


def combiner_files(config: TfvRlConfig) -> list[Path]:
    """The fitted combiner, if the run has one."""
    return [RunFolder(config).combiner] if config.rewards.strong_to_weak and config.rewards.combiner_pairs else []


def load_rewarder(config: TfvRlConfig, examples: Sequence[Example]) -> Rewarder:
    """The run's rewards, over these examples."""
    combiner = next(map(Combiner.load, combiner_files(config)), None)
    return Rewarder(examples, config.rewards, load_judges(config) if config.rewards.strong_to_weak else [], combiner)


def judge_identities(config: TfvRlConfig) -> list[list[str]]:
    """What the judges' marks depend on."""
    return [judge.identity for judge in _judge_configs(config)]


def score_samples(
    config: TfvRlConfig, rewarder: Rewarder, samples: Sequence[Sample]
) -> tuple[list[Scored], dict[str, int]]:
    """The samples that could be scored, and why the others could not."""
    contexts = {key: digest(rewarder.example(key), rewarder.others(key)) for key in {sample.id for sample in samples}}
    tolerance = Tolerance("Judging", config.max_failures, was_judged)
    results, _ = resumable(
        RunFolder(config).journal("rewards"),
        [(sample.id, sample.text, contexts[sample.id]) for sample in samples],
        lambda batch: rewarder.score([item[0] for item in batch], [item[1] for item in batch]),
        kind=Reward,
        settings=(reward_settings(config), [content_hash(path) for path in combiner_files(config)]),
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
