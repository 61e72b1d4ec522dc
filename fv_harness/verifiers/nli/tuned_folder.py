"""The folder of a fine-tuned verifier.

config.json     `Manifest`
training.json   how it was trained
selector/, classifier/   each an ordinary transformers model
ranker/         a chain ranker, if one found its evidence in training
"""

from pathlib import Path
from typing import Any, Literal

from huggingface_hub import snapshot_download
from pydantic import BaseModel, PositiveInt, ValidationError

from fv_harness.errors import FvError
from fv_harness.models.pretrained import loading
from fv_harness.retrieval.chain.model import check_retrieval_version
from fv_harness.retrieval.retriever import is_portable
from fv_harness.verifiers.corpus_evidence import TrainedSearch
from fv_harness.verifiers.nli.page_rule import PageRule
from fv_harness.verifiers.nli.verifier import MOST_SCORED, NliVerifier

MODEL_TYPE = "fv_verifier"
PARTS = ("selector", "classifier")
# A manifest's name for the retriever in the folder `RANKER`.
OWN_RANKER, RANKER = "chain", "ranker"


class Manifest(BaseModel):
    """Format 1 has no `search`, `most_scored` or page rule's `shortlist`.

    Attributes:
        page_rule: If pages are judged apart.
        retrieval_version: If training searched a corpus.
        search: How it did, unless that took the user's own files or code.
        most_scored: The most passages of a claim that the selector reads: at least all that the search found.
    """

    model_type: str = MODEL_TYPE
    format: Literal[1, 2] = 2
    page_rule: PageRule | None
    retrieval_version: int | None = None
    search: TrainedSearch | None = None
    most_scored: PositiveInt = MOST_SCORED


def load_tuned(name: str, *, revision: str | None = None, dtype: str = "auto", device: Any = None) -> NliVerifier:
    """From a folder, or a Hub repository that holds one."""
    with loading(name):
        folder = Path(name if Path(name).is_dir() else snapshot_download(name, revision=revision))
    try:
        manifest = Manifest.model_validate_json((folder / "config.json").read_bytes())
    except ValidationError:
        raise FvError(f"{name}'s config.json is damaged or from a later release. Upgrade fv_harness.") from None
    search, parts = manifest.search, list(PARTS)
    if search and search.retriever == OWN_RANKER:
        search, parts = search._replace(retriever=f"chain:{(folder / RANKER).resolve()}"), [*parts, RANKER]
    elif search and not is_portable(search.retriever):
        raise FvError(f"{name}'s config.json names the retriever {search.retriever}, which a model may not choose.")
    if missing := [part for part in parts if not (folder / part).is_dir()]:
        raise FvError(f"{name} lacks its folder {missing[0]}. Copy the whole of the model's folder.")
    if manifest.retrieval_version:
        check_retrieval_version(name, manifest.retrieval_version)
    verifier = NliVerifier(str(folder / "classifier"), selector=str(folder / "selector"), dtype=dtype, device=device)
    verifier.page_rule, verifier.most_scored = manifest.page_rule, manifest.most_scored
    verifier.trained_search, verifier.tuned = search, (name, str(folder))
    return verifier
