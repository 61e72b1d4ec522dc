"""FEVER-Symmetric: each FEVER pair with its claim, its evidence, and both turned round.

`test` and `dev` are version 0.2, and the split `v0.1` is the paper's set. The claims come from FEVER's dev set, so a
model that was trained on any cut of that has seen some.
"""

import re
from typing import Any, ClassVar

from fv_harness.benchmarks.base import Published
from fv_harness.benchmarks.downloads import OfficialFile
from fv_harness.benchmarks.fever import unescape
from fv_harness.benchmarks.rows import RowBenchmark, RowEvidence
from fv_harness.claims import Claim, Verdict

_VARIANT = re.compile(r"000000[234]$")
_SOURCE = "its authors' README: trained on FEVER, mean of five seeds"


def _file(version: str, part: str, size: int, sha256: str) -> OfficialFile:
    site = "https://raw.githubusercontent.com/TalSchuster/FeverSymmetric/fa25d17e73ea0694edc78133ec654b9f32f6db73"
    return OfficialFile("fever_symmetric", f"{site}/symmetric_{version}/fever_symmetric_{part}.jsonl", size, sha256)


class FeverSymmetric(RowBenchmark):
    """Pairs on which the claim alone is right half of the time. Altered evidence is untrue on purpose."""

    name = "fever_symmetric"
    title = "FEVER-Symmetric"
    homepage = "https://github.com/TalSchuster/FeverSymmetric"
    licence = "Wikipedia's terms, else cc-by-sa-3.0"
    citation = "Schuster et al. 2019"
    labels: ClassVar = {Verdict.SUPPORTS: "SUPPORTS", Verdict.REFUTES: "REFUTES"}
    main_metric = label_metric = "acc"
    published = (
        Published("Baseline", _SOURCE, "v0.1", "given", {"acc": 57.46}),
        Published("Re-weighted", _SOURCE, "v0.1", "given", {"acc": 61.62}),
    )
    derives_from = "fever"
    splits: ClassVar = {
        "test": _file("v0.2", "test", 485280, "b2ff560615bd3337c858bc5b09256d04f39aaa034aaae2351bb2d6345c110f83"),
        "dev": _file("v0.2", "dev", 466743, "1d43d016da9264de2139cd10edd459ffbeac84f1fd85d60b70ab6ef63d283f81"),
        "v0.1": _file("v0.1", "generated", 195411, "83a4aac042192ebc159b4478dc5316f9e25094e41ddc97c3b1cea825ad2943eb"),
    }
    contrastive = True

    def default_split(self) -> str:
        return "test"

    def parse_claim(self, fields: dict[str, Any], *, blind: bool) -> Claim:
        original = _VARIANT.sub("", str(fields["id"]))
        return self.row_claim(fields["id"], unescape(fields["claim"]), fields, cluster=original)

    def read_evidence(self, fields: dict[str, Any]) -> list[RowEvidence]:
        # Version 0.1 has the longer name.
        return [RowEvidence("", [unescape(fields.get("evidence_sentence") or fields["evidence"])])]
