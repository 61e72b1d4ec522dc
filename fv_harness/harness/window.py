"""Keeps a prompt and its answer within the model's window, since lm-eval cuts what does not fit."""

import logging
from collections.abc import Mapping
from typing import Any

from fv_harness.errors import FvError
from fv_harness.prompts.prompt import PROMPT_BUDGET, SMALLEST_BUDGET

logger = logging.getLogger(__name__)

_CHAT_TEMPLATE_TOKENS = 63
_DEFAULT_WINDOW = 2048


def fitting_budget(task: str, model_args: Mapping[str, Any], asked: int | None, answer: int) -> int:
    """The prompt's budget beside an answer of `answer` tokens. The default is lowered to fit; `asked` never is."""
    budget, rest = asked or PROMPT_BUDGET, _CHAT_TEMPLATE_TOKENS + answer + 1
    window = model_args.get("max_length") or model_args.get("max_model_len")
    if not isinstance(window, int):
        _check_default_window(task, model_args, budget + rest)
        return budget
    room = window - rest
    if room < (asked or SMALLEST_BUDGET):
        raise FvError(
            f"max_length={window} leaves {max(room, 0)} tokens for a prompt beside an answer of {answer}. "
            "Raise max_length, or lower fv_budget or max_gen_toks."
        )
    return min(budget, room)


def _check_default_window(task: str, model_args: Mapping[str, Any], needed: int) -> None:
    """lm-eval's completions backends cut prompts to a default window without a word, even down to nothing."""
    if needed <= _DEFAULT_WINDOW:
        return
    message = (
        f"{task} needs a window of {needed} tokens, and lm-eval cuts prompts that do not fit. "
        "Give the model's as max_length in --model_args."
    )
    if "chat/completions" not in str(model_args.get("base_url", "chat/completions")):
        raise FvError(message)
    logger.warning(message)
