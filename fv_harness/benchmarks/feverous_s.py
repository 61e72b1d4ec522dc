"""FEVEROUS-S: the FEVEROUS claims that need no tables, as ProgramFC's authors chose them.

Links are reduced to their text, where ProgramFC left the markup in. The evidence's length leaks the label, hence the
shortcut. Claims with the same evidence are a cluster.
"""

import re
from typing import Any, ClassVar

from fv_harness._util.files import short_hash
from fv_harness.benchmarks.base import Published
from fv_harness.benchmarks.downloads import OfficialFile
from fv_harness.benchmarks.rows import RowBenchmark, RowEvidence
from fv_harness.claims import Claim, Verdict

_SITE = "https://raw.githubusercontent.com/teacherpeterpan/ProgramFC/5957016c1556dc5a2a6ea92c7b1ab68d289f8911"
# [[target|text]], whose text may end in a bracket of its own; or the end of a link that a sentence split cut off.
_LINK = re.compile(r"\[\[[^|]*\|(.*?)\]\](?!\])|\]\]")
_FIGURES = {"ProgramFC, five programs": 92.69, "ProgramFC, one program": 91.77, "DeBERTaV3-NLI": 91.98}


class FeverousS(RowBenchmark):
    """Claims about Wikipedia, with their gold sentences."""

    name = "feverous_s"
    title = "FEVEROUS-S"
    homepage = "https://github.com/teacherpeterpan/ProgramFC"
    licence = "cc-by-sa-3.0"
    citation = "Pan et al. 2023, from Aly et al. 2021"
    labels: ClassVar = {Verdict.SUPPORTS: "supports", Verdict.REFUTES: "refutes"}
    published = tuple(
        Published(system, "Pan et al. 2023, table 1", "dev", "given", {"macro_f1": figure})
        for system, figure in _FIGURES.items()
    )
    shortcut = "refuted if the evidence is one line"
    splits: ClassVar = {
        "dev": OfficialFile(
            name,
            f"{_SITE}/datasets/FEVEROUS/claims/dev.json",
            2000571,
            "ace38f60e2fee1e6cbd1254bc10d22f57cd3502e8b9b1a704fbbeccbc1577325",
        )
    }

    def parse_claim(self, fields: dict[str, Any], *, blind: bool) -> Claim:
        shortcut = Verdict.SUPPORTS if "\n" in fields["evidence"].strip() else Verdict.REFUTES
        cluster = short_hash(fields["evidence"])
        return self.row_claim(fields["id"], fields["claim"], fields, cluster=cluster, shortcut=shortcut)

    def read_evidence(self, fields: dict[str, Any]) -> list[RowEvidence]:
        pages: dict[str, list[str]] = {}
        for line in fields["evidence"].split("\n"):
            title, _, text = line.partition("\t")
            pages.setdefault(title, []).append(_LINK.sub(r"\1", text))
        return [RowEvidence(title, lines) for title, lines in pages.items()]
