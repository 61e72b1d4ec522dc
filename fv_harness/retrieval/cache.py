"""A retriever's results on disk, so that a claim is searched for once."""

import hashlib
import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from fv_harness._util.files import cache_dir
from fv_harness.claims import PageSentence, SentenceRef
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError, writing
from fv_harness.retrieval.search import RETRIEVAL_VERSION

_FORMAT = 1


class RetrievalCache:
    """One SQLite file for a corpus and a retriever's name.

    Args:
        models: All else that decides the results: the weights of the models that it runs, and their precision.
    """

    def __init__(self, corpus: Corpus, name: str, models: Sequence[str]) -> None:
        identity = json.dumps([corpus.fingerprint, RETRIEVAL_VERSION, name, models])
        digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
        # The index of a user's documents is deleted when they change, and no text of theirs may outlive it.
        self._path = (corpus.path if corpus.disposable else cache_dir()) / "retrieval" / f"{digest}-v{_FORMAT}.sqlite"
        self._path.parent.mkdir(parents=True, exist_ok=True)

    def get(self, claim: str, limit: int) -> list[PageSentence] | None:
        """What `put` stored, if it did."""
        if stored := self._sql("SELECT sentences FROM found WHERE request = ?", json.dumps([claim, limit])):
            return [PageSentence(SentenceRef(*ref), title, text) for ref, title, text in json.loads(stored[0])]
        return None

    def put(self, claim: str, limit: int, sentences: list[PageSentence]) -> None:
        """Stores the sentences found for a claim."""
        rows = json.dumps([[each.ref, each.title, each.text] for each in sentences])
        self._sql("INSERT OR REPLACE INTO found VALUES (?, ?)", json.dumps([claim, limit]), rows)

    def _sql(self, statement: str, *values: str) -> Any:
        try:
            with writing(self._path), closing(sqlite3.connect(self._path, timeout=120)) as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute("CREATE TABLE IF NOT EXISTS found (request TEXT PRIMARY KEY, sentences TEXT)")
                return database.execute(statement, values).fetchone()
        except sqlite3.DatabaseError as error:
            raise FvError(
                f"The retrieval cache {self._path} is unusable ({error}). Delete it, or set FV_CACHE_DIR elsewhere."
            ) from None
