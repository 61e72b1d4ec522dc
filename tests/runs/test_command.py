import shlex
import sys

from lm_eval.__main__ import cli_evaluate

from fv_harness.runs.command import command
from fv_harness.runs.reading import load_run
from tests.support.runs import log_run
from tests.support.scripted import evaluate, verifying


def test_the_command_repeats_the_run(tmp_path, monkeypatch):
    options = {"fv_sentences": 3, "fv_retriever": "bm25"}
    evaluate("fv_sample_open", "dummy", options, tmp_path / "first", {}, limit=4, gen_kwargs={"max_gen_toks": 9})
    (first,) = load_run(tmp_path / "first").evaluations
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", shlex.split(command(first)))
    cli_evaluate()
    (again,) = load_run("runs/again").evaluations
    assert (again.task.conditions, again.task.model, again.cases) == (
        first.task.conditions,
        first.task.model,
        first.cases,
    )


def test_the_command_holds_nothing_private_and_is_none_where_it_would_mislead(tmp_path):
    def of(name, script=lambda _: "", **arguments):
        return command(load_run(log_run(tmp_path / name, "fv_sample", script, **arguments)).evaluations[0])

    text = of("a", model_args="pretrained=/home/al/x/y/m,api_key=hunter2,base_url=http://al:hunter2@h,seed=3", limit=1)
    assert "--model_args base_url=...,pretrained=y/m,seed=3 " in text
    assert of("b", samples={"fv_sample": [3]}) is None
    assert of("c", verifying(lambda *_: {"verdict": None}), limit=1) is None
