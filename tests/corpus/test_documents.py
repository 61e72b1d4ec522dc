import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fv_harness.corpus.documents import LONGEST_DOCUMENT, read_sentences, split_sentences
from fv_harness.corpus.store import Corpus
from tests.support.files import fv, fv_error, write_jsonl

SENTENCES = ["Dr. Ames lives in St. Ives.", "She was born in 1984."]


def indexed(capsys, documents):
    fv(capsys, "index", documents, "--out", documents.parent / "corpus")
    return {
        page.id: (page.title, [text for _, text in page.lines]) for page in Corpus(documents.parent / "corpus").pages()
    }


@pytest.mark.parametrize(
    "value",
    [
        SENTENCES,
        " ".join(SENTENCES),
        "Dr. Ames lives\nin St. Ives.\n\n" + SENTENCES[1],
        str(SENTENCES),
        str(np.array(SENTENCES)),
        f'["{SENTENCES[0]}", "{SENTENCES[1]}"]',
    ],
)
def test_text_and_lists_give_the_same_sentences(value):
    assert read_sentences(value) == tuple(enumerate(SENTENCES))


@given(
    st.lists(
        st.sampled_from([*SENTENCES, "...", "(a)", "1.", '"Hi!"', "∯ȸ♨", "\n", "x" * 900, "word " * 300]), max_size=12
    )
)
def test_splitting_loses_no_text(parts):
    text = " ".join(parts)
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())


def test_a_long_paragraph_is_cut_only_between_sentences():
    assert split_sentences(" ".join(SENTENCES * 150)) == SENTENCES * 150


def test_a_table_names_its_pages_by_id_or_title_or_number(tmp_path, capsys):
    rows = [{"id": 7, "title": "A", "text": SENTENCES}, *[{"title": "B", "text": "One."}] * 2, {"text": "Two."}]
    assert indexed(capsys, write_jsonl(tmp_path / "a.jsonl", rows)) == {
        "7": ("A", SENTENCES),
        "B": ("B", ["One."]),
        "B#3": ("B", ["One."]),
        "#4": ("", ["Two."]),
    }


def test_a_folder_gives_a_page_for_each_text_file(tmp_path, capsys, caplog):
    (tmp_path / "notes" / "old").mkdir(parents=True)
    for name in ("old/Dr_Ames.TXT", "scan.pdf", ".hidden.txt"):
        (tmp_path / "notes" / name).write_text(" ".join(SENTENCES))
    assert indexed(capsys, tmp_path / "notes") == {"old/Dr_Ames.TXT": ("Dr Ames", SENTENCES)}
    assert "Left out 1 files" in caplog.text


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"id": 1, "text": "A."}, {"id": "1", "text": "B."}], "line 2: the id 1 is repeated"),
        ([{"text": [["Page", 0]]}], "line 1: \"['Page', 0]\" is not a sentence"),
        ([{"text": "a" * (LONGEST_DOCUMENT + 1)}], "line 1: the text has over 1,000,000 characters"),
        ([{"text": " "}], "hold no text"),
    ],
)
def test_bad_documents_leave_no_corpus(tmp_path, capsys, rows, cause):
    assert cause in fv_error(capsys, "index", write_jsonl(tmp_path / "a.jsonl", rows), "--out", tmp_path / "corpus")
    assert not (tmp_path / "corpus").exists()


def test_another_corpus_is_not_overwritten(tmp_path, capsys):
    before = indexed(capsys, write_jsonl(tmp_path / "a.jsonl", [{"text": "One."}]))
    other = write_jsonl(tmp_path / "b.jsonl", [{"text": "Two."}])
    assert "other documents" in fv_error(capsys, "index", other, "--out", tmp_path / "corpus")
    assert indexed(capsys, tmp_path / "a.jsonl") == before
