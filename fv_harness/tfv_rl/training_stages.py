"""The stages that train an adapter, and the export."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from fv_harness.tfv_rl.config import TrainConfig
from fv_harness.tfv_rl.export import describe_training, export
from fv_harness.tfv_rl.pairs import Pair
from fv_harness.tfv_rl.scoring import combiner_files, load_rewarder, reward_settings
from fv_harness.tfv_rl.stage import Report, Stage
from fv_harness.tfv_rl.training import train_dpo, train_grpo, train_sft
from fv_harness.tfv_rl.trl_rewards import TrlRewards
from fv_harness.training.storage import read_rows


class _Training(Stage):
    distributed = True

    def settings(self) -> object:
        section: TrainConfig = getattr(self.config, self.name)
        return self.config.model, self.config.dtype, self.config.seed, replace(section, save_steps=1)

    def output(self) -> Path:
        return self.files.adapter

    def checkpoints(self) -> Path:
        # A step covers other rows under another number of processes.
        return self.files.checkpoints(self.fingerprint) / f"processes-{os.environ.get('WORLD_SIZE', '1')}"

    def finish(self, report: Report) -> None:
        super().finish(report)
        shutil.rmtree(self.files.checkpoints(self.fingerprint))


class Sft(_Training):
    """Teaches the human answers."""

    name = "sft"
    users = ("combiner", "reward", "dpo", "grpo", "export")

    def inputs(self) -> list[Path]:
        return [self.files.examples]

    def output(self) -> Path:
        return self.files.sft_adapter

    def settings(self) -> object:
        return super().settings(), self.config.lora

    def run(self) -> Report:
        return train_sft(self.config, self.examples("train"), self.output(), self.checkpoints())


class Dpo(_Training):
    """Teaches the preferences."""

    name = "dpo"
    rivals = ("grpo",)

    def inputs(self) -> list[Path]:
        return [self.files.pairs, self.files.sft_adapter]

    def run(self) -> Report:
        pairs = read_rows(self.files.pairs, Pair)
        return train_dpo(self.config, pairs, self.files.sft_adapter, self.output(), self.checkpoints())


class Grpo(_Training):
    """Trains on the rewards online."""

    name = "grpo"
    rivals = ("dpo",)

    def inputs(self) -> list[Path]:
        return [self.files.examples, self.files.sft_adapter, *combiner_files(self.config)]

    def settings(self) -> object:
        sample = self.config.sample
        decoding = sample.count, sample.temperature, sample.top_p, sample.max_claims, self.config.prompt.answer_tokens
        return super().settings(), decoding, reward_settings(self.config)

    def run(self) -> Report:
        examples = self.examples("train")
        rewards = TrlRewards(load_rewarder(self.config, examples))
        asked = examples[: self.config.sample.max_claims]
        return train_grpo(self.config, asked, rewards, self.files.sft_adapter, self.output(), self.checkpoints())


class Export(Stage):
    """Writes the checkpoint."""

    name = "export"

    def inputs(self) -> list[Path]:
        return [self.files.examples, self.files.adapter]

    def output(self) -> Path:
        return self.files.model

    def settings(self) -> object:
        return describe_training(self.config, 0, None)

    def run(self) -> Report:
        examples, sft = self.examples("train"), Sft(self.config).report()
        training = describe_training(
            self.config, sft["trained_on"] if sft else len(examples), examples[0].teacher or None
        )
        probe = examples[0].prompt + examples[0].completion
        return dict(export(self.config, self.files.adapter, self.output(), training, probe))
