import json
from statistics import fmean

import pytest
import yaml

from fv_harness.errors import FvError
from fv_harness.methods import plan_recipe
from fv_harness.methods.mrr_fv.assembly import load_model
from fv_harness.methods.mrr_fv.stopping import best_bias, score_biases
from fv_harness.models.training_record import find_record
from fv_harness.training.chains import DataConfig, load_data
from tests.support.files import fever_claim, write_jsonl
from tests.support.tiny_mrr_fv import CLAIMS, SETTINGS, tiny_mrr_fv


@pytest.mark.parametrize("chains", [1, 3])
def test_each_bias_scores_as_a_model_that_is_loaded_with_it(parts, corpus, claims_file, tmp_path, monkeypatch, chains):
    monkeypatch.setattr("fv_harness.methods.mrr_fv.stopping.BIASES", biases := (-12.0, -2.0, 9.0))
    claims = load_data({"fever": DataConfig(claims=claims_file, corpus=corpus.path)}, 0).train
    scores = score_biases(tiny_mrr_fv(parts, chains=chains, stop_bias=1.0), claims, tmp_path / "journal.jsonl", {})
    for bias in biases:
        results = tiny_mrr_fv(parts, chains=chains, stop_bias=bias).verify([c[0] for c in CLAIMS], corpus=corpus.path)
        found = [{(each["page"], each["line"]) for each in result["evidence"]} for result in results]
        rows = list(zip(CLAIMS, results, found, strict=True))
        assert scores[bias] == pytest.approx(
            {
                "strict": fmean(got["verdict"] == label and set(gold) <= own for (_, label, gold), got, own in rows),
                "evidence_f1": fmean(2 * len(own & set(g)) / (len(own) + len(g)) for (*_, g), _, own in rows if g),
            }
        )
    assert scores[-12.0] != scores[9.0]


def test_the_sum_of_both_scores_decides_and_a_tie_goes_to_no_bias():
    scores = {-2.0: (0.6, 0.1), -1.0: (0.5, 0.5), 0.5: (0.5, 0.5), 1.0: (0.1, 0.6)}
    assert best_bias({bias: dict(zip("ab", both, strict=True)) for bias, both in scores.items()}) == 0.5


PAGES = ["Osk", "Melno", "Tarvik", "Bo Rask", "Ada Lenn"] * 2


def recipe(parts, corpus, folder, pages, *changes, more=()):
    rows = [fever_claim(n, f"{page} is number {n}.", "SUPPORTS", [(page, 0)]) for n, page in enumerate(pages)]
    rows += more
    values = {
        "output_dir": str(folder / "run"),
        "data": {"fever": {"claims": str(write_jsonl(folder / "claims.jsonl", rows)), "corpus": str(corpus.path)}},
        "base": vars(parts),
        "model": SETTINGS,
        "retriever": {"arguments": {"use_cpu": True, "max_steps": 1}},
        "stop": {"claims": 5},
    }
    (folder / "recipe.yaml").write_text(yaml.safe_dump(values))
    return plan_recipe(folder / "recipe.yaml", changes), [row["claim"] for row in rows]


def test_the_stop_is_fitted_on_other_pages_than_those_trained_on_and_saved(parts, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("fv_harness.methods.mrr_fv.stopping.BIASES", (-30.0, 30.0))
    training, claims = recipe(parts, corpus, tmp_path, PAGES)
    folder = training.execute()
    report = json.loads((tmp_path / "run" / "reports" / "stop.json").read_text())
    scores = {row.pop("stop_bias"): row for row in report["log"]}
    assert load_model(str(folder)).settings.stop_bias == report["stop_bias"] == best_bias(scores) == 30

    (taught,), (seen,) = (find_record(str(each)).data for each in (tmp_path / "run" / "retriever" / "model", folder))
    first, second = (claim for claim in claims if claim not in taught.claims)
    assert first.split(" is ")[0] == second.split(" is ")[0]
    assert all(claim in seen.claims for claim in claims)


@pytest.mark.parametrize(("changes", "bias"), [([], -1.5), (["model.stop_bias=2"], 2)])
def test_a_run_that_fits_no_stop_keeps_that_of_its_start(parts, corpus, tmp_path, changes, bias):
    tiny_mrr_fv(parts, stop_bias=-1.5).save_pretrained(start := tmp_path / "start")
    training, _ = recipe(parts, corpus, tmp_path, PAGES, f"start_from={start}", "retriever=null", "stop=null", *changes)
    assert load_model(str(training.execute())).settings.stop_bias == bias


def test_a_stop_with_no_gold_evidence_to_fit_on_is_refused_before_any_training(parts, corpus, tmp_path):
    with pytest.raises(FvError, match="share their pages"):
        recipe(parts, corpus, tmp_path, ["Osk"] * 10, more=[fever_claim(10, "Owls sing.", "NOT ENOUGH INFO")])


def test_a_claim_that_is_set_aside_and_too_long_is_refused_before_any_training(parts, corpus, tmp_path):
    long = fever_claim(10, "Melno is a village. " * 200, "SUPPORTS", [("Melno", 0)])
    training, _ = recipe(parts, corpus, tmp_path, ["Osk"] * 10, more=[long])
    with pytest.raises(FvError, match="Split it into shorter claims"):
        training.execute(until="retriever")


def test_claims_without_evidence_are_set_aside_in_their_share(corpus, tmp_path):
    pages = [page for page in ("Osk", "Melno", "Tarvik", "Bo Rask", "Ada Lenn") for _ in range(20)] + [None] * 50
    rows = [
        {"id": n, "claim": f"Number {n}.", "label": "SUPPORTS" if page else "NOT ENOUGH INFO"}
        | {"evidence": [[[0, 0, page, page and 0]]]}
        for n, page in enumerate(pages)
    ]
    config = DataConfig(claims=write_jsonl(tmp_path / "claims.jsonl", rows), corpus=corpus.path)
    data = load_data({"fever": config}, 0, set_aside=22)
    assert sorted(bool(each.gold) for each in data.set_aside) == [False] * 10 + [True] * 20
    assert len(data.train) == 120
