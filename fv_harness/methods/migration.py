"""Takes over the run folders of the first two releases, so that what they finished counts as done.

Their format is 1. MRR-FV kept its settings in `run.json`. The other trainers' reports hold only a fingerprint of each
stage's settings and inputs, so this module computes it as they did. Where it is that of the recipe, the stage gets a
report of today's format. Otherwise nothing is changed, and the stage counts as made from other settings.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from fv_harness._util.files import json_records, read_text
from fv_harness.errors import FvError
from fv_harness.models.training_file import TRAINING_FILE
from fv_harness.retrieval.retriever import named_paths
from fv_harness.training.basis import differences
from fv_harness.training.engine import Training
from fv_harness.training.evaluation_claims import LEFT_OUT
from fv_harness.training.record import public_config
from fv_harness.training.stage import Stage
from fv_harness.training.storage import content_hash, digest

# The fields that a fingerprint leaves out while they have their default. A field that is added to a config goes here.
_NEWER_FIELDS = {"balance", "quote_words", "top_layers", "short_prompts", "label_weight", "citation_weight"}
# Those that it always leaves out, as their default is not what the releases did. Their finished work stays done.
_NEWER_RULES = {"RewardsConfig": {"evidence", "rivals"}, "PairsConfig": {"balance", "max_pairs"}}
_RETRIEVAL_VERSION = 2


def migrate(method: str, config: Any, training: Training, write: bool) -> None:
    """Without `write`, the stages' new reports are kept in memory."""
    if method == "mrr_fv":
        _migrate_mrr_fv(config, training, write)
        return
    settings = {"chain": _chain_settings, "verifier": _verifier_settings, "tfv_rl": _tfv_rl_settings}[method]
    checkpoints = training.folder / "checkpoints"
    begun = {path.name for path in checkpoints.glob("*") if not (path / "basis.json").exists()}
    trained = any(checkpoints.glob("*/*/checkpoint-*")) or any(
        stage.holds_weights and stage.output.exists() for stage in training.stages
    )
    for stage in training.stages:
        report = stage.report()
        if report.get("format") != 1 and not (begun and stage.distributed):
            continue
        # A stage whose sources are not at hand is left as it is.
        with suppress(FvError):
            fingerprints = {
                digest(stage.name, _as_written(each), _read(config, stage)) for each in settings(config, stage)
            }
            # Data that holds evaluation claims or teaches wrong things is made again, unless training on it has begun.
            leaks = any(value for key, value in stage.settings().items() if key.endswith(LEFT_OUT))
            if not trained and (leaks or (method == "tfv_rl" and _is_unsound(config, stage))):
                continue
            if method == "tfv_rl" and _is_blind(config, stage):
                continue
            exported = method == "tfv_rl" and stage.name == "export" and _is_export_of(config, stage)
            if "fingerprint" in report and (report["fingerprint"] in fingerprints or exported):
                counts = {key: value for key, value in report.items() if key not in ("format", "fingerprint")}
                searched = {"retrieval_version": _RETRIEVAL_VERSION} if stage.name == "search" else {}
                stage.adopt(counts | searched, write=write)
            for name in begun & fingerprints if write else ():
                stage.claim_checkpoints(checkpoints / name)


def _is_unsound(config: Any, stage: Stage) -> bool:
    """Steps could contradict their verdict, HoVer's NOT SUPPORTED was REFUTES, and AVeriTeC had no titles."""
    changed_sources = {"hover", "averitec"} & config.collect.datasets.keys()
    return stage.name == "decompose" or (stage.name == "collect" and bool(changed_sources))


def _is_blind(config: Any, stage: Stage) -> bool:
    """Rewards that saw no evidence, and pairs that were not balanced, are made again unless DPO has begun."""
    outdated = {"reward": config.rewards.evidence, "pairs": config.pairs.balance}.get(stage.name)
    begun = (stage.output.parent / "adapter").exists() or any(stage.folder.glob("checkpoints/*/*/checkpoint-*"))
    return bool(outdated) and not begun


