"""Reads the two kinds of file that `lm_eval --log_samples --output_path` writes."""

import dataclasses
import glob
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from tqdm import tqdm

from fv_harness.claims import Claim, Prediction, Sentence, SentenceRef, Verdict
from fv_harness.errors import FvError
from fv_harness.files import Record, json_lines, read_text, with_location
from fv_harness.harness.run_log import OWN_RETRIEVAL
from fv_harness.mrr_fv.model.settings import Settings
from fv_harness.reporting.evaluation import Case, Model, TaskLog

# Every format that a release has written stays in this list.
_READABLE_FORMATS = (1, 2)
_STAMPED = re.compile(r".*_(\d{4}-\d\d-\d\dT[\d.-]+)\.json")
_NAME_ARGUMENTS = ("name", "verifier", "peft", "delta", "pretrained", "model", "path", "engine")
_WITHOUT_EFFECT = ("batch_size", "max_batch_size", "device", "trust_remote_code", "cache_dir", "num_concurrent")
_SHOWN_TEXT = ("dtype", "revision", "subfolder")
_SHOWN_CHOICES = {field.name: get_args(field.type) for field in dataclasses.fields(Settings)}
# Other names that end in "token", such as add_bos_token, are settings.
_CREDENTIAL = re.compile(
    r"((hf|hub|api|access|bearer|auth|use_auth)_)?token|(.*_)?(key|password|secret)", re.IGNORECASE
)
_HOW = "Run lm_eval with --log_samples --output_path FOLDER, and give that folder."


def find_results(path: Path) -> list[Path]:
    """The results files under an `--output_path`, or the one that is named."""
    if path.is_dir():
        found = [file for file in path.rglob("*.json") if _STAMPED.fullmatch(file.name)]
    elif path.exists():
        found = [path] if _STAMPED.fullmatch(path.name) else []
    else:
        # For `--output_path out.json`, lm-eval writes out_DATE.json.
        stamped = path.parent.glob(f"{glob.escape(path.stem)}_????-??-??T*.json")
        found = list(stamped) if path.suffix == ".json" else []
        if not found:
            raise FvError(f"{path} does not exist. {_HOW}")
    if not found:
        raise FvError(f"{path} is not an lm-eval run: it has no results_DATE.json. {_HOW}")
    return sorted(found)


def read_tasks(path: Path) -> list[TaskLog]:
    """This project's tasks in a results file."""
    try:
        results = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise FvError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Run lm_eval again.") from None
    with with_location(Record(str(path), results if isinstance(results, dict) else {})) as fields:
        configs = fields.get("configs", {})
        ours = [name for name, config in configs.items() if "provenance" in config.get("metadata", {})]
        return [_task(name, fields, path) for name in ours]


def _task(name: str, results: dict[str, Any], path: Path) -> TaskLog:
    config = results["configs"][name]
    provenance = config["metadata"]["provenance"]
    if provenance["format"] not in _READABLE_FORMATS:
        raise FvError(f"{name} was logged in format {provenance['format']}. Upgrade fv_harness to read it.")
    scores = {key.removesuffix(",none"): value for key, value in results["results"].get(name, {}).items() if "," in key}
    stamp = _STAMPED.sub(r"\1", path.name)
    return TaskLog(
        name=name,
        version=str(results["versions"][name]),
        provenance=provenance,
        size=results["n-samples"][name]["original"],
        logged=results["n-samples"][name]["effective"] or None,
        printed={key: float(value) for key, value in scores.items() if not key.endswith("_stderr")},
        decoding=config["generation_kwargs"] if config["output_type"] == "generate_until" else None,
        model=_model(results),
        hardware=_hardware(results.get("pretty_env_info") or ""),
        date=float(results["date"]),
        output=_output_path(path.resolve(), results),
        results_file=path,
        samples_file=path.with_name(f"samples_{name}_{stamp}.jsonl"),
    )


