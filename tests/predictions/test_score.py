"""`fv score`: any file of predictions, and the run that it makes."""

import json
import os
import zipfile

import pandas
import pytest

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import THREE_VERDICTS
from fv_harness.runs.reading import load_run, read_runs
from tests.support.files import fever_claim, fv, fv_error, read_jsonl, write_fever, write_jsonl
from tests.support.runs import edit_provenance, fallible, log_run, markdown_report, results_file, table, value
from tests.support.scripted import answer, evaluate, scores

S, R, N = THREE_VERDICTS
SAMPLE = BENCHMARKS["sample"].load_split().claims


@pytest.fixture
def score(capsys):
    return lambda *arguments: json.loads(fv(capsys, "score", *arguments, "--json"))


@pytest.fixture
def gold(tmp_path):
    (tmp_path / "gold.csv").write_text("id,text,rating,group\na,A.,5,x\nb,B.,0,x\nc,C.,?,y\nd,D.,3,y\ne,E.,5,y\n")
    return (
        "--gold",
        tmp_path / "gold.csv",
        "--columns",
        "claim=text,label=rating",
        "--labels",
        "5=true,0=false,3=NEI,?=null",
    )


def test_scikgat_is_compared_with_a_run_of_ours(real_data, tmp_path, capsys, score):
    folder, claims = real_data / "scorers/scifact", BENCHMARKS["scifact"].load_split().claims
    score("scifact", folder / "scikgat_dev_predictions.jsonl", "--out", tmp_path / "theirs", "--name", "SciKGAT")
    ours = scores(
        evaluate("scifact_fv_open", fallible(claims), {"fv_sentences": 3}, output=tmp_path / "ours"), "scifact_fv_open"
    )
    text = markdown_report(tmp_path / "ours", tmp_path / "theirs")
    official = json.loads((folder / "scikgat_dev_expected.json").read_text())
    row = next(row for row in table(text, "Scores") if row["Run"] == "SciKGAT")
    (difference,) = table(text, "Difference from scripted")
    for key, metric in BENCHMARKS["scifact"].evidence_metrics.items():
        assert value(row[metric.title]) == round(100 * official[key], 1)
        assert value(difference[metric.title]) == round(100 * (official[key] - ours[key]), 1)
    assert difference["Claims"] == "300"
    about = " ".join(table(text, "What was run")[1].values())
    assert "Hardware: not recorded" in about and "scikgat_dev_predictions.jsonl" in about
    assert "retriev" not in about and "version" not in about and str(folder) not in text
    assert "again with --setting" in fv_error(capsys, "submit", tmp_path / "theirs", "--out", tmp_path / "again.jsonl")
    score("scifact", folder / "scikgat_dev_predictions.jsonl", "--out", tmp_path / "open", "--setting", "open")
    official = [{"name": "data.tar.gz", "sha256": "0", "standing": "official"}]
    runs = [load_run(edit_provenance(tmp_path / name, files=official)) for name in ("theirs", "open")]
    assert [bool(run.evaluations[0].published) for run in runs] == [False, True]
    fv(capsys, "submit", tmp_path / "open", "--out", tmp_path / "again.jsonl")
    assert score("scifact", tmp_path / "again.jsonl") == score("scifact", folder / "scikgat_dev_predictions.jsonl")


def test_a_run_needs_no_corpus_and_shows_the_text_of_one_that_is_built(data_dir, tmp_path, score):
    claims = write_jsonl(data_dir / "fever/paper_dev.jsonl", [fever_claim(1, "Owls hunt.", "SUPPORTS", [("Owl", 0)])])
    file = write_jsonl(tmp_path / "mine.jsonl", [{"id": 1, "predicted_label": S, "predicted_evidence": [["Owl", 0]]}])
    score("fever", file, "--gold", claims, "--out", tmp_path / "bare")
    assert not (tmp_path / "cache").exists()
    write_fever(data_dir, read_jsonl(claims), {"Owl": "0\tOwls hunt ."})
    log_run(tmp_path / "ours", "fever_fv_open", lambda _: answer(R))
    score("fever", file, "--out", tmp_path / "texts", "--name", "Ours w/ text", "--setting", "closed")
    bare, ours, texts = runs = read_runs([tmp_path / name for name in ("bare", "ours", "texts")])
    assert [run.label for run in runs] == ["mine", "scripted", "Ours w/ text"]
    assert [run.evaluations[0].setting for run in runs] == ["open", "open", "closed"]
    assert bare.evaluations[0].claims_key == ours.evaluations[0].claims_key
    assert [len(run.evaluations[0].cases[0].sentences) for run in (bare, texts)] == [0, 2]


