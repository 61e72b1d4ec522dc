import hashlib

import pytest

from fv_harness.claims import Claim
from fv_harness.errors import FvError
from fv_harness.retrieval.retriever import open_retriever

CLAIM = Claim(7, "The owl hunts mice at night.")
FARGO = "Fargo_-LRB-film-RRB-"


@pytest.fixture
def open_run(owls, tmp_path):
    def open_run(text, claims=(CLAIM,)):
        (tmp_path / "run.txt").write_bytes(text.encode())
        return open_retriever(f"trec:{tmp_path / 'run.txt'}", owls, claims)

    return open_run


@pytest.mark.parametrize(
    "text",
    [
        f"7 Q0 {FARGO} 1 9.5 mine\n7 Q0 Barn owl 2 3 mine\n",
        f"7\tQ0\tBarn owl\t1\t-3e-1\tmy run\n7\tQ0\t{FARGO}\t0\t-1e-1\tmy run",
        "7 Q0 Barn_owl 0 0.2 beir\n8 Q0 Zoe 0 1 beir\n7 Q0 Fargo_(film) 0 0.9 beir\n",
        "\ufeff7  0  Fargo (film)  1  0  x \r\n\r\n7  0  Barn owl  2  0  x\r\n7  0  Fargo_(film)  3  0  x\r\n",
        f"qid Q0 docno rank score tag\n7 Q0 {FARGO} 1.0 2 x\n7 Q0 Barn_owl 2.0 1 x\n",
        f'"7" "Q0" "{FARGO}" "1" "2" "x"\n7 Q0 "Barn\u00a0owl" 2 1 x\n',
    ],
    ids=["spaces", "tabs, out of order", "scores alone", "from Windows, a page twice", "a header", "quoted"],
)
def test_sentences_follow_the_files_order_of_pages(open_run, text):
    retriever = open_run(text)
    wanted = [(FARGO, 1), (FARGO, 0), ("Barn owl", 2), ("Barn owl", 3)]
    assert [sentence.ref for sentence in retriever.find(CLAIM, 4)] == wanted
    digest = hashlib.sha256(text.encode()).hexdigest()
    assert retriever.provenance == {"retriever": "trec:run.txt", "retriever_sha256": digest}


@pytest.mark.parametrize(("written", "page"), [("Zo\u00eb", "Zoe\u0308"), ("Apollo 11",) * 2, ("4983",) * 2])
def test_a_page_keeps_the_corpuss_spelling(open_run, written, page):
    assert open_run(f"7 Q0 {written} 1 1 x").find(CLAIM, 1)[0].ref.page == page


def test_claims_of_one_text_keep_their_own_rankings(open_run):
    claims = [CLAIM, Claim("b", CLAIM.text)]
    retriever = open_run("7 Q0 4983 1 1 x\nb Q0 Apollo_11 1 1 x", claims)
    assert [retriever.find(claim, 5)[0].ref.page for claim in claims] == ["4983", "Apollo 11"]


def test_the_best_pages_are_kept_wherever_they_stand_in_a_long_ranking(open_run):
    lines = [f"7 Q0 Barn_owl {rank} 0 x" for rank in range(2, 500)]
    lines.insert(250, "7 Q0 4983 1 0 x")
    assert open_run("\n".join(lines)).find(CLAIM, 1)[0].ref.page == "4983"


def test_gaps_are_counted_and_said(open_run, caplog):
    claims = [CLAIM, Claim(8, "Owls."), Claim(9, "Owls.")]
    retriever = open_run("7 Q0 Nowhere 1 1 x\n7 Q0 4983 2 5 x", claims)
    assert [len(retriever.find(claim, 1)) for claim in claims] == [1, 0, 0]
    counts = {"retriever_missing_claims": 2, "retriever_unknown_pages": 1, "retriever_rising_scores": 1}
    assert counts.items() < retriever.provenance.items()
    assert "2 of 3 claims have no ranking" in caplog.text
    assert "1 of 2 best-ranked pages are not in the corpus" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("7 Q0 doc1 1 1 x\n7 Q0 doc2 2 1 x", "none of its 2 .*'doc1'.*like 'Barn owl'"),
        ("q7 Q0 4983 1 1 x", "none of its 1 claim ids, such as 'q7'.*such as '7'"),
        ("7 0 4983 1", "line 1.*qrels"),
        ("7 0 Apollo 11 1", "line 1.*qrels"),
        ("query-id\tcorpus-id\tscore\n7\t4983\t1", "line 1.*qrels"),
        ("7 Q0 4983 1 1 x\n7 Q0 4983 2 nan x", "line 2"),
    ],
)
def test_a_file_that_cannot_serve_is_refused(open_run, text, message):
    with pytest.raises(FvError, match=message):
        open_run(text)
