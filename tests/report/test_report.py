import re
from importlib.metadata import version

import pytest

import fv_harness
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import THREE_VERDICTS
from fv_harness.report.entries import line_up
from fv_harness.report.formats.text import to_latex
from fv_harness.report.outcomes import Outcome
from fv_harness.report.tables.table import Cell, Section, Table
from fv_harness.runs.reading import read_runs
from tests.support.files import fever_claim, fv_error, write_fever
from tests.support.runs import edit_results, fallible, log_run, own_claims_run, table, value
from tests.support.runs import markdown_report as report
from tests.support.scripted import answer, evaluate, oracle, scores, verifying

S, R, N = THREE_VERDICTS
SAMPLE = BENCHMARKS["sample"].load_split().claims


def test_hover_is_given_by_hop_pooled_and_as_lm_evals_mean(real_data, tmp_path):
    results = evaluate("hover", fallible(BENCHMARKS["hover"].load_split().claims), output=tmp_path / "run", limit=200)
    text = report(tmp_path / "run")
    assert "## HoVer (dev), given evidence; unofficial files; partial: 590 of 855 claims" in text
    assert "In a partial run, pooled weighs the hops by the claims that ran" in text
    rows = {row["Hops"]: row for row in table(text, "Scores") if row["Run"] == "scripted"}
    for hops, task in {"2": "hover_2hop", "3": "hover_3hop", "4": "hover_4hop", "mean of tasks": "hover"}.items():
        for name, key in {"Macro-F1": "macro_f1", "HoVer score": "hover_score"}.items():
            assert value(rows[hops][name]) == pytest.approx(100 * scores(results, task)[key], abs=0.0501)
    right = sum(scores(results, f"hover_{hops}hop")["acc"] * n for hops, n in {2: 190, 3: 200, 4: 200}.items())
    assert value(rows["pooled"]["Accuracy"]) == round(100 * right / 590, 1)
    matrix = {row["Gold"]: row for row in table(text, "Confusion matrix")}
    assert int(matrix["SUPPORTED"]["SUPPORTED"]) + int(matrix["NOT_SUPPORTED"]["NOT_SUPPORTED"]) == round(right)


@pytest.mark.parametrize(
    ("name", "task", "strict"),
    [("fever", "fever_fv_open", "fever_score"), ("hover", "hover_3hop_open", "hover_score")],
)
def test_the_errors_add_up_to_the_official_scores(real_data, tmp_path, name, task, strict):
    script = fallible(BENCHMARKS[name].load_split().claims, silence=0.1)
    printed = scores(evaluate(task, script, output=tmp_path / "run", limit=100), task)
    rows = table(report(tmp_path / "run"), "Errors")
    wrong, right = (sum(int(row[column]) for row in rows) for column in ("Verdict wrong", "Verdict right"))
    assert (wrong, wrong + right) == (round(100 - 100 * printed["acc"]), round(100 - 100 * printed[strict]))
    assert right > 0


def test_each_error_gets_its_own_cause(data_dir, tmp_path):
    replies = {1: answer(S, 1), 2: answer(R, 1), 3: answer(S), 4: answer(S, 1), 5: "Hmm.", 6: answer(S)}
    replies |= {7: answer(N), 8: answer(N)}
    claims = [fever_claim(n, "Owls hunt.", "SUPPORTS", [("Moth" if n == 4 else "Owl", 0)]) for n in range(1, 6)]
    claims.append(fever_claim(6, "Owls sing."))
    claims += [fever_claim(n, "Owls hunt.", "SUPPORTS", [(page, 0)]) for n, page in {7: "Owl", 8: "Moth"}.items()]
    write_fever(data_dir, claims, {"Owl": "0\tOwls hunt .", "Moth": "0\tIt flies ."})
    reader = log_run(tmp_path / "reader", "fever_fv_open", lambda request: replies[request.doc["id"]])
    searcher = log_run(
        tmp_path / "searcher", "fever_fv_open", verifying(lambda *_: {"verdict": S, "evidence": []}, searches=True)
    )
    ((ours, theirs),) = line_up(read_runs([reader, searcher]))
    assert ours.outcomes == [
        *(Outcome.CORRECT, Outcome.WRONG_VERDICT, Outcome.NOT_CITED),
        *(Outcome.NOT_FOUND, Outcome.UNANSWERED, Outcome.WRONG_VERDICT),
        *(Outcome.WRONG_VERDICT, Outcome.NOT_FOUND),
    ]
    # The task's retriever found the sentence, but a model that searches for itself never saw that.
    assert theirs.outcomes[theirs.rows[3]] == Outcome.NOT_FOUND
    assert theirs.evaluation.options == ["the model's own retrieval"]


