import json
import shutil

import pytest

from fv_harness.cli import main
from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.training.recipe import load_config
from tests.support.articles import write_articles
from tests.support.tiny_encoders import save_tiny_embedder, save_tiny_nli
from tests.support.tiny_qwen import save_fluent_qwen


class Run:
    """A config file, with a folder for its output."""

    def __init__(self, file, output, *flags):
        self.file, self.output, self.flags = file, output, flags

    def arguments(self, *more):
        return [str(self.file), f"output={self.output}", *more]

    def config(self, *overrides):
        return load_config(TfvRlConfig, self.file, self.arguments(*overrides)[1:])

    def train(self, *more):
        return main(["train", *self.arguments(*more), *self.flags])

    def report(self, stage, variant="dpo"):
        own = self.output / "variants" / variant / "reports" / f"{stage}.json"
        return json.loads((own if own.exists() else self.output / "reports" / f"{stage}.json").read_text())

    @property
    def model(self):
        return self.output / "variants" / "dpo" / "model"


@pytest.fixture(scope="session")
def embedder(tmp_path_factory):
    return save_tiny_embedder(tmp_path_factory.mktemp("embedder"))


@pytest.fixture(scope="session")
def config_file(tmp_path_factory, embedder):
    folder = tmp_path_factory.mktemp("tiny")
    training = {"epochs": 1, "batch_size": 2, "learning_rate": 1e-3}
    settings = {
        "model": str(save_fluent_qwen(folder / "tiny-qwen3")),
        "teacher": {"embedder": embedder, "nli": save_tiny_nli(folder / "nli")},
        "collect": {"sources": [str(write_articles(folder / "articles.jsonl"))]},
        "filter": {"held_out": 3, "exclude_splits": []},
        "prompt": {"answer_tokens": 80},
        "sample": {"count": 4, "temperature": 0.8, "batch_size": 9},
        "rewards": {"embedder": embedder},
        "pairs": {"scale_within_claim": True, "max_per_claim": 1, "balance": False},
    } | dict.fromkeys(("sft", "dpo", "grpo"), training)
    (folder / "tiny.yaml").write_text(json.dumps(settings))
    return folder / "tiny.yaml"


@pytest.fixture(scope="session")
def trained(tmp_path_factory, config_file):
    """Every stage, run by one command. Tests only read it."""
    run = Run(config_file, tmp_path_factory.mktemp("trained") / "run")
    assert run.train("assess=true") == 0
    return run


@pytest.fixture
def copied(tmp_path, trained):
    """The finished run, to change."""
    return Run(trained.file, shutil.copytree(trained.output, tmp_path / "run"), "--overwrite")


@pytest.fixture
def guarded(copied):
    """The same, without `--overwrite`."""
    return Run(copied.file, copied.output)


@pytest.fixture
def fresh(tmp_path, config_file):
    return Run(config_file, tmp_path / "run")
