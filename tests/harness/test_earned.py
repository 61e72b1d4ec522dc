"""The checks of whether a score is earned: the swapped-evidence probe, and claims seen in training."""

import json

import pytest
from huggingface_hub import constants, hf_hub_download
from transformers import AutoModelForCausalLM

import fv_harness
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import Verdict, letters_and_digits
from fv_harness.errors import FvError
from fv_harness.harness.options import Options
from fv_harness.harness.task_data import TaskData
from fv_harness.models.training_record import ClaimHashes, TrainingData, TrainingRecord
from fv_harness.runs.schema import Setting
from tests.support.files import write_jsonl
from tests.support.scripted import Answers, answer, evaluate, load_task, scores, verifying
from tests.support.tiny_qwen import save_tiny_qwen

PROBE = {"fv_probe": "swapped"}


def supports(*_):
    return {"verdict": "SUPPORTS"}


@pytest.mark.parametrize(
    ("name", "setting"), [("fever_symmetric", "given"), ("healthver", "given"), ("sample", "open")]
)
def test_a_probe_shows_another_clusters_evidence_whatever_else_runs(real_data, name, setting):
    plain, probe, again = (
        TaskData(BENCHMARKS[name], None, Setting(setting), Options(probe=each)) for each in (None, "swapped", "swapped")
    )
    owners = {}
    for claim in plain.claims:
        owners.setdefault(tuple(plain.evidence(claim)), set()).add(claim.cluster or claim.id)
    for claim in plain.claims:
        assert set(probe.evidence(claim)) != set(plain.evidence(claim))
        assert owners[tuple(probe.evidence(claim))] - {claim.cluster or claim.id}
    assert again.evidence(plain.claims[-1]) == probe.evidence(plain.claims[-1])


def test_a_probe_never_takes_evidence_from_the_claims_own_cluster(data_dir):
    ids = [f"{original}{variant}" for original in (1, 2) for variant in ("", "0000002", "0000003", "0000004")]
    rows = [{"id": each, "claim": f"Claim {each}.", "evidence": each, "label": "REFUTES"} for each in ids]
    write_jsonl(data_dir / "fever_symmetric/fever_symmetric_test.jsonl", rows)
    assert all(
        doc["evidence"][0]["text"][0] != doc["id"][0] for doc in load_task("fever_symmetric_fv", **PROBE).eval_docs
    )


def test_a_probe_gives_no_usual_metric_and_says_what_it_is(real_data):
    results = evaluate("hover", lambda _: answer(Verdict.SUPPORTS), PROBE | {"fv_distractors": False}, limit=2)
    assert (scores(results, "hover"), set(scores(results, "hover_2hop"))) == ({}, {"probe_same_as_gold"})
    assert "PROBE with swapped evidence: not a score" in results["results"]["hover_2hop"]["alias"]
    assert results["configs"]["hover_2hop"]["metadata"]["provenance"]["probe"] == "swapped"


def test_a_probe_gives_no_scores_by_group(tmp_path):
    rows = [{"claim": each, "evidence": each, "label": "true", "group": each} for each in "AB"]
    verifier, claims = Answers(supports), write_jsonl(tmp_path / "claims.jsonl", rows)
    result = fv_harness.evaluate(verifier, "fv_custom", fv_claims=claims, **PROBE)
    assert result == {"fv_custom": {"probe_same_as_gold": 1}}
    ((texts, evidence),) = verifier.calls
    assert {text: shown[0]["text"] for text, shown in zip(texts, evidence, strict=True)} == {"A": "B", "B": "A"}


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("fv_sample_closed", "closed book there is none"),
        ("scifact_fv_test", "a blind split"),
        ("fv_sample_open", "searches for itself"),
        ("fv_custom", "no claim whose evidence differs"),
    ],
)
def test_a_probe_is_refused_where_it_would_swap_nothing(real_data, tmp_path, task, message):
    claims = write_jsonl(tmp_path / "c.jsonl", [{"claim": each, "evidence": "Same.", "label": 1} for each in "AB"])
    with pytest.raises(FvError, match=message):
        evaluate(task, verifying(supports, searches=True), PROBE | {"fv_claims": str(claims)}, limit=1)


def trained_on(folder, name="fever", split="train", records=7144, standing="unofficial"):
    folder.mkdir(parents=True, exist_ok=True)
    data = [{"name": name, "split": split, "records": records, "standing": standing}]
    (folder / "training.json").write_text(
        json.dumps({"format": 1, "method": "mrr_fv", "base_models": [], "data": data})
    )
    return str(folder)


