import pytest

from fv_harness.errors import FvError
from fv_harness.tables import read_table

COLUMNS = {"claim": ("claim", "claims"), "label": ("label",)}
CLEAN = [{"claim": 'Zoë said "no", twice.', "label": "true"}, {"claim": "NA"}]
CELL = '"Zoë said ""no"", twice."'
FORMS = {
    "clean.csv": f"claim,label\n{CELL},true\nNA,\n",
    "semicolons.CSV": f"\ufeffsep=;\r\nClaim ; LABEL\r\n{CELL};true\r\nNA;\r\n",
    "title.csv": f"Claims,,\nSaved 1 May; draft,,\n,,\nclaim,label,\n{CELL},true,\n,,\n\nclaim,label,\nNA\n",
    "dated.csv": f"Claims,October 2024\nclaim,label\n{CELL},true\nNA,\n",
    "spaces.csv": f"label, claim, notes\ntrue, {CELL}, x\n, NA, y",
    "pandas.csv": f",claim,label\n0,{CELL},true\n1,NA,\n",
    "quoted.tsv": f"claim\tlabel\n{CELL}\ttrue\nNA\t\n",
    "bare.tsv": 'claim\tlabel\tnotes\nZoë said "no", twice.\ttrue\t"Hm" he said\nNA\t\t\n',
    "lines.json": '{"Claim": "Zo\\u00eb said \\"no\\", twice. ", "label": "true"}\n\n{"claim": "NA", "label": NaN}',
    "array.jsonl": '\n[{"claim": "Zoë said \\"no\\", twice.", "label": "true"},\n{"claim": "NA", "label": null}]',
}


def read(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [record.fields for record in read_table(folder / name, COLUMNS)]


@pytest.mark.parametrize("name", FORMS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, name):
    assert read(tmp_path, name, FORMS[name]) == CLEAN


def test_a_single_column_keeps_its_commas(tmp_path):
    assert read(tmp_path, "a.csv", 'claim\nOne, two.\n"Three, four."\n') == [
        {"claim": "One, two."},
        {"claim": "Three, four."},
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlsx", "PK", r"not a \.jsonl"),
        ("a.csv", "text,label\na,b\n", "no header row with a column called 'claim'"),
        ("a.csv", "", "no header row"),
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
