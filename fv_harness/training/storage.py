"""The plain files that stages pass on, and the journals that let them resume."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from tqdm.auto import tqdm

from fv_harness._util.files import json_lines, json_records, sha256, write_text
from fv_harness.errors import FvError
from fv_harness.training.failures import Failure, Tolerance

T = TypeVar("T")
R = TypeVar("R")


def digest(*values: object) -> str:
    """A hash of plain data and dataclasses."""
    return hashlib.sha256(to_json(values)).hexdigest()[:32]


def content_hash(path: Path) -> list[str]:
    """The hash of a file, or of each set of weights in a folder."""
    return [sha256(file) for file in ([path] if path.is_file() else sorted(path.glob("*.safetensors")))]


def write_rows(path: Path, rows: Iterable[object]) -> None:
    """Writes dataclasses as JSON Lines."""
    write_text(path, "".join(f"{to_json(row).decode()}\n" for row in rows))


def read_rows(path: Path, kind: type[T]) -> list[T]:
    """Reads what `write_rows` wrote, or the same from another hand."""
    adapter, rows = TypeAdapter(kind), []
    for place, fields in json_records(path):
        try:
            rows.append(adapter.validate_python(fields))
        except ValidationError as error:
            problem = error.errors()[0]
            raise FvError(f"{place}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}. Mend that line.") from None
    return rows


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yields an empty folder that replaces `path` only if the block succeeds."""
    temporary = path.with_name(f".{path.name}.tmp")
    shutil.rmtree(temporary, ignore_errors=True)
    temporary.mkdir(parents=True)
    try:
        yield temporary
        shutil.rmtree(path, ignore_errors=True)
        temporary.rename(path)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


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
