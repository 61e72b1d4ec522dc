"""The paper's four rewards and ours for the evidence, each from 0 to 1."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import Annotated

import numpy as np
from pydantic import Field
from pydantic.dataclasses import dataclass
from scipy.special import softmax

from fv_harness.errors import Failure, FvError
from fv_harness.methods.tfv_rl.config import RewardsConfig
from fv_harness.methods.tfv_rl.data.examples import Example
from fv_harness.methods.tfv_rl.rewards.combiner import Combiner, mean_marks
from fv_harness.methods.tfv_rl.rewards.rivals import rival_chains
from fv_harness.models.embedder import Embedder, Vectors
from fv_harness.prompts.answer import Answer, Step, format_answer, parse_answer
from fv_harness.training.teachers.base import Attempt, Judgement, Teacher

REWARDS = ("prediction", "semantic", "structural", "strong_to_weak", "evidence")

# What is left of the total when every citation is wrong, so that a right verdict still beats a wrong one.
_LEAST_EVIDENCE_FACTOR = 0.25

_TOKEN = re.compile(r"\w+|\S")
_STEP_LINE = re.compile(r"^\d+\. .*", re.MULTILINE)


@dataclass(frozen=True)
class Reward:
    """One answer's rewards. A part is `None` if it is switched off, or a wrong verdict made it needless."""

    total: float
    prediction: float | None = None
    semantic: float | None = None
    structural: float | None = None
    strong_to_weak: float | None = None
    form: float | None = None
    evidence: Annotated[float | None, Field(exclude_if=lambda value: value is None)] = None


def was_judged(result: Reward | Failure) -> bool:
    """A wrong verdict reaches no judge, so it must not water down the share that the judges failed on."""
    return isinstance(result, Failure) or result.prediction != 0


def form_factor(text: str, answer: Answer, shown: int) -> float:
    """The share of the text that `answer` accounts for, lowered by up to half for citations outside 1 to `shown`.

    The other rewards read the steps alone, while training takes the whole text.
    """
    # The parser drops these marks, which a step may have from its article.
    plain = _STEP_LINE.sub(lambda line: re.sub(r"[*`]", "", line[0]), text)
    written, read = (Counter(_TOKEN.findall(each.casefold())) for each in (plain, format_answer(answer)))
    stray, whole = (sum(map(len, tokens.elements())) for tokens in (written - read, written))
    invented = fmean([not 1 <= number <= shown for number in answer.cited] or [0])
    return (1 - stray / max(whole, 1)) * (1 - invented / 2)


def evidence_reward(cited: Collection[int], gold: Collection[int]) -> float:
    """Of the sentences that either cites, the share that both do. Citing none is right where the gold has none."""
    either = {*cited, *gold}
    return len(set(cited) & set(gold)) / len(either) if either else 1.0


def semantic_reward(steps: Vectors, own: Vectors, others: Sequence[Vectors], tau: float) -> float:
    """Eq. 3, as a probability: how surely the steps pick out their own human thinking among others.

    Each argument holds one unit vector a step. Two chains are as similar as each step is to its
    closest counterpart, averaged over either chain's steps and then over the two chains.
    """
    if not len(steps):
        return 0.0
    cosines = [steps @ human.T for human in (own, *others)]
    similarities = np.array([(table.max(axis=0).mean() + table.max(axis=1).mean()) / 2 for table in cosines])
    return float(softmax(similarities / tau)[0])


def structural_reward(steps: Sequence[Step], human: Sequence[Step], cosines: Vectors) -> float:
    """Eq. 4: the mean of wording and label agreement, over the longer chain's steps.

    Steps are matched in order so that wording agrees most. A step left unmatched scores 0.

    Args:
        cosines: (steps, human steps).
    """
    # best[j]: the (wording, label agreement) of the best matching of the steps so far with human[:j].
    best = [(0.0, 0)] * (len(human) + 1)
    for step, row in zip(steps, cosines, strict=True):
        previous, best = best, [(0.0, 0)]
        for j, (other, cosine) in enumerate(zip(human, row, strict=True)):
            shorter, longer = sorted((len(step.text.split()), len(other.text.split())))
            wording = float(np.clip(cosine, 0, 1)) * shorter / max(longer, 1)
            matched = (previous[j][0] + wording, previous[j][1] + (step.label == other.label))
            best.append(max(matched, previous[j + 1], best[j]))
    return sum(best[-1]) / (2 * max(len(steps), len(human)))


def judged_marks(judges: Sequence[Teacher], attempts: Sequence[Attempt]) -> list[list[float] | Failure]:
    """The combiner's input for each attempt, or the failure of any of its judges."""
    marks: list[list[float] | Failure] = []
    for replies in zip(*(judge.judge(attempts) for judge in judges), strict=True):
        failures = [reply for reply in replies if isinstance(reply, Failure)]
        marks.append(failures[0] if failures else mean_marks([r for r in replies if isinstance(r, Judgement)]))
    return marks


