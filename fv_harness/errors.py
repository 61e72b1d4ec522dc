"""The one exception that stands for a user's mistake, and how a program ends on it."""

import sys
from collections.abc import Callable


class FvError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""


def first_line(error: object) -> str:
    """The start of a library's message, to quote inside one of ours."""
    return str(error).strip().partition("\n")[0].rstrip(".:")


def exit_status(program: str, work: Callable[[], int | None], *, resumes: bool = False) -> int:
    """Does a program's work. A user's mistake or an interruption ends it with one line, and no traceback."""
    try:
        return work() or 0
    except (FvError, OSError) as error:
        print(f"{program}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        advice = " Run the command again to resume." if resumes else ""
        print(f"{program}: interrupted.{advice}", file=sys.stderr)
        return 130
