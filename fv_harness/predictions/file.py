"""Reads a file of predictions, with the gold claims that it is for."""

import html
import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize
from urllib.parse import unquote

from fv_harness._util.files import Record, sha256, with_location
from fv_harness._util.tables import ColumnMap, fold_name, table_records
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.base import Benchmark, Split, pair_predictions
from fv_harness.benchmarks.custom import Custom, open_claims
from fv_harness.benchmarks.downloads import Source, supplied_path
from fv_harness.benchmarks.fields import read_id
from fv_harness.claims import Prediction, Verdict
from fv_harness.errors import FvError
from fv_harness.scoring.metrics import Metric, score
from fv_harness.verifiers.results import read_result

logger = logging.getLogger(__name__)

# The field in which `fv submit` says why a file is not for a leaderboard.
MARK = "not_for_leaderboard"

_COLUMNS = {
    "id": ("id", "uid", "claim_id", "unique_id"),
    # `label` comes last: beside any of the others, it holds the gold.
    "verdict": ("predicted_label", "pred_label", "prediction", "predicted", "pred", "verdict", "label"),
    "probabilities": ("probabilities",),
    MARK: (MARK,),
}


@dataclass(frozen=True)
class PredictionsFile:
    """A file's predictions, in the order of the split's claims.

    Attributes:
        cites: Whether it has evidence that the benchmark scores.
        mark: Why it is not for a leaderboard.
    """

    path: Path
    benchmark: Benchmark
    split: Split
    predictions: Sequence[Prediction]
    cites: bool
    mark: str

    @property
    def metrics(self) -> dict[str, Metric]:
        """Those that the file can be scored by."""
        return self.benchmark.metrics(evidence=self.cites)


def read_predictions(
    name: str, path: Path, gold: Path | None = None, columns: ColumnMap | None = None, labels: ColumnMap | None = None
) -> PredictionsFile:
    """Reads the benchmark's leaderboard format, or else any table of ids and labels.

    Args:
        gold: The labelled claims, if not the benchmark's default split.
        columns: With `labels`, how to read the user's own `gold`.
    """
    records = table_records(path, *_COLUMNS["id"])
    if not records:
        raise FvError(f"{path} holds no predictions. Check that this is the right file.")
    benchmark: Benchmark
    if name == Custom.name:
        if gold is None:
            raise FvError("`fv score custom` needs your labelled claims. Add --gold FILE.")
        benchmark = open_claims(gold, columns=columns, labels=labels)
        split = benchmark.load_split()
        if not all(claim.label for claim in split.claims):
            raise FvError(f"{gold} has no labels to score against. Name their column with --columns label=COLUMN.")
    elif columns or labels:
        raise FvError(f"--columns and --labels describe the gold file of `fv score custom`. Leave them out for {name}.")
    else:
        benchmark = BENCHMARKS[name]
        split = _gold_split(benchmark, gold, records) if gold else benchmark.load_split()
    found = {fold_name(name): name for _, fields in records for name in fields}
    column = {field: next((found[n] for n in names if n in found), "") for field, names in _COLUMNS.items()}
    if cites := _in_leaderboard_format(benchmark, records, column):
        predictions = _read_leaderboard(path, records, column, benchmark, split)
    else:
        predictions = _read_table(path, records, column, benchmark, split)
        cites = bool(benchmark.evidence_metrics) and any(prediction.evidence for prediction in predictions)
    if benchmark.evidence_metrics and not cites:
        logger.warning("%s has no field '%s', so only its labels are scored.", path, benchmark.evidence_field)
    marks = dict.fromkeys(str(fields[MARK]) for _, fields in records if fields.get(MARK))
    file = PredictionsFile(path, benchmark, split, predictions, cites, "; ".join(marks))
    could_be_gold = fold_name(column["verdict"]) in ("label", "verdict")
    if could_be_gold and score(file.metrics, split.claims, predictions)["acc"] == 1:
        logger.warning("Every label in %s is the gold's. If they are a copy, put your own in predicted_label.", path)
    _hint_at_spelling(file)
    return file


def _gold_split(benchmark: Benchmark, gold: Path, records: Sequence[Record]) -> Split:
    """`gold` under the name of the split that it is, so that its run lines up with the tasks' runs."""
    name, claims = benchmark.gold_from(gold, {str(fields.get("id")) for _, fields in records})
    digest = sha256(gold)
    splits = [
        split
        for split, file in benchmark.splits.items()
        if file.sha256 == digest or ((copy := supplied_path(file)) and sha256(copy) == digest)
        if not benchmark.more_files  # With those, one file is only a part of its split.
    ]
    official = any(file.sha256 == digest for file in (*benchmark.splits.values(), *benchmark.more_files))
    split = next((split for split in splits if len(splits) == 1 or split in name), name)
    return Split(split, claims, gold, Source(name, digest, "official" if official else "unofficial"))


def _in_leaderboard_format(benchmark: Benchmark, records: Sequence[Record], column: Mapping[str, str]) -> bool:
    evidence = [fields.get(benchmark.evidence_field) for _, fields in records if benchmark.evidence_metrics]
    if benchmark.judges_pages and column["verdict"]:
        # That format has labels only inside the evidence, so without any it would lose the claims' own.
        return any(each and isinstance(each, dict) for each in evidence)
    return any(each is not None for each in evidence)


