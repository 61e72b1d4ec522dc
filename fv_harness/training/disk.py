"""A dry run's check of the disk."""

import os
import shutil
from pathlib import Path

from fv_harness.errors import FvError


def check_disk(folder: Path, needed: int) -> str:
    """Whether `needed` bytes can be written in a folder, which need not exist yet."""
    folder = folder.expanduser()
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise FvError(f"Cannot write in {existing}. Choose another folder for the output.")
    free = shutil.disk_usage(existing).free
    sizes = f"about {max(needed / 1e9, 0.1):.1f} GB in {folder}, where {free / 1e9:.1f} GB are free"
    if needed > free:
        raise FvError(f"The run needs {sizes}. Make room, or choose another folder for the output.")
    return f"Disk: {sizes}"