def test_hovers_file_becomes_a_task_for_each_hop(real_data, tmp_path, score):
    claims = BENCHMARKS["hover"].load_split().claims
    file = write_jsonl(tmp_path / "p", [{"uid": claim.id, "label": "SUPPORTED"} for claim in claims])
    card = score("hover", file, "--out", tmp_path / "run")
    rows = {row["Hops"]: row for row in table(markdown_report(tmp_path / "run"), "Scores") if row["Run"] == "p"}
    assert value(rows["3"]["Accuracy"]) == round(100 * card["hover_3hop"]["acc"], 1)
    assert value(rows["pooled"]["Accuracy"]) == round(100 * card["acc"], 1)


@pytest.mark.parametrize("name", ["scifact", "sample", "politifact"])
def test_labels_alone_get_the_label_metrics(real_data, tmp_path, score, caplog, name):
    claims = BENCHMARKS[name].load_split().claims
    (tmp_path / "p.csv").write_text("id,label\n" + "".join(f"{claim.id},{claim.label}\n" for claim in claims))
    card = score(name, tmp_path / "p.csv", "--out", tmp_path / "run")
    assert card["acc"] == 1
    assert not set(card) & set(BENCHMARKS[name].evidence_metrics)
    assert "only its labels are scored" in caplog.text
    assert set(read_runs([tmp_path / "run"])[0].evaluations[0].metrics) == set(BENCHMARKS[name].metrics(evidence=False))


