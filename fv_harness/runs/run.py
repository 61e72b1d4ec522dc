"""What a logged run holds: a model's answers to the claims of one benchmark in one setting."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

from fv_harness.benchmarks import benchmark_of
from fv_harness.benchmarks.base import Benchmark, Published
from fv_harness.benchmarks.downloads import Source, origin_notes
from fv_harness.claims import Claim, PageSentence, Prediction, SentenceRef
from fv_harness.harness.task_data import Setting
from fv_harness.predictions.file import MARK
from fv_harness.runs.identity import Model, is_secret
from fv_harness.runs.samples import NO_STOP
from fv_harness.runs.seen_in_training import training_notes
from fv_harness.scoring.metrics import Metric, score

SETTINGS = {
    "given": "given evidence",
    "open": "open retrieval",
    "closed": "closed book",
    "test": "blind test",
    "unstated": "setting not stated",
}
SAW_GOLD = "saw gold evidence"

# What a task counts in its provenance. HoVer's hops differ in these, and are pooled all the same.
_COUNTS = re.compile(r"unresolved_claims|seen_in_training|training_unchecked|retriever_(?!sha256).*")


@dataclass(frozen=True)
class Case:
    """One claim with its answer.

    Attributes:
        position: The claim's place in the official file.
        shown: The sentences that the model was given; `None` if it searched for itself, or that is not known.
        sentences: The gold and cited sentences that exist, and without gold evidence also those shown.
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
        date: When the run began, in seconds since the epoch.
        output: The `--output_path` that it was written to.
    """

    name: str
    version: str | None
    provenance: Mapping[str, Any]
    size: int
    logged: int | None
    printed: Mapping[str, float]
    decoding: Mapping[str, Any] | None
    model: Model
    hardware: str
    date: float
    output: Path
    results_file: Path
    samples_file: Path

    @property
    def imported(self) -> bool:
        """Whether `fv score` made it from a file, which does not show what the system saw or ran on."""
        return "predictions" in self.provenance

    @property
    def conditions(self) -> dict[str, Any]:
        """The data's hashes, the options and the decoding: all that HoVer's hops must share to be pooled."""
        shared = {key: value for key, value in self.provenance.items() if not _COUNTS.fullmatch(key)}
        return shared | {"subset": None, "version": self.version, "decoding": self.decoding}

    @property
    def input_hashes(self) -> set[str]:
        """Those of its claims, corpus, prompt, run file and predictions file."""
        others = {value for key, value in self.provenance.items() if key.endswith("_sha256")}
        return others | {digest for file in self.provenance["files"] for digest in file["sha256"].split("+")}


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

    @cached_property
    def benchmark(self) -> Benchmark:
        """The benchmark whose labels and metrics apply."""
        return benchmark_of(self.task.provenance)

    @cached_property
    def cases(self) -> list[Case]:
        """All cases, in the official order."""
        return sorted((case for part in self.parts for case in part.cases), key=lambda case: case.position)

    @property
    def setting(self) -> str:
        """A key of `SETTINGS`."""
        return str(self.task.provenance["setting"])

    @property
    def split(self) -> str:
        """The split's name."""
        return str(self.task.provenance["split"])

    @property
    def files(self) -> list[Source]:
        """The claims file, and then the corpus if one was used."""
        return [Source(file["name"], file["sha256"], file["standing"]) for file in self.task.provenance["files"]]

    @property
    def claims_key(self) -> tuple[object, ...]:
        """The file of claims, and which of them and of its labels are scored."""
        provenance = self.task.provenance
        reading = [provenance.get(key) for key in ("split_claims", "labels", "supported_or_not")]
        return self.benchmark.name, self.split, self.files[0].sha256, json.dumps(reading)

    def has_claims_of(self, other: "Evaluation") -> bool:
        """Whether an id means the same claim in both. A label map or a choice of columns can change that."""
        if self.claims_key != other.claims_key:
            return False
        gold = {case.claim.id: (case.claim.text, case.claim.label) for case in other.cases}
        ours = ((case.claim.id, (case.claim.text, case.claim.label)) for case in self.cases)
        return all(gold.get(key, claim) == claim for key, claim in ours)

    @property
    def evidence_source(self) -> tuple[object, ...]:
        """The corpus, and how given evidence was chosen: what makes a setting harder or easier for every system."""
        provenance = self.task.provenance
        among = provenance["sentences"] if provenance.get("distractors") else None
        return self.files[-1].sha256, among, provenance.get("columns", {}).get("evidence")

    @property
    def probe(self) -> str | None:
        """How the evidence was tampered with, if it was."""
        return self.task.provenance.get("probe")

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
        cites = self.task.provenance.get("cites")
        if cites is None:
            cites = Setting(self.setting).scores_evidence(generates=self.generates)
        return self.benchmark.metrics(evidence=cites)

    def scores(self, cases: Sequence[Case]) -> dict[str, float]:
        """Every metric, on some of the cases."""
        return score(self.metrics, [case.claim for case in cases], [case.prediction for case in cases])

    @property
    def searched_itself(self) -> bool:
        """Whether the model used its own retriever in place of the task's."""
        return not self.task.imported and any(case.shown is None for case in self.cases)

    @property
    def options(self) -> list[str]:
        """The task options that the answers depend on, as they are typed."""
        provenance, options = self.task.provenance, []
        if self.task.imported:
            options.append(_with_hash(provenance, "predictions", provenance["predictions"]))
        elif self.searched_itself:
            options.append("the model's own retrieval")
        else:
            keys = [key for key in ("retriever", "sentences", "distractors", "budget", "prompt") if key in provenance]
            options += [_with_hash(provenance, key, f"fv_{key}={_public_option(provenance[key])}") for key in keys]
            decoding = (self.task.decoding or {}).items()
            options += [
                f"{key}={value}" for key, value in decoding if value not in ([], [NO_STOP]) and not is_secret(key)
            ]
        maps = {"fv_columns": provenance.get("columns"), "fv_labels": provenance.get("label_map")}
        return options + [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in maps.items() if value]

    def caveats(self, parts: Sequence[Part] | None = None, *, size: bool = True) -> list[str]:
        """What must stand beside the figures on `parts`, by default all; without `size`, less that they are partial."""
        chosen, provenance = parts or self.parts, self.task.provenance
        done, whole = sum(len(part.cases) for part in chosen), sum(part.task.size for part in chosen)
        notes = [self.benchmark.caveat * (self.setting == "given"), *origin_notes({file.origin for file in self.files})]
        if not parts and whole < provenance["split_claims"]:
            notes.append(f"only {' and '.join(part.task.provenance['subset'] for part in chosen)}")
        if size and done < whole:
            notes.append(f"partial: {done:,} of {whole:,} claims")
        if left_out := provenance.get("left_out"):
            notes.append(f"{left_out:,} claims left out by the label map")
        notes += dict.fromkeys(note for part in chosen for note in training_notes(part.task.provenance))
        if MARK in provenance:
            notes.append(f"not for a leaderboard: {provenance[MARK]}")
        if provenance.get("setting_assumed") and self.setting != "unstated":
            notes.append("scored from a file, with the setting assumed")
        return list(filter(None, notes))

    @property
    def published(self) -> list[Published]:
        """The figures that were measured as this was: in its setting, on all of a task's official files."""
        if MARK in self.task.provenance or any(file.origin != "official" for file in self.files):
            return []
        whole = [part.task.provenance["subset"] for part in self.parts if len(part.cases) == part.task.size]
        return [
            each
            for subset in whole
            for each in self.benchmark.published
            if (each.split, each.setting, each.subset) == (self.split, self.setting, subset)
        ]


def _with_hash(provenance: Mapping[str, Any], key: str, text: str) -> str:
    digest = provenance.get(f"{key}_sha256")
    return f"{text} (SHA-256 {digest[:12]})" if digest else text


def _public_option(value: object) -> str:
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
