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
from fv_harness.models.weights import EMBEDDER
from fv_harness.prompts.prompt import ANSWER_TOKENS, PROMPT_BUDGET
from fv_harness.training.teachers.config import TeacherConfig

Fraction = Annotated[float, Field(ge=0, le=1)]
Threshold = Annotated[float, Field(ge=0, lt=1)]
Dtype = Literal["float32", "bfloat16", "float16"]
# YAML reads the ratings `true` and `false` as booleans.
Ratings = tuple[str | bool, ...]


@dataclass(frozen=True)
class CrawlConfig:
    """Fetches PolitiFact's fact-checks, obeying robots.txt, and caches each. Check the site's terms first.

    Attributes:
        site: Such as `https://www.politifact.com`.
        start: The first date of publication.
        end: The last.
        delay: Seconds between requests, or longer if the site asks.
        timeout: Seconds to wait for a page.
        attempts: How often a page is tried.
        user_agent: The name by which the site knows the crawler.
    """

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
    """Where the records come from: any mix of open data sets, files and a crawl.

    Attributes:
        sources: Files or folders of saved PolitiFact pages, Fin-Fact's scrape, or your own tables. A table has `claim`,
            `rating`, and either `evidence` and `thinking` or a `text` with an "Our ruling" heading. `speaker`, `date`
            and `url` are optional.
        name: What the card calls the files and the crawl.
        datasets: By name, or as a list of names: `fin_fact`, `averitec`, `fever`, `hover`, `scifact` and `politifact`.
            `[]` leaves them out.
    """

    sources: tuple[Path, ...] = ()
    crawl: CrawlConfig | None = None
    name: str = "PolitiFact articles"
    datasets: Annotated[dict[str, DatasetConfig | None], BeforeValidator(_by_name)] = field(default_factory=dict)


