"""Finds a benchmark's files in `FV_DATA_DIR`, or downloads and checks them.

A user's file with another hash than the official one is used, and marks all that is made from it as unofficial. A
download with no known hash cannot be resumed, and starts over. Neither the official addresses nor FEVER's mirror has
been tried live, and the readers have met the two Wikipedia archives only as subsets and generated files.
"""

import functools
import logging
import os
from collections.abc import Container, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from time import sleep
from typing import Literal, Self

import requests
from filelock import FileLock
from tenacity import RetryCallState, retry, retry_if_result, stop_after_attempt, wait_exponential
from tqdm import tqdm

from fv_harness._util.files import cache_dir, sha256
from fv_harness.errors import FvError, writing

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = (15, 60)
_ROUNDS = 4
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, HTTPStatus.TOO_MANY_REQUESTS)

Origin = Literal["official", "unofficial", "unchecked", "own"]


@dataclass(frozen=True)
class OfficialFile:
    """A published file, and other addresses of the same bytes. Size and hash are `None` where nobody recorded them."""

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

    @classmethod
    def joined(cls, sources: Sequence[Self]) -> Self:
        """Files that are read as one: their names and their hashes, with a plus between."""
        origin = next((each.origin for each in sources if each.origin != "official"), sources[0].origin)
        return cls(" + ".join(each.name for each in sources), "+".join(each.sha256 for each in sources), origin)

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


def at_hand(file: OfficialFile) -> bool:
    """Whether `fetch` needs no download."""
    return bool(supplied_path(file)) or _download_path(file).exists()


def _download_path(file: OfficialFile) -> Path:
    return cache_dir() / "downloads" / file.benchmark / file.name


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
    path = _download_path(file)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f"{file.name}.lock")):
            if not path.exists():
                _download(file, path)
    elif file.sha256 not in (None, sha256(path)):
        raise FvError(f"{path} has changed since it was downloaded. Delete it and run again.")
    return path


class _DownloadError(Exception):
    """Why an address gave no file, and whether trying it again may help."""

    def __init__(self, reason: str, *, passing: bool) -> None:
        super().__init__(reason)
        self.passing = passing


def _download(file: OfficialFile, path: Path) -> None:
    """Tries each address in turn, in rounds. The rounds start over for as long as they bring new bytes."""
    part = path.with_name(f"{file.name}.part")
    failures: dict[str, _DownloadError] = {}

    def hopeful() -> list[str]:
        return [url for url in (file.url, *file.mirrors) if url not in failures or failures[url].passing]

    def warn(state: RetryCallState) -> None:
        logger.warning("%s %s. Trying again in %d s.", hopeful()[0], failures[hopeful()[0]], state.upcoming_sleep)

    @retry(
        retry=retry_if_result(lambda whole: not whole and bool(hopeful())),
        stop=stop_after_attempt(_ROUNDS),
        wait=wait_exponential(),
        sleep=sleep,
        before_sleep=warn,
        retry_error_callback=lambda _state: False,
    )
    def received() -> bool:
        for url in hopeful():
            try:
                with writing(part):
                    _receive(file, url, part)
                return True
            except _DownloadError as failure:
                failures[url] = failure
        return False

    most = -1
    while hopeful() and _size(part) > most:
        most = _size(part)
        if received():
            part.replace(path)
            return
    reasons = "; ".join(f"{url} {failure}" for url, failure in failures.items())
    again = "run again to resume" if file.sha256 and _size(part) else "run again"
    raise FvError(
        f"{file.name} is not on this machine, and {reasons}. Check the network and {again}, "
        f"or put the file at $FV_DATA_DIR/{file.benchmark}/{file.name}."
    )


def _receive(file: OfficialFile, url: str, part: Path) -> None:
    """Makes `part` the whole file, or raises `_DownloadError`."""
    if not file.sha256:
        part.unlink(missing_ok=True)  # Without a hash, nothing would show that two halves belong together.
    if _size(part) != file.size:
        _append(file, url, part)
    if file.size and _size(part) < file.size:
        raise _cut_off(part)
    if file.sha256 not in (None, sha256(part)):
        part.unlink()
        raise _DownloadError("sent a file with the wrong SHA-256, which was discarded", passing=False)


def _append(file: OfficialFile, url: str, part: Path) -> None:
    have = _size(part)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        response = requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS)
    except requests.RequestException:
        raise _DownloadError("cannot be reached", passing=True) from None
    with response:
        status = response.status_code
        if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            part.unlink(missing_ok=True)
        if not response.ok:
            raise _DownloadError(f"answered HTTP {status}", passing=status in _PASSING or status >= 500)
        if status != HTTPStatus.PARTIAL_CONTENT:
            have = 0
            if file.size and response.headers.get("Content-Length") not in (None, str(file.size)):
                raise _DownloadError("sent a file of the wrong size, such as a proxy's login page", passing=False)
        progress = tqdm(desc=file.name, total=file.size, initial=have, unit="B", unit_scale=True, delay=1)
        try:
            with part.open("ab" if have else "wb") as out, progress:
                for chunk in response.iter_content(1 << 16):
                    progress.update(out.write(chunk))
        except requests.RequestException:
            raise _cut_off(part) from None


def _size(part: Path) -> int:
    return part.stat().st_size if part.exists() else 0


def _cut_off(part: Path) -> _DownloadError:
    return _DownloadError(f"was cut off after {_size(part):,} bytes", passing=True)
