"""The user's own claims, with their own evidence or corpus."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from fv_harness._util.files import Record, sha256, short_hash, with_location
from fv_harness._util.tables import ColumnMap, Several, joined_columns, listed, option_advice
from fv_harness.benchmarks.base import Benchmark, Split
from fv_harness.benchmarks.claims_table import read_claim_rows
from fv_harness.benchmarks.downloads import Source
from fv_harness.benchmarks.fields import fold_label, read_claim_text, read_id
from fv_harness.claims import THREE_LABELS, THREE_VERDICTS, TWO_LABELS, Claim, Verdict
from fv_harness.corpus.content import read_page
from fv_harness.corpus.layout import Page
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.scoring.metrics import Metric, label_metrics

logger = logging.getLogger(__name__)

_MOST_UNCLEAR = 12

# These say only that the claim is not supported: it may be false, or unproven.
_NOT_SUPPORTED = ("NOT SUPPORTED", "UNSUPPORTED", "NOT ENTAILMENT", "NON ENTAILMENT", "NO", "N", "0")
_SPELLINGS = {
    Verdict.SUPPORTS: ("SUPPORTS", "SUPPORT", "SUPPORTED", "TRUE", "T", "ENTAILMENT", "ENTAILS", "YES", "Y", "1"),
    Verdict.REFUTES: (
        *("REFUTES", "REFUTE", "REFUTED", "FALSE", "F"),
        *("CONTRADICTION", "CONTRADICT", "CONTRADICTS", "CONTRADICTED"),
        *_NOT_SUPPORTED,
    ),
    Verdict.NOT_ENOUGH_INFO: (
        *("NOT ENOUGH INFO", "NOT ENOUGH INFORMATION", "NOT ENOUGH EVIDENCE", "NOTENOUGHINFO", "NEI", "NOINFO"),
        *("NEUTRAL", "UNVERIFIABLE", "UNPROVEN"),
    ),
}
_VERDICTS = {spelling: verdict for verdict, spellings in _SPELLINGS.items() for spelling in spellings}
_MEANINGS = "SUPPORTS, REFUTES, NOT ENOUGH INFO, NOT SUPPORTED, or null to leave those claims out"


def _spelling(label: object) -> str:
    # Folding drops a minus sign, and -1 is not 1.
    text = re.sub(r"^(-?\d+)\.0$", r"\1", str(label).strip())
    return text if text.startswith("-") else fold_label(text) or text


def _evidence(fields: Mapping[str, Any]) -> dict[str, object]:
    """A page for each column of evidence, known by its hash: the claim's id may give the label away."""
    value = fields.get("evidence", Several())
    return {short_hash(str(each)): each for each in (value if isinstance(value, Several) else [value])}


class _ClaimsFile(NamedTuple):
    path: Path
    records: list[Record]
    provenance: dict[str, Any]
    left_out: list[Record]
    meanings: dict[str, str | None]


