"""`fv.evaluate`: lm-eval's own evaluator, called with a verifier."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lm_eval import simple_evaluate
from lm_eval.loggers import EvaluationTracker
from lm_eval.tasks import TaskManager

from fv_harness._util.resources import shipped
from fv_harness.errors import FvError, RefusedClaimError
from fv_harness.harness.backend import VerifierBackend
from fv_harness.harness.saving import check_output_path, refusals
from fv_harness.runs.garbage import rarely_collecting
from fv_harness.verifiers.identify import loaded_with
from fv_harness.verifiers.protocol import Verifier, check_verifier

_LM_EVAL_ARGUMENTS = ("limit", "samples", "predict_only", "log_samples", "use_cache", "num_fewshot")


@rarely_collecting()
def evaluate(
    verifier: Verifier,
    tasks: str | Sequence[str],
    *,
    output_path: str | os.PathLike[str] | None = None,
    name: str | None = None,
    batch_size: int | str = "auto",
    resume: bool = False,
    **arguments: Any,
) -> dict[str, dict[str, float]]:
    """Scores a verifier as `lm_eval --model fv` does.

    Args:
        output_path: Where to write the run, for `fv report` and `fv submit`.
        name: What reports call the verifier, in place of its class or model.
        resume: Whether to reuse the answers of an earlier run that did not finish.
        arguments: The tasks' `fv_` options, and lm-eval's `limit`, `samples`, `predict_only` and `use_cache`.
            A `num_fewshot` above 0 is refused, as a verifier reads no prompt.

    Returns:
        The scores by task or group, and then by metric. Under `accelerate launch`, only the first process gets them.

    Raises:
        RefusedClaimError: The verifier would not take some claims. The run is saved, and the error has its `scores`.
    """
    options = arguments.pop("metadata", {}) | {
        key: arguments.pop(key) for key in list(arguments) if key.startswith("fv_")
    }
    if unknown := sorted(arguments.keys() - _LM_EVAL_ARGUMENTS):
        raise FvError(f"evaluate has no argument {unknown[0]}. It takes fv_ options, {', '.join(_LM_EVAL_ARGUMENTS)}.")
    options = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in options.items()}
    model_args = loaded_with(check_verifier(verifier)) | ({"name": name} if name else {})
    model_args |= {"resume": True} if resume else {}
    # Indexing lm-eval's own tasks takes many seconds, and a verifier answers none of them.
    manager = TaskManager(include_path=str(shipped("tasks")), include_defaults=False, metadata=options)
    names = [task.strip() for task in tasks.split(",")] if isinstance(tasks, str) else list(tasks)
    if unknown := [task for task in names if task not in manager.task_index]:
        raise FvError(f"There is no task {unknown[0]!r}. Name one such as fever_fv_open, hover_open or fv_sample.")
    if (samples := arguments.get("samples")) and not (
        isinstance(samples, dict) and all(map(manager.task_index.get, samples))
    ):
        raise FvError('samples must give indices by task, as in {"fv_sample": [0, 4]}.')
    tracker = EvaluationTracker(output_path=output_path and str(Path(output_path).expanduser()))
    check_output_path(tracker.output_path)
    results = simple_evaluate(
        VerifierBackend(verifier=verifier, batch_size=batch_size, resume=resume, name=name),
        model_args=model_args,
        tasks=names,
        batch_size=batch_size,
        task_manager=manager,
        evaluation_tracker=tracker,
        # Nothing but the files holds the samples, and logging them takes time.
        **{"log_samples": bool(output_path)} | arguments,
    )
    if results is None:
        return {}
    results["config"]["model"] = "fv"
    if "verifier" not in model_args:  # No command makes the user's own object.
        tracker.general_config_tracker.model_source = "fv"
    samples = results.pop("samples", {})
    tracker.save_results_aggregated(results=results, samples=samples)  # The tasks have made it save all, or raise.
    scores = {
        task: {key.removesuffix(",none"): value for key, value in row.items() if _is_score(key)}
        for task, row in results["results"].items()
    }
    if gaps := refusals(results):
        raise _GapsError(f"{gaps} This error's `scores` are those of the run.", scores)
    return scores


class _GapsError(RefusedClaimError):
    def __init__(self, message: str, scores: dict[str, dict[str, float]] | None = None) -> None:
        super().__init__(message)
        self.scores = scores


def _is_score(key: str) -> bool:
    return key.endswith(",none") and not key.endswith("_stderr,none")
