import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import fv_harness as fv
from fv_harness.cli import main
from fv_harness.models.endpoint import is_openai
from fv_harness.prompts.prompt import build_prompt
from fv_harness.verifiers.identify import identify
from fv_harness.verifiers.inputs import read_sentences
from tests.support.files import fv_error, write_jsonl
from tests.support.openai_server import OUT_OF_QUOTA, Reply, openai_server
from tests.support.processes import BIN, run

pytestmark = pytest.mark.usefixtures("data_dir")

KEY = "sk-0123456789abcdefghij"
ANSWER = "1. They hunt mice.\nSentences: 2\nVerdict: SUPPORTS"
EVIDENCE = ["Oaks grow.", "Owls hunt mice."]


def answering(*script, delay=0):
    return openai_server(*script, answer=lambda _: Reply(ANSWER, delay=delay))


def hosted(server, name="big", **settings):
    return fv.load_verifier(name, base_url=server.base_url, **{"backoff": 0} | settings)


def table(tmp_path, count):
    rows = [{"claim": f"Owls hunt {number} mice.", "evidence": EVIDENCE} for number in range(count)]
    return write_jsonl(tmp_path / "claims.jsonl", rows)


def command(server, claims, settings="backoff=0"):
    model = ["--model", "big", "--base-url", server.base_url, "--model-args", settings]
    return ["verify", "--claims", str(claims), *model, "--json"]


@pytest.mark.parametrize("chat", [True, False])
def test_it_sends_our_prompt_and_reads_the_reply(chat):
    with answering() as server:
        result = hosted(server, chat=chat).verify("Owls hunt.", EVIDENCE)
    prompt, (request,) = build_prompt("Owls hunt.", read_sentences(EVIDENCE)).text, server.requests
    assert (request["messages"][0]["content"] if chat else request["prompt"]) == prompt
    assert (request["path"], request["temperature"]) == ("/v1" + "/chat" * chat + "/completions", 0)
    assert (result["verdict"], [each["text"] for each in result["evidence"]]) == ("SUPPORTS", EVIDENCE[1:])


def test_a_whole_answer_is_shown_with_its_question_and_more_of_its_evidence():
    evidence = [f"Owl number {number} hunts mice at night." for number in range(150)]
    with answering() as server:
        hosted(server).verify(["Yes."], [evidence], whole_answers=True, questions=["Do owls hunt?"])
    prompt = server.requests[0]["messages"][0]["content"]
    assert "It replies to: Do owls hunt?\nClaim: Yes." in prompt
    assert all(sentence in prompt for sentence in evidence)


@pytest.mark.parametrize(("opening", "verdict"), [("", None), ("Let me see.</think>", "SUPPORTS")])
def test_a_reply_that_is_cut_off_counts_only_if_its_thinking_has_ended(opening, verdict):
    with answering(Reply(opening + ANSWER, finish_reason="length")) as server:
        assert hosted(server).verify("Owls hunt.", EVIDENCE)["verdict"] == verdict


@pytest.mark.parametrize("login", ["me:hunter2", ":hunter2"])
def test_a_password_in_the_address_is_refused(login):
    with answering() as server, pytest.raises(fv.FvError, match="no key or password"):
        fv.load_verifier("big", base_url=server.base_url.replace("//", f"//{login}@"))


def test_requests_are_bounded_retried_and_never_paid_twice():
    claims = [f"Owls hunt {number % 9} mice." for number in range(12)]
    with answering(Reply(status=429), Reply(status=503), delay=0.05) as server:
        first = hosted(server, concurrency=3)
        results = first.verify(claims)
        assert (len(server.requests), server.busiest) == (11, 3)
        second = hosted(server)
        assert second.verify(claims) == second.verify(claims) == results
        assert len(server.requests) == 11
    assert first.usage.items() >= {"requests": 11, "prompt_tokens": 63, "completion_tokens": 27}.items()
    assert second.usage.items() >= {"requests": 0, "reused_replies": 9, "reused_prompt_tokens": 63}.items()


def test_two_verifiers_at_once_pay_once():
    with answering(delay=0.1) as server, ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda verifier: verifier.verify(["A.", "B."]), [hosted(server), hosted(server)]))
    assert len(server.requests) == 2


def test_another_model_setting_or_server_is_asked_anew_and_has_another_identity():
    with answering() as server, answering() as other:
        verifiers = [hosted(server), hosted(server, "small"), hosted(server, temperature=None), hosted(other)]
        verifiers.append(hosted(server, seed=1))
        keys = {identify(each).key for each in verifiers}
        for verifier in verifiers:
            verifier.verify("Owls hunt.")
        assert identify(hosted(server, concurrency=1)).key in keys
        server.models = [{"id": "big", "root": "started/with-other-weights"}]
        hosted(server).verify("Owls hunt.")
        assert len(keys | {identify(hosted(server)).key}) == len(server.requests + other.requests) == 6


