import json
import shutil

import pytest

from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import Page
from fv_harness.corpus.store import Corpus
from tests.support.tiny_mrr_fv import CLAIMS, PAGES, save_tiny_parts


@pytest.fixture(scope="session")
def parts(tmp_path_factory):
    return save_tiny_parts(tmp_path_factory.mktemp("parts"))


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    pages = [Page(title, title, tuple(enumerate(texts))) for title, texts in PAGES.items()]
    return build_corpus(pages, tmp_path_factory.mktemp("corpus") / "corpus", source="tiny")


@pytest.fixture(scope="session")
def claims_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("claims") / "claims.jsonl"
    rows = [
        {"id": number, "claim": text, "label": label, "evidence": [[[0, 0, *ref] for ref in refs]]}
        for number, (text, label, refs) in enumerate(CLAIMS)
    ]
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.fixture
def own_corpus(corpus, tmp_path):
    return Corpus(shutil.copytree(corpus.path, tmp_path / "corpus", ignore=shutil.ignore_patterns("tries")))
