"""The user's own documents as a corpus: a table of them, one file, or a folder of files."""

import functools
import hashlib
import itertools
import json
import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from fv_harness._util.binary_tables import parquet_records, workbook_sheets
from fv_harness._util.delimited import delimited_rows, delimiter_of
from fv_harness._util.files import Record, json_records, read_text, sha256, text_lines, with_location
from fv_harness._util.tables import (
    JSON,
    TABLES,
    WORKBOOKS,
    ColumnMap,
    MissingColumnError,
    TableFile,
    listed,
    table_kind,
)
from fv_harness.claims import one_line
from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.content import LONGEST_DOCUMENT, checked_content, make_page, read_page
from fv_harness.corpus.converted import CONVERTED, markdown_pages, require_converter
from fv_harness.corpus.folders import TEXTS, folder_files
from fv_harness.corpus.layout import Page, nfc
from fv_harness.corpus.markdown import MarkdownReader
from fv_harness.corpus.records import HeadedSentence, record_lines, table_sentences
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError

logger = logging.getLogger(__name__)

_COLUMNS = {
    "text": ("text", "sentences", "content", "contents", "body", "abstract"),
    "title": ("title",),
    "id": ("id", "doc_id", "docid"),
}
_MOST_WORDS_IN_A_VALUE = 8
_ONE_VALUE = re.compile(r"\s*(?:\{(?:.*[^}\s])?[ \t]*\n|\[\s*[^{\s])")

Pages = Iterator[Page | Callable[[], Page]]


class Documents:
    """The files at a path. Finding them names whatever is left out.

    Args:
        without: Files of a folder that are no documents, such as the text that is being checked.

    Attributes:
        source: Their identity, which a corpus stores.
    """

    def __init__(self, path: Path, columns: ColumnMap | None = None, without: Collection[Path] = ()) -> None:
        if not path.exists():
            raise FvError(f"There is no file or folder {path}. Check the path.")
        self._path, self._columns, self._files = path, columns, {nfc(path.name): path}
        self._is_table = _is_table(path, columns)
        if columns and not self._is_table:
            raise FvError(f"{path} is not a table, so it has no columns. Leave --columns out.")
        if path.is_dir():
            self._files, others = folder_files(path, without)
            named = listed(f"{file.relative_to(path)} ({reason})" for file, reason in others.items())
            if not self._files:
                raise FvError(f"{path} holds no documents (left out: {named}). Check that this is the right folder.")
            if others:
                logger.warning("Left out %d files or folders of %s: %s.", len(others), path, named)
        if self._is_table:
            self.source = _hash([sha256(path), sorted(columns.items())]) if columns else sha256(path)
        else:
            self.source = _hash([(name, sha256(file)) for name, file in self._files.items()])

    def index(self, folder: Path) -> Corpus:
        """Builds the corpus in `folder`, unless it is there already."""
        return build_corpus(self._pages(), folder, source=self.source)

    def _pages(self) -> Pages:
        """Every file that cannot be read is named at the end, so that one pass finds them all."""
        if converted := [file for file in self._files.values() if file.suffix.lower() in CONVERTED]:
            require_converter(converted[0])
        failures: dict[str, FvError] = {}
        for name, file in self._files.items():
            try:
                for page in self._file_pages(name, file):
                    if not failures:
                        yield page
            except FvError as error:
                failures[name] = error
        if failures:
            (_, first), *more = failures.items()
            raise FvError(f"{first} Nor can these be read: {listed(name for name, _ in more)}." if more else str(first))

    def _file_pages(self, name: str, file: Path) -> Pages:
        title = one_line(Path(file.name.removesuffix(".gz")).stem.replace("_", " "))
        if file.suffix.lower() in CONVERTED:
            return _converted_pages(name, title, file)
        if self._is_table or table_kind(file) in TABLES:
            return self._table_pages(name, title, file)
        if file.stat().st_size > 4 * LONGEST_DOCUMENT:  # UTF-8 takes at most four bytes a character.
            raise FvError(f"{file}: the text has over {LONGEST_DOCUMENT:,} characters. Split it into several files.")
        return _record_pages([Record(str(file), {"id": name, "title": title, "text": read_text(file)})])

    def _table_pages(self, name: str, title: str, file: Path) -> Pages:
        """A table with a column of texts has a document in each row. Any other is itself one, of its values."""
        records = iter(TableFile(file, _COLUMNS, self._columns, several=["text"]))
        if self._columns or not _is_one_value(file):
            try:
                first = list(itertools.islice(records, 1))
            except MissingColumnError as error:
                # Sentences in a table that was named alone are likelier documents, whose column has another name.
                if self._columns or (self._is_table and any(map(_holds_prose, _data_lines(file)))):
                    raise
                if self._is_table:
                    logger.warning("%s Without one, each of its values is read as a sentence.", error)
            else:
                return _record_pages(itertools.chain(first, records), "" if self._is_table else f"{name}#")
        return iter([make_page(name, title, _data_lines(file))])


