"""Where a run keeps its files."""

from pathlib import Path

from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.methods.tfv_rl.data.examples import Example
from fv_harness.methods.tfv_rl.data.filters import Split
from fv_harness.training.journal import journal_path
from fv_harness.training.storage import read_rows


class RunFolder:
    """The files up to the samples are shared by all variants; the rest are each variant's own.

    A user may write any stage's input, and name the stages after it with `--stage`. Such a file is never replaced.
    """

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
        return journal_path(self.root, name)

    def read_examples(self, split: Split) -> list[Example]:
        """One split of the decomposition's output."""
        examples = [example for example in read_rows(self.examples, Example) if example.split == split]
        if not examples:
            raise FvError(f"{self.examples} has no {split} example. Add articles, or change filter.held_out.")
        return examples

    def of_other_variants(self, *names: str) -> list[Path]:
        """Their files or folders of these names."""
        return [
            path
            for name in names
            for path in sorted(self.variant.parent.glob(f"*/{name}"))
            if path.parent != self.variant
        ]