class Custom(Benchmark):
    """Has label metrics alone, as the file gives no gold sentences.

    Args:
        verdicts: The gold verdicts that occur. Macro-F1 is the mean over these.
    """

    name = "custom"
    title = "Your own claims"
    homepage = ""
    licence = "unknown"
    citation = ""
    labels: ClassVar = THREE_LABELS
    splits: ClassVar = {}
    blind_split = None
    has_documents = True

    def __init__(
        self, verdicts: Iterable[Verdict] = Verdict, file: _ClaimsFile | None = None, corpus: Corpus | None = None
    ) -> None:
        super().__init__(corpus)
        self._verdicts, self._file = [verdict for verdict in THREE_VERDICTS if verdict in set(verdicts)], file

    def describe(self) -> dict[str, Any]:
        reading = self._file.provenance if self._file else {}
        return super().describe() | {"labels": [verdict.value for verdict in self._verdicts]} | reading

    def metrics(self, *, evidence: bool = True) -> dict[str, Metric]:
        return label_metrics(self.labels, [self.labels[verdict] for verdict in self._verdicts or THREE_VERDICTS])

    def load_split(self, name: str | None = None) -> Split:
        assert self._file
        path = self._file.path
        return Split(path.name, self.read_claims(path), path, Source(path.name, sha256(path), "own"))

    def claim_records(self, path: Path, split: str) -> list[Record]:
        assert self._file and path == self._file.path
        return self._file.records

    def parse_claim(self, fields: dict[str, Any], *, blind: bool) -> Claim:
        claim_id, text = read_id(fields["id"]), read_claim_text(fields["claim"])
        label = _VERDICTS[fields["label"]] if "label" in fields else None
        group = fields.get("group")
        return Claim(claim_id, text, label, pages=tuple(_evidence(fields)), group=group, cluster=fields.get("cluster"))

    def read_verdict(self, label: object) -> Verdict | None:
        """Takes what the claims file could hold. A label that is mapped to nothing is no answer."""
        assert self._file
        if _spelling(label) not in self._file.meanings:
            raise FvError(f"unknown label {label!r}. Use one of the gold file's, or say what it means with --labels.")
        meaning = self._file.meanings[_spelling(label)]
        three_way = not self.two_way and Verdict.NOT_ENOUGH_INFO in self._verdicts
        if three_way and meaning in _NOT_SUPPORTED and meaning not in self._spellings:
            raise FvError(f"{label!r} could mean REFUTES or NOT ENOUGH INFO. Map it to one of those with --labels.")
        return _VERDICTS[meaning] if meaning else None

    @cached_property
    def _spellings(self) -> set[str]:
        assert self._file
        return {fields["label"] for _, fields in self._file.records}

    def left_out(self) -> set[str]:
        assert self._file
        kept = {str(read_id(fields["id"])) for _, fields in self._file.records}
        return {str(read_id(fields["id"])) for _, fields in self._file.left_out} - kept

    def document_reader(self, split: Split) -> Callable[[str], Page | None]:
        records = {
            page_id: (record, value)
            for record in self.claim_records(split.path, split.name)
            for page_id, value in _evidence(record.fields).items()
        }

        def read(page_id: str) -> Page | None:
            if page_id not in records:
                return None
            record, value = records[page_id]
            with with_location(record):
                return read_page(page_id, "", value)

        return read

    def corpus_source(self) -> Source:
        corpus = self.corpus()
        return Source(corpus.path.resolve().name, corpus.source, "own")

    def corpus(self) -> Corpus:
        if not self._corpus:
            raise FvError("fv_custom_open needs a corpus. Make one with `fv index` and name it in fv_corpus.")
        return self._corpus


class SupportedOrNot(Custom):
    """Claims with HoVer's two labels, where both other verdicts mean not supported."""

    labels: ClassVar = TWO_LABELS

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"supported_or_not": True}


def open_claims(
    path: Path,
    corpus: Corpus | None = None,
    *,
    columns: ColumnMap | None = None,
    labels: Mapping[str, str | None] | None = None,
    labelled: bool = True,
    needs_evidence: bool = False,
) -> Custom:
    """The benchmark that a claims file makes, scored as its labels call for.

    Args:
        columns: The column that holds each field, where its name does not say.
        labels: What the file's own labels mean; `None` leaves those claims out.
        labelled: If false, the file's labels are ignored, unless `labels` is given.
        needs_evidence: Whether to refuse a file whose evidence seems to be in a column that was not named.
    """
    ignored = {} if labelled or labels else {"label": None}
    rows = read_claim_rows(path, {**(columns or {}), **ignored}, needs_evidence=needs_evidence)
    records, meanings = _apply_labels(rows, labels or {}), _meanings(labels or {})
    if empty := next((place for place, fields in records if "claim" not in fields), None):
        raise FvError(f"{empty}: the claim is empty. Fill it in, or remove the row.")
    if left_out := len(rows) - len(records):
        if not records:
            raise FvError(f"--labels (fv_labels) leaves out every claim of {path}. Give some label a verdict.")
        logger.warning("%s: left out %d of %d claims, whose labels are mapped to null.", path.name, left_out, len(rows))
    reading = {"columns": joined_columns(columns or {}), "label_map": dict(labels or {}), "left_out": left_out}
    dropped = [row for row in rows if meanings[_spelling(row.fields.get("label", ""))] is None]
    file = _ClaimsFile(path, records, {key: value for key, value in reading.items() if value}, dropped, meanings)
    kind, verdicts = _scoring(records, labels or {})
    return kind(verdicts, file, corpus)


