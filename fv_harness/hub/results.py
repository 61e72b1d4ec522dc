"""A model card's scores, read from lm-eval's own files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from huggingface_hub import EvalResult

from fv_harness.errors import FvError
from fv_harness.models.weights import weights_id
from fv_harness.report.entries import line_up
from fv_harness.report.formats.text import escape_markdown, markdown_table
from fv_harness.report.tables import scores as score_tables
from fv_harness.runs.reading import read_runs
from fv_harness.runs.run import SETTINGS, Evaluation, Run
from fv_harness.verifiers.identify import CODE


def read_results(paths: Sequence[Path], folder: Path, parts: Sequence[Path]) -> list[Run]:
    """The runs under `paths`, all of which must be of the weights now in `folder`, which holds the models `parts`."""
    runs = read_runs(paths)
    for run in runs:
        if probes := [each.name for each in run.evaluations if each.probe]:
            raise FvError(f"{probes[0]} ran with fv_probe, and a probe's figures are no scores. Leave that run out.")
        identity, file = run.model.identity, run.evaluations[0].task.results_file
        remedy = f"Evaluate the model with pretrained={folder}, and give that run."
        if not identity.weights:
            raise FvError(f"{file} does not record which weights answered. {remedy}")
        if sorted(identity.weights.values()) != sorted(map(weights_id, parts)):
            raise FvError(f"{file} is of other weights than those now in {folder}. {remedy}")
        if CODE in identity.settings:
            raise FvError(f"{file} is of your own verifier around this model. {remedy}")
    names = [part.task.name for run in runs for each in run.evaluations for part in each.parts if part.task.printed]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise FvError(
            f"The results hold {repeated[0]} twice. Give the one run or results file that the card should show."
        )
    if runs and not names:
        raise FvError("The results hold no scores. Give a run on labelled claims, made without --predict_only.")
    return runs


def _conditions(run: Run, evaluation: Evaluation) -> list[str]:
    return [*evaluation.options, *run.model.settings]


def model_index(runs: Sequence[Run]) -> list[EvalResult]:
    """Every score that lm-eval printed for a whole task, as a fraction."""
    return [
        EvalResult(
            task_type="text-classification",
            task_name="Fact verification",
            dataset_type=each.benchmark.hub_dataset or f"fv_{each.benchmark.name}",
            dataset_name="; ".join([f"{part.task.name}: {each.data}", SETTINGS[each.setting], *each.caveats([part])]),
            dataset_config=part.task.name,
            dataset_split=each.split,
            dataset_args={"task_version": part.task.version, "options": ", ".join(_conditions(run, each))},
            metric_type=key,
            metric_name=each.metrics[key].title,
            metric_value=value,
        )
        for run in runs
        for each in run.evaluations
        for part in each.parts
        for key, value in part.task.printed.items()
        if key in each.metrics
    ]


def results_text(runs: Sequence[Run]) -> str:
    """The same scores for readers, with their intervals, baselines and conditions."""
    blocks = []
    for entry in (entry for entries in line_up(runs) for entry in entries):
        each = entry.evaluation
        for table in score_tables.scores([replace(entry, label="This model")]):
            title = "; ".join([f"{each.data}, {SETTINGS[each.setting]}", *each.caveats()])
            conditions = ", ".join([f"{each.name}, version {each.task.version}", *_conditions(entry.run, each)])
            note = f"{table.note} Task: {conditions}. Hardware: {each.task.hardware}."
            blocks += [f"### {escape_markdown(title)}", markdown_table(table), escape_markdown(note)]
    return "\n\n".join(blocks)
