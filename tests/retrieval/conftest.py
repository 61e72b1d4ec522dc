import sys

import pytest

from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import Page

PAGES = [
    Page("Barn owl", "Barn owl", ((0, "It is a bird."), (2, "It hunts mice at night."), (3, "It hunts alone."))),
    Page("Fargo_-LRB-film-RRB-", "Fargo (film)", ((0, "Fargo is a film."), (1, "Nobody hunts mice in it."))),
    Page("Zoe\u0308", "Zo\u00eb", ((0, "Zo\u00eb is a name."),)),
    Page("Apollo 11", "Apollo 11", ((0, "It reached the Moon."),)),
    Page("4983", "Mice", ((0, "Mice eat seeds."),)),
]


@pytest.fixture(scope="session")
def owls(tmp_path_factory):
    return build_corpus(PAGES, tmp_path_factory.mktemp("owls") / "corpus", source="owls")


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Writes `mine.py` in the current folder, which is not on the path."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    yield (tmp_path / "mine.py").write_text
    sys.modules.pop("mine", None)
