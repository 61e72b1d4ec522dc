"""The settings of a run. Defaults are the paper's where it gives them; the recipes say which."""

import datetime
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from fv_harness.claims import THREE_VERDICTS, Verdict
from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl.data.articles import read_rating
from fv_harness.models.endpoint_config import EndpointConfig
from fv_harness.prompts.prompt import ANSWER_TOKENS, PROMPT_BUDGET
from fv_harness.training.teachers.config import TeacherConfig

Fraction = Annotated[float, Field(ge=0, le=1)]
Threshold = Annotated[float, Field(ge=0, lt=1)]
Dtype = Literal["float32", "bfloat16", "float16"]
# YAML reads the ratings `true` and `false` as booleans.
Ratings = tuple[str | bool, ...]


@dataclass(frozen=True)
class CrawlConfig:
    """Fetches the fact-checks published from `start` to `end`, `delay` seconds apart or as robots.txt asks."""

    site: str
    start: datetime.date
    end: datetime.date
    delay: NonNegativeFloat = 2.0
    timeout: PositiveFloat = 30.0
    attempts: PositiveInt = 3
    user_agent: str = "fv_harness"

    def __post_init__(self) -> None:
        if not self.site.startswith(("http://", "https://")):
            raise FvError("site must begin with https:// or http://.")
        if self.start > self.end:
            raise FvError(f"start ({self.start}) is after end ({self.end}). Swap them.")


@dataclass(frozen=True)
class DatasetConfig:
    """How much of an open data set to use.

    Attributes:
        max_claims: Reads a seeded sample of this size.
        sentences: As the tasks' `fv_sentences`, where a benchmark shows its gold evidence among distractors.
    """

    max_claims: PositiveInt | None = None
    sentences: PositiveInt = 5


def _by_name(value: object) -> object:
    """Data sets that need no settings may be listed."""
    names = [value] if isinstance(value, str) else value
    return dict.fromkeys(map(str, names)) if isinstance(names, list) else value


@dataclass(frozen=True)
class CollectConfig:
    """Where the records come from: open data sets by name, files or folders, a crawl, or any mix of them.

    Attributes:
        name: What the card calls the files and the crawl.
    """

    sources: tuple[Path, ...] = ()
    crawl: CrawlConfig | None = None
    name: str = "PolitiFact articles"
    datasets: Annotated[dict[str, DatasetConfig | None], BeforeValidator(_by_name)] = field(default_factory=dict)


@dataclass(frozen=True)
class LabelsConfig:
    """The ratings behind each verdict. An article whose rating is in no list is dropped."""

    supports: Ratings = ("true", "mostly-true")
    not_enough_info: Ratings = ("half-true",)
    refutes: Ratings = ("mostly-false", "false", "pants-on-fire")

    def __post_init__(self) -> None:
        listed = [read_rating(rating) for rating in (*self.supports, *self.not_enough_info, *self.refutes)]
        if repeated := [rating for rating in listed if listed.count(rating) > 1]:
            raise FvError(f"the rating {repeated[0]} is listed twice. Give it one verdict.")

    def verdicts(self) -> dict[str, Verdict]:
        """Each usable rating's verdict. A verdict's own name stands for itself."""
        lists = {
            Verdict.SUPPORTS: self.supports,
            Verdict.NOT_ENOUGH_INFO: self.not_enough_info,
            Verdict.REFUTES: self.refutes,
        }
        own = {read_rating(verdict): verdict for verdict in THREE_VERDICTS}
        return own | {read_rating(rating): verdict for verdict, ratings in lists.items() for rating in ratings}


@dataclass(frozen=True)
class FilterConfig:
    """Which articles become records.

    Attributes:
        exclude_splits: Splits of `politifact_fv` that are fetched, so that their statements are left out too.
        held_out: How many records are set aside and not trained on.
        max_records: How many are trained on. A smaller set is part of every larger one.
        balance: Keeps equally many records of each verdict that a source has.
    """

    labels: LabelsConfig = field(default_factory=LabelsConfig)
    min_claim_words: NonNegativeInt = 10
    min_evidence: PositiveInt = 2
    max_thinking_words: PositiveInt | None = None
    exclude_splits: tuple[Literal["test", "valid", "train"], ...] = ("test", "valid")
    held_out: NonNegativeInt = 0
    max_records: PositiveInt | None = 5000
    balance: bool = False


