"""Reads a corpus folder: pages and sentences by number, id or name, and BM25 search."""

import bisect
import functools
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tantivy
from numpy.typing import NDArray

from fv_harness._util.files import cache_dir
from fv_harness._util.relevance import idf
from fv_harness.claims import PageSentence, SentenceRef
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
    search_terms,
)
from fv_harness.corpus.postings import make_postings
from fv_harness.errors import FvError, first_line

_BETWEEN_LINES = b'"], ['
_MOST_TIES = 1000
_REMEMBERED_TERMS = 50_000


class Hit(NamedTuple):
    """A page's number in the corpus, and its score."""

    number: int
    score: float


def disposable_corpora() -> Path:
    """Where the indexes are that `fv verify --documents` keeps."""
    return cache_dir() / "documents"


class Corpus:
    """A memory-mapped corpus made by `fv prepare` or `fv index`.

    Pages and sentences are each numbered from 0 in the order in which they were stored.

    Attributes:
        fingerprint: The hash of the content, for keying what is derived from it.
        source: What the builder was told that the content came from.
        benchmark: The benchmark whose corpus this is; empty for the user's own documents.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        try:
            self._open()
        except FvError:
            raise
        except PermissionError as error:
            raise FvError(
                f"You have no permission to read {error.filename}. Ask its owner to run: chmod -R a+rX {self.path}"
            ) from None
        except (OSError, ValueError, KeyError, TypeError, IndexError, EOFError) as error:
            raise self._damaged(error) from None

    def _open(self) -> None:
        if not (self.path / "corpus.json").is_file():
            raise FvError(f"There is no corpus in {self.path}. Make one with `fv index` or `fv prepare`.")
        manifest = json.loads((self.path / "corpus.json").read_text(encoding="utf-8"))
        if manifest["format"] not in (FORMAT_VERSION, VERSION_WITH_SECTIONS):
            raise FvError(f"{self.path} has corpus format {manifest['format']}. Upgrade fv_harness to read it.")
        self.source: str = manifest["source"]
        self.benchmark: str = manifest.get("benchmark", "")
        self.fingerprint: str = manifest["fingerprint"]
        self.num_pages: int = manifest["pages"]
        self.num_sentences: int = manifest["sentences"]
        rows = np.asarray(np.memmap(self.path / "rows.bin", ROW, "r"))
        self._ends, self._sentence_ends = rows["end"], rows["sentences_end"]
        self._store = np.asarray(np.memmap(self.path / "pages.jsonl", np.uint8, "r"))
        self._ids = np.asarray(np.load(self.path / "ids.npy", mmap_mode="r"))
        self._names = np.asarray(np.load(self.path / "names.npy", mmap_mode="r"))
        self._postings, self._posting_ends = (_map_if_any(self.path / name) for name in (POSTINGS, POSTING_ENDS))
        self._schema, self._searcher = _open_index(self.path / "bm25")
        self._analyzer = english_analyzer()
        self._holding = functools.lru_cache(_REMEMBERED_TERMS)(functools.partial(self._searcher.doc_freq, "text"))
        counts = {self.num_pages, len(rows), self._ids.shape[1], self._names.shape[1], self._searcher.num_docs}
        cut = len(self._postings) and self._posting_ends[self.num_pages - 1] != len(self._postings)
        if len(counts) > 1 or self._ends[-1] != len(self._store) or cut:
            raise self._damaged("its files differ in length")

    @property
    def disposable(self) -> bool:
        """Whether it is deleted when its documents change. Whatever holds its text then belongs in its folder."""
        return self.path.resolve().is_relative_to(disposable_corpora().resolve())

    def _damaged(self, reason: object) -> FvError:
        cause = first_line(reason)
        return FvError(f"The corpus in {self.path} is damaged ({cause}). Remove the folder and build it again.")

    def __reduce__(self) -> tuple[type["Corpus"], tuple[Path]]:
        return Corpus, (self.path,)

    def page_at(self, number: int) -> Page:
        """The page with this number."""
        return self._parse(number, self._stored(number))

    def length(self, number: int) -> int:
        """How many sentences the page has."""
        return int(self._sentence_ends.item(number) - (self._sentence_ends.item(number - 1) if number else 0))

    def passage(self, number: int, start: int, stop: int) -> Page:
        """The page with only `lines[start:stop]`, whose numbers stay as they are. The rest is not parsed."""
        parts = self._stored(number).split(_BETWEEN_LINES)
        if len(parts) == self.length(number):  # Otherwise a sentence holds those bytes too.
            parts[stop:-1] = []
            parts[1:start] = []
            start, stop = min(start, 1), min(start, 1) + stop - start
        page = self._parse(number, _BETWEEN_LINES.join(parts))
        return replace(page, lines=page.lines[start:stop])

    def _stored(self, number: int) -> bytes:
        return self._store[self._ends.item(number - 1) if number else 0 : self._ends.item(number)].tobytes()

    def _parse(self, number: int, stored: bytes) -> Page:
        try:
            page_id, title, lines, *more = json.loads(stored.decode())
        except ValueError:
            raise self._damaged(f"page {number} is unreadable") from None
        sections = tuple((int(line), heading) for line, heading in more[0].items()) if more else ()
        return Page(page_id, title, tuple(map(tuple, lines)), sections)

    def pages(self) -> Iterator[Page]:
        """Every page, in order."""
        return map(self.page_at, range(self.num_pages))

    def page(self, page_id: str) -> Page | None:
        """The page with this id, in either Unicode form."""
        pages = [self.page_at(number) for number in _look_up(self._ids, [page_id])[0]]
        matching = [page for page in pages if nfc(page.id) == nfc(page_id)]
        return min(matching, key=lambda page: page.id != page_id, default=None)

    def sentence(self, ref: SentenceRef) -> PageSentence | None:
        """The sentence at `ref`; `None` for an unknown page or a blank or missing line."""
        page = self.page(ref.page)
        text = dict(page.lines).get(ref.line) if page else None
        return PageSentence(ref, page.title_at(ref.line), text) if page and text else None

    def sentence_at(self, number: int) -> PageSentence:
        """The sentence with this number."""
        page = bisect.bisect_right(self._sentence_ends, number)
        return self.page_at(page).sentence(number - int(self._sentence_ends[page]))

    def postings(self, number: int) -> NDArray[np.uint64]:
        """Those of a long page. Where the corpus was stored without them, they are made."""
        if len(self._postings):
            start, end = self._posting_ends[number - 1] if number else 0, self._posting_ends[number]
            if end > start:
                return self._postings[start:end]
        return make_postings(self._analyzer, self.page_at(number).searched_texts)

    def named(self, names: Sequence[str]) -> list[list[int]]:
        """For each name, as `page_name` writes it, the numbers of the pages that bear it."""
        return _look_up(self._names, names)

    def terms(self, text: str) -> list[str]:
        """The search terms in a text. No character has a special meaning."""
        return search_terms(self._analyzer, text)

    def idf(self, term: str) -> float:
        """BM25's weight for a term."""
        return idf(self._holding(term), self.num_pages)

    def search(self, terms: Iterable[str], limit: int, among: Sequence[int] | None = None) -> list[Hit]:
        """The best pages by BM25, of all or of those numbered in `among`; earlier pages win ties."""
        query = self._any_of("text", sorted(set(terms)))
        if among is not None:
            pages = tantivy.Query.const_score_query(self._any_of("page", among), 0)
            query = tantivy.Query.boolean_query([(tantivy.Occur.Must, pages), (tantivy.Occur.Should, query)])
        # tantivy breaks ties by segment, which differs between builds: fetch past them.
        fetch = limit + 8
        while True:
            found = self._searcher.search(query, fetch, count=False).hits
            scores = [round(score, 4) for score, _ in found]
            if len(found) < fetch or scores[-1] < scores[limit - 1] or fetch >= limit + _MOST_TIES:
                break
            fetch *= 4
        numbers = self._searcher.fast_field_values("page", [address for _, address in found])
        hits = [Hit(int(number or 0), score) for number, score in zip(numbers, scores, strict=True)]
        return sorted(hits, key=lambda hit: (-hit.score, hit.number))[:limit]

    def _any_of(self, field: str, values: Iterable[str | int]) -> tantivy.Query:
        queries = (tantivy.Query.term_query(self._schema, field, value, "freq") for value in values)
        return tantivy.Query.boolean_query([(tantivy.Occur.Should, query) for query in queries])


