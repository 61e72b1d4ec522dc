import json
import shutil
import zipfile

import pytest

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.base import count_unresolved
from fv_harness.claims import SentenceRef
from tests.support.files import fever_claim, fv, fv_error, write_fever, write_jsonl

FEVER = BENCHMARKS["fever"]
CLAIMS = [fever_claim(1, "One.", "SUPPORTS", [("1984", 0)]), fever_claim(2, "Two.")]
ROWS = [
    {"id": 1, "predicted_label": "SUPPORTS", "predicted_evidence": [["1984", 0]]},
    {"id": 2, "predicted_label": "NOT ENOUGH INFO", "predicted_evidence": []},
]
LINES = [json.dumps(row) for row in ROWS]


def test_fever_pages_keep_their_ids_and_line_numbers_but_read_plainly(data_dir):
    page = "Cafe\u0301_-LRB-film-RRB-"
    write_fever(data_dir, CLAIMS, {page: "0\t\n1\tA -LRB- b -RRB- .\tlink\tLink\nno number\n2\tC .", "1984": "0\tD ."})
    corpus = FEVER.corpus()
    assert [(each.ref, each.title, each.text) for each in corpus.page(page).sentences] == [
        ((page, 1), "Caf\u00e9 (film)", "A ( b ) ."),
        ((page, 2), "Caf\u00e9 (film)", "C ."),
    ]
    assert corpus.sentence(SentenceRef("1984", 0)).text == "D ."
    assert corpus.num_pages == 2


def test_fever_uses_the_whole_dev_set_when_it_is_there(data_dir):
    write_fever(data_dir, CLAIMS, {})
    assert FEVER.load_split().name == "paper_dev"
    write_fever(data_dir, CLAIMS, {}, "shared_task_dev")
    assert FEVER.load_split().name == "shared_task_dev"


@pytest.mark.parametrize(
    ("name", "claims", "unresolved"), [("fever", 2754, 0), ("hover", 855, 58), ("scifact", 300, 0)]
)
def test_the_real_files_are_read_whole(real_data, name, claims, unresolved):
    split = BENCHMARKS[name].load_split()
    assert len(split.claims) == claims
    assert count_unresolved(split.claims, BENCHMARKS[name].document_reader(split)) == unresolved


def test_hover_titles_are_unescaped_for_the_model_alone(real_data):
    assert BENCHMARKS["hover"].corpus().page("Sand &amp; Snow").title == "Sand & Snow"


def test_politihop_entries_may_name_several_sentences(real_data):
    claim = BENCHMARKS["politifact"].load_split().claims[0]
    assert [[ref.line for ref in chain] for chain in claim.evidence] == [[13, 14, 15], [11], [13, 14]]


def test_the_sample_is_balanced_and_its_evidence_exists():
    sample = BENCHMARKS["sample"]
    claims = sample.load_split().claims
    assert [sum(claim.label == verdict for claim in claims) for verdict in sample.labels] == [14, 14, 14]
    assert count_unresolved(claims, sample.corpus().page) == 0
    assert sum(len({ref.page for ref in claim.evidence[0]}) > 1 for claim in claims if claim.evidence) == 10


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"id": 3,', "not valid JSON"),
        (json.dumps(fever_claim(3, "Three.", "hidden")), "unknown label 'hidden'"),
        (json.dumps(fever_claim(3, "")), "not empty"),
        (json.dumps(CLAIMS[0]), "repeated"),
        ('{"id": 3, "claim": "Three."}', "'label' is missing"),
    ],
)
def test_a_bad_claim_is_named_by_file_and_line(data_dir, capsys, line, cause):
    write_fever(data_dir, CLAIMS, {"1984": "0\tD ."})
    with (data_dir / "fever" / "paper_dev.jsonl").open("a") as file:
        file.write(line)
    message = fv_error(capsys, "prepare", "fever")
    assert "paper_dev.jsonl, line 3" in message
    assert cause in message