@dataclass(frozen=True)
class DecomposeConfig:
    """A decomposition is redone until its consistency exceeds `theta`, `attempts` times in all.

    Attributes:
        quote_words: A benchmark's records then need no teacher. Their first step is the claim with its gold label,
            and each further one gives a gold sentence's number and its first so many words, title included.
    """

    theta: Threshold = 0.8
    attempts: PositiveInt = 3
    quote_words: PositiveInt | None = None


@dataclass(frozen=True)
class PromptConfig:
    """The size of prompts and answers, as in the tasks unless changed.

    Attributes:
        sentences: Shows only this many: those that the human steps rest on, then others at random.
    """

    budget: PositiveInt = PROMPT_BUDGET
    answer_tokens: PositiveInt = ANSWER_TOKENS
    sentences: PositiveInt | None = None


@dataclass(frozen=True)
class LoraSettings:
    """The adapter. With `top_layers` it is on that many of the last layers alone, which trains faster."""

    rank: PositiveInt = 16
    alpha: PositiveInt = 32
    dropout: Threshold = 0.0
    targets: str | tuple[str, ...] = "all-linear"
    top_layers: PositiveInt | None = None


@dataclass(frozen=True)
class TrainConfig:
    """One training stage.

    Attributes:
        batch_size: Rows in one step of one process.
        max_length: A longer row is left out and counted, never cut. The default is the model's window.
        arguments: Further arguments of TRL's config for the stage.
    """

    epochs: PositiveFloat = 3
    batch_size: PositiveInt = 4
    learning_rate: PositiveFloat = 1e-5
    max_length: PositiveInt | None = None
    save_steps: PositiveInt = 100
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class SftConfig(TrainConfig):
    """SFT.

    Attributes:
        short_prompts: The share of rows whose prompt is only the evidence and the claim.
        label_weight: The share of each row's loss that is set aside for its labels.
        citation_weight: The same for the numbers of the sentences that it cites.
    """

    short_prompts: Fraction = 0.0
    label_weight: Threshold = 0.0
    citation_weight: Threshold = 0.0

    def __post_init__(self) -> None:
        if self.label_weight + self.citation_weight >= 1:
            raise FvError("label_weight and citation_weight leave none of the loss for the rest. Lower one.")

    @property
    def is_weighted(self) -> bool:
        """Whether its rows are ours, and not TRL's."""
        return bool(self.label_weight or self.citation_weight or self.short_prompts)


@dataclass(frozen=True)
class PreferenceConfig(TrainConfig):
    """DPO or GRPO; `beta` ties the policy to the SFT model (eq. 1)."""

    beta: NonNegativeFloat = 0.1


@dataclass(frozen=True)
class SampleConfig:
    """`count` answers for each of the first `max_claims` training claims, `batch_size` claims at a time.

    Attributes:
        endpoint: A server that holds the SFT model. Without it, `transformers` generates.
        short_prompts: Samples, and so trains DPO or GRPO, on evidence and claim alone. SFT must have seen such prompts.
    """

    count: Annotated[int, Field(ge=2)] = 8
    temperature: PositiveFloat = 1.0
    top_p: Annotated[float, Field(gt=0, le=1)] = 0.95
    max_claims: PositiveInt | None = None
    batch_size: PositiveInt = 4
    endpoint: EndpointConfig | None = None
    short_prompts: bool = False


