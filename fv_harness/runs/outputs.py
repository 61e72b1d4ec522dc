"""Writes a run whole or not at all, and keeps `--out` off the files that runs consist of or rest on."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fv_harness._util.files import sha256
from fv_harness.errors import FvError
from fv_harness.runs.logs import DRAFT, LOG_NAME, find_results, read_tasks


def check_writable(folder: Path) -> None:
    """Refuses a folder in which no run can be saved, by trying. It leaves nothing behind."""
    try:
        nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
        with TemporaryDirectory(dir=nearest, prefix=DRAFT) as work:
            trial = Path(work, *(part for part in folder.relative_to(nearest).parts if part != ".."))
            trial.mkdir(parents=True, exist_ok=True)
            (trial / "trial").write_bytes(b"trial")
    except OSError as error:
        raise FvError(f"A run cannot be saved in {folder}: {error.strerror}. Name another place.") from None


@contextmanager
def saving_into(folder: Path) -> Iterator[Path]:
    """Yields a folder whose files move into `folder` if the block succeeds.

    A results file moves last. Readers go by that, so a kill at any moment leaves a whole run or none.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=DRAFT) as work:
        yield Path(work)
        for file in sorted(filter(Path.is_file, Path(work).rglob("*")), key=lambda file: file.suffix == ".json"):
            target = folder / file.relative_to(work)
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)


def is_left_by_a_kill(path: Path) -> bool:
    """Whether this entry of a folder that has no results file is what `saving_into` may leave."""
    return path.name.startswith(DRAFT) or bool(LOG_NAME.fullmatch(path.name) and path.suffix == ".jsonl")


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
