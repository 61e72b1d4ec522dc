"""Asks a causal language model with our prompt, and reads its answers. This is exported with TFV-RL."""

import math
import warnings
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any

from torch.nn.attention import sdpa_kernel

from fv_harness.claims import HALF_TRUE, Verdict, is_two_way, sentence_fields
from fv_harness.errors import FvError
from fv_harness.models.devices import ANY_SHAPE_ATTENTION
from fv_harness.prompts.answer import parse_answer
from fv_harness.prompts.prompt import Prompt, build_prompt
from fv_harness.verifiers.inputs import VerifyInput


def verify_by_prompt(
    model: Any,
    tokenizer: Any,
    given: VerifyInput,
    batch_size: int,
    max_new_tokens: int,
    budget: int,
    labels: Mapping[Verdict, str],
    speakers: Sequence[str | None] | None,
) -> dict[str, Any] | list[dict[str, Any]]:
    """A result for each claim, from the model's greedy answer."""
    if min(batch_size, max_new_tokens) < 1:
        raise FvError("batch_size and max_new_tokens must be at least 1.")
    half_true, count = labels.get(Verdict.NOT_ENOUGH_INFO) == HALF_TRUE, len(given.claims)
    lists: Sequence[Any] = given.evidence or [None] * count
    parts = zip(given.claims, lists, speakers or [None] * count, strict=True)
    prompts = [
        build_prompt(claim, evidence, speaker=speaker, verdicts=labels, half_true=half_true, budget=budget)
        for claim, evidence, speaker in parts
    ]
    if cut := sum(prompt.shortened + prompt.left_out for prompt in prompts):
        warnings.warn(f"{cut} sentences were cut or left out to fit budget={budget}.", stacklevel=3)
    results: list[dict[str, Any]] = []
    for start in range(0, len(prompts), batch_size):
        batch = prompts[start : start + batch_size]
        answers = _answer(model, tokenizer, [prompt.text for prompt in batch], max_new_tokens)
        results += map(_result, given.claims[start : start + batch_size], batch, answers, repeat(labels))
    return results[0] if given.single else results


@sdpa_kernel(ANY_SHAPE_ATTENTION)
def _answer(model: Any, tokenizer: Any, prompts: list[str], max_new_tokens: int) -> list[str]:
    inputs = tokenizer(prompts, return_tensors="pt", padding=True, padding_side="left").to(model.device)
    # Not every architecture has a window.
    width, window = inputs.input_ids.shape[1], getattr(model.config, "max_position_embeddings", math.inf)
    if width + max_new_tokens > window:
        raise FvError(
            f"A prompt of {width} tokens and its answer exceed the model's window of {window}. "
            "Lower budget or max_new_tokens."
        )
    output = model.generate(
        inputs.input_ids, attention_mask=inputs.attention_mask, max_new_tokens=max_new_tokens, do_sample=False
    )
    return list(tokenizer.batch_decode(output[:, width:], skip_special_tokens=True))


def _result(claim: str, prompt: Prompt, text: str, labels: Mapping[Verdict, str]) -> dict[str, Any]:
    answer = parse_answer(text, claim, two_way=is_two_way(labels), conflicting=Verdict.CONFLICTING in labels)
    cited = [prompt.evidence[number - 1] for number in answer.cited if 1 <= number <= len(prompt.evidence)]
    return {
        "verdict": answer.verdict.value if answer.verdict else None,
        "evidence": [sentence_fields(sentence) for sentence in cited],
        "reasoning": text.strip(),
    }
