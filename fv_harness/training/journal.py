"""The journal, by which work on many items resumes: a line for each result, which is never replaced."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter
from tqdm.auto import tqdm

from fv_harness._util.files import json_lines
from fv_harness.errors import Failure
from fv_harness.training.failures import Tolerance
from fv_harness.training.storage import digest

T = TypeVar("T")
R = TypeVar("R")


def journal_path(folder: Path, name: str) -> Path:
    """A run's finished items of one kind of work, under all settings."""
    return folder / "journals" / f"{name}.jsonl"


def resumable(
    journal: Path,
    items: Sequence[T],
    work: Callable[[Sequence[T]], Sequence[R | Failure]],
    *,
    kind: type[R],
    settings: object,
    batch_size: int,
    tolerance: Tolerance,
) -> tuple[list[R | Failure], dict[str, int]]:
    """Applies `work` to the items that the journal has no result for, and adds to it after each batch.

    A result is filed under the item's content and `settings`. Failures are not filed, and
    stop the work as soon as they are too many, or all that it has given.

    Returns:
        The results, and the count of each reason for failure.
    """
    adapter, stamp = TypeAdapter(kind), digest(settings)
    keys = [digest(stamp, item) for item in items]
    journal.parent.mkdir(parents=True, exist_ok=True)
    with journal.open("a+b") as file:
        file.seek(0)
        written = file.read()
        # A run that was killed may have left half a line.
        whole = written[: written.rfind(b"\n") + 1]
        file.truncate(len(whole))
        filed = {fields["key"]: fields["result"] for _, fields in json_lines(whole.splitlines(), str(journal))}
        results: dict[str, R | Failure] = {key: adapter.validate_python(filed[key]) for key in keys if key in filed}
        waiting = [(key, item) for key, item in zip(keys, items, strict=True) if key not in results]
        failed: dict[str, int] = {}
        with tqdm(desc=journal.stem, total=len(items), initial=len(items) - len(waiting)) as progress:
            for start in range(0, len(waiting), batch_size):
                batch = waiting[start : start + batch_size]
                for (key, _), result in zip(batch, work([item for _, item in batch]), strict=True):
                    results[key] = result
                    if not isinstance(result, Failure):
                        entry = {"key": key, "result": adapter.dump_python(result, mode="json")}
                        file.write(f"{json.dumps(entry)}\n".encode())
                file.flush()
                progress.update(len(batch))
                failed = tolerance.count(map(results.get, keys), len(keys))
                tolerance.check_start(results.values())
    return [results[key] for key in keys], failed
