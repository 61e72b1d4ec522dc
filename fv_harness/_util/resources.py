"""The folders that sit beside the package in a checkout and inside it in a wheel."""

from pathlib import Path


def shipped(name: str) -> Path:
    """The path of `tasks` or `hub_cards`."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name
