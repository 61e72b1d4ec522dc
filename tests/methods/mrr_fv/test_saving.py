"""Saving and loading: with our package, and as remote code without it."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel

from fv_harness.errors import FvError
from fv_harness.methods.mrr_fv.assembly import load_model
from fv_harness.methods.mrr_fv.indexing import build_trie
from fv_harness.methods.mrr_fv.model.modeling import MrrFvModel
from fv_harness.models import devices
from fv_harness.verifiers.identify import identify
from fv_harness.verifiers.loading import load_verifier
from tests.methods.mrr_fv.test_model import DENSE, RANKED, TEXTS, assert_same, stirred
from tests.support.processes import run

WITHOUT_THE_PACKAGE = """
import json, sys
from transformers import AutoModel

folder, corpus, *claims = sys.argv[1:]
def load(name):
    return AutoModel.from_pretrained(name, trust_remote_code=True)

load(folder).save_pretrained("again")
load("org/added").push_to_hub("org/pushed")
models = [load(name) for name in (folder, "org/added", "again", "org/pushed")]
results = [[model.training_record, model.verify(claims, corpus=corpus)] for model in models]
open("results.json", "w").write(json.dumps(results))
"""


@pytest.fixture(scope="module")
def model(parts):
    model = stirred(parts)
    model.training_record = {"format": 1, "method": "mrr_fv"}
    return model


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    model.save_pretrained(folder)
    return folder


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "copy")


def test_without_our_package_it_loads_by_folder_and_by_hub_id_and_answers_alike(
    model, saved, own_corpus, bare_python, hub, tmp_path
):
    hub.add("org/added", saved)
    run(bare_python, "-c", WITHOUT_THE_PACKAGE, saved, own_corpus.path, *TEXTS, cwd=tmp_path, env=hub.env)
    expected, loaded = model.verify(TEXTS, corpus=own_corpus.path), json.loads((tmp_path / "results.json").read_text())
    assert len(loaded) == 4
    for record, results in loaded:
        assert record == model.training_record
        for ours, theirs in zip(expected, results, strict=True):
            assert_same(ours, theirs, 1e-6)
    assert {path.suffix for path in saved.iterdir()} == {".json", ".py", ".safetensors"}


def test_a_model_with_a_ranker_answers_alike_without_our_package(parts, own_corpus, bare_python, hub, tmp_path):
    model = stirred(parts, **RANKED)
    model.save_pretrained(tmp_path / "model")
    hub.add("org/added", tmp_path / "model")
    run(bare_python, "-c", WITHOUT_THE_PACKAGE, "model", own_corpus.path, TEXTS[0], cwd=tmp_path, env=hub.env)
    for _, [result] in json.loads((tmp_path / "results.json").read_text()):
        assert_same(model.verify(TEXTS[0], corpus=own_corpus.path), result, 1e-6)


@pytest.mark.parametrize(
    "changes",
    [{}, DENSE, RANKED, {"use_compressor": False, "intra_sentence": False, "inter_sentence": False}],
    ids=str,
)
def test_every_weight_and_setting_comes_back(parts, tmp_path, changes):
    model = stirred(parts, **changes)
    model.save_pretrained(tmp_path)
    loaded = load_model(str(tmp_path), dtype="float32")
    assert loaded.settings == model.settings
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), atol=0, rtol=0)
    assert_same(loaded.verify(TEXTS[0], TEXTS), model.verify(TEXTS[0], TEXTS), 1e-6)


def test_a_setting_or_the_dtype_can_be_changed_on_loading(saved):
    loaded = load_model(str(saved), dtype="bfloat16", stop_bias=99, inter_sentence=False)
    assert loaded.precision == "bfloat16"
    assert len(loaded.verify(TEXTS[0], TEXTS)["chain"]) == 1


@pytest.mark.parametrize(("has_bfloat16", "fastest"), [(True, "bfloat16"), (False, "float32")])
def test_our_loader_takes_the_fastest_precision_and_transformers_the_stored_one(
    saved, monkeypatch, has_bfloat16, fastest
):
    monkeypatch.setattr(devices, "has_bfloat16", lambda _: has_bfloat16)
    assert identify(load_verifier(saved, device="cpu")).precision == fastest
    assert MrrFvModel.from_pretrained(saved).precision == "float32"


def test_a_model_that_answered_in_bfloat16_is_saved_whole(saved, tmp_path, caplog):
    loaded = load_model(str(saved), dtype="bfloat16")
    loaded.verify(TEXTS[0], TEXTS)
    loaded.save_pretrained(tmp_path)
    for name in ("model.safetensors", "config.json"):
        assert (tmp_path / name).read_bytes() == (saved / name).read_bytes()
    assert "rounded" not in caplog.text


def test_saving_weights_that_were_rounded_on_loading_says_so(saved, tmp_path, caplog):
    loaded = AutoModel.from_pretrained(saved, trust_remote_code=True, dtype=torch.bfloat16)
    assert loaded.precision == "bfloat16"
    loaded.save_pretrained(tmp_path)
    assert "stored in float32, and are saved rounded to bfloat16" in caplog.text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"beam": 3}, "no setting beam"),
        ({"max_hops": 5}, "made with max_hops=3"),
        ({"beams": "few"}, "beams is 'few'"),
        ({"pretrain_compressor": False}, "made with pretrain_compressor=True"),
    ],
)
def test_a_change_that_cannot_be_made_is_named(saved, changes, message):
    with pytest.raises(FvError, match=message):
        load_model(str(saved), **changes)


def edit_config(folder, change):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))


def drop_a_weight(folder):
    tensors = load_file(folder / "model.safetensors")
    del tensors["reasoner.fusion.weight"]
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def cut(path):
    path.write_bytes(path.read_bytes()[:-100])


DAMAGE = {
    "no setting beam": lambda folder: edit_config(folder, lambda config: config["settings"].update(beam=3)),
    "has format 2": lambda folder: edit_config(folder, lambda config: config.update(format_version=2)),
    "not an MRR-FV model": lambda folder: edit_config(folder, lambda config: config.update(model_type="bart")),
    "no reasoner_tokenizer.json": lambda folder: (folder / "reasoner_tokenizer.json").unlink(),
    "retriever_tokenizer.json is damaged": lambda folder: cut(folder / "retriever_tokenizer.json"),
    "lacks weights such as reasoner.fusion.weight": drop_a_weight,
    "Cannot load .* no file named model.safetensors": lambda folder: (folder / "model.safetensors").unlink(),
    "weights .* are damaged": lambda folder: cut(folder / "model.safetensors"),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_checkpoint_is_named(copy, message):
    DAMAGE[message](copy)
    with pytest.raises(FvError, match=message):
        load_model(str(copy))


def test_a_trie_built_ahead_is_the_one_that_verify_uses(saved, own_corpus):
    folder = build_trie(own_corpus.path, str(saved))
    (folder / "nodes.bin").write_bytes(b"damaged")
    with pytest.raises(FvError, match=f"The trie in {folder} is damaged"):
        load_model(str(saved)).verify(TEXTS[0], corpus=own_corpus.path)


def test_building_a_trie_needs_a_corpus_and_a_generative_retriever(parts, saved, corpus, tmp_path):
    with pytest.raises(FvError, match="There is no corpus"):
        build_trie(tmp_path, str(saved))
    stirred(parts, **DENSE).save_pretrained(tmp_path)
    with pytest.raises(FvError, match="needs no trie"):
        build_trie(corpus.path, str(tmp_path))
