"""Times `fv prepare` on a generated corpus of FEVER's size, and search against bm25s at a tenth of it.

python scripts/benchmark_corpus.py --work runs/corpus-benchmark
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path

import bm25s
import Stemmer
from generated_corpus import FEVER_PAGES, write_fever_archive

from fv_harness.corpus.store import Corpus
from fv_harness.files import write_text

_QUERIES = 1000
_TOP = 25


def prepare(work: Path, pages: int) -> tuple[Corpus, dict[str, float]]:
    """Runs the real command from an empty cache, and measures its time and peak resident memory."""
    data, cache = work / f"data-{pages}", work / f"cache-{pages}"
    archive = data / "fever" / "wiki-pages.zip"
    if not archive.exists():
        # In a process of its own: a child's peak memory starts from its parent's.
        generator = get_context("spawn").Process(target=write_fever_archive, args=(archive, pages))
        generator.start()
        generator.join()
    claim = {"id": 1, "claim": "A claim.", "label": "NOT ENOUGH INFO"}
    write_text(archive.with_name("paper_dev.jsonl"), json.dumps(claim))
    shutil.rmtree(cache, ignore_errors=True)
    start = time.perf_counter()
    process = subprocess.Popen(
        [Path(sys.executable).with_name("fv"), "prepare", "fever"],
        env=os.environ | {"FV_DATA_DIR": str(data), "FV_CACHE_DIR": str(cache)},
        stdout=sys.stderr,
    )
    _, status, usage = os.wait4(process.pid, 0)
    minutes = (time.perf_counter() - start) / 60
    if status:
        sys.exit("fv prepare failed")
    corpus = Corpus(next(cache.glob("corpora/fever-*")))
    return corpus, {
        "pages": corpus.num_pages,
        "sentences": corpus.num_sentences,
        "archive_gb": archive.stat().st_size / 1e9,
        "minutes": minutes,
        "peak_memory_gb": usage.ru_maxrss * 1024 / 1e9,
        "disk_gb": sum(file.stat().st_size for file in corpus.path.rglob("*")) / 1e9,
    }


def compare_search(corpus: Corpus) -> dict[str, float]:
    """One thread each, from claim text to the top pages. A claim is a title and seven words of its page."""
    rng = random.Random(0)
    targets = rng.sample(range(corpus.num_pages), min(_QUERIES, corpus.num_pages))
    claims = [
        f"{page.title} {' '.join(rng.choice(page.lines)[1].split()[-8:])}" for page in map(corpus.page_at, targets)
    ]
    stemmer = Stemmer.Stemmer("english")
    texts = [" ".join([page.title, *(text for _, text in page.lines)]) for page in corpus.pages()]
    rival = bm25s.BM25()
    rival.index(bm25s.tokenize(texts, stopwords="en", stemmer=stemmer, show_progress=False), show_progress=False)

    def ours() -> list[list[int]]:
        return [[hit.number for hit in corpus.search(corpus.terms(claim), _TOP)] for claim in claims]

    def theirs() -> list[list[int]]:
        tokens = bm25s.tokenize(claims, stopwords="en", stemmer=stemmer, show_progress=False)
        return list(rival.retrieve(tokens, k=_TOP, show_progress=False).documents.tolist())

    def measure(name: str, search: Callable[[], list[list[int]]]) -> dict[str, float]:
        search()
        start = time.perf_counter()
        found = search()
        seconds = time.perf_counter() - start
        recall = sum(target in pages for target, pages in zip(targets, found, strict=True)) / len(targets)
        return {f"{name}_queries_a_second": len(claims) / seconds, f"{name}_recall": recall}

    figures = measure("fv", ours) | measure("bm25s", theirs)
    ratio = figures["fv_queries_a_second"] / figures["bm25s_queries_a_second"]
    return {"pages": corpus.num_pages, **figures, "ratio": ratio}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder for about 10 GB; archives are reused")
    parser.add_argument("--pages", type=int, default=FEVER_PAGES)
    args = parser.parse_args()
    _, figures = prepare(args.work, args.pages)
    print(json.dumps({"prepare": figures}), flush=True)
    tenth, _ = prepare(args.work, args.pages // 10)
    print(json.dumps({"search": compare_search(tenth)}))


if __name__ == "__main__":
    main()
