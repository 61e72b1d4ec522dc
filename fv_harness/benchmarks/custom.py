"""The user's own claims, with their own evidence or corpus."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from fv_harness.benchmarks.base import Benchmark, Split
from fv_harness.benchmarks.downloads import Source
from fv_harness.benchmarks.fever import Fever
from fv_harness.benchmarks.fields import fold_label, read_claim_text, read_id
from fv_harness.claims import Claim, Verdict
from fv_harness.corpus.documents import read_sentences
from fv_harness.corpus.layout import Page
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.files import Record, sha256, with_location
from fv_harness.scoring.metrics import Metric, label_metrics
from fv_harness.tables import read_table

LARGEST_FILE = 500_000_000

_COLUMNS = {
    "claim": ("claim", "claims", "claim_text", "statement"),
    "id": ("id", "uid", "claim_id"),
    "label": ("label", "labels", "gold_label", "verdict"),
    "evidence": ("evidence", "evidences"),
    "group": ("group",),
}
# These say only that the claim is not supported: it may be false, or unproven.
_NOT_SUPPORTED = ("NOT SUPPORTED", "UNSUPPORTED", "NOT ENTAILMENT", "NON ENTAILMENT", "NO", "N", "0", "0.0")
_SPELLINGS = {
    Verdict.SUPPORTS: (
        "SUPPORTS",
        "SUPPORT",
        "SUPPORTED",
        "TRUE",
        "T",
        "ENTAILMENT",
        "ENTAILS",
        "YES",
        "Y",
        "1",
        "1.0",
    ),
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


def _spelling(label: object) -> str:
    # Folding drops a minus sign, and -1 is not 1.
    return str(label) if str(label).startswith("-") else fold_label(label)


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
    labels: ClassVar = Fever.labels
    evidence_metrics: ClassVar = {}
    splits: ClassVar = {}
    blind_split = None
    has_documents = True

    parse_prediction = Fever.parse_prediction

    def __init__(
        self, verdicts: Iterable[Verdict] = Verdict, path: Path | None = None, corpus: Corpus | None = None
    ) -> None:
        super().__init__(corpus)
        self.records: list[Record] = []
        self.reading: dict[str, Any] = {}
        self._verdicts, self._path = [verdict for verdict in Verdict if verdict in set(verdicts)], path

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"labels": [verdict.value for verdict in self._verdicts]} | self.reading

    def metrics(self, *, evidence: bool = True) -> dict[str, Metric]:
        return label_metrics(self.labels, [self.labels[verdict] for verdict in self._verdicts or Verdict])

    def load_split(self, name: str | None = None) -> Split:
        assert self._path
        source = Source(self._path.name, sha256(self._path), "own")
        return Split(self._path.name, self.read_claims(self._path), self._path, source)

    def claim_records(self, path: Path, split: str) -> Iterator[Record]:
        return iter(self.records)

    def parse_claim(self, fields: dict[str, Any], *, blind: bool) -> Claim:
        claim_id, text = read_id(fields["id"]), read_claim_text(fields.get("claim", ""))
        label = _VERDICTS[_spelling(fields["label"])] if "label" in fields else None
        pages = (str(claim_id),) if "evidence" in fields else ()
        return Claim(claim_id, text, label, pages=pages, group=str(fields["group"]) if "group" in fields else None)

    def document_reader(self, split: Split) -> Callable[[str], Page | None]:
        records = {str(record.fields["id"]): record for record in self.claim_records(split.path, split.name)}

        def read(claim_id: str) -> Page | None:
            if claim_id not in records:
                return None
            with with_location(records[claim_id]) as fields:
                return Page(claim_id, "", read_sentences(fields.get("evidence", "")))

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

    labels: ClassVar = dict.fromkeys(Verdict, "NOT SUPPORTED") | {Verdict.SUPPORTS: "SUPPORTED"}

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"supported_or_not": True}


def open_claims(
    path: Path,
    corpus: Corpus | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    labels: Mapping[str, str | None] | None = None,
    labelled: bool = True,
) -> Custom:
    """The benchmark that a claims file makes, scored as its labels call for."""
    if path.is_file() and path.stat().st_size > LARGEST_FILE:
        raise FvError(f"{path} is over {LARGEST_FILE // 10**6} MB. Split it into several files.")
    places: dict[str | None, str] = {}
    known = _COLUMNS | {field: (name.lower(),) for field, name in (columns or {}).items()}
    meanings = {_spelling(label): meaning for label, meaning in (labels or {}).items()}
    records, left_out = [], 0
    for number, (place, fields) in enumerate(read_table(path, known), 1):
        if "label" in fields and _spelling(fields["label"]) in meanings:
            fields["label"] = meanings[_spelling(fields["label"])]
            if fields["label"] is None:
                left_out += 1
                continue
        if not labelled and not labels:
            fields.pop("label", None)
        records.append(Record(place, {"id": number} | fields))
        spelling = _spelling(fields["label"]) if "label" in fields else None
        if spelling is not None and spelling not in _VERDICTS:
            raise FvError(f"{place}: unknown label {fields['label']!r}. Use SUPPORTS, REFUTES or NOT ENOUGH INFO.")
        if "claim" not in fields:
            raise FvError(f"{place}: the claim is empty. Fill it in, or remove the row.")
        places.setdefault(spelling, place)
    if None in places and len(places) > 1:
        raise FvError(f"{places[None]}: the label is missing. Label every claim, or none.")
    spellings = [spelling for spelling in places if spelling]
    verdicts = {_VERDICTS[spelling] for spelling in spellings}
    vague = [spelling for spelling in spellings if spelling in _NOT_SUPPORTED]
    plain = [spelling for spelling in spellings if _VERDICTS[spelling] == Verdict.REFUTES and spelling not in vague]
    if vague and plain:
        raise FvError(
            f"{places[vague[0]]}: beside the label {plain[0]}, {vague[0]} could mean REFUTES or NOT ENOUGH INFO. "
            "Write one of those two."
        )
    kind = SupportedOrNot if vague and Verdict.NOT_ENOUGH_INFO not in verdicts else Custom
    benchmark = kind(verdicts, path, corpus)
    reading = {"columns": columns, "label_map": labels, "left_out": left_out}
    benchmark.records, benchmark.reading = records, {key: value for key, value in reading.items() if value}
    return benchmark
