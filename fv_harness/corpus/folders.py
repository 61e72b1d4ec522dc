"""Which of a folder's files are documents, and which are left out."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from fv_harness._util.files import cache_dir
from fv_harness._util.tables import TABLES, TableFile, table_kind
from fv_harness.corpus.converted import CONVERTED
from fv_harness.corpus.layout import nfc
from fv_harness.errors import FvError

TEXTS = (".txt", ".md", ".markdown", ".mdx", ".rst")
_LITTER = (".git", ".DS_Store")
# Indexed, a table of claims or of answers would support whatever it holds.
_UNDER_TEST = {"claim": ("claim", "claims", "claim_text", "response", "actual_output")}


def folder_files(path: Path, without: Collection[Path] = ()) -> tuple[dict[str, Path], dict[Path, str]]:
    """The documents by name, and the rest with the reason. A folder is read once, by its own name before a link's."""
    files, others, starts, seen = {}, {}, [path], set()
    excluded = {each.resolve() for each in without}

    def unopened(error: OSError) -> None:
        others[Path(error.filename)] = "cannot be opened"

    for start in starts:
        for parent, folders, names in os.walk(start, onerror=unopened):
            real = Path(parent).resolve()
            ours = real == cache_dir().resolve() or {"corpus.json", "rows.bin"} <= set(names)
            if ours or real in seen or real in path.resolve().parents:
                others |= {} if ours else {Path(parent): "links back"}
                folders.clear()
                continue
            seen.add(real)
            hidden = [name for name in (*folders, *names) if name.startswith((".", "~$"))]
            others |= {Path(parent, n): "hidden" for n in hidden if not n.endswith((*_LITTER, ".lock", ".partial"))}
            folders[:] = sorted(name for name in folders if name not in hidden)
            starts += [Path(parent, name) for name in folders if Path(parent, name).is_symlink()]
            for file in (Path(parent, name) for name in names if name not in hidden):
                if reason := "part of this check" if excluded and file.resolve() in excluded else _why_not(file):
                    others[file] = reason
                else:
                    files[nfc(file.relative_to(path).as_posix())] = file
    return dict(sorted(files.items())), dict(sorted(others.items()))


def _why_not(file: Path) -> str:
    if not file.is_file():
        return "cannot be opened"
    if file.suffix.lower() in (".html", ".htm") and _is_our_page(file):
        return "shows checked answers"
    if table_kind(file) in TABLES:
        return "holds claims" if _holds_claims(file) else ""
    return "" if table_kind(file) in TEXTS or file.suffix.lower() in CONVERTED else "unknown kind"


def _is_our_page(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as page:  # A fault is named when it is read.
        return b'<meta name="generator" content="fv_harness">' in page.read(1000)
    return False


def _holds_claims(file: Path) -> bool:
    try:
        return bool(next(iter(TableFile(file, _UNDER_TEST)), None))
    except FvError:  # It has no such column, or a fault that is named when it is read.
        return False
