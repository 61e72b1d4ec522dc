"""The engine, on stages that take no time."""

import itertools
import os
import shutil
import signal
import sys
from dataclasses import dataclass

import pytest

from fv_harness.errors import FvError
from fv_harness.training.basis import AUTO, Content, differences
from fv_harness.training.engine import Training
from fv_harness.training.stage import Stage

PARTS = ("model.safetensors", "config.json")


def training(folder, word, ran=None):
    """Writes the word into a file, and copies it from there into the two files of a model."""

    def write(stage, target):
        if ran is not None:
            ran.append(stage.name)
        for path in [target / part for part in PARTS] if stage.inputs else [target]:
            path.write_text(stage.inputs[0].output.read_text() if stage.inputs else word.strip())

    data = Stage("data", write, [], folder / "data.txt", lambda: {"word": word}, folder=folder)
    model = Stage("model", write, [data], folder / "model", holds_weights=True, distributed=True, folder=folder)
    return Training(folder, [data, model], model.output, lambda _due: iter(()))


def words(folder):
    return [(folder / "model" / part).read_text() for part in PARTS]


def test_only_overwrite_replaces_a_model_and_only_if_it_would_differ(tmp_path):
    training(tmp_path, "old").execute()
    for refused in (training(tmp_path, "new").execute, lambda: list(training(tmp_path, "new").rehearse())):
        with pytest.raises(FvError, match=r"model is finished.*word was old and is new.*output=DIR.*--overwrite"):
            refused()
    assert (tmp_path / "data.txt").read_text() == "old"
    assert "replaces the one" in list(training(tmp_path, "new").rehearse(overwrite=True))[-1]
    ran = []
    for word in ("old", "old ", "new", "new"):
        training(tmp_path, word, ran).execute(overwrite=True)
    assert (ran, words(tmp_path)) == (["data", "data", "model"], ["new", "new"])


def test_a_deleted_file_is_made_again_and_protects_the_model_if_it_comes_out_otherwise(tmp_path):
    training(tmp_path, "old").execute()
    (tmp_path / "data.txt").unlink()
    training(tmp_path, "old", ran := []).execute()
    assert ran == ["data"]
    (tmp_path / "data.txt").unlink()
    unsteady = training(tmp_path, "old")
    unsteady.stages[0].work = lambda _stage, target: target.write_text("other") and None
    with pytest.raises(FvError, match=r"data.txt has changed"):
        unsteady.execute()
    assert words(tmp_path) == ["old", "old"]


def killed_at(step, work):
    """Does the work in another process, which is killed before its file operation `step`. Says if it got that far."""
    if not (child := os.fork()):
        steps = itertools.count()

        def kill(event, _arguments):
            if event in ("open", "os.rename", "os.remove", "os.rmdir", "os.mkdir") and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(kill)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_moment_of_an_overwrite_leaves_a_whole_model_that_its_report_speaks_for(tmp_path):
    training(tmp_path / "start", "old").execute()
    outcomes = set()
    for step in itertools.count():
        folder = shutil.copytree(tmp_path / "start", tmp_path / str(step))
        if not killed_at(step, lambda folder=folder: training(folder, "new").execute(overwrite=True)):
            break
        list(training(folder, "new").rehearse(overwrite=True))
        (word,) = set(words(folder))
        outcomes.add(word)
        training(folder, word, ran := []).execute(overwrite=True)
        assert "model" not in ran
        training(folder, "new").execute(overwrite=True)
        assert words(folder) == ["new", "new"]
        assert not list(folder.glob(".model*"))
    assert outcomes == {"old", "new"}


@dataclass
class Section:
    rate: float = 1.0
    newer: bool = False


@pytest.mark.parametrize(
    ("recorded", "now", "found"),
    [
        ({"rate": 1}, Section(), []),
        ({"rate": 1, "removed": 2}, Section(newer=True), ["a.newer was false and is true"]),
        ({"x": 1, "y": 2}, {"x": AUTO}, ["a.y was 2 and is null"]),
        ({"name": "here", "sha256": "1"}, Content("moved", "1"), []),
        ({"name": "gone", "sha256": "1"}, Content("gone", None), []),
        ({"name": "here", "sha256": "1"}, Content("here", "2"), ["here has changed (a)"]),
        ({"name": "here", "sha256": "1"}, Content("org/model", None), ["a was here and is org/model"]),
    ],
)
def test_differences_are_named(recorded, now, found):
    assert list(differences({"a": recorded}, {"a": now})) == found
