"""Decomposition with its consistency filter, and the prompt and answer that result."""

import random
from collections.abc import Sequence
from dataclasses import replace

from pydantic.dataclasses import dataclass

from fv_harness.claims import PageSentence, SentenceRef, Verdict
from fv_harness.errors import Failure
from fv_harness.methods.tfv_rl.config import DecomposeConfig, PromptConfig
from fv_harness.methods.tfv_rl.data.articles import DatasetName
from fv_harness.methods.tfv_rl.data.filters import Split, TrainingRecord
from fv_harness.prompts.answer import Answer, Step, format_answer, parse_answer
from fv_harness.prompts.prompt import build_prompt
from fv_harness.training.teachers.base import DecomposedStep, Decomposition, FactLabel, Teacher, Thinking


@dataclass(frozen=True)
class Reviewed:
    """A record's last decomposition, its consistency, and the attempt that made it."""

    decomposition: Decomposition
    consistency: float
    attempts: int


@dataclass(frozen=True)
class Example:
    """What a model is shown, and the human's answer.

    Attributes:
        evidence: The sentences that the prompt numbers.
        shortened: How many sentences the prompt's budget cut or left out.
        teacher: Who made the steps, their labels and the citations, which are model-labelled.
    """

    id: str
    split: Split
    claim: str
    label: Verdict
    evidence: tuple[str, ...]
    steps: tuple[Step, ...]
    prompt: str
    completion: str
    shortened: int = 0
    teacher: str = ""
    dataset: DatasetName = ""

    def asked(self, *, short: bool) -> str:
        """The prompt, or in short its first and last paragraphs, which are the evidence and the claim."""
        paragraphs = self.prompt.split("\n\n")
        return f"{paragraphs[0]}\n\n{paragraphs[-1]}" if short else self.prompt

    def is_answered_by(self, text: str) -> bool:
        """Whether an answer ends with the right verdict."""
        return parse_answer(text, self.claim).verdict == self.label


def decompose(records: Sequence[TrainingRecord], teacher: Teacher, config: DecomposeConfig) -> list[Reviewed | Failure]:
    """Redoes each decomposition, with the review of the last, until its consistency exceeds theta."""
    pending = {index: Thinking(record.claim, record.evidence, record.thinking) for index, record in enumerate(records)}
    results: dict[int, Reviewed | Failure] = {}
    for attempt in range(1, config.attempts + 1):
        made: dict[int, Decomposition] = {}
        for index, result in zip(pending, teacher.decompose(list(pending.values())), strict=True):
            if isinstance(result, Failure):
                results[index] = result
            else:
                made[index] = result
        asked, pending = {index: pending[index] for index in made}, {}
        for index, review in zip(made, teacher.review(list(asked.values()), list(made.values())), strict=True):
            if isinstance(review, Failure):
                results[index] = review
                continue
            results[index] = Reviewed(made[index], review.consistency, attempt)
            if review.consistency <= config.theta:
                pending[index] = replace(asked[index], feedback=(*asked[index].feedback, review.feedback))
    return [results[index] for index in range(len(records))]


def quote(record: TrainingRecord, words: int) -> Reviewed:
    """A benchmark's record as steps, by rule: the claim with its label, then the opening of each gold sentence.

    The label comes first, so that a small model's verdict does not hang on its choice of sentence.
    """
    cites = record.label != Verdict.NOT_ENOUGH_INFO
    quotes = [
        DecomposedStep(" ".join(text.split()[:words]), (), (record.evidence.index(text),) * cites)
        for text in record.thinking
    ]
    judged = DecomposedStep(record.claim, (FactLabel(0, record.label),), ())
    return Reviewed(Decomposition((record.claim,), (judged, *quotes)), 1.0, 1)


def build_example(
    record: TrainingRecord, decomposition: Decomposition, config: PromptConfig, *, half_true: bool, teacher: str
) -> Example:
    """Writes the record in the tasks' own prompt and answer form."""
    # Every step's first sentence comes before any step's second.
    ranked = sorted(
        ((rank, line) for step in decomposition.steps for rank, line in enumerate(step.evidence)),
        key=lambda entry: entry[0],
    )
    relied_on = list(dict.fromkeys(line for _, line in ranked))
    lines = list(range(len(record.evidence)))
    if config.sentences:
        others = [line for line in lines if line not in relied_on]
        random.Random(record.id).shuffle(others)
        # If every sentence shown were cited, the model would learn to cite them all.
        wanted = (config.sentences + 1) // 2
        lines = sorted([*relied_on[:wanted], *others, *relied_on[wanted:]][: config.sentences])
    shown = [PageSentence(SentenceRef(record.id, line), "", record.evidence[line]) for line in lines]
    prompt = build_prompt(record.claim, shown, speaker=record.speaker, half_true=half_true, budget=config.budget)
    numbers = {sentence.ref.line: number for number, sentence in enumerate(prompt.evidence, 1)}
    steps = tuple(Step(step.text, step.verdict) for step in decomposition.steps)
    answer = Answer(steps, tuple(numbers[line] for line in relied_on if line in numbers), record.label)
    evidence = tuple(sentence.text for sentence in prompt.evidence)
    return Example(
        *(record.id, record.split, record.claim, record.label, evidence, steps),
        prompt=prompt.text,
        completion=format_answer(answer),
        shortened=prompt.shortened + prompt.left_out,
        teacher=teacher,
        dataset=record.dataset,
    )
