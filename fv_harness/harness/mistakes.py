"""Under the `lm_eval` command, a user's mistake gets its message without a traceback."""

import sys
from types import TracebackType

from fv_harness.errors import user_message


def _hook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if message := user_message(error):
        print(f"fv_harness: {message}", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, traceback)


def end_mistakes_in_one_line() -> None:
    """Leaves other programs, and their own hooks, alone."""
    if "lm_eval._cli" in sys.modules and sys.excepthook is sys.__excepthook__:
        sys.excepthook = _hook
