import json
from statistics import fmean

import pytest
from sklearn.metrics import f1_score

import fv_harness
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import THREE_VERDICTS, Verdict
from tests.support.files import fv, read_jsonl, write_jsonl
from tests.support.scripted import Answers, Scripted, answer, evaluate, manager, scores, verifying

S, R, N = THREE_VERDICTS
C = Verdict.CONFLICTING
KEYS = ("acc", "balanced_acc", "macro_f1", "unanswered")
STEMS = [f"{name}_fv" for name in BENCHMARKS if name not in ("sample", "ragtruth", "faithbench")]


def by_length(claim, _evidence):
    return {"verdict": (S, R, N)[len(claim) % 3]}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return tmp_path_factory.mktemp("suite")


@pytest.fixture(scope="module")
def suite(real_data, run):
    results = evaluate("fv_suite", verifying(by_length), limit=40, output=run)
    return results | {"samples": {stem: read_jsonl(next(run.rglob(f"samples_{stem}_2*"))) for stem in STEMS}}


def test_a_run_of_the_suite_makes_a_report(suite, run, tmp_path, capsys):
    fv(capsys, "report", run, "--out", tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text()
    assert all(BENCHMARKS[stem.removesuffix("_fv")].title in text for stem in STEMS)


def test_the_suite_weighs_its_ten_benchmarks_alike(suite):
    assert len(STEMS) == 10
    assert scores(suite, "fv_suite") == pytest.approx({k: fmean(scores(suite, t)[k] for t in STEMS) for k in KEYS})
    assert {sample["doc"]["gold"]["hops"] for sample in suite["samples"]["hover_fv"]} == {2, 3, 4}


@pytest.mark.parametrize("suffix", ["", "_mc", "_closed", "_closed_mc"])
def test_each_form_of_the_suite_holds_that_form_of_every_benchmark(suffix):
    index = manager().task_index
    assert sorted(index[f"fv_suite{suffix}"].cfg["task"]) == sorted(stem + suffix for stem in STEMS)
    for stem in STEMS:
        text = index[stem + suffix].yaml_path.read_text()
        assert ("setting: closed" in text, "multiple_choice" in text) == ("_closed" in suffix, "_mc" in suffix)


def test_vitaminc_is_scored_as_real_and_synthetic_over_the_labels_in_the_gold(suite):
    docs = [sample["doc"] for sample in suite["samples"]["vitaminc_fv"]]
    for group in ("real", "synthetic"):
        pairs = [(doc["gold"]["label"], doc["prediction"]["verdict"]) for doc in docs if doc["group"] == group]
        gold, predicted = zip(*pairs, strict=True)
        expected = f1_score(gold, predicted, labels=sorted(set(gold)), average="macro")
        assert scores(suite, "vitaminc_fv")[f"macro_f1[{group}]"] == pytest.approx(expected)
    assert N in predicted
    assert N not in gold


def test_a_run_logs_caveats_clusters_and_shortcuts(suite):
    assert "on gold evidence, not the leaderboard's" in suite["results"]["averitec_fv"]["alias"]
    assert all(sample["doc"]["cluster"] for sample in suite["samples"]["healthver_fv"])
    assert suite["configs"]["feverous_s_fv"]["metadata"]["provenance"]["shortcut"] == BENCHMARKS["feverous_s"].shortcut
    assert {sample["doc"]["gold"]["shortcut"] for sample in suite["samples"]["feverous_s_fv"]} == {S, R}


@pytest.mark.parametrize("mc", ["", "_mc"])
def test_a_prompt_offers_its_benchmarks_own_verdicts_and_no_telling_id(real_data, mc):
    model = Scripted(lambda request: C if mc else answer(C))
    offers = {"averitec_fv": {S, R, N, C}, "fever_symmetric_fv": {S, R}, "wice_fv": {S, R, N}}
    results = evaluate(",".join(stem + mc for stem in offers), model, limit=4)
    for stem, verdicts in offers.items():
        requests = [request for request in model.requests if request.task_name == stem + mc]
        assert len(requests) == 4 * (len(verdicts) if mc else 1)
        assert {verdict for verdict in (S, R, N, C) if verdict in requests[0].args[0]} == verdicts
        if stem == "fever_symmetric_fv":
            cluster = results["samples"][stem + mc][0]["doc"]["cluster"]
            assert cluster not in json.dumps([(request.doc, request.args) for request in requests])
    assert {sample["doc"]["prediction"]["verdict"] for sample in results["samples"][f"averitec_fv{mc}"]} == {C}
    assert scores(results, f"fever_symmetric_fv{mc}")["unanswered"] == 1


def test_a_verifiers_fourth_verdict_counts_on_averitec_alone(real_data):
    results = evaluate("averitec_fv,fv_sample", verifying(lambda *_: {"verdict": "CONFLICTING"}))
    assert (scores(results, "averitec_fv")["acc"], scores(results, "fv_sample")["unanswered"]) == (38 / 500, 1)


def test_a_group_column_gives_each_groups_scores_and_their_unweighted_mean(tmp_path):
    rows = [("a", "Yes.", 1)] * 3 + [("a", "Yes.", 0), ("b, c", "Yes.", 1), ("b, c", "No.", 0)]
    claims = write_jsonl(tmp_path / "c.jsonl", [{"group": g, "claim": c, "label": y} for g, c, y in rows])
    verifier = Answers(lambda claim, _: {"verdict": S if claim == "Yes." else N})
    result = fv_harness.evaluate(verifier, "fv_custom_closed", fv_claims=claims)["fv_custom_closed"]
    assert {key: value for key, value in result.items() if key.startswith("balanced_acc")} == {
        "balanced_acc": 0.75,
        "balanced_acc[a]": 0.5,
        "balanced_acc[b%2C c]": 1,
        "balanced_acc[mean of groups]": 0.75,
    }
    assert (result["acc"], result["acc[mean of groups]"]) == (5 / 6, 7 / 8)


@pytest.mark.parametrize(("limit", "printed"), [(2, 2), (None, 0)])
def test_only_groups_that_ran_are_printed_and_of_very_many_only_the_mean(tmp_path, limit, printed):
    claims = write_jsonl(tmp_path / "c.jsonl", [{"group": f"g{n}", "claim": "A.", "label": "true"} for n in range(60)])
    result = scores(evaluate("fv_custom", lambda _: answer(S), {"fv_claims": str(claims)}, limit=limit), "fv_custom")
    assert (sum(key.startswith("acc[g") for key in result), result["acc[mean of groups]"]) == (printed, 1)
