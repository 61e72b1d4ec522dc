"""The settings of a recipe that fine-tunes the default verifier."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveInt

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.custom import Custom
from fv_harness.retrieval.chain.model import ChainSettings


@dataclass(frozen=True, kw_only=True)
class ClaimsConfig:
    """The labelled claims, and where their evidence is found.

    Attributes:
        benchmark: A benchmark's name, or `custom` for your own table.
        split: The benchmark's split.
        file: Your table, or claims in the benchmark's format in place of `split`.
        corpus: A corpus to search, in place of the benchmark's. A table's evidence then marks the gold sentences, by
            quoting them. A claim whose gold sentences are not in the corpus is left out.
        columns: As `fv_columns`.
        labels: As `fv_labels`.
        retriever: As `fv_retriever`. A chain ranker, `chain:FOLDER`, is copied into the model's folder.
        sentences: How many the search finds for each claim.
        held_out: The share of the claims that is kept from training, to be scored. Claims that share a page, evidence
            or wording are held out together.
        limit: Uses at most this many claims in all, except for `ranker`.
    """

    benchmark: str = Custom.name
    split: str = "train"
    file: Path | None = None
    corpus: str | None = None
    columns: dict[str, str | None] | None = None
    labels: dict[str | int, str | None] | None = None
    retriever: str | None = None
    sentences: Annotated[int, Field(ge=1, le=100)] = 10
    held_out: Annotated[float, Field(gt=0, lt=1)] = 0.2
    limit: PositiveInt | None = None

    def __post_init__(self) -> None:
        if self.benchmark == Custom.name and not self.file:
            raise ValueError("name your labelled claims with claims.file=FILE, or a benchmark with claims.benchmark")
        if self.benchmark not in (names := [*BENCHMARKS, Custom.name]):
            raise ValueError(f"there is no benchmark {self.benchmark}. Use one of: {', '.join(names)}")


@dataclass(frozen=True, kw_only=True)
class PartConfig:
    """Each of the two models.

    Attributes:
        model: The Hub id or folder to start from: a reranker for the selector, and for the classifier an NLI model with
            two or three named labels.
        layers: How many layers are trained, from the top; all by default. The embeddings never are, and dropout is off.
        arguments: For `transformers.TrainingArguments`.
    """

    model: str
    layers: NonNegativeInt | None = None
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class SelectorConfig(PartConfig):
    """It learns to tell gold sentences from others, and without any stays as it is.

    Attributes:
        negatives: How many other sentences stand against a claim's gold ones. A third are the retriever's best, up to a
            third are from the gold's pages, and the rest are drawn at random.
    """

    negatives: PositiveInt = 10


@dataclass(frozen=True, kw_only=True)
class ClassifierConfig(PartConfig):
    """It learns the verdict from the sentences that are picked for it.

    Attributes:
        limit: Trains it on at most this many claims, as it costs far more than the selector.
    """

    limit: PositiveInt | None = None


@dataclass(frozen=True, kw_only=True)
class TuningConfig:
    """A recipe that has the key `classifier`.

    Attributes:
        output: The run's folder.
        ranker: `{}` trains a chain ranker first, which then finds the evidence in place of `claims.retriever`. It
            also learns from the claims past `claims.limit` that share no page with those held out.
        seed: Of the split and of training.
    """

    output: Path
    claims: ClaimsConfig
    selector: SelectorConfig
    classifier: ClassifierConfig
    ranker: ChainSettings | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.ranker and self.claims.retriever:
            raise ValueError("ranker and claims.retriever both say how evidence is found. Set one of them to null")
