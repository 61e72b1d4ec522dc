"""The prompt that evaluation and training share. A change here raises `PROMPT_VERSION` and the tasks' versions.

The evidence comes first: lm-eval cuts an over-long prompt from the left, so a model with
too small a window loses evidence before it loses the instructions. The worked examples,
one for each verdict, teach the answer's form to models that get no chat template.
"""

import bisect
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from fv_harness._util.relevance import Relevance
from fv_harness.claims import THREE_VERDICTS, PageSentence, Verdict, one_line
from fv_harness.errors import FvError, RefusedClaimError

PROMPT_VERSION = 1

# With a chat template around them, these two fit a window of 2,048 tokens.
PROMPT_BUDGET = 1600
ANSWER_TOKENS = 384
# For a claim that is a whole answer, with the documents that it was written from.
WHOLE_ANSWER_BUDGET = 4500
# The instructions, a claim and a few lines of evidence.
SMALLEST_BUDGET = 400

# One-letter choices differ in their last token alone, so they share a forward pass.
CHOICES = {"A": Verdict.SUPPORTS, "B": Verdict.REFUTES, "C": Verdict.NOT_ENOUGH_INFO, "D": Verdict.CONFLICTING}
# Opens the model's turn, so that a thinking model's chat template does not score the letters as thinking.
CHOICE_CUE = "Answer:"

_EXAMPLE_EVIDENCE = "[1] Oak: The oak is a tree. [2] Oak: Its fruit is the acorn."
_CONFLICTING_EVIDENCE = " [3] Oak: It likes shade. [4] Oak: It shuns shade."
_EXAMPLE_COUNTS = {2: "Two", 3: "Three", 4: "Four"}
# Claim, step, verdict and cited sentences.
_EXAMPLES = (
    ("Oaks bear cones.", "Their fruit is the acorn.", Verdict.REFUTES, "2"),
    ("This oak is old.", "Its age is unknown.", Verdict.NOT_ENOUGH_INFO, "none"),
    ("Oaks like shade.", "The sources disagree.", Verdict.CONFLICTING, "3, 4"),
    ("Acorns grow on a tree.", "They grow on the oak, a tree.", Verdict.SUPPORTS, "2, 1"),
)

NO_EVIDENCE = "(none found)"
_WHOLE_ANSWER = "This claim is a whole text that a model wrote. It is true only if every fact that it states is.\n"

_SHORTEST_LINE = 16
_LONG_TITLE_WORDS = 8
_TOKEN = re.compile(r"[A-Z]{1,2}(?![a-z])|[A-Za-z][a-z]{0,5}|\n|\S| (?=\d)")


@dataclass(frozen=True)
class Prompt:
    """A prompt's text.

    Attributes:
        evidence: The whole sentences that its numbers 1, 2, ... stand for.
        shortened: How many of those it shows only in part.
        left_out: How many more it had no room for.
    """

    text: str
    evidence: tuple[PageSentence, ...]
    shortened: int
    left_out: int


def choices(verdicts: Collection[Verdict]) -> dict[str, Verdict]:
    """The letters of the verdicts that a task offers."""
    return {letter: verdict for letter, verdict in CHOICES.items() if verdict in verdicts}


def count_tokens(text: str) -> int:
    """An estimate that errs high and needs no tokenizer, so that all models get the same prompt."""
    return len(_TOKEN.findall(text)) + len(text.encode(errors="replace")) - len(text)


def build_prompt(
    claim: str,
    evidence: Sequence[PageSentence] | None,
    *,
    speaker: str | None = None,
    is_answer: bool = False,
    question: str | None = None,
    verdicts: Collection[Verdict] = THREE_VERDICTS,
    half_true: bool = False,
    multiple_choice: bool = False,
    budget: int = PROMPT_BUDGET,
) -> Prompt:
    """Writes the prompt for one claim within `budget` tokens, as `count_tokens` counts them.

    Args:
        evidence: `None` asks closed book.
        is_answer: Says that the claim is a model's whole answer, to `question` if there is one.
        verdicts: Those to offer.
        half_true: Says that the middle verdict covers half true, as PolitiFact needs.
        multiple_choice: Asks for a letter of `CHOICES` in place of steps.
    """
    stated = statement(claim, speaker=speaker, is_answer=is_answer, question=question)
    ask = _ask_for_letter if multiple_choice else _ask_for_steps
    meant = meanings(evidence is not None, half_true)
    task = ask(stated, evidence is not None, {each: meant[each] for each in choices(verdicts).values()})

    def write(shown: Sequence[PageSentence]) -> str:
        return task if evidence is None else evidence_block(shown) + task

    return fit_prompt(claim, evidence or (), write, budget)


def fit_prompt(
    claim: str, evidence: Sequence[PageSentence], write: Callable[[Sequence[PageSentence]], str], budget: int
) -> Prompt:
    """Has `write` make a prompt of as much of the evidence as fits, in its given order."""
    if not claim.strip():
        raise FvError("The claim is empty. Give a sentence to check.")
    if count_tokens(text := write(evidence)) <= budget:
        return Prompt(text, tuple(evidence), 0, 0)

    def size(chosen: dict[int, PageSentence]) -> int:
        return count_tokens(write([chosen[index] for index in sorted(chosen)]))

    if not (chosen := _choose(Relevance(claim, evidence), evidence, size, budget)):
        raise RefusedClaimError(
            f"The claim {claim[:40]!r} and the instructions alone fill the prompt's budget of {budget} tokens. "
            "Shorten the claim or raise the budget."
        )
    kept = sorted(chosen)
    return Prompt(
        write([chosen[index] for index in kept]),
        tuple(evidence[index] for index in kept),
        shortened=sum(chosen[index] != evidence[index] for index in kept),
        left_out=len(evidence) - len(kept),
    )