def _read(config: Any, stage: Stage) -> list[list[str]]:
    """The hashes of what the stage read. Its maker's report has that of a file which has been deleted."""
    if stage.reads_sources:
        return [[source.sha256] for source in stage.settings()["collect.sources"]]
    return [
        [maker.report().get("sha256", "")] if not maker.output.exists() else content_hash(maker.output)
        for maker in stage.inputs
    ]


def _as_written(value: Any) -> Any:
    if is_dataclass(value):
        kept = [f for f in fields(value) if f.name not in _NEWER_FIELDS or getattr(value, f.name) != f.default]
        newer = _NEWER_RULES.get(type(value).__name__, ())
        return {field.name: _as_written(getattr(value, field.name)) for field in kept if field.name not in newer}
    if isinstance(value, dict):
        return {key: _as_written(each) for key, each in value.items()}
    return list(map(_as_written, value)) if isinstance(value, list | tuple) else to_jsonable_python(value)


def _data_hashes(basis: dict[str, Any]) -> list[str]:
    return [basis["file"].name, basis["file"].sha256, basis["corpus"].sha256]


def _chain_settings(config: Any, stage: Stage) -> Iterator[object]:
    record, basis = json.loads(read_text(stage.output / TRAINING_FILE)), stage.settings()
    now = public_config(config)
    if not any(differences({key: record["config"].get(key, value) for key, value in now.items()}, now)):
        yield record, {name: _data_hashes(basis[f"data.{name}"]) for name in config.data}


def _verifier_settings(config: Any, stage: Stage) -> Iterator[object]:
    if stage.name == "search":
        claims, basis = config.claims, stage.settings()
        retriever = list(map(content_hash, named_paths(claims.retriever))) if claims.retriever else []
        corpus = basis["claims.corpus"] and basis["claims.corpus"].sha256
        yield claims, config.seed, basis["claims.file"].sha256, corpus, _RETRIEVAL_VERSION, retriever
    elif stage.name in ("selector", "classifier"):
        part = getattr(config, stage.name)
        yield part, config.seed, content_hash(Path(part.model).expanduser())
    else:
        yield (config.classifier.model, config.classifier.limit) if stage.name == "pick" else None


def _tfv_rl_settings(config: Any, stage: Stage) -> Iterator[object]:
    """Under `auto`, either precision may have been used: the small recipes had float32."""
    from fv_harness.methods.tfv_rl.data.open_sets import dataset_source
    from fv_harness.methods.tfv_rl.data.stages import prompt_wording
    from fv_harness.methods.tfv_rl.run_folder import RunFolder
    from fv_harness.methods.tfv_rl.train.sampling import assessing, sampling

    def named(teacher: Any) -> list[str]:
        return [teacher.endpoint.model] if teacher.endpoint else [teacher.embedder, teacher.nli]

    def rewards(config: Any) -> object:
        return replace(config.rewards, judges=()), list(map(named, config.judges))

    def collected() -> object:
        crawled = (crawl := config.collect.crawl) and (crawl.site, crawl.start, crawl.end)
        datasets = {name: (each, dataset_source(name)) for name, each in config.collect.datasets.items()}
        return (crawled, datasets) if datasets else crawled

    def trained(dtype: str) -> object:
        return config.model, dtype, config.seed, replace(getattr(config, stage.name), save_steps=1)

    def sampled(dtype: str) -> object:
        served = sample.endpoint.model if sample.endpoint else (config.model, dtype)
        return (served, content_hash(RunFolder(config).sft_adapter), sampling(config)), sample.max_claims, *short

    sample, answer_tokens = config.sample, config.prompt.answer_tokens
    short = ["short prompts"] if sample.short_prompts else []
    decoding = sample.count, sample.temperature, sample.top_p, sample.max_claims, answer_tokens
    settings: dict[str, Callable[[str], object]] = {
        "collect": lambda _: collected(),
        "filter": lambda _: (config.filter, config.seed),
        "decompose": lambda _: (named(config.teacher), config.decompose, config.prompt, prompt_wording(config)),
        "warmup": lambda dtype: (trained(dtype), config.lora),
        "sft": lambda dtype: (trained(dtype), config.lora),
        "sample": sampled,
        "combiner": lambda _: rewards(config),
        "reward": lambda _: rewards(config),
        "pairs": lambda _: config.pairs,
        "dpo": trained,
        "grpo": lambda dtype: (trained(dtype), decoding, rewards(config), *short),
        "assess": lambda dtype: (config.model, dtype, answer_tokens, rewards(assessing(config))),
    }
    if stage.name in settings:
        yield from map(settings[stage.name], ("float32", "bfloat16") if config.dtype == "auto" else [config.dtype])


