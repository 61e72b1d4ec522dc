"""A run as it is stored, in lm-eval's results file and samples files. Older formats are upgraded here alone.

Format 2 added probabilities, and says who searched. Format 3 added the model's identity and our version.
"""

import json
import os
from collections.abc import Mapping
from enum import StrEnum
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, field_validator, model_validator

from fv_harness.benchmarks.downloads import Source
from fv_harness.claims import PageSentence, Prediction, SentenceRef, Verdict, sentence_fields
from fv_harness.errors import FvError
from fv_harness.models.identity import Identity

FORMAT = 3
# `Provenance.retriever`, where the system searched for itself.
OWN_RETRIEVAL = "own"
# A probe's one figure, in place of all metrics: the share of verdicts that are the gold for the claim's own evidence.
PROBE_KEY = "probe_same_as_gold"
# Sent as the stop string, since some servers refuse an empty list. A real one would also end a model's thinking.
NO_STOP = "<|fv_never|>"
# The `--model_args` that can name a model, the most telling first.
NAME_ARGUMENTS = ("name", "verifier", "peft", "delta", "pretrained", "model", "path", "engine")

_WITHOUT_EFFECT = (
    *("batch_size", "max_batch_size", "device", "resume"),
    *("trust_remote_code", "cache_dir", "num_concurrent"),
)
# HoVer's hops differ in these, and are pooled all the same. The model is compared apart.
_NOT_CONDITIONS = {
    *("subset", "model", "package_version", "seen_in_training", "training_unchecked", "shot_ids"),
    *(
        "refused_claims",
        "unresolved_claims",
        "unknown_citations",
        "retriever_missing_claims",
        "retriever_unknown_pages",
    ),
    *("retriever_rising_scores", "retriever_unknown_sentences", "retriever_altered_sentences"),
}


class Setting(StrEnum):
    """What the model sees. Only a file of predictions can leave that unstated."""

    GIVEN = "given"
    OPEN = "open"
    CLOSED = "closed"
    TEST = "test"
    UNSTATED = "unstated"

    def scores_evidence(self, *, generates: bool) -> bool:
        """Whether there is predicted evidence: a model's citations, or under `_open_mc` the retriever's ranking."""
        return self == Setting.OPEN or (self == Setting.GIVEN and generates)


def _source(value: Any) -> Source:
    return value if isinstance(value, Source) else Source(value["name"], value["sha256"], value["standing"])


def _sentence(value: Any) -> PageSentence:
    if isinstance(value, PageSentence):
        return value
    return PageSentence(SentenceRef(value["page"], value["line"]), value["title"], value["text"], "chosen" in value)


_Source = Annotated[Source, PlainValidator(_source), PlainSerializer(Source.as_json)]
_Sentence = Annotated[PageSentence, PlainValidator(_sentence), PlainSerializer(sentence_fields, dict[str, Any])]


class SeenInTraining(BaseModel):
    """How many of a task's claims the model or its retriever was trained on.

    Attributes:
        up_to: The count is an upper bound, as the model was saved without hashes of its claims.
    """

    claims: int
    of: int
    source: str
    up_to: bool = False


class Shots(BaseModel):
    """How `--num_fewshot` put solved claims before each claim.

    Attributes:
        as_turns: Each was a turn of a chat, rather than a part of one prompt.
    """

    model_config = ConfigDict(frozen=True)

    count: int
    seed: int
    as_turns: bool

    @property
    def manner(self) -> str:
        """All but the seed, in words."""
        return f"{self.count}-shot" + " as turns" * self.as_turns

    @property
    def draw(self) -> str:
        """The seed, in words."""
        return f"few-shot seed {self.seed}"


