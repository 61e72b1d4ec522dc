"""The settings of a recipe that trains a chain ranker. docs/chain.md explains each key."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from fv_harness.retrieval.chain.model import ChainSettings
from fv_harness.training.chains import DataConfig


@dataclass(frozen=True)
class ChainConfig:
    """A whole recipe."""

    output_dir: Path
    data: dict[str, DataConfig]
    chain: ChainSettings
    seed: int = 0
    epochs: PositiveInt = 4
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 5e-3
    weight_decay: NonNegativeFloat = 0.2
    feature_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.25
