"""A corpus's pages as vectors, stored beside it.

    embeddings/KEY-v1/N.npz   `vectors` [passages, width] and `pages` [passages], for `_SHARD` pages from page N on

KEY is a hash of the corpus and the model. A change to the files or to the passages raises `_FORMAT`.
"""

import hashlib
import json
import math
import os
import re
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from filelock import FileLock
from numpy.typing import NDArray
from tqdm import tqdm

from fv_harness._util.files import atomic_path, cache_dir
from fv_harness.claims import encodable
from fv_harness.corpus.layout import Page
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError, writing
from fv_harness.models.devices import best_device, has_bfloat16
from fv_harness.models.pretrained import loading

_FORMAT = 1
_SHARD = 256
_LONGEST_PASSAGE = 512
# E5's models need these prompts, and their files do not say so.
_E5 = re.compile(r"\be5-(?:small|base|large)(?!-instruct)", re.IGNORECASE)
_E5_PROMPTS = {"query": "query: ", "document": "passage: "}


class Embedder:
    """A sentence-transformers model with its prompts, in bfloat16 where the device has that.

    Attributes:
        key: Changes with all that a page's vector depends on: weights, pooling, the passage prompt and the window.
    """

    def __init__(self, name: str) -> None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError:
            raise FvError("hybrid needs sentence-transformers. Install fv_harness with its rerank extra.") from None
        device = best_device()
        with loading(name):
            model = SentenceTransformer(name, device="cpu", model_kwargs={"dtype": "float32"})
        own = {role: prompt for role, prompt in model.prompts.items() if prompt}
        own = own or (_E5_PROMPTS if _E5.search(Path(name).name) else {})
        self._query, self._passage = own.get("query", ""), own.get("document") or own.get("passage", "")
        self._window = min(model.max_seq_length, _LONGEST_PASSAGE)
        digest = hashlib.sha256(json.dumps([self._passage, self._window, repr(list(model)[1:])]).encode())
        for weights in model.state_dict().values():
            digest.update(weights.numpy().tobytes())
        self.key = digest.hexdigest()
        self._model: Any = model.to(device, torch.bfloat16 if has_bfloat16(device) else torch.float32)
        self._batch = 8 if device.type == "cpu" else 128

    def claim(self, text: str) -> NDArray[np.float32]:
        """[width], of length 1."""
        return self._encode([encodable(text)], self._query).ravel()

    def pages(self, pages: list[Page]) -> tuple[NDArray[np.float32], list[int]]:
        """A vector for each passage, and how many passages each page has."""
        passages = list(map(self._passages, pages))
        return self._encode([text for own in passages for text in own], self._passage), list(map(len, passages))

    def _passages(self, page: Page) -> list[str]:
        """Runs of sentences of about equal length, each under the title, so that all of a long page can be found."""
        texts = [text for _, text in page.lines]
        title, *lengths = map(len, self._model.tokenizer([page.title, *texts], verbose=False).input_ids)
        count = math.ceil(sum(lengths) / max(self._window - title, self._window // 2))
        runs: dict[int, list[str]] = {}
        for text, middle in zip(texts, np.cumsum(lengths) - np.array(lengths) / 2, strict=True):
            runs.setdefault(int(count * middle / sum(lengths)), []).append(text)
        return [f"{page.title}. {' '.join(run)}" for run in runs.values()] or [page.title]

    def _encode(self, texts: list[str], prompt: str) -> NDArray[np.float32]:
        vectors = self._model.encode(
            texts, prompt=prompt, batch_size=self._batch, show_progress_bar=False, convert_to_tensor=True
        )
        return torch.nn.functional.normalize(vectors.float()).cpu().numpy()


class PageVectors:
    """Opens a corpus's embeddings, and makes those that are missing. A read-only corpus has them in the cache."""

    def __init__(self, corpus: Corpus, embedder: Embedder) -> None:
        self._corpus, self._embedder = corpus, embedder
        key = hashlib.sha256(f"{corpus.fingerprint} {embedder.key}".encode()).hexdigest()[:16]
        folder = corpus.path / "embeddings" / f"{key}-v{_FORMAT}"
        starts = range(0, corpus.num_pages, _SHARD)
        if not os.access(corpus.path, os.W_OK) and not (folder / f"{starts[-1]}.npz").exists():
            folder = cache_dir() / "embeddings" / folder.name
        shards = {start: folder / f"{start}.npz" for start in starts}
        if not all(path.exists() for path in shards.values()):
            with writing(folder), FileLock(folder / ".lock"):
                self._embed({start: path for start, path in shards.items() if not path.exists()})
        vectors, pages = zip(*map(_read, shards.values()), strict=True)
        self._vectors = np.concatenate(vectors, dtype=np.float32)
        self._firsts = np.searchsorted(np.concatenate(pages), np.arange(corpus.num_pages))

    def similarities(self, claim: str) -> NDArray[np.float32]:
        """[pages]: the cosine of each page's nearest passage."""
        return np.maximum.reduceat(self._vectors @ self._embedder.claim(claim), self._firsts)

    def _embed(self, missing: dict[int, Path]) -> None:
        total = self._corpus.num_pages
        todo = {path: range(start, min(start + _SHARD, total)) for start, path in missing.items()}
        done = total - sum(map(len, todo.values()))
        with tqdm(desc="Embedding", unit=" pages", total=total, initial=done, delay=2) as progress:
            for path, numbers in todo.items():
                vectors, counts = self._embedder.pages([self._corpus.page_at(number) for number in numbers])
                with atomic_path(path) as temporary, temporary.open("wb") as file:
                    np.savez(file, vectors=vectors.astype(np.float16), pages=np.repeat(numbers, counts))
                progress.update(len(numbers))


def _read(path: Path) -> tuple[NDArray[np.float16], NDArray[np.int64]]:
    try:
        with np.load(path) as shard:
            return shard["vectors"], shard["pages"]
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        raise FvError(f"Cannot read the embeddings in {path}. Delete that file, and it is made again.") from None
