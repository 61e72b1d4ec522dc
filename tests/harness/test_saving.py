"""A verifier's answers stay until its run is saved, and a run is saved whole or not at all."""

import json
import multiprocessing
import os
import re
import resource
import signal
import sys
from itertools import count
from pathlib import Path

import pytest
from lm_eval.__main__ import cli_evaluate
from lm_eval.loggers import EvaluationTracker
from lm_eval.models.openai_completions import LocalChatCompletion

import fv_harness as fv
from fv_harness.cli import main
from fv_harness.errors import FvError
from fv_harness.harness.task import VerificationTask
from fv_harness.runs.answers import Answers
from tests.support.counting import Constant, asked
from tests.support.files import write_jsonl
from tests.support.openai_server import Reply, openai_server
from tests.support.processes import BIN, ROOT, run, two_processes

pytestmark = pytest.mark.usefixtures("counted")
ROWS = [{"id": f"c{n}", "claim": f"Claim {n}.", "evidence": [f"Fact {n}."], "label": n % 2} for n in range(6)]
# What release 0.1 left of `by_function(batch_size=1)` when it failed at its second claim.
LEFT_BY_0_1 = [
    "37859b0bd92ae9b1f963b35150b5c1ded7b5d0db2e28fd1d30526bcb330f9846",
    '{"verdict": "SUPPORTS", "evidence": [["c4", 0]], "reasoning": "", "page_verdicts": [], "probabilities": [], '
    '"cites": true}',
]


