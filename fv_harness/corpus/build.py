"""Streams pages into a corpus folder, in bounded memory and resumably."""

import itertools
import json
import os
import shutil
import struct
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import tantivy
from filelock import FileLock, Timeout
from tqdm import tqdm

from fv_harness._util.files import sha256, write_text
from fv_harness.corpus.layout import (
    FORMAT_VERSION,
    POSTING_ENDS,
    POSTINGS,
    ROW,
    VERSION_WITH_SECTIONS,
    Page,
    english_analyzer,
    key,
    nfc,
    page_name,
)
from fv_harness.corpus.postings import LONG_PAGE, make_postings
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError, writing

_CHECKPOINT, _CHECKPOINT_SECONDS = "checkpoint-v1", 5
# Each commit adds a segment that every search must visit, so the index is committed far less often than the store.
_PAGES_A_COMMIT = 500_000
_WRITER_BYTES = 1_000_000_000

Pages = Iterable[Page | Callable[[], Page]]


def build_corpus(pages: Pages, folder: Path, *, source: str, benchmark: str = "") -> Corpus:
    """Builds `folder` unless it is there already, and opens it.

    The work happens in a folder beside it that is renamed when whole, under a lock. A build that was
    interrupted goes on where it stopped, and one that was killed from its last checkpoint.

    Args:
        pages: Read only if there is something to build. Pages without text are passed over. One that has text
            and is slow to make may come as a function, which a resumed build calls only if the page is not stored.
        source: Identifies the content of `pages`, such as the hash of their file.
        benchmark: The benchmark whose corpus this is, if any.
    """
    folder = folder.resolve()
    if not (folder / "corpus.json").exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.with_name(f".{folder.name}.lock"))
        try:
            lock.acquire(timeout=0)
        except Timeout:
            print(f"Waiting for another process that is building {folder}", file=sys.stderr)
            lock.acquire()
        try:
            if not (folder / "corpus.json").exists():
                with writing(folder):
                    _build(pages, folder, source, benchmark)
        finally:
            lock.release()
    corpus = Corpus(folder)
    if corpus.source != source:
        raise FvError(f"{folder} holds a corpus of other documents. Remove it or choose another folder.")
    return corpus


def _build(pages: Pages, folder: Path, source: str, benchmark: str) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FvError(f"{folder} exists and is not a corpus. Choose a new or empty folder.")
    work = folder.with_name(f".{folder.name}.partial")
    version = FORMAT_VERSION if benchmark else VERSION_WITH_SECTIONS
    marker, identity = work / "source", f"{version} {source}"
    if work.exists() and not (marker.exists() and marker.read_text() == identity):
        shutil.rmtree(work)
    (work / "bm25").mkdir(parents=True, exist_ok=True)
    write_text(marker, identity)
    _write_pages((page for page in pages if callable(page) or page.lines), work)
    rows = np.fromfile(work / "rows.bin", ROW)
    if not len(rows):
        shutil.rmtree(work, ignore_errors=True)  # A thread of tantivy's may still write its lock file.
        raise FvError("The documents hold no text. Check that this is the right file.")
    for column in ("id", "name"):
        order = np.argsort(rows[column], kind="stable")
        np.save(work / f"{column}s.npy", np.stack([rows[column][order], order.astype("<u8")]))
    manifest = {
        "format": version,
        "source": source,
        "benchmark": benchmark,
        "fingerprint": sha256(work / "pages.jsonl"),
        "pages": len(rows),
        "sentences": int(rows["sentences_end"][-1]),
    }
    for file in (work / "bm25").glob("*.json"):
        shutil.copymode(marker, file)  # tantivy lets only their owner read these.
    write_text(work / "corpus.json", json.dumps(manifest, indent=2))
    work.replace(folder)
    for name in (marker.name, _CHECKPOINT):
        (folder / name).unlink()


def _open_index(folder: Path) -> tantivy.Index:
    schema = tantivy.SchemaBuilder()
    schema.add_text_field("text", tokenizer_name="english", index_option="freq")
    schema.add_integer_field("page", indexed=True, fast=True)
    index = tantivy.Index(schema.build(), str(folder))
    index.register_tokenizer("english", english_analyzer())
    return index


