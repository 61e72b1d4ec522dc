"""The exact content of a Hub repository, which is either written to a folder or uploaded."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, RepoCard, get_token
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import httpx

from fv_harness.errors import FvError


@dataclass(frozen=True)
class Repository:
    """What to publish.

    Attributes:
        files: Each file's source or content, by its path in the repository.
        replaces: Patterns for files of an earlier upload that would be read together with the new ones.
    """

    repo_id: str
    kind: Literal["model", "dataset", "space"]
    files: Mapping[str, Path | bytes]
    replaces: Sequence[str] = ()

    def listing(self) -> str:
        """A line for each file, with its size."""
        sizes = {
            name: len(each) if isinstance(each, bytes) else each.stat().st_size for name, each in self.files.items()
        }
        return "\n".join(f"{size:>15,}  {name}" for name, size in sorted(sizes.items()))


def require_new(folder: Path) -> None:
    """Refuses a folder that holds something."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FvError(f"{folder} exists already. Remove it, or name a new folder with --out.")


def require_token() -> None:
    """Refuses a user who is not logged in to the Hub."""
    if not get_token():
        raise FvError("Uploading needs a Hub token with write access. Run `hf auth login` or set HF_TOKEN.")


def write_folder(repository: Repository, folder: Path) -> None:
    """Writes the files into a new folder, which appears only when it is whole."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".fv-") as work:
        whole = Path(work, "repository")
        for name, content in repository.files.items():
            (whole / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                (whole / name).write_bytes(content)
            else:
                shutil.copyfile(content, whole / name)
        whole.replace(folder)


def upload(repository: Repository, *, private: bool = False) -> str:
    """Creates the repository if need be, and uploads it in one commit. Returns its address."""
    api = HfApi()
    try:
        return _upload(api, repository, private)
    except HfHubHTTPError as error:
        status, said = error.response.status_code, " ".join((error.server_message or "no reason given").split())
        remedy = "Use a token that may write there." if status in (401, 403) else "Run the command again to resume."
        raise FvError(f"The Hub refused {repository.repo_id} with HTTP {status} ({said}). {remedy}") from None
    except httpx.TransportError:
        raise FvError(f"{api.endpoint} cannot be reached. Check the network, and run the command again.") from None
    except FvError:
        raise
    except ValueError as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise FvError(f"The Hub refused {repository.repo_id}: {cause}. Check --license and the names.") from None


def _upload(api: HfApi, repository: Repository, private: bool) -> str:
    repo_id, kind = repository.repo_id, repository.kind
    card = repository.files["README.md"]
    assert isinstance(card, bytes)
    # The commit checks the card too, but by then the repository exists.
    RepoCard(card.decode()).validate(kind)
    sdk = "static" if kind == "space" else None
    url = api.create_repo(repo_id, repo_type=kind, private=private or None, exist_ok=True, space_sdk=sdk)
    if private and not api.repo_info(repo_id, repo_type=kind).private:
        raise FvError(f"{repo_id} exists and is public. Make it private on the Hub, or leave --private out.")
    stale = [
        CommitOperationDelete(name)
        for name in api.list_repo_files(repo_id, repo_type=kind)
        if name not in repository.files and any(fnmatchcase(name, pattern) for pattern in repository.replaces)
    ]
    added = [CommitOperationAdd(name, content) for name, content in repository.files.items()]
    api.create_commit(repo_id, [*stale, *added], repo_type=kind, commit_message="Publish with fv_harness")
    return str(url)