@dataclass(frozen=True)
class RewardsConfig:
    """The rewards' switches and settings.

    Attributes:
        evidence: Ours. Scales the total by how well the cited sentences match the gold ones. Unless it is set, it is
            on with any reward on the thinking, so that switching those three off gives plain DPO.
        form: Scales the total down for text outside the answer's form, and for citing sentences that are not shown.
        others: How many other records' thinking the semantic reward compares with.
        rivals: How many of the claim's own other sentences it compares with too.
        judges: The strong-to-weak reward's judges. The default is the run's teacher.
        combiner_pairs: Fits the MLP over the judges' marks on this many pairs; 0 leaves it the mean.
    """

    prediction: bool = True
    semantic: bool = True
    structural: bool = True
    strong_to_weak: bool = True
    evidence: bool | None = None
    form: bool = True
    embedder: str = "sentence-transformers/all-MiniLM-L6-v2"
    tau: PositiveFloat = 0.1
    others: PositiveInt = 15
    rivals: NonNegativeInt = 4
    judges: tuple[TeacherConfig, ...] = ()
    combiner_pairs: NonNegativeInt = 0

    def __post_init__(self) -> None:
        on_thinking = self.semantic or self.structural or self.strong_to_weak
        if self.evidence is None:
            object.__setattr__(self, "evidence", on_thinking)
        if not (self.prediction or on_thinking or self.evidence):
            raise FvError("every reward is off. Switch one on, or set method: sft.")

    @property
    def fits_combiner(self) -> bool:
        """Whether the run has a combiner stage."""
        return self.strong_to_weak and self.combiner_pairs > 0


@dataclass(frozen=True)
class PairsConfig:
    """An answer is chosen if its reward exceeds `alpha`.

    Attributes:
        scale_within_claim: First stretches each claim's rewards to run from 0 to 1.
        max_per_claim: Keeps the pairs whose rewards lie furthest apart.
        balance: Keeps equally many pairs for each gold label that has any.
        max_pairs: How many are kept in all. Every claim's best pair comes before any claim's second.
    """

    alpha: Threshold = 0.8
    scale_within_claim: bool = False
    max_per_claim: PositiveInt | None = None
    balance: bool = True
    max_pairs: PositiveInt | None = 10_000


@dataclass(frozen=True)
class TfvRlConfig:
    """A whole run.

    Attributes:
        method: What follows SFT; `sft` exports the SFT model itself.
        variant: The folder in `output` for the rewards and all that follows, so that several
            variants share their data, SFT model and samples. The default is the method's name.
        dtype: `auto` is bfloat16 where the processor or GPU has instructions for it, and otherwise float32.
        max_failures: The share of a stage's items that a teacher or server may fail on.
        max_dropped: The share of a source's records that may give no sound example.
        check_memory: Refuses a run whose estimate exceeds this machine's memory.
        warmup: A pass before SFT over the answers as far as their labels. SFT goes on training its adapter.
        assess: Scores the untrained, SFT and final models' answers to the held-out records.
    """

    model: str
    output: Path
    method: Literal["sft", "dpo", "grpo"] = "dpo"
    variant: Annotated[str, Field(pattern=r"^\w[\w-]*$")] | None = None
    seed: NonNegativeInt = 0
    dtype: Dtype | Literal["auto"] = "float32"
    export_dtype: Dtype = "float32"
    max_failures: Fraction = 0.2
    max_dropped: Fraction = 0.5
    check_memory: bool = True
    assess: bool = False
    teacher: TeacherConfig = field(default_factory=TeacherConfig)
    collect: CollectConfig = field(default_factory=CollectConfig)
    filter: FilterConfig = field(default_factory=FilterConfig)
    decompose: DecomposeConfig = field(default_factory=DecomposeConfig)
    prompt: PromptConfig = field(default_factory=PromptConfig)
    lora: LoraSettings = field(default_factory=LoraSettings)
    warmup: SftConfig | None = None
    sft: SftConfig = field(default_factory=SftConfig)
    sample: SampleConfig = field(default_factory=SampleConfig)
    rewards: RewardsConfig = field(default_factory=RewardsConfig)
    pairs: PairsConfig = field(default_factory=PairsConfig)
    dpo: PreferenceConfig = field(default_factory=PreferenceConfig)
    grpo: PreferenceConfig = field(default_factory=PreferenceConfig)

    def __post_init__(self) -> None:
        if self.assess and not self.filter.held_out:
            raise FvError("assess needs held-out records. Set filter.held_out.")
        if self.sample.short_prompts and not self.sft.short_prompts:
            raise FvError("sample.short_prompts needs a model that has learned them. Set sft.short_prompts.")

    @property
    def judges(self) -> tuple[TeacherConfig, ...]:
        """The strong-to-weak reward's judges."""
        return self.rewards.judges or (self.teacher,)
