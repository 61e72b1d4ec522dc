"""Sorts the logs under lm-eval's output paths into runs, and checks them against their printed scores."""

import json
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from fv_harness.errors import FvError
from fv_harness.reporting.evaluation import Evaluation, Model, Part, Run, TaskLog
from fv_harness.reporting.logs import find_results, read_cases, read_tasks

logger = logging.getLogger(__name__)


def read_runs(paths: Sequence[Path]) -> list[Run]:
    """A run for each model under each path. Paths with different tasks of one model make one run."""
    found: list[tuple[Path, dict[str, TaskLog]]] = []
    seen: set[Path] = set()
    for path in paths:
        for tasks in _newest_tasks(path):
            files = {name: task.samples_file.resolve() for name, task in tasks.items()}
            if not (new := {name: task for name, task in tasks.items() if files[name] not in seen}):
                continue
            seen.update(files.values())
            same = [known for _, known in found if _model(known) == _model(new) and not known.keys() & new.keys()]
            if same:
                same[-1].update(new)
            else:
                found.append((path, new))
    labels = _labels([(path, _model(tasks)) for path, tasks in found])
    return [
        Run(label, _model(tasks), list(_evaluations(list(tasks.values()))))
        for label, (_, tasks) in zip(labels, found, strict=True)
    ]


def _model(tasks: dict[str, TaskLog]) -> Model:
    return next(iter(tasks.values())).model


def _newest_tasks(path: Path) -> list[dict[str, TaskLog]]:
    tasks = [task for file in find_results(path) for task in read_tasks(file)]
    if not tasks:
        raise FvError(f"{path} holds none of fv_harness's tasks. Give the output of a task such as fever_fv.")
    by_model: dict[Model, dict[str, TaskLog]] = defaultdict(dict)
    for task in sorted(tasks, key=lambda task: task.date):
        by_model[task.model][task.name] = task
    for (model, name), count in Counter((task.model, task.name) for task in tasks).items():
        if count > 1:
            logger.warning(
                "%s ran %d times; using the newest, %s. To use another, give its results file.",
                *(name, count, by_model[model][name].results_file),
            )
    return list(by_model.values())


def _labels(runs: Sequence[tuple[Path, Model]]) -> list[str]:
    """Each model's name, with as much more as tells it from the others."""

    def candidates(number: int, path: Path, model: Model) -> list[str]:
        # Training saves into a folder called "model", which names nothing.
        name = Path(model.name.rstrip("/").removesuffix("/model")).name or model.name
        details = [model.public_name, ", ".join(model.settings), path.resolve().name, str(number)]
        return [name, *(f"{name} ({detail})" if detail else name for detail in details)]

    options = [candidates(number, *run) for number, run in enumerate(runs, 1)]
    labels = []
    for own in options:
        rivals = [other for other in options if other[0] == own[0]]
        level = next(level for level in range(len(own)) if len({other[level] for other in rivals}) == len(rivals))
        labels.append(own[level])
    return labels


def _evaluations(tasks: Sequence[TaskLog]) -> Iterator[Evaluation]:
    groups: dict[tuple[str, str], list[TaskLog]] = defaultdict(list)
    for task in sorted(tasks, key=lambda task: task.name):
        subset = task.provenance["subset"]
        shared = {key: value for key, value in task.provenance.items() if key not in ("subset", "unresolved_claims")}
        name = task.name.replace(subset, task.provenance["benchmark"]) if subset else task.name
        groups[name, json.dumps([shared, task.version, task.decoding], sort_keys=True)].append(task)
    for (name, _), members in groups.items():
        parts = [Part(task, list(read_cases(task))) for task in members]
        evaluation = Evaluation(name if len(parts) > 1 else members[0].name, parts)
        for part in parts:
            _check(evaluation, part)
        yield evaluation


def _check(evaluation: Evaluation, part: Part) -> None:
    file, remedy = part.task.samples_file, "It was cut off or changed: run lm_eval again."
    if not part.cases:
        raise FvError(f"{file} is empty. {remedy}")
    (claim_id, count), *_ = Counter(case.claim.id for case in part.cases).most_common(1)
    if count > 1:
        raise FvError(f"{file} holds claim {claim_id} {count} times. Run lm_eval again, with each claim once.")
    if part.task.logged not in (None, len(part.cases)):
        raise FvError(f"{file} holds {len(part.cases):,} of the {part.task.logged:,} claims that ran. {remedy}")
    scores = evaluation.scores(part.cases)
    for key, printed in part.task.printed.items():
        if not math.isclose(scores.get(key, math.nan), printed, abs_tol=1e-9):
            raise FvError(f"{file} does not give the {key} of {printed:.4f} that lm-eval printed. {remedy}")
