"""What a TFV-RL run needs, checked before hours are spent."""

from collections.abc import Collection, Iterator

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from fv_harness.claims import Verdict
from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.methods.tfv_rl.data.articles import Article
from fv_harness.methods.tfv_rl.data.filters import evaluation_statements
from fv_harness.methods.tfv_rl.data.politifact.collector import check_site
from fv_harness.methods.tfv_rl.data.stages import read_sources, select_records
from fv_harness.methods.tfv_rl.run_folder import RunFolder
from fv_harness.methods.tfv_rl.train.backbone import load_tokenizer
from fv_harness.methods.tfv_rl.train.trainers import lora_config, trl_arguments
from fv_harness.models.embedder import Embedder
from fv_harness.models.pretrained import loading
from fv_harness.prompts.answer import Answer, Step
from fv_harness.training.disk import check_disk
from fv_harness.training.evaluation_claims import LEFT_OUT
from fv_harness.training.storage import read_rows
from fv_harness.training.teachers.base import Attempt
from fv_harness.training.teachers.loading import check_teacher

_TRIAL = Attempt(
    "Oaks bear cones.", ("Oaks bear acorns.",), Answer((Step("Oaks bear acorns."),), (1,), Verdict.REFUTES)
)


def check_needs(config: TfvRlConfig, due: Collection[str]) -> Iterator[str]:
    """A line for each thing that the stages `due` need. The language model's weights are not downloaded."""
    files, rewards = RunFolder(config), config.rewards
    if "collect" in due:
        yield from _check_sources(config)
    elif "filter" in due:
        yield _count_records(config, read_rows(files.articles, Article))

    load_tokenizer(config.model)
    with loading(config.model), torch.device("meta"):
        model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(config.model))
    lora_config(config.lora, model)
    for name in {"warmup", "sft", "dpo", "grpo"}.intersection(due):
        trl_arguments(config, name, files.root)
    yield f"Model: {config.model}, {model.num_parameters():,} weights"

    scoring = bool({"combiner", "reward", "grpo"}.intersection(due))
    if "assess" in due or (scoring and (rewards.semantic or rewards.structural)):
        Embedder(rewards.embedder).embed([[_TRIAL.claim]])
        yield f"Embedder: {rewards.embedder}"
    judges = config.judges if "assess" in due or (scoring and rewards.strong_to_weak) else ()
    for teacher in dict.fromkeys([config.teacher, *judges] if "decompose" in due else judges):
        yield check_teacher(teacher, lambda asked: asked.judge([_TRIAL]))

    # The adapters and the text are small beside the export.
    exported = model.num_parameters() * getattr(torch, config.export_dtype).itemsize
    yield check_disk(files.root, exported if "export" in due else 0)


def _check_sources(config: TfvRlConfig) -> Iterator[str]:
    articles = read_sources(config.collect)
    if crawl := config.collect.crawl:
        evaluation_statements(config.filter.exclude_splits)
        check_site(crawl)
        yield f"Data: {len(articles):,} articles in files, and {crawl.site}, whose newest can be read"
    else:
        yield _count_records(config, articles)


def _count_records(config: TfvRlConfig, articles: list[Article]) -> str:
    records, report = select_records(config, articles)
    named = f"; the data sets are {', '.join(config.collect.datasets)}" if config.collect.datasets else ""
    named += f"; {count:,} evaluation claims left out" if (count := sum(report[LEFT_OUT].values())) else ""
    return f"Data: {len(records):,} records from {len(articles):,} articles, {config.filter.held_out:,} held out{named}"
