"""The plain files that stages pass on, and hashes of them and of settings."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from fv_harness._util.files import json_records, sha256, write_text
from fv_harness.errors import FvError

T = TypeVar("T")


def digest(*values: object) -> str:
    """A hash of plain data and dataclasses."""
    return hashlib.sha256(to_json(values)).hexdigest()[:32]


def content_hash(path: Path) -> list[str]:
    """The hash of a file, or of each set of weights in a folder."""
    return [sha256(file) for file in ([path] if path.is_file() else sorted(path.glob("*.safetensors")))]


def write_rows(path: Path, rows: Iterable[object]) -> None:
    """Writes dataclasses as JSON Lines."""
    write_text(path, "".join(f"{to_json(row).decode()}\n" for row in rows))


def read_rows(path: Path, kind: type[T]) -> list[T]:
    """Reads what `write_rows` wrote, or the same from another hand."""
    adapter, rows = TypeAdapter(kind), []
    for place, fields in json_records(path):
        try:
            rows.append(adapter.validate_python(fields))
        except ValidationError as error:
            problem = error.errors()[0]
            raise FvError(f"{place}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}. Mend that line.") from None
    return rows
