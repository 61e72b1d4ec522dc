"""Recipes: YAML files that become a method's config, which refuses keys and values that it does not have."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import TypeAdapter, ValidationError

from fv_harness._util.files import read_text
from fv_harness.errors import FvError

T = TypeVar("T")

_SHORT_NAMES = {"chain_ranker": "chain", "nli_verifier": "verifier"}


class _Loader(yaml.SafeLoader):
    """Also reads `1e-2`, `1.0e3` and `-.5` as numbers, as YAML 1.2 does. PyYAML takes them for text."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)[eE][-+]?\d+|\.\d+)$"), list("-+.0123456789")
)


def read_recipe(path: Path, overrides: Sequence[str]) -> dict[str, Any]:
    """The file's values, over those of the recipe that it `extends`, changed by `section.key=value` overrides."""
    values = _read_values(path, ())
    for override in overrides:
        dotted, equals, value = override.partition("=")
        *sections, key = dotted.split(".")
        section = values
        for name in sections:
            section = section.setdefault(name, {}) if isinstance(section, dict) else None
        if not equals or not isinstance(section, dict):
            raise FvError(f"The override {override!r} names no setting. Write section.key=value.")
        section[key] = _parse(value, override)
    return values


def shipped_recipes() -> dict[str, Path]:
    """The package's recipes, by names such as `mrr_fv/fever`."""
    found = {
        f"{_SHORT_NAMES.get(path.parts[-3], path.parts[-3])}/{path.stem}": path
        for path in Path(__file__).parents[1].glob("methods/*/recipes/*.yaml")
    }
    return dict(sorted(found.items()))


def find_recipe(name: str | Path, folder: Path = Path()) -> Path:
    """The user's file of this name, as seen from `folder`, or else the shipped recipe."""
    path, shipped = folder / Path(name).expanduser(), shipped_recipes()
    if path.exists() and not path.is_dir():
        return path
    if name not in shipped:
        raise FvError(f"There is no recipe {name}. Name a YAML file, or one of: {', '.join(shipped)}.")
    return shipped[str(name)]


def _read_values(path: Path, extended_by: Sequence[Path]) -> dict[str, Any]:
    if path.resolve() in extended_by:
        raise FvError(f"{path} extends itself. Remove one `extends`.")
    values = _parse(read_text(path), str(path))
    if not isinstance(values, dict):
        raise FvError(f"{path} must hold `key: value` lines.")
    if base := values.pop("extends", None):
        values = _merged(_read_values(find_recipe(str(base), path.parent), [*extended_by, path.resolve()]), values)
    return dict(values)


def _merged(base: Any, changes: Any) -> Any:
    """Sections are merged key by key. A list or any other value replaces the base's."""
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    return changes


def load_config(kind: type[T], path: Path, overrides: Sequence[str] = ()) -> T:
    """Builds `kind`, which may nest dataclasses, from a recipe."""
    try:
        return TypeAdapter(kind).validate_python(read_recipe(path, overrides), extra="forbid")
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] in ("unexpected_keyword_argument", "extra_forbidden"):
            raise FvError(f"{path}: unknown key {key}. Remove it or correct its spelling.") from None
        raise FvError(f"{path}: {key + ': ' if key else ''}{problem['msg'].removeprefix('Value error, ')}") from None


def _parse(text: str, name: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise FvError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from None
