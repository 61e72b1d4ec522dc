import itertools
import os
import shutil
from pathlib import Path

import pytest

from fv_harness._util.files import atomic_folder, printable, recover_folder
from fv_harness.errors import FvError


def save(path, version):
    with atomic_folder(path) as folder:
        for name in "ab":
            (folder / name).write_text(version)


def held(path):
    return "".join(file.read_text() for file in sorted(path.iterdir()))


def stop_at(step, how, monkeypatch):
    """Calls `how` before the `step`th rename or deletion."""
    steps = itertools.count()

    def stopping(function):
        def call(*args, **kwargs):
            if next(steps) == step:
                how()
            return function(*args, **kwargs)

        return call

    monkeypatch.setattr(Path, "rename", stopping(Path.rename))
    monkeypatch.setattr(shutil, "rmtree", stopping(shutil.rmtree))
    monkeypatch.setattr(os, "unlink", stopping(os.unlink))


def test_a_kill_at_any_step_leaves_a_whole_folder(tmp_path, monkeypatch):
    found = []
    for step in range(11):
        save(path := tmp_path / str(step) / "model", "1")
        if not (child := os.fork()):
            try:
                stop_at(step, lambda: os._exit(0), monkeypatch)
                save(path, "2")
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        recover_folder(path)
        found.append(held(path))
        save(path, "3")
        assert [each.name for each in path.parent.iterdir()] == ["model"]
    assert found == ["11"] * 3 + ["22"] * 8


def test_a_block_that_fails_leaves_the_old_folder(tmp_path):
    save(tmp_path / "model", "1")
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "model"):
        raise KeyboardInterrupt
    assert held(tmp_path / "model") == "11"
    assert [each.name for each in tmp_path.iterdir()] == ["model"]


def test_a_file_is_not_replaced_by_a_folder(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(FvError, match="is a file"):
        save(tmp_path / "notes", "1")
    assert (tmp_path / "notes").read_text() == "mine"


def test_terminal_codes_are_shown_as_text():
    assert printable("Owl\x1b[2J\x9b\r\u202e é\t\r\n") == "Owl\\x1b[2J\\x9b\\r\\u202e é\t\r\n"
