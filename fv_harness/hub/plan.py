"""Tells what a path or name stands for, and gathers its repository."""

from collections.abc import Sequence
from pathlib import Path

from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.errors import FvError
from fv_harness.hub.data_sets import PUBLISHABLE, benchmark_in, data_set_repository
from fv_harness.hub.metric import METRIC, metric_repository
from fv_harness.hub.models import model_repository
from fv_harness.hub.repository import Repository
from fv_harness.models.training_file import TRAINING_FILE


def plan(path: Path, repo_id: str, results: Sequence[Path] = (), licence: str | None = None) -> Repository:
    """The repository for a model's folder, the metric, or a benchmark's name or prepared corpus."""
    _check_id(repo_id)
    if (path / TRAINING_FILE).is_file():
        return model_repository(path, repo_id, results, licence)
    name = str(path).lower()
    is_metric, is_corpus = name == METRIC or (path / f"{METRIC}.py").is_file(), (path / "corpus.json").is_file()
    if not (is_metric or is_corpus or name in BENCHMARKS):
        cause = f"has no {TRAINING_FILE}" if path.exists() else "does not exist"
        raise FvError(f"{path} {cause}. Give a trained model's folder, or one of: {', '.join([METRIC, *PUBLISHABLE])}.")
    if results or licence:
        raise FvError("--results and --license are for models. Leave them out.")
    if is_metric:
        return metric_repository(repo_id)
    return data_set_repository(benchmark_in(path) if is_corpus else BENCHMARKS[name], repo_id)


def _check_id(repo_id: str) -> None:
    problem = FvError(f"{repo_id!r} is not a Hub repository's id. Give OWNER/NAME in letters, digits, '-', '_' or '.'.")
    if "/" not in repo_id:
        raise problem
    try:
        validate_repo_id(repo_id)
    except HFValidationError:
        raise problem from None
