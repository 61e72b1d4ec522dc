"""Imports the code that a user names, and says in one line what went wrong inside it."""

import functools
import importlib
import importlib.util
import re
import sys
import sysconfig
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from fv_harness.errors import FvError, first_line

_DOTTED = re.compile(r"[\w-]+(\.[\w-]+)*")
_LIBRARIES = (Path(__file__).parents[1], *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")))


def import_object(name: str) -> Any:
    """What `MODULE:NAME` or `path/to/file.py:NAME` names. The module may be installed, or in the current folder."""
    place, _, attribute = name.strip().rpartition(":")
    is_file = place.endswith(".py")
    if not _DOTTED.fullmatch(attribute) or not (is_file or _DOTTED.fullmatch(place)):
        raise FvError(f"{name!r} does not name Python code. Write MODULE:NAME or path/to/file.py:NAME.")
    file = Path(place).expanduser().resolve()
    if is_file and not file.is_file():
        raise FvError(f"There is no file {place}. Check the path.")
    # Last on the path, so that a file such as datasets.py does not hide the library from us.
    if (folder := str(file.parent if is_file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        module = _import_file(file) if is_file else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        if not is_file and isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}."):
            raise FvError(
                f"There is no module {place}, installed or in {folder}. Check the name, or give its file's path."
            ) from None
        raise FvError(f"Importing {place} failed with {describe_error(error)}.") from error
    try:
        return functools.reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise FvError(f"{module.__file__ or place} defines no {attribute}. Check the name.") from None


@functools.cache
def _import_file(file: Path) -> ModuleType:
    # Dataclasses and pickle look a module up by its name, which must not be taken from another module.
    found = importlib.util.find_spec(file.stem) if file.stem.isidentifier() and file.stem not in sys.modules else None
    if found and found.origin and Path(found.origin) == file:
        return importlib.import_module(file.stem)
    spec = importlib.util.spec_from_file_location(str(file).replace(".", "_"), file)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def is_users(file: str) -> bool:
    """Whether this source file is neither Python's, an installed library's nor ours."""
    return not file.startswith("<frozen") and set(Path(file).parents).isdisjoint(_LIBRARIES)


def describe_error(error: BaseException) -> str:
    """Such as "KeyError: 'text' (mine.py, line 7)": the innermost line that is the user's own, if any is."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    message = first_line(error)
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
        message = error.msg
    places = [(file, line) for file, line in places if not file.startswith("<frozen")]
    own = [(file, line) for file, line in places if is_users(file)]
    where = [f" ({Path(file).name}, line {line})" for file, line in (own or places)[-1:]]
    return "".join([type(error).__name__, f": {message}" if message else "", *where])
