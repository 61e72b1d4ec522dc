"""The benchmarks whose evidence comes in the claim's row, on their official files."""

import csv
import functools
import json
import zipfile
from collections import Counter

import pytest

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.evidence import documents
from fv_harness.claims import THREE_VERDICTS, Prediction, Verdict
from fv_harness.errors import FvError
from fv_harness.harness.options import Options
from fv_harness.harness.task_data import TaskData
from fv_harness.runs.schema import Setting
from fv_harness.scoring.metrics import score
from tests.support.files import fv, write_jsonl

S, R, N = THREE_VERDICTS
C = Verdict.CONFLICTING
# Labels, clusters.
COUNTS = {
    "averitec": ({S: 122, R: 305, N: 35, C: 38}, 371),
    "vitaminc": ({S: 27664, R: 20265, N: 7268}, 16487),
    "fever_symmetric": ({S: 356, R: 356}, 178),
    "feverous_s": ({S: 1411, R: 1551}, 2676),
    "wice": ({S: 111, N: 247}, 0),
    "healthver": ({S: 671, R: 425, N: 727}, 230),
}
# The fields that a model may see, and those by which a row is known.
SEEN = {"claim", "evidence", "speaker", "questions", "question", "answers", "answer", "boolean_explanation"}
IDS = {"id", "unique_id"}

pytestmark = pytest.mark.usefixtures("real_data")


@functools.cache
def split_of(name):
    return BENCHMARKS[name].load_split()


@pytest.mark.parametrize("name", COUNTS)
def test_the_official_files_give_their_known_counts(name):
    split, (labels, clusters) = split_of(name), COUNTS[name]
    assert split.source.origin == "official"
    assert Counter(claim.label for claim in split.claims) == labels
    assert len({claim.cluster for claim in split.claims} - {None}) == clusters


def shown(name, split, claims):
    read = BENCHMARKS[name].document_reader(split)
    return [(claim.text, claim.speaker, documents(claim, read)) for claim in claims]


def scrambled(value, key=None):
    """With every field that is not on the list replaced, however deep."""
    if key in IDS:
        return f"other {value}"
    if isinstance(value, dict):
        return {each: scrambled(item, each) for each, item in value.items()}
    if key not in SEEN:
        return "SECRET"
    return [scrambled(item, key) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", COUNTS)
def test_what_a_model_sees_stays_the_same_when_labels_ids_order_and_all_other_fields_change(name, tmp_path):
    benchmark, split = BENCHMARKS[name], split_of(name)
    rows = [fields for path in (split.path, *split.more_paths) for _, fields in benchmark.claim_records(path, "")]
    if name == "healthver":
        with split.path.open(newline="", encoding="utf-8") as file:
            rows = [row | {"question": "SECRET"} for row in csv.DictReader(file)]
    step = -(len(rows) // 3000 + 1)
    changed = [scrambled(row) | {"label": benchmark.labels[S]} for row in rows[::step]]
    path = write_jsonl(tmp_path / "changed.jsonl", changed)
    other = type(split)("changed", benchmark.read_claims(path), path, split.source)
    assert shown(name, other, other.claims) == shown(name, split, split.claims[::step])


def evidence(name, claim_id):
    (claim,) = (claim for claim in split_of(name).claims if claim.id == claim_id)
    return shown(name, split_of(name), [claim])[0][2]


def test_markup_is_undone_and_lines_keep_their_numbers(real_data):
    assert [(each.title, each.text) for each in evidence("feverous_s", 765)][2] == (
        "Chicago",
        "state of Illinois, and the third most populous city in the United States.",
    )
    for name, marks in {"feverous_s": ("[[", "]]"), "fever_symmetric": ("-LRB-",)}.items():
        text = str(shown(name, split_of(name), split_of(name).claims))
        assert not any(mark in text.replace("')]", "") for mark in marks)
    rows = map(json.loads, (real_data / "wice/test.jsonl").read_text().split("\n")[:-1])
    row = next(row for row in rows if "" in row["evidence"][:-1])
    lines = {each.ref.line: each.text for each in evidence("wice", row["meta"]["id"])}
    assert lines == {line: text.strip() for line, text in enumerate(row["evidence"]) if text.strip()}


def test_averitec_shows_a_line_an_answer_and_explains_a_bare_yes_or_no():
    claims = split_of("averitec").claims
    lines = [each.text for _, _, sentences in shown("averitec", split_of("averitec"), claims) for each in sentences]
    assert len(lines) == 1399
    assert sum("? Yes. " in line or "? No. " in line for line in lines) >= 292


@pytest.mark.parametrize(("name", "key", "figure"), [("feverous_s", "macro_f1", 0.832), ("healthver", "acc", 0.615)])
def test_a_shortcut_scores_its_known_figure(name, key, figure):
    claims = split_of(name).claims
    scores = score(BENCHMARKS[name].metrics(), claims, [Prediction(claim.shortcut) for claim in claims])
    assert scores[key] == pytest.approx(figure, abs=0.0005)


def test_the_split_that_a_shortcut_is_learnt_from_has_none():
    assert not TaskData(BENCHMARKS["healthver"], None, Setting.CLOSED, Options(split="dev")).provenance.shortcut


def test_a_sample_takes_contrast_sets_whole_and_other_clusters_by_the_row():
    def head(name):
        return TaskData(BENCHMARKS[name], None, Setting.CLOSED, Options()).claims[:100]

    assert set(Counter(claim.cluster for claim in head("fever_symmetric")).values()) == {4}
    assert Counter(claim.label for claim in head("fever_symmetric")) == {S: 50, R: 50}
    assert len({claim.cluster for claim in head("healthver")}) > 50


@pytest.mark.parametrize(
    ("name", "label", "verdict"),
    [
        ("averitec", "Conflicting Evidence/Cherrypicking", C),
        ("averitec", "CONFLICTING", C),
        ("averitec", "not_enough_info", N),
        ("healthver", "Neutral", N),
        ("wice", "partially_supported", N),
    ],
)
def test_a_prediction_is_spelt_as_the_benchmark_or_the_verdicts_do(name, label, verdict):
    assert BENCHMARKS[name].read_verdict(label) == verdict


@pytest.mark.parametrize("name", ["averitec", "fever_symmetric", "feverous_s", "wice", "healthver"])
def test_fv_score_and_fv_prepare(name, tmp_path, capsys):
    benchmark, (labels, _) = BENCHMARKS[name], COUNTS[name]
    records = [{"id": claim.id, "label": benchmark.labels[S]} for claim in split_of(name).claims]
    printed = json.loads(fv(capsys, "score", name, write_jsonl(tmp_path / "mine.jsonl", records), "--json"))
    assert (printed["acc"], printed["balanced_acc"]) == pytest.approx((labels[S] / len(records), 1 / len(labels)))
    assert f"Licence: {benchmark.licence}" in fv(capsys, "prepare", name)


def test_vitaminc_refuses_one_archive_given_twice(data_dir):
    (data_dir / "vitaminc").mkdir()
    row = {"unique_id": "a_1", "case_id": "a", "claim": "A.", "evidence": "B.", "label": "REFUTES"}
    for part in ("real", "synthetic"):
        with zipfile.ZipFile(data_dir / f"vitaminc/vitaminc_{part}.zip", "w") as archive:
            archive.writestr("vitaminc_real/test.jsonl", json.dumps(row))
    with pytest.raises(FvError, match="share ids"):
        BENCHMARKS["vitaminc"].load_split()
