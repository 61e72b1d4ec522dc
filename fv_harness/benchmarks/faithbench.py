"""FaithBench: summaries by ten language models, chosen where detectors of hallucination disagreed.

Consistent and Benign count as supported, and Questionable and Unwanted do not.
"""

from pathlib import Path
from typing import Any, ClassVar

from fv_harness._util.files import Record, short_hash
from fv_harness._util.tables import TableFile
from fv_harness.benchmarks.answers import AnswerBenchmark
from fv_harness.benchmarks.base import Published
from fv_harness.benchmarks.downloads import OfficialFile
from fv_harness.claims import Claim, Verdict

_SITE = "https://raw.githubusercontent.com/vectara/FaithBench/cf89797d82812c23b5d5e5c121f1d9b8983bbbce"
_FIGURES = {"RAGAS with GPT-4o": 62.3, "GPT-4o": 56.2, "MiniCheck-DeBERTa": 55.2, "HHEM-2.1-Open": 52.0}


class FaithBench(AnswerBenchmark):
    """A summary's label is the worst that its annotators gave any part of it. Its id is its position, from 0."""

    name = "faithbench"
    title = "FaithBench"
    homepage = "https://github.com/vectara/FaithBench"
    licence = "cc-by-nc-sa-4.0"
    citation = "Bao et al. 2025"
    other_labels: ClassVar = {
        "Consistent": Verdict.SUPPORTS,
        "Benign": Verdict.SUPPORTS,
        "Questionable": Verdict.NOT_ENOUGH_INFO,
        "Unwanted": Verdict.NOT_ENOUGH_INFO,
    }
    main_metric = label_metric = "balanced_acc"
    metric_note = "Its summaries were chosen where detectors disagreed, so scores near chance are usual."
    published = tuple(
        Published(system, "its authors' notebooks", "test", "given", {"balanced_acc": figure})
        for system, figure in _FIGURES.items()
    )
    splits: ClassVar = {
        "test": OfficialFile(
            name, f"{_SITE}/FaithBench.csv", 1821812, "b64595319c5a0673c7af00a12c9340a79aeb3437c021b097745413da42d80a09"
        )
    }

    def claim_records(self, path: Path, split: str) -> list[Record]:
        table = TableFile(path, {field: [field] for field in ("summary", "source", "worst_label")})
        return [Record(place, {"id": number} | fields) for number, (place, fields) in enumerate(table)]

    def parse_claim(self, fields: dict[str, Any], *, blind: bool) -> Claim:
        supported = self.read_verdict(fields["worst_label"]) == Verdict.SUPPORTS
        return self.answer_claim(fields["summary"], fields, supported=supported, cluster=short_hash(fields["source"]))

    def contexts(self, fields: dict[str, Any]) -> list[object]:
        return [fields["source"]]
