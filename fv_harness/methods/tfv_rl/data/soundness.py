"""What keeps an example from contradicting itself, whichever source and teacher it comes from."""

import random
from collections.abc import Sequence
from dataclasses import replace

from fv_harness._util.relevance import Relevance
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.averitec import Averitec
from fv_harness.claims import PageSentence, SentenceRef, Verdict
from fv_harness.methods.tfv_rl.data.filters import FactCheck
from fv_harness.prompts.answer import Step
from fv_harness.training.teachers.base import Decomposition

# One refuted step refutes the claim, and support needs every step. So a verdict allows these labels in its steps.
_ALLOWED = {
    Verdict.SUPPORTS: {Verdict.SUPPORTS},
    Verdict.NOT_ENOUGH_INFO: {Verdict.SUPPORTS, Verdict.NOT_ENOUGH_INFO},
    Verdict.REFUTES: {Verdict.SUPPORTS, Verdict.NOT_ENOUGH_INFO, Verdict.REFUTES},
}
_NO_ANSWER = "No answer could be found"
_DISTRACTORS, _RECORDS_SEARCHED = 3, 40


def agreeing_steps(decomposition: Decomposition, verdict: Verdict) -> tuple[Step, ...]:
    """The steps, with labels that give the gold verdict.

    A label that the verdict rules out goes. If no step has the verdict, the last that concerns the claim gets it.
    """
    given = decomposition.steps
    steps = [Step(step.text, step.verdict if step.verdict in _ALLOWED[verdict] else None) for step in given]
    if steps and all(step.label != verdict for step in steps):
        last = max((index for index, step in enumerate(given) if step.labels), default=-1)
        steps[last] = replace(steps[last], label=verdict)
    return tuple(steps)


def teachers_lines(decomposition: Decomposition) -> list[int]:
    """The evidence that the steps rest on. Every step's first sentence comes before any step's second."""
    ranked = [(rank, line) for step in decomposition.steps for rank, line in enumerate(step.evidence)]
    return list(dict.fromkeys(line for _, line in sorted(ranked, key=lambda entry: entry[0])))


def gold_lines(record: FactCheck) -> list[int] | None:
    """The evidence that a benchmark marks, or `None` for an article, where the teacher's choice must serve."""
    if not (benchmark := BENCHMARKS.get(record.dataset)):
        return None
    # NOT SUPPORTED and half true rest on evidence. NOT ENOUGH INFO itself has none.
    if record.label == Verdict.NOT_ENOUGH_INFO and not (benchmark.two_way or benchmark.half_true):
        return []
    if record.dataset == Averitec.name:
        return [line for line, text in enumerate(record.evidence) if _NO_ANSWER not in text]
    return [record.evidence.index(text) for text in record.thinking if text in record.evidence]


def distractors(record: FactCheck, decomposition: Decomposition, peers: Sequence[FactCheck]) -> list[str]:
    """Sentences of its `peers` that are near the claim, for a record that would teach citing all that is shown.

    All of AVeriTeC's evidence is gold. The other benchmarks' records have their tasks' own distractors.
    """
    all_cited = record.dataset not in BENCHMARKS and len(teachers_lines(decomposition)) == len(record.evidence)
    if not all_cited and record.dataset != Averitec.name:
        return []
    drawn = random.Random(record.id).sample(peers, min(len(peers), _RECORDS_SEARCHED))
    texts = list(dict.fromkeys(text for peer in drawn for text in peer.evidence if text not in record.evidence))
    ranking = Relevance(record.claim, [PageSentence(SentenceRef("", 0), "", text) for text in texts]).ranking()
    return [texts[index] for index in ranking[:_DISTRACTORS]]


def mends(record: FactCheck, decomposition: Decomposition) -> list[str]:
    """The parts of the teacher's work that the gold corrects."""
    labels = [step.label for step in agreeing_steps(decomposition, record.label)]
    gold = gold_lines(record)
    wrong = {
        "step_labels": labels != [step.verdict for step in decomposition.steps],
        "citations": gold is not None and set(gold) != set(teachers_lines(decomposition)),
    }
    return [part for part, is_wrong in wrong.items() if is_wrong]
