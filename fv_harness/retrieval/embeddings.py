"""A corpus's pages as vectors, stored beside it.

    embeddings/KEY-v2/N.npz   `vectors` [passages, width] and `pages` [passages], for `_SHARD` pages from page N on

KEY is a hash of the corpus, the model and its precision. A change to the files or to the passages raises `_FORMAT`.
Version 1 has the same files, under a key that does not hold the precision.
"""

import hashlib
import json
import math
import os
from itertools import groupby
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from tqdm import tqdm

from fv_harness._util.files import atomic_path, cache_dir
from fv_harness.claims import encodable
from fv_harness.corpus.layout import Page
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError, writing
from fv_harness.models.embedder import Embedder, Vectors

_FORMAT = 2
_SHARD = 256
# Storing in float16 moves a vector by at most 2 ** -11 of its length, and computing in bfloat16 by several times that.
_STORED_ALIKE = 6e-4


class PageVectors:
    """Opens a corpus's embeddings, and makes those that are missing. A read-only corpus has them in the cache.

    Args:
        any_precision: Whether vectors of version 1 serve in whichever precision they were made.

    Attributes:
        key: The name of the folder that is used.
        precision: bfloat16 if the claims' vectors or the pages' are computed in it.
    """

    def __init__(self, corpus: Corpus, embedder: Embedder, *, any_precision: bool) -> None:
        self._corpus, self._embedder, self.precision = corpus, embedder, embedder.precision
        self._starts = range(0, corpus.num_pages, _SHARD)
        model = [embedder.weights, embedder.precision, embedder.search_inputs.passage, embedder.search_inputs.window]
        folder = self._folder(json.dumps(model), _FORMAT)
        if self._missing(folder):
            folder = self._of_version_1(any_precision) or folder
        if self._missing(folder):
            with writing(folder), FileLock(folder / ".lock"):
                self._embed(self._missing(folder))
        self.key = folder.name
        vectors, pages = zip(*(_read(folder / f"{start}.npz") for start in self._starts), strict=True)
        self._vectors = np.concatenate(vectors, dtype=np.float32)
        self._firsts = np.searchsorted(np.concatenate(pages), np.arange(corpus.num_pages))

    def similarities(self, claim: str) -> Vectors:
        """[pages]: the cosine of each page's nearest passage."""
        vector = self._embedder.encode([encodable(claim)], self._embedder.search_inputs.query).ravel()
        return np.maximum.reduceat(self._vectors @ vector, self._firsts)

    def _folder(self, model: str, version: int) -> Path:
        key = hashlib.sha256(f"{self._corpus.fingerprint} {model}".encode()).hexdigest()[:16]
        folder = self._corpus.path / "embeddings" / f"{key}-v{version}"
        if os.access(self._corpus.path, os.W_OK) or not self._missing(folder):
            return folder
        return cache_dir() / "embeddings" / folder.name

    def _missing(self, folder: Path) -> dict[int, Path]:
        return {start: path for start in self._starts if not (path := folder / f"{start}.npz").exists()}

    def _of_version_1(self, any_precision: bool) -> Path | None:
        """A whole set by this model. Whether it is in float32 shows when the first page is embedded again."""
        if not any(any(root.glob("embeddings/*-v1")) for root in (self._corpus.path, cache_dir())):
            return None
        if self._missing(folder := self._folder(self._embedder.tensors_hash(), 1)):
            return None
        if self.precision == "float32":
            fresh, _ = self._encode([self._corpus.page_at(0)])
            if np.linalg.norm(fresh[0] - _read(folder / "0.npz")[0][0]) >= _STORED_ALIKE:
                if not any_precision:
                    return None
                self.precision = "bfloat16"
        return folder

    def _embed(self, missing: dict[int, Path]) -> None:
        total = self._corpus.num_pages
        todo = {path: range(start, min(start + _SHARD, total)) for start, path in missing.items()}
        done = total - sum(map(len, todo.values()))
        with tqdm(desc="Embedding", unit=" pages", total=total, initial=done, delay=2) as progress:
            for path, numbers in todo.items():
                vectors, counts = self._encode([self._corpus.page_at(number) for number in numbers])
                with atomic_path(path) as temporary, temporary.open("wb") as file:
                    np.savez(file, vectors=vectors.astype(np.float16), pages=np.repeat(numbers, counts))
                progress.update(len(numbers))

    def _encode(self, pages: list[Page]) -> tuple[Vectors, list[int]]:
        """A vector for each passage, and how many passages each page has."""
        passages = list(map(self._passages, pages))
        texts = [text for own in passages for text in own]
        return self._embedder.encode(texts, self._embedder.search_inputs.passage), list(map(len, passages))

    def _passages(self, page: Page) -> list[str]:
        """Runs of sentences of about equal length, each under its title, so that all of a long page can be found."""
        passages, window = [], self._embedder.search_inputs.window
        for title, sentences in groupby(page.sentences, lambda sentence: sentence.title):
            texts = [sentence.text for sentence in sentences]
            taken, *lengths = self._embedder.count([title, *texts])
            count = math.ceil(sum(lengths) / max(window - taken, window // 2))
            runs: dict[int, list[str]] = {}
            for text, middle in zip(texts, np.cumsum(lengths) - np.array(lengths) / 2, strict=True):
                runs.setdefault(int(count * middle / sum(lengths)), []).append(text)
            passages += [f"{title}. {' '.join(run)}" for run in runs.values()]
        return passages or [page.title]


def _read(path: Path) -> tuple[NDArray[np.float16], NDArray[np.int64]]:
    try:
        with np.load(path) as shard:
            return shard["vectors"], shard["pages"]
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        raise FvError(f"Cannot read the embeddings in {path}. Delete that file, and it is made again.") from None
