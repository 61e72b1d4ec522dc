"""The base of benchmarks in which each row holds a claim, its evidence as text, and its label."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fv_harness._util.files import short_hash, with_location
from fv_harness.benchmarks.base import Benchmark, Split
from fv_harness.benchmarks.fields import read_claim_text, read_id, read_label
from fv_harness.claims import Claim
from fv_harness.corpus.layout import Page
from fv_harness.errors import FvError


class RowEvidence(NamedTuple):
    """Evidence under one title. A blank line is not shown, and keeps its number."""

    title: str
    lines: Sequence[str]


class RowBenchmark(Benchmark):
    """Has label metrics alone. A page's id is the hash of its text, so it tells a model nothing of the row."""

    blind_split = None
    has_documents = True

    @abstractmethod
    def read_evidence(self, fields: dict[str, Any]) -> list[RowEvidence]:
        """All that a model may see of the row, beside the claim and its speaker."""

    def row_claim(self, claim_id: object, text: object, fields: dict[str, Any], **details: Any) -> Claim:
        """The claim of a row whose gold is in `label`. `details` are further fields of `Claim`."""
        label = self.other_labels.get(fields["label"]) or read_label(fields["label"], self.labels)
        pages = tuple(self._pages(fields))
        return Claim(read_id(claim_id), read_claim_text(text), label, pages=pages, **details)

    def _pages(self, fields: dict[str, Any]) -> dict[str, Page]:
        pages = {}
        for title, texts in self.read_evidence(fields):
            if lines := tuple((line, text.strip()) for line, text in enumerate(texts) if text.strip()):
                page = Page(short_hash([title, lines]), title, lines)
                pages[page.id] = page
        if not pages:
            raise FvError(f"the evidence is empty. Every {self.title} claim has some.")
        return pages

    def document_reader(self, split: Split) -> Callable[[str], Page | None]:
        pages: dict[str, Page] = {}
        for path in (split.path, *split.more_paths):
            for record in self.claim_records(path, split.name):
                with with_location(record) as fields:
                    pages |= self._pages(fields)
        return pages.get
