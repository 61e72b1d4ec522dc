"""The command that repeats an evaluation, without a machine's paths or a secret."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

from fv_harness.benchmarks.custom import Custom
from fv_harness.models.identity import is_secret
from fv_harness.runs.identity import end_of_path, is_plain
from fv_harness.runs.run import Evaluation, public_option
from fv_harness.runs.schema import NAME_ARGUMENTS, NO_STOP, OWN_RETRIEVAL, Setting, deciding_arguments

_NAMES = (*NAME_ARGUMENTS, "selector", "tokenizer")


def command(evaluation: Evaluation) -> str | None:
    """Paths are cut to their ends, and other text that may be private stands as `...`.

    `None` where no command would do: for a file of predictions, an object made in Python, `--samples`, or hops that
    ran under different limits.
    """
    task, results = evaluation.task, evaluation.task.results
    limits = {part.task.results.config.limit for part in evaluation.parts}
    partial = any(len(part.cases) < part.task.size for part in evaluation.parts)
    if task.imported or results.model_source == "CUSTOM" or len(limits) > 1 or (partial and limits == {None}):
        return None
    arguments = {key: value for key, value in deciding_arguments(results.config.model_args).items() if key != "name"}
    decoding = {key: value for key, value in (task.decoding or {}).items() if value not in ([], [NO_STOP])}
    shots = task.provenance.shots
    flags = {
        "--model": results.config.model,
        "--model_args": _pairs(arguments),
        "--tasks": ",".join(part.task.name for part in evaluation.parts),
        "--metadata": json.dumps(options, ensure_ascii=False) if (options := _options(evaluation)) else None,
        "--gen_kwargs": _pairs(decoding),
        "--num_fewshot": shots and str(shots.count),
        "--fewshot_as_multiturn": "false" if shots and results.chat and not shots.as_turns else None,
        "--seed": results.config.seeds if shots or decoding.get("do_sample") else None,
        "--system_instruction": results.system_instruction_sha and "...",
        "--limit": results.config.limit and f"{results.config.limit:.12g}",
    }
    words = [word for flag, value in flags.items() if value for word in (flag, value)]
    words += ["--apply_chat_template"] if results.chat else []
    return shlex.join(["lm_eval", *words, "--log_samples", "--output_path", "runs/again"])


def _pairs(arguments: Mapping[str, Any]) -> str:
    def shown(key: str, value: Any) -> object:
        return end_of_path(str(value)) if key in _NAMES else value if is_plain(key, value) else "..."

    return ",".join(f"{key}={shown(key, value)}" for key, value in arguments.items() if not is_secret(key))


def _options(evaluation: Evaluation) -> dict[str, Any]:
    used = evaluation.provenance
    own, searched = used.benchmark == Custom.name, used.retriever not in (None, OWN_RETRIEVAL)
    # A chain ranker that nobody named lies in the verifier's folder, and comes with it again.
    named = evaluation.task.results.configs[evaluation.task.name].metadata.has_option("fv_retriever")
    searched = searched and (named or not str(used.retriever).startswith("chain:"))
    options = {
        "fv_claims": used.files[0].name if own else None,
        "fv_corpus": used.files[-1].name if own and used.setting == Setting.OPEN else None,
        "fv_columns": used.columns or None,
        "fv_labels": used.label_map or None,
        "fv_split": used.split if used.split in evaluation.benchmark.splits else None,
        "fv_retriever": public_option(used.retriever) if searched else None,
        "fv_retriever_dtype": used.retriever_precision,
        "fv_sentences": used.sentences,
        "fv_distractors": False if used.distractors is False else None,
        "fv_budget": used.budget,
        "fv_prompt": used.prompt,
        "fv_probe": used.probe,
    }
    return {key: value for key, value in options.items() if value is not None}
