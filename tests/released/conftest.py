import json
import os
import tarfile

import pytest

from tests.conftest import REAL_DATA

ARCHIVE = REAL_DATA.parent / "released" / "3726ad3.tar.gz"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A folder of what the first release stored."""
    if not ARCHIVE.is_file():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs released/ beside FV_TEST_DATA")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def expected(stored):
    return json.loads((stored / "expected.json").read_text())
