"""What a logged run holds: a model's answers to the claims of one benchmark in one setting."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from fv_harness.benchmarks import benchmark_of
from fv_harness.benchmarks.base import Benchmark, Published
from fv_harness.benchmarks.downloads import Source, origin_notes
from fv_harness.claims import Claim, PageSentence, Prediction, SentenceRef, Verdict, sentence_fields
from fv_harness.models.identity import is_secret
from fv_harness.runs.identity import Model
from fv_harness.runs.schema import NO_STOP, Provenance, ResultsFile, Setting
from fv_harness.runs.seen_in_training import training_notes
from fv_harness.scoring.metrics import Metric, score

if TYPE_CHECKING:
    import pandas

SETTINGS: dict[str, str] = {
    Setting.GIVEN: "given evidence",
    Setting.OPEN: "open retrieval",
    Setting.CLOSED: "closed book",
    Setting.TEST: "blind test",
    Setting.UNSTATED: "setting not stated",
}
SAW_GOLD = "saw gold evidence"


@dataclass(frozen=True, slots=True)
class Case:
    """One claim with its answer.

    Attributes:
        position: The claim's place in the official file.
        shown: The sentences that the model was given; `None` if it searched for itself, or that is not known.
        sentences: The gold and cited sentences that exist, and then those shown.
        ranked: Whether the predicted evidence is the retriever's ranking, as the model cites nothing.
    """

    claim: Claim
    prediction: Prediction
    position: int
    shown: tuple[SentenceRef, ...] | None
    sentences: tuple[PageSentence, ...]
    shortened: bool
    ranked: bool


@dataclass(frozen=True)
class TaskLog:
    """One lm-eval task of one results file.

    Attributes:
        version: `None` for a file of predictions, which no task of ours asked for.
        size: How many claims the whole task has.
        logged: How many of them ran; lm-eval counts them only where there are metrics.
        printed: The scores in the results file.
        decoding: The task's generation settings; `None` for an `_mc` task.
        output: The `--output_path` that it was written to.
    """

    name: str
    version: str | None
    provenance: Provenance
    size: int
    logged: int | None
    printed: Mapping[str, float]
    decoding: Mapping[str, Any] | None
    model: Model
    hardware: str
    output: Path
    results: ResultsFile
    results_file: Path
    samples_file: Path

    @property
    def imported(self) -> bool:
        """Whether `fv score` made it from a file, which does not show what the system saw or ran on."""
        return self.provenance.predictions is not None

    @property
    def date(self) -> float:
        """When the run began, in seconds since the epoch."""
        return self.results.date

    @property
    def conditions(self) -> dict[str, Any]:
        """The data's hashes, the options and the decoding: all that HoVer's hops must share to be pooled."""
        return self.provenance.conditions | {"version": self.version, "decoding": self.decoding}

    def differs_only_in_probe(self, other: "TaskLog") -> bool:
        """Whether all else is the same. What is cited follows from the answers, so it may differ too."""
        ours, theirs = (each.conditions | {"probe": None, "cites": None} for each in (self, other))
        return ours == theirs

    @property
    def input_hashes(self) -> set[str]:
        """Those of its claims, solved claims, corpus, prompt, run file and predictions file."""
        used = self.provenance
        others = filter(None, (used.retriever_sha256, used.prompt_sha256, used.predictions_sha256))
        files = filter(None, (*used.files, used.shot_file))
        return {*others, *(digest for file in files for digest in file.sha256.split("+"))}


@dataclass(frozen=True)
class Part:
    """A task with its cases."""

    task: TaskLog
    cases: Sequence[Case]


@dataclass(frozen=True)
class Evaluation:
    """One task, or those of HoVer's hops that ran with the same options."""

    name: str
    parts: Sequence[Part]

    @property
    def task(self) -> TaskLog:
        """The first task, for what all of them share."""
        return self.parts[0].task

    @property
    def provenance(self) -> Provenance:
        """The first task's."""
        return self.task.provenance

    @cached_property
    def benchmark(self) -> Benchmark:
        """The benchmark whose labels and metrics apply."""
        rests_on = self.provenance
        return benchmark_of(rests_on.benchmark, rests_on.labels, supported_or_not=bool(rests_on.supported_or_not))

    @cached_property
    def cases(self) -> list[Case]:
        """All cases, in the official order."""
        return sorted((case for part in self.parts for case in part.cases), key=lambda case: case.position)

    @property
    def setting(self) -> Setting:
        """What the model saw."""
        return self.provenance.setting

    @property
    def split(self) -> str:
        """The split's name."""
        return self.provenance.split

    @property
    def files(self) -> list[Source]:
        """The claims file, and then the corpus if one was used."""
        return self.provenance.files

    @property
    def claims_key(self) -> tuple[object, ...]:
        """The file of claims, and which of them and of its labels are scored."""
        reading = [self.provenance.split_claims, self.provenance.labels, self.provenance.supported_or_not]
        return self.benchmark.name, self.split, self.files[0].sha256, json.dumps(reading)

    def has_claims_of(self, other: "Evaluation") -> bool:
        """Whether an id means the same claim in both. A label map or a choice of columns can change that."""
        if self.claims_key != other.claims_key:
            return False
        ours, theirs = self._gold, other._gold
        return ours == theirs or all(theirs.get(key, claim) == claim for key, claim in ours.items())

    @cached_property
    def _gold(self) -> dict[str | int, tuple[str, Verdict | None]]:
        return {case.claim.id: (case.claim.text, case.claim.label) for case in self.cases}

    @property
    def evidence_source(self) -> tuple[object, ...]:
        """The corpus, and how given evidence was chosen: what makes a setting harder or easier for every system."""
        among = self.provenance.sentences if self.provenance.distractors else None
        return self.files[-1].sha256, among, json.dumps(self.provenance.columns.get("evidence"))

    @property
    def probe(self) -> str | None:
        """How the evidence was tampered with, if it was."""
        return self.provenance.probe

    @property
    def generates(self) -> bool:
        """Whether the model wrote its answers, which an `_mc` task's does not."""
        return self.task.decoding is not None

    @property
    def data(self) -> str:
        """The benchmark and split, in words."""
        return f"{self.benchmark.title} ({self.split})"

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """The tasks' metrics; none without gold labels, and none for a probe, whose figures are no scores."""
        if self.probe or not all(case.claim.label for case in self.cases):
            return {}
        cites = self.provenance.cites
        if cites is None:
            cites = self.setting.scores_evidence(generates=self.generates)
        return self.benchmark.metrics(evidence=bool(cites))

    def scores(self, cases: Sequence[Case]) -> dict[str, float]:
        """Every metric, on some of the cases."""
        return score(self.metrics, [case.claim for case in cases], [case.prediction for case in cases])

    @cached_property
    def searched_itself(self) -> bool:
        """Whether the model used its own retriever in place of the task's."""
        return not self.task.imported and any(case.shown is None for case in self.cases)

    @cached_property
    def options(self) -> list[str]:
        """The task options that the answers depend on, as they are typed."""
        used, options = self.provenance, []
        if used.predictions:
            options.append(_with_hash(used.predictions, used.predictions_sha256))
        elif self.searched_itself:
            options.append("the model's own retrieval")
        else:
            typed = [
                ("fv_retriever", used.retriever, used.retriever_sha256),
                ("fv_sentences", used.sentences, None),
                ("fv_distractors", used.distractors, None),
                ("fv_budget", used.budget, None),
                ("fv_prompt", used.prompt, used.prompt_sha256),
            ]
            options += [
                _with_hash(f"{key}={public_option(value)}", digest) for key, value, digest in typed if value is not None
            ]
            if file := used.shot_file:
                options.append(_with_hash(f"solved claims from {file.name}", file.sha256))
            options += [f"{role} weights {digest[:8]}" for role, digest in used.retriever_weights.items()]
            options += [f"retrieved in {used.retriever_precision}"] if used.retriever_precision else []
            decoding = (self.task.decoding or {}).items()
            options += [
                f"{key}={value}" for key, value in decoding if value not in ([], [NO_STOP]) and not is_secret(key)
            ]
        maps = {"fv_columns": used.columns, "fv_labels": used.label_map}
        return options + [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in maps.items() if value]

    def caveats(self, parts: Sequence[Part] | None = None, *, size: bool = True) -> list[str]:
        """What must stand beside the figures on `parts`, by default all; without `size`, less that they are partial."""
        chosen, provenance = parts or self.parts, self.provenance
        done, whole = sum(len(part.cases) for part in chosen), sum(part.task.size for part in chosen)
        notes = [
            self.benchmark.caveat * (self.setting == Setting.GIVEN),
            *origin_notes({file.origin for file in self.files}),
        ]
        if provenance.shots:
            notes.append(provenance.shots.manner)
        if not parts and whole < provenance.split_claims:
            notes.append(f"only {' and '.join(str(part.task.provenance.subset) for part in chosen)}")
        if size and done < whole:
            notes.append(f"partial: {done:,} of {whole:,} claims")
        if left_out := provenance.left_out:
            notes.append(f"{left_out:,} claims left out by the label map")
        notes += dict.fromkeys(note for part in chosen for note in training_notes(part.task.provenance))
        notes += [note for part in chosen for note in part.task.provenance.refusal_notes]
        if provenance.not_for_leaderboard:
            notes.append(f"not for a leaderboard: {provenance.not_for_leaderboard}")
        if provenance.setting_assumed and self.setting != Setting.UNSTATED:
            notes.append("scored from a file, with the setting assumed")
        return list(filter(None, notes))

    @property
    def published(self) -> list[Published]:
        """The figures that were measured as this was: in its setting, on all of a task's official files."""
        in_doubt = self.provenance.not_for_leaderboard or self.provenance.setting_assumed
        if in_doubt or any(file.origin != "official" for file in self.files):
            return []
        whole = [part.task.provenance.subset for part in self.parts if len(part.cases) == part.task.size]
        return [
            each
            for subset in whole
            for each in self.benchmark.published
            if (each.split, each.setting, each.subset) == (self.split, self.setting, subset)
        ]


