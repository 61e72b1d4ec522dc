"""TFV-RL's stages: what each reads and writes, and the settings that its output depends on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.methods.tfv_rl.data.article_files import source_path
from fv_harness.methods.tfv_rl.data.open_sets import check_datasets
from fv_harness.methods.tfv_rl.data.stages import (
    collect,
    collect_settings,
    decompose_records,
    decompose_settings,
    filter_records,
    filter_settings,
)
from fv_harness.methods.tfv_rl.dry_run import check_machine, check_needs
from fv_harness.methods.tfv_rl.rewards.scoring import reward_settings
from fv_harness.methods.tfv_rl.rewards.stages import fit_combiner, make_pairs, own_pair_claims, score_answers
from fv_harness.methods.tfv_rl.run_folder import RunFolder
from fv_harness.methods.tfv_rl.train.backbone import model_settings
from fv_harness.methods.tfv_rl.train.export import export_model
from fv_harness.methods.tfv_rl.train.sampling import assess, assess_settings, sample_answers, sample_settings
from fv_harness.methods.tfv_rl.train.trainers import check_trl_arguments, train_dpo, train_grpo, train_sft
from fv_harness.training.basis import Basis, Content
from fv_harness.training.engine import Training
from fv_harness.training.evaluation_claims import Exclusion, refuse_evaluation_claims
from fv_harness.training.stage import Report, Stage


def plan(config: TfvRlConfig, exclusion: Exclusion | None = None) -> Training:
    """The run that the config calls for."""
    check_trl_arguments(config)
    check_datasets(config.collect.datasets)
    files = RunFolder(config)

    def stage(
        name: str,
        work: Callable[..., Report],
        inputs: list[Stage],
        output: Path,
        settings: Callable[[], Basis],
        **more: Any,
    ) -> Stage:
        return Stage(name, partial(work, config), inputs, output, settings, folder=files.root, **more)

    def training(name: str, work: Callable[..., Report], inputs: list[Stage], output: Path, **more: Any) -> Stage:
        def precheck() -> None:
            # What the user wrote has been through no filter.
            first = (*warmed, sft)[0]
            if (records.is_users() or examples.is_users()) and files.examples.exists() and not first.has_begun():
                refuse_evaluation_claims([example.claim for example in files.read_examples("train")], files.examples)
            if name == "dpo" and pairs.is_users() and not dpo.has_begun():
                refuse_evaluation_claims(own_pair_claims(files), files.pairs)

        settings = partial(_training_settings, config, name)
        return stage(
            name, work, inputs, output, settings, holds_weights=True, distributed=True, precheck=precheck, **more
        )

    def exported() -> Basis:
        return {"model": Content.of_model(config.model), "export_dtype": config.export_dtype}

    collected, scoring = partial(collect_settings, config.collect), partial(reward_settings, config)
    from_sft = files.of_other_variants(files.model.name, "adapter", files.rewards.name)
    from_samples = files.of_other_variants(files.rewards.name, files.combiner.name)

    articles = stage("collect", collect, [], files.articles, collected, reads_sources=True)
    filtered = partial(filter_settings, config, exclusion or Exclusion())
    records = stage("filter", filter_records, [articles], files.records, filtered)
    examples = stage("decompose", decompose_records, [records], files.examples, partial(decompose_settings, config))
    warmed = [training("warmup", train_sft, [examples], files.warmup_adapter)] if config.warmup else []
    sft = training("sft", train_sft, [examples, *warmed], files.sft_adapter, shared_with=from_sft)
    sampled = partial(sample_settings, config)
    samples = stage(
        "sample", sample_answers, [examples, sft], files.samples, sampled, distributed=True, shared_with=from_samples
    )
    combiner = stage("combiner", fit_combiner, [examples, samples], files.combiner, scoring, holds_weights=True)
    fitted = [combiner] if config.rewards.fits_combiner else []
    rewards = stage("reward", score_answers, [examples, samples, *fitted], files.rewards, scoring)
    pairs = stage("pairs", make_pairs, [examples, rewards], files.pairs, lambda: {"pairs": config.pairs})
    dpo = training("dpo", train_dpo, [pairs, sft], files.adapter, rivals=["grpo"])
    grpo = training("grpo", train_grpo, [examples, sft, *fitted], files.adapter, rivals=["dpo"])

    after_sft = {
        "sft": [],
        "dpo": [samples, *fitted, rewards, pairs, dpo],
        "grpo": [samples, combiner, grpo] if fitted else [grpo],
    }
    stages = [articles, records, examples, *warmed, sft, *after_sft[config.method]]
    last, export = stages[-1], partial(export_model, earlier={each.name: each for each in stages})
    stages.append(stage("export", export, [examples, last], files.model, exported, holds_weights=True))
    if config.assess:
        stages.append(stage("assess", assess, [examples, sft, last], files.held_out, partial(assess_settings, config)))
    _check_sources(config, stages)
    return Training(
        files.root, stages, files.model, partial(check_needs, config), check_machine=partial(check_machine, config)
    )


def _training_settings(config: TfvRlConfig, name: str) -> Basis:
    basis = model_settings(config) | {"seed": config.seed, name: replace(getattr(config, name), save_steps=1)}
    if name == "grpo":
        sample = replace(config.sample, batch_size=1, endpoint=None)
        return basis | reward_settings(config) | {"sample": sample, "prompt.answer_tokens": config.prompt.answer_tokens}
    return basis if name == "dpo" else basis | {"lora": config.lora}


def _check_sources(config: TfvRlConfig, stages: Sequence[Stage]) -> None:
    for source in map(source_path, config.collect.sources):
        for stage in stages:
            if source.resolve() in (stage.output.resolve(), stage.output.parent.resolve()):
                raise FvError(
                    f"The stage {stage.name} would write {stage.output.name} into the source {source}. "
                    "Move the articles, or change output."
                )
