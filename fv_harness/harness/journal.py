"""A verifier's answers so far, kept on disk until the run that needs them has them all."""

import hashlib
import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from fv_harness.errors import FvError
from fv_harness.files import cache_dir

logger = logging.getLogger(__name__)

_FORMAT = 1
_HOW = "Add resume=true to --model_args (resume=True in fv.evaluate) to go on from them"


class Journal:
    """One process's JSON Lines file of [request key, answer]. Leaving the `with` block without an error removes it.

    Answers are reused only on request, since nothing here can tell whether the verifier's code or weights changed.

    Args:
        owner: Plain data that names the verifier and the tasks.
    """

    def __init__(self, owner: object, rank: int) -> None:
        self._stem = f"{hashlib.sha256(json.dumps(owner).encode()).hexdigest()[:16]}-v{_FORMAT}"
        self._path = cache_dir() / "unfinished" / f"{self._stem}-{rank}.jsonl"
        self._kept = 0

    def earlier_answers(self, keys: Sequence[str], *, resume: bool) -> dict[str, str]:
        """What unfinished runs answered to these requests; without `resume`, nothing."""
        stored: dict[str, str] = {}
        for path in sorted(self._path.parent.glob(f"{self._stem}-*.jsonl")):
            # Another process may have finished and removed its file; a killed one may have left half a line.
            with suppress(FileNotFoundError):
                for line in path.read_bytes().splitlines():
                    with suppress(ValueError):
                        stored.update([json.loads(line)])
        found = {key: stored[key] for key in keys if key in stored}
        if found and resume:
            self._kept = len(found)
            logger.warning("Going on from the %d answers of an unfinished run.", len(found))
        elif found:
            logger.warning("An unfinished run left %d answers, which this run does not use. %s.", len(found), _HOW)
        return found if resume else {}

    def __enter__(self) -> Self:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self._path.open("a", encoding="utf-8", buffering=1)
        self._file.write("\n")
        return self

    def add(self, key: str, answer: str) -> None:
        """Stores one answer at once."""
        self._file.write(f"{json.dumps([key, answer])}\n")
        self._kept += 1

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._file.close()
        if error is None:
            self._path.unlink(missing_ok=True)
        elif self._kept:
            advice = f"The {self._kept:,} finished answers are kept. {_HOW}, if they still hold."
            if isinstance(error, FvError):
                raise FvError(f"{error} {advice}") from error.__cause__
            logger.warning(advice)
