import json
import os
import tarfile

import pytest

from tests.conftest import REAL_DATA


def unpack(commit, tmp_path_factory):
    path = REAL_DATA.parent / "released" / f"{commit}.tar.gz"
    if not path.is_file():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs released/ beside FV_TEST_DATA")
    folder = tmp_path_factory.mktemp(commit)
    with tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A folder of what the first release stored."""
    return unpack("3726ad3", tmp_path_factory)


@pytest.fixture(scope="module")
def expected(stored):
    return json.loads((stored / "expected.json").read_text())


@pytest.fixture(scope="module")
def stored_2c79a60(tmp_path_factory):
    """The same for the second release. Its files name each other from its top folder, so tests work there."""
    folder = unpack("2c79a60", tmp_path_factory)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("FV_CACHE_DIR", "cache")
        yield folder
