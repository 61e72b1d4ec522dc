"""A model card's scores, read from lm-eval's own files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from huggingface_hub import EvalResult

from fv_harness.errors import FvError
from fv_harness.report.entries import line_up
from fv_harness.report.formats.text import escape_markdown, markdown_table
from fv_harness.report.tables import scores as score_tables
from fv_harness.runs.reading import read_runs
from fv_harness.runs.run import SETTINGS, Evaluation, Run


def read_results(paths: Sequence[Path], folder: Path) -> list[Run]:
    """The runs under `paths`, all of which must be of the weights now in `folder`."""
    runs = read_runs(paths)
    saved = max(file.stat().st_mtime for file in folder.glob("*.safetensors"))
    for run in runs:
        if probes := [each.name for each in run.evaluations if each.probe]:
            raise FvError(f"{probes[0]} ran with fv_probe, and a probe's figures are no scores. Leave that run out.")
        # Not even the repository's own id will do: that run measured whatever was on the Hub then.
        arguments = run.evaluations[0].task.results.config.model_args
        measured = Path(arguments.get("pretrained", ""), arguments.get("subfolder", ""))
        if measured.expanduser().resolve() != folder.resolve():
            raise FvError(
                f"The results are of {measured}, which is not the folder {folder}. Give only runs made with "
                f"pretrained={folder}, and run fv publish in the folder where lm_eval ran."
            )
        for task in (part.task for evaluation in run.evaluations for part in evaluation.parts):
            if task.date < saved:
                raise FvError(f"The weights in {folder} are newer than {task.results_file}. Evaluate them again.")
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
