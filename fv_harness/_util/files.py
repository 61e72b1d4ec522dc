"""Where files live, and reading and writing them safely."""

import codecs
import functools
import gzip
import hashlib
import io
import json
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from fv_harness.errors import FvError

# Control characters but for the tab and the line feed, and those that reverse the direction of what follows.
_UNPRINTABLE = re.compile(r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Record(NamedTuple):
    """One object of a data file, with its place ("claims.jsonl, line 3") for messages."""

    place: str
    fields: dict[str, Any]


def cache_dir() -> Path:
    """The folder for downloads and everything built from them."""
    return Path(os.environ.get("FV_CACHE_DIR") or platformdirs.user_cache_dir("fv_harness")).expanduser()


def sha256(path: Path) -> str:
    """The file's hash, computed once in a process for each state of the file."""
    stat = path.stat()
    return _sha256(path.resolve(), stat.st_size, stat.st_ctime_ns)


@functools.cache
def _sha256(path: Path, _size: int, _changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def short_hash(value: object) -> str:
    """A name for plain data, in its order, that says nothing about it."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a temporary file name that replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yields an empty folder that replaces `path` only if the block succeeds. For one writer at a time.

    A kill at any moment leaves a whole copy. If it falls between two renames, that copy lies
    beside `path`, and `recover_folder` puts it in place.
    """
    recover_folder(path)
    temporary = _beside(path, "tmp")
    shutil.rmtree(temporary, ignore_errors=True)
    temporary.mkdir(parents=True)
    try:
        yield temporary
        temporary.rename(_beside(path, "new"))
    finally:
        recover_folder(path)
        shutil.rmtree(temporary, ignore_errors=True)


def recover_folder(path: Path) -> None:
    """Ends a replacement that `atomic_folder` began. Call it before asking whether such a folder exists."""
    target, new, old = path.resolve(), _beside(path, "new"), _beside(path, "old")
    if target.is_file():
        raise FvError(f"{path} is a file, where a folder is to be written. Move it, or choose another name.")
    if new.exists():
        if target.exists():
            shutil.rmtree(old, ignore_errors=True)
            target.rename(old)
        new.rename(target)
    shutil.rmtree(old, ignore_errors=True)


def _beside(path: Path, state: str) -> Path:
    path = path.resolve()
    return path.parent / f".{path.name}.{state}"


def printable(text: str) -> str:
    """The text with its terminal codes spelled out, such as `\\x1b[2J`. Tabs and line breaks stay."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 atomically."""
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def _open(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def read_text(path: Path, newline: str | None = None) -> str:
    """Reads UTF-8, with or without a byte order mark. A .gz file is unpacked. `newline` is as for `open`."""
    try:
        with io.TextIOWrapper(_open(path), "utf-8-sig", newline=newline) as file:
            text = file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FvError(f"{path} is cut off or is no gzip file ({error}). Get the file again.") from None
    except OSError as error:
        raise FvError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        _refuse_utf16(path, error.object)
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FvError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    _refuse_utf16(path, text[:2].encode())
    return text


def _refuse_utf16(path: Path, start: bytes) -> None:
    """Without its byte order mark, English in UTF-16 is valid UTF-8 in which every other character is zero."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 0 in start[:2]:
        raise FvError(f"{path} looks like UTF-16, which Windows calls Unicode. Save the file as UTF-8.") from None


def text_lines(path: Path, longest: int = -1) -> Iterator[str]:
    """Streams the lines of `read_text`; one of over `longest` characters comes in pieces."""
    try:
        with _open(path) as raw, io.TextIOWrapper(raw, "utf-8-sig") as file:
            _refuse_utf16(path, raw.peek(2))
            yield from iter(lambda: file.readline(longest), "")
    except (OSError, UnicodeDecodeError, EOFError, zlib.error):
        read_text(path)  # Raises the error that names the cause.
        raise


def json_lines(lines: Iterable[str | bytes], name: str) -> Iterator[Record]:
    """The objects of a JSON Lines stream called `name`; blank lines are passed over."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            place = f"{name}, line {number}"
            try:
                value = json.loads(line)
            except ValueError as error:
                reason = error.msg if isinstance(error, json.JSONDecodeError) else "not UTF-8"
                raise FvError(f"{place}: not valid JSON ({reason}). Each line must be one JSON object.") from None
            yield _record(place, value)


def json_records(path: Path) -> list[Record]:
    """The objects of a file that holds JSON Lines or one JSON array."""
    text = read_text(path)
    if not text.lstrip().startswith("["):
        return list(json_lines(text.split("\n"), str(path)))
    try:
        values = json.loads(text)
    except json.JSONDecodeError as error:
        raise FvError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Mend that line.") from None
    return [_record(f"{path}, entry {number}", value) for number, value in enumerate(values, 1)]


def _record(place: str, value: object) -> Record:
    if not isinstance(value, dict):
        raise FvError(f"{place}: expected a JSON object, found {json.dumps(value)[:40]}.")
    return Record(place, value)


class with_location:  # noqa: N801 (used like contextlib.suppress; a class, as it runs for every page of Wikipedia)
    """Turns a missing or ill-formed field met in the block into an error naming the record."""

    def __init__(self, record: Record) -> None:
        self._record = record

    def __enter__(self) -> dict[str, Any]:
        return self._record.fields

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        place = self._record.place
        if isinstance(error, FvError):
            raise FvError(f"{place}: {error}") from None
        if isinstance(error, KeyError):
            found = ", ".join(map(str, self._record.fields)) or "none"
            raise FvError(f"{place}: the field {error} is missing (fields found: {found}).") from None
        if isinstance(error, TypeError | ValueError | AttributeError | IndexError):
            raise FvError(f"{place}: a field is not in this file's format ({error}).") from None
