import os

import pytest
from sentence_transformers import SentenceTransformer

from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import Page
from fv_harness.errors import FvError
from fv_harness.retrieval import embeddings, hybrid
from fv_harness.retrieval.retriever import open_retriever
from tests.retrieval.conftest import PAGES
from tests.support.tiny_encoders import save_tiny_embedder, save_untrained

LONG = Page("Ledger", "Ledger", (*((n, f"Entry {n} is a payment.") for n in range(60)), (60, "The budget grew.")))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_embedder(tmp_path_factory.mktemp("embedder"))


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setattr(embeddings, "_SHARD", 2)
    return build_corpus([*PAGES, LONG], tmp_path / "corpus", source="owls")


@pytest.fixture
def encoded(monkeypatch):
    """Each text that is embedded, after its prompt."""
    texts, encode = [], SentenceTransformer.encode

    def noting(self, inputs, prompt, **options):
        texts.extend(prompt + text for text in inputs)
        return encode(self, inputs, prompt=prompt, **options)

    monkeypatch.setattr(SentenceTransformer, "encode", noting)
    return texts


def test_hybrid_finds_a_claim_that_shares_no_word_with_its_page(owls):
    claim = "Astronauts made a lunar landing"
    assert open_retriever("bm25", owls)(claim, 1) == []
    assert open_retriever("hybrid", owls)(claim, 1)[0].ref == ("Apollo 11", 0)


def test_all_of_a_long_page_is_embedded_and_an_interrupted_build_goes_on(corpus, model, encoded):
    found = hybrid.Hybrid(corpus, model)("The budget grew.", 3)
    assert found[0].ref == ("Ledger", 60)
    ledger = [text.removeprefix("Ledger. ") for text in encoded if text.startswith("Ledger. ")]
    assert len(ledger) > 1
    assert " ".join(ledger) == " ".join(text for _, text in LONG.lines)
    (shard,) = corpus.path.glob("embeddings/*-v2/2.npz")
    shard.write_bytes(shard.read_bytes()[:99])
    with pytest.raises(FvError, match=r"2\.npz. Delete that file"):
        hybrid.Hybrid(corpus, model)
    shard.unlink()
    encoded.clear()
    assert hybrid.Hybrid(corpus, model)("The budget grew.", 3) == found
    assert [text.partition(".")[0] for text in encoded] == ["Zo\u00eb", "Apollo 11", "The budget grew"]


@pytest.mark.parametrize(
    ("name", "prompts", "expected"),
    [("e5-small-v2", None, ("passage: ", "query: ")), ("own", {"query": "Q ", "passage": "P "}, ("P ", "Q "))],
)
def test_a_models_prompts_are_used_and_get_embeddings_of_their_own(corpus, model, encoded, name, prompts, expected):
    hybrid.Hybrid(corpus, model)
    encoded.clear()
    SentenceTransformer(model, prompts=prompts).save(folder := str(corpus.path.parent / name), create_model_card=False)
    hybrid.Hybrid(corpus, folder)("Owls hunt.", 1)
    assert encoded[0].startswith(f"{expected[0]}Barn owl. It is a bird.")
    assert encoded[-1] == f"{expected[1]}Owls hunt."


def test_each_precision_and_each_training_has_its_own_vectors(corpus, tmp_path):
    def opened(dtype):
        return open_retriever(f"hybrid:{folder}", corpus, dtype=dtype).provenance

    folder = save_tiny_embedder(tmp_path / "model")
    first = opened("float32")
    assert opened("float32") == first
    assert opened("bfloat16") == first | {"retriever_precision": "bfloat16"}
    save_untrained(tmp_path / "model", ["score"])
    assert opened("float32")["retriever_weights"] != first["retriever_weights"]
    assert len(list(corpus.path.glob("embeddings/*"))) == 3


@pytest.mark.parametrize(
    ("made", "asked", "version"),
    [("float32", "float32", "v1"), ("bfloat16", "float32", "v2"), ("bfloat16", "auto", "v1")],
)
def test_vectors_of_version_1_serve_unless_float32_is_asked_for_and_they_are_not(
    corpus, model, made, asked, version, monkeypatch
):
    monkeypatch.setattr("fv_harness.models.devices.has_bfloat16", lambda _: False)
    older = hybrid.Hybrid(corpus, model, made)
    folder = corpus.path / "embeddings" / older.vectors.key
    folder.rename(older.vectors._folder(older.embedder.tensors_hash(), 1))
    assert hybrid.Hybrid(corpus, model, asked).vectors.key.endswith(version)
    recorded = open_retriever(f"hybrid:{model}", corpus, dtype=asked).provenance["retriever_precision"]
    assert recorded == (made if version == "v1" else asked)


def test_a_read_only_corpus_has_its_embeddings_in_the_cache(corpus, model, data_dir, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, *_, **__: path != corpus.path)
    assert hybrid.Hybrid(corpus, model)("Mice eat seeds.", 1)
    assert not (corpus.path / "embeddings").exists()
    assert len(list(data_dir.parent.glob("cache/embeddings/*/*.npz"))) == 3


def test_past_its_limit_hybrid_refuses_before_it_loads_a_model(owls, monkeypatch):
    monkeypatch.setattr(hybrid, "MOST_SENTENCES", 7)
    with pytest.raises(FvError, match=r"up to 7 sentences, and the corpus has 8.*trec:FILE"):
        open_retriever("hybrid:no/such-model", owls)
