"""How a task learns what will answer it. lm-eval hands a task nothing of the model but its process's number."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self

from lm_eval import evaluator
from lm_eval.api.model import CachingLM
from lm_eval.utils import simple_parse_args_string

from fv_harness.models.identity import Identity


class Answerer(Protocol):
    """What a task needs of the backend of a verifier."""

    identity: Identity
    searches_corpus: bool
    # Of the way in which it cuts a whole answer into statements, if it does.
    statements_version: int | None

    def gather_object(self, obj: Any) -> Any:
        """Every process's object."""

    def keep_answers(self) -> Callable[[], None]:
        """Keeps its answers on disk until the function that this returns is called."""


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
        model: lm-eval's object for the model.
        cache: What wraps it under `--use_cache`.
        model_args: What lm-eval made it from; `None` if it was given the object.
        tracker: What will save the run.
        tasks: The same object for all the tasks of one evaluation, and for no other.
    """

    model: Any
    cache: CachingLM | None
    model_args: Mapping[str, Any] | None
    tracker: Any
    tasks: object


def running_evaluation() -> RunningEvaluation | None:
    """Read from the calls that led here; `None` if lm-eval's evaluator is not among them."""
    if not (inner := _arguments_of(evaluator.evaluate)):
        return None
    outer, model = _arguments_of(evaluator.simple_evaluate), inner["lm"]
    cache = model if isinstance(model, CachingLM) else None
    given = (outer["model_args"] or {}) if isinstance(outer.get("model"), str) else None
    model_args = simple_parse_args_string(given) if isinstance(given, str) else given
    return RunningEvaluation(
        cache.lm if cache else model, cache, model_args, outer.get("evaluation_tracker"), inner["task_dict"]
    )


def _arguments_of(function: Callable[..., Any]) -> dict[str, Any]:
    code, frame = inspect.unwrap(function).__code__, inspect.currentframe()
    while frame and frame.f_code is not code:
        frame = frame.f_back
    return dict(frame.f_locals) if frame else {}
