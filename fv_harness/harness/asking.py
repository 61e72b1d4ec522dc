"""Asks one of lm-eval's own backends about our tasks, and keeps each answer. Other tasks' requests pass untouched."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.model import hash_args

from fv_harness.harness.handover import RunningEvaluation, replaced
from fv_harness.harness.kept import KeptAnswers
from fv_harness.harness.language_model import identify_language_model
from fv_harness.harness.thinking import thinking_shown
from fv_harness.prompts.answer import reply_text

logger = logging.getLogger(__name__)

_KINDS = ("generate_until", "loglikelihood")
_HOW = """Add "fv_resume": true to the same command's --metadata to go on from them"""

_Ask = Callable[..., list[Any]]


class Asking:
    """Stands in for the backend's two methods, from the first task of an evaluation until each has been called.

    Attributes:
        tasks: The names of ours.
    """

    def __init__(self, evaluation: RunningEvaluation) -> None:
        self._evaluation = evaluation
        self.identity = identify_language_model(evaluation)
        self.kept = KeptAnswers(self.identity, resume=False, how=_HOW)
        self.tasks: set[str] = set()
        self._standing_in = {kind: ExitStack() for kind in _KINDS}
        for kind, stack in self._standing_in.items():
            stack.enter_context(replaced(evaluation.lm, kind, _StandIn(self, kind)))
        if evaluation.cache and self.identity.instance:
            logger.warning("use_cache cannot tell this %s from another, so it is asked everything.", self.identity.kind)

    @classmethod
    def of(cls, evaluation: RunningEvaluation) -> "Asking":
        """The same for all the tasks of an evaluation."""
        for method in [getattr(evaluation.lm, kind) for kind in _KINDS]:
            if isinstance(method, _StandIn):
                if method.asking._evaluation.tasks is evaluation.tasks:
                    return method.asking
                method.asking.step_aside()  # It is of an evaluation that failed.
        return cls(evaluation)

    def step_aside(self) -> None:
        """Leaves the backend as it was."""
        for stack in self._standing_in.values():
            stack.close()

    def answer(self, kind: str, requests: Sequence[Instance], **options: Any) -> list[Any]:
        """Other tasks go first and apart, so that their batches and random draws are as they would be alone."""
        self._standing_in[kind].close()
        ask = getattr(self._evaluation.lm, kind)
        ours = [request for request in requests if request.task_name in self.tasks]
        theirs = [request for request in requests if request.task_name not in self.tasks]
        their_answers = iter(ask(theirs, **options) if theirs else ())
        with self._own_cache(), thinking_shown(self._evaluation.model):
            our_answers = iter(self._keeping(kind, ours, ask) if ours else ())
        self.kept.gather(self._evaluation.model)
        return [next(our_answers if request.task_name in self.tasks else their_answers) for request in requests]

    def _keeping(self, kind: str, requests: list[Instance], ask: _Ask) -> list[Any]:
        evaluation = self._evaluation
        sampled = kind == "generate_until" and any(request.args[1].get("do_sample") for request in requests)
        if self.identity.instance or (evaluation.cache and not sampled):
            return ask(requests)  # No other run could use the answers, or `--use_cache` has them.

        def key_of(args: Sequence[Any]) -> str:
            return str(hash_args(kind, [*args, evaluation.seed]))

        keys = [key_of(request.args) for request in requests]
        with self.kept.asking(keys) as kept:
            found = kept.find(keys)
            waiting = [(request, key) for request, key in zip(requests, keys, strict=True) if key not in found]
            # Processes that share one model all get every answer, and only the first saves the run.
            follows = evaluation.model.world_size == 1 and os.environ.get("LOCAL_RANK", "0") != "0"
            unkept, cache_hook = set(() if follows else keys), evaluation.model.cache_hook

            def keep(key: str, answer: Any) -> None:
                if key in unkept:
                    unkept.remove(key)
                    kept.add(key, reply_text(answer) if kind == "generate_until" else [float(answer[0]), False])

            def add_partial(method: str, args: Sequence[Any], answer: Any) -> None:
                cache_hook.add_partial(method, args, answer)
                keep(key_of(args), answer)

            # Most backends hand each answer to this hook as it arrives.
            with replaced(evaluation.model, "cache_hook", SimpleNamespace(add_partial=add_partial)):
                answers = list(ask([request for request, _ in waiting])) if waiting else []
            for (_, key), answer in zip(waiting, answers, strict=True):
                keep(key, answer)
        new = iter(answers)
        return [found[key] if key in found else next(new) for key in keys]

    @contextmanager
    def _own_cache(self) -> Iterator[None]:
        """lm-eval's cache goes by the prompt alone, so each identity gets a table of its own in the file."""
        with ExitStack() as stack:
            if cache := self._evaluation.cache:
                table = type(cache.dbdict)(cache.cache_db, tablename=f"fv_{self.identity.key[:32]}", autocommit=True)
                stack.enter_context(replaced(cache, "dbdict", stack.enter_context(table)))
                stack.enter_context(replaced(cache.lm, "cache_hook", cache.get_cache_hook()))
            yield


@dataclass(frozen=True)
class _StandIn:
    asking: Asking
    kind: str

    def __call__(self, requests: Sequence[Instance], **options: Any) -> list[Any]:
        return self.asking.answer(self.kind, requests, **options)
