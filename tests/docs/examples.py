"""Finds the examples on a page, and runs them as they are written."""

import re
import runpy
import shlex
import sys
from pathlib import Path
from unittest import mock

from lm_eval.__main__ import cli_evaluate

from fv_harness.cli import main

BLOCK = re.compile(r"(?:Save\sthis\sas\s`(?P<file>[^`]+)`:\n\n)?```(?P<kind>\w+)\n(?P<code>.*?)```", re.DOTALL)
_SHELLS = ("sh", "bash", "console")
_RUNNABLE = (*_SHELLS, "python", "yaml")

# Added to a recipe, so that it takes seconds. Its own settings stand otherwise.
_BRIEF_MRR_FV = "arguments.max_steps=1 arguments.bf16=false arguments.use_cpu=true model.query_tokens=8"
_BRIEF = {
    "chain/hover": "data.hover.limit=20 epochs=1 chain.networks=1",
    "verifier/two_cores": "selector.arguments.max_steps=1 classifier.arguments.max_steps=1",
    "mrr_fv/two_cores": f"{_BRIEF_MRR_FV} stop.claims=4 data.fever.limit=6 data.fever.held_out=1 data.hover.limit=6 "
    "data.hover.held_out=1 joint.skip=0 joint.limit=2 reading.frozen_layers=0 joint.frozen_layers=0",
    "mrr_fv/fever": f"{_BRIEF_MRR_FV} data.fever.limit=4 data.fever.held_out=3 stop.claims=12",
    "mrr_fv/hover": f"{_BRIEF_MRR_FV} data.hover.limit=4 data.hover.held_out=3 stop.claims=4",
    "tfv_rl/smollm2_fever": "collect.datasets.fever.max_claims=30 filter.held_out=3 lora.top_layers=1 "
    "warmup.arguments.max_steps=1 sft.arguments.max_steps=1",
}


def first_example(text):
    """The first block that can be run, after the files that the page has had the reader save."""
    files = []
    for block in BLOCK.finditer(text):
        if block["file"]:
            files.append(block[0])
        elif block["kind"] in _RUNNABLE:
            return "\n\n".join([*files, block[0]])
    return None


def commands(block):
    """The words of each command but pip's. In a console block, the lines that are not commands are output."""
    lines = re.findall(r"(?:[^\n'\"\\#]|\\\n|'[^']*'|\"[^\"]*\")+(?:#.*)?", block["code"])
    if block["kind"] == "console":
        lines = [line[2:] for line in lines if line.startswith("$ ")]
    split = (shlex.split(line.replace("\\\n", " "), comments=True) for line in lines)
    return [words for words in split if words and words[0] != "pip"]


def steps(text):
    """What an example does, without its comments and output."""
    return str([commands(each) if each["kind"] in _SHELLS else each["code"] for each in BLOCK.finditer(text)])


def run_example(text):
    """In this process, since a new one would spend its time on imports."""
    names = {}
    for block in BLOCK.finditer(text):
        if block["file"]:
            Path(block["file"]).parent.mkdir(parents=True, exist_ok=True)
            Path(block["file"]).write_text(block["code"])
        elif block["kind"] == "python":
            exec(block["code"], names)
        elif block["kind"] == "yaml":
            Path("recipe.yaml").write_text(f"{Path('tiny.yaml').read_text()}\n{block['code']}")
            run_command(["fv", "train", "recipe.yaml", "--dry-run"])
        else:
            for words in commands(block):
                run_command(words)


def run_command(words):
    if words[:2] == ["accelerate", "launch"]:
        words = words[words.index("-m") + 1 :]
    match words:
        case ["python", script]:
            runpy.run_path(script, run_name="__main__")
        case ["fv" | "fv_harness", "train", recipe, *rest]:
            assert main(["train", recipe, *_BRIEF.get(recipe, "").split(), *rest]) == 0, words
        case ["fv", *rest]:
            assert main(rest) == 0, words
        case ["lm_eval", *rest]:
            # A blind test is submitted, for which it must be whole.
            limit = [] if "--predict_only" in rest else ["--limit", "2"]
            with mock.patch.object(sys, "argv", [*words, *limit]):
                cli_evaluate()
        case _:
            raise AssertionError(f"no way to run {words}")
