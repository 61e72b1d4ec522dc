"""The prompt under `--num_fewshot`: the instructions once, solved claims, and then the claim, all in one shape.

A benchmark's gold holds no reasoning, so these answers have no steps, and none are asked for.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fv_harness.claims import Claim, PageSentence, Verdict, is_two_way
from fv_harness.prompts.prompt import CHOICE_CUE, basis, choices, evidence_block, meanings, statement

# A model that runs on will write this too, and the parser stops there, whatever a user's template then shows.
_NEXT = "\n\nNext claim.\n\n"
_NOT_SUPPORTED = "NOT SUPPORTED"


class Solved(NamedTuple):
    """A claim as it is put to the model, and the right reply."""

    problem: str
    answer: str


@dataclass(frozen=True)
class FewShotWording:
    """The words of one task's few-shot prompts.

    Attributes:
        labels: The benchmark's. Two-way gold does not say whether a claim is false or unproven, so nor do the answers.
        cites: Whether the gold names sentences, for the answers to cite.
    """

    labels: Mapping[Verdict, str]
    half_true: bool
    has_evidence: bool
    cites: bool
    multiple_choice: bool

    @property
    def instructions(self) -> str:
        """They stand once, before the first claim."""
        meant, ground = meanings(self.has_evidence, self.half_true), basis(self.has_evidence)
        offered = {letter: (verdict.value, meant[verdict]) for letter, verdict in choices(self.labels).items()}
        if is_two_way(self.labels):
            offered = {"A": offered["A"], "B": (_NOT_SUPPORTED, f"{ground} does not show that it is true")}
        if self.multiple_choice:
            options = "".join(f"{letter}. {name}: {text}\n" for letter, (name, text) in offered.items())
            return f"Which verdict fits each claim? Give its letter.\n{options}\n"
        verdicts = "".join(f"{name} if {text}.\n" for name, text in offered.values())
        form = "the numbers of the sentences you relied on, and the verdict" if self.cites else "the verdict"
        return f"Check each claim against {ground}. The verdict is\n{verdicts}Answer with {form}.\n\n"

    def problem(self, claim: Claim, shown: Sequence[PageSentence]) -> str:
        """A claim below its evidence, up to where the reply begins."""
        stated = statement(claim.text, speaker=claim.speaker, is_answer=claim.is_answer, question=claim.question)
        return evidence_block(shown) * self.has_evidence + stated + "Answer:\n" * (not self.multiple_choice)

    def answer(self, verdict: Verdict, cited: Sequence[int]) -> str:
        """The reply that is read as this verdict's label, and as citing these numbers."""
        vague = is_two_way(self.labels) and verdict != Verdict.SUPPORTS
        if self.multiple_choice:
            letters = {each: letter for letter, each in choices(self.labels).items()}
            return f"{CHOICE_CUE} {'B' if vague else letters[verdict]}"
        sentences = f"Sentences: {', '.join(map(str, cited)) or 'none'}\n" * self.cites
        return f"{sentences}Verdict: {_NOT_SUPPORTED if vague else verdict}"

    def as_text(self, solved: Solved) -> str:
        """It leads on to the next claim. After a template's last word, lm-eval puts a space before a letter's cue."""
        gap = "" if solved.problem[-1].isspace() else " " if self.multiple_choice else "\n"
        return solved.problem + gap + solved.answer + _NEXT
