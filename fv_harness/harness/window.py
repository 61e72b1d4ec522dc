"""Keeps a prompt and its answer within the model's window, since lm-eval cuts what does not fit from the left."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from fv_harness.errors import FvError
from fv_harness.harness.language_model import is_server
from fv_harness.prompts.prompt import PROMPT_BUDGET, SMALLEST_BUDGET

logger = logging.getLogger(__name__)

_CHAT_TEMPLATE_TOKENS = 63
_DEFAULT_WINDOW = 2048


class Window:
    """How many tokens a model takes, beside an answer of `answer` tokens.

    Args:
        backend: lm-eval's object for the model, if there is one.
    """

    def __init__(self, task: str, backend: Any, model_args: Mapping[str, Any], answer: int) -> None:
        self._task, self._backend = task, backend
        address = getattr(backend, "base_url", None) or model_args.get("base_url")
        self._is_cut = bool(address) and "chat/completions" not in str(address)
        self._answer = 0 if getattr(backend, "backend", None) == "seq2seq" else answer
        # lm-eval does not know a server's window, and takes it to be 2,048.
        own = None if is_server(backend) else getattr(backend, "max_length", None)
        given = model_args.get("max_length") or model_args.get("max_model_len")
        self._size = next((size for size in (given, own) if isinstance(size, int)), None)

    def budget(self, asked: int | None, usual: int) -> int:
        """The prompt's budget. `usual` is lowered to fit; `asked` never is."""
        budget, rest = asked or usual, _CHAT_TEMPLATE_TOKENS + self._answer + 1
        if self._size is None:
            # A benchmark's larger budget is a wish, which a server that lm-eval would cut for cannot grant.
            if not asked and self._is_cut:
                budget = min(budget, max(PROMPT_BUDGET, _DEFAULT_WINDOW - rest))
            self._check_default(budget + rest)
            return budget
        room = self._size - rest
        if room < (asked or SMALLEST_BUDGET):
            raise FvError(
                f"The model's window (max_length={self._size}) leaves {max(room, 0)} tokens for a prompt beside an "
                f"answer of {self._answer}. Lower fv_budget or max_gen_toks, use the _mc task, or raise max_length."
            )
        return min(budget, room)

    def check(self, prompts: Sequence[object], budget: int) -> None:
        """Counts with the model's own tokenizer, since the budget is an estimate and knows no system instruction."""
        cuts = getattr(self._backend, "tokenized_requests", True) and hasattr(self._backend, "tok_encode")
        if not cuts or not isinstance(size := getattr(self._backend, "max_length", None), int):
            return
        room = size - self._answer
        # No token is shorter than a byte.
        long = {each for each in prompts if isinstance(each, str) and len(each.encode()) + _CHAT_TEMPLATE_TOKENS > room}
        if (longest := max((len(self._backend.tok_encode(each)) for each in long), default=0)) > room:
            lower = budget * room // longest * 95 // 100
            remedy = f"Set fv_budget to {lower}" if lower >= SMALLEST_BUDGET else "Use a model with a larger window"
            raise FvError(
                f"{self._task}: a prompt takes {longest} of this model's tokens, and its window of {size} has "
                f"room for {room} beside the answer. {remedy}, or lower max_gen_toks."
            )

    def _check_default(self, needed: int) -> None:
        """lm-eval's completions backends cut prompts to a default window without a word, even down to nothing."""
        if needed <= _DEFAULT_WINDOW:
            return
        message = (
            f"{self._task} needs a window of {needed} tokens, and lm-eval cuts prompts that do not fit. "
            "Give the model's as max_length in --model_args."
        )
        if self._is_cut:
            raise FvError(message)
        logger.warning(message)