def test_the_gain_is_over_the_same_models_closed_book_answers_to_the_same_claims(tmp_path):
    given = log_run(tmp_path / "given", "fv_sample", oracle(SAMPLE))
    closed = log_run(tmp_path / "closed", "fv_sample_closed", lambda _: "Hmm.", limit=10)
    (row,) = table(report(given, closed), "Gain over closed book")
    assert (row["Claims"], row["Accuracy"]) == ("10", "**+100.0** (+38.3 to +100.0; p = 0.002)")
    letters = log_run(tmp_path / "letters", "fv_sample_closed_mc", lambda _: S)
    another = log_run(tmp_path / "another", "fv_sample_closed", lambda _: "Hmm.", "pretrained=another", limit=10)
    assert "Gain over" not in report(given, another, letters)


def test_a_gain_needs_equal_arguments_and_decoding_and_a_missing_one_is_explained(tmp_path, caplog):
    def run(name, task="fv_sample", model_args="pretrained=/m", **options):
        return log_run(tmp_path / name, task, oracle(SAMPLE), model_args, limit=2, **options)

    closed, given = run("closed", "fv_sample_closed"), run("given")
    assert "Gain over" in report(given, closed, run("other", model_args="pretrained=other"))
    assert "No gain" not in caplog.text
    assert "Gain over" not in report(run("window", model_args="pretrained=/m,max_length=8192"), closed)
    assert "--model_args differ (max_length=8192)" in caplog.text
    text = report(given, run("long", gen_kwargs={"max_gen_toks": 400}), closed)
    assert [row["Run"] for row in table(text, "Gain over")] == ["m (given) (over m (closed))"]
    assert "(m (long)) over fv_sample_closed (m (closed)) is shown: their --gen_kwargs differ" in caplog.text
    assert "max_gen_toks 400 against 384" in caplog.text


def test_two_closed_book_runs_give_a_gain_each(tmp_path):
    scripts = {"given": oracle(SAMPLE), "right": oracle(SAMPLE), "silent": lambda _: "Hmm."}
    for name, script in scripts.items():
        log_run(tmp_path / "runs" / name, "fv_sample" if name == "given" else "fv_sample_closed", script, limit=2)
    rows = table(report(tmp_path / "runs"), "Gain over")
    assert {row["Run"]: value(row["Accuracy"]) for row in rows} == {
        "scripted (given) (over scripted (right))": 0,
        "scripted (given) (over scripted (silent))": 100,
    }


def test_a_models_folders_keep_their_labels_and_their_order_on_each_data_set(tmp_path):
    rows = [{"claim": "One.", "label": "true"}]
    scripts = {"bad": lambda _: "Hmm.", "good": oracle(SAMPLE)}
    runs = [log_run(tmp_path / f"sample_{name}", "fv_sample", script, limit=2) for name, script in scripts.items()]
    runs += [own_claims_run(tmp_path / f"own_{each.name}", rows, lambda _, v=each: answer(v)) for each in (R, S)]
    text = report(*runs)
    for first, second in (("sample_bad", "sample_good"), ("own_REFUTES", "own_SUPPORTS")):
        (row,) = table(text, f"Difference from scripted ({first})")
        assert (row["Run"], value(row["Accuracy"])) == (f"scripted ({second})", 100)


def test_a_task_is_compared_with_the_first_of_its_own_kind(tmp_path):
    def wrong_in_mc(request):
        return None if request.request_type == "loglikelihood" else oracle(SAMPLE)(request)

    scripts = {"a": wrong_in_mc, "b": oracle(SAMPLE)}
    text = report(*(log_run(tmp_path / n, "fv_sample,fv_sample_mc", scripts[n], f"model={n}", limit=3) for n in "ab"))
    rows = table(text, "Difference from a, fv_sample")
    assert {row["Run"]: value(row["Accuracy"]) for row in rows} == {"a, fv_sample_mc": -100, "b, fv_sample": 0}
    (row,) = table(text, "Difference from a, fv_sample_mc")
    assert (row["Run"], value(row["Accuracy"])) == ("b, fv_sample_mc", 100)
    assert table(text, "Verdicts that flipped from a, fv_sample_mc")[0]["Fixed"] == "3"


