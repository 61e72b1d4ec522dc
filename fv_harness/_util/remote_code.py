"""The export step: copies our modules beside a model, so that it loads without this package.

Hub code must be one flat folder of `from .x import y` imports. A module that is to be
exported imports ours only as `from fv_harness.a.b import name`, where `b` is a module
and not a package.
"""

import re
from pathlib import Path

_PACKAGE = "fv_harness"
_IMPORT = re.compile(rf"^(\s*)from {_PACKAGE}\.([\w.]+) import", re.MULTILINE)


def flat_name(module: str) -> str:
    """The exported name of a module: `corpus_store` for `fv_harness.corpus.store`."""
    return module.removeprefix(f"{_PACKAGE}.").replace(".", "_")


def export_code(module: str, folder: Path) -> list[Path]:
    """Copies `module`, and all of ours that it imports, into `folder`. Returns the files."""
    folder.mkdir(parents=True, exist_ok=True)
    pending = [module.removeprefix(f"{_PACKAGE}.")]
    written: dict[str, Path] = {}
    while pending:
        name = pending.pop()
        if name in written:
            continue
        source = Path(__file__).parents[1].joinpath(*name.split(".")).with_suffix(".py").read_text(encoding="utf-8")
        pending += [match[2] for match in _IMPORT.finditer(source)]
        written[name] = folder / f"{flat_name(name)}.py"
        flat = _IMPORT.sub(lambda match: f"{match[1]}from .{flat_name(match[2])} import", source)
        written[name].write_text(flat, encoding="utf-8")
    return list(written.values())
