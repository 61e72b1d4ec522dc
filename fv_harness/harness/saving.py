"""Makes lm-eval save a run whole or fail. On its own it writes in place, and only warns if it cannot."""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lm_eval.utils import simple_parse_args_string

from fv_harness.errors import FvError
from fv_harness.harness.kept import KeptAnswers
from fv_harness.harness.mistakes import fail_at_the_end
from fv_harness.models.identity import without_credentials
from fv_harness.runs.outputs import check_writable, saving_into

_Samples = Mapping[str, Sequence[Any]]


def check_output_path(output_path: str | None, model_name: str = "") -> None:
    """Refuses a place where the run could not be saved."""
    if output_path:
        path = Path(output_path)
        check_writable(path.parent if path.suffix == ".json" else path / model_name)


def guard_saving(tracker: Any, kept: KeptAnswers) -> None:
    """Checks the output path now. lm-eval's first call to save then writes the samples too, or raises."""
    check_output_path(tracker.output_path, tracker.general_config_tracker.model_name_sanitized)
    saved: set[str] = set()

    def save_results(results: dict[str, Any], samples: _Samples | None = None) -> None:
        advice = f" The answers are kept. {kept.how}." if kept.holds_any else ""
        _drop_credentials(results)
        saved.clear()
        try:
            _save(tracker, results, samples or {})
        except (FvError, OSError) as error:
            raise FvError(
                f"The run was not saved in {tracker.output_path}: {str(error).rstrip('.')}.{advice}"
            ) from None
        saved.update(samples or ())
        if gaps := refusals(results):
            fail_at_the_end(gaps)
        else:
            kept.finish()

    def save_samples(task_name: str, samples: Sequence[Any]) -> None:
        if task_name not in saved:
            type(tracker).save_results_samples(tracker, task_name, samples)

    tracker.save_results_aggregated, tracker.save_results_samples = save_results, save_samples


def refusals(results: Mapping[str, Any]) -> str:
    """Says which claims the verifier would not take, if any. The other answers then stay on disk."""
    used = {task: config.get("metadata", {}).get("provenance", {}) for task, config in results["configs"].items()}
    counts = [f"{count:,} of {task}" for task, each in used.items() if (count := each.get("refused_claims"))]
    return (
        f"The verifier refused some claims ({', '.join(counts)}), which count as unanswered and wrong. Mend them, "
        "and add resume=true to --model_args (resume=True in fv.evaluate) to ask only those."
    ) * bool(counts)


def _drop_credentials(results: dict[str, Any]) -> None:
    """lm-eval would write all of `--model_args`, once for the run and once for each task."""
    given = results.get("config", {}).get("model_args") or {}
    arguments = simple_parse_args_string(given) if isinstance(given, str) else given
    if (safe := without_credentials(arguments)) != arguments:
        results["config"]["model_args"] = safe
        for config in results["configs"].values():
            metadata = config.get("metadata", {})
            copied = {key: metadata[key] for key in arguments if key in metadata}
            config["metadata"] = {key: metadata[key] for key in metadata if key not in copied}
            config["metadata"] |= without_credentials(copied)


def _save(tracker: Any, results: dict[str, Any], samples: _Samples) -> None:
    stock, asked = type(tracker), tracker.output_path
    if not asked:
        stock.save_results_aggregated(tracker, results, samples)
        return
    path, log = Path(asked), logging.getLogger(stock.__module__)
    names_file = path.suffix == ".json"
    with saving_into(path.parent if names_file else path) as work:

        def names_no_draft(record: logging.LogRecord) -> bool:
            return work.name not in record.getMessage()

        tracker.output_path = str(work / path.name if names_file else work)
        log.addFilter(names_no_draft)
        try:
            stock.save_results_aggregated(tracker, results, samples)
            for task, rows in samples.items():
                stock.save_results_samples(tracker, task, rows)
        finally:
            tracker.output_path = asked
            log.removeFilter(names_no_draft)
        if not _is_whole(work, sum(map(len, samples.values()))):
            raise FvError("lm-eval could not write all of it, as happens on a full disk")


def _is_whole(folder: Path, samples: int) -> bool:
    try:
        (results,) = (path for path in folder.rglob("*.json") if path.is_file())
        json.loads(results.read_bytes())
    except ValueError:
        return False
    lines = 0
    for path in folder.rglob("samples_*.jsonl"):
        with path.open("rb") as file:
            lines += sum(line.endswith(b"\n") for line in file)
    return lines == samples
