"""The user's own documents as pages: a table, a text file, or a folder of text files."""

import ast
import functools
import hashlib
import json
import logging
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from fv_harness._util.files import Record, read_text, sha256, with_location
from fv_harness._util.tables import ColumnMap, TableFile, fold_name, listed
from fv_harness.claims import encodable, one_line
from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import Page, nfc
from fv_harness.corpus.sentences import split_sentences
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError

logger = logging.getLogger(__name__)

LONGEST_DOCUMENT = 1_000_000

_COLUMNS = {
    "text": ("text", "sentences", "content", "contents", "body", "abstract"),
    "title": ("title",),
    "id": ("id", "doc_id", "docid"),
}
# An object's other keys are never read: they often hold its label, or the reason for it.
_TEXT_KEYS = ("text", "evidence", "evidence_text", "sentence", "content", "contents", "passage", "snippet")
_TITLE_KEYS = ("title", "article")
_EVIDENCE_KEY = re.compile("|".join([*_TEXT_KEYS, "question", "(.*_)?(label|verdict|stance)s?"]))
_TEXT_FILES = (".txt", ".md")
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_WITHOUT_COMMAS = re.compile(rf"\[(?:(?:{_QUOTED})\s*)+\]")
_OBJECTS = re.compile(rf"\[\s*\{{\s*(?:{_QUOTED})\s*:")


def read_sentences(value: object) -> tuple[tuple[int, str], ...]:
    """The numbered sentences of a field: text, a list of sentences or objects, or such a list written in a cell."""
    return _numbered(_content(value))


def _content(value: object) -> str | list[str]:
    """A field's text, still to be split, or its own sentences."""
    if len(str(value)) > LONGEST_DOCUMENT:
        raise FvError(f"the text has over {LONGEST_DOCUMENT:,} characters. Split it into several documents.")
    if isinstance(value, str) and (written := _written_value(value)) is not None:
        value = written
    if isinstance(value, str):
        return encodable(value.strip())
    return [_sentence(item) for item in (value if isinstance(value, list) else [value])]


def _numbered(content: str | list[str]) -> tuple[tuple[int, str], ...]:
    texts = split_sentences(content) if isinstance(content, str) else content
    return tuple((line, text) for line, text in enumerate(texts) if text)


def _written_value(text: str) -> object:
    """A list or an object as JSON, pandas or NumPy writes it."""
    if _WITHOUT_COMMAS.fullmatch(text):
        text = f"[{', '.join(re.findall(_QUOTED, text))}]"
    if text.startswith("[{"):
        text = text.replace("}\n {", "}, {")
    for parse in (json.loads, ast.literal_eval) if text[:1] + text[-1:] in ("[]", "{}") else ():
        try:
            with warnings.catch_warnings(action="ignore"):  # Python warns of escapes that it does not know.
                value = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        # An object with neither text nor a label to hide, such as a record of a business, is itself the text.
        if isinstance(value, list) or (
            isinstance(value, dict) and any(_EVIDENCE_KEY.fullmatch(fold_name(str(key))) for key in value)
        ):
            return value
    if _OBJECTS.match(text):
        raise FvError("the cell holds objects that cannot be read. Save the file as JSON Lines.")
    return None


def _sentence(item: object) -> str:
    if isinstance(item, Mapping):
        item = _object_text({fold_name(str(key)): value for key, value in item.items()})
    if item is not None and not isinstance(item, str):
        raise FvError(f"{str(item)[:40]!r} is not a sentence. Give text, or a list of sentences.")
    return one_line(item or "")


def _object_text(item: dict[str, object]) -> str:
    """An object's text after its title, or its question and then the answers."""
    if keys := [key for key in _TEXT_KEYS if key in item]:
        text = next(filter(None, (_sentence(item[key]) for key in keys)), "")
        title = next((item[key] for key in _TITLE_KEYS if item.get(key)), None)
        return f"{title}: {text}" if text and isinstance(title, str | int) else text
    if "question" in item and (answers := item.get("answers", item.get("answer"))) is not None:
        parts = [item["question"], *(answers if isinstance(answers, list) else [answers])]
        return " ".join(_sentence(part.get("answer") if isinstance(part, Mapping) else part) for part in parts)
    raise FvError(
        f"an object has no key called text (found: {listed(item)}). "
        "Name its column and key, as COLUMN.KEY, in --columns (for lm_eval, fv_columns)."
    )


