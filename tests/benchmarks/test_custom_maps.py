import json
from collections import Counter

import pytest

from fv_harness.benchmarks.custom import open_claims
from fv_harness.claims import THREE_VERDICTS
from fv_harness.errors import FvError
from tests.support.files import write_jsonl

S, R, N = THREE_VERDICTS


def opened(folder, rows, **options):
    return open_claims(write_jsonl(folder / "a.jsonl", [{"claim": "Owls hunt.", **row} for row in rows]), **options)


def labelled(folder, found, **options):
    return opened(folder, [{"label": label} for label in found], **options)


def shown(benchmark):
    split = benchmark.load_split()
    read = benchmark.document_reader(split)
    return [[text for page in claim.pages for _, text in read(page).lines] for claim in split.claims]


@pytest.mark.parametrize(
    ("row", "column", "sentences"),
    [
        ({"id": 1.0, "evidence": "They do."}, None, ["They do."]),
        ({"id": "a\ud83d", "evidence": "They do."}, None, ["They do."]),
        ({"evidence_sentence": "They do ."}, None, ["They do ."]),
        ({"gold_evidence": [{"section_header": "Diet", "text": "They do."}]}, None, ["They do."]),
        ({"evidences": [{"article": "Owl", "evidence": "They do.", "evidence_label": S}]}, None, ["Owl: They do."]),
        ({"evidence": json.dumps({"text": "They do.", "label": S})}, None, ["They do."]),
        ({"evidence": [{"text": "", "snippet": "They do."}]}, None, ["They do."]),
        ({"evidence": str({"Text": "They do.", "Label": "SUPPORTS"})}, None, ["They do."]),
        ({"doc": "They do. They hoot."}, "doc", ["They do.", "They hoot."]),
        ({"a": [{"b": ["One.", "Two."], "label": S}, {"b": "Three."}]}, "a.b", ["One.", "Two.", "Three."]),
        (
            {"qa": [{"question": "Do they?", "answers": [{"answer": "Yes.", "type": S}], "justification": S}]},
            "qa",
            ["Do they? Yes."],
        ),
    ],
)
def test_evidence_shows_its_text_and_title_alone(tmp_path, row, column, sentences):
    assert shown(opened(tmp_path, [row], columns={"evidence": column} if column else None)) == [sentences]


def test_an_object_written_in_a_cell_never_shows_its_label(tmp_path):
    with pytest.raises(FvError, match=r"no key called text \(found: quote, gold_label\)"):
        shown(opened(tmp_path, [{"evidence": str({"quote": "They do.", "gold_label": "SUPPORTS"})}]))


@pytest.mark.parametrize(
    ("row", "column"),
    [
        ({"evidence": "", "evidence_text": "They do."}, "evidence_text"),
        ({"meta": {"evidence": "They do."}}, "meta.evidence"),
        ({"search_results": [{"text": "They do."}]}, "search_results"),
    ],
)
def test_evidence_that_is_not_read_is_pointed_out_with_an_option_that_reads_it(tmp_path, caplog, row, column):
    assert shown(opened(tmp_path, [row])) == [[]]
    assert f'{{"evidence": "{column}"}}' in caplog.text
    assert shown(opened(tmp_path, [row], columns={"evidence": column})) == [["They do."]]


@pytest.mark.parametrize(
    ("evidence", "cause"),
    [
        ([{"quote": "They do.", "answer": S}], r"\(found: quote, answer\).*--columns"),
        ("[{'text': 'They do.', 'votes': array(['SUPPORTS'])}]", "objects that cannot be read"),
    ],
)
def test_objects_without_a_readable_text_are_refused(tmp_path, evidence, cause):
    with pytest.raises(FvError, match=cause):
        shown(opened(tmp_path, [{"evidence": evidence}]))


def test_a_column_that_looks_like_evidence_is_pointed_out_and_not_read(tmp_path, caplog):
    rows = [{"context": "A speech.", "doc_id": 3}]
    opened(tmp_path, rows, columns={"evidence": None})
    opened(tmp_path, [{"doc_id": 3}])
    assert not caplog.text
    assert shown(opened(tmp_path, rows)) == [[]]
    assert "(found: claim, context, doc_id)" in caplog.text
    assert '"fv_columns": {"evidence": "context"}' in caplog.text


def test_the_maps_are_applied_and_recorded(tmp_path, caplog):
    rows = [{"rating": rating, "set": 2024.0} for rating in (5.0, "Disputed", "false", None)]
    columns, labels = {"label": "rating", "group": "set"}, {"5": "supports", "DISPUTED": None, "": None, "x": R}
    benchmark = opened(tmp_path, rows, columns=columns, labels=labels)
    assert [(c.id, c.label, c.group) for c in benchmark.load_split().claims] == [(1, S, "2024"), (3, R, "2024")]
    described = {"benchmark": "custom", "labels": [S, R]}
    assert benchmark.describe() == described | {"columns": columns, "label_map": labels, "left_out": 2}
    assert "left out 2 of 4 claims" in caplog.text
    assert "maps x, which no claim has" in caplog.text
    assert labelled(tmp_path, [True, False]).describe() == described


@pytest.mark.parametrize(
    ("found", "labels", "cause"),
    [
        ([5, 1, 5], None, r'found: 5 \(2\), 1 \(1\).*"fv_labels": {"5": "VERDICT", "1": "VERDICT"}'),
        ([0, 1, 2], {"0": S, "2": R}, "line 2: unknown label 1"),
        (["a"], {"a": "maybe"}, "maps 'a' to 'maybe'"),
        (["a"], {"a": S, "A": R}, "two meanings"),
        (["a"], {"a": None}, "leaves out every claim"),
        (["a", R], {"a": "NOT SUPPORTED"}, "could mean"),
        (["a", N], {"a": "NOT SUPPORTED"}, "could mean"),
    ],
)
def test_labels_that_stay_unclear_are_refused(tmp_path, found, labels, cause):
    with pytest.raises(FvError, match=cause):
        labelled(tmp_path, found, labels=labels)


def test_labels_can_be_ignored_unless_they_are_mapped(tmp_path):
    found = ["a", "b", None]
    assert [claim.label for claim in labelled(tmp_path, found, labelled=False).load_split().claims] == [None] * 3
    with pytest.raises(FvError, match="unknown label 'b'"):
        labelled(tmp_path, found, labels={"a": None}, labelled=False)


def test_climate_fever_shows_only_articles_and_sentences(real_data):
    path = real_data / "climate_fever" / "climate-fever.jsonl"
    benchmark = open_claims(path, labels={"DISPUTED": None})
    assert Counter(claim.label for claim in benchmark.load_split().claims) == {S: 654, R: 253, N: 474}
    assert benchmark.describe()["left_out"] == 154
    rows = [row for row in map(json.loads, path.read_bytes().splitlines()) if row["claim_label"] != "DISPUTED"]
    expected = [[" ".join(f"{e['article']}: {e['evidence']}".split()) for e in row["evidences"]] for row in rows]
    assert shown(benchmark) == expected
