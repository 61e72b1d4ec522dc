"""A leaderboard file from a run: checked, and honest about what the format cannot hold."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fv_harness._util.files import atomic_path
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import Prediction, Verdict
from fv_harness.errors import FvError
from fv_harness.predictions.file import MARK
from fv_harness.predictions.scorecard import score_lines
from fv_harness.runs.run import SAW_GOLD, Evaluation, Run
from fv_harness.runs.schema import Setting
from fv_harness.scoring.metrics import mean_scores

_FALL_BACK = Verdict.NOT_ENOUGH_INFO
_ASSUMED = "does not say what the system saw"


def _account(run: Evaluation, written: Evaluation) -> list[str]:
    """What the file lost of the run, and the scores of both."""
    labels = run.benchmark.labels
    pairs = [(a.prediction.verdict, b.prediction.verdict) for a, b in zip(run.cases, written.cases, strict=True)]
    unanswered = sum(before is None for before, _ in pairs)
    lines = [f"Unanswered claims: {unanswered:,}" + (f", written as {labels[_FALL_BACK]}." if unanswered else ".")]
    if lost := sum(before is not None and (not after or labels[before] != labels[after]) for before, after in pairs):
        lines.append(
            f"Verdicts that the format cannot hold: {lost:,}. It has a verdict only beside a cited sentence, "
            f"and reads as {labels[_FALL_BACK]} without one."
        )
    if not run.metrics:
        return [*lines, "The claims have no gold labels, so there are no scores."]
    if (before := _scores(run)) == (after := _scores(written)):
        return [*lines, "The file scores exactly as the run did.", *score_lines(["score"], [before])]
    return [*lines, "The file scores differently from the run.", *score_lines(["run", "file"], [before, after])]


def _scores(evaluation: Evaluation) -> dict[str, float]:
    """The figures that lm-eval prints: each task's, and for a group their mean."""
    by_task = {part.task.name: evaluation.scores(part.cases) for part in evaluation.parts}
    if len(by_task) > 1:
        by_task[f"{evaluation.name} (mean of tasks)"] = mean_scores([*by_task.values()])
    width = max(map(len, by_task))
    return {f"{name:{width}}  {key}": value for name, scores in by_task.items() for key, value in scores.items()}


def choose(runs: Sequence[Run]) -> Evaluation:
    """The one evaluation that has a leaderboard."""
    found = [(run, each) for run in runs for each in run.evaluations if not each.probe]
    if not found:
        raise FvError("The run is a probe, whose evidence was tampered with. Give a run made without fv_probe.")
    if not (fit := [(run, each) for run, each in found if each.benchmark.has_leaderboard]):
        names = ", ".join(name for name, benchmark in BENCHMARKS.items() if benchmark.has_leaderboard)
        raise FvError(f"There is no leaderboard for {_names(found)}. Give a run of one of: {names}.")
    if len(labels := list(dict.fromkeys(run.label for run, _ in fit))) > 1:
        raise FvError(f"The folder holds several runs ({', '.join(labels)}). Give one's folder or results file.")
    if len({each.name for _, each in fit}) > 1:
        raise FvError(f"The run holds several tasks, or hops run with different options. Give --task: {_names(fit)}.")
    if len(fit) > 1:
        files = ", ".join(str(each.task.results_file) for _, each in fit)
        raise FvError(f"{_names(fit)} ran with different data or options. Give one results file: {files}.")
    return fit[0][1]


def _names(found: Sequence[tuple[Run, Evaluation]]) -> str:
    return ", ".join(dict.fromkeys(evaluation.name for _, evaluation in found))


def write_submission(evaluation: Evaluation, path: Path, *, marked: bool = False) -> str:
    """Writes the official file, which takes the place of `path` only once it has been read back whole.

    Returns an account for the terminal.

    Args:
        marked: Writes a run that is partial, or may have seen gold evidence, with that said in every record.
    """
    marks = _marks(evaluation)
    if marks and not marked:
        remedy = "Score the file again with --setting" if marks == [_ASSUMED] else "Run a whole _open or _test task"
        raise FvError(
            f"{evaluation.name} {' and '.join(marks)}. {remedy}, "
            "or add --marked for a file that is marked as not for a leaderboard."
        )
    benchmark, claims = evaluation.benchmark, [case.claim for case in evaluation.cases]
    text = benchmark.format_predictions(claims, [_answered(case.prediction) for case in evaluation.cases])
    with atomic_path(path) as temporary:
        temporary.write_text(_mark(text, marks) if marks else text, encoding="utf-8", newline="")
        read = dict(zip((claim.id for claim in claims), benchmark.read_predictions(temporary, claims), strict=True))
    parts = [
        replace(part, cases=[replace(case, prediction=read[case.claim.id]) for case in part.cases])
        for part in evaluation.parts
    ]
    size = f"{len(claims):,} claims ({evaluation.split})"
    lines = [f"Wrote {path} from {evaluation.name}: {size}, in the official order."]
    if marks:
        lines.append(f'Not for a leaderboard: the run {" and ".join(marks)}. Each record says so in "{MARK}".')
    lines += [f"{file.name} is an {file.origin} file." for file in evaluation.files if file.origin.startswith("un")]
    return "\n".join(lines + _account(evaluation, replace(evaluation, parts=parts)))


def _marks(evaluation: Evaluation) -> list[str]:
    used, done = evaluation.provenance, len(evaluation.cases)
    marks = [f"is partial ({done:,} of {used.split_claims:,} claims)"] if done < used.split_claims else []
    if used.not_for_leaderboard:
        marks += used.not_for_leaderboard.removeprefix("the run ").split(" and ")
    if used.setting == Setting.GIVEN:
        marks.append(SAW_GOLD)
    elif used.setting_assumed:
        marks.append(_ASSUMED)
    return list(dict.fromkeys(marks))


def _answered(prediction: Prediction) -> Prediction:
    return prediction if prediction.verdict else replace(prediction, verdict=_FALL_BACK)


def _mark(text: str, marks: Sequence[str]) -> str:
    mark = {MARK: f"the run {' and '.join(marks)}"}
    if text.startswith("["):
        return json.dumps([record | mark for record in json.loads(text)]) + "\n"
    return "".join(json.dumps(json.loads(line) | mark) + "\n" for line in text.split("\n") if line)
