"""Reads the two kinds of file that `lm_eval --log_samples --output_path` writes."""

import glob
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from tqdm import tqdm

from fv_harness._util.files import Record, read_text, with_location
from fv_harness.claims import Claim, Prediction
from fv_harness.errors import FvError
from fv_harness.runs.identity import read_model
from fv_harness.runs.run import Case, TaskLog
from fv_harness.runs.schema import Document, LoggedSample, ResultsFile, Setting

_STAMP = r"\d{4}-\d\d-\d\dT[\d.-]+"
_STAMPED = re.compile(rf".*_({_STAMP})\.json")
LOG_NAME = re.compile(rf".*_{_STAMP}\.json|samples_.*_{_STAMP}\.jsonl")
# A run is written in a folder whose name starts so, and moved out of it once it is whole.
DRAFT = ".fv-saving-"
_HOW = "Run lm_eval with --log_samples --output_path FOLDER, and give that folder."


def find_results(path: Path) -> list[Path]:
    """The results files under an `--output_path`, or the one that is named."""
    if path.is_dir():
        found = [file for file in path.rglob("*.json") if _STAMPED.fullmatch(file.name) and _is_saved(file, path)]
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


def _is_saved(file: Path, folder: Path) -> bool:
    """A kill may have left a draft."""
    return not any(part.startswith(DRAFT) for part in file.relative_to(folder).parts[:-1])


@contextmanager
def _checked(record: Record) -> Iterator[dict[str, Any]]:
    """Turns the schema's complaint into one line that names the record."""
    with with_location(record) as fields:
        try:
            yield fields
        except ValidationError as error:
            problem = error.errors()[0]
            if isinstance(cause := problem.get("ctx", {}).get("error"), FvError):
                raise cause from None
            raise FvError(
                f"{'.'.join(map(str, problem['loc']))} is not as a run holds it ({problem['msg']}). Run lm_eval again."
            ) from None


def read_tasks(path: Path) -> list[TaskLog]:
    """This project's tasks in a results file."""
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise FvError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Run lm_eval again.") from None
    with _checked(Record(str(path), content if isinstance(content, dict) else {})) as fields:
        results = ResultsFile.of_our_tasks(fields)
        return [_task(name, results, path) for name in results.configs] if results else []


def _task(name: str, results: ResultsFile, path: Path) -> TaskLog:
    config, stamp = results.configs[name], _STAMPED.sub(r"\1", path.name)
    return TaskLog(
        name=name,
        version=results.versions.get(name),
        provenance=config.metadata.provenance,
        size=results.counts[name].original,
        logged=results.counts[name].effective or None,
        printed=results.scores(name),
        decoding=config.decoding,
        model=read_model(results, name),
        hardware=_hardware(results.pretty_env_info or ""),
        output=_output_path(path.resolve(), results),
        results=results,
        results_file=path,
        samples_file=path.with_name(f"samples_{name}_{stamp}.jsonl"),
    )


def _output_path(file: Path, results: ResultsFile) -> Path:
    """lm-eval writes OUTPUT/MODEL/results_DATE.json, or OUTPUT_DATE.json for an OUTPUT.json."""
    if (stem := file.name.rpartition("_")[0]) != "results":
        return file.with_name(f"{stem}.json")
    return file.parent.parent if file.parent.name == results.model_name_sanitized else file.parent


def _hardware(environment: str) -> str:
    """The GPU, or else the processor, that PyTorch's description of the machine names."""
    match = re.search(r"GPU 0: (.+)", environment) or re.search(r"Model name: +(.+)", environment)
    return match[1].strip() if match else "not recorded"


def read_cases(task: TaskLog) -> Iterator[Case]:
    """Streams a task's logged claims."""
    if not task.samples_file.is_file():
        raise FvError(f"{task.results_file} has no samples file for {task.name} beside it. {_HOW}")
    path, provenance, multiple_choice = task.samples_file, task.provenance, task.decoding is None
    closed_book = provenance.setting == Setting.CLOSED and not task.imported
    with path.open("rb", buffering=1 << 20) as file:
        lines = tqdm(file, desc=f"Reading {task.name}", unit=" claims", delay=2, leave=False)
        for number, line in enumerate(lines, 1):
            if not line.isspace():
                doc = _sample(line, path, number).upgraded(provenance, multiple_choice=multiple_choice)
                if doc.prediction is None:
                    raise FvError(f"{path}, line {number}: the claim has no prediction. Run lm_eval again.")
                yield _case(doc, doc.prediction, closed_book)


def _sample(line: bytes, path: Path, number: int) -> LoggedSample:
    try:
        return LoggedSample.model_validate_json(line)
    except (ValueError, KeyError, TypeError):
        place = f"{path}, line {number}"
    # Python's slower parser also takes half a character, and the checks below name the cause.
    try:
        content = json.loads(line)
    except ValueError:
        raise FvError(f"{place}: not valid JSON. It was cut off or changed: run lm_eval again.") from None
    with _checked(Record(place, content if isinstance(content, dict) else {})) as fields:
        return LoggedSample.model_validate(fields)


def _case(doc: Document, prediction: Prediction, closed_book: bool) -> Case:
    gold = doc.gold
    claim = Claim(
        doc.id,
        doc.claim,
        gold.label if gold else None,
        gold.evidence if gold else (),
        hops=gold.hops if gold else None,
        speaker=doc.speaker,
        group=doc.group,
        cluster=doc.cluster,
        shortcut=gold.shortcut if gold else None,
        question=doc.question,
    )
    shown = doc.evidence or []
    return Case(
        claim,
        prediction,
        doc.position,
        None if doc.evidence is None and not closed_book else tuple(sentence.ref for sentence in shown),
        (*(gold.sentences if gold else ()), *doc.cited, *shown),
        bool(doc.shortened or doc.left_out),
        doc.ranked,
    )
