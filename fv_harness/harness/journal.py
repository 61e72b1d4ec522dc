"""A verifier's answers so far, kept on disk until the run that needs them has them all."""

import hashlib
import json
import logging
from collections.abc import Sequence
from contextlib import suppress

from fv_harness._util.files import cache_dir
from fv_harness.errors import FvError

logger = logging.getLogger(__name__)

_FORMAT = 1
_HOW = "Add resume=true to the same command's --model_args (resume=True in fv.evaluate) to go on from them"


class Journal:
    """A JSON Lines file of [request key, answer], for one process's share of one command.

    Answers are reused only on request, since nothing here can tell whether the verifier's code or weights changed.
    A run that does not reuse them replaces them with its first answer, so that two verifiers' answers never mix.

    Args:
        keys: Of all the requests, each of which names the verifier.
    """

    def __init__(self, keys: Sequence[str], rank: int) -> None:
        name = hashlib.sha256(json.dumps(keys).encode()).hexdigest()[:16]
        self._path = cache_dir() / "unfinished" / f"{name}-{rank}-v{_FORMAT}.jsonl"
        self._kept = 0

    def earlier_answers(self, *, resume: bool) -> dict[str, str]:
        """What an unfinished run of this command answered; without `resume`, nothing."""
        stored: dict[str, str] = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError):  # A run that was killed may have left half a line.
                stored.update([json.loads(line)])
        if resume:
            self._kept = len(stored)
            logger.warning("Going on from the %d answers that an unfinished run of this command left.", len(stored))
        elif stored:
            logger.warning("An unfinished run left %d answers, which this run replaces. %s.", len(stored), _HOW)
        return stored if resume else {}

    def add(self, key: str, answer: str) -> None:
        """Stores one answer at once."""
        with self._path.open("a" if self._kept else "w", encoding="utf-8") as file:
            file.write(f"\n{json.dumps([key, answer])}")
        self._kept += 1

    def remove(self) -> None:
        """For when every process has all its answers."""
        self._path.unlink(missing_ok=True)

    def __enter__(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error and self._kept:
            advice = f"The {self._kept:,} finished answers are kept. {_HOW}, if they still hold."
            if isinstance(error, FvError):
                raise FvError(f"{error} {advice}") from error.__cause__
            logger.warning(advice)
