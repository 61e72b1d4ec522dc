"""`--seeds NAME RUN...`: which runs are repeats of one system."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from fv_harness.errors import FvError
from fv_harness.report.entries import Entry
from fv_harness.report.systems import systems_of
from fv_harness.runs.logs import find_results


def name_repeats(seeds: Mapping[str, Sequence[Path]]) -> dict[Path, str]:
    """The system of each results file."""
    names: dict[Path, str] = {}
    for name, paths in seeds.items():
        if _is_other_run(Path(name), paths):
            raise FvError(f"--seeds takes a name first, and {name} is a run. Write --seeds NAME {name} ...")
        for file in (file for path in paths for file in find_results(path)):
            if names.setdefault(file.resolve(), name) != name:
                raise FvError(f"{file} is in --seeds {names[file.resolve()]} and in --seeds {name}. Give it once.")
    return names


def _is_other_run(name: Path, paths: Sequence[Path]) -> bool:
    """Whether the name was forgotten, which would leave the first repeat out."""
    try:
        return bool(name.exists() and find_results(name)) and all(
            name.resolve() not in (path.resolve(), *path.resolve().parents) for path in paths
        )
    except (FvError, OSError):
        return False


def _manner(entry: Entry) -> str:
    return shots.manner if (shots := entry.run.model.shots) else "zero-shot"


def check_repeats(seeds: Mapping[str, Sequence[Path]], sections: Sequence[Sequence[Entry]]) -> None:
    """Refuses what would give a mean of unlike things, or two rows of one name."""
    repeated: Counter[str] = Counter()
    for system in (system for entries in sections for system in systems_of(entries)):
        first, *others = system.repeats
        if not first.repeat_of and system.name in seeds:
            raise FvError(f"Another run is called {system.name} too. Give --seeds a different name.")
        for other in others:
            if _manner(other) != _manner(first):
                raise FvError(
                    f"{first.label} is {_manner(first)} and {other.label} is {_manner(other)}, so they are not repeats "
                    f"of {system.name}. Give each a --seeds of its own."
                )
            if other.rows.keys() != first.rows.keys():
                raise FvError(
                    f"{first.label} and {other.label} answered different claims of {first.evaluation.data}, so they "
                    f"are not repeats of {system.name}. Run them on the same claims, with the same --limit."
                )
        repeated[first.seeds or ""] += len(others)
    if lone := [name for name in seeds if not repeated[name]]:
        raise FvError(
            f"--seeds {lone[0]} has no two runs on the same task. Give the name, and then each repeat's own folder."
        )
