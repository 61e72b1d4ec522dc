"""`fv report --seeds`."""

import json
from statistics import fmean, stdev

import pytest
from scipy import stats

from fv_harness.benchmarks import BENCHMARKS
from tests.support.files import fv, fv_error, write_jsonl
from tests.support.runs import fallible, log_run, table, value

CLAIMS = 2000
# How many claims each seed gets right. Seeds differ by far more than their luck with the claims.
RIGHT = {"a": (1400, 1560, 1700), "b": (1500, 1640, 1800)}


@pytest.fixture
def runs(tmp_path, capsys):
    gold = write_jsonl(tmp_path / "gold.jsonl", [{"claim": f"{n}.", "label": n % 2} for n in range(CLAIMS)])
    for name, counts in RIGHT.items():
        for seed, right in enumerate(counts):
            rows = [{"id": n + 1, "label": (n + (n >= right)) % 2} for n in range(CLAIMS)]
            file = write_jsonl(tmp_path / f"{name}{seed}.jsonl", rows)
            fv(capsys, "score", "custom", file, "--gold", gold, "--out", file.with_suffix(""))
    return {name: [tmp_path / f"{name}{seed}" for seed in range(3)] for name in RIGHT}


def test_repeats_share_a_row_and_systems_are_tested_against_the_spread_of_their_seeds(runs, tmp_path, capsys):
    outputs = [part for suffix in ("md", "json", "html", "tex") for part in ("--out", tmp_path / f"report.{suffix}")]
    fv(capsys, "report", "--seeds", "ours", *runs["a"], "--seeds", "theirs", *runs["b"], *outputs)
    found, text = json.loads((tmp_path / "report.json").read_text()), (tmp_path / "report.md").read_text()
    shares = [[right / CLAIMS for right in counts] for counts in RIGHT.values()]
    assert [(each["run"], each["repeats"], each["value"], each["sd"]) for each in found["summary"]] == [
        (name, 3, pytest.approx(fmean(own)), pytest.approx(stdev(own)))
        for name, own in zip(("ours", "theirs"), shares, strict=True)
    ]
    assert list(table(text, "Main scores")[0].values())[1].startswith("77.7 ± 7.5 (")
    (difference,) = (each for each in found["differences"] if each["metric"] == "acc")
    assert (difference["run"], difference["against"]) == ("theirs", "ours")
    assert difference["p"] == pytest.approx(stats.ttest_ind(*shares, equal_var=False).pvalue, abs=0.01)
    assert [row["Run"] for row in table(text, "Verdicts that flipped")] == ["b0", "b1", "b2"]
    assert len(found["runs"]) == 6


def test_what_are_not_repeats_is_refused(runs, tmp_path, capsys):
    def error(*arguments):
        return fv_error(capsys, "report", *arguments, "--out", tmp_path / "report.md")

    assert "takes a name first" in error("--seeds", *runs["a"])
    assert "takes a name and then" in error("--seeds", "ours")
    assert "no two runs" in error("--seeds", "ours", runs["a"][0], runs["a"][0])
    assert "Give it once" in error("--seeds", "ours", *runs["a"], "--seeds", "theirs", *runs["a"])
    assert "is called b0 too" in error(runs["b"][0], "--seeds", "b0", *runs["a"])
    assert "Give the folder" in error()
    parts = [log_run(tmp_path / f"first{n}", "fv_sample", lambda _: "Hmm.", limit=n) for n in (2, 3)]
    assert "answered different claims" in error("--seeds", "ours", *parts)


def test_repeats_gain_over_their_own_closed_book_answers(tmp_path, capsys):
    sample = BENCHMARKS["sample"].load_split().claims
    for seed in range(2):
        script = fallible(sample, seed=seed)
        log_run(tmp_path / "runs" / f"given{seed}", "fv_sample", script, f"model=m{seed}", limit=12)
        log_run(tmp_path / "runs" / f"closed{seed}", "fv_sample_closed", lambda _: "Hmm.", f"model=m{seed}", limit=12)
    fv(capsys, "report", "--seeds", "ours", tmp_path / "runs", "--out", tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text()
    (gain,) = table(text, "Gain over closed book")
    assert (gain["Run"], value(gain["Accuracy"])) == ("ours", value(table(text, "Scores")[0]["Accuracy"]))
    assert "Difference from" not in text