def index_documents(path: Path, folder: Path, columns: ColumnMap | None = None) -> Corpus:
    """Builds a corpus in `folder` from a table, a file, or a folder of files."""
    return Documents(path, columns).index(folder)


def read_name(value: object) -> str:
    """An id, a title or a group as text, also where a tool saved 3 as 3.0."""
    return one_line(str(int(value) if isinstance(value, float) and value.is_integer() else value))


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _is_table(path: Path, columns: ColumnMap | None) -> bool:
    kind = table_kind(path)
    if path.is_dir() or kind in CONVERTED:
        return False
    if kind == ".txt":
        return bool(columns) or TableFile(path, _COLUMNS).has_header()
    if kind not in (*TABLES, *TEXTS):
        kinds = ", ".join((*TEXTS, *CONVERTED, *TABLES))
        raise FvError(f"{path} is of an unknown kind. Save it as one of these: {kinds}.")
    return kind in TABLES


def _converted_pages(name: str, title: str, file: Path) -> Pages:
    reader = MarkdownReader()
    for number, text in enumerate(markdown_pages(file), 1):
        yield make_page(f"{name}#page={number}" if table_kind(file) == ".pdf" else name, title, reader.lines(text))


def _is_one_value(file: Path) -> bool:
    """Whether a .json file holds no rows: it is one object over several lines, or a list of other things."""
    lines = filter(str.strip, text_lines(file, longest=1000)) if table_kind(file) == ".json" else ()
    return bool(_ONE_VALUE.match("".join(itertools.islice(lines, 2))))


def _data_lines(file: Path) -> Iterator[HeadedSentence]:
    kind = table_kind(file)
    if kind in WORKBOOKS:
        for sheet, rows in workbook_sheets(file).items():
            headings = () if sheet.rstrip("0123456789 ") == "Sheet" else (sheet,)
            yield from (HeadedSentence(headings, one_line(text)) for text in table_sentences(rows))
    elif kind == ".parquet":
        yield from record_lines([fields for _, fields in parquet_records(file)])
    elif _is_one_value(file):
        try:
            yield from record_lines(json.loads(read_text(file)))
        except json.JSONDecodeError as error:
            raise FvError(f"{file}, line {error.lineno}: not valid JSON ({error.msg}). Mend that line.") from None
    elif kind in JSON:
        yield from record_lines([fields for _, fields in json_records(file)])
    elif lines := list(itertools.islice(text_lines(file), 5)):
        rows = [cells for _, cells in delimited_rows(file, 0, delimiter_of("".join(lines)))]
        yield from (HeadedSentence((), one_line(text)) for text in table_sentences(rows))


def _holds_prose(line: HeadedSentence) -> bool:
    return len(line.text.rpartition(": ")[2].split()) > _MOST_WORDS_IN_A_VALUE


def _record_pages(records: Iterable[Record], prefix: str = "") -> Pages:
    """A document without an id is known by its title, or by its number where that is missing or taken."""
    taken: set[str] = set()
    empty = []
    for number, record in enumerate(records, 1):
        with with_location(record) as fields:
            title = read_name(fields.get("title", ""))
            unnamed = title if title and nfc(title) not in taken else f"{title}#{number}"
            page_id, content = read_name(fields.get("id", unnamed)), checked_content(fields.get("text", ""))
            if nfc(page_id) in taken:
                raise FvError(f"the id {page_id} is repeated. Give each document once.")
            taken.add(nfc(page_id))
            page_id = prefix + page_id.removeprefix("#") if prefix else page_id
            # Splitting is slow, so a resumed build leaves it out. A list is read now, while its faults have a place.
            page = functools.partial(read_page, page_id, title, content)
            whole = None if isinstance(content, str) else page()
        if whole.lines if whole else content:
            yield whole or page
        else:
            empty.append(record.place)
    if empty:
        logger.warning("Left out %d documents without text: %s.", len(empty), listed(empty))
