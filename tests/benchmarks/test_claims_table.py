import datetime
import json

import pandas as pd
import pytest
from openpyxl import Workbook

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.custom import open_claims
from fv_harness.benchmarks.evidence import documents
from fv_harness.claims import THREE_VERDICTS
from fv_harness.errors import FvError

S, R, N = THREE_VERDICTS
FRAME = pd.DataFrame(
    {
        "claim": ['Owls say "hoo".', "1984", "NA"],
        "label": [True, False, True],
        "evidence": [["They hoot.", "Loudly, too."], ["A year."], None],
        "group": [datetime.datetime(2024, 5, day) for day in (1, 1, 2)],
    },
    index=pd.RangeIndex(3, name="id"),
)
SAVE = {
    "a.xlsx": pd.DataFrame.to_excel,
    "a.parquet": pd.DataFrame.to_parquet,
    "a.CSV.gz": pd.DataFrame.to_csv,
    "a.jsonl.gz": lambda frame, path: (
        frame.reset_index().astype({"group": str}).to_json(path, orient="records", lines=True)
    ),
}


def read(path, content=None, **options):
    if content is not None:
        path.write_text(content)
    benchmark = open_claims(path, **options)
    split = benchmark.load_split()
    pages = benchmark.document_reader(split)
    return [(str(c.id), c.text, c.label, [each.text for each in documents(c, pages)], c.group) for c in split.claims]


def workbook(path, **sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize("name", SAVE)
def test_what_pandas_saves_reads_alike(tmp_path, name):
    SAVE[name](FRAME, tmp_path / name)
    assert read(tmp_path / name) == [
        ("0", 'Owls say "hoo".', S, ["They hoot.", "Loudly, too."], "2024-05-01"),
        ("1", "1984", R, ["A year."], "2024-05-01"),
        ("2", "NA", S, [], "2024-05-02"),
    ]


def test_a_data_sets_numbered_classes_keep_their_names(tmp_path):
    from datasets import Dataset

    Dataset.from_dict({"claim": ["A.", "B."], "label": ["entailment", "neutral"]}).class_encode_column(
        "label"
    ).to_parquet(tmp_path / "a.parquet")
    assert [row[2] for row in read(tmp_path / "a.parquet")] == [S, N]


def test_a_workbooks_cells_read_as_they_are_shown(tmp_path):
    rows = [
        ["Our claims"],
        [],
        ["ID", "Claim", "Evidence", "Group"],
        [7, "A.", "Both.", 0.15],
        [8.0, "B.", None, "#N/A"],
    ]
    book = workbook(path := tmp_path / "a.xlsx", Claims=rows)
    book["Claims"]["A4"].number_format, book["Claims"]["D4"].number_format = "000", "0%"
    book["Claims"].merge_cells("C4:C5")
    book.save(path)
    assert read(path) == [("007", "A.", None, ["Both."], "15%"), ("8", "B.", None, ["Both."], None)]


def test_of_several_sheets_none_is_dropped_unnoticed(tmp_path, caplog):
    workbook(path := tmp_path / "a.xlsx", Notes=[["Made by Jo"]], Dev=[["claim"], ["A."]])
    assert read(path)[0][1] == "A."
    assert "only the sheet Dev is read, and not Notes" in caplog.text
    workbook(path, Dev=[["claim"], ["A."]], Test=[["claim"], ["B."]])
    with pytest.raises(FvError, match=r'sheets Dev, Test.*"sheet": "NAME"'):
        read(path)
    assert read(path, columns={"sheet": "test"})[0][1] == "B."


@pytest.mark.parametrize(("cell", "cause"), [("=1+1", "B2: a formula"), ("a" * 32767, "B2: the text was cut")], ids=len)
def test_a_cell_that_a_workbook_lost_is_refused(tmp_path, cell, cause):
    workbook(path := tmp_path / "a.xlsx", Dev=[["claim", "evidence"], ["A.", cell]])
    with pytest.raises(FvError, match=cause):
        read(path)


@pytest.mark.parametrize("comma", [",", ", ", ";"])
def test_quotation_marks_that_join_rows_are_refused(tmp_path, comma):
    rows = ['"Owls hunt.,true,They do.', "Oaks bear cones.,false,No.", 'It is 12",false,It is 7.']
    header = "claim;label;evidence" if comma == ";" else "claim,label,evidence"
    with pytest.raises(FvError, match="line 2: a quotation mark"):
        read(tmp_path / "a.csv", "\n".join([header, *(row.replace(",", comma) for row in rows)]))


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize(
    "rows",
    [
        '"A.,true\nB is 7",false,x',
        'A.,true,"They do\nB.,false,It is\nonly 7"',
        '"Owls hunt,NOT ENOUGH INFO\nIt is 7",0,x',
        '"Owls hunt.\nIt is 7"',
        '"A.,true,See [1,2]\nB.,false,""\nIt is 7",false,x',
    ],
)
def test_quotation_marks_that_may_join_ragged_rows_are_refused(tmp_path, rows, delimiter):
    with pytest.raises(FvError, match="line 2: a quotation mark"):
        read(tmp_path / "a.csv", f"claim,label,evidence\n{rows}\n".replace(",", delimiter))


def test_a_wider_table_below_does_not_make_a_title_of_the_first(tmp_path):
    with pytest.raises(FvError, match="line 3: more cells"):
        read(tmp_path / "a.csv", "claim,label\nOwls hunt.,true\nclaim,label,evidence\nOaks hum.,false,No.\n")


def test_a_cell_of_several_lines_with_commas_is_one_cell(tmp_path, caplog):
    ((*_, evidence, _),) = read(
        tmp_path / "a.csv", 'claim,label,evidence\nA.,true,"One.\n\nTwo, three, 1,000 and 2,000."\n'
    )
    assert evidence == ["One.", "Two, three, 1,000 and 2,000."]
    assert not caplog.text


def test_further_evidence_is_named_and_can_be_mapped(tmp_path, caplog):
    content = "claim,evidence,evidence_2\nA.,One.,Two.\nB.,,Three.\n"
    read(tmp_path / "a.csv", content)
    assert '{"evidence": "evidence+evidence_2"}' in caplog.text
    for choice in ("evidence+evidence_2", ["evidence", "evidence_2"]):
        assert [row[3] for row in read(tmp_path / "a.csv", columns={"evidence": choice})] == [
            ["One.", "Two."],
            ["Three."],
        ]
    with pytest.raises(FvError, match="no column 'other'"):
        read(tmp_path / "a.csv", columns={"evidence": "evidence+other"})


@pytest.mark.parametrize("column", ["doc", "wiki"])
def test_evidence_in_an_unnamed_column_is_an_error_where_it_is_needed(tmp_path, column):
    with pytest.raises(FvError, match=f'"evidence": "{column}".*fv_custom_closed'):
        read(tmp_path / "a.csv", f"claim,{column}\nA.,Owls hunt after dark.\n", needs_evidence=True)
    assert read(tmp_path / "a.csv", columns={"evidence": None}, needs_evidence=True)[0][3] == []


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        ({"s": [{"t": "A.", "y": True}, {"t": "B.", "y": False}]}, {"claim": "s.t", "label": "s.y"}),
        ({"claims": ["A.", "B."], "labels": [True, False]}, {}),
        ({"claims": "['A.', 'B.']", "labels": "[True, False]"}, {}),
    ],
)
def test_each_item_of_a_list_is_a_claim(tmp_path, row, columns):
    rows = read(tmp_path / "a.jsonl", json.dumps({"id": "x", "evidence": "E."} | row), columns=columns)
    assert rows == [("x#1", "A.", S, ["E."], None), ("x#2", "B.", R, ["E."], None)]
    assert {claim.cluster for claim in open_claims(tmp_path / "a.jsonl", columns=columns).load_split().claims} == {"x"}


