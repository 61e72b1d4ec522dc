"""Asks a causal language model with our prompt, and reads its answers. This is exported with TFV-RL."""

import sys
from collections.abc import Callable, Mapping, Sequence
from itertools import repeat
from typing import Any

from torch.nn.attention import sdpa_kernel

from fv_harness.claims import Verdict
from fv_harness.errors import FvError
from fv_harness.models.devices import ANY_SHAPE_ATTENTION
from fv_harness.prompts.prompt import SMALLEST_BUDGET, Prompt, count_tokens
from fv_harness.verifiers.inputs import Result, VerifyInput
from fv_harness.verifiers.prompting import check_counts, prompt_budget, prompt_writers, read_reply, warn_of_cuts

_WINDOW_NAMES = ("max_position_embeddings", "max_seq_len", "n_ctx")


def verify_by_prompt(
    model: Any,
    tokenizer: Any,
    given: VerifyInput,
    batch_size: int,
    max_new_tokens: int,
    budget: int | None,
    labels: Mapping[Verdict, str],
    speakers: Sequence[str | None] | None,
    whole_answers: bool = False,
    questions: Sequence[str | None] | None = None,
) -> Result | list[Result]:
    """A result for each claim, from the model's greedy answer. The budget is lowered to fit the model's window."""
    check_counts(batch_size=batch_size, max_new_tokens=max_new_tokens)
    config = model.config.get_text_config()
    # Not every architecture has a window.
    window = next(filter(None, (getattr(config, name, None) for name in _WINDOW_NAMES)), sys.maxsize)
    if (room := window - max_new_tokens) < SMALLEST_BUDGET:
        raise FvError(
            f"The shortest prompt, of {SMALLEST_BUDGET} tokens, and an answer of {max_new_tokens} exceed the model's "
            f"window of {window}. Lower max_new_tokens, or use another model."
        )
    budget = min(prompt_budget(budget, whole_answers), room)
    writers = prompt_writers(given, labels, speakers, whole_answers, questions)
    prompts = [_fitting(write, budget, room, tokenizer) for write in writers]
    warn_of_cuts(prompts, budget)
    results: list[Result] = []
    for start in range(0, len(prompts), batch_size):
        batch = prompts[start : start + batch_size]
        answers = _answer(model, tokenizer, [prompt.text for prompt in batch], max_new_tokens)
        results += map(read_reply, given.claims[start : start + batch_size], batch, answers, repeat(labels))
    return results[0] if given.single else results


def _fitting(write: Callable[..., Prompt], budget: int, room: int, tokenizer: Any) -> Prompt:
    """A budget is an estimate, which some tokenizers exceed. A claim that fits in none is refused by `write`."""
    while (length := len(tokenizer((prompt := write(budget=budget)).text, verbose=False).input_ids)) > room:
        budget = count_tokens(prompt.text) * room // length
    return prompt


@sdpa_kernel(ANY_SHAPE_ATTENTION)
def _answer(model: Any, tokenizer: Any, prompts: list[str], max_new_tokens: int) -> list[str]:
    inputs = tokenizer(prompts, return_tensors="pt", padding=True, padding_side="left").to(model.device)
    output = model.generate(
        inputs.input_ids, attention_mask=inputs.attention_mask, max_new_tokens=max_new_tokens, do_sample=False
    )
    return list(tokenizer.batch_decode(output[:, inputs.input_ids.shape[1] :], skip_special_tokens=True))
