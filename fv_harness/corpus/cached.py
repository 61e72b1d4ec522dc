"""The one index that is kept for each path of documents, and is replaced when they change."""

import hashlib
import json
import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from fv_harness._util.files import atomic_path, cache_dir
from fv_harness.corpus.documents import Documents
from fv_harness.corpus.store import Corpus, disposable_corpora

# Raised when documents are read differently, so that they are indexed again.
_READING = 2


def cached_corpus(path: Path, without: Collection[Path] = ()) -> Corpus:
    """The corpus of the documents as they are now. Nothing stays of their earlier versions, or of paths that are gone.

    Args:
        without: Files of a folder that are no documents, such as the text that is being checked.
    """
    _remove_indexes_by_version()
    for note in disposable_corpora().glob("*/path"):
        if not Path(os.fsdecode(note.read_bytes())).exists():
            shutil.rmtree(note.parent, ignore_errors=True)
    name = os.fsencode(path.absolute() if path.is_symlink() else path.resolve())
    home, current = disposable_corpora() / hashlib.sha256(name).hexdigest()[:16], ""
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "lock"):
        with atomic_path(home / "path") as note:
            note.write_bytes(name)
        try:
            documents = Documents(path, without=without)
            current = f"{documents.source[:16]}-v{_READING}"
        finally:
            for folder in home.iterdir():
                if folder.is_dir() and folder.name not in (current, f".{current}.partial"):
                    (folder / "corpus.json").unlink(missing_ok=True)  # So that a half-deleted one is never opened.
                    shutil.rmtree(folder)
        return documents.index(home / current)


def _remove_indexes_by_version() -> None:
    """A cache may hold an index for every version of the documents, under a name that is no longer looked for."""
    name = f"documents-{'[0-9a-f]' * 16}-v1"
    for folder in [*cache_dir().glob(f"corpora/{name}"), *cache_dir().glob(f"corpora/.{name}.partial")]:
        with suppress(OSError, ValueError, KeyError):
            fingerprint = json.loads((folder / "corpus.json").read_bytes())["fingerprint"]
            for retriever in ("bm25", "multihop"):
                key = hashlib.sha256(json.dumps([fingerprint, 2, retriever, []]).encode()).hexdigest()[:16]
                (cache_dir() / "retrieval" / f"{key}-v1.sqlite").unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
