"""RAGTruth: language models' answers, in which people marked the spans that the source does not support.

All answers are kept, where the authors' baseline drops the 25 whose `quality` is not good. The files' hashes come from
other projects, and the reader has met only a copy in the official form.
"""

import re
from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from fv_harness._util.files import Record, with_location
from fv_harness._util.tables import table_records
from fv_harness.benchmarks.answers import AnswerBenchmark
from fv_harness.benchmarks.base import Published, Split
from fv_harness.benchmarks.downloads import OfficialFile, Source, fetch, identify
from fv_harness.benchmarks.fields import read_list
from fv_harness.claims import Claim, Prediction, Verdict
from fv_harness.errors import FvError
from fv_harness.scoring.metrics import Metric, Tally, group_key
from fv_harness.scoring.overlap import f1, precision, recall

_SITE = "https://raw.githubusercontent.com/ParticleMedia/RAGTruth/c103204b9ce28d6bbad859304bf30de72b8ed8fe/dataset"
_RESPONSES = OfficialFile(
    "ragtruth", f"{_SITE}/response.jsonl", None, "e4c2e4ac24fff676d8984cc61c35d791612fadc58015335d97dd632375e18073"
)
_SOURCES = OfficialFile(
    "ragtruth", f"{_SITE}/source_info.jsonl", None, "0dffc26ea9f3c1c3d7c7e8336b56ef1646e3cec876edffcca3c9c624d12d578b"
)
_TASKS = ("QA", "Data2txt", "Summary")
_FIGURES = {
    "RAG-HAT, fine-tuned on it": (74.8, 91.6, 67.6),
    "LettuceDetect-large, fine-tuned on it": (70.2, 88.5, 59.7),
    "Luna": (51.3, 75.9, 52.5),
    "GPT-4-turbo, prompted": (45.6, 78.3, 47.6),
    "RAGAS": (35.7, 61.9, 40.8),
}
_PASSAGE = re.compile(r"^passage \d+:", re.MULTILINE)


class Span(NamedTuple):
    """Characters of an answer that are not supported, and RAGTruth's `label_type` for them."""

    start: int
    end: int
    kind: str


class Annotation(NamedTuple):
    """The gold beyond the label. `quality` is `None` in a copy that lacks it."""

    spans: tuple[Span, ...]
    quality: str | None


def _flags(claim: Claim, prediction: Prediction) -> Tally:
    """Right flags, all flags and answers with a span. No verdict is the wrong one, so that it never helps."""
    has_span = claim.label != Verdict.SUPPORTS
    flagged = not has_span if prediction.verdict is None else prediction.verdict != Verdict.SUPPORTS
    return int(flagged and has_span), int(flagged), int(has_span)


class RagTruth(AnswerBenchmark):
    """An answer is supported if it has no span. Its model, its task and the notes on its spans are never shown."""

    name = "ragtruth"
    title = "RAGTruth"
    homepage = "https://github.com/ParticleMedia/RAGTruth"
    licence = "mit"
    citation = "Niu et al. 2024"
    other_labels: ClassVar = {"hallucinated": Verdict.NOT_ENOUGH_INFO}
    main_metric = label_metric = "f1"
    metric_note = (
        "Precision, recall and F1 are those of flagging an answer that has an unsupported span. "
        "Compare them by task, since the task alone predicts the label."
    )
    published = tuple(
        Published(
            system,
            "LettuceDetect's repository",
            "test",
            "given",
            {group_key("f1", task): figure for task, figure in zip(_TASKS, figures, strict=True)},
        )
        for system, figures in _FIGURES.items()
    )
    shortcut = "flags exactly the Data2txt answers"
    splits: ClassVar = dict.fromkeys(("test", "train"), _RESPONSES)
    training_split = "train"

    def metrics(self, *, evidence: bool = True) -> dict[str, Metric]:
        ratios = {"F1": f1, "Precision": precision, "Recall": recall}
        return {
            title.lower(): Metric(_flags, ratio, title=title) for title, ratio in ratios.items()
        } | super().metrics()

    def load_split(self, name: str | None = None) -> Split:
        split = super().load_split(name)
        return replace(split, source=Source.joined([split.source, identify(_SOURCES)]))

    def gold_from(self, path: Path, ids: Container[str]) -> tuple[str, list[Claim]]:
        records = table_records(path, "response")
        split = next((str(fields.get("split")) for _, fields in records if str(fields.get("id")) in ids), "test")
        return f"{path.name}: {split}", self.read_claims(path, split)

    def claim_records(self, path: Path, split: str) -> Iterator[Record]:
        """Each response of the split, with its source's fields."""
        sources = {}
        for record in table_records(fetch(_SOURCES), "source_id"):
            with with_location(record) as fields:
                sources[str(fields["source_id"])] = {key: fields[key] for key in ("task_type", "source_info")}
        for record in table_records(path, "response"):
            with with_location(record) as fields:
                if not (source := sources.get(str(fields["source_id"]))):
                    raise FvError(f"{_SOURCES.name} lacks the source {fields['source_id']}. Use files of one release.")
                wanted = fields["split"] == split
            if wanted:
                yield Record(record.place, fields | source)

    def parse_claim(self, fields: dict[str, Any], *, blind: bool) -> Claim:
        task = fields["task_type"]
        return self.answer_claim(
            fields["response"],
            fields,
            supported=not read_list(fields["labels"] or [], "the labels"),
            question=fields["source_info"]["question"] if task == "QA" else None,
            group=task,
            cluster=str(fields["source_id"]),
            shortcut=Verdict.NOT_ENOUGH_INFO if task == "Data2txt" else Verdict.SUPPORTS,
        )

    def contexts(self, fields: dict[str, Any]) -> list[object]:
        if fields["task_type"] != "QA":
            return [fields["source_info"]]
        return [text.strip() for text in _PASSAGE.split(fields["source_info"]["passages"]) if text.strip()]

    def annotations(self, split: Split) -> dict[str, Annotation]:
        """By the claim's id as text. A span's offsets are into the claim's text."""
        found = {}
        for record in self.claim_records(split.path, split.name):
            with with_location(record) as fields:
                spans = (Span(each["start"], each["end"], each["label_type"]) for each in fields["labels"] or ())
                found[str(fields["id"])] = Annotation(tuple(spans), fields.get("quality"))
        return found