def test_a_rows_one_label_is_not_given_to_each_of_its_claims(tmp_path):
    with pytest.raises(FvError, match="2 claims and 1 labels"):
        read(tmp_path / "a.jsonl", '{"claims": ["A.", "B."], "label": false}')


def test_the_evidence_does_not_depend_on_the_id(tmp_path):
    (tmp_path / "a.csv").write_text("id,claim,evidence\npos-1,A.,One.\nneg-1,B.,One.\n")
    benchmark = open_claims(tmp_path / "a.csv")
    split = benchmark.load_split()
    first, second = (documents(claim, benchmark.document_reader(split)) for claim in split.claims)
    assert first == second != []


def test_ids_labels_and_groups_as_tools_and_people_spell_them(tmp_path):
    content = "id,claim,label,group\n1.0,A\xa0b.,True.,birds\n2.0,B.,ｆａｌｓｅ,Birds.\n3.0,C.,true,birds\n"
    expected = [("1", "A b.", S), ("2", "B.", R), ("3", "C.", S)]
    assert read(tmp_path / "a.csv", content) == [(*row, [], "birds") for row in expected]


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.CSV.gz"])
def test_a_benchmarks_gold_may_be_any_table(tmp_path, name):
    rows = [{"id": "1", "claim": "A.", "label": "SUPPORTED", "supporting_facts": [["Owl", "0"]], "num_hops": 2}]
    SAVE[name](pd.DataFrame(rows).rename(columns={"id": "uid"}), tmp_path / name)
    (claim,) = BENCHMARKS["hover"].read_claims(tmp_path / name)
    assert (claim.id, claim.label, claim.evidence, claim.hops) == ("1", S, ((("Owl", 0),),), 2)
