"""The releases' training runs and caches are resumed, and none of their work is done again.

`training_files.json` holds the text files that the first wrote, by path. A line of text stood in for all weights.
"""

import json
import runpy
import shutil
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
import requests
from transformers import Trainer

from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import Page
from fv_harness.models.training_record import find_record
from tests.support.files import fever_claim, fv, fv_error, read_jsonl, write_jsonl
from tests.support.openai_server import openai_server
from tests.support.processes import ROOT
from tests.support.tiny_mrr_fv import PAGES, save_tiny_parts, tiny_mrr_fv
from tests.support.tiny_qwen import save_tiny_qwen

FILES = json.loads(Path(__file__).with_name("training_files.json").read_text())
GRPO = "method=grpo", "rewards.combiner_pairs=1"


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Runs a method's script among the stored files, and gives its exit status. No server may be asked anything."""
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FV_CACHE_DIR", str(tmp_path / "cache"))
    save_tiny_qwen("qwen")

    def run(method, *arguments):
        served = ["teacher", "sample"] if method == "tfv_rl" else ["teacher"]
        addresses = [f"{section}.endpoint.base_url={server.base_url}" for section in served]
        monkeypatch.setattr(sys, "argv", ["train", f"{method}.yaml", *addresses, *arguments])
        with pytest.raises(SystemExit) as ending:
            runpy.run_path(str(ROOT / "scripts" / f"train_{method}.py"), run_name="__main__")
        assert not server.requests
        return ending.value.code

    with openai_server() as server:
        yield run


@pytest.fixture
def trainer(monkeypatch):
    """Stands in for all training, and interrupts the run."""
    monkeypatch.setattr(Trainer, "train", Mock(side_effect=KeyboardInterrupt))
    return Trainer.train


def has_the_stored_steps():
    """Their labels are now mended where they contradicted the verdict."""
    name = "tfv_rl/examples.jsonl"
    now, stored = (
        [(row["prompt"], [step["text"] for step in row["steps"]]) for row in map(json.loads, text.splitlines())]
        for text in (Path(name).read_text(), FILES[name])
    )
    return now == stored


def as_stored(*names):
    return all(Path(name).read_text() == FILES[name] for name in names)


@pytest.mark.parametrize("variant", [["assess=true"], GRPO])
def test_no_finished_tfv_rl_stage_runs_again(train, caplog, variant):
    assert train("tfv_rl", *variant) == 0
    assert "export: already done" in caplog.messages
    assert not [message for message in caplog.messages if message.endswith(": starting")]
    assert as_stored(*(name for name in FILES if "/reports/" not in name))


def test_the_journals_give_all_that_they_hold(train):
    shutil.rmtree("cache")
    outputs = ["samples.jsonl", "variants/dpo/rewards.jsonl"]
    for name in (*outputs, "variants/grpo/combiner.safetensors"):
        Path("tfv_rl", name).unlink()
    as_then = "rewards.evidence=false", "rewards.rivals=0"
    assert train("tfv_rl", *as_then, "assess=true") == train("tfv_rl", *as_then, *GRPO, "--stage", "combiner") == 0
    assert as_stored(*(f"tfv_rl/{name}" for name in outputs))
    Path("tfv_rl/examples.jsonl").unlink()
    assert train("tfv_rl", "--until", "decompose") == 0
    assert has_the_stored_steps()


def test_an_interrupted_tfv_rl_stage_goes_on_from_its_checkpoint(train, trainer):
    (state,) = Path("tfv_rl").rglob("trainer_state.json")
    assert train("tfv_rl", "sft.epochs=2", "--overwrite") == 130
    trainer.assert_called_once_with(resume_from_checkpoint=str(state.parent))


def test_the_collectors_and_the_teachers_caches_serve_a_new_run(train, monkeypatch):
    def get(_session, url, **_):
        assert "/2024/" not in url, "The article is in the cache."
        listed = url.endswith("?page=1")
        return Mock(status_code=200 if listed else 404, is_redirect=False, content=FILES["listing.html"].encode())

    monkeypatch.setattr(requests.Session, "get", get)
    shutil.rmtree("tfv_rl")
    assert train("tfv_rl", "--until", "decompose") == 0
    assert as_stored("tfv_rl/articles.jsonl", "tfv_rl/records.jsonl")
    assert has_the_stored_steps()


@pytest.fixture
def parts(train):
    pages = [Page(title, title, tuple(enumerate(texts))) for title, texts in PAGES.items()]
    build_corpus(pages, Path("corpus"), source="tiny")
    return save_tiny_parts(".")


def test_an_mrr_fv_run_goes_on_from_its_checkpoint_but_not_with_other_settings(train, parts, trainer, capsys):
    tiny_mrr_fv(parts).save_pretrained("mrr_fv/compressor/model")
    assert train("mrr_fv", "seed=1") == 1
    assert "an earlier release ran the stage compressor with other settings" in capsys.readouterr().err
    assert train("mrr_fv") == 130
    (state,) = Path("mrr_fv").rglob("trainer_state.json")
    assert state.read_text() == FILES["mrr_fv/retriever/checkpoint-1/trainer_state.json"]
    trainer.assert_called_once_with(resume_from_checkpoint=str(state.parent))


