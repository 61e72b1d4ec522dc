"""The user's own documents as pages: a table, or a folder of text files."""

import ast
import hashlib
import json
import logging
import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import Page, nfc
from fv_harness.corpus.sentences import split_sentences
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.files import Record, read_text, sha256, with_location
from fv_harness.tables import read_table

logger = logging.getLogger(__name__)

LONGEST_DOCUMENT = 1_000_000

_COLUMNS = {
    "text": ("text", "sentences", "content", "contents", "body", "abstract"),
    "title": ("title",),
    "id": ("id", "doc_id", "docid"),
}
_TEXT_FILES = (".txt", ".md")
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_WITHOUT_COMMAS = re.compile(rf"\[(?:(?:{_QUOTED})\s*)+\]")


def read_sentences(value: object) -> tuple[tuple[int, str], ...]:
    """The numbered sentences of a field that holds text, a list of sentences, or such a list written in a cell."""
    if len(str(value)) > LONGEST_DOCUMENT:
        raise FvError(f"the text has over {LONGEST_DOCUMENT:,} characters. Split it into several documents.")
    if isinstance(value, str) and (listed := _written_list(value)) is not None:
        value = listed
    if isinstance(value, str):
        return tuple(enumerate(split_sentences(value.encode(errors="replace").decode())))
    texts = [_sentence(item) for item in (value if isinstance(value, list) else [value])]
    return tuple((line, text) for line, text in enumerate(texts) if text)


def _written_list(text: str) -> list[object] | None:
    """A list as JSON, pandas or NumPy writes it."""
    if _WITHOUT_COMMAS.fullmatch(text):
        text = f"[{', '.join(re.findall(_QUOTED, text))}]"
    for parse in (json.loads, ast.literal_eval) if text.startswith("[") and text.endswith("]") else ():
        try:
            with warnings.catch_warnings(action="ignore"):  # Python warns of escapes that it does not know.
                value = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(value, list):
            return value
    return None


def _sentence(item: object) -> str:
    if isinstance(item, Mapping) and isinstance(item.get("text"), str):
        item = f"{item['title']}: {item['text']}" if item.get("title") else item["text"]
    if item is not None and not isinstance(item, str):
        raise FvError(f"{str(item)[:40]!r} is not a sentence. Give text, or a list of sentences.")
    return " ".join((item or "").encode(errors="replace").decode().split())


def documents_hash(path: Path, columns: Mapping[str, str] | None = None) -> str:
    """The identity of the documents, which a corpus stores as its source."""
    if not path.exists():
        raise FvError(f"There is no file or folder {path}. Check the path.")
    if path.is_dir():
        return _hash([(name, sha256(file)) for name, file in _text_files(path, path / ".none").items()])
    return _hash([sha256(path), sorted(columns.items())]) if columns else sha256(path)


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def index_documents(path: Path, folder: Path, columns: Mapping[str, str] | None = None) -> Corpus:
    """Builds a corpus in `folder` from a table, a text file, or a folder of text files."""
    source = documents_hash(path, columns)
    if not path.is_dir() and path.suffix.lower() not in _TEXT_FILES:
        known = _COLUMNS | {field: (name.lower(),) for field, name in (columns or {}).items()}
        return build_corpus(_pages(read_table(path, known)), folder, source=source)
    files = _text_files(path, folder) if path.is_dir() else {path.name: path}
    records = (
        Record(str(file), {"id": name, "title": file.stem.replace("_", " "), "text": _read_file(file)})
        for name, file in files.items()
    )
    return build_corpus(_pages(records), folder, source=source)


def _text_files(path: Path, corpus: Path) -> dict[str, Path]:
    visible = {
        nfc(file.relative_to(path).as_posix()): file
        for file in path.rglob("*")
        if file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
        and not file.resolve().is_relative_to(corpus.resolve())
    }
    files = {name: visible[name] for name in sorted(visible) if name.lower().endswith(_TEXT_FILES)}
    if not files:
        raise FvError(f"{path} holds no .txt or .md files. For a table of documents, name the file itself.")
    if others := sorted(visible.keys() - files.keys()):
        logger.warning("Left out %d files that are not .txt or .md, such as %s.", len(others), others[0])
    return files


def _read_file(file: Path) -> str:
    if file.stat().st_size > 4 * LONGEST_DOCUMENT:  # UTF-8 takes at most four bytes a character.
        raise FvError(f"{file}: the text has over {LONGEST_DOCUMENT:,} characters. Split it into several documents.")
    return read_text(file)


def _pages(records: Iterator[Record]) -> Iterator[Page]:
    """A document without an id is known by its title, or by its number where that is missing or taken."""
    taken: set[str] = set()
    empty = []
    for number, record in enumerate(records, 1):
        with with_location(record) as fields:
            title = _sentence(str(fields.get("title", "")))
            unnamed = title if title and nfc(title) not in taken else f"{title}#{number}"
            page = Page(_sentence(str(fields.get("id", unnamed))), title, read_sentences(fields.get("text", "")))
            if nfc(page.id) in taken:
                raise FvError(f"the id {page.id} is repeated. Give each document once.")
        taken.add(nfc(page.id))
        if not page.lines:
            empty.append(record.place)
        yield page
    if empty:
        logger.warning("Left out %d documents without text, such as %s.", len(empty), empty[0])
