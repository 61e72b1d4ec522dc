"""Measures the trie on a large corpus folder.

python scripts/speed/trie.py generate CORPUS    makes one of FEVER's size, with 25 million sentences
python scripts/speed/trie.py build CORPUS       memory and size; replaces the corpus's trie
python scripts/speed/trie.py search CORPUS      opening, and a step against one at 250,000 sentences
"""

import argparse
import itertools
import json
import os
import random
import resource
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from generated_corpus import FEVER_PAGES, generate_pages
from transformers import AutoConfig, AutoTokenizer, BartForConditionalGeneration

from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import Page
from fv_harness.corpus.store import Corpus
from fv_harness.errors import exit_status
from fv_harness.methods.mrr_fv.model.codec import Codec
from fv_harness.methods.mrr_fv.model.packed_bart import encode
from fv_harness.methods.mrr_fv.model.search import TrieSearch
from fv_harness.methods.mrr_fv.model.trie import Node, Trie
from fv_harness.methods.mrr_fv.model.trie_store import corpus_trie, trie_folder

_SMALL = 250_000
_BATCH = 16
_BATCHES = 6
_BEAMS = 5
_WALKS = 5000


def measure_build(corpus: Corpus, codec: Codec) -> dict[str, float]:
    """Builds from nothing. The peak is this process's resident memory, mapped files included."""
    folder = trie_folder(corpus, codec)
    shutil.rmtree(folder, ignore_errors=True)
    start = time.perf_counter()
    corpus_trie(corpus, codec)
    minutes = (time.perf_counter() - start) / 60
    manifest = json.loads((folder / "trie.json").read_text())
    size = sum(file.stat().st_size for file in folder.iterdir())
    return {
        "sentences": corpus.num_sentences,
        "tokens": manifest["tokens"],
        "nodes": manifest["nodes"],
        "minutes": minutes,
        "peak_memory_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "disk_gb": size / 1e9,
        "bytes_a_token": size / manifest["tokens"],
    }


def measure_search(corpus: Corpus, codec: Codec, bart: Any) -> dict[str, float]:
    """Opens the trie with its files out of the page cache. A query is a title and some words of its page."""
    corpus_trie(corpus, codec)
    for path in trie_folder(corpus, codec).iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    start = time.perf_counter()
    trie = corpus_trie(Corpus(corpus.path), codec)
    opening = time.perf_counter() - start

    rng, steps = random.Random(0), []
    for _ in range(_BATCHES):
        sentences = [corpus.sentence_at(rng.randrange(corpus.num_sentences)) for _ in range(_BATCH)]
        queries = [codec.encode(" ".join([each.title, *each.text.split()[-6:]])) for each in sentences]
        search = TrieSearch(bart, encode(bart, queries), [trie] * _BATCH, [_BEAMS] * _BATCH, codec.separator)
        while not search.done:
            start = time.perf_counter()
            search.step()
            steps.append(time.perf_counter() - start)
    _walk(trie)
    return {
        "sentences": corpus.num_sentences,
        "open_ms": opening * 1e3,
        "step_ms": statistics.mean(steps) * 1e3,
        "steps_a_batch": len(steps) / _BATCHES,
        "lookup_us": _walk(trie) * 1e6,
    }


def _walk(trie: Trie) -> float:
    """The seconds that the trie alone takes to go down one node, on random paths."""
    rng, lookups, start = random.Random(0), 0, time.perf_counter()
    for _ in range(_WALKS):
        node = trie.root
        while not node.leaf:
            node = Node(*trie.children(node)[rng.randrange(node.size)].item())
            lookups += 1
    return (time.perf_counter() - start) / lookups


@torch.no_grad()
def compare_sizes(corpus: Corpus, codec: Codec, bart: Any) -> dict[str, Any]:
    """The small corpus is the large one's first pages."""
    pages = itertools.islice(corpus.pages(), corpus.num_pages * _SMALL // corpus.num_sentences)
    with tempfile.TemporaryDirectory() as folder:
        first_pages = build_corpus(pages, Path(folder) / "small", source="first pages")
        measure_search(first_pages, codec, bart)  # To warm up.
        small = measure_search(first_pages, codec, bart)
    large = measure_search(corpus, codec, bart)
    return {"small": small, "large": large, "step_ratio": large["step_ms"] / small["step_ms"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["generate", "build", "search"])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--bart", default="facebook/bart-base", help="gives the tokenizer and the weights")
    args = parser.parse_args()
    if args.part == "generate":
        pages = (Page(title, title, tuple(enumerate(texts))) for title, texts in generate_pages(FEVER_PAGES))
        print(json.dumps({"sentences": build_corpus(pages, args.corpus, source="generated").num_sentences}))
        return
    corpus = Corpus(args.corpus)
    tokenizer = AutoTokenizer.from_pretrained(args.bart).backend_tokenizer
    codec = Codec(tokenizer, AutoConfig.from_pretrained(args.bart).eos_token_id)
    if args.part == "build":
        print(json.dumps(measure_build(corpus, codec)))
    else:
        print(json.dumps(compare_sizes(corpus, codec, BartForConditionalGeneration.from_pretrained(args.bart))))


if __name__ == "__main__":
    sys.exit(exit_status("trie.py", main))
