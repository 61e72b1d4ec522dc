"""The one exception that stands for a user's mistake, and how a program ends on it or on a full disk."""

import errno
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Libraries in C, C++ and Rust report a failed write as text, and not as an OSError with a number.
_NO_ROOM = re.compile(
    r"No space left on device|Disk quota exceeded|File too large"  # the system, also through tantivy and safetensors
    r"|database or disk is full"  # SQLite
    r"|^\d+ requested and \d+ written"  # NumPy
    r"|iostream error|PytorchStreamWriter failed writing|unexpected pos \d+ vs \d+"  # torch
)


class FvError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""


def first_line(error: object) -> str:
    """The start of a library's message, to quote inside one of ours."""
    return str(error).strip().partition("\n")[0].rstrip(".:")


def _no_room(error: BaseException | None) -> BaseException | None:
    """The error, or the one behind it, that comes of a full disk."""
    while error:
        if not isinstance(error, FvError) and _NO_ROOM.search(str(error)):
            return error
        error = error.__context__
    return None


@contextmanager
def writing(path: os.PathLike[str]) -> Iterator[None]:
    """Turns any library's report of a full disk into an OSError that names the place."""
    try:
        yield
    except Exception as error:
        if not (cause := _no_room(error)):
            raise
        number = cause.errno if isinstance(cause, OSError) and cause.errno else errno.ENOSPC
        raise OSError(number, os.strerror(number), os.fspath(path)) from error


def user_message(error: BaseException) -> str | None:
    """The line to print for a user's mistake or a fault of the machine; `None` for a bug, which needs its traceback."""
    if cause := _no_room(error):
        return f"The disk is full, or a quota is used up ({first_line(cause)}). Free some space and run again."
    return str(error) if isinstance(error, FvError | OSError) else None


def exit_status(program: str, work: Callable[[], int | None], *, resumes: bool = False) -> int:
    """Does a program's work. A user's mistake, a full disk or an interruption ends it with one line."""
    try:
        return work() or 0
    except Exception as error:
        if (message := user_message(error)) is None:
            raise
        print(f"{program}: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        advice = " Run the command again to resume." if resumes else ""
        print(f"{program}: interrupted.{advice}", file=sys.stderr)
        return 130
