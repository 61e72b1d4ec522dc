"""Every card's snippets, as published, against the stand-in for the Hub. Each language shares one process."""

import json
import re
import shlex
import shutil
import sys

import pytest

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.cli import main
from fv_harness.runs.reading import read_runs
from tests.support.hub import running_hub
from tests.support.processes import run

RUN_PYTHON = """
import contextlib, io, json, sys
for snippet in json.loads(sys.argv[1]):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(snippet, {})
    print(json.dumps(printed.getvalue()))
"""
# Describing the machine would take two seconds a command.
RUN_LM_EVAL = """
import json, sys
import torch.utils.collect_env
from lm_eval.__main__ import cli_evaluate
torch.utils.collect_env.get_pretty_env_info = str
for sys.argv in json.loads(sys.argv[1]):
    cli_evaluate()
"""
DATA_SETS = ("fever", "hover", "scifact")
KINDS = {"mrr_fv": "models", "tfv_rl": "models", "fever_score": "spaces"} | dict.fromkeys(DATA_SETS, "datasets")


@pytest.fixture(scope="module")
def published(real_data, models, logged_in_to, tmp_path_factory):
    with running_hub(tmp_path_factory.mktemp("hub")) as hub:
        with logged_in_to(hub):
            for name, kind in KINDS.items():
                assert main(["publish", str(models / name) if kind == "models" else name, f"org/{name}"]) == 0
        hub.add("HuggingFaceTB/SmolLM2-135M-Instruct", models / "base")
        yield hub


def snippets(hub, language):
    cards = {name: (hub.folder(f"org/{name}", kind) / "README.md").read_text() for name, kind in KINDS.items()}
    found = {name: re.findall(rf"```{language}\n(.*?)```", card, re.DOTALL) for name, card in cards.items()}
    assert all(len(blocks) <= 1 for blocks in found.values())
    return {name: blocks[0] for name, blocks in found.items() if blocks}


def test_the_python_snippets_run_without_this_package(published, bare_python, tmp_path):
    code = snippets(published, "python")
    lines = run(bare_python, "-c", RUN_PYTHON, json.dumps(list(code.values())), cwd=tmp_path, env=published.env).stdout
    printed = dict(zip(code, map(json.loads, lines.splitlines()), strict=True))
    assert printed.keys() == KINDS.keys()
    assert re.match(r"(SUPPORTS|REFUTES|NOT ENOUGH INFO) \[.*\n\{'SUPPORTS': 0\.", printed["mrr_fv"])
    assert printed["tfv_rl"].startswith("None []\n")  # The tiny model is random, and gives no verdict.
    assert printed["fever_score"] == "1.0 0.5\n"
    for name in DATA_SETS:
        claim = BENCHMARKS[name].load_split().claims[0]
        evidence = [[ref._asdict() for ref in refs] for refs in claim.evidence]
        assert printed[name] == f"{claim.text} {BENCHMARKS[name].labels[claim.label]} {evidence}\n"


def test_the_commands_run_and_a_published_corpus_replaces_the_download(published, real_data, tmp_path):
    commands = [
        [*shlex.split(command.replace("\\\n", "")), "--limit", "1", "--log_samples", "--output_path", name]
        for name, command in snippets(published, "bash").items()
    ]
    for name in DATA_SETS:
        shutil.copytree(real_data / name, tmp_path / "data" / name, ignore=shutil.ignore_patterns("*.zip", "*.bz2"))
    folders = {"FV_DATA_DIR": str(tmp_path / "data"), "FV_CACHE_DIR": str(tmp_path / "cache")}
    # Any other request, such as for the corpus, would meet the stand-in as its proxy and fail.
    closed = dict.fromkeys(("https_proxy", "HTTPS_PROXY"), published.url)
    run(sys.executable, "-c", RUN_LM_EVAL, json.dumps(commands), cwd=tmp_path, env=published.env | folders | closed)
    ran = {command[-1]: read_runs([tmp_path / command[-1]])[0].evaluations[0] for command in commands}
    assert {name: each.name for name, each in ran.items()} == {
        "mrr_fv": "fv_sample",
        "tfv_rl": "fv_sample",
        "fever": "fever_fv_open_mc",
        "hover": "hover_open_mc",
        "scifact": "scifact_fv_open_mc",
    }
    for name in DATA_SETS:
        assert ran[name].files[-1] == BENCHMARKS[name].corpus_source()
        assert len(ran[name].cases[0].shown) == 10
    assert not (tmp_path / "cache" / "downloads").exists()