class Rewarder:
    """Scores answers to a fixed set of examples, embedding each human step once."""

    def __init__(
        self,
        examples: Sequence[Example],
        config: RewardsConfig,
        judges: Sequence[Teacher],
        combiner: Combiner | None = None,
    ) -> None:
        if config.semantic and len(examples) < 2:
            raise FvError("The semantic reward compares records, so it needs at least two. Add some or switch it off.")
        self.config = config
        self.examples = list(examples)
        self._positions = {example.id: position for position, example in enumerate(examples)}
        self._judges, self._combiner = judges, combiner or Combiner()
        self._embedder = Embedder(config.embedder)
        self._human: dict[str, Vectors] = {}
        self._rivals: dict[str, list[Vectors]] = {}

    def others(self, example_id: str) -> list[Example]:
        """The example's batch in eq. 3: those that follow it, so that no reward depends on what is scored with it."""
        position, size = self._position(example_id), len(self.examples)
        return [self.examples[(position + step) % size] for step in range(1, min(self.config.others + 1, size))]

    def example(self, example_id: str) -> Example:
        """The example with this id."""
        return self.examples[self._position(example_id)]

    def _position(self, example_id: str) -> int:
        if example_id not in self._positions:
            raise FvError(f"No example has the id {example_id!r}. Answers and examples must come from one run.")
        return self._positions[example_id]

    def score(self, example_ids: Sequence[str], texts: Sequence[str]) -> list[Reward | Failure]:
        """Each answer's rewards, or the failure of its judge."""
        examples = map(self.example, example_ids)
        answered = [(example, parse_answer(text, example.claim)) for example, text in zip(examples, texts, strict=True)]
        # Eq. 2.
        right = [
            float(example.accepts(answer.verdict)) if self.config.prediction else None for example, answer in answered
        ]
        further = iter(
            self._thinking_rewards([pair for pair, score in zip(answered, right, strict=True) if score != 0])
        )
        results: list[Reward | Failure] = []
        for (example, answer), text, prediction in zip(answered, texts, right, strict=True):
            parts = {} if prediction == 0 else next(further)
            if isinstance(parts, Failure):
                results.append(parts)
            elif prediction == 0 or not (parts or self.config.evidence):
                results.append(Reward(prediction or 0.0, prediction))
            else:
                form = form_factor(text, answer, len(example.evidence)) if self.config.form else None
                evidence = evidence_reward(answer.cited, example.cited) if self.config.evidence else None
                # Eq. 5. As a term of the mean, the evidence could not keep an answer that cites all below alpha.
                total = fmean(parts.values() or [1]) * (1 if form is None else form)
                if evidence is not None:
                    total *= _LEAST_EVIDENCE_FACTOR + (1 - _LEAST_EVIDENCE_FACTOR) * evidence
                results.append(Reward(total, prediction, **parts, form=form, evidence=evidence))
        return results

    def _thinking_rewards(self, answered: Sequence[tuple[Example, Answer]]) -> list[dict[str, float] | Failure]:
        config = self.config
        parts: list[dict[str, float]] = [{} for _ in answered]
        if config.semantic or config.structural:
            vectors = self._embedder.embed([[step.text for step in answer.steps] for _, answer in answered])
            batches = [[example, *(self.others(example.id) if config.semantic else ())] for example, _ in answered]
            self._embed_human([example for batch in batches for example in batch])
            for scores, (example, answer), steps, batch in zip(parts, answered, vectors, batches, strict=True):
                own, *others = (self._human[member.id] for member in batch)
                if config.semantic:
                    scores["semantic"] = semantic_reward(
                        steps, own, [*others, *self._embedded_rivals(example)], config.tau
                    )
                if config.structural:
                    scores["structural"] = structural_reward(answer.steps, example.steps, steps @ own.T)
        if not config.strong_to_weak:
            return list(parts)
        attempts = [Attempt(example.claim, example.evidence, answer) for example, answer in answered]
        return [
            marks if isinstance(marks, Failure) else scores | {"strong_to_weak": self._combiner.reward(marks)}
            for scores, marks in zip(parts, judged_marks(self._judges, attempts), strict=True)
        ]

    def _embedded_rivals(self, example: Example) -> list[Vectors]:
        if self.config.rivals and example.id not in self._rivals:
            chains = list(rival_chains(example).values())[: self.config.rivals]
            self._rivals[example.id] = (
                self._embedder.embed([[step.text for step in chain] for chain in chains]) if chains else []
            )
        return self._rivals.get(example.id, [])

    def _embed_human(self, examples: Sequence[Example]) -> None:
        new = {
            example.id: [step.text for step in example.steps] for example in examples if example.id not in self._human
        }
        self._human.update(zip(new, self._embedder.embed(list(new.values())), strict=True))
