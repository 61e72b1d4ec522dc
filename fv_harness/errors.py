"""What stands for a user's mistake or a failed item, and how a program ends on a mistake or on a full disk."""

import errno
import os
import re
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

# Libraries in C, C++ and Rust report a failed write as text, and not as an OSError with a number.
_NO_ROOM = re.compile(
    r"No space left on device|Disk quota exceeded|File too large"  # the system, also through tantivy and safetensors
    r"|database or disk is full"  # SQLite
    r"|^\d+ requested and \d+ written"  # NumPy
    r"|iostream error|PytorchStreamWriter failed writing|unexpected pos \d+ vs \d+"  # torch
)
# As a shell reports a program that SIGPIPE ended: the work was not finished, so a CI job must not pass on it.
_READER_LEFT = 141


class FvError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""


class RefusedClaimError(FvError):
    """A working verifier cannot take this claim, such as one that is too long. Other claims may still be asked."""


@dataclass(frozen=True)
class Failure:
    """A verifier, teacher or server gave no usable answer for one item. It is never a score of zero."""

    reason: str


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


def _reader_left() -> bool:
    """Whether the pipe that broke is standard output, as under `| head`. If so, what is left to print is dropped."""
    try:
        number = sys.stdout.fileno()
    except OSError:
        return False
    watch = select.poll()
    watch.register(number, select.POLLERR)
    if not watch.poll(0):
        return False
    os.dup2(os.open(os.devnull, os.O_WRONLY), number)
    return True


def exit_status(program: str, work: Callable[[], int | None], *, resumes: bool = False) -> int:
    """Does a program's work. A user's mistake, a full disk or an interruption ends it with one line."""
    try:
        status = work() or 0
        sys.stdout.flush()
        return status
    except Exception as error:
        if isinstance(error, BrokenPipeError) and _reader_left():
            return _READER_LEFT
        if (message := user_message(error)) is None:
            raise
        print(f"{program}: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        advice = " Run the command again to resume." if resumes else ""
        print(f"{program}: interrupted.{advice}", file=sys.stderr)
        return 130