def test_only_a_key_that_was_named_is_sent_and_none_is_stored(monkeypatch, tmp_path):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: for-openai\nX-Key: for-openai")
    monkeypatch.setenv("MY_KEY", KEY)
    with answering(Reply(ANSWER), Reply(f"{KEY}\n{ANSWER}")) as server:
        hosted(server).verify("A.")
        fv.evaluate(hosted(server, api_key_env="MY_KEY"), "fv_sample", limit=2, output_path=tmp_path / "run")
    assert "for-openai" not in "".join(server.headers)
    assert [each["authorization"] for each in server.requests] == ["Bearer none", *[f"Bearer {KEY}"] * 2]
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_a_run_under_lm_eval_records_its_tokens_and_not_its_key(tmp_path):
    with answering() as server:
        arguments = f"pretrained=big,base_url={server.base_url},api_key_env=MY_KEY"
        task = ["--tasks", "fv_sample", "--limit", 3, "--log_samples", "--output_path", tmp_path / "run"]
        ended = run(BIN / "lm_eval", "--model", "fv", "--model_args", arguments, *task, env={"MY_KEY": KEY})
    assert [each["authorization"] for each in server.requests] == [f"Bearer {KEY}"] * 3
    usage = json.loads(next(tmp_path.rglob("results_*.json")).read_text())["config"]["usage"]
    assert usage == {"requests": 3, "prompt_tokens": 21, "completion_tokens": 9}
    assert KEY not in ended.stdout + ended.stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_openais_own_server_is_known_by_its_whole_name():
    assert is_openai("https://api.openai.com/v1") and is_openai("https://eu.api.openai.com/v1")
    others = ["http://api.openai.com/v1", "https://api.openai.com.example/v1", "https://example.test/api.openai.com"]
    assert not any(map(is_openai, others))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (f"api_key={KEY}", "no setting api_key. Its settings are: base_url, api_key_env"),
        (f"api_key_env={KEY}", "the name of a variable"),
        (KEY, "Write KEY=VALUE"),
        ("api_key_env=NOT_SET", "NOT_SET holds no key"),
        ("concurrency=0", "concurrency: Input should be greater than 0"),
        ("temperature=hot", "temperature must be a number"),
        ("pretrained=other", "pretrained twice"),
    ],
)
def test_a_wrong_setting_gets_one_line_without_the_key(tmp_path, capsys, settings, cause):
    with answering() as server:
        line = fv_error(capsys, *command(server, table(tmp_path, 1), settings))
    assert cause in line
    assert KEY not in line


@pytest.mark.parametrize(
    "reply", [Reply("This model's maximum context length is 9", status=400), Reply(None, finish_reason="length")]
)
def test_a_claim_that_the_server_cannot_take_is_unanswered_and_is_sent_once(tmp_path, capsys, reply):
    with openai_server(answer=lambda request: reply if "hunt 1 mice" in str(request) else Reply(ANSWER)) as server:
        assert main(command(server, table(tmp_path, 3))) == 1
    verdicts = [json.loads(line)["verdict"] for line in capsys.readouterr().out.splitlines()]
    assert (verdicts, len(server.requests)) == (["SUPPORTS", None, "SUPPORTS"], 3)


@pytest.mark.parametrize(
    "reply", [Reply("No such parameter", status=400), Reply(status=401), Reply(status=500), OUT_OF_QUOTA]
)
def test_a_broken_server_stops_the_command(tmp_path, capsys, reply):
    with openai_server(answer=lambda _: reply) as server:
        assert main(command(server, table(tmp_path, 100), "attempts=1")) == 1
    assert capsys.readouterr().out == ""
    assert len(server.requests) <= 17


def test_a_killed_command_pays_again_only_for_the_request_that_was_under_way_and_imports_no_torch(tmp_path):
    with answering(*[Reply(ANSWER)] * 5, Reply(ANSWER, delay=1)) as server:
        arguments = [BIN / "fv", *command(server, table(tmp_path, 8), "concurrency=1")]
        with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as process:
            while len(server.requests) < 6 and process.poll() is None:
                time.sleep(0.01)
            os.kill(process.pid, signal.SIGKILL)
        again = run(sys.executable, "-X", "importtime", *arguments)
    assert (len(again.stdout.splitlines()), len(server.requests)) == (8, 9)
    modules = {line.rpartition("|")[2].strip() for line in again.stderr.splitlines()}
    assert "openai" in modules
    assert not modules & {"torch", "transformers", "lm_eval"}
