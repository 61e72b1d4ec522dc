import pytest


@pytest.fixture(autouse=True)
def fewer_resamples(request, monkeypatch):
    """Resampling is most of a small report's time. Enough are left for p < 0.001."""
    if request.path.name != "test_statistics.py":
        monkeypatch.setattr("fv_harness.report.statistics.RESAMPLES", 1199)
