"""How a task learns what will answer it. lm-eval hands a task nothing of the model but its process's number."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, Protocol, Self

from lm_eval.api.model import CachingLM
from lm_eval.utils import simple_parse_args_string

from fv_harness.errors import FvError
from fv_harness.harness.kept import KeptAnswers
from fv_harness.models.identity import Identity


class Answerer(Protocol):
    """What a task needs of the backend of a verifier."""

    identity: Identity
    kept: KeptAnswers
    searches_corpus: bool
    trained_search: object
    # Of the way in which it cuts a whole answer into statements, if it does.
    statements_version: int | None

    def gather_object(self, obj: Any) -> Any:
        """Every process's object."""


class VerifierRank(int):
    """A process's number, which carries the backend of a verifier to the tasks."""

    backend: Answerer

    def __new__(cls, rank: int, backend: Answerer) -> Self:
        number = super().__new__(cls, rank)
        number.backend = backend
        return number


def verifier_in(rank: object) -> Answerer | None:
    """The backend that a rank carries; `None` for a language model's."""
    return rank.backend if isinstance(rank, VerifierRank) else None


@dataclass(frozen=True)
class RunningEvaluation:
    """The arguments of the lm-eval evaluation that is under way. Its own backends carry nothing in their rank.

    Attributes:
        lm: What the evaluator asks: the model, or under `--use_cache` what wraps it.
        model_args: What lm-eval made the model from; `None` if it was given the object.
        tracker: What will save the run.
        tasks: The same object for all the tasks of one evaluation, and for no other.
        seed: That of torch, which decides sampled answers.
    """

    lm: Any
    model_args: Mapping[str, Any] | None
    tracker: Any
    tasks: object
    seed: int | None

    @property
    def cache(self) -> CachingLM | None:
        """That of `--use_cache`."""
        return self.lm if isinstance(self.lm, CachingLM) else None

    @property
    def model(self) -> Any:
        """lm-eval's object for the model."""
        return self.lm.lm if self.cache else self.lm


def running_evaluation() -> RunningEvaluation | None:
    """Read from the calls that led here; `None` in a loop of the user's own.

    Raises:
        FvError: They come from lm-eval, but not from the evaluator that we know.
    """
    calls = [frame for frame in _callers() if frame.f_globals.get("__name__", "").startswith("lm_eval.")]
    if not calls:
        return None
    # Nearest first, and by name: another package may have wrapped either function.
    inner, outer = (
        next((dict(frame.f_locals) for frame in calls if frame.f_code.co_name == name), {})
        for name in ("evaluate", "simple_evaluate")
    )
    try:
        if not outer or outer["lm"] is not inner["lm"]:
            return RunningEvaluation(inner["lm"], None, None, inner["task_dict"], None)
        given = (outer["model_args"] or {}) if isinstance(outer["model"], str) else None
        model_args = simple_parse_args_string(given) if isinstance(given, str) else given
        return RunningEvaluation(
            inner["lm"], model_args, outer["evaluation_tracker"], inner["task_dict"], outer["torch_random_seed"]
        )
    except KeyError:
        raise FvError(
            "This version of lm-eval does not show which model answers, so runs could be mixed up. "
            "Install lm_eval==0.4.13, or upgrade fv_harness."
        ) from None


def _callers() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame:
        yield frame
        frame = frame.f_back


@contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """An object's attribute or method, for the length of the block."""
    before = {name: vars(owner)[name]} if name in vars(owner) else {}
    vars(owner)[name] = value
    try:
        yield
    finally:
        del vars(owner)[name]
        vars(owner).update(before)
