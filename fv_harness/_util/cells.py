"""A table's values as plain data, whichever program stored them."""

import ast
import datetime
import json
import re
import warnings
from decimal import Decimal
from typing import Any

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_WITHOUT_COMMAS = re.compile(rf"\[(?:(?:{_QUOTED})\s*)+\]")


def is_filled(value: object) -> bool:
    """pandas writes a missing value as NaN, which differs from itself."""
    return value not in (None, "", [], "[]") and value == value


def written_value(text: str) -> list[Any] | dict[Any, Any] | None:
    """The list or the object that a cell holds, as JSON, pandas or NumPy writes it."""
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    if _WITHOUT_COMMAS.fullmatch(text):
        text = f"[{', '.join(re.findall(_QUOTED, text))}]"
    if text.startswith("[{"):
        text = text.replace("}\n {", "}, {")
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):  # Python warns of escapes that it does not know.
                value = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return value if isinstance(value, list | dict) else None
    return None


def as_json(value: Any) -> Any:
    """What JSON would hold. Parquet gives an object the keys of all the others, so its null keys are dropped."""
    if isinstance(value, dict):
        return {key: as_json(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta | Decimal):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return None if value != value else value
