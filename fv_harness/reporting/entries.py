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
        label: What tells it from its section's other entries.
        task: The task's name, with what tells it from the run's other evaluations of that task.
        baseline: Of the earlier entries that share claims with it, the first of its kind (generating or `_mc`),
            or else the first.
    """

    key: str
    label: str
    task: str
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


def by_baseline(entries: Sequence[Entry]) -> list[tuple[Entry, list[Entry]]]:
    """Each baseline of a section, with the entries that are held against it."""
    pairs = [(entry, [other for other in entries if other.baseline is entry]) for entry in entries]
    return [(baseline, others) for baseline, others in pairs if others]


def _entries(section: int, members: Sequence[tuple[Run, Evaluation]]) -> list[Entry]:
    one_task = len({evaluation.name for _, evaluation in members if not evaluation.task.imported}) == 1
    entries: list[Entry] = []
    for number, (run, evaluation) in enumerate(members):
        variant = _variant(evaluation, [each for its, each in members if its is run and each.name == evaluation.name])
        task = [evaluation.name, *variant]
        label = ", ".join([run.label, *(variant if one_task or evaluation.task.imported else task)])
        ids = {case.claim.id for case in evaluation.cases}
        earlier = [entry for entry in entries if not ids.isdisjoint(entry.by_id)]
        same_kind = [entry for entry in earlier if entry.evaluation.generates == evaluation.generates]
        baseline = next(iter(same_kind or earlier), None)
        entries.append(Entry(f"{section}-{number}", label, ", ".join(task), run, evaluation, baseline))
    return entries


def _variant(evaluation: Evaluation, twins: Sequence[Evaluation]) -> Sequence[str]:
    """The conditions in which it differs from `twins`, of which it is one; failing those, its number among them."""
    conditions = [[*each.options, f"version {each.task.version}", each.files[-1].name] for each in twins]
    own = [tuple(item for item in each if not all(item in other for other in conditions)) for each in conditions]
    position = [each is evaluation for each in twins].index(True)
    return own[position] if len(set(own)) == len(own) else [str(position + 1)]
