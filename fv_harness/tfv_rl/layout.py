"""Where a run keeps its files."""

from collections.abc import Iterable
from pathlib import Path

from fv_harness.tfv_rl.config import TfvRlConfig


class RunFolder:
    """The files up to the samples are shared by all variants; the rest are each variant's own."""

    def __init__(self, config: TfvRlConfig) -> None:
        self.root = config.output.expanduser()
        self.articles = self.root / "articles.jsonl"
        self.records = self.root / "records.jsonl"
        self.examples = self.root / "examples.jsonl"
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

    def other_variants(self, stages: Iterable[str]) -> list[str]:
        """The names of the other variants that have run any of these stages."""
        reports = [path for stage in stages for path in self.variant.parent.glob(f"*/reports/{stage}.json")]
        return sorted({path.parents[1].name for path in reports} - {self.variant.name})

    def checkpoints(self, fingerprint: str) -> Path:
        """An unfinished training stage's checkpoints. Other settings or data never resume from them."""
        return self.root / "checkpoints" / fingerprint
