"""The data behind the page's claim browser."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from fv_harness.claims import PageSentence, SentenceRef, label_probabilities
from fv_harness.report.entries import Entry
from fv_harness.report.outcomes import Outcome, fold, is_counted, is_right, spell
from fv_harness.runs.run import Case, Evaluation, Run

_NO_CORPUS = "none"


def section_data(entries: Sequence[Entry], runs: Sequence[Run]) -> dict[str, Any]:
    """One section's claims and answers. Each claim is stored once, and each sentence once for each corpus."""
    first = entries[0].evaluation
    cases = [case for entry in entries for case in entry.evaluation.cases]
    texts = _texts([each for run in runs for each in run.evaluations if each.claims_key == first.claims_key])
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
                "group": claim.group,
                "gold": claim.label and spell(first, claim.label),
                "sets": [number(refs) for refs in dict.fromkeys(claim.evidence)],
            }
            for position, claim in claims.items()
        },
        "entries": {
            entry.key: {
                "label": entry.label,
                "corpus": _corpus(entry.evaluation),
                "baseline": entry.baseline and entry.baseline.key,
                "answers": {
                    case.position: _answer(entry, case)
                    | {key: number(refs) for key, refs in _evidence(entry, case).items() if refs}
                    for case in entry.evaluation.cases
                },
            }
            for entry in entries
        },
        "sentences": {
            corpus: [_sentence(ref, texts[corpus], first.setting) for ref in numbers]
            for corpus in dict.fromkeys(_corpus(entry.evaluation) for entry in entries)
        },
    }


def _corpus(evaluation: Evaluation) -> str:
    """Names the file and column that the sentences came from, where the run says."""
    file, _, column = evaluation.evidence_source
    return _NO_CORPUS if evaluation.setting == "closed" or evaluation.task.imported else f"{file} {column}"


def _texts(evaluations: Sequence[Evaluation]) -> dict[str, dict[SentenceRef, PageSentence]]:
    """The sentences of each corpus. A run that names none gets those on which the others agree."""
    texts: dict[str, dict[SentenceRef, PageSentence]] = defaultdict(dict)
    for evaluation in evaluations:
        texts[_corpus(evaluation)] |= {each.ref: each for case in evaluation.cases for each in case.sentences}
    merged = {ref: sentence for known in texts.values() for ref, sentence in known.items()}
    disputed = {ref for known in texts.values() for ref, sentence in known.items() if sentence != merged[ref]}
    return texts | {_NO_CORPUS: {ref: sentence for ref, sentence in merged.items() if ref not in disputed}}


def _sentence(ref: SentenceRef, texts: Mapping[SentenceRef, PageSentence], setting: str) -> list[str | int | None]:
    """A page without a title goes by its id, unless it came with the claim."""
    if ref not in texts:
        return [*ref, None]
    return [texts[ref].title or ref.page * (setting != "given"), ref.line, texts[ref].text]


def _answer(entry: Entry, case: Case) -> dict[str, Any]:
    evaluation = entry.evaluation
    numbers = {ref: number for number, ref in enumerate(case.shown or (), 1)}
    answer: dict[str, Any] = {
        "verdict": spell(evaluation, case.prediction.verdict),
        "reasoning": case.prediction.reasoning,
        "numbers": [numbers.get(ref) for ref in case.prediction.evidence],
    }
    if case.ranked:
        answer["ranked"] = True
    if case.prediction.probabilities:
        shares = label_probabilities(dict(case.prediction.probabilities), evaluation.benchmark.labels)
        answer["shares"] = ", ".join(f"{label} {share:.2f}" for label, share in shares.items())
    if entry.outcomes:
        answer |= {"outcome": entry.outcomes[case.claim.id], "right": str(is_right(evaluation, case)).lower()}
    return answer | ({"flip": flip} if (flip := entry.flips.get(case.claim.id)) else {})


def _evidence(entry: Entry, case: Case) -> dict[str, Sequence[SentenceRef]]:
    """What was cited, what became of each gold sentence, and without gold what was shown."""
    gold, cited = list(dict.fromkeys(ref for refs in case.claim.evidence for ref in refs)), case.prediction.evidence
    shown = fold(gold if case.shown is None or entry.evaluation.setting == "closed" else case.shown)
    lost = entry.outcomes.get(case.claim.id) in (Outcome.NOT_FOUND, Outcome.NOT_CITED, Outcome.NOT_COUNTED)
    hits = fold(gold) & fold(cited)
    uncounted = hits & fold(ref for ref in gold if lost and not is_counted(entry.evaluation, case, ref))
    both = dict.fromkeys((*gold, *cited))
    return {
        "cited": cited,
        "shown": () if gold else case.shown or (),
        "hits": [ref for ref in both if fold([ref]) <= hits - uncounted],
        "uncounted": [ref for ref in both if fold([ref]) <= uncounted],
        "unseen": [ref for ref in gold if not fold([ref]) <= shown],
        "missed": [ref for ref in gold if lost and not fold([ref]) <= hits],
    }
