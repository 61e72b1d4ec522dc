"""The main table, and what tells whether a score is earned."""

import csv
import io
import json
import random
from statistics import fmean

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import THREE_VERDICTS
from fv_harness.report.tables.calibration import calibrate
from tests.report.test_report import as_official
from tests.support.files import fever_claim, fv, fv_error, write_fever, write_jsonl
from tests.support.runs import (
    edit_provenance,
    edit_results,
    fallible,
    log_run,
    markdown_report,
    own_claims_run,
    table,
    value,
)
from tests.support.scripted import answer, oracle, verifying

S, R, N = THREE_VERDICTS
SAMPLE = BENCHMARKS["sample"].load_split().claims


def main_table(text):
    """Each row's cells by its name."""
    return {name: cells for name, *cells in (row.values() for row in table(text, "Main scores"))}


def figures(*runs):
    return json.loads(markdown_report(*runs, suffix="json"))


def imported(capsys, folder, rows, *arguments, benchmark="custom"):
    """The run of a file of predictions, named as its folder."""
    fv(capsys, "score", benchmark, write_jsonl(folder.with_suffix(".jsonl"), rows), "--out", folder, *arguments)
    return folder


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, tasks = tmp_path_factory.mktemp("runs"), "fv_sample,fv_sample_closed"
    scripts = {"weak": fallible(SAMPLE, 0), "strong": oracle(SAMPLE)}
    return [log_run(folder / name, tasks, script, f"model={name}") for name, script in scripts.items()]


def test_the_report_opens_with_models_by_benchmarks(runs):
    text = markdown_report(*runs)
    assert text.startswith(
        "# Fact verification report\n\n### Main scores\n\n| Model "
        "| The sample (FEVER score; given evidence; model-labelled, 42 claims) "
        "| The sample (Accuracy; closed book; model-labelled, 42 claims) |"
    )
    rows = main_table(text)
    assert rows["strong"] == ["**100.0** (91.6 to 100.0)"] * 2
    assert not any("*" in cell for cell in rows["weak"])
    assert rows["Best constant"] == ["33.3"] * 2
    assert rows["Best beats second"] == rows["Best beats guessing"] == ["yes (p \\< 0.001)"] * 2
    first = markdown_report(*runs, suffix="tex").partition(r"\endinput")[0]
    assert r"\caption{Main scores." in first and first.count(r"\textbf{100.0}") == 2
    assert first.count(r"\caption") == 1 and r"\clearpage" not in first
    assert [cell.split()[0] for cell in main_table(markdown_report(runs[0]))["Beats guessing"]] == ["*no*"] * 2


def test_a_significant_loss_is_not_set_like_a_win(runs, tmp_path):
    silent = log_run(tmp_path / "silent", "fv_sample", lambda _: "Hmm.")
    (loss,), (win,) = (table(markdown_report(*order), "Difference") for order in ([runs[1], silent], [silent, runs[1]]))
    assert loss["Accuracy"].startswith("*−100.0* (") and loss["Unanswered"].startswith("*+100.0* (")
    assert win["Accuracy"].startswith("**+100.0**") and win["Unanswered"].startswith("**−100.0**")
    assert "worse" in loss["Unanswered"] and "worse" not in win["Unanswered"]


def test_no_figure_is_crowned_over_one_on_other_claims(runs, tmp_path):
    few = log_run(tmp_path / "few", "fv_sample", oracle(SAMPLE), "model=few", limit=10)
    text = markdown_report(runs[0], few)
    cell, gold = main_table(text)["few"][0], figures(few)["summary"][0]
    assert cell == f"100.0 (72.2 to 100.0; 10 of 42 claims; best constant {100 * gold['commonest_label']:.1f})"
    assert "on the 10 that all share, few comes first with 100.0" in text
    assert [row["Claims"] for row in table(text, "Scores") if "Best constant" in row["Run"]] == ["42", "10 of 42"]
    more = log_run(tmp_path / "more", "fv_sample", oracle(SAMPLE), metadata={"fv_sentences": 3})
    assert "were given different evidence" in markdown_report(runs[0], more).partition("\n## ")[0]


