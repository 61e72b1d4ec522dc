import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fv_harness.claims import SentenceRef
from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import Page, key
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError

PAGES = [
    Page("Owl", "Owl", ((0, "Owls hunt at night."), (3, "They eat mice."))),
    Page("Owl_(film)", "Owl (film)", ((0, "A film about Zo\u00eb."),)),
    Page("Mouse", "Mouse", ((1, "Mice fear cats."),)),
]
BUILDER = """
import os, signal, sys
from pathlib import Path
from fv_harness.corpus import build
from fv_harness.corpus.layout import Page

def pages():
    for number in range(3000):
        build.monotonic = lambda: (number + 1) // 1000 * 100
        if number == int(sys.argv[2]):
            os.kill(os.getpid(), signal.SIGKILL)
        yield Page(f"p{number}", f"Page {number}", ((0, f"word{number} common"),))

build.monotonic = lambda: 0
build._PAGES_A_COMMIT = 1500
print(build.build_corpus(pages(), Path(sys.argv[1]), source="s").fingerprint)
"""


def start_build(folder, killed_at=-1):
    return subprocess.Popen([sys.executable, "-c", BUILDER, folder, str(killed_at)], stdout=subprocess.PIPE, text=True)


def assert_whole(folder):
    corpus = Corpus(folder)
    assert [page.id for page in corpus.pages()] == [f"p{number}" for number in range(3000)]
    assert all([hit.number for hit in corpus.search([f"word{n}"], 5)] == [n] for n in range(0, 3000, 37))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return build_corpus(PAGES, tmp_path_factory.mktemp("store") / "corpus", source="s")


def test_pages_and_sentences_come_back_by_number_id_and_name(corpus):
    assert list(corpus.pages()) == PAGES
    assert [corpus.sentence_at(n) for n in range(4)] == [each for page in PAGES for each in page.sentences]
    assert corpus.sentence(SentenceRef("Owl", 3)).text == "They eat mice."
    assert corpus.sentence(SentenceRef("Owl", 1)) is corpus.page("owl") is None
    assert corpus.named(["owl", "cat"]) == [[0, 1], []]


def test_format_1_is_stored_as_documented(corpus):
    assert (corpus.path / "pages.jsonl").read_text().splitlines()[2] == '["Mouse", "Mouse", [[1, "Mice fear cats."]]]'
    assert key("Zoe\u0308") == hashlib.blake2b("Zo\u00eb".encode(), digest_size=8).digest()
    assert corpus.terms("The hunting of Zoe\u0308's owls") == ["hunt", "zoe", "s", "owl"]


@pytest.mark.parametrize(
    "claim", ["-cats", "NOT cats", 'text:"cats', "(cats^9 AND", "cats~2*", "[cats TO }", "cats\ud800"]
)
def test_query_syntax_is_searched_as_text(corpus, claim):
    assert [hit.number for hit in corpus.search(corpus.terms(claim), 5)] == [2]


@given(st.text())
def test_any_text_can_be_searched(corpus, claim):
    assert {hit.number for hit in corpus.search(corpus.terms(claim), 5)} <= {0, 1, 2}


@pytest.mark.parametrize("record", ["2000", None], ids=["as now", "as the first release left it"])
def test_a_killed_build_is_no_corpus_and_resumes(tmp_path, record):
    folder = tmp_path / "corpus"
    assert start_build(folder, killed_at=2500).wait() == -9
    assert not folder.exists()
    with pytest.raises(FvError, match="no corpus"):
        Corpus(tmp_path / ".corpus.partial")
    checkpoint = json.loads((tmp_path / ".corpus.partial" / "bm25" / "meta.json").read_text())
    assert sum(segment["max_doc"] for segment in checkpoint["segments"]) == 1500
    if record:
        assert (tmp_path / ".corpus.partial" / "checkpoint-v1").read_text() == record
    else:
        (tmp_path / ".corpus.partial" / "checkpoint-v1").unlink()
    assert start_build(folder).communicate() == start_build(tmp_path / "unbroken").communicate()
    assert_whole(folder)


