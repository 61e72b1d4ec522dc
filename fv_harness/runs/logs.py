"""Reads the two kinds of file that `lm_eval --log_samples --output_path` writes."""

import glob
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fv_harness._util.files import Record, json_lines, read_text, with_location
from fv_harness.claims import Claim, PageSentence, Prediction, SentenceRef, Verdict
from fv_harness.errors import FvError
from fv_harness.runs.identity import read_model
from fv_harness.runs.run import Case, TaskLog
from fv_harness.runs.samples import OWN_RETRIEVAL

# Every format that a release has written stays in this list.
_READABLE_FORMATS = (1, 2)
_STAMP = r"\d{4}-\d\d-\d\dT[\d.-]+"
_STAMPED = re.compile(rf".*_({_STAMP})\.json")
LOG_NAME = re.compile(rf".*_{_STAMP}\.json|samples_.*_{_STAMP}\.jsonl")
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
    stamp, imported = _STAMPED.sub(r"\1", path.name), "predictions" in provenance
    return TaskLog(
        name=name,
        version=None if imported else str(results["versions"][name]),
        provenance=provenance,
        size=results["n-samples"][name]["original"],
        logged=results["n-samples"][name]["effective"] or None,
        printed={key: float(value) for key, value in scores.items() if not key.endswith("_stderr")},
        decoding={} if imported else config["generation_kwargs"] if config["output_type"] == "generate_until" else None,
        model=read_model(results),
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
                case = _case(fields, task)
            yield case


def _case(sample: dict[str, Any], task: TaskLog) -> Case:
    doc, provenance = sample["doc"], task.provenance
    gold, prediction = doc["gold"] or {}, Prediction.from_fields(doc["prediction"])
    claim = Claim(
        doc["id"],
        doc["claim"],
        Verdict(gold["label"]) if gold else None,
        tuple(tuple(SentenceRef(*ref) for ref in refs) for refs in gold.get("evidence", ())),
        hops=gold.get("hops"),
        speaker=doc["speaker"],
        group=doc.get("group"),
        cluster=doc.get("cluster"),
        shortcut=Verdict(gold["shortcut"]) if "shortcut" in gold else None,
    )
    searched = task.imported or provenance.get("retriever") == OWN_RETRIEVAL
    if provenance["format"] == 1 and "retriever" in provenance:
        # Format 1 named the task's retriever even so. Only a model that searched for itself answered in JSON.
        searched = sample["filtered_resps"] == [json.dumps(doc["prediction"], ensure_ascii=False)]
    shown = [] if searched else doc["evidence"] or []
    ranked = task.decoding is None or bool(
        task.model.description and not json.loads(*sample["filtered_resps"])["cites"]
    )
    kept = (gold["sentences"] if claim.evidence else shown) + doc["cited"]
    return Case(
        claim,
        prediction,
        int(doc["position"]),
        None if searched else tuple(map(_ref, shown)),
        tuple(PageSentence(_ref(each), each["title"], each["text"]) for each in kept),
        bool(doc["shortened"] or doc.get("left_out")),
        ranked,
    )


def _ref(sentence: Mapping[str, Any]) -> SentenceRef:
    return SentenceRef(sentence["page"], sentence["line"])
