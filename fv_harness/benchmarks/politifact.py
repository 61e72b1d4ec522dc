"""PolitiFact, through PolitiHop: its files, readers and labels.

Any sentence that states a rating, of whichever claim, is left out, and the others keep their numbers.
"""

import csv
import io
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar

from fv_harness._util.files import Record, read_text, with_location
from fv_harness._util.tables import WORKBOOKS, TableFile, table_kind
from fv_harness.benchmarks.base import Benchmark, Split
from fv_harness.benchmarks.downloads import OfficialFile
from fv_harness.benchmarks.fields import (
    read_claim_text,
    read_id,
    read_label,
    read_line,
    read_list,
    read_refs,
)
from fv_harness.benchmarks.ratings import states_rating
from fv_harness.claims import HALF_TRUE, Claim, Prediction, SentenceRef, Verdict
from fv_harness.corpus.layout import Page
from fv_harness.errors import FvError
from fv_harness.scoring.metrics import POLITIFACT_METRICS


def _file(split: str, size: int, sha256: str) -> OfficialFile:
    folder = "https://raw.githubusercontent.com/copenlu/politihop/bcb16fd6ff983337d5aae47494477be623a015d8/data"
    return OfficialFile("politifact", f"{folder}/politihop_{split}.tsv", size, sha256)


class PolitiFact(Benchmark):
    """Political statements, each with the article that checked it."""

    name = "politifact"
    title = "PolitiFact"
    homepage = "https://github.com/copenlu/politihop"
    licence = "the articles are PolitiFact's copyright"
    citation = "Ostrowski et al. 2021"
    labels: ClassVar = {Verdict.SUPPORTS: "true", Verdict.REFUTES: "false", Verdict.NOT_ENOUGH_INFO: HALF_TRUE}
    evidence_metrics = POLITIFACT_METRICS
    metric_note = "The evidence metrics are fv_harness's own rule: each claim against its best-matching gold chain."
    private_text = True
    splits: ClassVar = {
        "train": _file("train", 3451018, "e6b09ed879938eaddf782bf5b5aa41a2573a2188d61ba9f514cb2612c7ba59c9"),
        "valid": _file("valid", 764417, "8d78d04c3b9f8ca073b0ef8d400eb9c28919adb9672ba95ca20fc6b582bc2beb"),
        "test": _file("test", 1039928, "424c5582a63e233ba5bb0c2199d140a161f70dc279cffb12498e3e4f86b1a7c2"),
    }
    training_split = "train"
    blind_split = None
    has_documents = True

    def default_split(self) -> str:
        return "test"

    def claim_records(self, path: Path, split: str) -> Iterator[Record]:
        if table_kind(path) in (*WORKBOOKS, ".parquet", ".csv"):
            yield from TableFile(path, {"statement": ["statement"]}).rows()
            return
        reader = csv.DictReader(io.StringIO(read_text(path)), delimiter="\t", strict=True)
        try:
            for row in reader:
                if any(row.values()):
                    yield Record(f"{path}, line {reader.line_num}", row)
        except csv.Error as error:
            raise FvError(f"{path}, line {reader.line_num + 1}: not valid TSV ({error}). Mend that line.") from None

    def parse_claim(self, fields: dict[str, Any], *, blind: bool) -> Claim:
        article = str(read_id(fields["article_id"]))
        chains = tuple(
            # One entry can name several sentences: "13,14".
            tuple(dict.fromkeys(SentenceRef(article, read_line(n)) for entry in chain for n in str(entry).split(",")))
            for chain in json.loads(fields["annotated_evidence"]).values()
        )
        return Claim(
            int(article) if article.isdecimal() else article,
            read_claim_text(fields["statement"]),
            read_label(fields["annotated_label"], self.labels),
            tuple(filter(None, chains)),
            pages=(article,),
            speaker=(fields.get("author") or "").removeprefix("Speaker:").strip() or None,
        )

    def parse_prediction(self, fields: dict[str, Any]) -> tuple[str | int, Prediction]:
        label = fields["predicted_label"]
        verdict = None if label is None else self.read_verdict(label)
        verdict = verdict if verdict in self.labels else None
        return read_id(fields["id"]), Prediction(verdict, read_refs(fields["predicted_evidence"]))

    def document_reader(self, split: Split) -> Callable[[str], Page | None]:
        articles = {}
        for record in self.claim_records(split.path, split.name):
            with with_location(record) as fields:
                texts = [text.strip() for text in read_list(json.loads(fields["ruling"]), "the ruling")]
                lines = tuple((line, text) for line, text in enumerate(texts) if text and not states_rating(text))
                article = str(read_id(fields["article_id"]))
                articles[article] = Page(article, "", lines)
        return articles.get
