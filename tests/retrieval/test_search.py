import pytest

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.errors import FvError
from fv_harness.retrieval import retriever as retriever_module
from fv_harness.retrieval.retriever import open_retriever
from fv_harness.retrieval.search import retrieve
from scripts.measure.retrieval import measure

CLAIM = "The lander on Titan was paid for in France."


@pytest.fixture
def corpus(data_dir):
    return BENCHMARKS["sample"].corpus()


def test_multi_hop_reaches_a_page_that_shares_no_word_with_the_claim(corpus):
    claim = "Where does Baikal drain?"
    assert "Angara" not in retrieve(corpus, claim, 5).pages
    assert {"Angara", "Yenisey"} <= set(retrieve(corpus, claim, 5, multi_hop=True).pages)


@pytest.mark.parametrize("claim", ["", "the of", "zzzz", "?!"])
def test_a_claim_that_matches_nothing_finds_nothing(corpus, claim):
    assert retrieve(corpus, claim, 5, multi_hop=True).sentences == []


def test_a_second_retriever_reuses_what_the_first_found(corpus, monkeypatch):
    found = open_retriever("multihop", corpus)(CLAIM, 4)
    assert len(found) == 4
    monkeypatch.setattr(retriever_module, "retrieve", None)
    assert open_retriever("MultiHop", corpus)(CLAIM, 4) == found
    for name, limit in [("bm25", 4), ("multihop", 5)]:
        with pytest.raises(FvError, match="not callable"):
            open_retriever(name, corpus)(CLAIM, limit)


def test_the_reranker_reads_meaning_where_bm25_counts_words(corpus):
    claim = "Emperor penguin fathers incubate."
    assert open_retriever("bm25", corpus)(claim, 1)[0].ref == ("Emperor penguin", 0)
    assert open_retriever("bm25+rerank", corpus)("Which emperor penguin parent incubates the egg?", 1)[0].ref.line == 2


FLOORS = {
    "fever": {"fever: evidence recall at 5": 0.941},
    "scifact": {"scifact: abstract recall at 3": 0.804},
    "hover": {
        "hover_2hop: fact F1 of the top 3": 0.658,
        "hover_3hop: fact F1 of the top 3": 0.543,
        "hover_4hop: fact F1 of the top 3": 0.442,
        "hover_3hop: all gold pages in the top 25": 0.95,
        "hover_4hop: all gold pages in the top 25": 0.80,
    },
}


@pytest.mark.parametrize("name", FLOORS)
def test_the_default_retriever_is_as_good_as_sentence_level_bm25s(real_data, name):
    figures = measure(name, BENCHMARKS[name].retriever)
    assert {key: figures[key] for key, floor in FLOORS[name].items() if figures[key] < floor} == {}