@pytest.fixture(autouse=True)
def in_a_folder_with_claims(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_jsonl(tmp_path / "claims.jsonl", ROWS)


def by_function(output="run", resume=False, verdict="SUPPORTS"):
    fv.evaluate(
        Constant(verdict), "fv_custom", fv_claims="claims.jsonl", batch_size=1, output_path=output, resume=resume
    )


def command(output="run", resume=False):
    model_args = f"verifier=tests.support.counting:Constant,fv_claims=claims.jsonl,resume={resume}"
    task = ["--tasks", "fv_custom", "--batch_size", "1", "--log_samples", "--output_path", output]
    return ["--model", "fv", "--model_args", model_args, *task]


def by_command(**options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["lm_eval", *command(**options)])
        cli_evaluate()


def exit_code(work):
    """Does the work in a process of its own, which is forked since importing lm-eval takes seconds."""
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join()
    return process.exitcode


def kill_before(owner, name, when=lambda *_: True, how=signal.SIGKILL):
    original = getattr(owner, name)

    def deadly(*arguments, **options):
        if when(*arguments):
            os.kill(os.getpid(), how)
        return original(*arguments, **options)

    setattr(owner, name, deadly)


def from_call(number):
    calls = count(1)
    return lambda *_: next(calls) >= number


def moves_results(file, _target):
    return file.name.startswith("results_")


def unfinished():
    return list(Path("cache/unfinished").glob("*/*.jsonl"))


@pytest.mark.parametrize("evaluate", [by_function, by_command])
@pytest.mark.parametrize(
    ("arm", "answered", "saved"),
    [
        (lambda: os.environ.update(KILL_AT="Claim 0."), 1, False),
        (lambda: kill_before(VerificationTask, "apply_filters", how=signal.SIGINT), 6, False),
        (lambda: kill_before(EvaluationTracker, "save_results_samples"), 6, False),
        (lambda: kill_before(Path, "replace", moves_results), 6, False),
        (lambda: kill_before(Answers, "finish"), 6, True),
    ],
    ids=["answering", "scoring", "writing", "moving", "tidying"],
)
def test_a_kill_at_any_point_loses_no_answer_and_leaves_a_whole_run_or_none(evaluate, arm, answered, saved):
    assert exit_code(lambda: (arm(), evaluate())) != 0
    assert len(asked()) == answered
    if saved:
        assert len(fv.load_run("run").to_dataframe()) == 6
    else:
        with pytest.raises(FvError, match=r"does not exist|not an lm-eval run"):
            fv.load_run("run")
    evaluate(resume=True)
    assert len(asked()) == 6 - answered
    assert (fv.load_run("run").scores["fv_custom"]["acc"], unfinished()) == (0.5, [])


@pytest.mark.parametrize("evaluate", [by_function, by_command])
def test_a_place_that_cannot_be_written_is_refused_before_any_claim_is_asked(evaluate):
    for output in ("claims.jsonl/run", "claims.jsonl/run.json", "x" * 300):
        with pytest.raises(FvError, match="cannot be saved in"):
            evaluate(output=output)
    assert asked() == []


@pytest.mark.parametrize("evaluate", [by_function, by_command])
def test_a_save_that_fails_is_an_error_and_keeps_the_answers(evaluate):
    def on_a_full_disk():
        def fill(*_):
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

        kill_before(EvaluationTracker, "save_results_samples", fill)
        with pytest.raises(FvError, match=r"not saved in run: .*resume=true"):
            evaluate()
        os._exit(3)

    assert exit_code(on_a_full_disk) == 3
    assert (len(asked()), list(Path("run").iterdir())) == (6, [])
    evaluate(resume=True)
    assert asked() == []


def test_answers_go_by_verifier_and_claim_and_are_reused_only_on_request(monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setenv("FAIL_AT", "Claim 0.")
        with pytest.raises(FvError, match=r"Claim 0.*KeyError: 'x' \(counting.py.*The 1 finished answers are kept"):
            by_function()
    assert asked() == ["Claim 4."]
    by_function(None, resume=True, verdict="REFUTES")
    assert len(asked()) == 6
    assert exit_code(lambda: (kill_before(VerificationTask, "apply_filters"), by_function()))
    assert len(asked()) == 6
    write_jsonl(Path("claims.jsonl"), [ROWS[0] | {"claim": "Mended."}, *ROWS[1:]])
    by_function(resume=True)
    assert asked() == ["Mended."]


@pytest.mark.parametrize("evaluate", [by_function, by_command])
def test_a_refused_claim_is_unanswered_and_fails_the_saved_run_until_it_is_mended(evaluate, capsys, caplog):
    write_jsonl(Path("claims.jsonl"), [ROWS[0], ROWS[1] | {"claim": "It is too long."}, *ROWS[2:]])
    with pytest.raises(FvError, match=r"refused some claims \(1 of fv_custom\)") as failure:
        evaluate()
    run = fv.load_run("run")
    assert [run.scores["fv_custom"][key] for key in ("acc", "unanswered")] == [2 / 6, 1 / 6]
    assert run.to_dataframe().set_index("id").reasoning["c1"] == "Split it." and "refused claim c1" in caplog.text
    assert "the verifier refused 1 of the claims" in run.evaluations[0].caveats()
    if evaluate is by_function:
        assert failure.value.scores == run.scores
    else:
        assert "refused 1 of the claims" in capsys.readouterr().out
    write_jsonl(Path("claims.jsonl"), ROWS)
    asked()
    evaluate(output="mended", resume=True)
    assert (asked(), unfinished()) == (["Claim 1."], [])


def test_a_hosted_verifiers_run_holds_its_tokens_and_no_file_holds_a_credential(monkeypatch):
    monkeypatch.setenv("MY_KEY", secret := "sk-0123456789abcdef")

    def with_arguments(backend, model_args, *more):
        words = command(output=backend)
        monkeypatch.setattr(sys, "argv", ["lm_eval", "--model", backend, "--model_args", model_args, *words[4:], *more])
        cli_evaluate()
        return fv.load_run(backend).evaluations[0]

    with openai_server(answer=lambda _: Reply(f"Your key is {secret}.\nVerdict: SUPPORTS")) as server:
        ours = with_arguments(
            "fv", f"pretrained=m,base_url={server.base_url},api_key_env=MY_KEY,fv_claims=claims.jsonl"
        )
        assert {request["authorization"] for request in server.requests} == {f"Bearer {secret}"}
        server.answer = lambda _: Reply("Verdict: SUPPORTS")
        address = f"{server.base_url.replace('://', f'://me:{secret}@')}/chat/completions?api-key={secret}"
        arguments = f"model=m,base_url={address},api_key={secret},fv_claims=claims.jsonl"
        theirs = with_arguments("local-chat-completions", arguments, "--apply_chat_template")
    assert ours.task.results.config.usage == {"requests": 6, "prompt_tokens": 42, "completion_tokens": 18}
    assert ours.task.printed["acc"] == theirs.task.printed["acc"] == 0.5
    assert [file for file in Path().rglob("*") if file.is_file() and secret.encode() in file.read_bytes()] == []


@pytest.mark.parametrize(
    ("arm", "answered"),
    [
        (lambda: kill_before(LocalChatCompletion, "model_call", from_call(3)), 2),
        (lambda: kill_before(VerificationTask, "apply_filters", how=signal.SIGINT), 6),
        (lambda: kill_before(Path, "replace", moves_results), 6),
    ],
    ids=["answering", "scoring", "moving"],
)
def test_a_language_models_answers_stay_until_its_run_is_saved(arm, answered, monkeypatch):
    def evaluate(model="m", output="run", **options):
        backend = ["--model", "local-chat-completions", "--model_args", f"model={model},base_url={address}"]
        metadata = ["--metadata", json.dumps({"fv_claims": "claims.jsonl", **options}), "--apply_chat_template"]
        monkeypatch.setattr(sys, "argv", ["lm_eval", *backend, *command(output)[4:], *metadata])
        cli_evaluate()

    def by_claim(request):
        return Reply(f"Verdict: {'SUPPORTS' if re.search('Claim [135]', str(request)) else 'REFUTES'}")

    with openai_server(answer=by_claim) as server:
        address = f"{server.base_url}/chat/completions"
        assert exit_code(lambda: (arm(), evaluate())) != 0
        evaluate("another", "other", fv_resume=True)
        assert len(server.requests) == answered + 6
        evaluate(fv_resume=True)
        assert len(server.requests) == 12
    assert (fv.load_run("run").scores["fv_custom"]["acc"], unfinished()) == (1, [])


def test_what_the_last_release_left_unfinished_resumes():
    (file := Path("cache/unfinished/f21f3f2e2314e091-0-v1.jsonl")).parent.mkdir(parents=True)
    file.write_text(f'\n{json.dumps(LEFT_BY_0_1)}\n["half a li')
    by_function(resume=True)
    assert (sorted(asked()), file.exists()) == ([f"Claim {n}." for n in (0, 1, 2, 3, 5)], False)
    assert [each["text"] for (each,) in fv.load_run("run").to_dataframe().evidence] == [f"Fact {n}." for n in range(6)]


# A thread of the process group that is still at work aborts its process now and then. This fails it every time.
NO_THREAD_OUTLIVES_PYTHON = """
import atexit, os, pathlib
import tests.support.startup.sitecustomize
tasks = pathlib.Path("/proc/self/task")
atexit.register(lambda: any("gloo" in name.read_text() for name in tasks.glob("*/comm")) and os._exit(1))
"""


def test_two_processes_keep_their_answers_until_the_first_has_saved():
    assert exit_code(lambda: (kill_before(VerificationTask, "apply_filters"), by_command()))
    write_jsonl(
        Path("claims.jsonl"), [*ROWS, *({"id": n, "claim": f"New {n}.", "evidence": "So.", "label": 1} for n in "ab")]
    )
    asked()
    Path("sitecustomize.py").write_text(NO_THREAD_OUTLIVES_PYTHON)
    run(*two_processes(), BIN / "lm_eval", *command(resume=True), env={"PYTHONPATH": f"{ROOT}:{Path.cwd()}"})
    assert (sorted(asked()), unfinished()) == (["New a.", "New b."], [])
    assert len(fv.load_run("run").to_dataframe()) == 8


@pytest.mark.parametrize(
    "arm",
    [lambda: kill_before(Path, "write_text"), lambda: kill_before(Path, "replace", moves_results)],
    ids=["writing", "moving"],
)
def test_a_killed_fv_score_leaves_nothing_that_blocks_it_or_passes_for_a_run(arm):
    write_jsonl(Path("p.jsonl"), [{"id": row["id"], "prediction": "SUPPORTS"} for row in ROWS])
    score = ["score", "custom", "p.jsonl", "--gold", "claims.jsonl", "--out", "run"]
    assert exit_code(lambda: (arm(), main(score))) == -signal.SIGKILL
    with pytest.raises(FvError, match="not an lm-eval run"):
        fv.load_run("run")
    assert (main(score), main(score)) == (0, 1)
    assert len(fv.load_run("run").to_dataframe()) == 6
