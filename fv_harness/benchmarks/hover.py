"""HoVer: its files, readers and labels.

The gold sentence numbers come from another sentence splitter than the corpus's. Some may point at a neighbouring
sentence, and some lie past their page's end, so a perfect system scores under 1.
"""

import bz2
import html
import re
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

from fv_harness._util.files import json_lines, with_location
from fv_harness.benchmarks.base import Benchmark, Published
from fv_harness.benchmarks.downloads import OfficialFile
from fv_harness.benchmarks.fields import (
    read_claim_text,
    read_id,
    read_label,
    read_list,
    read_predicted_label,
    read_refs,
    reading_archive,
)
from fv_harness.claims import Claim, Prediction, Verdict
from fv_harness.corpus.layout import Page
from fv_harness.errors import FvError
from fv_harness.scoring.metrics import HOVER_METRICS

_HOPS = (2, 3, 4)
_SHARD = re.compile(r"(.*/)?wiki_\d+\.bz2")


def _file(split: str, size: int, sha256: str) -> OfficialFile:
    folder = "https://raw.githubusercontent.com/hover-nlp/hover/main/data/hover"
    return OfficialFile("hover", f"{folder}/hover_{split}_release_v1.1.json", size, sha256)


def _published(system: str, tables: str, **by_hop: tuple[float, float, float]) -> Iterator[Published]:
    for index, hops in enumerate(_HOPS):
        scores = {key: values[index] for key, values in by_hop.items()}
        yield Published(system, f"MRR-FV paper (Zheng et al.), {tables}", "dev", "open", scores, f"hover_{hops}hop")


def _parse_page(fields: dict[str, Any]) -> Page:
    texts = [html.unescape(text).strip() for text in read_list(fields["text"], "the text")]
    lines = tuple((line, text) for line, text in enumerate(texts) if text)
    return Page(fields["title"], html.unescape(fields["title"]), lines)


class Hover(Benchmark):
    """Claims that need two to four Wikipedia abstracts."""

    name = "hover"
    title = "HoVer"
    homepage = "https://hover-nlp.github.io"
    licence = "cc-by-sa-4.0"
    citation = "Jiang et al. 2020"
    labels: ClassVar = {
        Verdict.SUPPORTS: "SUPPORTED",
        Verdict.REFUTES: "NOT_SUPPORTED",
        Verdict.NOT_ENOUGH_INFO: "NOT_SUPPORTED",
    }
    evidence_metrics = HOVER_METRICS
    evidence_field = "supporting_facts"
    main_metric = strict_metric = "hover_score"
    published = (
        *_published("MRR-FV", "tables 2 and 4", macro_f1=(71.66, 65.09, 62.72), fact_f1=(82.4, 83.6, 81.2)),
        *_published("ProgramFC", "table 2", macro_f1=(70.30, 63.43, 57.74)),
        *_published("Baleen", "table 4", fact_f1=(81.2, 82.5, 80.0)),
    )
    has_leaderboard = True
    hub_dataset = "hover-nlp/hover"
    corpus_credit = "Wikipedia's contributors"
    splits: ClassVar = {
        "train": _file("train", 9205582, "1f1cd57abd616fa00c70bdc575ce77c16fc6cf1a6cffd5ff87c208030a336bb6"),
        "dev": _file("dev", 2153439, "67c14858f2d7fcdb96b6fe3d538ffcd6f76e3ba594aa2c0cd4359f601101e89d"),
        "test": _file("test", 898814, "c58e7fc59b4962213a5a6d41d746384ee88a7645e36cb3a439969cf762c8ec24"),
    }
    training_split = "train"
    corpus_file = OfficialFile(
        "hover",
        "https://nlp.stanford.edu/projects/hotpotqa/enwiki-20171001-pages-meta-current-withlinks-abstracts.tar.bz2",
        1553565403,
        "1acca1c5cc93c4890ea51091d2bad7c3ef6987aead127ab88728dc9e26555729",
    )
    retriever = "multihop"

    def subsets(self, claims: Sequence[Claim]) -> dict[str, list[Claim]]:
        return {f"hover_{hops}hop": [claim for claim in claims if claim.hops == hops] for hops in _HOPS}

    def parse_claim(self, fields: dict[str, Any], *, blind: bool) -> Claim:
        claim_id, text = read_id(fields["uid"]), read_claim_text(fields["claim"])
        if blind:
            return Claim(claim_id, text)
        label = read_label(fields["label"], self.labels)
        if fields["num_hops"] not in (*_HOPS, *map(str, _HOPS)):
            raise FvError(f"num_hops is {fields['num_hops']!r}. It must be 2, 3 or 4.")
        if not (facts := read_refs(fields["supporting_facts"])):
            raise FvError("supporting_facts is empty. Every HoVer claim has some.")
        return Claim(claim_id, text, label, (facts,), hops=int(fields["num_hops"]))

    def parse_prediction(self, fields: dict[str, Any]) -> tuple[str | int, Prediction]:
        verdict = read_predicted_label(fields["label"], self.labels)
        return read_id(fields["uid"]), Prediction(verdict, read_refs(fields["supporting_facts"]))

    def format_predictions(self, claims: Sequence[Claim], predictions: Sequence[Prediction]) -> str:
        lines = super().format_predictions(claims, predictions).splitlines()
        return "[\n" + ",\n".join(lines) + "\n]\n"

    def prediction_record(self, claim_id: str | int, prediction: Prediction) -> dict[str, Any]:
        assert prediction.verdict
        return {"uid": claim_id, "supporting_facts": prediction.evidence, "label": self.labels[prediction.verdict]}

    def read_pages(self, path: Path) -> Iterator[Page]:
        # bz2 reports a cut-off stream, where tarfile alone could take it for the archive's end.
        with reading_archive(path), bz2.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                if _SHARD.fullmatch(member.name) and (shard := archive.extractfile(member)):
                    lines = bz2.decompress(shard.read()).split(b"\n")
                    for record in json_lines(lines, f"{path}: {member.name}"):
                        with with_location(record) as fields:
                            page = _parse_page(fields)
                        yield page
