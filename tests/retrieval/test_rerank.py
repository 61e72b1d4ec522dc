import hashlib
import json

import pytest
import torch
from transformers import AutoModelForSequenceClassification

from fv_harness.cli import main
from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import Page
from fv_harness.errors import FvError
from fv_harness.models.cross_encoder import Reranker
from fv_harness.models.weights import RERANKER, weights_id
from fv_harness.retrieval.retriever import open_retriever
from fv_harness.retrieval.search import RETRIEVAL_VERSION
from tests.support.tiny_encoders import save_tiny_embedder, save_untrained

CLAIM = "The owl hunts mice."


@torch.no_grad()
def change_head(folder, *, times=1, plus=0):
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    model.classifier.weight *= times
    model.classifier.bias += plus
    model.save_pretrained(folder)


@pytest.fixture
def folder(tmp_path, data_dir):
    return save_untrained(tmp_path / "reranker", ["score"])


def test_a_model_trained_again_at_one_path_is_not_answered_from_the_cache(owls, folder):
    first = open_retriever(f"bm25+rerank:{folder}", owls, dtype="float32")
    before = first(CLAIM, 20)
    change_head(folder, times=-1)
    second = open_retriever(f"bm25+rerank:{folder}", owls, dtype="float32")
    assert second(CLAIM, 20) == before[::-1] != before
    assert second.provenance["retriever_weights"] != first.provenance["retriever_weights"]
    assert second.sources == [folder]


@pytest.mark.parametrize("body", ["corpus.retriever(NAME)", "lambda *asked: corpus.retriever(NAME)(*asked)"])
def test_a_model_that_the_users_retriever_builds_on_is_recorded(owls, folder, write_module, body):
    write_module(f"NAME = {f'bm25+rerank:{folder}'!r}\nmake = lambda corpus: {body}\n")
    retriever = open_retriever("python:mine:make", owls, dtype="float32")
    assert retriever(CLAIM, 2) == retriever(CLAIM, 2)
    assert retriever.provenance["retriever_weights"] == {"bm25+rerank:reranker reranker": weights_id(folder)}
    assert (retriever.provenance["retriever_precision"], retriever.sources) == ("float32", [folder])


def test_large_logits_do_not_tie(owls, folder):
    before = open_retriever(f"bm25+rerank:{folder}", owls, dtype="float32")(CLAIM, 20)
    change_head(folder, plus=20)
    assert open_retriever(f"bm25+rerank:{folder}", owls, dtype="float32")(CLAIM, 20) == before
    assert before != open_retriever("bm25", owls)(CLAIM, 20)


def test_each_precision_has_its_own_cache(owls, folder, monkeypatch):
    found = open_retriever(f"bm25+rerank:{folder}", owls, dtype="float32")(CLAIM, 3)
    monkeypatch.setattr(Reranker, "scores", lambda *_: pytest.fail("asked"))
    assert open_retriever(f"bm25+rerank:{folder}", owls, dtype="float32")(CLAIM, 3) == found
    with pytest.raises(pytest.fail.Exception, match="asked"):
        open_retriever(f"bm25+rerank:{folder}", owls, dtype="bfloat16")(CLAIM, 3)


@pytest.mark.parametrize("name", ["bm25", f"bm25+rerank:{RERANKER}"])
def test_caches_that_are_still_right_keep_their_names(owls, data_dir, name):
    open_retriever(name, owls, dtype="float32")(CLAIM, 3)
    key = hashlib.sha256(json.dumps([owls.fingerprint, RETRIEVAL_VERSION, name, []]).encode()).hexdigest()[:16]
    assert [file.name for file in data_dir.parent.glob("cache/retrieval/*")] == [f"{key}-v1.sqlite"]


def test_a_model_without_a_trained_head_is_refused(owls, tmp_path):
    with pytest.raises(FvError, match="Name a trained classifier or reranker"):
        open_retriever(f"bm25+rerank:{save_tiny_embedder(tmp_path)}", owls)


def test_fv_search_shows_terminal_codes_as_text(tmp_path, capsys):
    build_corpus([Page("Owl\x1b[2J", "Owl", ((0, "Owls \x1b[31mhunt."),))], tmp_path / "corpus", source="owls")
    assert main(["search", "owls", "--corpus", str(tmp_path / "corpus")]) == 0
    assert capsys.readouterr().out == "[Owl\\x1b[2J, 0] Owls \\x1b[31mhunt.\n"
