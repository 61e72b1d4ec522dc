import json
import os
import shutil
import time

import pytest
from huggingface_hub import DatasetCard, ModelCard, constants

import fv_harness
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import Page
from tests.released.conftest import unpack
from tests.support.files import fv, fv_error
from tests.support.hub import Handler, serving
from tests.support.runs import as_format_2, fallible, log_run
from tests.support.scripted import evaluate, scores

SCRIPT = fallible(BENCHMARKS["sample"].load_split().claims)


def content(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def model(models, tmp_path):
    return shutil.copytree(models / "tfv_rl", tmp_path / "model")


@pytest.mark.parametrize(
    ("what", "repo_id", "kind"),
    [
        ("mrr_fv", "org/m", "models"),
        ("tfv_rl", "org/m", "models"),
        ("fever_score", "org/fever_score", "spaces"),
        ("hover", "org/d", "datasets"),
    ],
)
def test_a_dry_run_writes_exactly_what_is_uploaded(
    real_data, models, hub, tmp_path, monkeypatch, capsys, what, repo_id, kind
):
    monkeypatch.chdir(tmp_path)
    path = models / what if kind == "models" else what
    assert "Nothing was uploaded" in fv(capsys, "publish", path, repo_id, "--dry-run")
    assert hub.created == []
    assert "exists already" in fv_error(capsys, "publish", path, repo_id, "--dry-run")
    assert f"Published {hub.url}" in fv(capsys, "publish", path, repo_id)
    uploaded = content(hub.folder(repo_id, kind))
    assert uploaded == content(tmp_path / "dry-run" / repo_id)
    assert str(tmp_path.parent).encode() not in uploaded["README.md"]
    if kind == "models":
        assert uploaded.keys() == {*content(path), "README.md"}


def test_model_index_holds_the_scores_that_lm_eval_printed(real_data, model, tmp_path, capsys):
    script = fallible(BENCHMARKS["hover"].load_split().claims)
    results = evaluate(
        "hover_2hop,hover_3hop", script, output=tmp_path / "run", model_args=f"pretrained={model}/,pool=bm25", limit=20
    )
    fv(capsys, "publish", model, "org/m", "--results", tmp_path / "run", "--dry-run", "--out", tmp_path / "out")
    card = ModelCard.load(tmp_path / "out/README.md")
    assert {(each.dataset_config, each.metric_type): each.metric_value for each in card.data.eval_results} == {
        (task, key): value for task in results["results"] for key, value in scores(results, task).items()
    }
    first = card.data.eval_results[0]
    assert first.dataset_args["options"].endswith("pool=bm25")
    assert "pool=bm25. Hardware" in card.text
    assert card.text.count("| This model |") == card.text.count("| Best constant (") == 4
    assert (first.dataset_type, first.dataset_split) == ("hover-nlp/hover", "dev")
    assert first.dataset_name.endswith("given evidence; unofficial files; partial: 20 of 190 claims")
    assert "unofficial files; only hover_2hop and hover_3hop; partial: 40 of 621 claims" in card.text


def test_results_of_another_model_or_of_older_weights_are_refused(models, model, tmp_path, capsys):
    def run(name, pretrained=model, **arguments):
        return log_run(tmp_path / name, "fv_sample", SCRIPT, f"pretrained={pretrained}", limit=2, **arguments)

    command = ("publish", model, "org/m", "--dry-run", "--out", tmp_path / "out", "--license", "mit", "--results")
    assert "not record which weights" in fv_error(capsys, *command, as_format_2(run("released")))
    assert "of other weights" in fv_error(capsys, *command, run("base", models / "base"))
    assert "of other weights" in fv_error(capsys, *command, run("adapted", f"{model},peft={model}/adapter"))
    assert "hold fv_sample twice" in fv_error(capsys, *command, run("a"), run("b"))
    assert "hold no scores" in fv_error(capsys, *command, run("blind", predict_only=True))
    weights = model / "model.safetensors"
    os.utime(weights, (time.time() + 5,) * 2)
    fv(capsys, *command, run("elsewhere", models / "tfv_rl"))
    shutil.rmtree(tmp_path / "out")
    weights.write_bytes(weights.read_bytes()[:-4] + b"else")
    os.utime(weights, (0, 0))
    assert "of other weights" in fv_error(capsys, *command, tmp_path / "a")


def test_a_fine_tuned_verifier_is_published_with_a_card_and_loads(tmp_path_factory, hub, tmp_path, capsys):
    folder = unpack("2c79a60", tmp_path_factory) / "training/verifier/model"
    verifier = fv_harness.load_verifier(folder)
    scores = fv_harness.evaluate(verifier, "fv_sample", limit=4, output_path=tmp_path / "run")["fv_sample"]
    fv(capsys, "publish", folder, "org/v", "--results", tmp_path / "run", "--license", "mit")
    assert content(hub.folder("org/v")).keys() == {*content(folder), "README.md"}
    card = ModelCard.load(hub.folder("org/v") / "README.md")
    assert {each.metric_type: each.metric_value for each in card.data.eval_results} == scores
    assert 'fv.load_verifier("org/v")' in card.text and "paper" not in card.text and "AutoModel" not in card.text
    published = fv_harness.load_verifier(hub.folder("org/v"))
    assert published.verify("Owls hunt.", ["Owls hunt mice."]) == verifier.verify("Owls hunt.", ["Owls hunt mice."])


def test_a_card_names_the_terms_of_each_source(models, tmp_path, capsys):
    folder = shutil.copytree(models / "tfv_rl", tmp_path / "model")
    training = json.loads((folder / "training.json").read_text())
    training["data"] += [training["data"][0] | {"name": name} for name in ("fin_fact", "averitec")]
    (folder / "training.json").write_text(json.dumps(training))
    fv(capsys, "publish", folder, "org/m", "--dry-run", "--out", tmp_path / "out")
    rows = [line.split(" | ") for line in (tmp_path / "out/README.md").read_text().splitlines() if "| train |" in line]
    assert [row[0].split()[1] for row in rows] == ["PolitiFact", "Fin-Fact's", "AVeriTeC"]
    assert [row[-1].split()[0] for row in rows] == ["not", "PolitiFact's", "cc-by-nc-4.0"]
    assert "AVeriTeC are in domain" in (tmp_path / "out/README.md").read_text()


def test_cards_give_the_base_model_data_teacher_licence_and_limits(models, tmp_path, capsys, caplog):
    def card(name, *options):
        out = tmp_path / f"{name}{len(options)}"
        fv(capsys, "publish", models / name, "org/m", "--dry-run", "--out", out, *options)
        return ModelCard.load(out / "README.md")

    mrr_fv = card("mrr_fv")
    assert mrr_fv.data.base_model == ["facebook/bart-base", "cross-encoder/nli-deberta-v3-small"]
    assert (mrr_fv.data.datasets, mrr_fv.data.license, mrr_fv.data.eval_results) == (
        ["hover-nlp/hover"],
        "apache-2.0",
        None,
    )
    assert "| HoVer (Jiang et al. 2020) | train | 1,845 | unofficial | cc-by-sa-4.0 |" in mrr_fv.text
    assert "torch-geometric" in mrr_fv.text
    assert "chosen by the paper's generative retriever, from its own proposals and BM25's best." in mrr_fv.text
    tfv_rl = card("tfv_rl")
    assert (tfv_rl.data.base_model, tfv_rl.data.license) == (None, "unknown")
    assert "give --license" in caplog.text
    assert card("tfv_rl", "--license", "MIT").data.license == "mit"
    for text in (mrr_fv.text, tfv_rl.text):
        assert all(part in text for part in ("Teacher: a test's teacher.", "model-labelled", "## Limits", "Base model"))


def test_a_card_says_when_our_ranker_chose_the_evidence(models, tmp_path, capsys):
    folder = shutil.copytree(models / "mrr_fv", tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    config["settings"] |= {"candidate_score": "clues", "beams": 0}
    (folder / "config.json").write_text(json.dumps(config))
    fv(capsys, "publish", folder, "org/m", "--dry-run", "--out", tmp_path / "out")
    assert "ranker, which is not in the paper**, from BM25's sentences." in (tmp_path / "out/README.md").read_text()


def test_a_card_takes_a_benchmarks_caveat_along_and_refuses_a_probe(real_data, model, tmp_path, capsys):
    def publish(command, name, **metadata):
        script = fallible(BENCHMARKS["averitec"].load_split().claims)
        run = log_run(tmp_path / name, "averitec_fv", script, f"pretrained={model}", limit=5, metadata=metadata)
        return command(capsys, "publish", model, "org/m", "--results", run, "--dry-run", "--out", tmp_path / "out")

    assert "a probe's figures are no scores" in publish(fv_error, "probe", fv_probe="swapped")
    publish(fv, "plain")
    card = ModelCard.load(tmp_path / "out/README.md")
    assert all(BENCHMARKS["averitec"].caveat in each.dataset_name for each in card.data.eval_results)
    assert "on gold evidence" in card.text


def test_politifacts_text_is_never_published(model, hub, tmp_path, capsys, caplog):
    for name in ("articles.json", "adapter/records.jsonl", "notes.py", "README.md"):
        (model / name).write_text("We rate it Pants on Fire.")
    fv(capsys, "publish", model, "org/m")
    assert not any(b"Pants on Fire" in data for data in content(hub.folder("org/m")).values())
    assert "README.md, articles.json, notes.py" in caplog.text
    assert "never published: its text is under copyright" in fv_error(capsys, "publish", "PolitiFact", "org/d")
    own = build_corpus([Page("1", "", ((0, "We rate it False."),))], tmp_path / "corpus", source="own")
    assert "terms are unknown" in fv_error(capsys, "publish", own.path, "org/d")
    assert len(hub.created) == 1


@pytest.mark.parametrize(("name", "licences"), [("fever", ["cc-by-sa-3.0"]), ("scifact", ["cc-by-4.0", "odc-by"])])
def test_a_data_sets_card_says_what_it_was_made_from(real_data, tmp_path, capsys, name, licences):
    fv(capsys, "publish", BENCHMARKS[name].corpus().path, "org/d", "--dry-run", "--out", tmp_path)
    card = DatasetCard.load(tmp_path / "README.md")
    assert card.data.license == licences
    assert "made from unofficial files" in card.text
    assert BENCHMARKS[name].corpus_source().sha256 in card.text
    assert not list(tmp_path.rglob("*.lock"))


def test_a_new_upload_removes_old_weights_and_keeps_other_files(model, hub, capsys):
    fv(capsys, "publish", model, "org/m")
    before = content(hub.folder("org/m"))
    for name in ("model.safetensors.index.json", "model-00001-of-00002.safetensors", "adapter_config.json", "plot.png"):
        (hub.folder("org/m") / name).write_text("old")
    fv(capsys, "publish", model, "org/m")
    assert content(hub.folder("org/m")) == before | {"plot.png": b"old"}


def test_private_never_uploads_to_a_public_repository(model, hub, capsys):
    fv(capsys, "publish", model, "org/secret", "--private")
    assert hub.private == {"org/secret"}
    hub.folder("org/open").mkdir()
    assert "exists and is public" in fv_error(capsys, "publish", model, "org/open", "--private", "--license", "mit")
    assert content(hub.folder("org/open")) == {}


def test_a_failed_upload_gets_one_line(model, hub, capsys, monkeypatch):
    metric = ("publish", "fever_score", "org/fever_score")
    assert "HTTP 403 (No rights" in fv_error(capsys, "publish", "fever_score", "forbidden/fever_score")
    assert '"license" must be one of' in fv_error(capsys, "publish", model, "org/m", "--license", "mine")
    assert hub.created == []
    with serving(Handler) as stopped:
        monkeypatch.setattr(constants, "ENDPOINT", stopped.url)
    assert "cannot be reached" in fv_error(capsys, *metric)
    monkeypatch.delenv("HF_TOKEN")
    assert "hf auth login" in fv_error(capsys, *metric)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fever_score org/score", "Publish it as org/fever_score"),
        ("fever_score fever_score", "OWNER/NAME"),
        ("fever_score a/b/c", "OWNER/NAME"),
        ("fever_score org/fever_score --out x", "Add --dry-run"),
        ("fever org/d --license mit", "are for models"),
        ("nowhere org/m", "does not exist"),
        ("tests org/m", "has no training.json"),
    ],
)
def test_a_mistake_in_the_command_is_named(hub, capsys, arguments, cause):
    assert cause in fv_error(capsys, "publish", *arguments.split())


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("model.safetensors", None, "lacks the weights"),
        ("prompts_prompt.py", None, "lacks prompts_prompt.py"),
        ("config.json", "{}", "auto_map"),
        ("training.json", '{"format": 9}', "later release"),
    ],
)
def test_a_broken_model_is_refused(model, hub, capsys, name, text, cause):
    (model / name).unlink() if text is None else (model / name).write_text(text)
    assert cause in fv_error(capsys, "publish", model, "org/m")
    assert hub.created == []
