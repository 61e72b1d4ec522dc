"""Lines up evaluations that answer the same claims in the same setting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from fv_harness.claims import label_probabilities
from fv_harness.report.outcomes import Flip, Outcome, flip, outcome, spell
from fv_harness.report.statistics import Array, Codes, codes
from fv_harness.runs.run import SETTINGS, Evaluation, Run
from fv_harness.scoring.metrics import by_group

_MULTIPLE_CHOICE = "multiple choice"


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
        seeds: The name under which its run was given as one of several repeats.
    """

    key: str
    label: str
    system: str
    task: str
    suffix: str
    run: Run
    evaluation: Evaluation
    baseline: "Entry | None"
    seeds: str | None = None

    @property
    def repeat_of(self) -> str | None:
        """The system that it is a repeat of. One that ran generating and `_mc` tasks is two."""
        return f"{self.seeds}, {_MULTIPLE_CHOICE}" if self.seeds and not self.evaluation.generates else self.seeds

    @cached_property
    def rows(self) -> dict[str | int, int]:
        """By a claim's id, its place among the cases and in each list and array below."""
        return {case.claim.id: row for row, case in enumerate(self.evaluation.cases)}

    def find(self, other: "Entry") -> Codes:
        """The row that each claim of `other` has here, or -1."""
        if other.key not in self._found:
            self._found[other.key] = np.fromiter(map(self.rows.get, other.rows, repeat(-1)), np.intp)
        return self._found[other.key]

    @cached_property
    def _found(self) -> dict[str, Codes]:
        return {self.key: np.arange(len(self.rows))}

    @cached_property
    def clusters(self) -> Codes:
        """Each claim's, numbered from 0."""
        return codes([self.evaluation.benchmark.cluster_of(case.claim) for case in self.evaluation.cases])

    @cached_property
    def coded(self) -> tuple[Codes, Codes, Codes]:
        """Each claim's gold label, verdict and cluster, as numbers."""
        gold, verdicts = np.split(codes([*self.golds, *self.verdicts]), 2)
        return gold, verdicts, self.clusters

    @cached_property
    def parts(self) -> dict[str, Codes]:
        """The rows of each hop count or group, if there are any."""
        by_hops, cases = self.evaluation.provenance.subset, self.evaluation.cases
        names = [str(case.claim.hops) if by_hops else case.claim.group for case in cases]
        groups = by_group(zip(names, range(len(names)), strict=True)) if any(names) else {}
        return {name: np.array(rows) for name, rows in groups.items()}

    @cached_property
    def tallies(self) -> dict[str, Array]:
        """By metric, of shape (claims, numbers)."""
        cases, metrics = self.evaluation.cases, self.evaluation.metrics
        tallies = {metric.tally for metric in metrics.values()}
        arrays = {tally: np.array([tally(case.claim, case.prediction) for case in cases], float) for tally in tallies}
        return {key: arrays[metric.tally] for key, metric in metrics.items()}

    @cached_property
    def golds(self) -> list[str]:
        """Each claim's gold label, where all have one."""
        return spell(self.evaluation, (case.claim.label for case in self.evaluation.cases))

    @cached_property
    def verdicts(self) -> list[str]:
        """Each verdict as the benchmark's label."""
        return spell(self.evaluation, (case.prediction.verdict for case in self.evaluation.cases))

    @cached_property
    def right(self) -> list[bool]:
        """Whether each verdict counts towards accuracy; none does without gold labels."""
        return (self.tallies["acc"][:, 0] > 0).tolist() if self.tallies else [False] * len(self.verdicts)

    @cached_property
    def shares(self) -> Array:
        """The probabilities of the benchmark's labels, of shape (claims, labels); NaN for a claim that has none."""
        labels, given = (
            self.evaluation.benchmark.labels,
            (case.prediction.probabilities for case in self.evaluation.cases),
        )
        none = [np.nan] * len(self.labels)
        return np.array([list(label_probabilities(dict(each), labels).values()) if each else none for each in given])

    @property
    def labels(self) -> list[str]:
        """The benchmark's, each once."""
        return list(dict.fromkeys(self.evaluation.benchmark.labels.values()))

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """Each claim's; none without gold labels."""
        pairs = zip(self.evaluation.cases, self.right, strict=True) if self.tallies else ()
        return [outcome(self.evaluation, case, right=right) for case, right in pairs]

    @cached_property
    def flips(self) -> list[Flip | None]:
        """How each verdict differs from the baseline's, where that has a different one."""
        flips: list[Flip | None] = [None] * len(self.verdicts)
        if other := self.baseline:
            for row, theirs in enumerate(other.find(self).tolist()):
                if theirs >= 0 and self.verdicts[row] != other.verdicts[theirs]:
                    flips[row] = flip(ours=self.right[row], theirs=other.right[theirs])
        return flips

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


def line_up(runs: Sequence[Run], seeds: Mapping[Path, str] | None = None) -> list[list[Entry]]:
    """The entries of each section, with a data set's settings next to each other. Probes are in none.

    Args:
        seeds: The system that a results file is a repeat of.
    """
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
                sections.append(_entries(len(sections), suffix, members, seeds or {}))
    return sections


def by_baseline(entries: Sequence[Entry]) -> list[tuple[Entry, list[Entry]]]:
    """Each baseline of a section, with the entries that are held against it."""
    pairs = [(entry, [other for other in entries if other.baseline is entry]) for entry in entries]
    return [(baseline, others) for baseline, others in pairs if others]


def _entries(
    section: int, suffix: str, members: Sequence[tuple[Run, Evaluation]], seeds: Mapping[Path, str]
) -> list[Entry]:
    one_task = len({evaluation.name for _, evaluation in members if not evaluation.task.imported}) == 1
    entries: list[Entry] = []
    for number, (run, evaluation) in enumerate(members):
        alike = [each for its, each in members if its is run and each.generates == evaluation.generates]
        twins = [each for each in alike if each.name == evaluation.name]
        variant = _variant(evaluation, twins)
        task = [evaluation.name, *variant]
        kind = [] if evaluation.generates else [_MULTIPLE_CHOICE]
        system = ", ".join([run.label, *(kind + variant if len(twins) == len(alike) else task)])
        label = system if evaluation.task.imported else ", ".join([run.label, *(variant if one_task else task)])
        # Another system's first entry that shares claims with it; of its own kind, generating or `_mc`, if any is.
        name = seeds.get(evaluation.task.results_file.resolve())
        own = next(
            (e for e in entries if name and (e.seeds, e.evaluation.generates) == (name, evaluation.generates)), None
        )
        earlier = [entry for entry in entries if any(case.claim.id in entry.rows for case in evaluation.cases)]
        same_kind = [entry for entry in earlier if entry.evaluation.generates == evaluation.generates]
        baseline = own.baseline if own else next(iter(same_kind or earlier), None)
        key = f"{section}-{number}"
        entries.append(Entry(key, label, system, ", ".join(task), suffix, run, evaluation, baseline, name))
    return entries


def _variant(evaluation: Evaluation, twins: Sequence[Evaluation]) -> list[str]:
    """The conditions in which it differs from `twins`, of which it is one; failing those, its number among them."""
    conditions = [[*each.options, f"version {each.task.version}", each.files[-1].name] for each in twins]
    own = [tuple(item for item in each if not all(item in other for other in conditions)) for each in conditions]
    position = [each is evaluation for each in twins].index(True)
    return list(own[position]) if len(set(own)) == len(own) else [str(position + 1)]
