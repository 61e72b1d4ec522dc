"""A folder in which the docs' examples find tiny models under the real ones' names, and the files that they name."""

import re
import shutil
import sys

import pytest
from lm_eval.tasks import TaskManager
from transformers import AutoTokenizer

import fv_harness as fv
from fv_harness._util.resources import shipped
from fv_harness.cli import main
from tests.released.conftest import unpack
from tests.support.files import write_jsonl
from tests.support.processes import ROOT
from tests.support.scripted import Answers
from tests.support.tiny_encoders import save_untrained
from tests.support.tiny_mrr_fv import save_tiny_parts
from tests.support.tiny_qwen import save_tiny_qwen

STAND_INS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "language_model",
    "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli": "nli",
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli": "nli",
    "cross-encoder/nli-deberta-v3-small": "nli",
    "cross-encoder/nli-deberta-v3-large": "nli",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "reranker",
    "sentence-transformers/all-MiniLM-L6-v2": "dense",
    "facebook/bart-base": "bart",
    "facebook/bart-large": "bart",
}
PAGES = {"Barn owl": "The barn owl is a bird. It hunts mice at night.", "Oak": "The oak is a tree. It bears acorns."}


@pytest.fixture(scope="session")
def furnished(tmp_path_factory, real_data):
    parts, folder = tmp_path_factory.mktemp("parts"), tmp_path_factory.mktemp("furnished")
    save_tiny_parts(parts)
    save_tiny_qwen(parts / "language_model")
    save_untrained(parts / "reranker", ["relevance"])
    # A token a word, so that real claims fit the classifier's window.
    AutoTokenizer.from_pretrained(parts / "reranker", model_max_length=512).save_pretrained(parts / "nli")
    for name, part in STAND_INS.items():
        shutil.copytree(parts / part, folder / name)
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "notes").mkdir()
    for title, text in PAGES.items():
        (folder / "notes" / f"{title}.txt").write_text(text)
    write_jsonl(folder / "documents.jsonl", [{"title": title, "text": text} for title, text in PAGES.items()])
    rows = [f"Town {n} has a {'mill' if n % 2 else 'port'}.,{bool(n % 2)},Town {n} has a mill.\n" for n in range(20)]
    (folder / "labelled.csv").write_text("".join(["claim,label,evidence\n", *rows]))
    (folder / "tiny.yaml").write_text("output_dir: runs/tiny\ndata: {sample: {split: dev, held_out: 2}}")
    (folder / "mine.jinja").write_text("{{ evidence }}\nIs this true? {{ claim }}")
    for name, source in {"predictions": "predictions", "paper_dev": "gold"}.items():
        (folder / f"{name}.jsonl").symlink_to(real_data / "scorers" / "fever" / f"{source}.jsonl")
    return folder


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    # Indexing its own tasks takes lm-eval eight seconds a command.
    original = TaskManager.__init__

    def only_ours(self, *_, metadata=None, **__):
        original(self, include_path=str(shipped("tasks")), include_defaults=False, metadata=metadata)

    monkeypatch.setattr(TaskManager, "__init__", only_ours)
    yield tmp_path
    sys.modules.pop("mine", None)


@pytest.fixture
def provide(workplace, furnished, tmp_path_factory):
    """Makes what an example takes from other pages."""
    shutil.copytree(furnished, workplace, dirs_exist_ok=True, symlinks=True)

    def provide(example):
        if "--corpus corpus" in example and "fv index" not in example:
            main(["index", "documents.jsonl", "--out", "corpus"])
        if "fv report runs/baseline runs/mine" in example and "fv.evaluate" not in example:
            for name, verdict in {"baseline": "REFUTES", "mine": "SUPPORTS"}.items():
                verifier = Answers(lambda *_, verdict=verdict: {"verdict": verdict})
                fv.evaluate(verifier, "fv_sample", name=name, output_path=f"runs/{name}")
        if trained := re.search(r"fv publish (runs/mrr_fv/\S+)", example):
            shutil.copytree(unpack("2c79a60", tmp_path_factory) / "training/mrr_fv/model", trained[1])

    return provide