def _read_leaderboard(
    path: Path, records: Sequence[Record], column: Mapping[str, str], benchmark: Benchmark, split: Split
) -> list[Prediction]:
    """The labels stand, as they would on the leaderboard. Probabilities serve calibration alone."""
    ours, reads_label = column["verdict"], "label" in benchmark.prediction_record(1, Prediction(Verdict.SUPPORTS))
    if reads_label and any(fields.get(ours) != fields.get("label") for _, fields in records):
        raise FvError(
            f"{path} has {ours}, so its label and {benchmark.evidence_field} may be the gold. Put your answers in "
            f"those two and remove {ours}, or remove both to score labels alone."
        )
    unread: list[Exception] = []

    def parse(fields: dict[str, Any]) -> tuple[str | int, Prediction]:
        claim_id, prediction = benchmark.parse_prediction(fields)
        try:
            shares = _probabilities(fields.get(column["probabilities"]), benchmark)
            read = read_result({"verdict": None, "probabilities": shares}, None).prediction
        except (FvError, TypeError) as error:
            unread.append(error)
            return claim_id, prediction
        return claim_id, replace(prediction, probabilities=read.probabilities)

    predictions = pair_predictions(path, records, parse, split.claims)
    if unread:
        logger.warning("%s: the probabilities of %d claims are passed over: %s", path, len(unread), unread[0])
    return predictions


def _read_table(
    path: Path, records: Sequence[Record], column: Mapping[str, str], benchmark: Benchmark, split: Split
) -> list[Prediction]:
    """Reads ids and labels, or what `fv verify --json` writes. Here too the labels stand."""
    if not column["verdict"]:
        raise FvError(f"{path} has no predicted labels. Put them in a column called label or predicted_label.")
    left_out, labels = benchmark.left_out(), benchmark.labels
    known = left_out | {str(claim.id) for claim in split.claims}

    def id_of(fields: dict[str, Any]) -> str:
        text = str(read_id(fields[column["id"] or "id"]))
        return text if text in known else text.removesuffix(".0")  # pandas saves 1 as 1.0.

    def is_scored(record: Record) -> bool:
        with with_location(record) as fields:
            return id_of(fields) not in left_out

    def parse(fields: dict[str, Any]) -> tuple[str | int, Prediction]:
        label, evidence = fields.get(column["verdict"]), fields.get("evidence")
        result = {
            "verdict": None if label in (None, "") else benchmark.read_verdict(label),
            "probabilities": _probabilities(fields.get(column["probabilities"]), benchmark),
        }
        # A verifier's result is known by its sentences. The other columns of other tables are passed over.
        sentences = isinstance(evidence, list) and all(isinstance(each, dict) and "page" in each for each in evidence)
        if sentences and "verdict" in fields:
            result = fields | result
        return id_of(fields), read_result(result, None).prediction

    return [
        replace(each, verdict=each.verdict if each.verdict in labels else None)
        for each in pair_predictions(path, filter(is_scored, records), parse, split.claims)
    ]


def _probabilities(shares: object, benchmark: Benchmark) -> object:
    """By verdict. Anything that is no mapping is left for `read_result` to refuse."""
    if not isinstance(shares, Mapping):
        return shares
    pooled: Counter[Verdict] = Counter()
    for label, share in shares.items():
        if (verdict := benchmark.read_verdict(label)) is None:
            raise FvError(f"`probabilities` has {label!r}, which --labels leaves out. Give the others' alone.")
        pooled[verdict] += share
    return pooled


def _bare(page: str) -> str:
    """A page's id without what tools spell differently: escapes, Unicode form, case, brackets and spaces."""
    text = re.sub(r"-[LR][RSC]B-|-COLON-|[\s_:()\[\]{}]", "", html.unescape(unquote(page)))
    return normalize("NFC", text).casefold()


def _hint_at_spelling(file: PredictionsFile) -> None:
    """Warns of page ids that lose points to their spelling alone. The official rules, and so the scores, stand."""
    claims, metrics = file.split.claims, file.benchmark.evidence_metrics if file.cites else {}
    real = {ref.page for claim in claims for refs in claim.evidence for ref in refs}
    by_bare = {_bare(page): page for page in real}
    cited = dict.fromkeys(ref.page for prediction in file.predictions for ref in prediction.evidence)
    gold = {page: by_bare[_bare(page)] for page in cited if page not in real and _bare(page) in by_bare}
    if not gold:
        return
    mended = [
        replace(each, evidence=tuple(ref._replace(page=gold.get(ref.page, ref.page)) for ref in each.evidence))
        for each in file.predictions
    ]
    if score(metrics, claims, mended) != score(metrics, claims, file.predictions):
        logger.warning(
            "%d page ids differ from gold only in spelling, and the official rule counts them as wrong: %s. "
            "Spell them as the corpus does.",
            len(gold),
            ", ".join(f"{page!a} for {gold[page]!a}" for page in list(gold)[:3]),
        )
