"""WiCE: Wikipedia's claims against the web pages that they cite."""

from typing import Any, ClassVar

from fv_harness.benchmarks.base import Published
from fv_harness.benchmarks.downloads import OfficialFile
from fv_harness.benchmarks.fields import read_list
from fv_harness.benchmarks.rows import RowBenchmark, RowEvidence
from fv_harness.claims import Claim, Verdict

_FIGURES = {"Bespoke-MiniCheck-7B": 83.0, "GPT-4o": 78.5, "FactCG-DeBERTa-L": 74.2, "MiniCheck-Flan-T5-L": 72.2}


def _file(split: str, size: int, sha256: str) -> OfficialFile:
    site = "https://raw.githubusercontent.com/ryokamoi/wice/ddeb6c183665e2a20c5f03c5aa07f03888b9870f"
    return OfficialFile("wice", f"{site}/data/entailment_retrieval/claim/{split}.jsonl", size, sha256)


class Wice(RowBenchmark):
    """Supported against the rest. The whole page is shown, as only unsupported claims lack gold sentences."""

    name = "wice"
    title = "WiCE"
    homepage = "https://github.com/ryokamoi/wice"
    licence = "odc-by (annotations), Wikipedia's and Common Crawl's terms (text)"
    citation = "Kamoi et al. 2023"
    # In this order, not_supported is read as NOT ENOUGH INFO: it does not say that the claim is false.
    labels: ClassVar = {
        Verdict.SUPPORTS: "supported",
        Verdict.NOT_ENOUGH_INFO: "not_supported",
        Verdict.REFUTES: "not_supported",
    }
    other_labels: ClassVar = {"partially_supported": Verdict.NOT_ENOUGH_INFO}
    main_metric = label_metric = "balanced_acc"
    metric_note = "A partially supported claim counts as not supported."
    published = tuple(
        Published(system, "the LLM-AggreFact leaderboard", "test", "given", {"balanced_acc": figure})
        for system, figure in _FIGURES.items()
    )
    splits: ClassVar = {
        "test": _file("test", 3624529, "4c91b9e9590cfcd8f8a0f7288b5ff315af8ade946d7bf26f50fbd671bb86dbe8"),
        "dev": _file("dev", 3490479, "67531ca79bde4c81d3752fb69d9cb0d3d6763de5c3028f548b83ef053a6f8042"),
    }

    def default_split(self) -> str:
        return "test"

    def parse_claim(self, fields: dict[str, Any], *, blind: bool) -> Claim:
        return self.row_claim(fields["meta"]["id"], fields["claim"], fields)

    def read_evidence(self, fields: dict[str, Any]) -> list[RowEvidence]:
        return [RowEvidence("", read_list(fields["evidence"], "the evidence"))]
