import json

import pytest

from tests.support.files import fever_claim, fv, fv_error, write_jsonl
from tests.support.processes import BIN, run
from tests.support.tiny_mrr_fv import save_tiny_mrr_fv
from tests.support.tiny_qwen import save_tiny_qwen

DOCUMENTS = [{"title": "Owl", "text": "Owls hunt mice. They nest in barns."}, {"title": "Oak", "text": "Oaks grow."}]


def test_help_and_scoring_import_no_torch(tmp_path):
    gold = write_jsonl(tmp_path / "gold.jsonl", [fever_claim(1, "Owls hunt.")])
    rows = [{"id": 1, "predicted_label": "not enough info", "predicted_evidence": []}]
    score = ["score", "fever", write_jsonl(tmp_path / "mine.jsonl", rows), "--gold", gold, "--out", tmp_path / "run"]
    for command in (["--help"], score):
        imports = run(BIN / "python", "-X", "importtime", BIN / "fv", *command).stderr
        modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
        assert "fv_harness.cli" in modules
        assert not modules & {"torch", "transformers", "lm_eval"}


@pytest.fixture(scope="module")
def mrr_fv(tmp_path_factory):
    return save_tiny_mrr_fv(tmp_path_factory.mktemp("mrr_fv") / "model")


def test_mrr_fv_verifies_a_claim_in_the_users_documents(tmp_path, capsys, mrr_fv):
    documents, corpus = write_jsonl(tmp_path / "documents.jsonl", DOCUMENTS), tmp_path / "corpus"
    assert "Trie: " in fv(capsys, "index", documents, "--out", corpus, "--model", mrr_fv)
    result = json.loads(fv(capsys, "verify", "Owls hunt.", "--model", mrr_fv, "--corpus", corpus, "--json"))
    assert result["evidence"][0]["text"] in {"Owls hunt mice.", "They nest in barns.", "Oaks grow."}
    text = fv(capsys, "verify", "Owls hunt.", "--model", mrr_fv, "--corpus", corpus)
    assert text.startswith(f"Verdict: {result['verdict']}\n")
    assert result["evidence"][0]["text"] in text
    assert "Reasoning:" in text


def test_a_language_model_is_shown_what_the_corpus_holds(tmp_path, capsys, monkeypatch):
    prompts = []

    def reply(_model, _tokenizer, batch, _tokens):
        prompts.extend(batch)
        return ["1. They do.\nSentences: 1\nVerdict: SUPPORTS"]

    monkeypatch.setattr("fv_harness.verifiers.by_prompt._answer", reply)
    fv(capsys, "index", write_jsonl(tmp_path / "documents.jsonl", DOCUMENTS), "--out", tmp_path / "corpus")
    text = fv(
        capsys, "verify", "Owls hunt.", "--model", save_tiny_qwen(tmp_path / "m"), "--corpus", tmp_path / "corpus"
    )
    assert text.startswith("Verdict: SUPPORTS\nEvidence:\n  [Owl, 0] Owls hunt mice.\nReasoning:\n  1. They do.")
    assert "[1] Owl: Owls hunt mice." in prompts[0]


def test_verify_names_what_is_missing(tmp_path, capsys, mrr_fv):
    assert "empty" in fv_error(capsys, "verify", " ", "--model", mrr_fv)
    assert "no corpus in" in fv_error(capsys, "verify", "Owls hunt.", "--model", mrr_fv, "--corpus", tmp_path)
    assert str(tmp_path) in fv_error(capsys, "verify", "Owls hunt.", "--model", tmp_path)
