import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from fv_harness.errors import FvError
from fv_harness.methods import shipped_recipes
from fv_harness.training.recipe import load_config
from tests.support.files import fv, fv_error, write_jsonl
from tests.support.processes import ROOT, environment_without, run
from tests.support.tiny_encoders import NLI_LABELS, save_untrained


@dataclass
class Inner:
    rate: float = 1.0


@dataclass
class Outer:
    name: str
    inner: Inner = field(default_factory=Inner)


def test_overrides_reach_nested_sections(tmp_path):
    (tmp_path / "c.yaml").write_text("name: a\n")
    assert load_config(Outer, tmp_path / "c.yaml", ["inner.rate=1e-5"]) == Outer("a", Inner(1e-5))


def test_a_recipe_extends_a_file_beside_it_or_a_shipped_one(tmp_path):
    (tmp_path / "a.yaml").write_text("extends: tfv_rl/qwen3_8b_politifact\nsft: {epochs: 1}")
    (tmp_path / "b.yaml").write_text("extends: a.yaml\nmodel: mine")
    values = load_config(dict[str, Any], tmp_path / "b.yaml", ["sft.batch_size=2"])
    assert (values["model"], values["collect"]) == ("mine", {"datasets": ["fin_fact"]})
    assert values["sft"] == {"epochs": 1, "batch_size": 2, "learning_rate": 1e-5}
    (tmp_path / "a.yaml").write_text("extends: b.yaml")
    with pytest.raises(FvError, match="extends itself"):
        load_config(dict[str, Any], tmp_path / "b.yaml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("name: a\ninner: {rat: 2}", "unknown key inner.rat"), ("inner: {}", "name"), ("name: [", "not valid YAML")],
)
def test_a_bad_config_names_its_fault(tmp_path, text, cause):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(FvError, match=cause):
        load_config(Outer, tmp_path / "c.yaml")


@pytest.mark.parametrize(
    ("text", "value"),
    [("1e-2", 0.01), ("1.5E3", 1500.0), ("-.5", -0.5), ("3", 3), ("'1e-2'", "1e-2"), ("1e-2b", "1e-2b")],
)
def test_a_number_is_read_as_one_where_no_type_asks_for_it(tmp_path, text, value):
    (tmp_path / "c.yaml").write_text(f"written: {text}\n")
    assert load_config(dict[str, Any], tmp_path / "c.yaml", [f"given={text}"]) == {"written": value, "given": value}


def test_fv_train_lists_the_recipes_and_names_accelerates_files(capsys):
    listed = dict(line.split(maxsplit=1) for line in fv(capsys, "train").splitlines())
    assert listed["mrr_fv/fever"].startswith("The full-size FEVER run")
    assert "tfv_rl/two_cores" in listed
    assert list(listed) == list(shipped_recipes())
    assert "distributed_type: FSDP" in Path(fv(capsys, "train", "--accelerate-config", "fsdp").strip()).read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["two_cores"], "one of: chain/hover, mrr_fv/fever, "),
        (["tfv_rl/two_cores", "--until", "sft", "output_dir=x"], "unknown key output_dir"),
        (["tfv_rl/two_cores", "seed"], "names no setting"),
        ([ROOT / "fv_harness/training/accelerate/fsdp.yaml"], "is no recipe"),
    ],
)
def test_fv_train_names_a_mistake(capsys, arguments, cause):
    assert cause in fv_error(capsys, "train", *arguments)


def test_without_the_extra_fv_train_says_what_to_install(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "trl", None)
    assert 'pip install ".[train]"' in fv_error(capsys, "train", "tfv_rl/two_cores")


def test_the_chain_ranker_and_the_verifier_train_without_the_papers_libraries(tmp_path):
    absent = "torch_geometric", "trl", "peft", "openai", "sentence_transformers", "bs4", "protego"
    python = environment_without(tmp_path / "environment", *absent)
    rows = [{"claim": f"Town{n} rose.", "label": bool(n % 2), "evidence": f"Town{n}."} for n in range(10)]
    parts = {"selector": "x", "classifier": NLI_LABELS}
    commands = [
        ["chain/hover", "data={sample: {split: dev, limit: 4}}", "chain={networks: 1, cross_encoder: null}"],
        [
            *("verifier/two_cores", f"claims.file={write_jsonl(tmp_path / 'own.jsonl', rows)}"),
            *(f"{part}={{model: {save_untrained(tmp_path / part, labels)}}}" for part, labels in parts.items()),
        ],
        ["mrr_fv/two_cores"],
    ]
    script = f"from fv_harness.cli import main; print([main(['train', *words]) for words in {commands}])"
    result = run(python, "-c", script, cwd=tmp_path)
    assert result.stdout.splitlines()[-1] == "[0, 0, 1]", result.stderr
    assert "needs torch_geometric" in result.stderr
