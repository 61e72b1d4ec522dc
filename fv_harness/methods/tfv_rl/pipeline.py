"""TFV-RL's stages: what each reads and writes, and the settings that its output depends on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pydantic_core import to_jsonable_python

from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.methods.tfv_rl.data.article_files import source_files, source_path
from fv_harness.methods.tfv_rl.data.open_sets import check_datasets, dataset_source
from fv_harness.methods.tfv_rl.data.stages import collect, decompose_records, decompose_settings, filter_records
from fv_harness.methods.tfv_rl.dry_run import check_needs
from fv_harness.methods.tfv_rl.rewards.scoring import reward_settings
from fv_harness.methods.tfv_rl.rewards.stages import fit_combiner, make_pairs, score_answers
from fv_harness.methods.tfv_rl.run_folder import RunFolder
from fv_harness.methods.tfv_rl.train.backbone import check_exportable
from fv_harness.methods.tfv_rl.train.export import describe_training, export_model
from fv_harness.methods.tfv_rl.train.sampling import assess, assess_settings, sample_answers, sampler_identity
from fv_harness.methods.tfv_rl.train.trainers import check_trl_arguments, train_dpo, train_grpo, train_sft
from fv_harness.models.devices import has_bfloat16
from fv_harness.training.engine import Training
from fv_harness.training.stage import Report, TrackedStage


def plan(config: TfvRlConfig) -> Training:
    """The run that the config calls for."""
    check_trl_arguments(config)
    check_datasets(config.collect.datasets)
    if config.dtype == "auto":
        config = replace(
            config, dtype="bfloat16" if has_bfloat16("cuda" if torch.cuda.is_available() else "cpu") else "float32"
        )
    files, crawl, sample = RunFolder(config), config.collect.crawl, config.sample
    # In a fingerprint only where it is on, so that older runs resume.
    short = ["short prompts"] if sample.short_prompts else []

    def stage(
        name: str,
        work: Callable[..., Report],
        inputs: list[TrackedStage],
        output: Path,
        settings: Callable[[], object],
        **more: Any,
    ) -> TrackedStage:
        return TrackedStage(name, partial(work, config), inputs, output, folder=files.root, settings=settings, **more)

    def trained(name: str) -> object:
        return config.model, config.dtype, config.seed, to_jsonable_python(getattr(config, name)) | {"save_steps": 1}

    def adapted(name: str) -> object:
        return trained(name), config.lora

    def grpo_settings() -> object:
        decoding = sample.count, sample.temperature, sample.top_p, sample.max_claims, config.prompt.answer_tokens
        return trained("grpo"), decoding, reward_settings(config), *short

    def collected() -> object:
        crawled = crawl and (crawl.site, crawl.start, crawl.end)
        datasets = {name: (each, dataset_source(name)) for name, each in config.collect.datasets.items()}
        return (crawled, datasets) if datasets else crawled

    def sampled() -> object:
        return sampler_identity(config), sample.max_claims, *short

    training = {"distributed": True, "precheck": partial(check_exportable, config.model)}
    scoring, sources = partial(reward_settings, config), partial(source_files, config.collect.sources)

    articles = stage("collect", collect, [], files.articles, collected, sources=sources)
    records = stage("filter", filter_records, [articles], files.records, lambda: (config.filter, config.seed))
    examples = stage("decompose", decompose_records, [records], files.examples, lambda: decompose_settings(config))
    warmup = stage("warmup", train_sft, [examples], files.warmup_adapter, partial(adapted, "warmup"), **training)
    warmed = [warmup] if config.warmup else []
    sft = stage("sft", train_sft, [examples, *warmed], files.sft_adapter, partial(adapted, "sft"), **training)
    samples = stage("sample", sample_answers, [examples, sft], files.samples, sampled)
    combiner = stage("combiner", fit_combiner, [examples, samples], files.combiner, scoring)
    fitted = [combiner] if config.rewards.fits_combiner else []
    rewards = stage("reward", score_answers, [examples, samples, *fitted], files.rewards, scoring)
    pairs = stage("pairs", make_pairs, [examples, rewards], files.pairs, lambda: config.pairs)
    dpo = stage("dpo", train_dpo, [pairs, sft], files.adapter, lambda: trained("dpo"), rivals=["grpo"], **training)
    grpo = stage("grpo", train_grpo, [examples, sft, *fitted], files.adapter, grpo_settings, rivals=["dpo"], **training)

    after_sft = {
        "sft": [],
        "dpo": [samples, *fitted, rewards, pairs, dpo],
        "grpo": [samples, combiner, grpo] if fitted else [grpo],
    }
    stages = [articles, records, examples, *warmed, sft, *after_sft[config.method]]
    last, described = stages[-1], partial(describe_training, config, {"": 0}, {}, None)
    stages.append(
        stage("export", partial(export_model, collect=articles, sft=sft), [examples, last], files.model, described)
    )
    if config.assess:
        stages.append(stage("assess", assess, [examples, sft, last], files.held_out, lambda: assess_settings(config)))
    _check_sources(config, stages)
    return Training(files.root, stages, files.model, partial(check_needs, config))


def _check_sources(config: TfvRlConfig, stages: Sequence[TrackedStage]) -> None:
    for source in map(source_path, config.collect.sources):
        for stage in stages:
            if source.resolve() in (stage.output.resolve(), stage.output.parent.resolve()):
                raise FvError(
                    f"The stage {stage.name} would write {stage.output.name} into the source {source}. "
                    "Move the articles, or change output."
                )