def test_an_interrupted_build_of_any_size_loses_no_page(tmp_path, capsys):
    def interrupted():
        yield from PAGES[:2]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build_corpus(interrupted(), tmp_path / "corpus", source="s")
    not_written_again = [Page("x", "x", ((0, "x"),))] * 2
    corpus = build_corpus([*not_written_again, PAGES[2]], tmp_path / "corpus", source="s")
    assert "Resuming after 2 pages" in capsys.readouterr().err
    assert list(corpus.pages()) == PAGES
    assert sorted(hit.number for hit in corpus.search(["mice"], 5)) == [0, 2]


@pytest.fixture
def public_folder():
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        umask = os.umask(0o022)
        yield Path(name)
        os.umask(umask)


def search_as_another_user(folder):
    """Root may write anywhere, so it becomes nobody once everything is imported."""
    program = """
import mmap, os, sys
from fv_harness.corpus.store import Corpus
from fv_harness.errors import exit_status
if os.getuid() == 0:
    os.setuid(65534)
exit_status("fv", lambda: print([hit.number for hit in Corpus(sys.argv[1]).search(["cat"], 5)]))
"""
    result = subprocess.run([sys.executable, "-c", program, folder], capture_output=True, text=True, check=True)
    return (result.stdout + result.stderr).strip()


def test_a_read_only_corpus_of_another_user_opens(public_folder):
    folder = build_corpus(PAGES, public_folder / "corpus", source="s").path
    for path in [folder, *folder.rglob("*")]:
        path.chmod(path.stat().st_mode & ~0o222)
    assert search_as_another_user(folder) == "[2]"
    (folder / "bm25" / "meta.json").chmod(0)
    assert re.fullmatch(r"fv: .*no permission to read .*meta.json.*chmod.*", search_as_another_user(folder))


@pytest.fixture
def late_lock_file(monkeypatch):
    """tantivy's watching thread wins its race: a lock file appears in each folder that is about to be removed."""
    remove = os.rmdir

    def rmdir(path, *, dir_fd=None):
        os.close(os.open(Path(path, ".tantivy-meta.lock"), os.O_CREAT, dir_fd=dir_fd))
        remove(path, dir_fd=dir_fd)

    monkeypatch.setattr(os, "rmdir", rmdir)


def test_a_late_lock_file_is_no_damage_to_a_read_only_corpus(tmp_path, monkeypatch, late_lock_file):
    folder = build_corpus(PAGES, tmp_path / "corpus", source="s").path
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    assert [hit.number for hit in Corpus(folder).search(["cat"], 5)] == [2]


def test_a_late_lock_file_does_not_hide_that_documents_are_empty(tmp_path, late_lock_file):
    with pytest.raises(FvError, match="hold no text"):
        build_corpus([], tmp_path / "corpus", source="s")


def test_builds_at_once_give_one_whole_corpus(tmp_path):
    builds = [start_build(tmp_path / "corpus") for _ in range(3)]
    assert len({build.communicate()[0] for build in builds}) == 1
    assert [build.returncode for build in builds] == [0, 0, 0]
    assert_whole(tmp_path / "corpus")
    assert [hit.number for hit in Corpus(tmp_path / "corpus").search(["common"], 3)] == [0, 1, 2]


@pytest.mark.parametrize("name", ["pages.jsonl", "rows.bin", "ids.npy", "corpus.json", "bm25/meta.json"])
def test_a_damaged_corpus_says_so(tmp_path, name):
    path = build_corpus(PAGES, tmp_path / "corpus", source="s").path / name
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(FvError, match="damaged"):
        Corpus(tmp_path / "corpus")


def test_a_folder_in_use_is_left_alone(tmp_path, corpus):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FvError, match="not a corpus"):
        build_corpus(PAGES, tmp_path, source="s")
    assert (tmp_path / "notes.txt").read_text() == "mine"
    with pytest.raises(FvError, match="other documents"):
        build_corpus(PAGES, corpus.path, source="other")
