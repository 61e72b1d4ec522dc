"""VitaminC's test pairs, real and synthetic.

The authors report the two kinds apart, so they are groups. The page's title is not shown. The two to four variants of
one case are a cluster.
"""

import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from fv_harness._util.files import Record, json_lines
from fv_harness.benchmarks.downloads import OfficialFile
from fv_harness.benchmarks.fever import unescape
from fv_harness.benchmarks.fields import reading_archive
from fv_harness.benchmarks.rows import RowBenchmark, RowEvidence
from fv_harness.claims import THREE_LABELS, Claim
from fv_harness.errors import FvError
from fv_harness.scoring.metrics import Metric, label_metrics


def _file(part: str, size: int, sha256: str) -> OfficialFile:
    site = (
        "https://raw.githubusercontent.com/TalSchuster/talschuster.github.io/152c9639f1e33ca295d0776b618c17884088f72f"
    )
    return OfficialFile("vitaminc", f"{site}/static/vitaminc_{part}.zip", size, sha256)


class VitaminC(RowBenchmark):
    """Claims set against two versions of a Wikipedia sentence."""

    name = "vitaminc"
    title = "VitaminC"
    homepage = "https://github.com/TalSchuster/VitaminC"
    licence = "Wikipedia's terms, else cc-by-sa-3.0"
    citation = "Schuster et al. 2021"
    labels: ClassVar = THREE_LABELS
    main_metric = label_metric = "acc"
    metric_note = "Macro-F1 covers the labels in the gold, which for the synthetic pairs are two."
    derives_from = "fever"
    splits: ClassVar = {
        "test": _file("real", 1644623, "04cce67d000a61fd83885d68924210dd08f3d0ac91fde9f5a4b0bfb768339418")
    }
    more_files = (_file("synthetic", 643286, "39daeab516b8adbc6059f7853da9c3e9f413dd2e8933427254499925ba3d88c2"),)
    contrastive = True

    def default_split(self) -> str:
        return "test"

    def metrics(self, *, evidence: bool = True) -> dict[str, Metric]:
        return label_metrics(self.labels, gold_only=True)

    def claim_records(self, path: Path, split: str) -> Iterable[Record]:
        if path.suffix != ".zip":
            return super().claim_records(path, split)
        with reading_archive(path), zipfile.ZipFile(path) as archive:
            if not (member := next((name for name in archive.namelist() if name.endswith("/test.jsonl")), None)):
                raise FvError(f"{path} holds no test.jsonl in a folder. Use the official archive's layout.")
            return json_lines(archive.read(member).split(b"\n"), f"{path}: {member}")

    def parse_claim(self, fields: dict[str, Any], *, blind: bool) -> Claim:
        details = {"group": "synthetic" if fields.get("FEVER_id") else "real", "cluster": str(fields["case_id"])}
        return self.row_claim(fields["unique_id"], unescape(fields["claim"]), fields, **details)

    def read_evidence(self, fields: dict[str, Any]) -> list[RowEvidence]:
        return [RowEvidence("", [unescape(fields["evidence"])])]