def test_scifacts_labels_are_not_lost_beside_empty_evidence(real_data, tmp_path, score):
    rows = [{"id": each.id, "label": each.label, "evidence": {}} for each in BENCHMARKS["scifact"].load_split().claims]
    assert score("scifact", write_jsonl(tmp_path / "p.jsonl", rows))["acc"] == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.csv", "\ufeffID;Label\r\ne;false\r\nd;\r\nc;nonsense\r\nb;0\r\na;5\r\n"),
        ("p.tsv", "id\tlabel\tpredicted_label\na\t5\t5\nb\t0\trefutes\nd\t3\t?\ne\t5\tREFUTES\n"),
        ("p.json", json.dumps([{"id": i, "label": v} for i, v in {"a": 5, "b": 0, "d": None, "e": False}.items()])),
        ("p.txt", "\n".join(json.dumps({"id": i, "verdict": {"a": S, "d": None}.get(i, R)}) for i in "abde")),
    ],
)
def test_the_users_predictions_are_read_from_any_table(tmp_path, score, gold, name, text):
    (tmp_path / name).write_text(text, newline="")
    card = score("custom", tmp_path / name, *gold)
    assert (card["acc"], card["unanswered"], card["left_out"]) == (0.5, 0.25, 1)
    assert (card["groups"]["x"]["acc"], card["groups"]["y"]["acc"], card["mean_of_groups"]["acc"]) == (1, 0, 0.5)
    assert (card["commonest_label"]["rule"], card["commonest_label"]["acc"]) == ("always SUPPORTS", 0.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("id,guess\na,5\n", "no predicted labels"),
        ("key,label\na,5\n", "with the heading 'id'"),
        ("id,label\na,4\n", "line 2: unknown label '4'"),
        ("id,label\na,unsupported\n", "could mean REFUTES or NOT ENOUGH INFO"),
        ("id,label\na,5\na,5\n", "line 3: the id a is repeated"),
        ("id,label\nz,5\n", "unknown ids, such as z"),
        ("id,label\na,5\n", "missing 3 of the 4 claims"),
        ("id,label,probabilities\na,5,0.9\n", "must be a dict"),
        ("id,label,probabilities\na,5,{5: 0.5}\n", "add up to 1"),
    ],
)
def test_a_bad_table_is_refused_and_leaves_no_run(tmp_path, capsys, gold, text, cause):
    (tmp_path / "p.csv").write_text(text)
    assert cause in fv_error(capsys, "score", "custom", tmp_path / "p.csv", *gold, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_ids_that_were_saved_with_a_point_are_paired(tmp_path, score):
    gold = write_jsonl(tmp_path / "gold.jsonl", [{"id": n, "claim": "So.", "label": S} for n in (1, "2.0", 2)])
    (tmp_path / "p.csv").write_text("id,label\n1.0,true\n2.0,true\n2,false\n")
    assert score("custom", tmp_path / "p.csv", "--gold", gold)["acc"] == 2 / 3


def test_flags_that_would_do_nothing_are_refused(tmp_path, capsys):
    file = write_jsonl(tmp_path / "p.jsonl", [{"id": 1, "claim": "One.", "prediction": S}])
    assert "Add --gold" in fv_error(capsys, "score", "custom", file)
    assert "no labels" in fv_error(capsys, "score", "custom", file, "--gold", file)
    assert "Leave them out" in fv_error(capsys, "score", "sample", file, "--labels", "1=true")
    assert "Add --out" in fv_error(capsys, "score", "sample", file, "--name", "mine")


def test_the_written_label_stands_whatever_its_probabilities(tmp_path, score):
    gold = write_jsonl(tmp_path / "gold.jsonl", [{"claim": "One.", "label": 0}, {"claim": "Two.", "label": 1}])
    rows = [{"id": n, "label": S, "probabilities": {S: p, R: 0.3, N: 0.7 - p}} for n, p in ((1, 0.4), (2, 0.6))]
    assert (
        score("custom", write_jsonl(tmp_path / "p.jsonl", rows), "--gold", gold, "--out", tmp_path / "r")["acc"] == 0.5
    )
    (evaluation,) = read_runs([tmp_path / "r"])[0].evaluations
    assert (evaluation.setting, dict(evaluation.cases[0].prediction.probabilities)[S]) == ("unstated", 0.4)


@pytest.fixture
def hover(tmp_path):
    row = {"uid": "a", "claim": "So.", "label": "SUPPORTED", "supporting_facts": [["Owl", 0]], "num_hops": 2}
    return row, write_jsonl(tmp_path / "gold.jsonl", [row])


@pytest.mark.parametrize(("shares", "read"), [({"SUPPORTED": 0.4, R: 0.6}, {S: 0.4, R: 0.6}), ([0.4, 0.6], {})])
def test_a_leaderboard_files_probabilities_are_kept_and_its_labels_stand(tmp_path, score, caplog, hover, shares, read):
    file = write_jsonl(tmp_path / "p.jsonl", [hover[0] | {"probabilities": shares}])
    assert score("hover", file, "--gold", hover[1], "--out", tmp_path / "run")["hover_score"] == 1
    assert dict(read_runs([tmp_path / "run"])[0].evaluations[0].cases[0].prediction.probabilities) == read
    assert ("passed over" in caplog.text) == (not read)


def test_copied_gold_does_not_pass_for_predictions(tmp_path, capsys, score, caplog, hover):
    file = write_jsonl(tmp_path / "p.jsonl", [hover[0] | {"predicted_label": "NOT_SUPPORTED"}])
    assert "may be the gold" in fv_error(capsys, "score", "hover", file, "--gold", hover[1])
    (tmp_path / "p.csv").write_text("id,label,y_hat\na,SUPPORTED,NOT_SUPPORTED\n")
    score("hover", tmp_path / "p.csv", "--gold", hover[1])
    assert "is the gold's" in caplog.text


@pytest.mark.parametrize(("split", "expected"), [("test", 0.615), ("dev", 0)])
def test_healthvers_own_gold_file_has_the_shortcut_unless_it_is_dev(real_data, tmp_path, score, split, expected):
    rows = [{"id": claim.id, "label": S} for claim in BENCHMARKS["healthver"].load_split(split).claims]
    gold = real_data / f"healthver/healthver_{split}.csv"
    card = score("healthver", write_jsonl(tmp_path / "p.jsonl", rows), "--gold", gold)
    assert round(card.get("shortcut", {"acc": 0})["acc"], 3) == expected


def test_one_of_vitamincs_archives_does_not_pass_for_the_split(data_dir, tmp_path, score):
    (gold := data_dir / "vitaminc/vitaminc_real.zip").parent.mkdir()
    with zipfile.ZipFile(gold, "w") as archive:
        row = {"unique_id": "a_1", "case_id": "a", "claim": "A.", "evidence": "B.", "label": R}
        archive.writestr("vitaminc_real/test.jsonl", json.dumps(row))
    file = write_jsonl(tmp_path / "p.jsonl", [{"id": "a_1", "label": S}])
    score("vitaminc", file, "--gold", gold, "--out", tmp_path / "run")
    assert read_runs([tmp_path / "run"])[0].evaluations[0].split == gold.name


def test_a_system_that_searched_is_not_said_to_have_had_gold_evidence(real_data, tmp_path, score):
    file = write_jsonl(tmp_path / "p.jsonl", [{"claim_id": n, "pred_label": "Refuted"} for n in range(500)])
    assert "gold evidence" in score("averitec", file)["caveat"]
    assert "caveat" not in score("averitec", file, "--out", tmp_path / "run", "--setting", "open")


def test_a_verifiers_results_keep_their_evidence(tmp_path, score):
    rows = [
        {
            "id": claim.id,
            "verdict": claim.label,
            "evidence": [ref._asdict() for refs in claim.evidence[:1] for ref in refs],
        }
        for claim in SAMPLE
    ]
    assert score("sample", write_jsonl(tmp_path / "p.jsonl", rows))["fever_score"] == 1


def test_a_mark_stays_through_a_run_and_another_file(tmp_path, capsys, score):
    run = log_run(tmp_path / "given", "fv_sample", lambda _: answer(S))
    fv(capsys, "submit", run, "--out", tmp_path / "a", "--marked")
    score("sample", tmp_path / "a", "--out", tmp_path / "run")
    assert "given evidence; not for a leaderboard: the run saw gold evidence" in markdown_report(tmp_path / "run")
    score("sample", tmp_path / "a", "--out", tmp_path / "open", "--setting", "open")
    assert "saw gold evidence" in fv_error(capsys, "submit", tmp_path / "open", "--out", tmp_path / "b")
    fv(capsys, "submit", tmp_path / "open", "--out", tmp_path / "b", "--marked")
    assert read_jsonl(tmp_path / "b") == read_jsonl(tmp_path / "a")


def test_page_ids_that_differ_only_in_spelling_are_pointed_out(tmp_path, score, caplog):
    pages = {"Rene\u0301_Osk": "Ren\u00e9_Osk", "Tarvik_-LRB-film-RRB-": "Tarvik_(film)", "Owl": "Moth"}
    gold = write_jsonl(tmp_path / "gold", [fever_claim(page, "So.", "SUPPORTS", [(page, 0)]) for page in pages])
    for cited, expected in (({page: page for page in pages}, 1), (pages, 0)):
        assert "spelling" not in caplog.text
        rows = [{"id": page, "predicted_label": S, "predicted_evidence": [[cited[page], 0]]} for page in pages]
        assert score("fever", write_jsonl(tmp_path / "p", rows), "--gold", gold)["fever_score"] == expected
    assert "2 page ids differ from gold only in spelling" in caplog.text


def test_no_command_overwrites_a_run_or_an_input(tmp_path, capsys, score):
    rows = [{"id": claim.id, "predicted_label": S, "predicted_evidence": []} for claim in SAMPLE]
    file, run = write_jsonl(tmp_path / "p.json", rows), tmp_path / "run"
    score("sample", file, "--out", run)
    (samples,) = run.glob("samples_*")
    (tmp_path / "soft.md").symlink_to(samples)
    (tmp_path / "alias").symlink_to(run)
    os.link(samples, tmp_path / "hard.md")
    os.link(file, tmp_path / "input.md")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    links = [tmp_path / name for name in ("soft.md", "hard.md", "input.md")]
    for out in (*links, file, results_file(run), tmp_path / "alias" / samples.name, run / ".." / "run" / samples.name):
        assert "would overwrite" in fv_error(capsys, "submit", run, "--out", out)
    for out in links:
        assert "would overwrite" in fv_error(capsys, "report", run, "--out", tmp_path / "fine.md", "--out", out)
    for out in (run, tmp_path / "alias", file, tmp_path):
        assert "would be overwritten" in fv_error(capsys, "score", "sample", file, "--out", out)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "csv.gz"])
def test_predictions_may_be_any_kind_of_table(tmp_path, score, suffix):
    gold = write_jsonl(tmp_path / "gold.jsonl", [{"claim": "One.", "label": 0}, {"claim": "Two.", "label": 1}])
    frame = pandas.DataFrame({"ID": [2, 1], "Prediction": ["SUPPORTS", None]})
    write = {"xlsx": frame.to_excel, "parquet": frame.to_parquet, "csv.gz": frame.to_csv}[suffix]
    write(tmp_path / f"p.{suffix}", index=False)
    found = score("custom", tmp_path / f"p.{suffix}", "--gold", gold)
    assert (found["acc"], found["unanswered"]) == (0.5, 0.5)
