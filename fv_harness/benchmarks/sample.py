"""A small benchmark in FEVER's format that ships with the package. Its labels are model-labelled."""

from collections.abc import Iterator
from pathlib import Path

from fv_harness._util.files import json_records, sha256
from fv_harness.benchmarks.base import Split
from fv_harness.benchmarks.downloads import Source
from fv_harness.benchmarks.fever import Fever
from fv_harness.claims import Claim
from fv_harness.corpus.layout import Page
from fv_harness.errors import FvError

_CLAIMS = Path(__file__).with_name("sample_data") / "claims.jsonl"
_PAGES = _CLAIMS.with_name("pages.jsonl")


class Sample(Fever):
    """Claims and pages written for this project by a language model, for trying things out."""

    name = "sample"
    title = "The sample"
    homepage = ""
    licence = "apache-2.0"
    citation = "fv_harness, model-labelled"
    published = ()
    hub_dataset = None
    corpus_credit = ""
    training_split = None
    retriever = "multihop"

    def load_split(self, name: str | None = None) -> Split:
        if name not in (None, "dev"):
            raise FvError(f"The sample has no split {name!r}. Leave fv_split out.")
        return Split("model-labelled", self.read_claims(_CLAIMS), _CLAIMS, Source(_CLAIMS.name, sha256(_CLAIMS), "own"))

    def cluster_of(self, claim: Claim) -> None:
        """Its claims count as independent, unlike FEVER's."""

    def corpus_source(self) -> Source:
        return Source(_PAGES.name, sha256(_PAGES), "own")

    def _corpus_pages(self) -> Iterator[Page]:
        for _, page in json_records(_PAGES):
            yield Page(page["title"], page["title"], tuple(enumerate(page["sentences"])))
