"""What a TFV-RL run needs, checked before hours are spent."""

import logging
import os
import shutil
import sysconfig
from collections.abc import Collection, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from fv_harness.claims import Verdict
from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.methods.tfv_rl.data.articles import Article
from fv_harness.methods.tfv_rl.data.filters import evaluation_statements
from fv_harness.methods.tfv_rl.data.politifact.collector import check_site
from fv_harness.methods.tfv_rl.data.stages import read_sources, select_records
from fv_harness.methods.tfv_rl.run_folder import RunFolder
from fv_harness.methods.tfv_rl.train.backbone import check_exportable, load_tokenizer
from fv_harness.methods.tfv_rl.train.memory import stage_memory, uses_fsdp
from fv_harness.methods.tfv_rl.train.trainers import lora_config, trl_arguments
from fv_harness.models.devices import best_device
from fv_harness.models.embedder import Embedder
from fv_harness.models.pretrained import loading
from fv_harness.prompts.answer import Answer, Step
from fv_harness.training.disk import check_disk
from fv_harness.training.evaluation_claims import LEFT_OUT
from fv_harness.training.memory import check_memory
from fv_harness.training.storage import read_rows
from fv_harness.training.teachers.base import Attempt
from fv_harness.training.teachers.loading import check_teacher

logger = logging.getLogger(__name__)

_TRAINING = ("warmup", "sft", "dpo", "grpo")
_FSDP = {"fsdp_version": "2", "fsdp_state_dict_type": "FULL_STATE_DICT", "fsdp_cpu_ram_efficient_loading": "false"}
_LESS_MEMORY = "Lower its batch_size, as tfv_rl/qwen3_8b_24gb does, or prompt.budget. check_memory=false tries anyway."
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
    yield f"Model: {config.model}, {_empty_model(config).num_parameters():,} weights"

    scoring = bool({"combiner", "reward", "grpo"}.intersection(due))
    if "assess" in due or (scoring and (rewards.semantic or rewards.structural)):
        Embedder(rewards.embedder).embed([[_TRIAL.claim]])
        yield f"Embedder: {rewards.embedder}"
    judges = config.judges if "assess" in due or (scoring and rewards.strong_to_weak) else ()
    for teacher in dict.fromkeys([config.teacher, *judges] if "decompose" in due else judges):
        yield check_teacher(teacher, lambda asked: asked.judge([_TRIAL]))

    yield from check_machine(config, due)


def check_machine(config: TfvRlConfig, due: Collection[str]) -> Iterator[str]:
    """The checks that a real run begins with too: its settings, the launcher's, the disk and the memory."""
    if not {*_TRAINING, "sample", "export", "assess"}.intersection(due):
        return
    folder, model = RunFolder(config).root, _empty_model(config)
    if training := [name for name in _TRAINING if name in due]:
        lora_config(config.lora, model)
        _check_fsdp()
        _check_compiler()
    # TRL's arguments would wait for the other processes to meet, which in a dry run they never do.
    if torch.distributed.is_initialized() or int(os.environ.get("WORLD_SIZE", "1")) == 1:
        for name in training:
            trl_arguments(config, name, folder)
    if (device := best_device().type) not in ("cuda", "cpu"):
        logger.warning(
            "TFV-RL trains on CUDA or the CPU, so this run uses the CPU and leaves the %s device idle.", device
        )
    # The adapters and the text are small beside the export.
    exported = model.num_parameters() * getattr(torch, config.export_dtype).itemsize
    yield check_disk(folder, exported if "export" in due else 0)
    yield from check_memory(stage_memory(config, model, due), _LESS_MEMORY, refuse=config.check_memory)


def _empty_model(config: TfvRlConfig) -> Any:
    check_exportable(config.model)
    with loading(config.model), torch.device("meta"):
        return AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(config.model))


def _check_fsdp() -> None:
    """`accelerate config` proposes settings under which a run would train for hours and save nothing.

    With tied embeddings, torch 2.11 warns that a module "did not run forward". That is the frozen output layer, whose
    weights TRL reads directly, so no gradient is lost.
    """
    if not uses_fsdp():
        return
    wrong = [key for key, value in _FSDP.items() if os.environ.get(key.upper(), "").lower() != value.lower()]
    if wrong:
        raise FvError(
            f"With FSDP, accelerate's config must have {', '.join(f'{key}: {_FSDP[key]}' for key in wrong)}. "
            "Set that, or start from the file that `fv train --accelerate-config fsdp` names."
        )


def _check_compiler() -> None:
    """On CUDA, TRL's loss is a Triton kernel, which builds a C extension at the first step."""
    if not torch.cuda.is_available() or not find_spec("triton"):
        return
    if not any(map(shutil.which, [os.environ["CC"]] if os.environ.get("CC") else ["gcc", "clang"])):
        raise FvError("Training on a GPU needs a C compiler, for Triton. Install gcc, or name one with CC.")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise FvError("Training on a GPU needs Python's headers, for Triton. Install them, such as python3-dev.")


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
