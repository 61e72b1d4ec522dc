"""Lines up evaluations that answer the same claims in the same setting."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from fv_harness.report.outcomes import Flip, Outcome, flip, outcome
from fv_harness.report.statistics import Difference, Estimate, by_cluster, compare, estimate
from fv_harness.runs.baselines import BaselineScores, score_baselines
from fv_harness.runs.run import SETTINGS, Case, Evaluation, Run
from fv_harness.scoring.metrics import MEAN_OF_GROUPS, Metric, Tally, by_group


def tallies(metric: Metric, cases: Sequence[Case]) -> list[Tally]:
    """The metric's numbers for each independent unit: a cluster, or a claim that is in none."""
    return by_cluster((case.claim.cluster, metric.tally(case.claim, case.prediction)) for case in cases)


class Slice(NamedTuple):
    """A row of a score table: a hop count, a group, all claims, or the mean of several such parts.

    Attributes:
        rank: 0 for a part, 1 for all claims and 2 for a mean.
        size: How many claims there are to run, where that is known.
    """

    rank: int
    name: str
    parts: Sequence[Sequence[Case]]
    size: int = 0

    @property
    def ids(self) -> frozenset[str | int]:
        """Those of its claims."""
        return frozenset(case.claim.id for cases in self.parts for case in cases)

    def estimate(self, metric: Metric) -> Estimate:
        """Its score."""
        return estimate(metric, *(tallies(metric, cases) for cases in self.parts))

    def compare(self, metric: Metric, other: "Entry") -> Difference:
        """Its score less that of `other`, which must have answered all of its claims."""
        pairs = [(cases, [other.by_id[case.claim.id] for case in cases]) for cases in self.parts]
        return compare(metric, *((tallies(metric, ours), tallies(metric, theirs)) for ours, theirs in pairs))


@dataclass(frozen=True)
class Entry:
    """One evaluation as a report shows it.

    Attributes:
        key: Its name in the claim browser.
        label: What tells it from its section's other entries.
        system: Its row in the main table, which it shares with the run's like entries in other sections.
        task: The task's name, with what tells it from the run's other evaluations of that task.
        suffix: Tells its claims from others that go by the same name, if there are any.
        baseline: The entry that it is compared with.
    """

    key: str
    label: str
    system: str
    task: str
    suffix: str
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

    def baselines(self, *parts: Sequence[Case]) -> list[BaselineScores]:
        """What these of its cases score without verifying."""
        claims = [[case.claim for case in cases] for cases in parts]
        return score_baselines(self.evaluation.benchmark, self.evaluation.metrics, *claims)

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

    def slices(self, among: Container[str | int] | None = None) -> list[Slice]:
        """Each hop count or group, and where there are several, all claims pooled and the parts' mean."""
        evaluation = self.evaluation
        cases = [case for case in evaluation.cases if among is None or case.claim.id in among]
        by_hops = bool(evaluation.provenance.subset)
        sizes = {str(part.cases[0].claim.hops): part.task.size for part in evaluation.parts if among is None}
        named = [(str(case.claim.hops) if by_hops else case.claim.group, case) for case in cases]
        parts = by_group(named) if any(name for name, _ in named) else {}
        size = sum(sizes.values())
        if len(parts) < 2:
            return [Slice(0 if parts else 1, "".join(parts), [cases], size)]
        return [
            *(Slice(0, name, [parts[name]], sizes[name] if by_hops and sizes else 0) for name in parts),
            Slice(1, "pooled", [cases], size),
            Slice(2, "mean of tasks" if by_hops else MEAN_OF_GROUPS, list(parts.values()), size),
        ]

    def record(self, **fields: Any) -> dict[str, Any]:
        """Figures as plain data, with all that must stand beside them."""
        each = self.evaluation
        where = {
            "benchmark": each.benchmark.name,
            "split": each.split + self.suffix,
            "setting": each.setting,
            "run": self.system,
        }
        return where | fields | {"caveats": "; ".join(each.caveats())}


def line_up(runs: Sequence[Run]) -> list[list[Entry]]:
    """The entries of each section, with a data set's settings next to each other. Probes are in none."""
    data_sets: list[list[tuple[Run, Evaluation]]] = []
    scored = [(run, each) for run in runs for each in run.evaluations if not each.probe]
    for run, new in scored:
        members = next((known for known in data_sets if all(new.has_claims_of(each) for _, each in known)), [])
        if not members:
            data_sets.append(members)
        members.append((run, new))
    sections: list[list[Entry]] = []
    for known in data_sets:
        namesakes = [other for other in data_sets if other[0][1].data == known[0][1].data]
        suffix = f" #{[other is known for other in namesakes].index(True) + 1}" * (len(namesakes) > 1)
        for setting in SETTINGS:
            if members := [(run, each) for run, each in known if each.setting == setting]:
                sections.append(_entries(len(sections), suffix, members))
    return sections


def by_baseline(entries: Sequence[Entry]) -> list[tuple[Entry, list[Entry]]]:
    """Each baseline of a section, with the entries that are held against it."""
    pairs = [(entry, [other for other in entries if other.baseline is entry]) for entry in entries]
    return [(baseline, others) for baseline, others in pairs if others]


def _entries(section: int, suffix: str, members: Sequence[tuple[Run, Evaluation]]) -> list[Entry]:
    one_task = len({evaluation.name for _, evaluation in members if not evaluation.task.imported}) == 1
    entries: list[Entry] = []
    for number, (run, evaluation) in enumerate(members):
        alike = [each for its, each in members if its is run and each.generates == evaluation.generates]
        twins = [each for each in alike if each.name == evaluation.name]
        variant = _variant(evaluation, twins)
        task = [evaluation.name, *variant]
        kind = [] if evaluation.generates else ["multiple choice"]
        system = ", ".join([run.label, *(kind + variant if len(twins) == len(alike) else task)])
        label = system if evaluation.task.imported else ", ".join([run.label, *(variant if one_task else task)])
        # The first entry that shares claims with it; of its own kind, generating or `_mc`, where there is one.
        ids = {case.claim.id for case in evaluation.cases}
        earlier = [entry for entry in entries if not ids.isdisjoint(entry.by_id)]
        same_kind = [entry for entry in earlier if entry.evaluation.generates == evaluation.generates]
        baseline = next(iter(same_kind or earlier), None)
        entries.append(Entry(f"{section}-{number}", label, system, ", ".join(task), suffix, run, evaluation, baseline))
    return entries


def _variant(evaluation: Evaluation, twins: Sequence[Evaluation]) -> list[str]:
    """The conditions in which it differs from `twins`, of which it is one; failing those, its number among them."""
    conditions = [[*each.options, f"version {each.task.version}", each.files[-1].name] for each in twins]
    own = [tuple(item for item in each if not all(item in other for other in conditions)) for each in conditions]
    position = [each is evaluation for each in twins].index(True)
    return list(own[position]) if len(set(own)) == len(own) else [str(position + 1)]
