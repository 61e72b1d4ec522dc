import json
import re

import pytest

from fv_harness._util.files import json_records
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import THREE_VERDICTS
from tests.support.files import fever_claim, fv, fv_error, read_jsonl, write_fever, write_jsonl
from tests.support.runs import fallible, log_run
from tests.support.scripted import answer, evaluate, scores

S, R, N = THREE_VERDICTS
SAMPLE = BENCHMARKS["sample"].load_split().claims


def citing(script):
    """SciFact's format holds a verdict only beside a sentence."""
    return lambda request: script(request).replace("Sentences: none", "Sentences: 1")


@pytest.mark.parametrize(
    ("name", "task"), [("fever", "fever_fv_open"), ("hover", "hover_open"), ("scifact", "scifact_fv_open")]
)
def test_the_file_scores_exactly_as_lm_eval_printed(real_data, tmp_path, capsys, name, task):
    claims = BENCHMARKS[name].load_split().claims
    results = evaluate(task, citing(fallible(claims)), {"fv_retriever": "bm25"}, output=tmp_path / "run")
    said = fv(capsys, "submit", tmp_path / "run", "--out", tmp_path / "file")
    assert "scores exactly as the run did" in said
    assert "is an unofficial file" in said
    card = json.loads(fv(capsys, "score", name, tmp_path / "file", "--json"))
    assert 0.5 < card["acc"] < 0.9
    for each in results["results"]:
        ours = card["mean_of_tasks"] if each == "hover_open" else card.get(each.removesuffix("_open"), card)
        assert scores(results, each) == pytest.approx({key: ours[key] for key in scores(results, each)}, abs=1e-12)
    ids = [record.fields.get("id", record.fields.get("uid")) for record in json_records(tmp_path / "file")]
    assert ids == [claim.id for claim in claims]


@pytest.mark.parametrize(
    ("name", "task", "count", "keys"),
    [
        ("hover", "hover_test", 4000, ["uid", "supporting_facts", "label"]),
        ("scifact", "scifact_fv_test", 300, ["id", "evidence"]),
    ],
)
def test_a_blind_split_gives_a_complete_file(real_data, tmp_path, capsys, name, task, count, keys):
    options = {"fv_retriever": "bm25", "fv_sentences": 1}
    run = log_run(tmp_path / "run", task, lambda _: answer(S, 1), metadata=options, predict_only=True)
    assert "no gold labels" in fv(capsys, "submit", run, "--out", tmp_path / "file")
    records = [record.fields for record in json_records(tmp_path / "file")]
    assert [record[keys[0]] for record in records] == [claim.id for claim in BENCHMARKS[name].load_split("test").claims]
    assert len(records) == count
    assert all(list(record) == keys for record in records)
    assert (tmp_path / "file").read_text().startswith("[") == (name == "hover")


def test_fevers_blind_file_has_a_line_even_where_nothing_was_found_or_answered(data_dir, tmp_path, capsys):
    write_fever(data_dir, [fever_claim(1, "Owls.")], {"Owl_-LRB-bird-RRB-": "0\tOwls hunt ."})
    write_jsonl(data_dir / "fever/shared_task_test.jsonl", [{"id": 9, "claim": "Zzz."}, {"id": 2, "claim": "Owls."}])
    run = log_run(tmp_path / "run", "fever_fv_test", lambda request: answer(R, 1) if request.doc["evidence"] else "")
    assert "Unanswered claims: 1, written as NOT ENOUGH INFO" in fv(capsys, "submit", run, "--out", tmp_path / "file")
    assert read_jsonl(tmp_path / "file") == [
        {"id": 9, "predicted_label": "NOT ENOUGH INFO", "predicted_evidence": []},
        {"id": 2, "predicted_label": "REFUTES", "predicted_evidence": [["Owl_-LRB-bird-RRB-", 0]]},
    ]


def test_unanswered_claims_bring_both_scores(tmp_path, capsys):
    run = log_run(tmp_path / "run", "fv_sample_open", lambda _: "No idea.")
    said = fv(capsys, "submit", run, "--out", tmp_path / "file")
    share = sum(claim.label == N for claim in SAMPLE) / len(SAMPLE)
    assert f"Unanswered claims: {len(SAMPLE)}, written as NOT ENOUGH INFO" in said
    assert re.search(rf"run +file\nfv_sample_open +acc +0.0000 +{share:.4f}", said)
    assert json.loads(fv(capsys, "score", "sample", tmp_path / "file", "--json"))["acc"] == share


