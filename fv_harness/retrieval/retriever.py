"""The retrievers that `fv_retriever` names, with their results kept on disk."""

import hashlib
import json
import re
import sqlite3
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

from fv_harness.claims import Sentence, SentenceRef
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError, first_line
from fv_harness.files import cache_dir, sha256
from fv_harness.retrieval.search import RETRIEVAL_VERSION, retrieve

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"

_RERANKED = 50
_CACHE_FORMAT = 1
_NAME = re.compile(r"(?P<search>bm25|multihop)(?P<rerank>\+rerank(?::(?P<model>.+))?)?", re.IGNORECASE)


def parse_retriever_name(name: str) -> re.Match[str]:
    """The name's `search`, `rerank` and `model`."""
    if not (match := _NAME.fullmatch(name.strip())):
        raise FvError(f"Unknown retriever {name!r}. Use bm25 or multihop, optionally with +rerank or +rerank:MODEL.")
    return match


class Retriever:
    """`bm25` or `multihop`, optionally followed by `+rerank` or `+rerank:MODEL`."""

    def __init__(self, corpus: Corpus, name: str) -> None:
        match = parse_retriever_name(name)
        self.corpus = corpus
        self._search = match["search"].lower()
        self._model = (match["model"] or DEFAULT_RERANKER) if match["rerank"] else None
        self.name = self._search + (f"+rerank:{self._model}" if self._model else "")
        # A model in a folder can be trained again under the same name.
        weights = [sha256(file) for file in sorted(Path(self._model).glob("*.safetensors"))] if self._model else []
        identity = json.dumps([corpus.fingerprint, RETRIEVAL_VERSION, self.name, weights])
        digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
        self._cache = cache_dir() / "retrieval" / f"{digest}-v{_CACHE_FORMAT}.sqlite"
        self._cache.parent.mkdir(parents=True, exist_ok=True)

    def __call__(self, claim: str, limit: int) -> list[Sentence]:
        """The best sentences for the claim, searched for only if they are not stored already."""
        request = json.dumps([claim, limit])
        if stored := self._sql("SELECT sentences FROM found WHERE request = ?", request):
            return [Sentence(SentenceRef(*ref), title, text) for ref, title, text in json.loads(stored[0])]
        sentences = self._find(claim, limit)
        rows = json.dumps([[each.ref, each.title, each.text] for each in sentences])
        self._sql("INSERT OR REPLACE INTO found VALUES (?, ?)", request, rows)
        return sentences

    def _sql(self, statement: str, *values: str) -> Any:
        try:
            with closing(sqlite3.connect(self._cache, timeout=120)) as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute("CREATE TABLE IF NOT EXISTS found (request TEXT PRIMARY KEY, sentences TEXT)")
                return database.execute(statement, values).fetchone()
        except sqlite3.DatabaseError as error:
            raise FvError(
                f"The retrieval cache {self._cache} is unusable ({error}). Delete it and run again."
            ) from None

    def _find(self, claim: str, limit: int) -> list[Sentence]:
        depth = max(limit, _RERANKED) if self._model else limit
        sentences = retrieve(self.corpus, claim, depth, multi_hop=self._search == "multihop").sentences
        if not self._model or not sentences:
            return sentences
        pairs = [(claim, f"{sentence.title}: {sentence.text}") for sentence in sentences]
        scores = self._reranker.predict(pairs, show_progress_bar=False).tolist()
        return [sentences[i] for i in sorted(range(len(sentences)), key=lambda i: -scores[i])[:limit]]

    @cached_property
    def _reranker(self) -> Any:
        try:
            from sentence_transformers import CrossEncoder
        except ImportError:
            raise FvError("Reranking needs sentence-transformers. Install fv_harness with its rerank extra.") from None
        try:
            model = CrossEncoder(self._model)
        except (OSError, ValueError) as error:
            raise FvError(f"Cannot load the reranker {self._model}: {first_line(error)}") from None
        if model.num_labels != 1:
            raise FvError(f"{self._model} gives {model.num_labels} scores a pair. Name a reranker, which gives one.")
        return model
