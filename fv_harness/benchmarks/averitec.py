"""AVeriTeC, on its gold questions and answers.

The justification and the fact-check's address give the verdict away, and are never shown. The claims of one fact-check
are a cluster.
"""

from pathlib import Path
from typing import Any, ClassVar

from fv_harness._util.files import Record, short_hash
from fv_harness.benchmarks.downloads import OfficialFile
from fv_harness.benchmarks.rows import RowBenchmark, RowEvidence
from fv_harness.claims import Claim, Verdict

_FOLDER = "https://raw.githubusercontent.com/MichSchli/AVeriTeC/7c62d1ec8df3fb560d6efe2b85fa191135636f81/data"


def _line(question: str, answer: dict[str, Any]) -> str:
    """A bare Yes or No comes with its explanation."""
    text, explanation = answer["answer"].strip(), answer.get("boolean_explanation")
    return f"{question.strip().rstrip('?')}? {text}" + (f". {explanation}" if explanation else "")


class Averitec(RowBenchmark):
    """Claims that fact-checkers checked, with the questions that settle them and answers from the web."""

    name = "averitec"
    title = "AVeriTeC"
    homepage = "https://github.com/MichSchli/AVeriTeC"
    licence = "cc-by-nc-4.0"
    citation = "Schlichtkrull et al. 2023"
    labels: ClassVar = {
        Verdict.SUPPORTS: "Supported",
        Verdict.REFUTES: "Refuted",
        Verdict.NOT_ENOUGH_INFO: "Not Enough Evidence",
        Verdict.CONFLICTING: "Conflicting Evidence/Cherrypicking",
    }
    caveat = "on gold evidence, not the leaderboard's"
    splits: ClassVar = {
        "dev": OfficialFile(
            name, f"{_FOLDER}/dev.json", 1785475, "499793726b4a5406780928a3d9dedc48d6dd53de778f22437d129cacdb08e300"
        )
    }

    def claim_records(self, path: Path, split: str) -> list[Record]:
        """A row has no id but its position, from 0."""
        return [
            Record(place, {"id": number} | fields)
            for number, (place, fields) in enumerate(super().claim_records(path, split))
        ]

    def parse_claim(self, fields: dict[str, Any], *, blind: bool) -> Claim:
        article, speaker = fields.get("fact_checking_article"), (fields.get("speaker") or "").strip()
        cluster = short_hash(article) if article else None
        return self.row_claim(fields["id"], fields["claim"], fields, speaker=speaker or None, cluster=cluster)

    def read_evidence(self, fields: dict[str, Any]) -> list[RowEvidence]:
        lines = [_line(each["question"], answer) for each in fields["questions"] for answer in each["answers"]]
        return [RowEvidence("", lines)]