def test_one_models_runs_on_two_files_share_a_row(tmp_path):
    runs = [own_claims_run(tmp_path / n, [{"claim": n, "label": "true"}], lambda _: answer(S)) for n in "ab"]
    assert [value(cell) for cell in main_table(markdown_report(*runs))["scripted"]] == [100, 100]


def test_files_of_one_name_share_a_row_and_have_no_gain(tmp_path, capsys, caplog):
    options = ["--gold", write_jsonl(tmp_path / "gold.jsonl", [{"claim": "So.", "label": S}]), "--name", "X"]
    runs = [
        imported(capsys, tmp_path / setting, [{"id": 1, "label": label}], *options, "--setting", setting)
        for setting, label in (("given", S), ("closed", R))
    ]
    text = markdown_report(*runs)
    assert [value(cell) for cell in main_table(text)["X"]] == [100, 0]
    assert "Gain over" not in text and "does not show which model" in caplog.text


def test_a_run_without_the_main_score_gets_a_column_that_all_share(runs, tmp_path):
    rows = main_table(markdown_report(runs[1], log_run(tmp_path / "mc", "fv_sample_mc", lambda _: S)))
    assert [cell.split()[0] for cell in rows["scripted, multiple choice"]] == ["-", "33.3", "-"]
    assert [value(cell) for cell in rows["strong"]] == [100] * 3


def test_random_answers_beat_a_constant_on_macro_f1_but_do_not_beat_guessing(tmp_path, capsys):
    rng = random.Random(0)
    gold = [{"claim": f"{n}.", "label": [S, S, R, N][n % 4]} for n in range(400)]
    rows = [{"id": n + 1, "label": rng.choice([S, R, N])} for n in range(400)]
    run = imported(capsys, tmp_path / "coin", rows, "--gold", write_jsonl(tmp_path / "gold.jsonl", gold))
    (summary,) = figures(run)["summary"]
    assert summary["metric"] == "macro_f1" and summary["low"] > summary["commonest_label"] == pytest.approx(2 / 9)
    assert summary["beats_guessing"] is False


def test_a_cautious_system_beats_guessing_as_fishers_test_says(tmp_path, capsys):
    gold = [{"claim": f"{n}.", "label": n < 93} for n in range(300)]
    rows = [{"id": n + 1, "label": n < 10 or n >= 297} for n in range(300)]
    run = imported(capsys, tmp_path / "run", rows, "--gold", write_jsonl(tmp_path / "gold.jsonl", gold))
    (summary,) = figures(run)["summary"]
    assert summary["beats_guessing"] is True
    assert summary["guessing_p"] == pytest.approx(stats.fisher_exact([[10, 83], [3, 204]]).pvalue)


