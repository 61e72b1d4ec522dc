import subprocess
import sys
import time
from contextlib import suppress

import joblib
import psutil
import pytest

from fv_harness.claims import Claim
from fv_harness.retrieval import parallel
from fv_harness.retrieval import retriever as retriever_module
from fv_harness.retrieval.retriever import open_retriever
from fv_harness.retrieval.search import retrieve
from tests.support.scripted import load_task

TEXTS = ["The owl hunts mice.", "Fargo is a film.", "zzz", "Mice eat seeds.", "It reached the Moon.", "Zo\u00eb"]
REQUESTS = [(Claim(n, text), 1 + n % 3) for n, text in enumerate(TEXTS)]


@pytest.fixture(autouse=True)
def two_workers(data_dir, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    monkeypatch.setattr(parallel, "_LEAST_A_WORKER", 2)
    monkeypatch.setattr(parallel, "_BATCH", 2)


@pytest.mark.parametrize("name", ["bm25", "multihop"])
def test_workers_find_what_this_process_would(owls, name, monkeypatch):
    monkeypatch.setattr(retriever_module, "retrieve", None)
    retriever = open_retriever(name, owls)
    retriever.search_ahead(REQUESTS + REQUESTS[:1])
    for claim, limit in REQUESTS:
        assert retriever.find(claim, limit) == retrieve(owls, claim.text, limit, multi_hop=name == "multihop").sentences


@pytest.mark.parametrize("task", ["fv_sample", "fv_sample_open"])
def test_a_task_leaves_its_searches_to_the_workers(task, monkeypatch):
    loaded = load_task(task)
    monkeypatch.setattr(retriever_module, "retrieve", None)
    docs = [doc for _, doc in loaded.doc_iterator(limit=10, rank=1, world_size=2)]
    assert len(docs) == 5
    assert all(doc["evidence"] for doc in docs)


def test_the_users_code_is_not_run_ahead(owls, write_module, monkeypatch):
    write_module("calls = []\ndef make(corpus):\n    return lambda claim, limit: calls.append(claim) or []\n")
    monkeypatch.setattr(joblib, "Parallel", lambda *_, **__: pytest.fail("Workers were started."))
    open_retriever("python:mine:make", owls).search_ahead(REQUESTS)
    assert __import__("mine").calls == []


def test_where_workers_cannot_start_the_search_goes_on(owls, monkeypatch, caplog):
    def refuse(*_, **__):
        raise OSError("No semaphores")

    monkeypatch.setattr(joblib, "Parallel", refuse)
    retriever = open_retriever("bm25", owls)
    retriever.search_ahead(REQUESTS)
    assert "(No semaphores). Going on with one." in caplog.text
    assert retriever.find(*REQUESTS[0])[0].ref == ("Barn owl", 2)


def test_a_killed_search_leaves_no_workers(owls):
    code = f"""
import joblib, pathlib
from fv_harness.corpus.store import Corpus
from fv_harness.retrieval import parallel, retriever
joblib.cpu_count = lambda: 2
corpus = Corpus(pathlib.Path({str(owls.path)!r}))
results = parallel.search_on_all_cores(retriever._KINDS["bm25"].make, corpus, [("owl", 1)] * 200)
next(results), print(flush=True), input()
"""
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as search:
        search.stdout.readline()
        workers = psutil.Process(search.pid).children(recursive=True)
        search.kill()

    def alive():
        with suppress(psutil.NoSuchProcess):
            return [each for each in workers if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]
        return alive()

    deadline = time.monotonic() + 60
    while alive() and time.monotonic() < deadline:
        time.sleep(0.1)
    for each in (left := alive()):
        each.kill()
    assert len(workers) >= 2
    assert not left
