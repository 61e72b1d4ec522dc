from dataclasses import dataclass, field
from typing import Any

import pytest

from fv_harness.errors import FvError
from fv_harness.training.recipe import load_config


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