def _output_path(file: Path, results: dict[str, Any]) -> Path:
    """lm-eval writes OUTPUT/MODEL/results_DATE.json, or OUTPUT_DATE.json for an OUTPUT.json."""
    if (stem := file.name.rpartition("_")[0]) != "results":
        return file.with_name(f"{stem}.json")
    return file.parent.parent if file.parent.name == results.get("model_name_sanitized") else file.parent


def _model(results: dict[str, Any]) -> Model:
    given = results["config"]["model_args"] or {}
    if isinstance(given, str):
        given = dict(pair.strip().partition("=")[::2] for pair in given.split(",") if pair.strip())
    arguments = {
        key: str(value)
        for key, value in sorted(given.items())
        if key not in _WITHOUT_EFFECT and not key.startswith("fv_") and not _CREDENTIAL.fullmatch(key)
    }
    backend = str(results["config"]["model"])
    name = next((arguments[key] for key in _NAME_ARGUMENTS if key in arguments), backend)
    settings = [
        f"{key}={value}"
        for key, value in arguments.items()
        if key in _SHOWN_TEXT
        or value in _SHOWN_CHOICES.get(key, ())
        or re.fullmatch(r"true|false|[\d.e-]{1,12}", value, re.IGNORECASE)
    ]
    wrappers = {"chat template": results["chat_template_sha"], "system instruction": results["system_instruction_sha"]}
    settings += [wrapper for wrapper, used in wrappers.items() if used]
    places = {key: _one_spelling(arguments[key]) for key in _NAME_ARGUMENTS if key in arguments}
    digest = hashlib.sha256(json.dumps([backend, arguments | places, wrappers]).encode()).hexdigest()
    return Model(name, tuple(settings), digest)


def _one_spelling(name: str) -> str:
    """A Hub id or a path, however it was typed. Links are not followed, as they may have moved since the run."""
    path = os.path.normpath(os.path.expanduser(name))  # noqa: PTH111 (Path's raises for another machine's ~user)
    return os.path.normpath(Path.cwd() / path) if Path(path).is_dir() else path


def _hardware(environment: str) -> str:
    """The GPU, or else the processor, that PyTorch's description of the machine names."""
    match = re.search(r"GPU 0: (.+)", environment) or re.search(r"Model name: +(.+)", environment)
    return match[1].strip() if match else "not recorded"


def read_cases(task: TaskLog) -> Iterator[Case]:
    """Streams a task's logged claims."""
    if not task.samples_file.is_file():
        raise FvError(f"{task.results_file} has no samples file for {task.name} beside it. {_HOW}")
    with task.samples_file.open("rb") as file:
        lines = tqdm(file, desc=f"Reading {task.name}", unit=" claims", delay=2, leave=False)
        for record in json_lines(lines, str(task.samples_file)):
            with with_location(record) as fields:
                case = _case(fields, task.provenance)
            yield case


def _case(sample: dict[str, Any], provenance: Mapping[str, Any]) -> Case:
    doc = sample["doc"]
    gold, prediction = doc["gold"] or {}, Prediction.from_fields(doc["prediction"])
    claim = Claim(
        doc["id"],
        doc["claim"],
        Verdict(gold["label"]) if gold else None,
        tuple(tuple(SentenceRef(*ref) for ref in refs) for refs in gold.get("evidence", ())),
        hops=gold.get("hops"),
        speaker=doc["speaker"],
    )
    searched = provenance.get("retriever") == OWN_RETRIEVAL
    if provenance["format"] == 1 and "retriever" in provenance:
        # Format 1 named the task's retriever even so. Only a model that searched for itself answered in JSON.
        searched = sample["filtered_resps"] == [json.dumps(doc["prediction"], ensure_ascii=False)]
    shown = [] if searched else doc["evidence"] or []
    kept = (gold["sentences"] if claim.evidence else shown) + doc["cited"]
    return Case(
        claim,
        prediction,
        int(doc["position"]),
        None if searched else tuple(map(_ref, shown)),
        tuple(Sentence(_ref(each), each["title"], each["text"]) for each in kept),
        bool(doc["shortened"] or doc.get("left_out")),
    )


def _ref(sentence: Mapping[str, Any]) -> SentenceRef:
    return SentenceRef(sentence["page"], sentence["line"])
