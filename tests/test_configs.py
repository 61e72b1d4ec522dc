from dataclasses import dataclass, field

import pytest

from fv_harness.configs import load_config
from fv_harness.errors import FvError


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