def test_knowing_only_the_group_does_not_beat_guessing_within_groups(tmp_path, capsys):
    def verdict(name, labels, verdicts):
        gold = [{"claim": f"{n}.", "label": label, "group": "xy"[n // 50]} for n, label in enumerate(labels)]
        rows = [{"id": n + 1, "label": each} for n, each in enumerate(verdicts)]
        run = imported(capsys, tmp_path / name, rows, "--gold", write_jsonl(tmp_path / "gold.jsonl", gold))
        (cell,) = main_table(markdown_report(run))["Beats guessing"]
        return cell.removeprefix("yes (p \\< 0.001"), figures(run)["summary"][0].get("beats_guessing_within_parts")

    by_group, mixed = [S] * 50 + [R] * 50, [S] * 40 + [R] * 50 + [S] * 10
    assert verdict("group", mixed, by_group) == ("; but not within groups (p = 1.000))", False)
    assert verdict("reads", mixed, mixed) == (")", True)
    assert verdict("groups_are_labels", by_group, by_group) == (")", None)


def test_fever_claims_about_one_page_count_once(data_dir, tmp_path, capsys):
    """Whole pages are right or wrong, so 400 claims say as much as 100."""
    claims = [fever_claim(n, "Owls hunt.", "SUPPORTS", [(f"Owl{n // 4}", 0)]) for n in range(400)]
    write_fever(data_dir, claims, {"Owl": "0\tOwls hunt ."})
    rows = [{"id": n, "predicted_label": S, "predicted_evidence": [[f"Owl{n // 4}", n // 200]]} for n in range(400)]
    run = imported(capsys, tmp_path / "run", rows, benchmark="fever")
    (summary,) = figures(run)["summary"]
    wilson = stats.binomtest(50, 100).proportion_ci(method="wilson")
    assert (summary["low"], summary["high"]) == pytest.approx(wilson, abs=0.003)
    assert "not independent as one unit" in markdown_report(run)


def test_the_best_constant_on_the_main_score_is_shown_and_tested(data_dir, tmp_path, capsys):
    """SUPPORTS is the commonest label, but without evidence earns no FEVER score."""
    claims = [fever_claim(n, "Owls hunt.", "SUPPORTS", [(f"Owl{n}", 0)]) for n in range(20)]
    write_fever(data_dir, claims + [fever_claim(n, "Owls sing.") for n in range(20, 30)], {"Owl": "0\tOwls hunt ."})
    rows = [
        {"id": n, "predicted_label": S if n < 20 else N, "predicted_evidence": [[f"Owl{n}", int(n > 2)]]}
        for n in range(30)
    ]
    run = imported(capsys, tmp_path / "run", rows, benchmark="fever")
    (summary,) = figures(run)["summary"]
    assert (summary["value"], summary["commonest_label"]) == pytest.approx((13 / 30, 10 / 30))
    assert summary["commonest_label_p"] == pytest.approx(stats.binomtest(3, 3).pvalue)
    text = markdown_report(run)
    assert main_table(text)["Beats guessing"] == ["yes (p \\< 0.001; but not the best constant (p = 0.250))"]
    constant = table(text, "Scores")[-1]
    assert constant["Run"] == "Best constant (always SUPPORTS; for FEVER score: always NOT ENOUGH INFO)"
    assert (constant["FEVER score"], constant["Accuracy"]) == ("33.3", "66.7")


def test_ragtruth_is_given_by_task_beside_flagging_everything(real_data, tmp_path, capsys):
    rows = [{"id": claim.id, "label": claim.label} for claim in BENCHMARKS["ragtruth"].load_split().claims]
    run = imported(capsys, tmp_path / "run", rows, "--setting", "given", benchmark="ragtruth")
    edit_results(run, as_official)
    text = markdown_report(run)
    found = {row["Group"]: value(row["F1"]) for row in table(text, "Scores") if row["Run"].startswith("Best constant")}
    assert [found[task] for task in ("QA", "Data2txt", "Summary")] == [30.2, 78.3, 40.7]
    assert table(text, "Published figures")[0]["F1, QA"] == "74.8"


def test_groups_are_scored_apart_and_averaged_as_lm_eval_does(tmp_path):
    labels = {"x": [1, 1, 1, 0], "y": [0, 0, 1, 0, 0, 0]}
    rows = [{"claim": f"{n}.", "label": label, "group": g} for g in labels for n, label in enumerate(labels[g])]
    runs = [own_claims_run(tmp_path / v.name, rows, lambda _, v=v: answer(v), f"model={v}") for v in (S, R)]
    text = markdown_report(*runs)
    found = {(row["Run"].split()[0], row["Group"]): value(row["Accuracy"]) for row in table(text, "Scores")}
    assert [found["SUPPORTS", group] for group in ("x", "y", "pooled", "mean of groups")] == [75, 16.7, 40, 45.8]
    assert [found["Best", group] for group in ("x", "y", "pooled", "mean of groups")] == [75, 83.3, 60, 79.2]
    assert [value(row["Accuracy"]) for row in table(text, "Difference")] == [-50, 66.7, 20, 8.3]


@pytest.mark.parametrize(("name", "key", "expected"), [("feverous_s", "macro_f1", 83.2), ("healthver", "acc", 61.5)])
def test_a_known_shortcut_stands_beside_the_score(real_data, tmp_path, capsys, name, key, expected):
    rows = [{"id": claim.id, "label": claim.shortcut} for claim in BENCHMARKS[name].load_split().claims]
    run = imported(capsys, tmp_path / "short", rows, benchmark=name)
    card = json.loads(fv(capsys, "score", name, run.with_suffix(".jsonl"), "--json"))
    assert round(100 * card["shortcut"][key], 1) == expected
    text = markdown_report(run)
    assert value(table(text, "Scores")[-1][BENCHMARKS[name].metrics()[key].title]) == expected
    rows = main_table(text)
    assert value(rows["Shortcut"][0]) == value(rows["short"][0])
    assert "but not the shortcut" in rows["Beats guessing"][0]


def test_a_cluster_counts_once(real_data, tmp_path, capsys):
    """Whole fours are right or wrong, so 712 claims say as much as 178."""
    claims = BENCHMARKS["fever_symmetric"].load_split().claims
    right = set(sorted({claim.cluster for claim in claims})[::2])
    rows = [{"id": claim.id, "label": claim.label if claim.cluster in right else None} for claim in claims]
    (summary,) = figures(imported(capsys, tmp_path / "half", rows, benchmark="fever_symmetric"))["summary"]
    assert summary["high"] - summary["low"] == pytest.approx(2 * 1.96 * 0.5 / 178**0.5, abs=0.012)


def test_warnings_stand_wherever_the_score_does(real_data, tmp_path):
    runs = [log_run(tmp_path / name, "averitec_fv", lambda _: answer(S), f"model={name}", limit=3) for name in "ab"]
    edit_provenance(runs[1], seen_in_training={"claims": 117, "of": 500, "source": "FEVER train"})
    warning, caveat = "117 of 500 claims seen in training", BENCHMARKS["averitec"].caveat
    text = markdown_report(*runs)
    assert [main_table(text)[name][0].endswith("<sup>b</sup>") for name in "ab"] == [False, True]
    assert f"<sup>a</sup> {caveat}\n\n<sup>b</sup> {warning}" in text and "FEVER train" in text
    assert all(warning in each and caveat in each for each in markdown_report(*runs, suffix="tex").split("caption")[1:])
    for record in figures(*runs)["scores"]:
        assert caveat in record["caveats"] and (warning in record["caveats"]) == (record["run"] == "b")


def test_a_probe_says_how_often_the_verdict_stayed_and_is_no_score(tmp_path, capsys, caplog):
    def run(name, script, **options):
        return log_run(tmp_path / name, "fv_sample", script, metadata=options)

    plain, remembers = run("plain", oracle(SAMPLE)), run("remembers", oracle(SAMPLE), fv_probe="swapped")
    reads = run("reads", lambda _: answer(N), fv_probe="swapped")
    for probe, stayed in ((remembers, 1), (reads, 1 / 3)):
        found, alone = figures(plain, probe), figures(plain)
        (record,) = found["probes"]
        assert (record["verdict_stayed"], record["by_chance"]) == pytest.approx((stayed, 1 / 3))
        assert len(found["scores"]) == len(alone["scores"]) and [each["run"] for each in found["summary"]] == [
            "scripted"
        ]
    assert "is not shown" not in caplog.text
    assert "probes" not in figures(run("other", oracle(SAMPLE), fv_sentences=3), reads)
    assert "is not shown" in caplog.text
    assert "no scores" in fv_error(capsys, "report", reads, "--out", tmp_path / "r.md")
    assert "is a probe" in fv_error(capsys, "submit", reads, "--out", tmp_path / "file", "--marked")


@pytest.mark.parametrize("labels", [2, 3, 4])
def test_calibration_agrees_with_scikit_learn(labels):
    rng = np.random.default_rng(labels)
    shares = np.repeat(rng.dirichlet([0.6] * labels, 150), 2, axis=0)
    gold = np.array([rng.choice(labels, p=(row + 0.2) / (row + 0.2).sum()) for row in shares])
    error, brier, auroc, bins = calibrate(shares, gold, binary=labels == 2)
    given = shares[:, 1] if labels == 2 else shares
    assert brier == pytest.approx(metrics.brier_score_loss(gold, given))
    assert auroc == pytest.approx(metrics.roc_auc_score(gold, given, multi_class="ovr"))
    accuracy, confidence = calibration_curve(shares.argmax(1) == gold, shares.max(1), n_bins=10)
    counts = np.histogram(shares.max(1), 10, (0, 1))[0]
    assert np.array(bins) == pytest.approx(np.column_stack([confidence, accuracy, counts[counts > 0]]))
    assert error == pytest.approx(np.average(abs(accuracy - confidence), weights=counts[counts > 0]))
    assert calibrate(shares, gold * 0, binary=False).auroc is None


def test_calibration_is_on_the_benchmarks_own_labels(tmp_path):
    gold, sure = [1, 0, 0, 1, 0], [0.9, 0.4, 0.6, 0.55, 0.2]
    rows = [{"claim": str(share), "label": label, "evidence": "So."} for label, share in zip(gold, sure, strict=True)]

    def result(claim, _):
        return {"verdict": S, "probabilities": {S: float(claim), R: (rest := (1 - float(claim)) / 2), N: rest}}

    run = own_claims_run(tmp_path / "run", rows, verifying(result))
    (record,) = figures(run)["calibration"]
    assert record["brier"] == pytest.approx(
        fmean((label - share) ** 2 for label, share in zip(gold, sure, strict=True))
    )
    assert record["auroc"] == pytest.approx(metrics.roc_auc_score(gold, sure))


def test_ties_are_left_out_of_calibration_and_counted(tmp_path):
    gold, sure = [1, 0, 0, 1, 0, 1, 0], [0.9, 0.4, 0.6, 0.8, 0.5, 0.5, 0.5]
    rows = [{"claim": str(share), "label": label, "evidence": "So."} for label, share in zip(gold, sure, strict=True)]

    def result(claim, _):
        return {"verdict": S, "probabilities": {S: float(claim), N: 1 - float(claim)}}

    run = own_claims_run(tmp_path / "run", rows, verifying(result))
    (record,) = figures(run)["calibration"]
    assert (record["claims"], record["left_out"]) == (4, 3)
    assert record["calibration_error"] == pytest.approx((0.1 + 0.2 + 2 * 0.1) / 4)
    assert record["brier"] == pytest.approx(metrics.brier_score_loss(gold[:4], sure[:4]))
    ours, baseline = table(markdown_report(run), "Calibration")
    assert (ours["Claims"], ours["Left out"]) == ("4 of 7", "3")
    assert list(baseline.values()) == ["Baseline", "4", "-", "0.0", "0.250", "50.0"]
    ties = own_claims_run(tmp_path / "ties", rows[4:], verifying(result))
    assert list(table(markdown_report(ties), "Calibration")[0].values())[1:] == ["0 of 3", "3", "-", "-", "-"]


def test_a_file_of_true_and_false_claims_gets_the_binary_brier_score(tmp_path, capsys):
    gold = write_jsonl(tmp_path / "gold.jsonl", [{"claim": "So.", "label": label} for label in ("true", "false")])
    rows = [{"id": n, "label": "true", "probabilities": {"true": p, "false": 1 - p}} for n, p in ((1, 0.9), (2, 0.6))]
    (record,) = figures(imported(capsys, tmp_path / "run", rows, "--gold", gold))["calibration"]
    assert record["brier"] == pytest.approx(metrics.brier_score_loss([1, 0], [0.9, 0.6]))


def test_csv_has_every_score_and_text_stays_text(tmp_path, capsys):
    gold = write_jsonl(tmp_path / "gold.jsonl", [{"claim": "A.", "label": S, "group": g} for g in ('@a,"é"', "-1+2")])
    run = imported(capsys, tmp_path / "run", [{"id": n, "label": S} for n in (1, 2)], "--gold", gold, "--name", "=1+1")
    text = markdown_report(run, suffix="csv")
    rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
    assert text.startswith("\ufeff") and {row["run"] for row in rows} == {"'=1+1"}
    assert {row["part"] for row in rows} == {'\'@a,"é"', "'-1+2", "pooled", "mean of groups"}
    assert [(row["part"], row["metric"]) for row in rows if row["main"] == "True"] == [("pooled", "macro_f1")]
    assert [float(row["value"]) for row in rows] == [record["value"] for record in figures(run)["scores"]]
