"""Lines up evaluations that answer the same claims in the same setting."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fv_harness.reporting.evaluation import SETTINGS, Case, Evaluation, Run
from fv_harness.reporting.outcomes import Flip, Outcome, flip, outcome
from fv_harness.reporting.statistics import Estimate, estimate
from fv_harness.scoring.metrics import Metric, Tally


def tallies(metric: Metric, cases: Sequence[Case]) -> list[Tally]:
    """The metric's numbers for each case."""
    return [metric.tally(case.claim, case.prediction) for case in cases]


@dataclass(frozen=True)
class Entry:
    """One evaluation as a report shows it.

    Attributes:
        key: Its name in the claim browser.
        baseline: The first entry of its section, unless it is that one.
    """

    key: str
    label: str
    run: Run
    evaluation: Evaluation
    baseline: "Entry | None"

    @cached_property
    def by_id(self) -> dict[str | int, Case]:
        """The cases by their claim's id."""
        return {case.claim.id: case for case in self.evaluation.cases}

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """The scores over all its claims."""
        cases = self.evaluation.cases
        return {key: estimate(metric, tallies(metric, cases)) for key, metric in self.evaluation.metrics.items()}

    @cached_property
    def outcomes(self) -> dict[str | int, Outcome]:
        """Each claim's outcome; empty without gold labels."""
        cases = self.by_id if self.evaluation.metrics else {}
        return {claim_id: outcome(self.evaluation, case) for claim_id, case in cases.items()}

    @cached_property
    def flips(self) -> dict[str | int, Flip | None]:
        """For each claim that the baseline also answered, how the verdict differs."""
        theirs = self.baseline.by_id if self.baseline else {}
        return {key: flip(self.evaluation, case, theirs[key]) for key, case in self.by_id.items() if key in theirs}


def line_up(runs: Sequence[Run]) -> list[list[Entry]]:
    """The entries of each section, with a data set's settings next to each other."""
    found: dict[tuple[str, ...], dict[str, list[tuple[Run, Evaluation]]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        for evaluation in run.evaluations:
            found[evaluation.claims_key][evaluation.setting].append((run, evaluation))
    sections = [by_setting[setting] for by_setting in found.values() for setting in SETTINGS if setting in by_setting]
    return [_entries(number, members) for number, members in enumerate(sections)]


def _entries(section: int, members: Sequence[tuple[Run, Evaluation]]) -> list[Entry]:
    one_task = len({evaluation.name for _, evaluation in members}) == 1
    entries: list[Entry] = []
    for number, (run, evaluation) in enumerate(members):
        label = run.label if one_task else f"{run.label}, {evaluation.name}"
        entries.append(Entry(f"{section}-{number}", label, run, evaluation, entries[0] if entries else None))
    return entries