def _write_pages(pages: Pages, work: Path) -> None:
    """A checkpoint counts the pages that are safely stored. On resuming, the index catches up from the store."""
    index, analyzer, record = _open_index(work / "bm25"), english_analyzer(), work / _CHECKPOINT
    indexed = index.searcher().num_docs
    # A build that has no record committed the index at each checkpoint.
    stored = done = max(indexed, int(record.read_text()) if record.exists() else 0)
    end = sentences = 0
    if done:
        print(f"Resuming after {done:,} pages", file=sys.stderr)
        end, sentences, _, _ = np.fromfile(work / "rows.bin", ROW, count=1, offset=(done - 1) * ROW.itemsize).item()
    with (
        _index_writer(index, work) as writer,
        (work / "pages.jsonl").open("ab") as store,
        (work / "rows.bin").open("ab") as rows,
        (work / POSTINGS).open("ab") as postings,
        (work / POSTING_ENDS).open("ab") as posting_ends,
        tqdm(pages, desc="Indexing", unit=" pages", unit_scale=True, delay=1, mininterval=1) as progress,
    ):
        store.truncate(end)
        rows.truncate(done * ROW.itemsize)
        posting_ends.truncate(done * 8)
        posted = int(np.fromfile(work / POSTING_ENDS, "<u8").max(initial=0))
        postings.truncate(posted * 8)

        def checkpoint() -> None:
            for file in (store, rows, postings, posting_ends):
                file.flush()
                os.fsync(file.fileno())
            write_text(record, str(stored))

        with (work / "pages.jsonl").open("rb") as earlier:
            for number, row in itertools.islice(enumerate(earlier), indexed, None):
                _index_page(writer, number, *json.loads(row)[1:])
        due = monotonic() + _CHECKPOINT_SECONDS
        try:
            for entry in itertools.islice(progress, done, None):
                page = entry() if callable(entry) else entry
                title, lines = nfc(page.title), [(line, nfc(text)) for line, text in page.lines]
                body: list[Any] = [title, lines]
                if page.sections:
                    body.append({line: nfc(heading) for line, heading in page.sections})
                end += store.write(f"{json.dumps([page.id, *body], ensure_ascii=False)}\n".encode())
                sentences += len(lines)
                rows.write(struct.pack("<2Q", end, sentences) + key(page.id) + key(page_name(title)))
                if len(lines) > LONG_PAGE:
                    posted += postings.write(make_postings(analyzer, page.searched_texts).tobytes()) // 8
                posting_ends.write(struct.pack("<Q", posted))
                _index_page(writer, stored, *body)
                stored += 1
                if stored % _PAGES_A_COMMIT == 0:
                    checkpoint()
                    writer.commit()
                elif monotonic() >= due:
                    checkpoint()
                    due = monotonic() + _CHECKPOINT_SECONDS
        except KeyboardInterrupt:
            checkpoint()
            raise
        checkpoint()
        writer.commit()


def _index_page(
    writer: tantivy.IndexWriter,
    number: int,
    title: str,
    lines: Iterable[tuple[int, str]],
    sections: dict[Any, str] | None = None,
) -> None:
    document = tantivy.Document()
    # The title stands twice, to weigh more than the text at no cost to a search.
    document.add_text(
        "text", " ".join([title, title, *(text for _, text in lines), *(sections.values() if sections else ())])
    )
    document.add_integer("page", number)
    writer.add_document(document)


@contextmanager
def _index_writer(index: tantivy.Index, work: Path) -> Iterator[tantivy.IndexWriter]:
    # One indexing thread beside this one keeps two cores busy, and keeps the pages in order.
    writer = index.writer(_WRITER_BYTES, 1)
    try:
        try:
            yield writer
        finally:
            writer.wait_merging_threads()
    except ValueError:
        # tantivy does not say why its thread died. If the disk is full, a write of our own does.
        with tempfile.TemporaryFile(dir=work) as probe:
            probe.write(bytes(1 << 16))
        raise
