"""What a training run's YAML file holds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from transformers import TrainingArguments

from fv_harness.errors import FvError
from fv_harness.methods.mrr_fv.assembly import BaseModels
from fv_harness.methods.mrr_fv.model.settings import Settings
from fv_harness.training.chains import DataConfig
from fv_harness.training.teachers.config import TeacherConfig
from fv_harness.training.trainers import check_arguments

STAGES = ("compressor", "retriever", "reading", "joint", "reasoner", "stop")
# The run sets these itself.
_RESERVED_ARGUMENTS = ("output_dir", "seed", "remove_unused_columns", "ddp_find_unused_parameters")


@dataclass(frozen=True)
class StageConfig:
    """Each is one run of `transformers.Trainer`.

    Attributes:
        limit: Uses at most this many training claims: the first of one seeded order.
        arguments: `TrainingArguments`, on top of the run's.
        skip: Passes over this many first, so that a stage can have claims that earlier ones have not fitted.
    """

    limit: PositiveInt | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    skip: NonNegativeInt = field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        check_arguments("arguments", self.arguments, TrainingArguments, _RESERVED_ARGUMENTS)


@dataclass(frozen=True)
class CompressorConfig(StageConfig):
    """Distillation of the teacher's first query, and alignment with its best-scored one.

    Attributes:
        queries: How many compressions the teacher writes and scores (N).
        negatives: How many of the worst are negatives.
        temperature: Of the alignment loss (eq. 2).
        alignment_weight: That loss's weight, where distillation has 1.
    """

    queries: PositiveInt = 4
    negatives: PositiveInt = 2
    temperature: PositiveFloat = 0.1
    alignment_weight: NonNegativeFloat = 1.0


@dataclass(frozen=True)
class RetrieverConfig(StageConfig):
    """A warm-up on gold chains. It needs no search, and so costs a small part of a joint step.

    Attributes:
        negatives: How many of BM25's other sentences gold is ranked over, which also trains the stop. 0 trains the
            likelihood alone.
        head_learning_rate: For the weights that are not pretrained.
        factor_learning_rate: For the three factors that weigh a score's terms.
    """

    negatives: NonNegativeInt = 0
    head_learning_rate: PositiveFloat | None = None
    factor_learning_rate: PositiveFloat | None = None


@dataclass(frozen=True)
class JointConfig(StageConfig):
    """The verdict's loss (L_v) and the retriever's (L_r) together. L_r is the likelihood and the ranking loss.

    Attributes:
        positives: The most gold sentences that are scored at a hop.
        negatives: How many other retrieved sentences are scored with them.
        verdict_weight: The weight of L_v.
        ranking_weight: The weight of the ranking loss.
        likelihood_weight: The weight of the gold sentences' likelihood.
        early_hop_weight: The weight of L_v before a claim's last hop, where the last has 1.
        frozen_layers: How many of the reasoner's lowest layers stay as they are.
        head_learning_rate: For the weights that are not pretrained.
    """

    positives: PositiveInt = 3
    negatives: PositiveInt = 4
    verdict_weight: NonNegativeFloat = 1.0
    ranking_weight: NonNegativeFloat = 1.0
    likelihood_weight: NonNegativeFloat = 1.0
    early_hop_weight: NonNegativeFloat = 0.25
    frozen_layers: NonNegativeInt = 0
    head_learning_rate: PositiveFloat = 3e-4


@dataclass(frozen=True)
class ReasonerConfig(StageConfig):
    """The verdict alone.

    Attributes:
        frozen_layers: How many of the encoder's lowest layers stay as they are, with all that feeds them.
        head_learning_rate: For the weights that are not pretrained.
    """

    frozen_layers: NonNegativeInt = 0
    head_learning_rate: PositiveFloat = 3e-4


@dataclass(frozen=True)
class StopConfig:
    """Fits `stop_bias`, and saves it with the weights.

    The best has the highest sum of evidence F1 and `strict`, the share of right verdicts that cite a whole gold set.

    Attributes:
        claims: How many claims of each benchmark are set aside for this, up to a fifth of them. They share no gold
            page with its other claims. NOT ENOUGH INFO claims are added until they have their usual share. With
            `start_from`, keep that run's `data`, `seed` and `stop`, so that the same ones are set aside.
    """

    claims: PositiveInt = 200


def _without_ranker(settings: Settings) -> Settings:
    if settings.has_ranker:
        raise FvError(
            "a model with candidate_score=clues loads and answers, but cannot be trained. "
            "Train a ranker for any model with `fv train chain/hover`."
        )
    return settings


@dataclass(frozen=True)
class TrainingConfig:
    """A recipe that has the key `data`. Its stages run in the order given here, and one that is left out is skipped.

    Attributes:
        output_dir: The run's folder. Each stage but the last leaves a whole model in `STAGE/model`, which may be
            deleted once a later stage has finished.
        data: By benchmark name. Several are mixed. Claims with no whole gold set in the corpus are left out.
        seed: Of the claims' order and of training.
        start_from: A saved MRR-FV model, in place of `base`. `model` replaces its settings, but its `stop_bias` stays
            unless `stop` fits one or `model` has one other than 0. Turning off `pretrain_compressor` or
            `generative_retriever` takes that part from `base` again.
        model: The model's settings, which are saved with it.
        teacher: Writes and scores the compressor's queries.
        max_failures: The share of the compressor's examples that the teacher may fail on.
        freeze_embeddings: Leaves the token embeddings as they are, which saves much time on a CPU.
        dropout: Whether the pretrained parts train with their dropout, which is slow on a CPU.
        text_tokens: How many tokens after the title the likelihood covers; `None` for all.
        arguments: `TrainingArguments` for every stage. `bf16: auto` uses bfloat16 where the processor has it.
            `gradient_checkpointing` covers the reasoner only, and needs `dropout`.
        reading: A stage that trains the reasoner on gold chains and BM25's, which needs no search.
        reasoner: A stage that trains it on the chains that the model finds.
    """

    output_dir: Path
    data: dict[str, DataConfig]
    seed: NonNegativeInt = 0
    base: BaseModels = field(default_factory=BaseModels)
    start_from: str | None = None
    model: Annotated[Settings, AfterValidator(_without_ranker)] = field(default_factory=Settings)
    teacher: TeacherConfig = field(default_factory=TeacherConfig)
    max_failures: Annotated[float, Field(ge=0, le=1)] = 0.2
    freeze_embeddings: bool = False
    dropout: bool = True
    text_tokens: PositiveInt | None = 8
    arguments: dict[str, Any] = field(default_factory=dict)
    compressor: CompressorConfig | None = None
    retriever: RetrieverConfig | None = None
    reading: ReasonerConfig | None = None
    joint: JointConfig | None = None
    reasoner: ReasonerConfig | None = None
    stop: StopConfig | None = None

    def __post_init__(self) -> None:
        check_arguments("arguments", self.arguments, TrainingArguments, _RESERVED_ARGUMENTS)
        joint = self.joint
        if joint and not (joint.verdict_weight or joint.ranking_weight or joint.likelihood_weight):
            raise FvError("joint has every loss weighted 0. Raise one, or leave the stage out.")
        if self.retriever and self.retriever.negatives and not self.model.bm25_candidates:
            raise FvError("retriever.negatives needs BM25's candidates. Set it to 0.")

    @property
    def stages(self) -> dict[str, StageConfig]:
        """The stages that train, of those that the model's ablation switches leave something to do for."""
        settings = self.model
        compressing = settings.use_compressor and settings.pretrain_compressor and settings.multi_hop
        ranking = self.retriever and self.retriever.negatives
        named = {
            "compressor": self.compressor if compressing and settings.max_hops > 1 else None,
            "retriever": self.retriever if settings.generative_retriever or ranking else None,
            "reading": self.reading,
            "joint": self.joint,
            "reasoner": self.reasoner,
        }
        return {name: stage for name, stage in named.items() if stage}
