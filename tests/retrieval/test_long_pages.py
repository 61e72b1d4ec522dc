import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import POSTING_ENDS, POSTINGS, Page
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.retrieval.search import retrieve

FACTS = {
    ("Report 1", 402): "The bridge at Ashby was designed by Orla Venn.",
    ("Report 3", 598): "Orla Venn grew up in Quillon.",
}


def report(name, length=300):
    """Its odd lines are blank."""
    lines = range(0, 2 * length, 2)
    return Page(name, name, tuple((n, FACTS.get((name, n), f"The board met on day {n} of the year.")) for n in lines))


PAGES = [
    *(report(f"Report {n}") for n in range(4)),
    Page("Short", "Short", ((0, "Ashby has a market."),)),
    Page("Odd", "Odd", tuple((n, f'It prints ["a"], ["{n}"], [') for n in range(22))),
]
CLAIM = "The designer of the bridge at Ashby grew up by the sea."


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return build_corpus(PAGES, tmp_path_factory.mktemp("long") / "corpus", source="s")


@given(st.sampled_from(range(len(PAGES))), st.integers(0, 300) | st.integers(297, 299), st.integers(1, 4))
def test_a_passage_is_a_slice_of_its_page(corpus, number, start, size):
    page = PAGES[number]
    start %= len(page.lines)
    assert corpus.passage(number, start, start + size) == Page(page.id, page.title, page.lines[start : start + size])


@pytest.mark.parametrize("multi_hop", [False, True])
def test_sentences_deep_in_long_pages_are_found_under_their_own_numbers(corpus, multi_hop):
    found = retrieve(corpus, CLAIM, 3, multi_hop=multi_hop)
    assert FACTS.items() <= {each.ref: each.text for each in found.sentences}.items()
    assert len(set(found.pages)) == len(found.pages)


def test_a_hop_reaches_a_passage_that_shares_no_word_with_the_claim(corpus):
    claim = "Who designed a bridge at Ashby?"
    assert ("Report 3", 598) not in [each.ref for each in retrieve(corpus, claim, 200).sentences]
    assert ("Report 3", 598) in [each.ref for each in retrieve(corpus, claim, 10, multi_hop=True).sentences]


@pytest.mark.parametrize("multi_hop", [False, True])
def test_one_long_page_fills_a_large_limit(tmp_path, multi_hop):
    corpus = build_corpus(PAGES[:1], tmp_path / "corpus", source="s")
    assert len(set(retrieve(corpus, "The board met.", 200, multi_hop=multi_hop).sentences)) == 200


def test_a_search_reads_no_more_of_pages_that_are_ten_times_as_long(corpus, tmp_path, monkeypatch):
    longer = build_corpus([report(f"Report {n}", 3000) for n in range(4)] + PAGES[4:], tmp_path / "corpus", source="s")
    read, terms = [], Corpus.terms
    monkeypatch.setattr(Corpus, "terms", lambda self, text: read.append(self) or terms(self, text))
    monkeypatch.setattr("fv_harness.corpus.store.make_postings", None)
    for each in (corpus, longer):
        retrieve(each, CLAIM, 10, multi_hop=True)
    assert 0 < read.count(longer) < 1.2 * read.count(corpus) < 400


def test_a_corpus_stored_without_postings_gives_the_same_results(corpus, tmp_path):
    older = Corpus(shutil.copytree(corpus.path, tmp_path / "corpus", ignore=shutil.ignore_patterns("posting*")))
    assert retrieve(older, CLAIM, 10, multi_hop=True) == retrieve(corpus, CLAIM, 10, multi_hop=True)


@pytest.mark.parametrize("begun_without_postings", [False, True])
def test_a_resumed_build_has_each_pages_own_postings(corpus, tmp_path, begun_without_postings):
    def interrupted():
        yield from PAGES[:2]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build_corpus(interrupted(), tmp_path / "corpus", source="s")
    for path in (tmp_path / ".corpus.partial" / name for name in (POSTINGS, POSTING_ENDS)):
        path.write_bytes(b"" if begun_without_postings else path.read_bytes() + b"past the checkpoint")
    resumed = build_corpus(PAGES, tmp_path / "corpus", source="s")
    assert all(resumed.postings(n).tolist() == corpus.postings(n).tolist() for n in range(len(PAGES)))


@pytest.mark.parametrize("name", [POSTINGS, POSTING_ENDS])
def test_postings_that_were_cut_off_are_damage(corpus, tmp_path, name):
    path = shutil.copytree(corpus.path, tmp_path / "corpus") / name
    path.write_bytes(path.read_bytes()[:-16])
    with pytest.raises(FvError, match="damaged"):
        Corpus(path.parent)


@settings(max_examples=25, deadline=None)
@given(
    st.lists(st.sampled_from(["Ashby", "Report 1", "Odd", "the", "board", "\ud800", "7", "?", "\u732b"])), st.booleans()
)
def test_any_claim_gets_distinct_sentences_of_the_corpus(corpus, words, multi_hop):
    found = retrieve(corpus, " ".join(words), 30, multi_hop=multi_hop).sentences
    assert len(set(found)) == len(found)
    assert [corpus.sentence(each.ref) for each in found] == found