def test_scifact_says_how_many_verdicts_it_cannot_hold(real_data, tmp_path, capsys):
    run = log_run(tmp_path / "run", "scifact_fv_closed", lambda _: answer(S))
    said = fv(capsys, "submit", run, "--out", tmp_path / "file")
    assert "Verdicts that the format cannot hold: 300." in said
    assert re.search(rf"acc +{124 / 300:.4f} +{112 / 300:.4f}", said)


@pytest.mark.parametrize(
    ("task", "limit", "cause"),
    [
        ("fv_sample_open", 5, "is partial (5 of 42 claims)"),
        ("fv_sample", None, "saw gold evidence"),
        ("hover_2hop_closed", None, "is partial (190 of 855 claims)"),
    ],
)
def test_an_unfit_run_is_refused_unless_its_file_is_marked(real_data, tmp_path, capsys, task, limit, cause):
    run, file = log_run(tmp_path / "run", task, lambda _: answer(S, 1), limit=limit), tmp_path / "file"
    file.write_text("earlier")
    assert cause in fv_error(capsys, "submit", run, "--out", file)
    assert file.read_text() == "earlier"
    assert "Not for a leaderboard" in fv(capsys, "submit", run, "--out", file, "--marked")
    assert {record.fields["not_for_leaderboard"] for record in json_records(file)} == {f"the run {cause}"}


def test_fv_score_repeats_a_files_mark(tmp_path, capsys):
    for task, mark in {"fv_sample": "the run saw gold evidence", "fv_sample_closed": None}.items():
        fv(capsys, "submit", log_run(tmp_path / task, task, lambda _: answer(S)), "--out", tmp_path / "f", "--marked")
        assert json.loads(fv(capsys, "score", "sample", tmp_path / "f", "--json")).get("not_for_leaderboard") == mark
        assert (f"Not for a leaderboard: {mark}." in fv(capsys, "score", "sample", tmp_path / "f")) == bool(mark)


@pytest.mark.parametrize("split", ["train", "dev"])
def test_scifacts_archive_is_gold_for_either_labelled_split(real_data, tmp_path, capsys, split):
    claims = BENCHMARKS["scifact"].load_split(split).claims
    file = write_jsonl(tmp_path / "file", [{"id": claim.id, "evidence": {}} for claim in claims])
    card = json.loads(fv(capsys, "score", "scifact", file, "--gold", real_data / "scifact/data.tar.gz", "--json"))
    assert card["gold"]["name"] == f"claims_{split}.jsonl in data.tar.gz"
    assert card["acc"] == sum(claim.label == N for claim in claims) / len(claims)


def test_the_chosen_task_alone_is_read_and_its_variants_are_named(tmp_path, capsys):
    run = log_run(tmp_path / "run", "fv_sample_open,fv_sample_closed", lambda _: answer(S, 1))
    next(run.rglob("samples_fv_sample_open_*")).unlink()
    command = ("submit", run, "--out", tmp_path / "file", "--task", "fv_sample_closed")
    assert "from fv_sample_closed" in fv(capsys, *command)
    log_run(run, "fv_sample_closed", lambda _: answer(S), gen_kwargs={"max_gen_toks": 9})
    files = ", ".join(map(str, sorted(run.rglob("results_*"))))
    assert fv_error(capsys, *command).endswith(f"Give one results file: {files}.")


def test_a_choice_between_tasks_or_models_is_left_to_the_user(real_data, tmp_path, capsys):
    runs, out = tmp_path / "runs", ("--out", tmp_path / "file")
    log_run(runs / "a", "fv_sample_open,fv_sample_closed", lambda _: answer(S, 1))
    assert "--task: fv_sample_closed, fv_sample_open" in fv_error(capsys, "submit", runs, *out)
    assert "has no fever_fv" in fv_error(capsys, "submit", runs, *out, "--task", "fever_fv")
    assert "from fv_sample_open" in fv(capsys, "submit", runs, *out, "--task", "fv_sample_open")
    assert "is a folder" in fv_error(capsys, "submit", runs, "--out", runs, "--task", "fv_sample_open")
    log_run(runs / "b", "fv_sample_open,politifact_fv_closed", lambda _: answer(S), "pretrained=b", limit=1)
    assert "several runs (scripted, b)" in fv_error(capsys, "submit", runs, *out, "--task", "fv_sample_open")
    assert "no leaderboard" in fv_error(capsys, "submit", runs, *out, "--task", "politifact_fv_closed")
