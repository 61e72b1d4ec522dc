"""The settings of a recipe that trains a chain ranker."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from fv_harness.retrieval.chain.model import ChainSettings
from fv_harness.training.chains import DataConfig


@dataclass(frozen=True)
class ChainConfig:
    """A recipe that has the key `chain`.

    Attributes:
        output_dir: The run's folder.
        data: By benchmark name. Training holds about 110 kB a claim in memory.
        chain: The ranker's settings, which are saved with it.
        seed: Of the claims' order and of training.
        epochs: For each network.
        batch_size: Hops of chains in one step.
        learning_rate: AdamW's.
        weight_decay: AdamW's.
        feature_dropout: The share of the features that is hidden at each step.
    """

    output_dir: Path
    data: dict[str, DataConfig]
    chain: ChainSettings
    seed: int = 0
    epochs: PositiveInt = 4
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 5e-3
    weight_decay: NonNegativeFloat = 0.2
    feature_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.25
