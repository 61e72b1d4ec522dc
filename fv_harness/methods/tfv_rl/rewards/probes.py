"""Checks that the rewards prefer a faithful answer to answers that only look like one."""

import random
from collections.abc import Sequence
from dataclasses import replace

from fv_harness.claims import Verdict
from fv_harness.errors import Failure, FvError
from fv_harness.methods.tfv_rl.data.examples import Example
from fv_harness.methods.tfv_rl.rewards.rewarder import Reward, Rewarder
from fv_harness.methods.tfv_rl.rewards.rivals import rival_chains
from fv_harness.prompts.answer import Answer, Step, format_answer, parse_answer

# How often, in per cent, the faithful answer must outscore each rival.
TARGETS = {"another_article": 90, "shuffled": 75, "labels_flipped": 75, "padded": 75}
# The same for the gold answer against `evidence_faults`, and how many of those may at most pass alpha.
EVIDENCE_TARGET, MOST_PASSING = 95, 10

_FLIPPED = {
    Verdict.SUPPORTS: Verdict.REFUTES,
    Verdict.REFUTES: Verdict.SUPPORTS,
    Verdict.NOT_ENOUGH_INFO: Verdict.SUPPORTS,
    None: None,
}


def faithful(steps: Sequence[Step], rng: random.Random) -> tuple[Step, ...]:
    """The steps, each without a fifth of its words."""
    shortened = []
    for step in steps:
        words = step.text.split()
        lost = set(rng.sample(range(len(words)), round(len(words) / 5)))
        shortened.append(replace(step, text=" ".join(word for n, word in enumerate(words) if n not in lost)))
    return tuple(shortened)


def rivals(steps: tuple[Step, ...], other: tuple[Step, ...], rng: random.Random) -> dict[str, tuple[Step, ...]]:
    """Chains that should lose. One that would equal the human's, such as one step shuffled, is left out."""
    shuffled = steps
    while shuffled == steps and len(set(steps)) > 1:
        shuffled = tuple(rng.sample(steps, len(steps)))
    chains = {
        "another_article": other,
        "shuffled": shuffled,
        "labels_flipped": tuple(replace(step, label=_FLIPPED[step.label]) for step in steps),
        "padded": steps + (rng.choice(steps),) * len(steps),
    }
    return {name: chain for name, chain in chains.items() if chain != steps}


def count_wins(examples: Sequence[Example], rewarder: Rewarder, seed: int) -> dict[str, tuple[int, int]]:
    """For each rival: how often the faithful answer's reward is higher, and of how many.

    Every answer keeps the right verdict, so the prediction reward decides nothing.
    """
    rng, outcomes = random.Random(seed), dict[str, list[bool]]()
    for example, other in zip(examples, [examples[-1], *examples], strict=False):
        chains = rivals(example.steps, other.steps, rng)
        human = parse_answer(example.completion, example.claim)
        texts = [
            format_answer(replace(human, steps=chain)) for chain in (faithful(example.steps, rng), *chains.values())
        ]
        totals = [reward.total for reward in _scores(rewarder, [example.id] * len(texts), texts)]
        for name, total in zip(chains, totals[1:], strict=True):
            outcomes.setdefault(name, []).append(totals[0] > total)
    return {name: (sum(won), len(won)) for name, won in outcomes.items()}


def evidence_faults(example: Example, rng: random.Random) -> dict[str, Answer]:
    """Answers with the right verdict and the wrong evidence. The wrong sentence is drawn from those shown."""
    human, chains = parse_answer(example.completion, example.claim), rival_chains(example)
    faults = {
        "cites_none": replace(human, cited=()),
        "cites_all": replace(human, cited=tuple(range(1, len(example.evidence) + 1))),
    }
    if chains:
        wrong = rng.choice(sorted(chains))
        faults["wrong_citation"] = replace(human, cited=(wrong,))
        # NOT ENOUGH INFO has no right sentence to quote.
        if human.cited:
            faults["wrong_quotation"] = replace(human, steps=chains[wrong])
            faults["wrong_quotation_and_citation"] = replace(human, steps=chains[wrong], cited=(wrong,))
    return {
        name: answer
        for name, answer in faults.items()
        if set(answer.cited) != set(human.cited) or answer.steps != human.steps
    }


def evidence_totals(examples: Sequence[Example], rewarder: Rewarder, seed: int) -> dict[str, list[tuple[float, float]]]:
    """For `gold` and each of `evidence_faults`: the gold answer's total and that one's, on each example that has it."""
    rng = random.Random(seed)
    answers = [
        (example.id, name, text)
        for example in examples
        for name, text in [
            ("gold", example.completion),
            *((name, format_answer(each)) for name, each in evidence_faults(example, rng).items()),
        ]
    ]
    keys, names, texts = zip(*answers, strict=True)
    totals, gold = dict[str, list[tuple[float, float]]](), 0.0
    for name, reward in zip(names, _scores(rewarder, keys, texts), strict=True):
        gold = reward.total if name == "gold" else gold
        totals.setdefault(name, []).append((gold, reward.total))
    return totals


def judged_by_label(examples: Sequence[Example], rewarder: Rewarder) -> dict[Verdict, list[float]]:
    """The strong-to-weak rewards of the human answers, by their label."""
    rewards = _scores(rewarder, [example.id for example in examples], [example.completion for example in examples])
    by_label: dict[Verdict, list[float]] = {}
    for example, reward in zip(examples, rewards, strict=True):
        if reward.strong_to_weak is not None:
            by_label.setdefault(example.label, []).append(reward.strong_to_weak)
    return by_label


def _scores(rewarder: Rewarder, example_ids: Sequence[str], texts: Sequence[str]) -> list[Reward]:
    rewards = []
    for reward in rewarder.score(example_ids, texts):
        if isinstance(reward, Failure):
            raise FvError(f"A judge failed ({reward.reason}). Mend the cause and run again.")
        rewards.append(reward)
    return rewards
