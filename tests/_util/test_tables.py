import argparse
import csv
import io

import datasets
import pytest

from fv_harness._util.tables import TableFile
from fv_harness.cli._table_flags import add_table_flags
from fv_harness.errors import FvError

COLUMNS = {"claim": ("claim", "claims"), "label": ("label",)}
CLEAN = [{"claim": 'Zoë said "no", twice.', "label": "true"}, {"claim": "NA"}]
CELL = '"Zoë said ""no"", twice."'
FORMS = {
    "clean.csv": f"claim,label\n{CELL},true\nNA,\n",
    "semicolons.CSV": f"\ufeffsep=;\r\nClaim ; LABEL\r\n{CELL};true\r\nNA;\r\n",
    "title.csv": f"Claims,,\nSaved 1 May; draft,,\n,,\nclaim,label,\n{CELL},true,\n,,\n\nclaim,label,\nNA\n",
    "dated.csv": f"Claims,October 2024\nclaim,label\n{CELL},true\nNA,\n",
    "spaces.csv": f"label, claim, notes\ntrue, {CELL}, x\n, NA, y",
    "pasted.csv": f"```csv\nclaim,label\n{CELL},true\nNA,\n```\n",
    "pandas.csv": f",claim,label\n0,{CELL},true\n1,NA,\n",
    "quoted.tsv": f"claim\tlabel\n{CELL}\ttrue\nNA\t\n",
    "bare.tsv": 'claim\tlabel\tnotes\nZoë said "no", twice.\ttrue\t"Hm" he said\nNA\t\t\n',
    "lines.json": '{"Claim": "Zo\\u00eb said \\"no\\", twice. ", "label": "true"}\n\n{"claim": "NA", "label": NaN}',
    "array.jsonl": '\n[{"claim": "Zoë said \\"no\\", twice.", "label": "true"},\n{"claim": "NA", "label": null}]',
}


def read(folder, name, content, chosen=None):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [record.fields for record in TableFile(folder / name, COLUMNS, chosen)]


def flags(*arguments):
    parser = argparse.ArgumentParser(exit_on_error=False)
    add_table_flags(parser)
    return parser.parse_args(arguments)


@pytest.mark.parametrize("name", FORMS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, name):
    assert read(tmp_path, name, FORMS[name]) == CLEAN


def test_a_single_column_keeps_its_commas(tmp_path):
    assert read(tmp_path, "a.csv", 'claim\nOne, two.\n"Three, four."\n') == [
        {"claim": "One, two."},
        {"claim": "Three, four."},
    ]


def test_a_row_that_holds_a_preferred_name_is_not_the_header(tmp_path):
    rows = read(tmp_path, "a.csv", "claims,type\nOwls hunt.,fact\nOaks bear cones.,claim\nBees hum.,fact\n")
    assert [row["claim"] for row in rows] == ["Owls hunt.", "Oaks bear cones.", "Bees hum."]


def test_a_title_as_wide_as_the_table_is_passed_over_with_a_word(tmp_path, caplog):
    assert read(tmp_path, "a.csv", "Saved by,Jo\nclaim,notes\nOwls hunt.,x\n") == [{"claim": "Owls hunt."}]
    assert "line 2 is read as the header" in caplog.text


@pytest.mark.parametrize(
    "rows",
    [
        [('"We will win, he said.', "true"), ("Oaks bear cones.", "false"), ('The disc is 12"', "true")],
        [("Owls hunt.", '"true'), ('The disc is 12"', "false")],
        [('"We will win', 'true"')],
    ],
)
def test_stray_quotation_marks_in_a_tsv_stay_text(tmp_path, rows):
    content = "".join(f"{claim}\t{label}\n" for claim, label in [("claim", "label"), *rows])
    assert read(tmp_path, "a.tsv", content) == [{"claim": claim, "label": label} for claim, label in rows]


def test_a_single_columns_cell_of_several_lines_is_one_text_but_never_one_claim(tmp_path):
    cell = '"Owls hunt.\nOaks grow.\nIt is 12"\n'
    with pytest.raises(FvError, match="line 2: a quotation mark is out of place"):
        read(tmp_path, "a.csv", f"claim\n{cell}")
    (tmp_path / "b.csv").write_text(f"text\n{cell}")
    assert [row.fields for row in TableFile(tmp_path / "b.csv", {"text": ["text"]})] == [{"text": cell[1:-2]}]


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("columns", [("claim", "label"), ("label", "claim"), ("label", "claim", "notes")])
@pytest.mark.parametrize(
    "cell",
    [
        "Dear Sir,\nwe agree.",
        'Owls hunt.\n"At night," he said.',
        "Part name,Price,Stock\nBig mixer,high,4",
        "See [1,2].\nAnd [3,4,5].",
    ],
)
def test_a_cell_of_several_lines_is_read_as_a_spreadsheet_writes_it(tmp_path, caplog, cell, columns, delimiter):
    text, row = io.StringIO(), {"claim": cell, "label": "true"}
    csv.writer(text, delimiter=delimiter).writerows([columns, map(row.get, columns)])
    assert read(tmp_path, "a.csv", text.getvalue()) == [row]
    assert not caplog.text


