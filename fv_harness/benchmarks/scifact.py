"""SciFact: its files, readers and labels."""

import tarfile
from collections.abc import Container, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

from fv_harness._util.files import Record, json_lines, with_location
from fv_harness._util.tables import TABLES, table_kind
from fv_harness.benchmarks.base import Benchmark, Published
from fv_harness.benchmarks.downloads import OfficialFile
from fv_harness.benchmarks.fields import read_claim_text, read_id, read_label, read_line, read_list, reading_archive
from fv_harness.claims import Claim, Prediction, SentenceRef, Verdict
from fv_harness.corpus.layout import Page
from fv_harness.errors import FvError
from fv_harness.scoring.metrics import SCIFACT_DETAILS, SCIFACT_METRICS
from fv_harness.scoring.scifact import judged_abstracts

_ARCHIVE = OfficialFile(
    "scifact",
    "https://scifact.s3-us-west-2.amazonaws.com/release/latest/data.tar.gz",
    3115079,
    "11c621288d41ac144d29b13b0f8503b3820b7d6e8b1f6ff24dff335c196d76be",
)
_ABSTRACT_LABELS = {Verdict.SUPPORTS: "SUPPORT", Verdict.REFUTES: "CONTRADICT"}


def _is_archive(path: Path) -> bool:
    return path.suffix == ".gz" and table_kind(path) not in TABLES


def _member_records(path: Path, name: str) -> list[Record]:
    with reading_archive(path), tarfile.open(path) as archive:
        for member in archive:
            if PurePosixPath(member.name) == PurePosixPath("data", name) and (lines := archive.extractfile(member)):
                return list(json_lines(lines, f"{path}: {member.name}"))
    raise FvError(f"{path} holds no data/{name}. Use the official archive's layout.")


def _refs(page: str, entry: dict[str, Any]) -> tuple[SentenceRef, ...]:
    return tuple(SentenceRef(page, read_line(line)) for line in read_list(entry["sentences"], "sentences"))


def _claim_verdict(verdicts: Iterable[Verdict]) -> Verdict | None:
    """No abstract means not enough information; abstracts that disagree give no verdict."""
    distinct = set(verdicts) or {Verdict.NOT_ENOUGH_INFO}
    return distinct.pop() if len(distinct) == 1 else None


class SciFact(Benchmark):
    """Scientific claims, with rationales in paper abstracts."""

    name = "scifact"
    title = "SciFact"
    homepage = "https://github.com/allenai/scifact"
    licence = "cc-by-4.0 (claims), odc-by (abstracts)"
    citation = "Wadden et al. 2020"
    labels: ClassVar = _ABSTRACT_LABELS | {Verdict.NOT_ENOUGH_INFO: "NOT_ENOUGH_INFO"}
    evidence_metrics = SCIFACT_METRICS
    evidence_field = "evidence"
    detail_metrics = SCIFACT_DETAILS
    main_metric = strict_metric = "abstract_rationalized_f1"
    published = (
        Published(
            "SciKGAT",
            "its published predictions, by the leaderboard's rules",
            "dev",
            "open",
            {
                "abstract_label_only_f1": 58.04,
                "abstract_rationalized_f1": 57.41,
                "sentence_selection_f1": 55.61,
                "sentence_label_f1": 51.69,
            },
        ),
    )
    has_leaderboard = True
    hub_dataset = "allenai/scifact"
    splits: ClassVar = dict.fromkeys(("train", "dev", "test"), _ARCHIVE)
    training_split = "train"
    corpus_file = _ARCHIVE
    has_documents = True
    judges_pages = True

    def claim_records(self, path: Path, split: str) -> Iterable[Record]:
        return (
            _member_records(path, f"claims_{split}.jsonl") if _is_archive(path) else super().claim_records(path, split)
        )

    def gold_from(self, path: Path, ids: Container[str]) -> tuple[str, list[Claim]]:
        if not _is_archive(path):
            return super().gold_from(path, ids)
        split = "dev" if any(str(claim.id) in ids for claim in self.read_claims(path, "dev")) else "train"
        return f"claims_{split}.jsonl in {path.name}", self.read_claims(path, split)

    def evidence_from_ranking(self, ranking: tuple[SentenceRef, ...]) -> tuple[SentenceRef, ...]:
        return tuple(ref for ref in ranking if ref.page == ranking[0].page)

    def parse_claim(self, fields: dict[str, Any], *, blind: bool) -> Claim:
        claim_id, text = read_id(fields["id"]), read_claim_text(fields["claim"])
        if blind:
            return Claim(claim_id, text)
        entries = [(page, entry) for page, entries in fields["evidence"].items() for entry in entries]
        label = _claim_verdict(read_label(entry["label"], _ABSTRACT_LABELS) for _, entry in entries)
        if label is None:
            raise FvError("the rationales disagree on the label. A SciFact claim has one.")
        rationales = tuple(_refs(page, entry) for page, entry in entries)
        if not all(rationales):
            raise FvError("a rationale has no sentences.")
        cited = tuple(dict.fromkeys(map(str, fields.get("cited_doc_ids", ()))))
        return Claim(claim_id, text, label, rationales, pages=cited)

    def parse_prediction(self, fields: dict[str, Any]) -> tuple[str | int, Prediction]:
        abstracts = fields["evidence"].items()
        verdicts = {page: read_label(entry["label"], _ABSTRACT_LABELS) for page, entry in abstracts}
        evidence = tuple(ref for page, entry in abstracts for ref in _refs(page, entry))
        verdict = _claim_verdict(verdicts.values())
        return read_id(fields["id"]), Prediction(verdict, evidence, page_verdicts=tuple(verdicts.items()))

    def prediction_record(self, claim_id: str | int, prediction: Prediction) -> dict[str, Any]:
        evidence = {
            page: {"label": self.labels[verdict], "sentences": [r.line for r in prediction.evidence if r.page == page]}
            for page, verdict in judged_abstracts(prediction).items()
        }
        return {"id": claim_id, "evidence": evidence}

    def read_pages(self, path: Path) -> Iterator[Page]:
        for record in _member_records(path, "corpus.jsonl"):
            with with_location(record) as fields:
                texts = [text.strip() for text in read_list(fields["abstract"], "the abstract")]
                lines = tuple((line, text) for line, text in enumerate(texts) if text)
                page = Page(str(fields["doc_id"]), fields["title"].strip().removesuffix("."), lines)
            yield page