def _map_if_any(path: Path) -> NDArray[np.uint64]:
    return np.asarray(np.memmap(path, "<u8", "r")) if path.exists() and path.stat().st_size else np.zeros(0, np.uint64)


def _open_index(folder: Path) -> tuple[tantivy.Schema, tantivy.Searcher]:
    """Even to read, tantivy writes a lock file. Where it cannot, it gets a temporary folder of links to the index."""
    with ExitStack() as stack:
        if not all(os.access(path, os.W_OK) for path in (folder, *folder.glob(".*"))):
            files = [file for file in folder.absolute().iterdir() if not file.name.startswith(".")]
            # A thread of tantivy's may write the lock file again while the folder is being removed.
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
            for file in files:
                file.open("rb").close()  # Names a file that may not be read, which tantivy would call damage.
                (folder / file.name).symlink_to(file)
        index = tantivy.Index.open(str(folder))
        return index.schema, index.searcher()  # The searcher has mapped its files, and needs the links no more.


def _look_up(table: NDArray[np.uint64], texts: Sequence[str]) -> list[list[int]]:
    keys = np.frombuffer(b"".join(map(key, texts)), "<u8")
    order = keys.argsort()  # In order, each search goes through what the last has just read.
    starts = table[0].searchsorted(keys := keys[order])
    held = table[0].take(starts, mode="clip") == keys
    ends = table[0].searchsorted(keys[held], "right")
    found: list[list[int]] = [[]] * len(texts)
    for n, start, end in zip(order[held].tolist(), starts[held].tolist(), ends.tolist(), strict=True):
        found[n] = table[1, start:end].tolist()
    return found
