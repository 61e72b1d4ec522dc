"""The data behind the page's claim browser."""

from collections.abc import Sequence
from typing import Any

from fv_harness.claims import SentenceRef
from fv_harness.reporting.entries import Entry
from fv_harness.reporting.evaluation import Case, Run
from fv_harness.reporting.outcomes import fold, is_right, spell


def section_data(entries: Sequence[Entry], runs: Sequence[Run]) -> dict[str, Any]:
    """One section's claims and answers. Each claim and each sentence is stored once.

    A closed-book log has no sentence text, so that comes from any of `runs` on the same claims.
    """
    first = entries[0].evaluation
    cases = [case for entry in entries for case in entry.evaluation.cases]
    related = [
        case for run in runs for each in run.evaluations if each.claims_key == first.claims_key for case in each.cases
    ]
    texts = {sentence.ref: sentence for case in related + cases for sentence in case.sentences}
    numbers: dict[SentenceRef, int] = {}

    def number(refs: Sequence[SentenceRef]) -> list[int]:
        return [numbers.setdefault(ref, len(numbers)) for ref in refs]

    claims = {case.position: case.claim for case in cases}
    return {
        "claims": {
            position: {
                "id": str(claim.id),
                "text": claim.text,
                "speaker": claim.speaker,
                "hops": claim.hops and str(claim.hops),
                "gold": claim.label and spell(first, claim.label),
                "sets": [number(refs) for refs in dict.fromkeys(claim.evidence)],
            }
            for position, claim in claims.items()
        },
        "entries": {
            entry.key: {
                "label": entry.label,
                "baseline": entry.baseline and entry.baseline.key,
                "answers": {
                    case.position: _answer(entry, case)
                    | {key: number(refs) for key, refs in _evidence(case, entry.evaluation.setting).items()}
                    for case in entry.evaluation.cases
                },
            }
            for entry in entries
        },
        "sentences": [
            [texts[ref].title or ref.page, ref.line, texts[ref].text] if ref in texts else [*ref, None]
            for ref in numbers
        ],
    }


def _answer(entry: Entry, case: Case) -> dict[str, Any]:
    evaluation = entry.evaluation
    numbers = {ref: number for number, ref in enumerate(case.shown or (), 1)}
    answer = {
        "verdict": spell(evaluation, case.prediction.verdict),
        "reasoning": case.prediction.reasoning,
        "numbers": [numbers.get(ref) for ref in case.prediction.evidence],
    }
    if entry.outcomes:
        answer |= {"outcome": entry.outcomes[case.claim.id], "right": str(is_right(evaluation, case)).lower()}
    return answer | ({"flip": flip} if (flip := entry.flips.get(case.claim.id)) else {})


def _evidence(case: Case, setting: str) -> dict[str, Sequence[SentenceRef]]:
    """What was cited, and which gold sentences were cited or were missing from the prompt."""
    gold, cited = list(dict.fromkeys(ref for refs in case.claim.evidence for ref in refs)), case.prediction.evidence
    shown = fold(gold if case.shown is None or setting == "closed" else case.shown)
    hits = fold(gold) & fold(cited)
    return {
        "cited": cited,
        "hits": [ref for ref in dict.fromkeys((*gold, *cited)) if fold([ref]) <= hits],
        "unseen": [ref for ref in gold if not fold([ref]) <= shown],
    }
