"""Checked readers for the fields that the benchmarks' files have in common."""

import re
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fv_harness.claims import SentenceRef, Verdict, encodable
from fv_harness.errors import FvError, first_line


def fold_label(label: object) -> str:
    """A label without regard to case, width, a full stop, or spaces against hyphens and underscores."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", str(label))).strip().removesuffix(".").upper()


def read_label(label: object, labels: Mapping[Verdict, str]) -> Verdict:
    """The first verdict that `labels` spells as `label`."""
    for verdict, spelling in labels.items():
        if fold_label(label) == fold_label(spelling):
            return verdict
    raise FvError(f"unknown label {label!r}. Use one of: {', '.join(dict.fromkeys(labels.values()))}.")


def read_predicted_label(label: object, labels: Mapping[Verdict, str]) -> Verdict | None:
    """As `read_label`, with null for an unanswered claim."""
    return None if label is None else read_label(label, labels)


def read_id(value: object) -> str | int:
    """A claim's id, also where a tool saved 3 as 3.0."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, bool) or not isinstance(value, str | int) or value == "":
        raise FvError(f"the id {value!r} is neither text nor a whole number.")
    return encodable(value) if isinstance(value, str) else value


def read_claim_text(value: object) -> str:
    """A claim's text."""
    if not isinstance(value, str) or not value.strip():
        raise FvError(f"the claim is {value!r}. It must be text that is not empty.")
    return encodable(value)


def read_list(value: object, what: str) -> list[Any]:
    """A JSON array; text would otherwise pass as a list of letters."""
    if not isinstance(value, list):
        raise FvError(f"{what} must be a list, not {str(value)[:40]!r}.")
    return value


def read_line(value: object) -> int:
    """A sentence number, also where a tool saved it as "3" or 3.0."""
    if not (match := re.fullmatch(r"\s*(-?\d+)(?:\.0)?\s*", str(value))):
        raise FvError(f"the sentence number {value!r} is not a whole number.")
    return int(match[1])


def read_refs(value: object) -> tuple[SentenceRef, ...]:
    """A list of [page, line] pairs. A page called 1984 may have been saved as a number."""
    pairs = read_list(value, "the evidence")
    for pair in pairs:
        if not isinstance(pair, list) or len(pair) != 2 or not isinstance(pair[0], str | int):
            raise FvError(f"the evidence {pair!r} is not a [page, line] pair.")
    return tuple(SentenceRef(str(page), read_line(line)) for page, line in pairs)


@contextmanager
def reading_archive(path: Path) -> Iterator[None]:
    """Turns the errors of a damaged archive into one message."""
    try:
        yield
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError) as error:
        raise FvError(f"{path} is cut off or damaged ({first_line(error)}). Get the file again.") from None
