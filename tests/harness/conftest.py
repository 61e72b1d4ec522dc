import pytest


@pytest.fixture
def counted(tmp_path, monkeypatch):
    """For the verifier in `tests.support.counting`, with an empty cache."""
    monkeypatch.setenv("ASKED", str(tmp_path / "asked"))
    monkeypatch.setenv("FV_CACHE_DIR", str(tmp_path / "cache"))
