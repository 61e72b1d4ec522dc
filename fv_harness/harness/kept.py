"""The answers of one evaluation, on disk from when each arrives until the run is saved."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from fv_harness.models.identity import Identity
from fv_harness.runs.answers import Answers


class KeptAnswers:
    """Those of all its processes, and of all its calls of the model.

    Args:
        how: Tells the user how to resume, as a sentence without its full stop.
    """

    def __init__(self, identity: Identity, *, resume: bool, how: str) -> None:
        self._identity, self.resume, self.how = identity, resume, how
        self._files: list[Answers] = []
        self._asked: set[str] = set()
        self._shared = False

    @contextmanager
    def asking(self, keys: Iterable[str]) -> Iterator[Answers]:
        """Where the answers to these requests are found and added."""
        self._asked.update(keys)
        with Answers(self._identity, resume=self.resume, how=self.how) as answers:
            self._files.append(answers)
            yield answers
        answers.close()

    @property
    def holds_any(self) -> bool:
        """Whether there is anything to resume from."""
        return bool(self._files)

    def gather(self, model: Any) -> None:
        """Only the first process learns that the run is saved, so it takes over what all of them asked."""
        if model.world_size > 1:
            self._shared = True
            self._asked.update(*model.gather_object(self._asked, dst=0) or ())

    def finish(self) -> None:
        """For when the run is saved."""
        if self._shared:
            self._files = [Answers(self._identity, resume=True, how=self.how)]
            self._files[0].find(self._asked, quiet=True)
        for answers in self._files:
            answers.finish()
        self._files, self._asked, self._shared = [], set(), False