def described(pretrained, task="fever_symmetric_fv_closed", key="pretrained", **metadata):
    results = evaluate(task, lambda _: "", metadata, model_args={key: pretrained}, limit=1)
    return results["configs"][task]["metadata"]["provenance"], results["results"][task]["alias"]


def test_fever_symmetric_warns_of_a_model_trained_on_the_fever_subset(real_data, tmp_path, caplog):
    trained = {letters_and_digits(claim.text) for claim in BENCHMARKS["fever"].load_split("train").claims}
    claims = BENCHMARKS["fever_symmetric"].load_split().claims
    seen = [claim for claim in claims if letters_and_digits(claim.text) in trained]
    assert sum(claim.id == claim.cluster for claim in seen) == 117
    provenance, alias = described(trained_on(tmp_path))
    assert provenance["seen_in_training"] == {"claims": len(seen), "of": 712, "source": "FEVER train"}
    assert alias == f"fever_symmetric_fv_closed (test, {len(seen)} of 712 claims seen in training)"
    assert f"{len(seen)} of 712 claims seen in training (FEVER train)" in caplog.text


@pytest.mark.parametrize(
    ("record", "task", "note"),
    [
        ({"records": 500}, "fever_symmetric_fv_closed", "up to "),
        ({"standing": "official"}, "fever_symmetric_fv_closed", "up to "),
        ({"split": "paper_test", "standing": "official"}, "fever_symmetric_fv_closed", "could not be checked"),
        ({"split": "mine.jsonl", "standing": "own"}, "fever_symmetric_fv_closed", "could not be checked"),
        ({"name": "sample", "split": "model-labelled", "standing": "own"}, "fv_sample_closed", "42 of 42"),
        ({"split": "paper_test", "standing": "official"}, "wice_fv_closed", "(test)"),
        ({}, "wice_fv_closed", "(test)"),
        ({"name": "PolitiFact articles", "standing": "own"}, "politifact_fv_closed", "(test)"),
    ],
)
def test_the_warning_says_only_what_the_record_shows(real_data, tmp_path, record, task, note):
    assert note in described(trained_on(tmp_path, **record), task)[1]


def hashed(folder, *claims, method="verifier"):
    folder.mkdir(parents=True, exist_ok=True)
    data = TrainingData(
        name="custom", split="a.csv", records=len(claims), standing="own", claims=ClaimHashes.of(claims)
    )
    TrainingRecord(method=method, base_models=[], data=[data]).save(folder)
    return folder


@pytest.mark.parametrize(("key", "inner"), [("pretrained", ""), ("peft", ""), ("peft", "adapter")])
def test_hashes_find_a_users_own_claims_under_any_name_and_spelling(tmp_path, key, inner):
    (model := hashed(tmp_path / "m", "Owls hunt.", "Oaks bear acorns.") / inner).mkdir(exist_ok=True)
    claims = write_jsonl(tmp_path / "b.jsonl", [{"claim": each, "label": 1} for each in ("OWLS  hunt", "Cats hunt.")])
    provenance, alias = described(str(model), "fv_custom_closed", key, fv_claims=str(claims))
    assert provenance["seen_in_training"] == {"claims": 1, "of": 2, "source": "a.csv"}
    assert alias.endswith("1 of 2 claims seen in training)")


def test_evaluate_finds_the_record_of_a_model_inside_the_users_verifier(tmp_path, caplog):
    verifier = Answers(supports)
    folder = hashed(save_tiny_qwen(tmp_path), *(claim.text for claim in BENCHMARKS["sample"].load_split().claims[:5]))
    verifier.model = AutoModelForCausalLM.from_pretrained(folder)
    fv_harness.evaluate(verifier, "fv_sample_closed", limit=1)
    assert "5 of 42 claims seen in training" in caplog.text


@pytest.mark.parametrize(("config", "warns"), [({"auto_map": {}}, True), ({}, False)])
def test_the_hub_is_asked_for_a_record_only_where_the_model_has_its_own_code(hub, tmp_path, monkeypatch, config, warns):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "ENDPOINT", hub.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub.url + "/{repo_id}/resolve/{revision}/{filename}")
    name = f"org/trained-{warns}"
    trained_on(hub.folder(name, "models"), "sample", "model-labelled", 42, "own")
    (hub.folder(name, "models") / "config.json").write_text(json.dumps(config))
    hf_hub_download(name, "config.json")
    assert ("seen_in_training" in described(name, "fv_sample_closed")[0]) == warns


@pytest.mark.parametrize("name", ["org/never-loaded", "not a/hub/id", "gpt-4"])
def test_a_name_that_is_no_model_here_is_passed_over(name):
    assert described(name, "fv_sample_closed")[1] == "fv_sample_closed (model-labelled)"
