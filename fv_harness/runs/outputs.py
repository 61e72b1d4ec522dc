"""Keeps `--out` off the files that runs consist of or rest on."""

from collections.abc import Sequence
from pathlib import Path

from fv_harness._util.files import sha256
from fv_harness.errors import FvError
from fv_harness.runs.logs import LOG_NAME, find_results, read_tasks


def check_outputs(outputs: Sequence[Path], runs: Sequence[Path]) -> None:
    """Refuses a log of any run, and an input of `runs`. Inputs are known by their hashes, so under any path."""
    results = [file for run in runs for file in find_results(run)]
    logs = [each for folder in {file.parent for file in results} for each in folder.iterdir()]
    logs = [each for each in logs if LOG_NAME.fullmatch(each.name) and each.exists()]
    inputs = {digest for file in results for task in read_tasks(file) for digest in task.input_hashes}
    for output in outputs:
        if output.is_dir():
            raise FvError(f"{output} is a folder. Name a file with --out.")
        target = output.resolve()
        named_so = LOG_NAME.fullmatch(output.name) or LOG_NAME.fullmatch(target.name)
        if named_so or target in map(Path.resolve, runs) or (output.exists() and any(map(output.samefile, logs))):
            raise FvError(f"--out {output} would overwrite a run's own log. Name another file.")
        if output.is_file() and sha256(output) in inputs:
            raise FvError(f"--out {output} would overwrite a file that the run was made from. Name another file.")
