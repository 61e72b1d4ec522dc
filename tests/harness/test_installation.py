"""The stock `lm_eval` command finds our tasks, however the package was installed."""

import json
import shutil
import sysconfig
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pytest
from lm_eval.config.evaluate_config import EvaluatorConfig

from tests.support.processes import BIN, ROOT, environment_without, run
from tests.support.tiny_qwen import save_tiny_qwen

OWN_TASK = "include: {tasks}/sample/fv_sample.yaml\ntask: my_task\n"
LIST_TASKS = """
from unittest import mock
import lm_eval.tasks.manager as module
with mock.patch.object(module.TaskIndex, "build", return_value={}) as build:
    module.TaskManager(include_path="mine")
print([str(path) for call in build.call_args_list for path in call.args[0]])
"""


def pip(python, *arguments):
    run(python, "-m", "pip", *arguments, "--no-deps", "--no-build-isolation", "--no-index", "--quiet")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of what a wheel is built from."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("fv_harness", "tasks", "hub_cards"):
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "fv_harness.pth"):
        shutil.copy(ROOT / name, folder)
    for command in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Test"]):
        run("git", *command, cwd=folder)
    return folder


def test_the_headline_command_runs_from_a_git_install_beside_an_editable_lm_eval(real_data, source, tmp_path):
    python = environment_without(tmp_path / "env", "fv_harness")
    site = Path(sysconfig.get_path("purelib", vars={"base": str(tmp_path / "env")}))
    # An editable install is a source folder that a .pth file names.
    (tmp_path / "checkout").mkdir()
    (site / "lm_eval").rename(tmp_path / "checkout" / "lm_eval")
    (site / "editable_lm_eval.pth").write_text(str(tmp_path / "checkout"))
    pip(python, "install", f"git+{source.as_uri()}")
    model = save_tiny_qwen(tmp_path / "model")
    command = ["--tasks", "fever_fv,hover_4hop", "--model", "hf", "--model_args", f"pretrained={model}", "--limit", "1"]
    table = run(python, BIN / "lm_eval", *command, cwd=tmp_path).stdout
    assert not (site / "lm_eval").exists()
    for word in (
        "fever_fv (paper_dev, unofficial files)",
        "hover_4hop",
        "acc",
        "macro_f1",
        "fever_score",
        "hover_score",
    ):
        assert word in table


def test_a_wheel_brings_the_tasks_beside_the_users_own_and_takes_them_away_again(source, tmp_path):
    python = environment_without(tmp_path / "env", "fv_harness")
    pip(python, "wheel", source, "--wheel-dir", tmp_path)
    pip(python, "install", *tmp_path.glob("*.whl"))
    (tasks,) = (tmp_path / "env").glob("lib/*/site-packages/fv_harness/tasks")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "my_task.yaml").write_text(OWN_TASK.format(tasks=tasks))
    command = [
        "--tasks",
        "fv_sample_open_mc,my_task",
        "--include_path",
        "mine",
        "--model",
        "dummy",
        "--output_path",
        "out",
    ]
    run(python, "-m", "lm_eval", *command, cwd=tmp_path)
    (results,) = (tmp_path / "out").rglob("results*.json")
    assert set(json.loads(results.read_text())["results"]) == {"fv_sample_open_mc", "my_task"}
    assert (tasks.parent / "hub_cards" / "fever_score" / "fever_rules.py").read_text().startswith('"""')
    run(python, "-m", "pip", "uninstall", "--yes", "fv_harness")
    assert run(python, "-c", "pass", cwd=tmp_path).stderr == ""


@pytest.mark.parametrize(("setting", "found"), [("", True), ("1", False)])
def test_the_hook_can_be_switched_off(setting, found):
    paths = run(BIN / "python", "-c", LIST_TASKS, env={"FV_NO_HOOK": setting}).stdout
    assert "mine" in paths
    assert (str(ROOT / "tasks") in paths) == found


def test_a_mistake_under_lm_eval_ends_in_one_line():
    command = ["--tasks", "fv_sample", "--model", "dummy", "--metadata", '{"fv_sentence": 3}']
    result = run(BIN / "lm_eval", *command, check=False)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert result.stderr.splitlines()[-1].startswith("fv_harness: Unknown option fv_sentence.")


@pytest.mark.parametrize(
    ("options", "ours_alone"),
    [
        ({"tasks": ["fv_sample,hover"]}, True),
        ({"tasks": ["fv_sample", "arc_easy"]}, False),
        ({"tasks": ["hover_*"]}, False),
        ({"tasks": ["fv_sample"], "include_path": "mine"}, False),
    ],
)
def test_lm_evals_own_tasks_are_indexed_only_if_the_command_may_name_one(options, ours_alone):
    with mock.patch("lm_eval.tasks.manager.TaskIndex.build", return_value={}) as build, suppress(ValueError):
        EvaluatorConfig(**options).process_tasks()
    assert (build.call_args.args[0] == [ROOT / "tasks"]) == ours_alone