def _with_hash(text: str, digest: str | None) -> str:
    return f"{text} (SHA-256 {digest[:12]})" if digest else text


def public_option(value: object) -> str:
    """An option as it is typed, but with each folder cut down to its name."""

    def shorten(match: re.Match[str]) -> str:
        is_hub_id = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", match[0])
        return match[0] if is_hub_id or not re.search(r"[/\\]", match[0]) else PureWindowsPath(match[0]).name

    text = str(value).lower() if isinstance(value, bool) else str(value)
    return "+rerank".join(re.sub(r"(?<=:).+", shorten, stage) for stage in text.split("+rerank"))


@dataclass(frozen=True)
class Run:
    """One model's evaluations, under a label that no other run in the report has."""

    label: str
    model: Model
    evaluations: Sequence[Evaluation]

    @property
    def scores(self) -> dict[str, dict[str, float]]:
        """What lm-eval printed, by task or group and then by metric."""
        tasks = {part.task.name: part.task for each in self.evaluations for part in each.parts}
        scores = {name: dict(task.printed) for name, task in tasks.items()}
        for results in {task.results_file: task.results for task in tasks.values()}.values():
            # A group's figure no longer holds once one of its tasks has run again.
            kept = {name for name, task in tasks.items() if task.results is results}
            groups = [group for group, members in results.group_subtasks.items() if members]
            scores |= {group: results.scores(group) for group in groups if results.tasks_of(group) <= kept}
        return scores

    def to_dataframe(self) -> "pandas.DataFrame":
        """A row for each claim of each task. `label` and `verdict` are in the benchmark's own labels."""
        import pandas

        parts = [(each, part) for each in self.evaluations for part in each.parts]
        in_order = [(each, part, sorted(part.cases, key=lambda case: case.position)) for each, part in parts]
        return pandas.DataFrame([_row(each, part.task, case) for each, part, cases in in_order for case in cases])


def _row(evaluation: Evaluation, task: TaskLog, case: Case) -> dict[str, Any]:
    claim, prediction, labels = case.claim, case.prediction, evaluation.benchmark.labels
    accuracy = evaluation.metrics.get("acc")
    texts = {sentence.ref: sentence_fields(sentence) for sentence in case.sentences}
    return {
        "task": task.name,
        "id": claim.id,
        "claim": claim.text,
        "label": labels[claim.label] if claim.label else None,
        "verdict": labels[prediction.verdict] if prediction.verdict else None,
        "correct": bool(accuracy.tally(claim, prediction)[0]) if accuracy else None,
        "evidence": [texts.get(ref) or ref._asdict() for ref in prediction.evidence],
        "probabilities": {verdict.value: share for verdict, share in prediction.probabilities} or None,
        "reasoning": prediction.reasoning,
        "group": claim.group,
        "hops": claim.hops,
    }
