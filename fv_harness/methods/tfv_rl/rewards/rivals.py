"""Reasoning about the right claim from the wrong sentence, which other claims' reasoning is too far from to expose."""

import re

from fv_harness._util.relevance import Relevance
from fv_harness.claims import PageSentence, SentenceRef
from fv_harness.methods.tfv_rl.data.examples import Example
from fv_harness.prompts.answer import Step

_NUMBERED = re.compile(r"\[(\d+)\] ")


def rival_chains(example: Example) -> dict[int, tuple[Step, ...]]:
    """A chain for each sentence that the human neither cites nor quotes, by its number, the nearest the claim first.

    It has the human's form: the claim, if the human opens with it, and then a quotation as long as the longest step.
    """
    opening = tuple(step for step in example.steps[:1] if step.text == example.claim)
    if not (steps := example.steps[len(opening) :]):
        return {}
    quoted = [int(match[1]) for step in steps if (match := _NUMBERED.match(step.text))]
    used, words = {*example.cited, *quoted}, max(len(step.text.split()) for step in steps)
    shown = [PageSentence(SentenceRef("", line), "", text) for line, text in enumerate(example.evidence)]
    chains = {}
    for line in Relevance(example.claim, shown).ranking():
        text = " ".join((f"[{line + 1}] " * bool(quoted) + example.evidence[line]).split()[:words])
        if line + 1 not in used and all(text != step.text for step in steps):
            chains[line + 1] = (*opening, Step(text, steps[-1].label))
    return chains