def test_each_tasks_date_is_shown(real_data, tmp_path):
    runs = [log_run(tmp_path / f"{hops}", f"hover_{hops}hop_closed", lambda _: answer(S), limit=1) for hops in (2, 3)]
    for days, run in enumerate(runs):
        edit_results(run, lambda results, days=days: results.update(date=1_700_000_000 + days * 86_400))
    assert "Ran 2023-11-14 22:13 UTC" in table(report(runs[0]), "What was run")[0]["Task"]
    both = "hover_2hop_closed ran 2023-11-14 22:13 UTC; hover_3hop_closed ran 2023-11-15 22:13 UTC"
    assert both in table(report(*runs), "What was run")[0]["Task"]


def test_runs_are_compared_with_the_first_on_the_claims_that_they_share(tmp_path):
    first = log_run(tmp_path / "a", "fv_sample", lambda _: answer(S), "pretrained=a")
    second = log_run(tmp_path / "b", "fv_sample_mc", lambda _: R, "pretrained=b", limit=20)
    gold = [case.claim.label for case in read_runs([second])[0].evaluations[0].cases]
    text = report(first, second)
    (difference,), (flips,) = table(text, "Difference from a"), table(text, "Verdicts that flipped")
    assert value(difference["Accuracy"]) == 5 * (gold.count(R) - gold.count(S))
    assert "FEVER score" not in difference
    assert [int(flips[kind]) for kind in ("Fixed", "Broken", "Changed")] == [gold.count(each) for each in (R, S, N)]
    assert "partial: 20 of 42 claims (b, fv_sample_mc)" in text


def test_the_same_ids_in_different_files_are_not_compared(tmp_path):
    runs = [
        own_claims_run(tmp_path / name, [{"claim": f"{name}.", "label": "true"}], lambda _: answer(S), f"model={name}")
        for name in "ab"
    ]
    assert "Difference from" not in report(*runs)


def test_unlabelled_claims_give_verdicts_and_no_scores(tmp_path):
    rows = [{"claim": "One."}, {"claim": "Two."}]
    runs = [own_claims_run(tmp_path / each.name, rows, lambda _, v=each: answer(v), f"model={each}") for each in (S, R)]
    text = report(*runs)
    assert [row["Claims"] for row in table(text, "Verdicts of REFUTES")] == ["0", "2", "0", "0"]
    assert table(text, "Verdicts that flipped")[0]["Changed"] == "2"
    assert "### Scores" not in text


def as_official(results):
    for config in results["configs"].values():
        for file in config["metadata"]["provenance"]["files"]:
            file["standing"] = "official"


def test_fevers_published_figures_are_for_shared_task_dev_alone(data_dir, tmp_path):
    texts = {}
    for split in ("paper_dev", "shared_task_dev"):
        write_fever(data_dir, [fever_claim(1, "Owls hunt.")], {"Owl": "0\tOwls hunt ."}, split)
        run = log_run(tmp_path / split, "fever_fv_open", lambda _: answer(S), metadata={"fv_split": split})
        edit_results(run, as_official)
        texts[split] = report(run)
    assert "Published" not in texts["paper_dev"]
    rows = table(texts["shared_task_dev"], "Published figures")
    assert [(row["System"].split()[0], row["Accuracy"], row["FEVER score"], row["Evidence F1"]) for row in rows] == [
        ("MRR-FV", "82.98", "79.83", "71.54"),
        ("ProoFVer", "80.74", "79.07", "-"),
        ("GERE", "-", "-", "67.4"),
    ]


def test_scifacts_published_figures_are_for_the_whole_dev_split(real_data, tmp_path):
    runs = [log_run(tmp_path / f"{n}", "scifact_fv_open", lambda _: answer(S), limit=n) for n in (2, 300)]
    for run in runs:
        edit_results(run, as_official)
    assert "Published" not in report(runs[0])
    (row,) = table(report(runs[1]), "Published figures")
    assert row["System"].startswith("SciKGAT")
    assert list(row.values())[1:] == ["scifact dev", "58.04", "57.41", "55.61", "51.69"]


