"""The jobs that `indexing.py` runs, each in a process of its own.

Each imports only what it measures, since its memory is measured too.
"""

import json
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Figures = dict[str, float]
Search = Callable[[str], tuple[list[str], list[tuple[str, int]]]]

SMALL_PAGES = 40_000
JOINED_PAGES = 100
_TOP = 25
_SENTENCES = 10


def write_documents(work: str) -> Figures:
    """HoVer's dev claims; its corpus; a part of that with all the gold pages; and that part as long pages."""
    from fv_harness._util.files import atomic_path
    from fv_harness.benchmarks import BENCHMARKS
    from fv_harness.corpus.layout import Page

    corpus, claims = BENCHMARKS["hover"].corpus(), BENCHMARKS["hover"].load_split("dev").claims
    gold, rng = {ref.page for claim in claims for ref in claim.evidence[0]}, random.Random(0)
    part = (SMALL_PAGES - len(gold)) / corpus.num_pages
    small = [page for page in corpus.pages() if page.id in gold or rng.random() < part]
    rng.shuffle(small)
    groups = (small[start : start + JOINED_PAGES] for start in range(0, len(small), JOINED_PAGES))
    long = (
        Page(group[0].id, group[0].title, tuple(enumerate(text for page in group for _, text in page.lines)))
        for group in groups
    )
    for name, pages in {"whole": corpus.pages(), "small": small, "long": long}.items():
        with Path(work, f"{name}.jsonl").open("w") as file:
            file.writelines(json.dumps([page.id, page.title, page.lines]) + "\n" for page in pages)
    with atomic_path(Path(work, "claims.json")) as path:
        path.write_text(json.dumps([[claim.text, claim.evidence[0]] for claim in rng.sample(claims, len(claims))]))
    return {}


def _documents(path: str) -> Iterator[Any]:
    with Path(path).open() as file:
        yield from map(json.loads, file)


def index(documents: str, folder: str, system: str) -> Figures:
    if system == "bm25s":
        import bm25s

        texts = [" ".join([title, *(text for _, text in lines)]) for _, title, lines in _documents(documents)]
        rival = bm25s.BM25()
        rival.index(_bm25s_tokens(texts), show_progress=False)
        rival.save(folder)
        Path(folder, "ids.json").write_text(json.dumps([page_id for page_id, _, _ in _documents(documents)]))
        return {"pages": len(texts)}
    from fv_harness.corpus.build import build_corpus
    from fv_harness.corpus.layout import Page

    corpus = build_corpus((Page(*fields) for fields in _documents(documents)), Path(folder), source="benchmark")
    return {"pages": corpus.num_pages, "sentences": corpus.num_sentences}


def _bm25s_tokens(texts: list[str]) -> Any:
    import bm25s
    import Stemmer

    return bm25s.tokenize(texts, stopwords="en", stemmer=Stemmer.Stemmer("english"), show_progress=False)


def _open(folder: str, retriever: str) -> Search:
    """From a claim to the best pages and sentences. bm25s ranks pages alone."""
    if retriever == "bm25s":
        import bm25s

        rival, ids = bm25s.BM25.load(folder, mmap=True), json.loads(Path(folder, "ids.json").read_text())
        return lambda claim: (
            [ids[n] for n in rival.retrieve(_bm25s_tokens([claim]), k=_TOP, show_progress=False).documents[0]],
            [],
        )
    from fv_harness.corpus.store import Corpus
    from fv_harness.retrieval.search import retrieve

    corpus = Corpus(folder)

    def search(claim: str) -> tuple[list[str], list[tuple[str, int]]]:
        found = retrieve(corpus, claim, _SENTENCES, multi_hop=retriever == "multihop")
        return found.pages, [sentence.ref for sentence in found.sentences]

    return search


def search(folder: str, retriever: str, claims: list[Any], seconds: float) -> Figures:
    """Each claim once, with no cached results, until `seconds` of CPU time are spent."""
    find, start = _open(folder, retriever), time.process_time()
    pages_found, sentences_found = [], []
    for claim, gold in claims:
        pages, sentences = find(claim)
        pages_found.append({page for page, _ in gold} <= set(pages[:_TOP]))
        sentences_found.append(sum(tuple(ref) in sentences for ref in gold) / len(gold))
        if time.process_time() - start > seconds:
            break
    done = len(pages_found)
    return {
        "claims": done,
        "cpu_ms_a_claim": 1000 * (time.process_time() - start) / done,
        "all_gold_pages_at_25": 100 * sum(pages_found) / done,
        "gold_sentences_at_10": 100 * sum(sentences_found) / done,
    }


def search_as_a_task(folder: str, retriever: str, claims: list[Any]) -> Figures:
    """By the clock, from an empty cache, with the start of the workers."""
    from fv_harness.claims import Claim
    from fv_harness.corpus.store import Corpus
    from fv_harness.retrieval.retriever import open_retriever

    requests = [(Claim("", text), _SENTENCES) for text, _ in claims]
    with tempfile.TemporaryDirectory() as os.environ["FV_CACHE_DIR"]:
        opened, start = open_retriever(retriever, Corpus(folder)), time.perf_counter()
        opened.search_ahead(requests)
        for request in requests:
            opened.find(*request)
        return {"claims": len(claims), "claims_a_second": len(claims) / (time.perf_counter() - start)}


if __name__ == "__main__":
    job, *arguments = json.load(sys.stdin)
    print(json.dumps(globals()[job](*arguments)))