@dataclass(frozen=True)
class LabelsConfig:
    """The ratings behind each verdict. An article whose rating is in no list is dropped.

    Attributes:
        supports: Those taught as SUPPORTS.
        not_enough_info: Those taught as NOT ENOUGH INFO.
        refutes: Those taught as REFUTES.
    """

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
    """Which articles become records. The stage's report counts what each filter dropped.

    Attributes:
        min_claim_words: An article with a shorter claim is dropped. A benchmark's claim is not.
        min_evidence: The same for the number of its evidence sentences.
        max_thinking_words: A record with longer reasoning is dropped.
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
    """The teacher breaks each record's reasoning into labelled steps, and reviews the result.

    Attributes:
        theta: A decomposition is redone until its consistency exceeds this.
        attempts: How often in all, before the record is dropped.
        quote_words: Makes a benchmark's steps by rule, with no teacher. The first is the claim with its gold label, and
            each further one gives a gold sentence's number and its first so many words, title included.
    """

    theta: Threshold = 0.8
    attempts: PositiveInt = 3
    quote_words: PositiveInt | None = None


@dataclass(frozen=True)
class PromptConfig:
    """The size of prompts and answers, as in the tasks unless changed.

    Attributes:
        budget: A prompt's estimated tokens. Evidence is shortened to fit, and answers cite only what is shown.
        answer_tokens: The longest answer. A record with a longer one is dropped.
        sentences: Shows only this many: those that the human steps rest on, then others at random.
    """

    budget: PositiveInt = PROMPT_BUDGET
    answer_tokens: PositiveInt = ANSWER_TOKENS
    sentences: PositiveInt | None = None


@dataclass(frozen=True)
class LoraSettings:
    """The adapter.

    Attributes:
        rank: LoRA's r.
        alpha: Its scaling.
        dropout: Its dropout.
        targets: The modules that get it. The output layer, and embeddings that are tied to it, are refused.
        top_layers: Puts it on only this many of the last layers, which trains faster.
    """

    rank: PositiveInt = 16
    alpha: PositiveInt = 32
    dropout: Threshold = 0.0
    targets: str | tuple[str, ...] = "all-linear"
    top_layers: PositiveInt | None = None


@dataclass(frozen=True)
class TrainConfig:
    """Each training stage.

    Attributes:
        epochs: Passes over the rows.
        batch_size: Rows in one step of one process. In GRPO, claims.
        learning_rate: The optimizer's.
        max_length: A longer row is left out and counted, never cut. The default is the model's window.
        save_steps: Steps between checkpoints.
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
    """These are ours, for small models, which otherwise learn only the answer's form.

    Attributes:
        short_prompts: The share of rows whose prompt is only the evidence and the claim, a third as long.
        label_weight: The share of each row's loss that is set aside for the first mention of each label.
        citation_weight: The same for the numbers of the cited sentences, which are otherwise hardly learned.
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
    """Both go on training the SFT adapter, with a frozen copy of it as the reference.

    Attributes:
        beta: Ties the model to the reference (eq. 1). In DPO, a verdict that is chosen twice as often as it is rejected
            gains up to ln 2 / beta in log-odds, so a low beta tips a small model towards one verdict.
    """

    beta: NonNegativeFloat = 0.1


@dataclass(frozen=True)
class SampleConfig:
    """The SFT model's own answers to the training claims.

    Attributes:
        count: Answers for each claim.
        temperature: Of sampling.
        top_p: Of nucleus sampling.
        max_claims: Samples for only the first so many claims.
        batch_size: Claims at a time.
        endpoint: A faster server, such as vLLM, that holds the model which `method=sft` exports. Nothing can check that
            it does. Without it, `transformers` generates.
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
    """Each reward runs from 0 to 1.

    The total is the mean of the three on the thinking (`semantic`, `structural` and `strong_to_weak`), times `form`,
    times 0.25 + 0.75 * `evidence`. The stage's report warns of a reward that hardly tells a claim's answers apart.

    Attributes:
        prediction: A wrong verdict gets a total of 0.
        semantic: How surely the steps pick out the claim's own human thinking among that of others.
        structural: How well the steps match the human's in order, wording and labels.
        strong_to_weak: Judges' marks for consistency, grammar, logic and correctness.
        evidence: Of the sentences that the answer or the gold cites, the share that both do. Unless it is set, it is on
            with any reward on the thinking, so that switching those three off gives plain DPO.
        form: The share of the text that is in the answer's form, lowered for citing sentences that are not shown.
        embedder: The sentence-transformers model that compares steps.
        tau: The temperature of the semantic reward's softmax.
        others: How many other records' thinking the semantic reward compares with.
        rivals: How many of the claim's own other sentences it compares with too.
        judges: A list of judges for `strong_to_weak`. The default is the run's teacher.
        combiner_pairs: Fits the MLP over the judges' marks on this many pairs; 0 leaves it the mean.
    """

    prediction: bool = True
    semantic: bool = True
    structural: bool = True
    strong_to_weak: bool = True
    evidence: bool | None = None
    form: bool = True
    embedder: str = EMBEDDER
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
    """Each chosen answer is set against each other answer to its claim that is not chosen.

    Attributes:
        alpha: An answer is chosen if its reward exceeds this, unless it was cut off.
        scale_within_claim: First stretches each claim's rewards to run from 0 to 1, so that hard claims give pairs too.
            The recipes set it; false is the paper's rule.
        max_per_claim: Keeps so many pairs of a claim: those whose rewards lie furthest apart.
        balance: Keeps equally many pairs for each gold label, as DPO favours the verdict that is chosen most.
        max_pairs: How many are kept in all. Every claim's best pair comes before any claim's second.
    """

    alpha: Threshold = 0.8
    scale_within_claim: bool = False
    max_per_claim: PositiveInt | None = None
    balance: bool = True
    max_pairs: PositiveInt | None = 10_000


@dataclass(frozen=True)
class TfvRlConfig:
    """A recipe whose `model` names a language model.

    Attributes:
        model: The Hub id or folder of a Qwen3, Qwen2 or Llama model.
        output: The run's folder.
        method: What follows SFT: `dpo` or `grpo`. `sft` exports the SFT model itself.
        variant: The folder in `output/variants` for the rewards and all that follows, so that several variants share
            their data, SFT model and samples. The default is the method's name.
        seed: Of the records' order, of sampling and of training.
        dtype: The precision of training. `auto` is bfloat16 where the device has it, and otherwise float32.
        export_dtype: That of the merged weights. bfloat16 can round half of a small adapter away.
        max_failures: The share of a stage's items that a teacher or server may fail on.
        max_dropped: The share of a source's records that may give no sound example.
        check_memory: Refuses a run whose estimate exceeds this machine's memory.
        assess: Scores the untrained, SFT and final models' answers to the held-out records.
        teacher: Decomposes the reasoning, and judges the answers.
        warmup: A pass before SFT, whose rows end at their labels, or at their citations if those have weight. It
            teaches the judgement and not the answer's form.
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