@pytest.mark.parametrize("lost", ["mrr_fv/compressor/queries", "cache/teacher"])
def test_mrr_fvs_queries_come_from_its_folder_or_the_teachers_cache(train, parts, trainer, lost):
    # The cache alone remembers the one question of three that got no usable reply.
    failures = {name: text for name, text in FILES.items() if name.startswith("cache/") and "failure" in text}
    for folder in ("mrr_fv/compressor/model", "mrr_fv/retriever", lost):
        shutil.rmtree(folder)
    for name, text in failures.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert train("mrr_fv", "max_failures=0.5") == 130
    assert failures
    stored = list(map(json.loads, FILES["mrr_fv/compressor/queries/0.jsonl"].splitlines()))
    assert [row["result"] for row in read_jsonl(Path("mrr_fv/journals/queries.jsonl"))] == stored


@pytest.fixture
def second(stored_2c79a60, tmp_path, monkeypatch):
    """Works in a copy of what the second release stored."""
    monkeypatch.chdir(shutil.copytree(stored_2c79a60, tmp_path / "second"))


def weights(folder):
    return {path: (path.stat().st_ino, path.read_bytes()) for path in Path("training", folder).rglob("*.safetensors")}


@pytest.mark.parametrize("method", ["verifier", "chain", "mrr_fv", "tfv_rl"])
def test_the_second_releases_finished_runs_are_done_and_refuse_other_settings(second, capsys, caplog, method):
    def files():
        return {path: path.read_bytes() for path in Path("training").rglob("*") if path.is_file()}

    before, trained = files(), weights(method)
    assert "to do" not in fv(capsys, "train", f"{method}.yaml", "--dry-run")
    assert files() == before
    assert "an earlier release" in fv_error(capsys, "train", f"{method}.yaml", "seed=1")
    for _ in range(2):
        assert fv(capsys, "train", f"{method}.yaml").endswith("model\n")
    assert not [message for message in caplog.messages if message.endswith(": starting")]
    assert "seed was 0 and is 1" in fv_error(capsys, "train", f"{method}.yaml", "seed=1")
    assert weights(method) == trained


def test_what_the_second_release_collected_for_a_shipped_recipe_is_done(real_data, tmp_path, capsys):
    write_jsonl(tmp_path / "articles.jsonl", [])
    write_jsonl(tmp_path / "reports/collect.json", [{"format": 1, "fingerprint": "4f0336d99127826634e9ee5837ed266e"}])
    changes = "collect.datasets.fever.max_claims=120", f"output={tmp_path}"
    assert "collect     done" in fv(
        capsys, "train", "tfv_rl/smollm2_fever", *changes, "--until", "collect", "--dry-run"
    )


@pytest.mark.parametrize(("trained", "state"), [(True, "done"), (False, "to do")])
def test_stored_records_with_evaluation_claims_are_filtered_again_unless_trained_on(
    second, data_dir, capsys, trained, state
):
    for folder in () if trained else ("sft_adapter", "variants"):
        shutil.rmtree(Path("training/tfv_rl", folder))
    write_jsonl(data_dir / "fever/paper_dev.jsonl", [fever_claim(0, read_jsonl(Path("articles.jsonl"))[0]["claim"])])
    assert f"filter      {state}" in fv(capsys, "train", "tfv_rl.yaml", "--until", "filter", "--dry-run")


def test_stored_rewards_and_examples_that_nothing_has_learned_from_are_made_again(second, capsys):
    for folder in ("adapter", "model"):
        shutil.rmtree(Path("training/tfv_rl/variants/dpo", folder))
    lines = fv(capsys, "train", "tfv_rl.yaml", "--dry-run")
    assert "sample      done" in lines and "reward      to do" in lines
    for folder in ("sft_adapter", "variants"):
        shutil.rmtree(Path("training/tfv_rl", folder))
    lines = fv(capsys, "train", "tfv_rl.yaml", "--until", "decompose", "--dry-run")
    assert "filter      done" in lines and "decompose   to do" in lines


def test_a_float32_run_is_done_under_a_recipe_that_now_says_auto(second, capsys):
    assert "to do" not in fv(capsys, "train", "tfv_rl.yaml", "dtype=auto", "--dry-run")


@pytest.mark.parametrize(
    ("method", "missing", "started"),
    [
        ("verifier", ["model", "rule.json", "reports/export.json", "reports/fit.json"], ["fit", "export"]),
        ("tfv_rl", ["variants/dpo/model", "variants/dpo/reports/export.json"], ["export"]),
        ("mrr_fv", ["model", "joint", "compressor/model"], ["joint"]),
    ],
)
def test_the_second_releases_unfinished_runs_go_on_and_get_hashes(second, capsys, caplog, method, missing, started):
    for path in (Path("training", method, name) for name in missing):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    trained, model = weights(method), fv(capsys, "train", f"{method}.yaml").splitlines()[-1]
    assert [message for message in caplog.messages if message.endswith(": starting")] == [
        f"{name}: starting" for name in started
    ]
    assert trained.items() < weights(method).items()
    assert find_record(model).data[-1].claims
