"""Finds a benchmark's files in `FV_DATA_DIR`, or downloads and checks them."""

import functools
import logging
import os
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import requests
from filelock import FileLock
from tqdm import tqdm

from fv_harness.errors import FvError
from fv_harness.files import cache_dir, sha256

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = (15, 60)

Origin = Literal["official", "unofficial", "unchecked", "own"]


@dataclass(frozen=True)
class OfficialFile:
    """A published file. Its size and hash are `None` where nobody has recorded them."""

    benchmark: str
    url: str
    size: int | None
    sha256: str | None
    mirrors: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The official file name."""
        return self.url.rpartition("/")[2]


@dataclass(frozen=True)
class Source:
    """Which bytes a result rests on.

    Attributes:
        origin: Whether the hash is the official one; "unchecked" where none is known, and
            "own" for data that has no official version.
    """

    name: str
    sha256: str
    origin: Origin

    def as_json(self) -> dict[str, str]:
        """As runs and `fv score --json` store it, where the origin's key is `standing`."""
        return {"name": self.name, "sha256": self.sha256, "standing": self.origin}


def origin_notes(origins: Container[str]) -> list[str]:
    """What must be said beside a figure that rests on files of these origins."""
    return [f"{origin} files" for origin in ("unofficial", "unchecked") if origin in origins]


def supplied_path(file: OfficialFile) -> Path | None:
    """The user's copy in `FV_DATA_DIR`, if there is one."""
    if not (setting := os.environ.get("FV_DATA_DIR")):
        return None
    folder = Path(setting).expanduser()
    if not folder.is_dir():
        raise FvError(f"FV_DATA_DIR is {folder}, which is not a folder. Correct it, or unset it to download the data.")
    path = folder / file.benchmark / file.name
    return path if path.is_file() else None


def identify(file: OfficialFile) -> Source:
    """What `fetch` will give, without a download where the official hash settles it."""
    if file.sha256 and not supplied_path(file):
        return Source(file.name, file.sha256, "official")
    path = fetch(file)
    digest = sha256(path)
    if file.sha256 not in (None, digest):
        _warn_once(path)
        return Source(file.name, digest, "unofficial")
    return Source(file.name, digest, "official" if file.sha256 else "unchecked")


@functools.cache
def _warn_once(path: Path) -> None:
    logger.warning("%s is not the official file: its figures may not compare with published ones.", path)


def fetch(file: OfficialFile) -> Path:
    """The user's copy, or else a checked download, which resumes if it was interrupted."""
    if supplied := supplied_path(file):
        return supplied
    path = cache_dir() / "downloads" / file.benchmark / file.name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f"{file.name}.lock")):
            if not path.exists():
                _download(file, path)
    elif file.sha256 not in (None, sha256(path)):
        raise FvError(f"{path} has changed since it was downloaded. Delete it and run again.")
    return path


def _download(file: OfficialFile, path: Path) -> None:
    part = path.with_name(f"{file.name}.part")
    by_hand = f"put the file at $FV_DATA_DIR/{file.benchmark}/{file.name}"
    if not file.sha256:
        part.unlink(missing_ok=True)  # Without a hash, nothing would show that two halves belong together.
    try:
        if not (part.exists() and part.stat().st_size == file.size):
            _receive(file, part)
    except requests.HTTPError as error:
        status = error.response.status_code
        if status == requests.codes.range_not_satisfiable:
            part.unlink()
        raise FvError(f"{file.url} answered HTTP {status}. Try again later, or {by_hand}.") from None
    except requests.RequestException:
        raise FvError(
            f"{file.name} is not on this machine and {file.url} cannot be reached. Check the network, or {by_hand}."
        ) from None
    if file.size and part.stat().st_size < file.size:
        raise _cut_off(file, part)
    if file.sha256 not in (None, sha256(part)):
        part.unlink()
        raise FvError(f"{file.url} sent a file with the wrong SHA-256, which was discarded. Try again, or {by_hand}.")
    part.replace(path)


def _receive(file: OfficialFile, part: Path) -> None:
    have = part.stat().st_size if part.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(file.url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        if response.status_code != requests.codes.partial_content:
            have = 0
        progress = tqdm(desc=file.name, total=file.size, initial=have, unit="B", unit_scale=True, delay=1)
        try:
            with part.open("ab" if have else "wb") as out, progress:
                for chunk in response.iter_content(1 << 16):
                    progress.update(out.write(chunk))
        except requests.RequestException:
            raise _cut_off(file, part) from None
    if file.size and not have and part.stat().st_size < file.size and "Content-Length" in response.headers:
        part.unlink()
        raise FvError(f"{file.url} sent a wrong file, shorter than the official one. Check for a proxy's login page.")


def _cut_off(file: OfficialFile, part: Path) -> FvError:
    return FvError(f"The download of {file.url} was cut off after {part.stat().st_size:,} bytes. Run again to resume.")
