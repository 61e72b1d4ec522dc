import json

import pytest

import fv_harness as fv
from fv_harness.benchmarks import BENCHMARKS
from tests.support.tiny_qwen import save_tiny_qwen


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_qwen(tmp_path_factory.mktemp("qwen"))


@pytest.fixture
def prompts(monkeypatch):
    seen = []
    monkeypatch.setattr("fv_harness.verifiers.by_prompt._answer", lambda *call: seen.extend(call[2]) or ["Verdict: no"])
    return seen


def test_a_prompt_fits_a_small_window_by_the_models_own_tokenizer_or_is_refused(folder, prompts):
    verifier = fv.load_verifier(folder)
    verifier.model.config.max_position_embeddings = 1024
    evidence = [*(f"Zebra number {number} grazes quietly." for number in range(200)), "Owls hunt mice."]
    with pytest.warns(UserWarning, match="cut or left out"):
        verifier.verify("Owls hunt.", evidence)
    assert 500 < len(verifier.tokenizer(prompts[0]).input_ids) <= 1024 - 384
    assert "Owls hunt mice." in prompts[0]
    with pytest.raises(fv.RefusedClaimError, match="alone fill"):
        verifier.verify("Zzzzzz " * 100, evidence)
    verifier.model.config.max_position_embeddings = 512
    with pytest.raises(fv.FvError, match=r"window of 512\. Lower max_new_tokens") as refusal:
        verifier.verify("Owls hunt.", evidence)
    assert not isinstance(refusal.value, fv.RefusedClaimError)


def test_a_corpus_is_searched_by_its_tasks_retriever_unless_another_is_named(folder, prompts):
    verifier, corpus = fv.load_verifier(folder), BENCHMARKS["sample"].corpus().path
    for retriever in (None, "multihop", "bm25"):
        verifier.verify("The river that flows through Vienna ends in a sea.", corpus=corpus, retriever=retriever)
    assert prompts[0] == prompts[1] != prompts[2]


def test_a_model_whose_replacement_was_cut_short_is_found(tmp_path):
    save_tiny_qwen(tmp_path / ".model.new")
    assert fv.load_verifier(tmp_path / "model").identity.sources == {"model": str(tmp_path / "model")}


def test_an_adapter_alone_is_told_to_be_merged(tmp_path):
    (tmp_path / "adapter_config.json").write_text(json.dumps({"peft_type": "LORA"}))
    with pytest.raises(fv.FvError, match=r"is an adapter.*merge_and_unload"):
        fv.load_verifier(tmp_path)
