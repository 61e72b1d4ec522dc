"""Our prompt for each claim, and the result in a language model's reply. This is exported with TFV-RL."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from fv_harness.claims import HALF_TRUE, Verdict, is_two_way, sentence_fields
from fv_harness.errors import FvError
from fv_harness.prompts.answer import parse_answer
from fv_harness.prompts.prompt import PROMPT_BUDGET, WHOLE_ANSWER_BUDGET, Prompt, build_prompt
from fv_harness.verifiers.inputs import Result, VerifyInput


def prompt_writers(
    given: VerifyInput,
    labels: Mapping[Verdict, str],
    speakers: Sequence[str | None] | None,
    whole_answers: bool,
    questions: Sequence[str | None] | None,
) -> list[Callable[..., Prompt]]:
    """For each claim, a function of `budget`."""
    nothing: Sequence[Any] = [None] * len(given.claims)
    parts = zip(given.claims, given.evidence or nothing, speakers or nothing, questions or nothing, strict=True)
    write = partial(
        build_prompt,
        verdicts=labels,
        half_true=labels.get(Verdict.NOT_ENOUGH_INFO) == HALF_TRUE,
        is_answer=whole_answers,
    )
    return [partial(write, claim, shown, speaker=speaker, question=asked) for claim, shown, speaker, asked in parts]


def prompt_budget(asked: int | None, whole_answers: bool) -> int:
    """The one that was asked for, or else the one that a task would use."""
    budget = asked if asked is not None else WHOLE_ANSWER_BUDGET if whole_answers else PROMPT_BUDGET
    check_counts(budget=budget)
    return budget


def check_counts(**counts: object) -> None:
    """Refuses a setting that is no whole number from 1 up."""
    for name, count in counts.items():
        if type(count) is not int or count < 1:
            raise FvError(f"{name} is {count!r}. It must be a whole number, and at least 1.")


def warn_of_cuts(prompts: Sequence[Prompt], budget: int) -> None:
    """The verdict then rests on less than was given."""
    if cut := sum(prompt.shortened + prompt.left_out for prompt in prompts):
        warnings.warn(f"{cut} sentences were cut or left out to fit budget={budget}.", stacklevel=4)


def read_reply(claim: str, prompt: Prompt, text: str, labels: Mapping[Verdict, str]) -> Result:
    """The verdict and the sentences that it cites, with the whole reply as `reasoning`."""
    answer = parse_answer(text, claim, two_way=is_two_way(labels), conflicting=Verdict.CONFLICTING in labels)
    cited = [prompt.evidence[number - 1] for number in answer.cited if 1 <= number <= len(prompt.evidence)]
    return {
        "verdict": answer.verdict.value if answer.verdict else None,
        "evidence": [sentence_fields(sentence) for sentence in cited],
        "reasoning": text.strip(),
    }
