"""The names that the first release's docs offered. Lists here only ever grow."""

import runpy
import sys

import pytest

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.cli import main
from fv_harness.harness.options import read_options
from fv_harness.mrr_fv.config import TrainingConfig
from fv_harness.tfv_rl.config import TfvRlConfig
from fv_harness.tfv_rl.trl_rewards import TrlRewards
from fv_harness.training.recipe import load_config
from tests.support.processes import ROOT
from tests.support.scripted import manager

SEARCHED = [
    "fever_fv",
    "hover",
    "hover_2hop",
    "hover_3hop",
    "hover_4hop",
    "scifact_fv",
    "fv_sample",
    "fv_custom",
    "fv_all",
]
TASKS = [
    *(stem + setting for stem in SEARCHED for setting in ("", "_open", "_closed")),
    *("politifact_fv", "politifact_fv_closed", "fever_fv_test", "hover_test", "scifact_fv_test"),
]
METRICS = {
    "fever": "fever_score evidence_precision evidence_recall evidence_f1",
    "hover": "hover_score fact_em fact_f1",
    "scifact": "abstract_label_only_f1 abstract_rationalized_f1 sentence_selection_f1 sentence_label_f1",
    "politifact": "evidence_precision evidence_recall evidence_f1",
}
COMMANDS = {
    "prepare": "--split --model",
    "index": "--out --model",
    "verify": "--model --corpus --evidence --json",
    "score": "--gold --json",
    "submit": "--out --task --marked",
    "report": "--out",
    "publish": "--results --license --private --dry-run --out",
}
SCRIPTS = {
    "benchmark_corpus": "--work --pages",
    "benchmark_search": "--split --claims --batch-size --scoring-beams",
    "benchmark_trie": "--bart",
    "check_tfv_rl_rewards": "",
    "evaluate_baseline": "",
    "measure_mrr_fv_shift": "--split --limit --embedder",
    "measure_retrieval": "--retriever --split",
    "train_mrr_fv": "",
    "train_tfv_rl": "--stage --until",
}
CONFIGS = {
    "mrr_fv": (TrainingConfig, "fever hover two_cores two_cores_ranker"),
    "tfv_rl": (
        TfvRlConfig,
        "llama3_1_8b qwen2_5_7b qwen3_8b qwen3_8b_grpo qwen3_8b_plain_dpo reward_check smollm2_135m two_cores",
    ),
}


def assert_offers(start, flags, capsys):
    with pytest.raises(SystemExit) as ending:
        start()
    words = capsys.readouterr().out.replace(",", " ").split()
    assert not ending.value.code
    assert {"--help", *flags.split()} <= set(words)


def test_task_names():
    assert {task + form for task in TASKS for form in ("", "_mc")} <= set(manager().task_index)


@pytest.mark.parametrize("name", METRICS)
def test_metric_keys(name):
    assert {"acc", "macro_f1", "unanswered", *METRICS[name].split()} <= set(BENCHMARKS[name].metrics())


def test_options():
    options = {"split": "train", "sentences": 5, "distractors": False, "retriever": "bm25+rerank", "budget": 900}
    options |= {"claims": "claims.csv", "corpus": "corpus"}
    read = read_options({f"fv_{key}": value for key, value in options.items()})
    assert {key: getattr(read, key) for key in options} == options


@pytest.mark.parametrize("command", COMMANDS)
def test_commands_and_their_flags(command, capsys):
    assert_offers(lambda: main([command, "--help"]), COMMANDS[command], capsys)


@pytest.mark.parametrize("script", SCRIPTS)
def test_scripts_and_their_flags(script, capsys, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    monkeypatch.setattr(sys, "argv", [script, "--help"])
    path = str(ROOT / "scripts" / f"{script}.py")
    assert_offers(lambda: runpy.run_path(path, run_name="__main__"), SCRIPTS[script], capsys)


@pytest.mark.parametrize(("method", "name"), [(key, name) for key in CONFIGS for name in CONFIGS[key][1].split()])
def test_config_paths(method, name):
    config = load_config(CONFIGS[method][0], ROOT / "scripts" / "configs" / method / f"{name}.yaml", ["seed=7"])
    assert config.seed == 7


def test_other_paths_and_functions():
    for path in ("scripts/configs/accelerate/fsdp.yaml", "scripts/configs/accelerate/two_cpus.yaml"):
        assert (ROOT / path).is_file()
    assert (ROOT / "hub_cards" / "fever_score" / "fever_score.py").is_file()
    assert {"total", "prediction", "semantic", "structural", "strong_to_weak"} <= set(dir(TrlRewards))