def test_a_bad_page_is_named_by_file_and_line(data_dir, capsys):
    write_fever(data_dir, CLAIMS, {"1984": "0\tD ."})
    with zipfile.ZipFile(data_dir / "fever" / "wiki-pages.zip", "a") as archive:
        archive.writestr("wiki-pages/wiki-002.jsonl", '\n{"id": "A"')
    assert "wiki-002.jsonl, line 2" in fv_error(capsys, "prepare", "fever")


@pytest.mark.parametrize("name", ["fever", "hover", "scifact"])
def test_a_cut_off_archive_is_never_a_smaller_corpus(real_data, data_dir, capsys, name):
    shutil.copytree(real_data / name, data_dir / name, copy_function=shutil.copyfile)
    archive = data_dir / name / BENCHMARKS[name].corpus_file.name
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size * 9 // 10])
    for _ in range(2):
        assert "cut off or damaged" in fv_error(capsys, "prepare", name)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(reversed(LINES)),
        "\ufeff" + "\r\n\r\n".join(LINES),
        json.dumps(ROWS, indent=2),
        "\n".join(LINES).replace("SUPPORTS", "supports").replace("NOT ENOUGH INFO", "Not_Enough_Info"),
        "\n".join(LINES)
        .replace('"id": 1', '"id": "1"')
        .replace('"id": 2', '"id": 2.0')
        .replace('["1984", 0]', '[1984, "0"]'),
    ],
    ids=["reordered", "windows", "array", "labels", "types"],
)
def test_predictions_score_the_same_however_they_were_saved(tmp_path, capsys, text):
    (tmp_path / "p.jsonl").write_text(text, newline="")
    gold = write_jsonl(tmp_path / "gold.jsonl", CLAIMS)
    result = json.loads(fv(capsys, "score", "fever", tmp_path / "p.jsonl", "--gold", gold, "--json"))
    assert (result["fever_score"], result["evidence_f1"], result["gold"]["standing"]) == (1, 1, "unofficial")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (ROWS[:1], "missing 1 of the 2 claims"),
        ([*ROWS, ROWS[0]], "line 3: the id 1 is repeated"),
        ([*ROWS, ROWS[0] | {"id": 9}], "unknown ids, such as 9"),
        ([ROWS[0] | {"predicted_label": "maybe"}], "unknown label 'maybe'"),
        ([ROWS[0] | {"predicted_evidence": ["A0"]}], "not a [page, line] pair"),
        ([ROWS[0] | {"predicted_evidence": [["A", 0.5]]}], "not a whole number"),
    ],
)
def test_bad_predictions_are_refused(tmp_path, capsys, rows, cause):
    predictions, gold = write_jsonl(tmp_path / "p.jsonl", rows), write_jsonl(tmp_path / "gold.jsonl", CLAIMS)
    assert cause in fv_error(capsys, "score", "fever", predictions, "--gold", gold)


def test_a_missing_predictions_file_is_named(tmp_path, capsys):
    gold = write_jsonl(tmp_path / "gold.jsonl", CLAIMS)
    assert "nothing.jsonl" in fv_error(capsys, "score", "fever", tmp_path / "nothing.jsonl", "--gold", gold)


def test_hover_is_scored_pooled_and_by_hop(tmp_path, capsys):
    gold = [
        {"uid": str(uid), "claim": "c", "label": "SUPPORTED", "supporting_facts": [["A", 0]], "num_hops": hops}
        for uid, hops in enumerate([2, 3, 3, 3])
    ]
    rows = [row | {"label": "SUPPORTED" if row["num_hops"] == 2 else "NOT_SUPPORTED"} for row in gold]
    arguments = ["score", "hover", write_jsonl(tmp_path / "p", rows), "--gold", write_jsonl(tmp_path / "g", gold)]
    result = json.loads(fv(capsys, *arguments, "--json"))
    assert (result["acc"], result["hover_2hop"]["acc"], result["mean_of_tasks"]["acc"]) == (0.25, 1, 0.5)
    assert fv(capsys, *arguments).splitlines()[1].split() == ["pooled", "hover_2hop", "hover_3hop", "mean_of_tasks"]
