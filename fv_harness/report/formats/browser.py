"""The data behind the page's claim browser, as columns: a list for each field, with an item for each claim."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fv_harness._util.files import printable
from fv_harness.claims import PageSentence, SentenceRef
from fv_harness.report.entries import Entry
from fv_harness.report.outcomes import Outcome, fold, is_counted
from fv_harness.runs.run import Case, Evaluation, Run
from fv_harness.scoring.scifact import judged_abstracts

_NO_CORPUS = "none"
_WITHHELD = "(text left out)"
_LOST = (Outcome.NOT_FOUND, Outcome.NOT_CITED, Outcome.NOT_COUNTED)
_MARKS = ("hits", "uncounted", "unseen", "missed")

Columns = dict[str, Sequence[Any]]


class _Numbers(dict[SentenceRef, int]):
    """Numbers the sentences as they come."""

    def __missing__(self, ref: SentenceRef) -> int:
        return self.setdefault(ref, len(self))

    def of(self, lists: Iterable[Sequence[SentenceRef] | None]) -> list[list[int]]:
        return [[self[ref] for ref in refs] if refs else [] for refs in lists]


def section_data(entries: Sequence[Entry], runs: Sequence[Run], *, quotes: bool) -> dict[str, Any]:
    """One section's claims and answers. Each claim is stored once, and each sentence once for each corpus.

    Args:
        quotes: Whether to hold the text of claims and sentences, and the reasoning, which may quote them.
    """
    first, numbers = entries[0].evaluation, _Numbers()
    by_id = {case.claim.id: case.claim for entry in entries for case in entry.evaluation.cases}
    places, claims, labels = {key: place for place, key in enumerate(by_id)}, by_id.values(), first.benchmark.labels
    columns: Columns = {
        "id": [printable(str(claim.id)) for claim in claims],
        "text": [printable(claim.text) if quotes else _WITHHELD for claim in claims],
        "question": [claim.question and printable(claim.question) for claim in claims if quotes],
        "speaker": [claim.speaker and printable(claim.speaker) for claim in claims if quotes],
        "hops": [claim.hops and str(claim.hops) for claim in claims],
        "group": [claim.group and printable(claim.group) for claim in claims],
        "gold": [claim.label and labels[claim.label] for claim in claims],
        "sets": [numbers.of(dict.fromkeys(claim.evidence)) if claim.evidence else [] for claim in claims],
    }
    answers = {
        entry.key: {
            "label": printable(entry.label),
            "corpus": _corpus(entry.evaluation),
            "baseline": entry.baseline and entry.baseline.key,
            "claims": list(map(places.__getitem__, entry.rows)),
            "answers": _filled(_answers(entry, numbers, quotes=quotes)),
        }
        for entry in entries
    }
    texts = _texts([each for run in runs for each in run.evaluations if each.claims_key == first.claims_key])
    return {
        "labels": entries[0].labels,
        "claims": _filled(columns),
        "entries": answers,
        "sentences": {
            corpus: [
                _sentence(ref, texts[corpus], first.setting) if quotes else ["", ref.line, _WITHHELD] for ref in numbers
            ]
            for corpus in dict.fromkeys(_corpus(entry.evaluation) for entry in entries)
        },
    }


def _filled(columns: Columns) -> Columns:
    return {name: values for name, values in columns.items() if any(values)}


def _corpus(evaluation: Evaluation) -> str:
    """Names the file and column that the sentences came from, where the run says."""
    file, _, column = evaluation.evidence_source
    return _NO_CORPUS if evaluation.setting == "closed" or evaluation.task.imported else f"{file} {column}"


def _texts(evaluations: Sequence[Evaluation]) -> dict[str, dict[SentenceRef, PageSentence]]:
    """The sentences of each corpus. A run that names none gets those on which the others agree."""
    texts: dict[str, dict[SentenceRef, PageSentence]] = defaultdict(dict)
    for evaluation in evaluations:
        texts[_corpus(evaluation)].update({each.ref: each for case in evaluation.cases for each in case.sentences})
    if len(texts) == 1:
        return texts
    merged = {ref: sentence for known in texts.values() for ref, sentence in known.items()}
    disputed = {ref for known in texts.values() for ref, each in known.items() if each.text != merged[ref].text}
    return texts | {_NO_CORPUS: {ref: sentence for ref, sentence in merged.items() if ref not in disputed}}


def _sentence(ref: SentenceRef, texts: Mapping[SentenceRef, PageSentence], setting: str) -> list[str | int | None]:
    """A page without a title goes by its id, unless it came with the claim."""
    if (sentence := texts.get(ref)) is None:
        return [printable(ref.page), ref.line, None]
    return [printable(sentence.title or ref.page * (setting != "given")), ref.line, printable(sentence.text)]


def _answers(entry: Entry, numbers: _Numbers, *, quotes: bool) -> Columns:
    evaluation, cases = entry.evaluation, entry.evaluation.cases
    columns: Columns = {
        "verdict": entry.verdicts,
        "reasoning": [case.prediction.reasoning and printable(case.prediction.reasoning) for case in cases if quotes],
        "ranked": [int(case.ranked) for case in cases],
        "outcome": entry.outcomes,
        "right": ["true" if right else "false" for right in entry.right if entry.outcomes],
        "flip": entry.flips,
        "cited": numbers.of(case.prediction.evidence for case in cases),
        "shown": numbers.of(case.shown for case in cases),
        "abstracts": [_abstracts(evaluation, case) for case in cases] if evaluation.benchmark.judges_pages else [],
    }
    if not np.isnan(entry.shares).all():
        columns["percents"] = np.nan_to_num(100 * entry.shares).round().astype(int).tolist()
    if any(case.claim.evidence for case in cases):
        outcomes = entry.outcomes or [Outcome.CORRECT] * len(cases)
        marks = [_marks(evaluation, case, lost=each in _LOST) for case, each in zip(cases, outcomes, strict=True)]
        columns |= dict(zip(_MARKS, map(numbers.of, zip(*marks, strict=True)), strict=True))
    return columns


def _abstracts(evaluation: Evaluation, case: Case) -> list[tuple[str, ...]]:
    """The title of each abstract that was judged or is gold, with the run's verdict on it and the gold one."""
    labels, judged = evaluation.benchmark.labels, judged_abstracts(case.prediction)
    gold = {refs[0].page: case.claim.label for refs in case.claim.evidence if case.claim.label}
    titles = {each.ref.page: each.title for each in case.sentences}
    return [
        (printable(titles.get(page) or page), *(labels[each[page]] if page in each else "" for each in (judged, gold)))
        for page in judged | gold
        if judged or not case.ranked
    ]


def _marks(evaluation: Evaluation, case: Case, *, lost: bool) -> list[list[SentenceRef]]:
    """What became of each gold sentence, in the order of `_MARKS`."""
    gold, cited = list(dict.fromkeys(ref for refs in case.claim.evidence for ref in refs)), case.prediction.evidence
    shown = fold(gold if case.shown is None or evaluation.setting == "closed" else case.shown)
    hits = fold(gold) & fold(cited)
    uncounted = hits & fold(ref for ref in gold if lost and not is_counted(evaluation, case, ref))
    both = dict.fromkeys((*gold, *cited))
    return [
        [ref for ref in both if fold([ref]) <= hits - uncounted],
        [ref for ref in both if fold([ref]) <= uncounted],
        [ref for ref in gold if not fold([ref]) <= shown],
        [ref for ref in gold if lost and not fold([ref]) <= hits],
    ]
