import sys
from dataclasses import dataclass, field
from typing import Any

import pytest

from fv_harness.errors import FvError
from fv_harness.training.recipe import find_recipe, load_config
from tests.support.files import fv, fv_error
from tests.support.processes import ROOT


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


def test_fv_train_lists_the_recipes_which_are_also_at_their_config_paths(capsys):
    listed = dict(line.split(maxsplit=1) for line in fv(capsys, "train").splitlines())
    assert listed["mrr_fv/fever"].startswith("The full-size FEVER run")
    assert "tfv_rl/two_cores" in listed
    for name in listed:
        assert find_recipe(name).samefile(ROOT / "scripts" / "configs" / f"{name}.yaml")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["two_cores"], "one of: chain/hover, mrr_fv/fever, "),
        (["tfv_rl/two_cores", "--until", "sft", "output_dir=x"], "unknown key output_dir"),
        (["tfv_rl/two_cores", "seed"], "names no setting"),
        ([ROOT / "scripts/configs/accelerate/fsdp.yaml"], "is no recipe"),
    ],
)
def test_fv_train_names_a_mistake(capsys, arguments, cause):
    assert cause in fv_error(capsys, "train", *arguments)


def test_without_the_extra_fv_train_says_what_to_install(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "trl", None)
    assert 'pip install ".[train]"' in fv_error(capsys, "train", "tfv_rl/two_cores")
