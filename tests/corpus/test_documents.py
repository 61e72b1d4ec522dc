import numpy as np
import pytest

from fv_harness._util.files import sha256
from fv_harness.corpus.content import LONGEST_DOCUMENT, read_page
from fv_harness.corpus.documents import Documents, index_documents
from fv_harness.corpus.sentences import split_sentences
from fv_harness.corpus.store import Corpus
from tests.support.files import fv, fv_error, write_jsonl

SENTENCES = ["Dr. Ames lives in St. Ives.", "She was born in 1984."]


def indexed(capsys, documents, *flags):
    fv(capsys, "index", documents, "--out", documents.parent / "corpus", *flags)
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
        [{"text": text, "label": "SUPPORTS"} for text in SENTENCES],
        str(np.array([{"evidence": text, "votes": ["SUPPORTS"]} for text in SENTENCES])),
        f'["{SENTENCES[0]}", "{SENTENCES[1]}"]',
    ],
)
def test_text_and_lists_give_the_same_sentences(value):
    assert read_page("", "", value).lines == tuple(enumerate(SENTENCES))


def test_a_table_names_its_pages_by_id_or_title_or_number(tmp_path, capsys):
    rows = [{"id": 7.0, "title": "A", "text": SENTENCES}, *[{"title": "B", "text": "One."}] * 2, {"text": "Two."}]
    assert indexed(capsys, write_jsonl(tmp_path / "a.jsonl", rows)) == {
        "7": ("A", SENTENCES),
        "B": ("B", ["One."]),
        "B#3": ("B", ["One."]),
        "#4": ("", ["Two."]),
    }


def test_a_folder_gives_a_page_for_each_text_file(tmp_path, capsys, caplog):
    (tmp_path / "notes" / "old").mkdir(parents=True)
    for name in ("old/Dr_Ames.TXT", "photo.png", ".hidden.txt"):
        (tmp_path / "notes" / name).write_text(" ".join(SENTENCES))
    assert indexed(capsys, tmp_path / "notes") == {"old/Dr_Ames.TXT": ("Dr Ames", SENTENCES)}
    assert ".hidden.txt (hidden), photo.png (unknown kind)" in caplog.text


def test_linked_folders_are_read_once_and_loops_are_named(tmp_path, capsys, caplog):
    for name in ("notes/own", "elsewhere"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "a.txt").write_text("One.")
    links = {"notes/far": "elsewhere", "notes/again": "notes/own", "notes/up": ".", "elsewhere/back": "notes"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert indexed(capsys, tmp_path / "notes").keys() == {"own/a.txt", "far/a.txt"}
    assert "Left out 3 files or folders" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "pages"),
    [
        ("Owl.md", "text\n\nOne.", {"Owl.md": ("Owl", ["text", "One."])}),
        ("Owl.txt", "Abstract\n\nOwls hunt.", {"Owl.txt": ("Owl", ["Abstract", "Owls hunt."])}),
        ("table.txt", "Title\tText\nOwl\tOne.", {"Owl": ("Owl", ["One."])}),
    ],
)
def test_a_text_file_is_one_page_unless_it_is_a_table(tmp_path, capsys, name, content, pages):
    (tmp_path / name).write_text(content)
    assert indexed(capsys, tmp_path / name) == pages


def test_the_chosen_columns_are_part_of_the_documents_identity(tmp_path, capsys):
    path = write_jsonl(tmp_path / "a.jsonl", [{"meta": {"name": "Owl"}, "doc": "One.", "text": "Two."}])
    assert indexed(capsys, path, "--columns", "text=doc,title=meta.name") == {"Owl": ("Owl", ["One."])}
    assert "other documents" in fv_error(capsys, "index", path, "--out", tmp_path / "corpus")
    assert Documents(path).source == sha256(path)


def test_a_utf16_file_in_a_folder_is_named(tmp_path, capsys):
    (tmp_path / "a.txt").write_text("One.", encoding="utf-16")
    assert "a.txt looks like UTF-16" in fv_error(capsys, "index", tmp_path, "--out", tmp_path / "corpus")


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


def test_a_resumed_build_splits_only_the_documents_that_are_left(tmp_path, monkeypatch):
    rows = [{"text": text} for text in ("Owls hunt. They hoot.", " ", [""], "Oaks grow.", "Bees hum.")]
    path, split = write_jsonl(tmp_path / "a.jsonl", rows), []

    def interrupted_once(text):
        split.append(text)
        if len(split) == 2:
            raise KeyboardInterrupt
        return split_sentences(text)

    monkeypatch.setattr("fv_harness.corpus.content.split_sentences", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        index_documents(path, tmp_path / "resumed")
    resumed = index_documents(path, tmp_path / "resumed")
    assert split[2:] == ["Oaks grow.", "Bees hum."]
    assert resumed.fingerprint == index_documents(path, tmp_path / "whole").fingerprint


def test_another_corpus_is_not_overwritten(tmp_path, capsys):
    before = indexed(capsys, write_jsonl(tmp_path / "a.jsonl", [{"text": "One."}]))
    other = write_jsonl(tmp_path / "b.jsonl", [{"text": "Two."}])
    assert "other documents" in fv_error(capsys, "index", other, "--out", tmp_path / "corpus")
    assert indexed(capsys, tmp_path / "a.jsonl") == before
