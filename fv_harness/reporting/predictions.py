"""Reads a file of predictions, with the gold claims that it is for."""

import ast
import html
import logging
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize
from urllib.parse import unquote

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.base import Benchmark, Split
from fv_harness.benchmarks.custom import _NOT_SUPPORTED, _VERDICTS, Custom, _meanings, _spelling, open_claims
from fv_harness.benchmarks.downloads import Source, supplied_path
from fv_harness.benchmarks.fields import read_id
from fv_harness.claims import Claim, Prediction, Verdict, as_labelled
from fv_harness.errors import FvError
from fv_harness.files import Record, json_records, read_text, sha256, with_location
from fv_harness.scoring.metrics import Metric, score
from fv_harness.tables import ColumnMap, Table, fold_name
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
_LabelReader = Callable[[object], Verdict | None]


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


class _PredictionsTable(Table):
    def advice(self, field: str, column: str | None = None) -> str:
        """`--columns` describes the gold file, and so is no remedy here."""
        return f"the heading '{field}'"


def read_predictions(
    name: str, path: Path, gold: Path | None = None, columns: ColumnMap | None = None, labels: ColumnMap | None = None
) -> PredictionsFile:
    """Reads the benchmark's leaderboard format, or else any table of ids and labels.

    Args:
        gold: The labelled claims, if not the benchmark's default split.
        columns: With `labels`, how to read the user's own `gold`.
    """
    is_json = read_text(path).lstrip()[:1] in ("[", "{")
    records = json_records(path) if is_json else list(_PredictionsTable(path, _COLUMNS))
    if not records:
        raise FvError(f"{path} holds no predictions. Check that this is the right file.")
    benchmark: Benchmark
    if name == Custom.name:
        benchmark, split, left_out = _own_gold(gold, columns, labels)
        read_verdict = _own_label_reader(benchmark, split, labels or {})
    elif columns or labels:
        raise FvError(f"--columns and --labels describe the gold file of `fv score custom`. Leave them out for {name}.")
    else:
        benchmark, left_out = BENCHMARKS[name], set()
        split = _gold_split(benchmark, gold, records) if gold else benchmark.load_split()
        read_verdict = benchmark.read_verdict
    key = _evidence_key(benchmark)
    if cites := _in_leaderboard_format(benchmark, key, records):
        predictions = benchmark.read_predictions(path, split.claims)
    else:
        answers = _plain_answers(path, records, read_verdict, left_out)
        predictions = _labelled(path, _in_order(path, answers, split.claims), benchmark)
        cites = bool(key) and any(prediction.evidence for prediction in predictions)
    if key and not cites:
        logger.warning("%s has no JSON field '%s', so only its labels are scored.", path, key)
    marks = dict.fromkeys(str(fields[MARK]) for _, fields in records if fields.get(MARK))
    file = PredictionsFile(path, benchmark, split, predictions, cites, "; ".join(marks))
    _hint_at_spelling(file)
    return file


def _evidence_key(benchmark: Benchmark) -> str:
    """The field of the leaderboard's format that holds the evidence, if the benchmark scores any."""
    if not benchmark.evidence_metrics:
        return ""
    return next(key for key, value in benchmark.prediction_record(1, Prediction(Verdict.SUPPORTS)).items() if not value)


def _in_leaderboard_format(benchmark: Benchmark, key: str, records: Sequence[Record]) -> bool:
    evidence = [fields[key] for _, fields in records if fields.get(key) is not None]
    labelled = any(name in fields for _, fields in records for name in _COLUMNS["verdict"])
    if benchmark.judges_pages and labelled:
        # That format has labels only inside the evidence, so without any it would lose the claims' own.
        return any(each and isinstance(each, dict) for each in evidence)
    return bool(evidence)


def _gold_split(benchmark: Benchmark, gold: Path, records: Sequence[Record]) -> Split:
    """`gold` under the name of the split that it is, so that its run lines up with the tasks' runs."""
    name, claims = benchmark.gold_from(gold, {str(fields.get("id")) for _, fields in records})
    digest = sha256(gold)
    splits = [
        split
        for split, file in benchmark.splits.items()
        if file.sha256 == digest or ((copy := supplied_path(file)) and sha256(copy) == digest)
    ]
    official = any(file.sha256 == digest for file in (*benchmark.splits.values(), *benchmark.more_files))
    split = next((split for split in splits if len(splits) == 1 or split in name), name)
    return Split(split, claims, gold, Source(name, digest, "official" if official else "unofficial"))


