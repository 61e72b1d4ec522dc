"""The base of benchmarks in which a claim is a language model's whole answer, and the evidence its source."""

import functools
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from fv_harness._util.files import short_hash, with_location
from fv_harness.benchmarks.base import Benchmark, Split
from fv_harness.benchmarks.fields import read_claim_text, read_id
from fv_harness.claims import Claim, Verdict
from fv_harness.corpus.content import read_page
from fv_harness.corpus.layout import Page
from fv_harness.prompts.prompt import WHOLE_ANSWER_BUDGET


class AnswerBenchmark(Benchmark):
    """A source is read as a user's own evidence is. Its page's id is its hash, which tells a model nothing."""

    # In this order, "not supported" is read as NOT ENOUGH INFO: it does not say that the answer is false.
    labels: ClassVar = {
        Verdict.SUPPORTS: "supported",
        Verdict.NOT_ENOUGH_INFO: "not supported",
        Verdict.REFUTES: "not supported",
    }
    blind_split = None
    has_documents = True
    prompt_budget = WHOLE_ANSWER_BUDGET

    @abstractmethod
    def contexts(self, fields: dict[str, Any]) -> list[object]:
        """The texts or records that the answer was written from."""

    def answer_claim(self, text: object, fields: dict[str, Any], *, supported: bool, **details: Any) -> Claim:
        """The claim of a row. `details` are further fields of `Claim`."""
        pages = tuple(dict.fromkeys(map(short_hash, self.contexts(fields))))
        label = Verdict.SUPPORTS if supported else Verdict.NOT_ENOUGH_INFO
        return Claim(read_id(fields["id"]), read_claim_text(text), label, pages=pages, is_answer=True, **details)

    def default_split(self) -> str:
        return "test"

    def document_reader(self, split: Split) -> Callable[[str], Page | None]:
        contexts: dict[str, object] = {}
        for record in self.claim_records(split.path, split.name):
            with with_location(record) as fields:
                contexts |= {short_hash(context): context for context in self.contexts(fields)}
        return functools.cache(
            lambda page_id: read_page(page_id, "", contexts[page_id]) if page_id in contexts else None
        )
