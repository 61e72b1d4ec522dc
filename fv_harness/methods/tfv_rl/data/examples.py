"""Decomposition with its consistency filter, and the prompt and answer that result."""

import random
from collections.abc import Sequence
from dataclasses import replace

from pydantic.dataclasses import dataclass

from fv_harness.claims import PageSentence, SentenceRef, Verdict
from fv_harness.errors import Failure
from fv_harness.methods.tfv_rl.config import DecomposeConfig, PromptConfig
from fv_harness.methods.tfv_rl.data.articles import DatasetName
from fv_harness.methods.tfv_rl.data.filters import FactCheck, Split
from fv_harness.methods.tfv_rl.data.open_sets import is_two_way_source
from fv_harness.methods.tfv_rl.data.soundness import agreeing_steps, gold_lines, teachers_lines
from fv_harness.prompts.answer import Answer, Step, format_answer, parse_answer
from fv_harness.prompts.prompt import Prompt, build_prompt, count_tokens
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

    @property
    def cited(self) -> tuple[int, ...]:
        """The numbers of the sentences that the human's answer cites."""
        return parse_answer(self.completion, self.claim).cited

    def accepts(self, verdict: Verdict | None) -> bool:
        """Whether a verdict is right. For NOT SUPPORTED there are two."""
        if is_two_way_source(self.dataset) and self.label != Verdict.SUPPORTS:
            return verdict in (Verdict.REFUTES, Verdict.NOT_ENOUGH_INFO)
        return verdict == self.label

    def is_answered_by(self, text: str) -> bool:
        """Whether an answer ends with a right verdict."""
        return self.accepts(parse_answer(text, self.claim).verdict)


def decompose(records: Sequence[FactCheck], teacher: Teacher, config: DecomposeConfig) -> list[Reviewed | Failure]:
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


def quote(record: FactCheck, words: int) -> Reviewed:
    """A benchmark's record as steps, by rule: the claim with its label, then the opening of each gold sentence.

    The label comes first, so that a small model's verdict does not hang on its choice of sentence.
    """
    quotes = [
        DecomposedStep(" ".join(text.split()[:words]), (), (record.evidence.index(text),)) for text in record.thinking
    ]
    judged = DecomposedStep(record.claim, (FactLabel(0, record.label),), ())
    return Reviewed(Decomposition((record.claim,), (judged, *quotes)), 1.0, 1)


def build_example(
    record: FactCheck,
    decomposition: Decomposition,
    config: PromptConfig,
    *,
    half_true: bool,
    teacher: str,
    distractors: Sequence[str] = (),
) -> Example:
    """Writes the record in the tasks' own prompt and answer form. It cites a gold set whole, or not at all.

    Args:
        teacher: Empty for the steps of `quote`, which then begin with their sentences' numbers.
        distractors: Shown among the record's own evidence.
    """
    gold, texts, rng = gold_lines(record), [*record.evidence, *distractors], random.Random(record.id)
    relied_on = gold or teachers_lines(decomposition)
    lines = list(range(len(record.evidence)))
    for line in range(len(lines), len(texts)):
        lines.insert(rng.randint(0, len(lines)), line)
    others = [line for line in lines if line not in relied_on]
    rng.shuffle(others)
    if config.sentences:
        # If every sentence shown were cited, the model would learn to cite them all.
        wanted = len(gold) if gold else (config.sentences + 1) // 2
        chosen = [*relied_on[:wanted], *others, *relied_on[wanted:]][: max(config.sentences, wanted)]
        lines = [line for line in lines if line in chosen]

    def write(lines: Sequence[int]) -> tuple[Prompt, dict[int, int]]:
        shown = [PageSentence(SentenceRef(record.id, line), "", texts[line]) for line in lines]
        prompt = build_prompt(record.claim, shown, speaker=record.speaker, half_true=half_true, budget=config.budget)
        return prompt, {sentence.ref.line: number for number, sentence in enumerate(prompt.evidence, 1)}

    def suffices(numbers: dict[int, int]) -> bool:
        return (all if gold else any)(line in numbers for line in relied_on)

    prompt, numbers = write(lines)
    if relied_on and not suffices(numbers):
        # The budget has left out what the answer rests on, so half of the other sentences make room.
        kept = [line for line in others if line in numbers][::2]
        prompt, numbers = write([line for line in lines if line in (*relied_on, *kept)])
    cited = [numbers[line] for line in relied_on if line in numbers] if gold != [] and suffices(numbers) else []
    steps = agreeing_steps(decomposition, record.label)
    if not teacher and suffices(numbers):
        quoted = zip(steps[1:], decomposition.steps[1:], strict=True)
        steps = (steps[0], *(Step(f"[{numbers[source.evidence[0]]}] {step.text}") for step, source in quoted))
    evidence = tuple(sentence.text for sentence in prompt.evidence)
    return Example(
        *(record.id, record.split, record.claim, record.label, evidence, steps),
        prompt=prompt.text,
        completion=format_answer(Answer(steps, tuple(cited), record.label)),
        shortened=prompt.shortened + len(lines) - len(evidence),
        teacher=teacher,
        dataset=record.dataset,
    )


def fault(example: Example, config: PromptConfig) -> str | None:
    """Why an example cannot be learned from, if that is so."""
    if not example.steps:
        return "no_steps"
    if example.label != Verdict.NOT_ENOUGH_INFO and not example.cited:
        return "no_citation"
    # A model that learns longer answers than the tasks allow is cut off before its verdict.
    return "long_answer" if count_tokens(example.completion) >= config.answer_tokens else None
