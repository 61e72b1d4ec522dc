"""What a logged run holds: a model's answers to the claims of one benchmark in one setting."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

from fv_harness.benchmarks import benchmark_of
from fv_harness.benchmarks.base import Benchmark
from fv_harness.benchmarks.downloads import Source, origin_notes
from fv_harness.claims import Claim, Prediction, Sentence, SentenceRef
from fv_harness.harness.run_log import NO_STOP
from fv_harness.harness.task_data import Setting
from fv_harness.scoring.metrics import Metric, score

SETTINGS = {"given": "given evidence", "open": "open retrieval", "closed": "closed book", "test": "blind test"}
METRIC_NAMES = {
    "acc": "Accuracy",
    "macro_f1": "Macro-F1",
    "unanswered": "Unanswered",
    "fever_score": "FEVER score",
    "evidence_precision": "Evidence precision",
    "evidence_recall": "Evidence recall",
    "evidence_f1": "Evidence F1",
    "hover_score": "HoVer score",
    "fact_em": "Fact EM",
    "fact_f1": "Fact F1",
    "abstract_label_only_f1": "Abstract label-only F1",
    "abstract_rationalized_f1": "Abstract rationalized F1",
    "sentence_selection_f1": "Sentence selection F1",
    "sentence_label_f1": "Sentence label F1",
}


@dataclass(frozen=True)
class Model:
    """What answered. Two runs are of one model only if their digests are equal.

    Attributes:
        name: As lm-eval was given it: a Hub id or a path.
        settings: What else could change an answer and is safe to show.
        digest: A hash of all that could change an answer, since `--model_args` may hold secrets.
    """

    name: str = field(compare=False)
    settings: tuple[str, ...] = field(compare=False)
    digest: str

    @property
    def public_name(self) -> str:
        """A Hub id, or the last two parts of a path."""
        return "/".join(Path(self.name).parts[-2:]) or self.name


@dataclass(frozen=True)
class Case:
    """One claim with its answer.

    Attributes:
        position: The claim's place in the official file.
        shown: The sentences that the model was given; `None` if it searched for itself.
        sentences: The gold and cited sentences that exist, and without gold evidence also those shown.
    """

    claim: Claim
    prediction: Prediction
    position: int
    shown: tuple[SentenceRef, ...] | None
    sentences: tuple[Sentence, ...]
    shortened: bool


@dataclass(frozen=True)
class TaskLog:
    """One lm-eval task of one results file.

    Attributes:
        size: How many claims the whole task has.
        logged: How many of them ran; lm-eval counts them only where there are metrics.
        printed: The scores in the results file.
        decoding: The task's generation settings; `None` for an `_mc` task.
        date: When the run began, in seconds since the epoch.
        output: The `--output_path` that it was written to.
    """

    name: str
    version: str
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
    def claims_key(self) -> tuple[str, str, str]:
        """Equal for evaluations in which an id means the same claim."""
        return self.benchmark.name, self.split, self.files[0].sha256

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
        """The tasks' metrics; none without gold labels."""
        if not all(case.claim.label for case in self.cases):
            return {}
        cites = self.task.provenance.get("cites", Setting(self.setting).scores_evidence(generates=self.generates))
        return self.benchmark.metrics(evidence=cites)

    def scores(self, cases: Sequence[Case]) -> dict[str, float]:
        """Every metric, on some of the cases."""
        return score(self.metrics, [case.claim for case in cases], [case.prediction for case in cases])

    @property
    def searched_itself(self) -> bool:
        """Whether the model used its own retriever in place of the task's."""
        return any(case.shown is None for case in self.cases)

    @property
    def options(self) -> list[str]:
        """The task options that the answers depend on."""
        if self.searched_itself:
            return ["the model's own retrieval"]
        provenance = self.task.provenance
        keys = [key for key in ("retriever", "sentences", "distractors", "budget") if key in provenance]
        options = [f"fv_{key}={_public_option(provenance[key])}" for key in keys]
        return options + [
            f"{key}={value}" for key, value in (self.task.decoding or {}).items() if value not in ([], [NO_STOP])
        ]

    def caveats(self, parts: Sequence[Part] | None = None) -> list[str]:
        """Why figures on `parts`, by default all, do not compare with published ones."""
        chosen = parts or self.parts
        done, size = sum(len(part.cases) for part in chosen), sum(part.task.size for part in chosen)
        notes = origin_notes({file.origin for file in self.files})
        if not parts and size < self.task.provenance["split_claims"]:
            notes.append(f"only {' and '.join(part.task.provenance['subset'] for part in chosen)}")
        return notes + ([f"partial: {done:,} of {size:,} claims"] if done < size else [])


def _public_option(value: object) -> str:
    """An option as it is typed, but with a reranker's folder cut down to its name."""
    text, _, reranker = str(value).partition(":")
    if not reranker:
        return text.lower()
    is_hub_id = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", reranker)
    return f"{text}:{reranker if is_hub_id else PureWindowsPath(reranker).name}"


@dataclass(frozen=True)
class Run:
    """One model's evaluations, under a label that no other run in the report has."""

    label: str
    model: Model
    evaluations: Sequence[Evaluation]
