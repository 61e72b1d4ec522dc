import json
import os
import shutil

import pytest

from fv_harness.errors import FvError
from fv_harness.models import weights
from fv_harness.models.weights import RERANKER, pinned, weights_id


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model" / "selector").mkdir(parents=True)
    for name in ("config.json", "tokenizer.json", "selector/model.safetensors"):
        (tmp_path / "model" / name).write_text("{}")
    (tmp_path / "model" / "model.safetensors").write_bytes(bytes(2 << 20))
    return tmp_path / "model"


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors", "selector/model.safetensors"])
def test_a_model_trained_again_at_one_path_is_another(folder, name):
    before, file = weights_id(folder), folder / name
    stat = file.stat()
    (folder / "new").write_bytes(b"1" * stat.st_size)
    os.utime(folder / "new", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    (folder / "new").replace(file)
    assert weights_id(folder) != before


def test_a_copy_with_a_card_and_checkpoints_is_the_same_model(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    shutil.copytree(folder, copy / "checkpoint-10")
    for name in ("README.md", "training.json", "training_args.bin"):
        (copy / name).write_text("{}")
    assert weights_id(copy) == weights_id(str(folder))


def test_large_weights_are_hashed_once(folder, monkeypatch):
    first = weights_id(folder)
    monkeypatch.setattr(weights, "sha256", lambda _: pytest.fail("hashed again"))
    assert weights_id(folder) == first


def test_an_adapter_changes_with_its_base(folder, tmp_path):
    (adapter := tmp_path / "adapter").mkdir()
    (adapter / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": str(folder)}))
    before = weights_id(adapter)
    (folder / "config.json").write_text("[]")
    assert weights_id(adapter) != before


def test_a_default_model_is_pinned_unless_a_revision_is_named():
    assert weights_id(RERANKER) == pinned(RERANKER) == "233902d25c440f23af6f7d6e94d2946bac0bee0a"
    assert weights_id(RERANKER, "a" * 40) == "a" * 40


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FvError, match=r"Cannot load the model .*gone"):
        weights_id(tmp_path / "gone")


def test_offline_a_model_that_was_never_downloaded_is_named(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(FvError, match="Cannot load the model no/such-model: the Hub cannot be reached"):
        weights_id("no/such-model")