def _choose(
    relevance: Relevance, evidence: Sequence[PageSentence], size: Callable[[dict[int, PageSentence]], int], budget: int
) -> dict[int, PageSentence]:
    """What to show of each sentence, by its index: whole sentences, the most relevant first.

    One that does not fit is cut to its most relevant passage. It leaves the rest what they need of half the room.
    """
    chosen: dict[int, PageSentence] = {}
    waiting = [(index, evidence[index]) for index in relevance.ranking()[:budget]]

    def too_many(count: int) -> bool:
        return size(chosen | dict(waiting[:count])) > budget

    def passage(index: int, words: int) -> dict[int, PageSentence]:
        whole = evidence[index]
        title, text = (relevance.passage(each, words) for each in (whole.title, whole.text))
        return chosen | {index: replace(whole, title=title, text=text)}

    while True:
        count = _most(len(waiting), too_many)
        chosen, waiting = chosen | dict(waiting[:count]), waiting[count:]
        used = size(chosen)
        if not waiting or budget - used < _SHORTEST_LINE:
            return chosen
        (index, _), *waiting = waiting
        needed = size(passage(index, 1) | dict(waiting)) - size(passage(index, 1))
        limit = max(budget - min(needed, (budget - used) // 2), used + _SHORTEST_LINE)
        if not (words := _most(limit - used, lambda words: size(passage(index, words)) > limit)):  # noqa: B023
            return chosen
        chosen = passage(index, words)


def _most(highest: int, too_much: Callable[[int], bool]) -> int:
    """The greatest number up to `highest` that is not too much, or 0."""
    return bisect.bisect_left(range(1, highest + 1), True, key=too_much)


def statement(claim: str, *, speaker: str | None, is_answer: bool, question: str | None) -> str:
    """The lines that put a claim."""
    lines = f"Claim: {one_line(claim)}\n" + (f"Said by: {one_line(speaker)}\n" if speaker else "")
    if not is_answer:
        return lines
    return _WHOLE_ANSWER + (f"It replies to: {one_line(question)}\n" if question else "") + lines


def evidence_block(shown: Sequence[PageSentence]) -> str:
    """The numbered sentences under their heading."""
    listing = "\n".join(numbered_lines(shown)) or NO_EVIDENCE
    return f"Evidence:\n{listing}\n\n"


def basis(has_evidence: bool) -> str:
    """What a claim is checked against."""
    return "the evidence" if has_evidence else "what you know"


def meanings(has_evidence: bool, half_true: bool) -> dict[Verdict, str]:
    """When each verdict applies."""
    ground = basis(has_evidence)
    return {
        Verdict.SUPPORTS: f"{ground} shows that the claim is true",
        Verdict.REFUTES: f"{ground} shows that the claim is false",
        Verdict.NOT_ENOUGH_INFO: f"{ground} does not settle the claim" + ", or the claim is half true" * half_true,
        Verdict.CONFLICTING: f"{ground} points both ways, or the claim picks its facts so as to mislead",
    }


def _ask_for_letter(stated: str, _has_evidence: bool, meant: dict[Verdict, str]) -> str:
    options = "".join(f"{letter}. {verdict}: {meant[verdict]}\n" for letter, verdict in choices(meant).items())
    return f"{stated}\nWhich verdict fits the claim? Give its letter.\n{options}"


def _ask_for_steps(stated: str, has_evidence: bool, meant: dict[Verdict, str]) -> str:
    verdicts = "".join(f"{verdict} if {text}.\n" for verdict, text in meant.items())
    examples = "".join(
        f"Claim: {claim}\nAnswer:\n1. {step} [{verdict}]\n"
        + f"Sentences: {cited}\n" * has_evidence
        + f"Verdict: {verdict}\n\n"
        for claim, step, verdict, cited in _EXAMPLES
        if verdict in meant
    )
    count = _EXAMPLE_COUNTS[len(meant)]
    if has_evidence:
        other = _EXAMPLE_EVIDENCE + _CONFLICTING_EVIDENCE * (Verdict.CONFLICTING in meant)
        form = (
            "Answer with a few short numbered steps, the numbers of the sentences you relied on, best first, "
            f"and the verdict.\n\n{count} examples, on other evidence: {other}\n\n"
            f"{examples}Now use the evidence at the top."
        )
    else:
        form = f"Answer with a few short numbered steps and the verdict.\n\n{count} examples:\n\n{examples}Now yours."
    return f"Check the claim against {basis(has_evidence)}. The verdict is\n{verdicts}{form}\n\n{stated}Answer:\n"


def numbered_lines(evidence: Sequence[PageSentence]) -> list[str]:
    """One line a sentence. A long title, such as a paper's, is not repeated on the next line."""
    lines, previous = [], ""
    for number, sentence in enumerate(evidence, 1):
        title = one_line(sentence.title)
        repeated = title == previous and len(title.split()) > _LONG_TITLE_WORDS
        lead = f"{title}: " if title and not repeated else ""
        lines.append(f"[{number}] {lead}{one_line(sentence.text)}")
        previous = title
    return lines
