"""Under the `lm_eval` command, a user's mistake gets its message without a traceback, and gaps a non-zero status."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType

from fv_harness.errors import FvError, user_message

_gaps: list[str] = []


def _hook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if message := user_message(error):
        print(f"fv_harness: {message}", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, traceback)


def end_mistakes_in_one_line() -> None:
    """Leaves other programs, and their own hooks, alone."""
    if "lm_eval._cli" in sys.modules and sys.excepthook is sys.__excepthook__:
        sys.excepthook = _hook


def fail_at_the_end(message: str) -> None:
    """For a run with gaps, which the command still saves and prints."""
    _gaps[:] = [message]


@contextmanager
def failing_on_gaps() -> Iterator[None]:
    """Goes around the command."""
    _gaps.clear()
    yield
    if _gaps:
        raise FvError(_gaps.pop())
