"""The prompt that evaluation and training share. A change here raises the tasks' versions.

The evidence comes first: lm-eval cuts an over-long prompt from the left, so a model with
too small a window loses evidence before it loses the instructions. The worked examples,
one for each verdict, teach the answer's form to models that get no chat template.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fv_harness.claims import Sentence, Verdict
from fv_harness.errors import FvError

# With a chat template around them, these two fit a window of 2,048 tokens.
PROMPT_BUDGET = 1600
ANSWER_TOKENS = 384
# The instructions, a claim and a few lines of evidence.
SMALLEST_BUDGET = 400

# One-letter choices differ in their last token alone, so they share a forward pass.
CHOICES = {"A": Verdict.SUPPORTS, "B": Verdict.REFUTES, "C": Verdict.NOT_ENOUGH_INFO}
# Opens the model's turn, so that a thinking model's chat template does not score the letters as thinking.
CHOICE_CUE = "Answer:"

_EXAMPLE_EVIDENCE = "[1] Oak: The oak is a tree. [2] Oak: Its fruit is the acorn."
# Claim, step, verdict and cited sentences.
_EXAMPLES = (
    ("Oaks bear cones.", "Their fruit is the acorn.", Verdict.REFUTES, "2"),
    ("This oak is old.", "Its age is unknown.", Verdict.NOT_ENOUGH_INFO, "none"),
    ("Acorns grow on a tree.", "They grow on the oak, a tree.", Verdict.SUPPORTS, "2, 1"),
)

_SHORTEST_LINE = 16
_LONG_TITLE_WORDS = 8
_TOKEN = re.compile(r"[A-Z]{1,2}(?![a-z])|[A-Za-z][a-z]{0,5}|\n|\S| (?=\d)")


@dataclass(frozen=True)
class Prompt:
    """A prompt, the sentences that its numbers 1, 2, ... stand for, and how many were cut or left out."""

    text: str
    evidence: tuple[Sentence, ...]
    shortened: int


def count_tokens(text: str) -> int:
    """An estimate that errs high and needs no tokenizer, so that all models get the same prompt."""
    return len(_TOKEN.findall(text)) + len(text.encode(errors="replace")) - len(text)


def build_prompt(
    claim: str,
    evidence: Sequence[Sentence] | None,
    *,
    speaker: str | None = None,
    half_true: bool = False,
    multiple_choice: bool = False,
    budget: int = PROMPT_BUDGET,
) -> Prompt:
    """Writes the prompt for one claim within `budget` tokens, as `count_tokens` counts them.

    The longest sentences are shortened first, so that every sentence can still be cited.
    Only when that is not enough are the last ones left out.

    Args:
        evidence: `None` asks closed book.
        half_true: Says that the middle verdict covers half true, as PolitiFact needs.
        multiple_choice: Asks for a letter of `CHOICES` in place of steps.
    """
    if not claim.strip():
        raise FvError("The claim is empty. Give a sentence to check.")
    statement = f"Claim: {_one_line(claim)}\n" + (f"Said by: {_one_line(speaker)}\n" if speaker else "")
    ask = _ask_for_letter if multiple_choice else _ask_for_steps
    question = ask(statement, evidence is not None, half_true)
    room = budget - count_tokens(f"Evidence:\n(none found)\n\n{question}")
    if room < (_SHORTEST_LINE + 1 if evidence else 0):
        raise FvError(
            f"The claim {claim[:40]!r} and the instructions alone fill the prompt's budget of {budget} tokens. "
            "Shorten the claim or raise the budget."
        )
    if evidence is None:
        return Prompt(question, (), 0)
    whole = _lines(evidence)
    lines = _fit(whole, room)
    shortened = len(whole) - sum(line == original for line, original in zip(lines, whole, strict=False))
    listing = "\n".join(lines) or "(none found)"
    return Prompt(f"Evidence:\n{listing}\n\n{question}", tuple(evidence[: len(lines)]), shortened)


def _basis(has_evidence: bool) -> str:
    return "the evidence" if has_evidence else "what you know"


def _meanings(has_evidence: bool, half_true: bool) -> dict[Verdict, str]:
    basis = _basis(has_evidence)
    return {
        Verdict.SUPPORTS: f"{basis} shows that the claim is true",
        Verdict.REFUTES: f"{basis} shows that the claim is false",
        Verdict.NOT_ENOUGH_INFO: f"{basis} does not settle the claim" + ", or the claim is half true" * half_true,
    }


def _ask_for_letter(statement: str, has_evidence: bool, half_true: bool) -> str:
    meanings = _meanings(has_evidence, half_true)
    options = "".join(f"{letter}. {verdict}: {meanings[verdict]}\n" for letter, verdict in CHOICES.items())
    return f"{statement}\nWhich verdict fits the claim? Give its letter.\n{options}"


def _ask_for_steps(statement: str, has_evidence: bool, half_true: bool) -> str:
    verdicts = "".join(f"{verdict} if {text}.\n" for verdict, text in _meanings(has_evidence, half_true).items())
    examples = "".join(
        f"Claim: {claim}\nAnswer:\n1. {step} [{verdict}]\n"
        + f"Sentences: {cited}\n" * has_evidence
        + f"Verdict: {verdict}\n\n"
        for claim, step, verdict, cited in _EXAMPLES
    )
    if has_evidence:
        form = (
            "Answer with a few short numbered steps, the numbers of the sentences you relied on, best first, "
            f"and the verdict.\n\nThree examples, on other evidence: {_EXAMPLE_EVIDENCE}\n\n"
            f"{examples}Now use the evidence at the top."
        )
    else:
        form = f"Answer with a few short numbered steps and the verdict.\n\nThree examples:\n\n{examples}Now yours."
    return f"Check the claim against {_basis(has_evidence)}. The verdict is\n{verdicts}{form}\n\n{statement}Answer:\n"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _lines(evidence: Sequence[Sentence]) -> list[str]:
    """One line a sentence. A long title, such as a paper's, is not repeated on the next line."""
    lines, previous = [], ""
    for number, sentence in enumerate(evidence, 1):
        title = _one_line(sentence.title)
        repeated = title == previous and len(title.split()) > _LONG_TITLE_WORDS
        lead = f"{title}: " if title and not repeated else ""
        lines.append(f"[{number}] {lead}{_one_line(sentence.text)}")
        previous = title
    return lines


def _fit(lines: list[str], room: int) -> list[str]:
    sizes = [count_tokens(line) for line in lines]

    def cost(cap: int) -> int:
        return sum(min(size, cap) + 1 for size in sizes)

    del sizes[room:]
    while cost(_SHORTEST_LINE) > room:
        sizes.pop()
    cap = min(max(sizes, default=0), room)
    while cost(cap) > room:
        cap -= 1
    return [line if size <= cap else _cut(line, cap) for line, size in zip(lines, sizes, strict=False)]


def _cut(line: str, cap: int) -> str:
    ends = [match.end() for match, _ in zip(_TOKEN.finditer(line), range(cap), strict=False)]
    return next(cut for end in reversed(ends) if count_tokens(cut := f"{line[:end]}...") <= cap)
