"""Opens the corpus that a user names: a folder, or a data set that `fv publish` put on the Hub."""

import re
from pathlib import Path

from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError, first_line

CORPUS_FOLDER = "corpus"

_HUB_ID = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>[\w./-]+))?")


def open_corpus(name: str) -> Corpus:
    """`name` is a folder, or a Hub data set's id with an optional `@revision`."""
    folder = Path(name).expanduser()
    if not folder.exists() and not folder.parent.exists() and (match := _HUB_ID.fullmatch(name)):
        folder = _download(match["repo"], match["revision"])
    return Corpus(folder / CORPUS_FOLDER if (folder / CORPUS_FOLDER / "corpus.json").exists() else folder)


def _download(repo: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(
            snapshot_download(repo, repo_type="dataset", revision=revision, allow_patterns=f"{CORPUS_FOLDER}/*")
        )
    except (OSError, ValueError) as error:
        cause = first_line(error)
        raise FvError(f"{repo} is neither a folder nor a Hub data set within reach ({cause}). Check it.") from None
