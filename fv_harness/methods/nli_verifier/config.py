"""The settings of a recipe that fine-tunes the default verifier. docs/adapting.md describes them."""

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
        benchmark: Or `custom`, for a table of the user's that `columns` and `labels` describe.
        file: Claims in that benchmark's format, in place of `split`.
        held_out: The share of the claims that is kept from training.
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
    """One of the two models.

    Attributes:
        layers: How many layers are trained, from the top; all by default. The embeddings never are.
        arguments: For `transformers.TrainingArguments`.
    """

    model: str
    layers: NonNegativeInt | None = None
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class SelectorConfig(PartConfig):
    """`negatives` is how many of a claim's other sentences stand against its gold ones."""

    negatives: PositiveInt = 10


@dataclass(frozen=True, kw_only=True)
class ClassifierConfig(PartConfig):
    """`limit` trains it on fewer claims than the selector, as it costs far more."""

    limit: PositiveInt | None = None


@dataclass(frozen=True, kw_only=True)
class TuningConfig:
    """A whole recipe.

    Attributes:
        ranker: Trains a chain ranker first, which then finds the evidence in place of `claims.retriever`.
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