class Provenance(BaseModel):
    """What one task's scores rest on. Fields that do not apply keep their defaults, and are not stored.

    Attributes:
        model: What answered. Reading fills it in for runs that recorded none.
        subset: HoVer's hop task.
        files: The claims file, and then the corpus if one was used.
        labels: With `supported_or_not`, `columns`, `label_map` and `left_out`: how a user's own file was read.
        shot_file: With `shot_ids`: the solved claims that `shots` showed, in their order.
        statements_version: Of the way in which whole answers were cut into statements, if they were.
        cites: Whether there is predicted evidence, where the setting does not say.
        predictions: The file that `fv score` made the run from.
        not_for_leaderboard: The mark that this file carried.
        training_unchecked: Training data that may hold the task's claims, and was not at hand.
        refused_claims: How many the verifier would not take. They count as unanswered.
    """

    # What a benchmark or a retriever adds about itself is kept, and counts among the conditions.
    model_config = ConfigDict(frozen=True, extra="allow")

    format: int
    package_version: str | None = None
    model: Identity | None = None

    benchmark: str
    subset: str | None
    setting: Setting
    split: str
    split_claims: int
    files: list[_Source] = Field(min_length=1)
    labels: list[Verdict] | None = None
    supported_or_not: bool | None = None
    columns: dict[str, Any] = {}
    label_map: dict[Any, Any] = {}
    left_out: int = 0
    shortcut: str | None = None

    probe: str | None = None
    sentences: int | None = None
    distractors: bool | None = None
    retriever: str | None = None
    retriever_sha256: str | None = None
    retriever_weights: dict[str, str] = {}
    retriever_precision: str | None = None
    budget: int | None = None
    prompt: str | None = None
    prompt_sha256: str | None = None
    shots: Shots | None = None
    shot_file: _Source | None = None
    shot_ids: list[str | int] = []
    statements_version: int | None = None
    cites: bool | Literal["ranking"] | None = None

    predictions: str | None = None
    predictions_sha256: str | None = None
    setting_assumed: bool = False
    not_for_leaderboard: str = ""

    seen_in_training: SeenInTraining | None = None
    training_unchecked: str = ""
    refused_claims: int = 0
    unresolved_claims: int | None = None
    unknown_citations: int = 0
    retriever_missing_claims: int = 0
    retriever_unknown_pages: int = 0
    retriever_rising_scores: int = 0
    retriever_unknown_sentences: int = 0
    retriever_altered_sentences: int = 0

    @model_validator(mode="before")
    @classmethod
    def _refuse_later_formats(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("format", FORMAT) not in range(1, FORMAT + 1):
            raise FvError(f"it was logged in format {fields['format']}. Upgrade fv_harness to read it.")
        return fields

    @classmethod
    def new(cls, **fields: Any) -> Self:
        """In today's format."""
        return cls(format=FORMAT, package_version=metadata.version("fv_harness"), **fields)

    def updated(self, **fields: Any) -> Self:
        """A copy with these fields changed, and checked."""
        return type(self)(**dict(self) | fields)

    def stored(self) -> dict[str, Any]:
        """As plain data, for the task's `metadata`."""
        return {"provenance": self.model_dump(mode="json", exclude_defaults=True)}

    @property
    def refusal_notes(self) -> list[str]:
        """To stand beside the scores."""
        return [f"the verifier refused {self.refused_claims:,} of the claims"] if self.refused_claims else []

    @property
    def conditions(self) -> dict[str, Any]:
        """The data's hashes and the options, without what only counts or describes."""
        return self.model_dump(mode="json", exclude=_NOT_CONDITIONS)


class Gold(BaseModel):
    """A claim's right answer.

    Attributes:
        sentences: The text of those in `evidence` that exist.
        shortcut: What the benchmark's known shortcut answers.
    """

    label: Verdict
    evidence: tuple[tuple[SentenceRef, ...], ...]
    hops: int | None
    sentences: list[_Sentence]
    shortcut: Verdict | None = None


class Document(BaseModel):
    """One claim, as lm-eval holds it and `--log_samples` writes it.

    Attributes:
        position: The claim's place in its file.
        evidence: What the system got; `None` when it was asked closed book or searched for itself.
        shortened: With `left_out`, how many sentences did not fit the prompt.
        cited: The text of those predicted sentences that exist.
        ranked: Whether the predicted evidence is the retriever's ranking, as the model cites nothing.
    """

    id: str | int
    position: int
    claim: str
    speaker: str | None
    question: str | None = None
    group: str | None = None
    cluster: str | None = None
    evidence: list[_Sentence] | None
    shortened: int = 0
    left_out: int = 0
    prompt: str = ""
    gold: Gold | None
    prediction: Prediction | None = None
    cited: list[_Sentence] = []
    ranked: bool = False


class _Metadata(BaseModel, extra="allow"):
    provenance: Provenance

    def has_option(self, name: str) -> bool:
        """Whether the user gave it."""
        return name in map(str.lower, self.model_extra or ())


class TaskConfig(BaseModel):
    """One of our tasks' configuration. A file of predictions has only `metadata`."""

    metadata: _Metadata
    output_type: str | None = None
    generation_kwargs: dict[str, Any] | None = None

    @property
    def decoding(self) -> dict[str, Any] | None:
        """The generation settings; `None` for an `_mc` task."""
        return None if self.output_type == "multiple_choice" else self.generation_kwargs or {}


class Backend(BaseModel):
    """lm-eval's `--model`, `--model_args` and `--limit`.

    Attributes:
        usage: What a hosted verifier counted during the run, such as requests and tokens.
        verifier: What a verifier was made of, in formats 1 and 2.
    """

    model: str
    model_args: dict[str, Any] = {}
    limit: int | float | None = None
    usage: dict[str, int] = {}
    verifier: str = ""
    random_seed: int | None = None
    numpy_seed: int | None = None
    torch_seed: int | None = None
    fewshot_seed: int | None = None

    @field_validator("model_args", mode="before")
    @classmethod
    def _parsed(cls, given: Any) -> Any:
        if isinstance(given, str):
            return dict(pair.strip().partition("=")[::2] for pair in given.split(",") if pair.strip())
        return given or {}

    @property
    def seeds(self) -> str:
        """As `--seed` takes them."""
        return f"{self.random_seed},{self.numpy_seed},{self.torch_seed},{self.fewshot_seed}"

    @property
    def name(self) -> str | None:
        """What the user called the model, which is only a label."""
        return str(self.model_args["name"]) if "name" in self.model_args else None

    def _identity(self) -> Identity:
        """All that formats 1 and 2 tell: the arguments as they were typed, and nothing of the weights."""
        settings: dict[str, Any] = {key: str(value) for key, value in deciding_arguments(self.model_args).items()}
        settings |= {key: one_spelling(settings[key]) for key in NAME_ARGUMENTS if key in settings}
        return Identity(kind=f"{self.model} {self.verifier}".strip(), settings=settings, label=self.verifier)


class ClaimCounts(BaseModel):
    """How many claims a task has, and how many ran. lm-eval counts those only where there are metrics."""

    original: int
    effective: int


class ResultsFile(BaseModel):
    """lm-eval's `results_DATE.json`, with only our tasks among its `configs`."""

    model_config = ConfigDict(validate_by_name=True, coerce_numbers_to_str=True)

    configs: dict[str, TaskConfig]
    results: dict[str, dict[str, Any]]
    counts: dict[str, ClaimCounts] = Field(validation_alias="n-samples", serialization_alias="n-samples")
    config: Backend
    date: float
    versions: dict[str, str | None] = {}
    group_subtasks: dict[str, list[str]] = {}
    chat_template: str | None = None
    chat_template_sha: str | None = None
    system_instruction_sha: str | None = None
    model_source: str | None = None
    model_name_sanitized: str | None = None
    pretty_env_info: str | None = None

    @classmethod
    def of_our_tasks(cls, fields: Mapping[str, Any]) -> Self | None:
        """`None` if the file has none of them."""
        configs = fields.get("configs", {}).items()
        ours = {name: config for name, config in configs if "provenance" in config.get("metadata", {})}
        return cls.model_validate({**fields, "configs": ours}) if ours else None

    @property
    def chat(self) -> str | None:
        """What tells the chat template, if one was applied. Of a server's, lm-eval stores an empty text and no hash."""
        return self.chat_template_sha or ("hidden" if self.chat_template == "" else None)

    def add(self, task: str, provenance: Provenance, scores: Mapping[str, float], claims: int) -> None:
        """Enters a task that lm-eval did not run."""
        self.configs[task] = TaskConfig(metadata=_Metadata(provenance=provenance))
        self.results[task] = {f"{metric},none": value for metric, value in scores.items()}
        self.counts[task] = ClaimCounts(original=claims, effective=claims)

    def stored(self) -> str:
        """The file's text."""
        return json.dumps(self.model_dump(mode="json", by_alias=True, exclude_defaults=True), indent=2)

    def identity(self, task: str) -> Identity:
        """Of the model that answered the task."""
        return self.configs[task].metadata.provenance.model or self.config._identity()

    def tasks_of(self, group: str) -> set[str]:
        """Those in a group and in its groups."""
        members = self.group_subtasks.get(group)
        return {task for member in members for task in self.tasks_of(member)} if members else {group}

    def scores(self, name: str) -> dict[str, float]:
        """A task's or group's scores by metric. lm-eval stores each as "METRIC,FILTER"."""
        found = [(*key.rsplit(",", 1), value) for key, value in self.results.get(name, {}).items() if "," in key]
        if len({filter_name for _, filter_name, _ in found}) > 1:
            raise FvError(f"{name} ran with several filters, and logged the answers of one. Run it without them.")
        return {metric: float(value) for metric, _, value in found if not metric.endswith("_stderr")}


class LoggedSample(BaseModel):
    """A line of a samples file."""

    doc: Document
    filtered_resps: list[Any] = []

    def upgraded(self, provenance: Provenance, *, multiple_choice: bool) -> Document:
        """The document as today's format holds it."""
        if provenance.format == FORMAT or provenance.predictions:
            return self.doc
        # A verifier's reply is JSON. In format 1 only one that searched for itself gave that, and the run named
        # the task's retriever even so.
        reply = str(self.filtered_resps[0]) if self.filtered_resps else ""
        if provenance.format == 1 and provenance.retriever and reply.startswith('{"verdict"'):
            self.doc.evidence = None if '"page_verdicts": [' in reply else self.doc.evidence
        if multiple_choice or reply.endswith('"cites": false}'):
            self.doc.ranked = True
        return self.doc


def deciding_arguments(model_args: Mapping[str, Any]) -> dict[str, Any]:
    """Those `--model_args` that can change an answer. The tasks' `fv_` options are in the provenance."""
    return {
        key: value
        for key, value in sorted(model_args.items())
        if key not in _WITHOUT_EFFECT and not key.startswith("fv_")
    }


def one_spelling(name: str) -> str:
    """A Hub id or a path, however it was typed. Links are not followed, as they may have moved since the run."""
    path = os.path.normpath(os.path.expanduser(name))  # noqa: PTH111 (Path's raises for another machine's ~user)
    return os.path.normpath(Path.cwd() / path) if os.path.isdir(path) else path  # noqa: PTH112 (any length will do)
