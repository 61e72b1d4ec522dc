import json
import sys

import pytest

from fv_harness.claims import Claim
from fv_harness.errors import FvError
from fv_harness.retrieval.retriever import check_retriever_name, open_retriever
from tests.support.files import fv, fv_error
from tests.support.processes import run

CLAIM = Claim(7, "The owl hunts mice.")


def returning(expression):
    return f"def make(corpus):\n    first, *rest = corpus\n    return lambda claim, limit: {expression}\n"


@pytest.mark.parametrize("name", ["dense", "bm25:x", "trec", "python:", "bm25+", ""])
def test_an_unknown_name_is_refused(name):
    with pytest.raises(FvError, match=r"Unknown retriever.*trec:FILE"):
        check_retriever_name(name)


def test_the_users_code_can_read_the_corpus_and_wrap_bm25(owls, write_module):
    write_module(f"""
import os

def make(corpus):
    assert os.fspath(corpus) == {str(owls.path)!r}
    assert len(corpus) == len(list(corpus)) == 8
    assert corpus.page(4983) == [dict(page="4983", line=0, title="Mice", text="Mice eat seeds.")]
    bm25 = corpus.retriever("bm25")
    return lambda claim, limit: bm25(claim, limit)[::-1]
""")
    retriever = open_retriever("python:mine:make", owls)
    assert retriever.find(CLAIM, 3) == open_retriever("bm25", owls).find(CLAIM, 3)[::-1]
    assert retriever.provenance == {"retriever": "python:mine:make"}


def test_results_are_cut_to_the_limit_without_repeats_and_never_cached(owls, write_module, data_dir, tmp_path):
    write_module(returning("iter([first, first | {'page': 'Barn_owl'}, *rest])"))
    retriever = open_retriever(f"python:{tmp_path / 'mine.py'}:make", owls)
    assert [sentence.ref for sentence in retriever.find(CLAIM, 2)] == [("Barn owl", 0), ("Barn owl", 2)]
    assert retriever.name == "python:mine.py:make"
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("1 / 0", r"ZeroDivisionError: division by zero \(mine.py, line 3\)"),
        ("(first['none'] for _ in rest)", r"KeyError: 'none' \(mine.py, line 3\)"),
        ("None", "NoneType and not a list"),
        ("first", "dict and not a list"),
        ("['text']", "holds str"),
        ("[{'text': 'x'}]", "without 'page'"),
        ("[first | {'line': '0'}]", "'line' is '0'"),
    ],
)
def test_a_fault_in_the_users_code_names_the_claim(owls, write_module, expression, message):
    write_module(returning(expression))
    with pytest.raises(FvError, match=rf"claim 7 \('The owl hunts mice.'\).*{message}"):
        open_retriever("python:mine:make", owls).find(CLAIM, 3)


@pytest.mark.parametrize(
    ("change", "key"),
    [("page='Owl'", "unknown"), ("line=1", "unknown"), ("line=2", "altered")],
)
def test_a_sentence_that_would_score_wrongly_is_counted_and_said_once(owls, write_module, caplog, change, key):
    write_module(returning(f"[dict(first, {change})]"))
    retriever = open_retriever("python:mine:make", owls)
    assert [retriever.find(CLAIM, 3)[0].text for _ in range(2)] == ["It is a bird."] * 2
    assert retriever.provenance[f"retriever_{key}_sentences"] == 2
    assert caplog.text.count("claim 7") == 1


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        ("mine", "", "MODULE:NAME"),
        ("absent.inner:make", "", "no module absent.inner"),
        ("absent.py:make", "", "no file absent.py"),
        ("mine:make", "", "mine.py defines no make"),
        ("mine:make", "\nimport absent", r"Importing mine failed with ModuleNotFoundError.*\(mine.py, line 2\)"),
        ("mine.py:make", "\ndef make(:", r"SyntaxError.*\(mine.py, line 2\)"),
        ("mine:make", "import json\njson.loads('')", r"JSONDecodeError.*\(mine.py, line 2\)"),
        ("mine:make", "raise SystemExit(2)", "SystemExit"),
        ("mine:make", "def make(claim, limit): ...", "called with the corpus.*TypeError"),
        ("mine:make", "def make(corpus): ...", "returned NoneType"),
    ],
)
def test_code_that_cannot_be_loaded_says_why(owls, write_module, name, code, message):
    write_module(code)
    with pytest.raises(FvError, match=message):
        open_retriever(f"python:{name}", owls)


def test_a_file_named_like_a_library_leaves_the_library_alone(owls, write_module, tmp_path):
    write_module("LIMIT = 1")
    (tmp_path / "json.py").write_text("from mine import LIMIT\n" + returning("rest[:LIMIT]"))
    assert len(open_retriever("python:json.py:make", owls).find(CLAIM, 3)) == 1
    assert sys.modules["json"] is json


def test_fv_search_prints_sentences(owls, capsys):
    search = ["search", "When does the barn owl hunt mice?", "--corpus", owls.path]
    assert fv(capsys, *search, "--limit", 1) == "[Barn owl, 2] It hunts mice at night.\n"
    first = json.loads(fv(capsys, *search, "--json", "--retriever", "multihop").splitlines()[0])
    assert first == {"page": "Barn owl", "line": 2, "title": "Barn owl", "text": "It hunts mice at night."}
    assert "--limit" in fv_error(capsys, *search, "--limit", 0)
    assert "by claim id" in fv_error(capsys, *search, "--retriever", "trec:run.txt")


def test_fv_search_says_when_it_finds_nothing_and_imports_no_torch(owls):
    program = "import sys; from fv_harness.cli import main; main(); print('torch' in sys.modules)"
    result = run(sys.executable, "-c", program, "search", "猫头鹰", "--corpus", owls.path)
    assert result.stdout == "False\n"
    assert "for English" in result.stderr