def _meanings(labels: Mapping[str, str | None]) -> dict[str, str | None]:
    """The known spelling that each of a file's labels stands for. A missing label is "", and stays so."""
    given: dict[str, str | None] = {}
    for label, value in labels.items():
        meaning = None if value is None else _spelling(value)
        if meaning is not None and meaning not in _VERDICTS:
            raise FvError(f"--labels (fv_labels) maps {label!r} to {value!r}. Use {_MEANINGS}.")
        if given.setdefault(_spelling(label), meaning) != meaning:
            raise FvError(f"--labels (fv_labels) gives the label {label!r} two meanings. Keep one.")
    # In a file that numbers its classes in its own way, 1 need not mean true.
    numbered = any(label.lstrip("-").isdigit() for label in given)
    return {each: each for each in ("", *_VERDICTS) if not (numbered and each.isdigit())} | given


def _apply_labels(rows: list[Record], labels: Mapping[str, str | None]) -> list[Record]:
    """The rows that `labels` keeps, each with its label in a known spelling."""
    meanings, spellings = _meanings(labels), [_spelling(fields.get("label", "")) for _, fields in rows]
    counts = Counter(spellings)
    found = {spelling: row.fields.get("label", "") for spelling, row in zip(spellings, rows, strict=True)}
    listing = listed(f"{found[spelling]} ({count:,})" for spelling, count in counts.items() if spelling)
    if unknown := [spelling for spelling in counts if spelling not in meanings]:
        numbered = any(spelling.lstrip("-").isdigit() for spelling in unknown)
        mapped = set(map(_spelling, labels))
        unclear = [each for each in counts if each in unknown or (numbered and each.isdigit() and each not in mapped)]
        template = dict(labels) | {str(found[each])[:60]: "VERDICT" for each in unclear[:_MOST_UNCLEAR]}
        raise FvError(
            f"{rows[spellings.index(unknown[0])].place}: unknown label {found[unknown[0]]!r} (found: {listing}). "
            f"Pass {option_advice('labels', template)}, where VERDICT is {_MEANINGS}."
        )
    if unused := [str(label) for label in labels if _spelling(label) not in counts]:
        logger.warning("--labels (fv_labels) maps %s, which no claim has (found: %s).", listed(unused), listing)
    return [
        Record(place, fields | ({"label": meanings[spelling]} if meanings[spelling] else {}))
        for (place, fields), spelling in zip(rows, spellings, strict=True)
        if meanings[spelling] is not None
    ]


def _scoring(records: list[Record], labels: Mapping[str, str | None]) -> tuple[type[Custom], set[Verdict]]:
    """Whether the labels are two-way, and the verdicts that occur."""
    places = {fields.get("label"): place for place, fields in reversed(records)}
    if (unlabelled := places.pop(None, None)) and places:
        advice = option_advice("labels", {**labels, "": None})
        raise FvError(f"{unlabelled}: the label is missing. Label every claim, or leave such claims out with {advice}.")
    vague = [spelling for spelling in places if spelling in _NOT_SUPPORTED]
    plain = {_VERDICTS[spelling] for spelling in places if spelling not in vague}
    # Beside the third label, a file's own "no" can only be REFUTES. One that the user mapped means what it says.
    mapped = any(_spelling(meaning) in vague for meaning in labels.values())
    if vague and (Verdict.REFUTES in plain or (mapped and Verdict.NOT_ENOUGH_INFO in plain)):
        raise FvError(
            f"{places[vague[0]]}: beside {' and '.join(sorted(plain - {Verdict.SUPPORTS}))}, {vague[0]} could mean "
            "REFUTES or NOT ENOUGH INFO. With --labels (for lm_eval, fv_labels), map it to one of those, "
            "or map all but SUPPORTS to NOT SUPPORTED."
        )
    kind = SupportedOrNot if vague and Verdict.NOT_ENOUGH_INFO not in plain else Custom
    return kind, {_VERDICTS[spelling] for spelling in places}