def _is_export_of(config: Any, stage: Stage) -> bool:
    """An export's fingerprint held the whole recipe. The model itself shows the little that it rests on."""
    adapter, record = stage.inputs[-1], stage.output / TRAINING_FILE
    if not adapter.is_done() or content_hash(stage.output / "adapter") not in ([], content_hash(adapter.output)):
        return False
    return not record.exists() or json.loads(read_text(record))["config"]["export_dtype"] == config.export_dtype


def _migrate_mrr_fv(config: Any, training: Training, write: bool) -> None:
    """A stage was done if its model, or a later one, was there. Its checkpoints lay in a folder of its name."""
    if not (path := training.folder / "run.json").exists():
        return
    run, stages = json.loads(read_text(path)), training.stages
    agrees = _same_mrr_fv_run(config, run, stages[0].settings())
    for number, stage in enumerate(stages):
        agrees = agrees and _same_mrr_fv_stage(config, run["stages"], number)
        if stage.writers():
            agrees = agrees and not stage.change()
        elif any(each.output.exists() and not each.writers() for each in stages[number:]):
            # The last model is that of the last stage that the run had.
            whole = stage.output != training.model or len(run["stages"]) == len(config.stages)
            was_last = number + 1 == len(run["stages"]) and stage.output != training.model
            if agrees and whole and not was_last:
                stage.adopt({}, write=write)
            else:
                stage.migrated = {"format": 1}
        elif agrees and write:
            _move_unfinished(config, stage, run["processes"])


def _same_mrr_fv_run(config: Any, stored: dict[str, Any], basis: dict[str, Any]) -> bool:
    run, teacher = {"dropout": True} | stored["run"], config.teacher
    now = {key: getattr(config, key) for key in run if key not in ("data", "teacher")}
    now["teacher"] = {key: getattr(teacher, key) for key in run["teacher"]}
    now["teacher"]["endpoint"] = teacher.endpoint and teacher.endpoint.model
    now["data"] = [
        [name, each.held_out, _data_hashes(basis[f"data.{name}"]), *([each.limit] if each.limit else [])]
        for name, each in config.data.items()
    ]
    start = content_hash(Path(config.start_from).expanduser()) if config.start_from else []
    # No claims were set aside, so those that `stop` needs have been trained on.
    return not config.stop and not any(differences(run, now)) and start in ([], stored.get("started_from", start))


def _same_mrr_fv_stage(config: Any, stored: list[Any], number: int) -> bool:
    if not config.stages or number >= len(stored):
        return not config.stages and not stored
    name, section = list(config.stages.items())[number]
    return not any(
        differences(stored[number], [name, replace(section, arguments=config.arguments | section.arguments)])
    )


def _move_unfinished(config: Any, stage: Stage, processes: int) -> None:
    """Puts the teacher's answers into the journal, and the stage's checkpoints where it looks for them."""
    from fv_harness.methods.mrr_fv.compressions import ScoredQueries, journalled_queries

    folder = stage.folder / stage.name
    rows = [row for path in sorted(folder.glob("*queries/*.jsonl")) for _, row in json_records(path)]
    if answers := {row["text"]: ScoredQueries(**row) for row in rows}:
        journalled_queries(config, list(answers), lambda texts: [answers[text] for text in texts])
    # The record of a first stage must hold all claims that it has seen. That of a later one says that it does not.
    left_out = (stage.settings()[f"data.{name}"][LEFT_OUT] for name in config.data)
    if (checkpoints := list(folder.glob("checkpoint-*"))) and (stage.inputs or not any(left_out)):
        stage.claim_checkpoints(stage.checkpoints.parent)
        (target := stage.checkpoints.with_name(f"processes-{processes}")).mkdir(exist_ok=True)
        for checkpoint in checkpoints:
            checkpoint.rename(target / checkpoint.name)
