"""Runs the stages in order, passing over those that are done."""

import datetime
import gc
import json
import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from filelock import FileLock, Timeout

from fv_harness.errors import FvError
from fv_harness.tfv_rl.answer_stages import Assess, SampleAnswers
from fv_harness.tfv_rl.backbone import verifier_class
from fv_harness.tfv_rl.config import TfvRlConfig
from fv_harness.tfv_rl.data_stages import Collect, Decompose, Filter
from fv_harness.tfv_rl.layout import RunFolder
from fv_harness.tfv_rl.readers import source_path
from fv_harness.tfv_rl.reward_stages import FitCombiner, MakePairs, ScoreAnswers
from fv_harness.tfv_rl.scoring import combiner_files
from fv_harness.tfv_rl.stage import Report, Stage
from fv_harness.tfv_rl.training import check_arguments
from fv_harness.tfv_rl.training_stages import Dpo, Export, Grpo, Sft

logger = logging.getLogger(__name__)

# The other processes wait while the first one collects, asks the teacher or samples.
_PATIENCE = datetime.timedelta(days=14)


def plan(config: TfvRlConfig) -> list[Stage]:
    """The stages that the config calls for, in order."""
    fit: list[type[Stage]] = [FitCombiner] if combiner_files(config) else []
    after_sft: dict[str, list[type[Stage]]] = {
        "sft": [],
        "dpo": [SampleAnswers, *fit, ScoreAnswers, MakePairs, Dpo],
        "grpo": [SampleAnswers, *fit, Grpo] if fit else [Grpo],
    }
    kinds: list[type[Stage]] = [Collect, Filter, Decompose, Sft, *after_sft[config.method], Export]
    if config.assess:
        kinds.append(Assess)
    return [kind(config) for kind in kinds]


def run_pipeline(config: TfvRlConfig, stages: Sequence[str] = (), until: str | None = None) -> dict[str, Report]:
    """Runs every stage, those named, or all up to `until`, and returns their reports.

    A stage that is done, with the same settings and inputs, is not run again. If it is named in
    `stages`, though, the items that it failed on are tried again.
    """
    planned = plan(config)
    names = [stage.name for stage in planned]
    if unknown := [name for name in (*stages, until) if name and name not in names]:
        raise FvError(f"This config has no stage {unknown[0]!r}. Its stages are: {', '.join(names)}.")
    wanted = [
        stage for stage in planned[: names.index(until) + 1 if until else None] if stage.name in (stages or names)
    ]
    check_arguments(config)
    _check_sources(config, planned)
    if any(stage.distributed for stage in wanted):
        verifier_class(config.model)
    several = int(os.environ.get("WORLD_SIZE", "1")) > 1
    state = PartialState(cpu=not torch.cuda.is_available(), timeout=_PATIENCE) if several else None
    first = state is None or state.is_main_process
    reports = {}
    with _locked(config, first):
        if first and (foreign := [stage for stage in wanted if stage.is_foreign()]):
            raise _would_replace(foreign[-1], "was not written by a stage")
        for stage in wanted:
            due = [first and _is_due(stage, planned, retry=stage.name in stages)]
            if several:
                broadcast_object_list(due)
            if due[0] and (first or stage.distributed):
                _run(stage, first)
            if first:
                reports[stage.name] = stage.report() or {}
    if several:
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
    return reports


@contextmanager
def _locked(config: TfvRlConfig, first: bool) -> Iterator[None]:
    root = RunFolder(config).root
    root.mkdir(parents=True, exist_ok=True)
    lock = FileLock(root / ".lock")
    try:
        if first:
            lock.acquire(blocking=False)
    except Timeout:
        raise FvError(f"Another run is using {root}. Wait for it, or change output.") from None
    try:
        yield
    finally:
        lock.release()


def _check_sources(config: TfvRlConfig, planned: Sequence[Stage]) -> None:
    for source in map(source_path, config.collect.sources):
        for stage in planned:
            if source.resolve() in (stage.output().resolve(), stage.output().parent.resolve()):
                raise FvError(
                    f"The stage {stage.name} would write {stage.output().name} into the source {source}. "
                    "Move the articles, or change output."
                )


def _would_replace(stage: Stage, cause: str) -> FvError:
    return FvError(
        f"{stage.output()} {cause}, and the stage {stage.name} would replace it. "
        "Move it away, or name only later stages with --stage."
    )


def _is_due(stage: Stage, planned: Sequence[Stage], *, retry: bool) -> bool:
    _check_inputs(stage, planned)
    fingerprint, report = stage.fingerprint, stage.report()
    if report and report["fingerprint"] == fingerprint and not (retry and report.get("failed")):
        logger.info("%s: already done", stage.name)
        return False
    if stage.is_edited():
        raise _would_replace(stage, "has been edited")
    return True


def _check_inputs(stage: Stage, planned: Sequence[Stage]) -> None:
    """An input may be the user's own file. One that we made must still follow from the config."""
    for maker in planned[: planned.index(stage)]:
        if maker.output() not in stage.inputs():
            continue
        if not maker.output().exists():
            raise FvError(f"{stage.name} needs {maker.output()}. Run the stage {maker.name} first.")
        # The sources need not be at hand once they are collected.
        if not isinstance(maker, Collect) and not maker.is_foreign():
            _check_inputs(maker, planned)
            if (maker.report() or {}).get("fingerprint") != maker.fingerprint:
                raise FvError(
                    f"{maker.output()} was made from other settings or data. Run the stage {maker.name} again."
                )


def _run(stage: Stage, first: bool) -> None:
    if first:
        logger.info("%s: starting", stage.name)
        if stage.output().exists() and (variants := stage.files.other_variants(stage.users)):
            logger.warning(
                "%s will be replaced, and other variants were made from the old one: %s. They will no longer "
                "compare with this one. To keep it, interrupt this run and change output.",
                *(stage.output(), ", ".join(variants)),
            )
    started = time.monotonic()
    with stage.replacing() if first else nullcontext():
        report = stage.run() | {"seconds": round(time.monotonic() - started, 1)}
    if first:
        stage.finish(report)
        logger.info("%s: %s", stage.name, json.dumps({key: value for key, value in report.items() if key != "log"}))
        if report.get("failed"):
            logger.warning("Items that failed are left out. `--stage %s` retries a server's failures.", stage.name)
    # The next stage needs the memory of this one's models.
    gc.collect()
    torch.cuda.empty_cache()