def test_classes_are_read_by_their_names_at_any_depth(tmp_path):
    classes = datasets.ClassLabel(names=["supported", "refuted"])
    features = datasets.Features(claim=[{"text": datasets.Value("string"), "gold": classes}], label=[classes])
    rows = [{"claim": [{"text": "Owls hunt.", "gold": 0}], "label": [1, 0]}]
    datasets.Dataset.from_list(rows, features).to_parquet(tmp_path / "a.parquet")
    assert [record.fields for record in TableFile(tmp_path / "a.parquet", COLUMNS)] == [
        {"claim": [{"text": "Owls hunt.", "gold": "supported"}], "label": ["refuted", "supported"]}
    ]


@pytest.mark.parametrize(
    ("name", "content", "chosen"),
    [
        ("a.csv", "Title\nclaim,The Text,#\nx,Owls hunt.,true\n", {"claim": "the text", "label": "#"}),
        ("a.csv", "meta.text,label\nOwls hunt.,true\n", {"claim": "meta.text"}),
        ("a.jsonl", '{"meta": {"text": "Owls hunt."}, "label": "true"}', {"claim": "meta.text"}),
    ],
)
def test_a_chosen_column_replaces_the_usual_names(tmp_path, name, content, chosen):
    assert read(tmp_path, name, content, chosen) == [{"claim": "Owls hunt.", "label": "true"}]


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [
        ({"label": "gold"}, r"no column 'gold' \(found: claim, meta, meta.gold\)"),
        ({"claim": "meta.text"}, "the field 'meta.text' is missing"),
        ({"text": "claim"}, "no field 'text'.*the fields are claim, label"),
        ({"claim": None}, "must name a column"),
    ],
)
def test_a_choice_that_matches_nothing_is_refused(tmp_path, chosen, cause):
    with pytest.raises(FvError, match=cause):
        read(tmp_path, "a.jsonl", '{"claim": "Owls hunt.", "meta": {"gold": 1}}', chosen)


@pytest.mark.parametrize("text", ["5=SUPPORTS, half true = null,", '{"5": "SUPPORTS", "half true": null}'])
def test_a_flag_takes_pairs_or_json(text):
    assert vars(flags("--labels", text)) == {"columns": None, "labels": {"5": "SUPPORTS", "half true": None}}


@pytest.mark.parametrize("text", ["claim", "", "{'claim': 'a'}", '{"claim": 1}', "claim=a,claim=b"])
def test_a_flag_that_is_no_map_is_refused(text):
    with pytest.raises(argparse.ArgumentError, match="--columns"):
        flags("--columns", text)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlsx", "PK", "Cannot read .* as a workbook"),
        ("a.parquet", "PAR1", "Cannot read .* as Parquet"),
        ("a.csv.gz", "claim", "no gzip file"),
        ("a.xls", b"\xd0\xcf", r"not a \.jsonl"),
        ("a.csv", "text,label\na,b\n", r"called 'claim' \(found: text, label\).*--columns.*fv_columns"),
        ("a.csv", "text,type\nOwls hunt.,fact\nOaks bear cones.,claim\nBees hum.,fact\n", "found: text, type"),
        ("a.csv", "Notes\ntext,type\nowls,fact\noaks,claim\nbees,fact\n", "found: text, type"),
        ("a.csv", ",text,type,kind\n0,Oaks bear cones.,claim,label\n1,Bees hum.,a,b\n", "found: text, type, kind"),
        ("a.csv", "text\nOwls hunt.\nclaim\nBees hum.\n", "line 3 could be the header or a row.*found: text"),
        ("a.csv", "Claims,Type,Role\nOwls hunt,Claim,Label\nBees hum,a,b\n", "found: Claims, Type, Role"),
        ("a.csv", "Oaks bear cones.,claim\nBees hum.,fact\n", "no header row"),
        ("a.csv", "claim\nOwls hunt.\n".encode("utf-16"), "UTF-16"),
        ("a.jsonl", '{"claim": "a"}'.encode("utf-16-le"), "UTF-16"),
        ("a.json", '[{"claim": "a"}]'.encode("utf-16-be"), "UTF-16"),
        ("a.csv", "\n", "is empty"),
        ("a.csv", "claim,label\nOne, two,true\n", "line 2: more cells"),
        ("a.csv", 'title\nclaim,label\na,b\n"open,true\nnext,false\n', "line 4: a quotation mark"),
        ("a.csv", "claim,label,label\na,b,c\n", "two columns are called 'label'"),
        ("a.csv", "claim,label,Label\na,b,c\n", "label and Label name the same field"),
        ("a.csv", "claim\nZoë\n".encode("cp1252"), "line 2: not UTF-8"),
        ("a.jsonl", '{"claim": "a"}\n{"text": "b"}', r"line 2: the field 'claim' is missing \(found: text\)"),
        ("a.jsonl", '{"claim": "a"}\n{"claim": ', "line 2: not valid JSON"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(FvError, match=cause):
        read(tmp_path, name, content)