def _own_gold(gold: Path | None, columns: ColumnMap | None, labels: ColumnMap | None) -> tuple[Custom, Split, set[str]]:
    """The user's benchmark and claims, and the ids of those that `labels` leaves out."""
    if gold is None:
        raise FvError("`fv score custom` needs your labelled claims. Add --gold FILE.")
    benchmark = open_claims(gold, columns=columns, labels=labels)
    split = benchmark.load_split()
    if not all(claim.label for claim in split.claims):
        raise FvError(f"{gold} has no labels to score against. Name their column with --columns label=COLUMN.")
    if not benchmark.describe().get("left_out"):
        return benchmark, split, set()
    every = open_claims(gold, columns=columns, labelled=False).load_split().claims
    return benchmark, split, {str(claim.id) for claim in every} - {str(claim.id) for claim in split.claims}


def _own_label_reader(benchmark: Custom, split: Split, labels: ColumnMap) -> _LabelReader:
    """Takes what the gold file could hold. A label that is mapped to nothing is no answer."""
    meanings = _meanings(labels)
    in_gold = {fields["label"] for _, fields in benchmark.claim_records(split.path, split.name)}
    three_way = not benchmark.two_way and any(claim.label == Verdict.NOT_ENOUGH_INFO for claim in split.claims)

    def read(label: object) -> Verdict | None:
        if _spelling(label) not in meanings:
            raise FvError(f"unknown label {label!r}. Use one of the gold file's, or say what it means with --labels.")
        meaning = meanings[_spelling(label)]
        if three_way and meaning in _NOT_SUPPORTED and meaning not in in_gold:
            raise FvError(f"{label!r} could mean REFUTES or NOT ENOUGH INFO. Map it to one of those with --labels.")
        return _VERDICTS[meaning] if meaning else None

    return read


def _plain_answers(
    path: Path, records: Sequence[Record], read_verdict: _LabelReader, left_out: set[str]
) -> dict[str, Prediction]:
    """The predictions by id, of a table or of what `fv verify --json` writes."""
    found = {fold_name(name): name for _, fields in records for name in fields}
    column = {field: next((found[n] for n in names if n in found), field) for field, names in _COLUMNS.items()}
    if column["verdict"] not in found.values():
        raise FvError(f"{path} has no predicted labels. Put them in a column called label or predicted_label.")
    answers = {}
    for record in records:
        with with_location(record) as fields:
            claim_id = str(read_id(fields[column["id"]]))
            if claim_id in answers:
                raise FvError(f"the id {claim_id} is repeated. Give each claim once.")
            if claim_id not in left_out:
                label, shares = fields.get(column["verdict"]), fields.get(column["probabilities"])
                result = {
                    "verdict": None if label in (None, "") else read_verdict(label),
                    "probabilities": _probabilities(shares, read_verdict),
                }
                answers[claim_id] = read_result(_verifiers_fields(fields) | result, None).prediction
    return answers


def _verifiers_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """All of a record that is a verifier's result, which is known by its sentences. Other tables' are passed over."""
    evidence = fields.get("evidence")
    sentences = isinstance(evidence, list) and all(isinstance(each, dict) and "page" in each for each in evidence)
    return fields if sentences and "verdict" in fields else {}


def _probabilities(shares: object, read_verdict: _LabelReader) -> object:
    """By verdict. Anything that is no mapping is left for `read_result` to refuse."""
    if isinstance(shares, str):
        try:
            shares = ast.literal_eval(shares)  # A cell holds JSON, or a dict as pandas writes it.
        except (SyntaxError, ValueError):
            return shares
    if not isinstance(shares, Mapping):
        return shares
    pooled: Counter[Verdict] = Counter()
    for label, share in shares.items():
        if (verdict := read_verdict(label)) is None:
            raise FvError(f"`probabilities` has {label!r}, which --labels leaves out. Give the others' alone.")
        pooled[verdict] += share
    return pooled


def _in_order(path: Path, answers: Mapping[str, Prediction], claims: Sequence[Claim]) -> list[Prediction]:
    ids = dict.fromkeys(str(claim.id) for claim in claims)
    if unknown := [claim_id for claim_id in answers if claim_id not in ids]:
        raise FvError(
            f"{path} has {len(unknown):,} unknown ids, such as {unknown[0]}, where the gold has {next(iter(ids))}. "
            "Name the claims that it was made for with --gold."
        )
    if missing := [claim_id for claim_id in ids if claim_id not in answers]:
        raise FvError(
            f"{path} is missing {len(missing):,} of the {len(ids):,} claims, such as id {missing[0]}. "
            "Predict every claim, or name a smaller set with --gold."
        )
    return [answers[claim_id] for claim_id in ids]


def _labelled(path: Path, given: Sequence[Prediction], benchmark: Benchmark) -> list[Prediction]:
    scored, labels = [as_labelled(each, benchmark.labels) for each in given], benchmark.labels
    pairs = [(a.verdict, b.verdict) for a, b in zip(given, scored, strict=True) if a.verdict and a.probabilities]
    if changed := sum(labels.get(before) != (after and labels[after]) for before, after in pairs):
        logger.warning("%s: for %d claims the probabilities, and not the label, decide what is scored.", path, changed)
    return scored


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