def documents_hash(path: Path, columns: ColumnMap | None = None) -> str:
    """The identity of the documents, which a corpus stores as its source."""
    if _table(path, columns):
        return _hash([sha256(path), sorted(columns.items())]) if columns else sha256(path)
    return _hash([(name, sha256(file)) for name, file in _text_files(path)[0].items()])


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def index_documents(path: Path, folder: Path, columns: ColumnMap | None = None) -> Corpus:
    """Builds a corpus in `folder` from a table, a text file, or a folder of text files."""
    source = documents_hash(path, columns)
    if table := _table(path, columns):
        return build_corpus(_pages(table), folder, source=source)
    files, others = _text_files(path)
    if others := [other for other in others if not other.absolute().is_relative_to(folder.absolute())]:
        logger.warning(
            "Left out %d files or folders that are not .txt or .md, cannot be opened, or link back, such as %s.",
            len(others),
            others[0],
        )
    records = (
        Record(str(file), {"id": name, "title": file.stem.replace("_", " "), "text": _read_file(file)})
        for name, file in files.items()
    )
    return build_corpus(_pages(records), folder, source=source)


def _table(path: Path, columns: ColumnMap | None) -> TableFile | None:
    """`None` for a text file or a folder."""
    if not path.exists():
        raise FvError(f"There is no file or folder {path}. Check the path.")
    if path.is_dir() or path.suffix.lower() == ".md":
        if columns:
            raise FvError(f"{path} is not a table, so it has no columns. Leave --columns out.")
        return None
    table = TableFile(path, _COLUMNS, columns)
    return table if columns or path.suffix.lower() != ".txt" or table.has_header() else None


def _text_files(path: Path) -> tuple[dict[str, Path], list[Path]]:
    """The text files by name, and what is left out. A folder is read once, under its own name before a link's."""
    if not path.is_dir():
        return {nfc(path.name): path}, []
    files, others, starts, seen = {}, [], [path], set()
    for start in starts:
        for parent, folders, names in os.walk(start, onerror=lambda error: others.append(Path(error.filename))):
            real = Path(parent).resolve()
            if real in seen or real in path.resolve().parents:
                others.append(Path(parent))
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            starts += [Path(parent, name) for name in folders if Path(parent, name).is_symlink()]
            for file in (Path(parent, name) for name in names if not name.startswith(".")):
                if file.suffix.lower() in _TEXT_FILES and file.is_file():
                    files[nfc(file.relative_to(path).as_posix())] = file
                else:
                    others.append(file)
    if not files:
        raise FvError(f"{path} holds no .txt or .md files. For a table of documents, name the file itself.")
    return dict(sorted(files.items())), sorted(others)


def _read_file(file: Path) -> str:
    if file.stat().st_size > 4 * LONGEST_DOCUMENT:  # UTF-8 takes at most four bytes a character.
        raise FvError(f"{file}: the text has over {LONGEST_DOCUMENT:,} characters. Split it into several documents.")
    return read_text(file)


def read_name(value: object) -> str:
    """An id, a title or a group as text, also where a tool saved 3 as 3.0."""
    return _sentence(str(int(value) if isinstance(value, float) and value.is_integer() else value))


def _page(page_id: str, title: str, content: str | list[str]) -> Page:
    return Page(page_id, title, _numbered(content))


def _pages(records: Iterable[Record]) -> Iterator[Callable[[], Page]]:
    """A document without an id is known by its title, or by its number where that is missing or taken."""
    taken: set[str] = set()
    empty = []
    for number, record in enumerate(records, 1):
        with with_location(record) as fields:
            title = read_name(fields.get("title", ""))
            unnamed = title if title and nfc(title) not in taken else f"{title}#{number}"
            page_id, content = read_name(fields.get("id", unnamed)), _content(fields.get("text", ""))
            if nfc(page_id) in taken:
                raise FvError(f"the id {page_id} is repeated. Give each document once.")
        taken.add(nfc(page_id))
        if any(content):
            yield functools.partial(_page, page_id, title, content)
        else:
            empty.append(record.place)
    if empty:
        logger.warning("Left out %d documents without text, such as %s.", len(empty), empty[0])
