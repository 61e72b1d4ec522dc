"""The table of what each run really used."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from fv_harness.report.entries import Entry
from fv_harness.report.tables.table import Cell, Table
from fv_harness.runs.command import command
from fv_harness.runs.run import Evaluation, TaskLog


def conditions(entries: Sequence[Entry]) -> Table:
    """Each entry's model, task and data."""
    rows, records = [], []
    for entry in entries:
        each, model, tasks = entry.evaluation, entry.run.model, [part.task for part in entry.evaluation.parts]
        hardware = dict.fromkeys(f"Hardware: {task.hardware}" for task in tasks)
        about = [model.public_name * (model.public_name != entry.label), model.description, *model.settings]
        about += [*model.weights, *hardware, *_usage(tasks), f"A repeat of {entry.seeds}" if entry.seeds else ""]
        task = "a file of predictions" if each.task.imported else f"{each.name}, version {each.task.version}"
        files = [f"{file.name}: {file.origin}, SHA-256 {file.sha256[:12]}" for file in each.files]
        cells = {
            "model": Cell(entry.label, tuple(filter(None, about))),
            "task": Cell(task, (*each.options, *_limits(tasks), *_dates(tasks), *_versions(tasks))),
            "data": Cell(each.data, (*files, *_remarks(each))),
        }
        if repeating := command(each):
            cells["task"] = replace(cells["task"], details=(*cells["task"].details, f"To repeat: {repeating}"))
        rows.append(list(cells.values()))
        texts = {key: [cell.text, *cell.details] for key, cell in cells.items()}
        records.append(entry.record(**texts, command=repeating))
    return Table("What was run", ["Run", "Task", "Data"], rows, text_columns=3, records={"runs": records})


def _remarks(evaluation: Evaluation) -> list[str]:
    used = [part.task.provenance for part in evaluation.parts]
    counts: dict[str, list[int]] = {
        "prompts had their evidence shortened": [case.shortened for case in evaluation.cases if case.shown],
        "of the task's claims have no whole gold set in the text": [each.unresolved_claims or 0 for each in used],
        "claims have no ranking in the run file": [each.retriever_missing_claims for each in used],
        "ranked pages are not in the corpus": [each.retriever_unknown_pages for each in used],
        "rankings have scores at odds with their ranks": [each.retriever_rising_scores for each in used],
        "retrieved sentences are not in the corpus": [each.retriever_unknown_sentences for each in used],
        "retrieved sentences differ from the corpus's text": [each.retriever_altered_sentences for each in used],
    }
    remarks = [f"{sum(each):,} {words}" for words, each in counts.items() if any(each)]
    if ids := dict.fromkeys(str(claim_id) for each in used for claim_id in each.shot_ids):
        remarks.append(f"Shown solved: training claims {', '.join(ids)}")
    seen = evaluation.provenance.seen_in_training
    return remarks + ([f"Shares claims with the model's training data: {seen.source}"] if seen else [])


def _limits(tasks: Sequence[TaskLog]) -> list[str]:
    limits = dict.fromkeys(task.results.config.limit for task in tasks)
    return [f"--limit {limit:.12g}" for limit in limits if limit is not None]


def _versions(tasks: Sequence[TaskLog]) -> list[str]:
    """Runs of formats 1 and 2 recorded none."""
    versions = dict.fromkeys(task.provenance.package_version for task in tasks)
    return [f"fv_harness {version or 'before 0.2.0'}" for version in versions]


def _usage(tasks: Sequence[TaskLog]) -> list[str]:
    """What a hosted verifier counted, which covers all tasks of a results file."""
    counts = {task.results_file: task.results.config.usage for task in tasks}.values()
    totals = [f"{count:,} {name.replace('_', ' ')}" for name, count in sum(map(Counter, counts), Counter()).items()]
    return [f"The whole run used {', '.join(totals)}"] if totals else []


def _dates(tasks: Sequence[TaskLog]) -> list[str]:
    """When each task ran."""
    dates = {task.name: f"{datetime.fromtimestamp(task.date, UTC):%Y-%m-%d %H:%M} UTC" for task in tasks}
    if len(set(dates.values())) == 1:
        return [f"{'Scored' if tasks[0].imported else 'Ran'} {dates[tasks[0].name]}"]
    return [f"{name} ran {date}" for name, date in dates.items()]
