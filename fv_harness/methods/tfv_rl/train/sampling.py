"""The stages in which a model answers: sampling for the pairs, and the assessment on held-out records."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from fv_harness.errors import Failure
from fv_harness.methods.tfv_rl.config import RewardsConfig, TfvRlConfig
from fv_harness.methods.tfv_rl.data.examples import Example
from fv_harness.methods.tfv_rl.rewards.pairs import SampledAnswer, spread
from fv_harness.methods.tfv_rl.rewards.scoring import load_rewarder, reward_settings, score_samples
from fv_harness.methods.tfv_rl.run_folder import RunFolder
from fv_harness.methods.tfv_rl.train.backbone import model_settings, precision
from fv_harness.methods.tfv_rl.train.generation import (
    Decoding,
    Generated,
    LocalGenerator,
    ServerGenerator,
    SharedGenerator,
)
from fv_harness.prompts.answer import parse_answer
from fv_harness.training.basis import Basis, Content
from fv_harness.training.failures import Tolerance
from fv_harness.training.journal import resumable
from fv_harness.training.stage import Report, Stage
from fv_harness.training.storage import content_hash, write_rows


def _unanswered(samples: Sequence[SampledAnswer], examples: Sequence[Example]) -> int:
    claims = {example.id: example.claim for example in examples}
    return sum(parse_answer(sample.text, claims[sample.id]).verdict is None for sample in samples)


def _answer(
    config: TfvRlConfig,
    examples: Sequence[Example],
    generator: Callable[[Sequence[str]], Sequence[list[Generated] | Failure]],
    identity: object,
    processes: int = 1,
) -> tuple[list[SampledAnswer], dict[str, int]]:
    """The generator's answers, and its failures."""
    results, failed = resumable(
        RunFolder(config).journal("answers"),
        [example.prompt for example in examples],
        generator,
        kind=list[Generated],
        settings=identity,
        batch_size=config.sample.batch_size * processes,
        tolerance=Tolerance("Sampling", config.max_failures),
    )
    samples = [
        SampledAnswer(example.id, answer.text, answer.cut_off)
        for example, answers in zip(examples, results, strict=True)
        if not isinstance(answers, Failure)
        for answer in answers
    ]
    return samples, failed


def sampling(config: TfvRlConfig) -> Decoding:
    """How the samples are drawn."""
    sample = config.sample
    return Decoding(config.prompt.answer_tokens, sample.count, sample.temperature, sample.top_p, config.seed)


def sample_settings(config: TfvRlConfig) -> Basis:
    """What the samples depend on, beside the examples and the SFT adapter."""
    sample = config.sample
    served = {"sample.endpoint.model": sample.endpoint.model} if sample.endpoint else model_settings(config)
    return served | {
        "sample": replace(sample, batch_size=1, endpoint=None),
        "seed": config.seed,
        "prompt.answer_tokens": config.prompt.answer_tokens,
    }


def sample_answers(config: TfvRlConfig, _stage: Stage, target: Path) -> Report:
    """Draws several answers for each training claim from the SFT model."""
    files, decoding = RunFolder(config), sampling(config)
    examples = [
        replace(example, prompt=example.asked(short=config.sample.short_prompts))
        for example in files.read_examples("train")[: config.sample.max_claims]
    ]
    endpoint, local = (
        config.sample.endpoint,
        LocalGenerator(config.model, precision(config), files.sft_adapter, decoding),
    )
    several = torch.distributed.is_initialized()
    shared = SharedGenerator(local, config.sample.batch_size) if several and not endpoint else None
    if several and torch.distributed.get_rank():
        if shared:
            shared.serve()
        return {}
    identity = (
        endpoint.model if endpoint else (config.model, precision(config)),
        content_hash(files.sft_adapter),
        decoding,
    )
    # Prompts of like length share a batch, which wastes less on padding. If any will not fit, the first batch says so.
    examples.sort(key=lambda example: len(example.prompt))
    generator = ServerGenerator(endpoint, decoding) if endpoint else shared or local
    processes = torch.distributed.get_world_size() if shared else 1
    samples, failed = _answer(config, examples[::-1], generator, identity, processes)
    if shared:
        shared.close()
    positions = {example.id: position for position, example in enumerate(examples)}
    samples.sort(key=lambda sample: positions[sample.id])
    write_rows(target, samples)
    return {
        "claims": len(examples),
        "processes": processes,
        "failed": failed,
        "answers": len(samples),
        "cut_off": sum(sample.cut_off for sample in samples),
        "unanswered": _unanswered(samples, examples),
    }


def assessing(config: TfvRlConfig) -> TfvRlConfig:
    """All rewards on the thinking and the evidence are on, and the combiner is the mean, so that variants compare."""
    own = config.rewards
    rewards = RewardsConfig(
        prediction=False, embedder=own.embedder, tau=own.tau, others=own.others, rivals=own.rivals, judges=own.judges
    )
    return replace(config, rewards=rewards)


def assess_settings(config: TfvRlConfig) -> Basis:
    """What the assessment depends on."""
    return (
        model_settings(config)
        | reward_settings(assessing(config))
        | {"prompt.answer_tokens": config.prompt.answer_tokens}
    )


def assess(config: TfvRlConfig, _stage: Stage, target: Path) -> Report:
    """Scores greedy answers to the held-out records, before and after each training stage."""
    files, scoring = RunFolder(config), assessing(config)
    examples = files.read_examples("held_out")
    decoding, rewarder = Decoding(config.prompt.answer_tokens), load_rewarder(scoring, examples)
    adapters = {"untrained": None, "sft": files.sft_adapter, config.method: files.adapter}
    rows, report, failed = [], {}, Counter[str]()
    for name, adapter in adapters.items():
        # An adapter's weights stand for those of its backbone too.
        backbone = config.model if adapter else Content.of_model(config.model).key
        identity = backbone, precision(config), adapter and content_hash(adapter), decoding
        samples, unsampled = _answer(
            config, examples, LocalGenerator(config.model, precision(config), adapter, decoding), identity
        )
        judged, unjudged = score_samples(scoring, rewarder, samples)
        scored = []
        for answer in judged:
            right = float(rewarder.example(answer.id).is_answered_by(answer.text))
            scored.append(replace(answer.reward, prediction=right, total=right * answer.reward.total))
            rows.append({"model": name, "id": answer.id, "text": answer.text, "reward": scored[-1]})
        failed += Counter(unsampled) + Counter(unjudged)
        report[name] = {
            "answers": len(samples),
            "unanswered": _unanswered(samples, examples),
            "rewards": spread(scored),
        }
    write_rows(target, rows)
    return report | {"failed": dict(failed)}
