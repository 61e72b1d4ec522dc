"""HealthVer: claims about COVID-19, each paired with passages of papers.

The test pairs hold only 230 claims, and the pairs of one claim are a cluster. Most of their passages are in dev too,
hence the shortcut.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from fv_harness._util.files import Record, short_hash
from fv_harness._util.tables import TableFile
from fv_harness.benchmarks.base import Published, Split
from fv_harness.benchmarks.downloads import OfficialFile, at_hand
from fv_harness.benchmarks.rows import RowBenchmark, RowEvidence
from fv_harness.claims import Claim, Verdict

logger = logging.getLogger(__name__)

_SOURCE = "its authors' README: fine-tuned on HealthVer"


def _file(split: str, size: int, sha256: str) -> OfficialFile:
    site = "https://raw.githubusercontent.com/sarrouti/HealthVer/b20ac99ceed62f5264a319fa25a854df1668d85b"
    return OfficialFile("healthver", f"{site}/data/healthver_{split}.csv", size, sha256)


class HealthVer(RowBenchmark):
    """The label belongs to the pair: a claim comes back with many passages, and a passage with many claims."""

    name = "healthver"
    title = "HealthVer"
    homepage = "https://github.com/sarrouti/HealthVer"
    licence = "none stated"
    citation = "Sarrouti et al. 2021"
    labels: ClassVar = {Verdict.SUPPORTS: "Supports", Verdict.REFUTES: "Refutes", Verdict.NOT_ENOUGH_INFO: "Neutral"}
    published = (
        Published("T5", _SOURCE, "test", "given", {"acc": 80.69, "macro_f1": 79.60}),
        Published("SciBERT", _SOURCE, "test", "given", {"acc": 78.11, "macro_f1": 77.21}),
    )
    shortcut = "the passage's commonest label in dev"
    splits: ClassVar = {
        "test": _file("test", 749351, "cf457d2dcddd7a736408082d0037527884f7ca3bda06729e1da5ec9e3b135819"),
        "dev": _file("dev", 804885, "6f8ea31cbcf2ea5a2d3c82d65587d66e96de4f70e72642bbf7f61fec6ef8a93a"),
    }

    def default_split(self) -> str:
        return "test"

    def load_split(self, name: str | None = None) -> Split:
        split = super().load_split(name)
        return replace(split, claims=self._with_shortcut(split.claims))

    def gold_from(self, path: Path, ids: Container[str]) -> tuple[str, list[Claim]]:
        name, claims = super().gold_from(path, ids)
        if at_hand(self.splits["dev"]):
            return name, self._with_shortcut(claims)
        logger.warning("HealthVer's shortcut is not shown, as it needs dev. Run `fv prepare healthver --split dev`.")
        return name, claims

    def _with_shortcut(self, claims: list[Claim]) -> list[Claim]:
        """It is learnt from dev, so dev's own claims have none. A passage that dev lacks gets Neutral."""
        dev = super().load_split("dev").claims
        if not {claim.cluster for claim in dev}.isdisjoint(claim.cluster for claim in claims):
            return claims
        counts: dict[tuple[str, ...], Counter[Verdict | None]] = defaultdict(Counter)
        for claim in dev:
            counts[claim.pages][claim.label] += 1
        commonest = {pages: labels.most_common(1)[0][0] for pages, labels in counts.items()}
        return [replace(each, shortcut=commonest.get(each.pages, Verdict.NOT_ENOUGH_INFO)) for each in claims]

    def claim_records(self, path: Path, split: str) -> Iterable[Record]:
        return TableFile(path, {field: [field] for field in ("claim", "id", "label", "evidence")})

    def parse_claim(self, fields: dict[str, Any], *, blind: bool) -> Claim:
        return self.row_claim(fields["id"], fields["claim"], fields, cluster=short_hash(fields["claim"]))

    def read_evidence(self, fields: dict[str, Any]) -> list[RowEvidence]:
        return [RowEvidence("", [fields["evidence"]])]
