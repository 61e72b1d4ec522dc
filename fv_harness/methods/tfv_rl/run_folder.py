"""Where a run keeps its files."""

import logging
from collections.abc import Iterable
from pathlib import Path

from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.methods.tfv_rl.data.examples import Example
from fv_harness.methods.tfv_rl.data.filters import Split
from fv_harness.training.storage import read_rows

logger = logging.getLogger(__name__)


class RunFolder:
    """The files up to the samples are shared by all variants; the rest are each variant's own."""

    def __init__(self, config: TfvRlConfig) -> None:
        self.root = config.output.expanduser()
        self.articles = self.root / "articles.jsonl"
        self.records = self.root / "records.jsonl"
        self.examples = self.root / "examples.jsonl"
        self.warmup_adapter = self.root / "warmup_adapter"
        self.sft_adapter = self.root / "sft_adapter"
        self.samples = self.root / "samples.jsonl"
        self.variant = self.root / "variants" / (config.variant or config.method)
        self.combiner = self.variant / "combiner.safetensors"
        self.rewards = self.variant / "rewards.jsonl"
        self.pairs = self.variant / "pairs.jsonl"
        self.adapter = self.sft_adapter if config.method == "sft" else self.variant / "adapter"
        self.model = self.variant / "model"
        self.held_out = self.variant / "held_out.jsonl"

    def journal(self, name: str) -> Path:
        """The finished items of one kind of work, for every variant and setting."""
        return self.root / "journals" / f"{name}.jsonl"

    def read_examples(self, split: Split) -> list[Example]:
        """One split of the decomposition's output."""
        examples = [example for example in read_rows(self.examples, Example) if example.split == split]
        if not examples:
            raise FvError(f"{self.examples} has no {split} example. Add articles, or change filter.held_out.")
        return examples

    def warn_of_replacing(self, shared: Path, users: Iterable[str]) -> None:
        """Names the other variants in which any of the stages `users` has built on the old `shared`."""
        reports = [path for stage in users for path in self.variant.parent.glob(f"*/reports/{stage}.json")]
        if shared.exists() and (variants := {path.parents[1].name for path in reports} - {self.variant.name}):
            logger.warning(
                "%s will be replaced, and other variants were made from the old one: %s. They will no longer "
                "compare with this one. To keep it, interrupt this run and change output.",
                *(shared, ", ".join(sorted(variants))),
            )
