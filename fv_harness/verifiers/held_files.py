"""What lies on disk behind the paths and the models that a verifier holds."""

import functools
import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from fv_harness._util.files import cache_dir, sha256, write_text
from fv_harness.errors import FvError
from fv_harness.models.weights import weights_id

_LARGEST_HASHED = 256 << 20
_MOST_FILES = 20_000

# By a verifier's class and a path that it holds: the file's state when it was last read.
_HELD: dict[tuple[str, Path], str] = {}
# The classes that are answering now, each with the files that it has opened for writing.
_WRITERS: list[tuple[str, set[Path]]] = []


def pretrained_source(model: Any, revision: str | None = None) -> tuple[str, str] | None:
    """Where a transformers model was loaded from, and the `weights_id` of that, if both can be known."""
    name = str(model.name_or_path or "")
    if name and Path(name).is_dir():
        return name, weights_id(name)
    if name and not Path(name).is_absolute() and (revision := revision or _loaded_commit(model, name)):
        with suppress(FvError):
            return name, weights_id(name, revision)
    return None


def _loaded_commit(model: Any, name: str) -> str | None:
    """A model forgets its revision. But Hub code lies in a package named for it, and the cache may hold no other."""
    from huggingface_hub.constants import HF_HUB_CACHE

    snapshots = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots")
    commits = re.findall(r"[0-9a-f]{40}", type(model).__module__)
    commits = commits or [config.parent.name for config in snapshots.glob("*/config.json")]
    return commits[0] if len(commits) == 1 else None


def file_state(holder: str, text: str) -> str | None:
    """A hash of the file or folder that this text names, less what the class `holder` has written there.

    It is empty if there is nothing to count, and `None` for a folder with too many files.
    """
    with suppress(OSError, ValueError, RuntimeError):
        path = Path(text).expanduser().absolute()
        note = _note(holder, path)
        noted = note.read_text(encoding="ascii") if note.exists() else None
        if not path.is_dir():
            _HELD[holder, path] = state = _file_state(path) if noted is None else noted
            return state if path.is_file() else ""
        if not _is_workplace(path.resolve()):
            _HELD[holder, path] = ""
            return _folder_state(path, set((noted or "").splitlines()))
    return ""


def _file_state(file: Path) -> str:
    if not file.is_file() or file.suffix == ".log" or not (size := file.stat().st_size):
        return ""
    return sha256(file)[:16] if size <= _LARGEST_HASHED else _by_size_and_time([file])


def _folder_state(folder: Path, written: set[str]) -> str | None:
    if len(paths := list(islice(folder.rglob("*"), _MOST_FILES))) == _MOST_FILES:
        return None
    files = sorted(path for path in paths if path.is_file() and ascii(str(path)) not in written)
    return _by_size_and_time(files) if files else ""


def _is_workplace(folder: Path) -> bool:
    """A project's folder or a cache changes with every run."""
    holds_ours = any(each.resolve().is_relative_to(folder) for each in (Path.cwd(), cache_dir()))
    return holds_ours or "cache" in folder.name.lower() or ".cache" in folder.parts or any(folder.glob("*.py"))


def _by_size_and_time(files: list[Path]) -> str:
    states = [(str(file), (stat := file.stat()).st_size, stat.st_mtime_ns) for file in files]
    return hashlib.sha256(ascii(states).encode()).hexdigest()[:16]


def _note(holder: str, path: Path) -> Path:
    return cache_dir() / "written" / f"{hashlib.sha256(ascii((holder, str(path))).encode()).hexdigest()[:32]}-v1"


@contextmanager
def noting_writes(holder: str) -> Iterator[None]:
    """What this process writes to in the block is the verifier's log or cache. It is noted before a kill can come."""
    _listen()
    _WRITERS.append(writer := (holder, set[Path]()))
    try:
        yield
    finally:
        _WRITERS.remove(writer)


@functools.cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, args: tuple[Any, ...]) -> None:
    if _WRITERS and (event == "os.rename" or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR))):
        with suppress(OSError, TypeError):  # A file may be opened by its number.
            file = Path(args[1] if event == "os.rename" else args[0]).absolute()
            for holder, written in _WRITERS:
                if file not in written:
                    written.add(file)
                    _note_write(holder, file)


def _note_write(holder: str, file: Path) -> None:
    """A file's note holds its state before the first write, and a folder's the files that were written in it."""
    if (holder, file) in _HELD:
        write_text(_note(holder, file), _HELD[holder, file])
    for note in (_note(holder, folder) for folder in file.parents if (holder, folder) in _HELD):
        note.parent.mkdir(parents=True, exist_ok=True)
        with note.open("a", encoding="ascii") as lines:
            lines.write(f"{str(file)!a}\n")