def test_published_figures_stand_only_beside_the_same_data_and_setting(real_data, tmp_path):
    options = {"metadata": {"fv_retriever": "bm25"}, "limit": 190}
    run = log_run(tmp_path / "run", "hover_2hop_open,hover_4hop_open,hover_2hop", lambda _: answer(S), **options)
    assert "Published" not in report(run)
    edit_results(run, as_official)
    text = report(run)
    assert text.count("### Published figures") == 1
    assert text.index("## HoVer (dev), open") < text.index("### Published figures")
    rows = table(text, "Published figures")
    assert {row["Task"] for row in rows} == {"hover_2hop dev"}
    assert (rows[0]["Macro-F1"], rows[0]["Fact F1"]) == ("71.66", "82.4")


def test_latex_has_the_same_tables_and_names_stay_text(tmp_path):
    run = log_run(tmp_path / "run", "fv_sample", fallible(SAMPLE), {"pretrained": r"[a]_b|\input{c} 5% <i>&"})
    markdown, latex = report(run), report(run, suffix="tex")
    assert r"| \[a\]\_b\|\\input{c} 5% \<i\>\& |" in markdown
    assert r"{[}a{]}\_b\textbar{}\textbackslash{}input\{c\} 5\% \textless{}i\textgreater{}\&" in latex
    assert latex.count(r"\begin{table") == markdown.count("### ")
    assert sorted(re.findall(r"\d+\.\d+", latex)) == sorted(re.findall(r"\d+\.\d+", markdown))


def test_latex_places_its_floats_after_each_section_and_within_a_long_one():
    sections = [Section("", "Title", (), [Table("", ["A"], [])] * count) for count in (3, 40)]
    assert [each.count(r"\begin{table}") for each in to_latex(sections).split(r"\clearpage")] == [3, 18, 18, 4, 0]


def test_a_wide_main_table_goes_on_below_itself():
    main = Table("Main", ["Model", *"ABCDEFG"], [[Cell(text) for text in ("ours", *"1234567")]])
    rows = [line for line in to_latex([Section("summary", "", (), [main])]).splitlines() if "&" in line]
    expected = ["Model A B C D", "ours 1 2 3 4", "Model E F G", "ours 5 6 7"]
    assert rows == [row.replace(" ", " & ") + r" \\" for row in expected]


@pytest.mark.parametrize("suffix", ["html", "md", "tex", "csv", "json"])
def test_terminal_codes_are_shown_as_text(tmp_path, suffix):
    rows = [{"claim": "Owls \x1b[2J hunt.", "label": "true", "group": group} for group in ("a\x1b[31m", "b\x9b\u202e")]
    text = report(own_claims_run(tmp_path / "run", rows, lambda _: answer(S), {"name": "\x1b]0;x\x07"}), suffix=suffix)
    assert not {*"\x1b\x07\x9b\u202e"} & {*text}
    assert ("u001b" if suffix == "json" else "x1b") in text


def test_what_was_run_has_the_limit_and_our_version(tmp_path):
    (row,) = table(report(log_run(tmp_path / "run", "fv_sample", oracle(SAMPLE), limit=3)), "What was run")
    assert "--limit 3;" in row["Task"] and f"fv_harness {version('fv_harness')}" in row["Task"]
    assert re.search("To repeat: lm_eval .*--tasks fv_sample .*--limit 3", row["Task"])


def test_two_settings_of_one_verifier_get_two_rows_that_say_how_they_differ(tmp_path):
    class Overlap:
        def __init__(self, shared):
            self.shared = shared

        def verify(self, claims, evidence):
            return [{"verdict": S if self.shared > 2 else R} for _ in claims]

    for shared, tasks in {2: "fv_sample", 3: "fv_sample,fv_sample_closed"}.items():
        fv_harness.evaluate(Overlap(shared), tasks, output_path=tmp_path / "runs" / str(shared), limit=3)
    text = report(tmp_path / "runs")
    first, second, *_ = (row["Model"] for row in table(text, "Main scores"))
    assert first.endswith("(shared=2)") and second.endswith("(shared=3)")
    assert [row["Run"] for row in table(text, "Gain over closed book")] == [second]


def test_an_unknown_format_is_refused_before_anything_is_read(tmp_path, capsys):
    assert ".html, .md, .tex, .csv or .json" in fv_error(
        capsys, "report", tmp_path / "none", "--out", tmp_path / "report.pdf"
    )
