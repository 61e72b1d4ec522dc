import gc
import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.hub import running_hub
from tests.support.processes import ROOT, environment_without, run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, which the commands that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

REAL_DATA = Path(os.environ.get("FV_TEST_DATA") or ROOT.parent / "shared" / "data")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not os.environ.get("FV_TEST_DEVICE"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device; FV_TEST_DEVICE=cpu rehearses it without one")


@pytest.fixture(scope="session")
def device():
    """Where the tests marked `gpu` run."""
    return os.environ.get("FV_TEST_DEVICE") or "cuda"


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    """Tests build in a cache of their own and read the real subsets where those exist."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FV_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("FV_DATA_DIR", str(REAL_DATA if REAL_DATA.is_dir() else tmp_path_factory.mktemp("no_data")))
        patch.setenv("HF_UPDATE_DOWNLOAD_COUNTS", "0")
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        yield


@pytest.fixture(scope="session", autouse=True)
def no_description_of_the_machine():
    """It takes lm-eval two seconds a run. A command in a process of its own still makes one."""
    with pytest.MonkeyPatch.context() as patch:
        if "torch" in sys.modules:
            patch.setattr("torch.utils.collect_env.get_pretty_env_info", lambda: "")
        yield


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="module", autouse=True)
def only_new_objects_are_collected():
    """Training collects garbage after each stage, and going through all that is imported takes half a second."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the development subsets: set FV_TEST_DATA")
    return REAL_DATA


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """A Python with every dependency but not fv_harness. Run it outside the checkout."""
    folder = tmp_path_factory.mktemp("bare")
    python = environment_without(folder, "fv_harness")
    assert "ModuleNotFoundError" in run(python, "-c", "import fv_harness", cwd=folder, check=False).stderr
    return python


@pytest.fixture
def hub(tmp_path_factory):
    with running_hub(tmp_path_factory.mktemp("hub")) as server:
        yield server


@pytest.fixture
def data_dir(tmp_path, monkeypatch):
    """An empty FV_DATA_DIR, with an empty cache."""
    (tmp_path / "data").mkdir()
    monkeypatch.setenv("FV_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("FV_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "data"
