"""FEVER: its files, readers and labels."""

import re
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from fv_harness._util.files import json_lines, with_location
from fv_harness.benchmarks.base import Benchmark, Published
from fv_harness.benchmarks.downloads import OfficialFile, supplied_path
from fv_harness.benchmarks.fields import (
    read_claim_text,
    read_id,
    read_label,
    read_list,
    read_predicted_label,
    read_refs,
    reading_archive,
)
from fv_harness.claims import THREE_LABELS, Claim, Prediction, Verdict
from fv_harness.corpus.layout import Page
from fv_harness.errors import FvError
from fv_harness.scoring.fever import MAX_EVIDENCE
from fv_harness.scoring.metrics import FEVER_METRICS

_SHARD = re.compile(r"wiki-pages/wiki-[^/]*\.jsonl")
_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}", "-COLON-": ":"}
_ESCAPE = re.compile("|".join(_ESCAPES))


def _published(system: str, tables: str, **scores: float) -> Published:
    return Published(system, f"MRR-FV paper (Zheng et al.), {tables}", "shared_task_dev", "open", scores)


def _file(name: str, size: int | None, sha256: str | None) -> OfficialFile:
    mirror = f"https://zenodo.org/records/4925954/files/{name}?download=1"
    return OfficialFile("fever", f"https://fever.ai/download/fever/{name}", size, sha256, (mirror,))


def unescape(text: str) -> str:
    """Text with brackets and colons in place of FEVER's escapes, such as -LRB-."""
    return _ESCAPE.sub(lambda match: _ESCAPES[match[0]], text)


def _parse_page(fields: dict[str, Any]) -> Page:
    """A row is `number TAB sentence TAB links...`; it may be blank, or have no number."""
    lines: dict[int, str] = {}
    for row in unescape(fields["lines"]).split("\n"):
        number, _, rest = row.partition("\t")
        if number.isdecimal() and (text := rest.partition("\t")[0].strip()):
            lines.setdefault(int(number), text)
    page_id = unicodedata.normalize("NFD", fields["id"])
    return Page(page_id, unescape(page_id).replace("_", " "), tuple(lines.items()))


class Fever(Benchmark):
    """Claims about Wikipedia, with sentence evidence."""

    name = "fever"
    title = "FEVER"
    homepage = "https://fever.ai"
    licence = "cc-by-sa-3.0"
    citation = "Thorne et al. 2018"
    labels: ClassVar = THREE_LABELS
    evidence_metrics = FEVER_METRICS
    main_metric = strict_metric = "fever_score"
    label_metric = "acc"
    published: ClassVar[Sequence[Published]] = (
        _published(
            "MRR-FV",
            "tables 1 and 3",
            acc=82.98,
            fever_score=79.83,
            evidence_precision=60.37,
            evidence_recall=87.79,
            evidence_f1=71.54,
        ),
        _published("ProoFVer", "table 1", acc=80.74, fever_score=79.07),
        _published("GERE", "table 3", evidence_precision=58.43, evidence_recall=79.61, evidence_f1=67.40),
    )
    has_leaderboard = True
    hub_dataset: ClassVar[str | None] = "fever/fever"
    corpus_credit = "Wikipedia's contributors"
    splits: ClassVar = {
        "train": _file("train.jsonl", 33024303, "eba7e8f87076753f8494718b9a857827af7bf73e76c9e4b75420207d26e588b6"),
        "shared_task_dev": _file(
            "shared_task_dev.jsonl", 4349935, "e89865bfe1b4dd054e03dd57d7241a6fde24862905f31117cf0cd719f7c78df7"
        ),
        "shared_task_test": _file("shared_task_test.jsonl", None, None),
        "paper_dev": _file(
            "paper_dev.jsonl", 2168767, "41158707810008747946bf23471e82df53e77a513524b9e3ec1c2e674ef5ef8c"
        ),
        "paper_test": _file(
            "paper_test.jsonl", 2181168, "fb7b0280a0adc2302bbb29bfb7af37274fa585de3171bcf908f180642d11d88e"
        ),
    }
    training_split: ClassVar[str | None] = "train"
    blind_split = "shared_task_test"
    corpus_file = _file(
        "wiki-pages.zip", 1713485474, "4b06d95da6adf7fe02d2796176c670dacccb21348da89cba4c50676ab99665f2"
    )

    def default_split(self) -> str:
        only_paper_dev = supplied_path(self.splits["paper_dev"]) and not supplied_path(self.splits["shared_task_dev"])
        return "paper_dev" if only_paper_dev else "shared_task_dev"

    def cluster_of(self, claim: Claim) -> str | None:
        """The claims were written a page at a time, and the gold evidence starts there."""
        return next((ref.page for gold in claim.evidence for ref in gold), None)

    def parse_claim(self, fields: dict[str, Any], *, blind: bool) -> Claim:
        claim_id, text = read_id(fields["id"]), read_claim_text(fields["claim"])
        if blind:
            return Claim(claim_id, text)
        label = read_label(fields["label"], self.labels)
        if label == Verdict.NOT_ENOUGH_INFO:
            return Claim(claim_id, text, label)
        sets = read_list(fields["evidence"], "the evidence")
        return Claim(claim_id, text, label, tuple(read_refs([entry[2:] for entry in entries]) for entries in sets))

    def parse_prediction(self, fields: dict[str, Any]) -> tuple[str | int, Prediction]:
        verdict = read_predicted_label(fields["predicted_label"], self.labels)
        return read_id(fields["id"]), Prediction(verdict, read_refs(fields["predicted_evidence"]))

    def prediction_record(self, claim_id: str | int, prediction: Prediction) -> dict[str, Any]:
        return super().prediction_record(claim_id, replace(prediction, evidence=prediction.evidence[:MAX_EVIDENCE]))

    def read_pages(self, path: Path) -> Iterator[Page]:
        with reading_archive(path), zipfile.ZipFile(path) as archive:
            shards = sorted(filter(_SHARD.fullmatch, archive.namelist()))
            if not shards:
                raise FvError(f"{path} holds no wiki-pages/wiki-NNN.jsonl. Use the official archive's layout.")
            for shard in shards:
                with archive.open(shard) as lines:
                    for record in json_lines(lines, f"{path}: {shard}"):
                        with with_location(record) as fields:
                            page = _parse_page(fields)
                        yield page
