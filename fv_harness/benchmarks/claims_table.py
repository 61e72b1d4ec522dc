"""The rows of the user's own claims file: one for each claim, and a word on columns that go unread."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fv_harness._util.cells import written_value
from fv_harness._util.files import Record
from fv_harness._util.tables import ColumnMap, TableFile, fold_name, is_prose, listed
from fv_harness.benchmarks.fields import fold_label, read_id
from fv_harness.corpus.documents import read_name
from fv_harness.errors import FvError

logger = logging.getLogger(__name__)

LARGEST_FILE = 500_000_000

_COLUMNS = {
    "claim": ("claim", "claims", "claim_text", "statement"),
    "id": ("id", "uid", "claim_id"),
    "label": ("label", "labels", "gold_label", "verdict", "claim_label"),
    "evidence": ("evidence", "evidences", "evidence_sentence", "evidence_sentences", "evidence_text", "gold_evidence"),
    "group": ("group",),
}
# Names that are only pointed out: a column called context may be the evidence, or where the claim was made.
_LOOKS_LIKE = {
    "evidence": re.compile(
        r"(?!.*(^|_)(id|label|url|title|type)s?$)(.*_)?"
        r"(evid|evidence|doc|document|context|passage|premise|article|abstract|paragraph|sentence|snippet|reference"
        r"|question|text|source|knowledge|content|chunk|background|proof|search_result|supporting_fact)s?\d*(_.*)?"
    ),
    "label": re.compile(r"(.*_)?(label|verdict|rating|ruling|veracity|class|entailment|gold|truth|target)s?(_.*)?"),
}
# Columns of prose that are no evidence, and may give the label away.
_REMARK = re.compile(r"note|comment|reason|expla|justif|rationale|speaker", re.IGNORECASE)
_NUMBER = re.compile(r"_?(\d+|[a-z](?<=_.))$")


def read_claim_rows(path: Path, columns: ColumnMap, *, needs_evidence: bool) -> list[Record]:
    """Each has an id. Where a row has a list of claims, each item is one, with the row's id as its `cluster`.

    Args:
        needs_evidence: Whether to refuse a file whose evidence seems to be in a column that was not named.
    """
    if path.is_file() and path.stat().st_size > LARGEST_FILE:
        raise FvError(f"{path} is over {LARGEST_FILE // 10**6} MB. Split it into several files.")
    table = TableFile(path, _COLUMNS, columns, several=["evidence"])
    rows: list[Record] = []
    for number, (place, row) in enumerate(table.rows(), 1):
        column = _list_of_claims(row, table.chosen.get("claim"))
        if column:
            rows += _items(table, Record(place, row), column, number)
        else:
            rows.append(Record(place, {"id": number} | table.select(place, row)))
    table.check_chosen()
    _respell(rows)
    for field, pattern in _LOOKS_LIKE.items():
        alike = [name for name in table.unread if pattern.fullmatch(fold_name(name))]
        if field == "evidence" and needs_evidence:
            alike += [name for name in table.unread if _is_text(table.filled.get(name)) and not _REMARK.search(name)]
        if alike and field not in table.chosen and not any(field in row.fields for row in rows):
            column = "+".join(_series(alike, alike[0])) if field == "evidence" else alike[0]
            advice = (
                f"{path.name} has no {field} column (found: {listed(table.filled)}). "
                f"If '{alike[0]}' holds the {field}, pass {table.advice(field, column)}."
            )
            if field == "evidence" and needs_evidence:
                raise FvError(f"{advice} To ask without evidence, run fv_custom_closed.")
            logger.warning("%s", advice)
    _name_further_evidence(table, rows)
    return rows


def _respell(rows: list[Record]) -> None:
    """Undoes what typing and tools do: no-break spaces, 1.0 for every id, and one group spelled in several ways."""
    float_ids = all(re.fullmatch(r"\d+\.0", str(fields["id"])) for _, fields in rows)
    groups = Counter(read_name(fields["group"]) for _, fields in rows if "group" in fields)
    commonest = {fold_label(group): group for group in sorted(groups, key=lambda g: (groups[g], -len(g.encode()), g))}
    for _, fields in rows:
        if float_ids and isinstance(fields["id"], str):
            fields["id"] = fields["id"].removesuffix(".0")
        if "group" in fields:
            fields["group"] = commonest[fold_label(read_name(fields["group"]))]
        if isinstance(fields.get("claim"), str):
            fields["claim"] = fields["claim"].replace("\xa0", " ")


def _is_text(value: object) -> bool:
    return isinstance(value, str) and value.endswith(".") and is_prose(value)


def _series(names: list[str], first: str) -> list[str]:
    """Those that differ from `first` only in a number or a letter at the end, such as evidence_2."""
    return [
        name for name in dict.fromkeys(names) if _NUMBER.sub("", fold_name(name)) == _NUMBER.sub("", fold_name(first))
    ]


def _name_further_evidence(table: TableFile, rows: list[Record]) -> None:
    read = [name for name in table.filled if name not in table.unread and fold_name(name) in _COLUMNS["evidence"]]
    read = table.chosen["evidence"].split("+") if table.chosen.get("evidence") else read
    if not read or not any("evidence" in row.fields for row in rows):
        return
    more = _series(table.unread, read[0])
    if "evidence" not in table.chosen:
        alike = filter(_LOOKS_LIKE["evidence"].fullmatch, map(fold_name, table.unread))
        more += [name for name in alike if re.match("(.*_)?evidence", name) and name not in map(fold_name, more)]
    if more:
        logger.warning(
            "%s: the evidence is read from %s, and not from %s. To show those too, pass %s.",
            *(table.path.name, listed(read), listed(more), table.advice("evidence", "+".join([*read, *more]))),
        )


def _as_list(value: object) -> list[Any] | None:
    value = written_value(value) if isinstance(value, str) else value
    return value if isinstance(value, list) else None


def _list_of_claims(row: dict[str, Any], chosen: str | None) -> str | None:
    """The column that holds the claims, if it holds a list."""
    names = {fold_name(name): name for name in row}
    wanted = [fold_name(chosen), fold_name(chosen.partition(".")[0])] if chosen else _COLUMNS["claim"]
    column = next((names[name] for name in wanted if name in names), None)
    return column if column and _as_list(row[column]) else None


def _items(table: TableFile, record: Record, column: str, number: int) -> Iterator[Record]:
    """An item has the row's other fields. A list of labels is paired with the claims by position."""
    place, row = record
    items = _as_list(row[column]) or []
    own = {field for field, name in table.chosen.items() if name and name.startswith(f"{column}.")}
    for position, item in enumerate(items):
        where = f"{place}, item {position + 1}"
        fields = table.select(where, row | {column: item})
        if isinstance(fields.get("claim"), dict):
            keys = [f"{column}.{key}" for key in fields["claim"]]
            raise FvError(
                f"{where}: the claim is an object (found: {listed(keys)}). Pass {table.advice('claim', 'KEY')}."
            )
        if "label" in fields and "label" not in own:
            labels = _as_list(fields["label"]) or [fields["label"]]
            if len(labels) != len(items):
                raise FvError(
                    f"{place}: {len(items)} claims and {len(labels)} labels. Give a label for each claim, "
                    f"or ignore them with {table.advice('label', None)}."
                )
            fields["label"] = labels[position]
        shared = number if "id" in own else read_id(fields.get("id", number))
        claim_id = fields["id"] if "id" in own and "id" in fields else f"{shared}#{position + 1}"
        yield Record(where, fields | {"id": claim_id, "cluster": str(shared)})
