"""Sorts the logs under lm-eval's output paths into runs, and checks them against their printed scores."""

import json
import logging
import math
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from fv_harness.errors import FvError
from fv_harness.runs.garbage import rarely_collecting
from fv_harness.runs.identity import Model
from fv_harness.runs.logs import find_results, read_cases, read_tasks
from fv_harness.runs.run import Evaluation, Part, Run, TaskLog
from fv_harness.scoring.metrics import score_groups

logger = logging.getLogger(__name__)


@rarely_collecting()
def load_run(path: str | os.PathLike[str]) -> Run:
    """The run in an `output_path`, in the `--out` of `fv score`, or in one results file."""
    run, *others = runs = read_runs([Path(path).expanduser()])
    tasks = [part.task for each in run.evaluations for part in each.parts]
    if others:
        choices = "; ".join(f"{each.label}: {each.evaluations[0].task.results_file}" for each in runs)
        raise FvError(f"{path} holds {len(runs)} runs. Give the folder or results file of one ({choices}).")
    (name, count), *_ = Counter(task.name for task in tasks).most_common(1)
    if count > 1:
        files = ", ".join(str(task.results_file) for task in tasks if task.name == name)
        raise FvError(f"{name} ran with different data or options in {path}. Give one results file: {files}.")
    return run


def read_runs(paths: Sequence[Path], task: str | None = None) -> list[Run]:
    """A run for each model in each output path. A model's paths make one run if no task is in two of them.

    Args:
        task: Reads only the evaluations of this name.
    """
    found = _join(_outputs(paths))
    groups = [_groups(tasks) for tasks in found]
    names = dict.fromkeys(name for each in groups for name, _ in each)
    if task is not None and task.lower() not in names:
        raise FvError(f"The run has no {task}. Give --task one of: {', '.join(names)}.")
    return [
        Run(label, tasks[0].model, [_read(name, members) for name, members in each if not task or name == task.lower()])
        for label, tasks, each in zip(_labels([tasks[0] for tasks in found]), found, groups, strict=True)
    ]


def _outputs(paths: Sequence[Path]) -> list[list[TaskLog]]:
    """The tasks of each model in each output path, in the order of `paths` and each file once."""
    outputs = []
    seen: set[Path] = set()
    for path in paths:
        tasks = [task for file in find_results(path) for task in read_tasks(file)]
        if not tasks:
            raise FvError(f"{path} holds none of fv_harness's tasks. Give the output of a task such as fever_fv.")
        grouped = defaultdict(list)
        for task in sorted(tasks, key=lambda task: task.date):
            grouped[task.output, _row(task)].append(task)
        for members in grouped.values():
            if new := [task for task in _newest(members) if task.samples_file.resolve() not in seen]:
                seen.update(task.samples_file.resolve() for task in new)
                outputs.append(new)
    return outputs


def _row(task: TaskLog) -> tuple[Model, str | None]:
    """A name never makes two models one, but a user who names two runs differently gets both."""
    return task.model, task.results.config.name


def _conditions(task: TaskLog) -> str:
    return json.dumps(task.conditions, sort_keys=True)


def _newest(oldest_first: Sequence[TaskLog]) -> list[TaskLog]:
    """The last of each task's repeats. On other data or with other options, a task is not a repeat."""
    repeats = defaultdict(list)
    for task in oldest_first:
        repeats[task.name, _conditions(task)].append(task)
    for *older, newest in repeats.values():
        if older:
            logger.warning(
                "%s ran %d times; using the newest, %s. To use another, give its results file.",
                *(newest.name, len(older) + 1, newest.results_file),
            )
    return [tasks[-1] for tasks in repeats.values()]


def _join(outputs: Sequence[list[TaskLog]]) -> list[list[TaskLog]]:
    """Once two of a model's outputs share a task on one file, nothing says which of them its other outputs go with."""

    def work(task: TaskLog) -> tuple[object, str, str, str | None]:
        return _row(task), task.name, task.provenance.files[0].sha256, task.provenance.probe

    counts = Counter(key for tasks in outputs for key in set(map(work, tasks)))
    ambiguous = {row for (row, *_), count in counts.items() if count > 1}
    runs: dict[object, list[TaskLog]] = defaultdict(list)
    for number, tasks in enumerate(outputs):
        runs[number if _row(tasks[0]) in ambiguous else _row(tasks[0])] += tasks
    return list(runs.values())


def _labels(firsts: Sequence[TaskLog]) -> list[str]:
    """Each run's model's name, with as much more as tells it from the others."""

    def candidates(number: int, task: TaskLog) -> list[str]:
        model, folder = task.model, task.output.name
        name = model.short_name
        difference = model.brief_difference([other.model for other in firsts if other.model.short_name == name])
        details = [model.public_name, difference, ", ".join(filter(None, [folder, difference]))]
        details += [f"{task.output.parent.name}/{folder}", str(number)]
        return [name, *(f"{name} ({detail})" if detail not in ("", name) else name for detail in details)]

    options = [candidates(number, task) for number, task in enumerate(firsts, 1)]
    labels = []
    for own in options:
        rivals = [other for other in options if other[0] == own[0]]
        level = next(level for level in range(len(own)) if len({other[level] for other in rivals}) == len(rivals))
        labels.append(own[level])
    return labels


def _groups(tasks: Sequence[TaskLog]) -> list[tuple[str, list[TaskLog]]]:
    """The name and the tasks of each evaluation."""
    groups: dict[tuple[str, str], list[TaskLog]] = defaultdict(list)
    for task in sorted(tasks, key=lambda task: (task.name, task.date)):
        subset = task.provenance.subset
        name = task.name.replace(subset, task.provenance.benchmark) if subset else task.name
        groups[name, _conditions(task)].append(task)
    return [(name if len(members) > 1 else members[0].name, members) for (name, _), members in groups.items()]


def _read(name: str, tasks: Sequence[TaskLog]) -> Evaluation:
    evaluation = Evaluation(name, [Part(task, list(read_cases(task))) for task in tasks])
    for part in evaluation.parts:
        _check(evaluation, part)
    return evaluation


def _check(evaluation: Evaluation, part: Part) -> None:
    file, remedy = part.task.samples_file, "It was cut off or changed: run lm_eval again."
    if not part.cases:
        raise FvError(f"{file} is empty. {remedy}")
    (claim_id, count), *_ = Counter(case.claim.id for case in part.cases).most_common(1)
    if count > 1:
        raise FvError(f"{file} holds claim {claim_id} {count} times. Run lm_eval again, with each claim once.")
    if part.task.logged not in (None, len(part.cases)):
        raise FvError(f"{file} holds {len(part.cases):,} of the {part.task.logged:,} claims that ran. {remedy}")
    if evaluation.probe:
        return
    claims, predictions = [case.claim for case in part.cases], [case.prediction for case in part.cases]
    scores = evaluation.scores(part.cases) | score_groups(evaluation.metrics, claims, predictions)
    for key, printed in part.task.printed.items():
        if not math.isclose(scores.get(key, math.nan), printed, abs_tol=1e-9):
            raise FvError(f"{file} does not give the {key} of {printed:.4f} that lm-eval printed. {remedy}")
