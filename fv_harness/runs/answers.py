"""A verifier's answers, kept on disk by claim until the run that needs them is saved.

unfinished/IDENTITY-v2/TIME-TOKEN.jsonl   what one process answered; it holds the lock beside it while it lives
unfinished/IDENTITY-v2/set_aside/         answers that a later run, which was saved, did not use

A line is [claim's key, answer], or a note: {"code": the verifier's, "declines": files that were not resumed from}.
Lines are only appended, so a kill costs at most half of one. Version 1 is read by the lm-eval backend.
"""

import hashlib
import json
import logging
import shutil
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from fv_harness._util.files import cache_dir, write_text
from fv_harness.claims import sentence_fields
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.models.identity import Identity
from fv_harness.verifiers.identify import CODE
from fv_harness.verifiers.protocol import Question

logger = logging.getLogger(__name__)

_FORMAT = 2


def question_key(question: Question, corpus: Corpus | None = None, **offers: Any) -> str:
    """A hash of all that a verifier gets with this claim."""
    evidence = None if question.evidence is None else [sentence_fields(each) for each in question.evidence]
    asked = [vars(question) | {"id": None, "evidence": evidence}, corpus and corpus.fingerprint, offers]
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()


@dataclass
class _File:
    """What a process that has ended left."""

    path: Path
    answers: dict[str, Any] = field(default_factory=dict)
    code: object = None
    declines: set[str] = field(default_factory=set)

    @classmethod
    def read(cls, path: Path) -> Self:
        file = cls(path)
        for line in path.read_bytes().splitlines():
            with suppress(ValueError, TypeError, KeyError):  # A kill may have left half a line.
                if isinstance(entry := json.loads(line), dict):
                    file.code, file.declines = entry["code"], file.declines | set(entry["declines"])
                else:
                    file.answers.update([entry])
        return file

    def overrules(self, older: "_File") -> bool:
        """Whether it began afresh for a reason: with other code, or to other answers."""
        differs = any(older.answers.get(key, answer) != answer for key, answer in self.answers.items())
        return older.path.name in self.declines and (differs or self.code != older.code)


class Answers:
    """The answers of one process. Those of other processes are read only once these have ended.

    Args:
        resume: Whether to reuse what unfinished runs of this verifier answered. Its code may have been mended since.
        how: Tells the user how to resume, as a sentence without its full stop.
        folder: In place of the cache's.

    Attributes:
        reused: How many answers of unfinished runs have been found.
    """

    def __init__(self, identity: Identity, *, resume: bool, how: str, folder: Path | None = None) -> None:
        settings = dict(identity.settings)
        self._code = settings.pop(CODE, None)
        name = identity.model_copy(update={"settings": settings}).key[:24]
        self._folder = (folder or cache_dir() / "unfinished").absolute() / f"{name}-v{_FORMAT}"
        self._path = self._folder / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.jsonl"
        self._resume, self._how = resume, how
        self._lock = _lock_of(self._path)
        self._asked: set[str] = set()
        self._kept: dict[str, Any] = {}
        self._declined: set[str] = set()
        self.reused = 0
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        with self._folder_lock():
            self._earlier = [_File.read(path) for path in sorted(self._folder.glob("*.jsonl")) if _has_ended(path)]
        self._usable = [
            file for file in self._earlier if resume and not any(other.overrules(file) for other in self._earlier)
        ]

    def find(self, keys: Iterable[str], *, quiet: bool = False) -> dict[str, Any]:
        """The answers that there are to these claims. Without `resume`, only this process's own."""
        wanted = dict.fromkeys(keys).keys()
        self._asked.update(wanted)
        new = wanted - self._kept.keys()
        found = {key: file.answers[key] for file in self._usable for key in file.answers.keys() & new}
        # Copied, since another run may finish first, and then removes the file that they came from.
        self._write(found)
        self.reused += len(found)
        if not self._resume:
            self._decline(new)
        elif not quiet:
            mended = any(file.code != self._code and not new.isdisjoint(file.answers) for file in self._usable)
            logger.warning(
                "Going on from the %d answers that an unfinished run of this verifier, with these settings, left.%s",
                *(len(found), " Its code has changed since." * mended),
            )
        return {key: self._kept[key] for key in wanted if key in self._kept}

    def _decline(self, keys: set[str]) -> None:
        files = [file for file in self._earlier if not keys.isdisjoint(file.answers)]
        self._declined.update(file.path.name for file in files)
        if files:
            logger.warning(
                "An unfinished run left %d answers, which are set aside in %s. %s.",
                *(len(keys & {key for file in files for key in file.answers}), self._folder, self._how),
            )

    def add(self, key: str, answer: Any) -> None:
        """Stores one answer, which is plain data, at once."""
        self._asked.add(key)
        self._write({key: answer})

    def _write(self, answers: dict[str, Any]) -> None:
        if not answers:
            return
        lines = _lines(answers)
        if not self._lock.is_locked:
            with self._folder_lock():
                self._folder.mkdir(exist_ok=True)
                self._lock.acquire()
                self._path.touch()
            lines = _note(self._code, self._declined) + lines
        with self._path.open("a", encoding="ascii") as file:
            file.write(lines)
        self._kept |= answers

    def finish(self) -> None:
        """For when the run is saved. Of earlier files it takes the claims that it asked, if those are most of one."""
        with self._folder_lock():
            for path in (file.path for file in self._earlier):
                if path.exists() and _has_ended(path):
                    self._retire(_File.read(path))
            self._path.unlink(missing_ok=True)
            self.close()
            with suppress(OSError):  # It holds others' answers.
                self._folder.rmdir()
        self._kept = {}

    def _retire(self, file: _File) -> None:
        rest = {key: answer for key, answer in file.answers.items() if key not in self._asked}
        if 2 * len(rest) > len(file.answers):
            return  # It is of another command, which may yet resume.
        declined = any(file.path.name in each.declines for each in self._earlier)
        if declined or not self._resume:
            (aside := self._folder / "set_aside").mkdir(exist_ok=True)
            shutil.copyfile(file.path, aside / f"{file.path.stem}-{uuid.uuid4().hex[:8]}.jsonl")
        if rest:
            write_text(file.path, _note(file.code, file.declines) + _lines(rest))
        else:
            file.path.unlink()

    def close(self) -> None:
        """Leaves the answers for another run to resume from."""
        if self._lock.is_locked:
            self._lock.release()
            Path(self._lock.lock_file).unlink(missing_ok=True)

    def _folder_lock(self) -> FileLock:
        return FileLock(self._folder.parent.with_suffix(".lock"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        """An error or an interruption gets the advice to resume."""
        if not error:
            return
        self.close()
        if self._kept and not isinstance(error, BrokenPipeError | GeneratorExit):
            advice = f"The {len(self._kept):,} finished answers are kept. {self._how}."
            if isinstance(error, FvError):
                raise FvError(f"{error} {advice}") from error.__cause__
            logger.warning(advice)


def _note(code: object, declines: Iterable[str]) -> str:
    return f"\n{json.dumps({'code': code, 'declines': sorted(declines)})}"


def _lines(answers: dict[str, Any]) -> str:
    return "".join(f"\n{json.dumps(entry)}" for entry in answers.items())


def _lock_of(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"), thread_local=False)


def _has_ended(path: Path) -> bool:
    """Whether no process writes this file. Call it under the folder's lock."""
    try:
        with (lock := _lock_of(path)).acquire(blocking=False):
            pass
    except Timeout:
        return False
    Path(lock.lock_file).unlink(missing_ok=True)
    return True
