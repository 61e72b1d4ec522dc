"""Our tasks on lm-eval's own backends: servers, and chat and thinking models."""

import json

import pytest
import torch
from lm_eval.models.anthropic_llms import AnthropicChat
from lm_eval.models.huggingface import HFLM
from lm_eval.models.openai_completions import LocalChatCompletion, LocalCompletionsAPI

from fv_harness.claims import Verdict
from fv_harness.runs.reading import read_runs
from fv_harness.runs.schema import NO_STOP
from tests.support.openai_server import Reply, openai_server
from tests.support.scripted import answer, evaluate, scores
from tests.support.tiny_qwen import save_tiny_qwen

THINKING = f"<think>Verdict: SUPPORTS\n\nOr not.</think>\n{answer(Verdict.REFUTES, 1)}"


@pytest.mark.parametrize(
    ("backend", "path"), [(LocalCompletionsAPI, "completions"), (LocalChatCompletion, "chat/completions")]
)
def test_a_thinking_model_behind_a_server_is_not_stopped_at_a_blank_line(real_data, backend, path):
    with openai_server(answer=lambda _: Reply(THINKING)) as server:
        model = backend(
            base_url=f"{server.base_url}/{path}", model="m", tokenizer_backend=None, tokenized_requests=False
        )
        results = evaluate("fever_fv,hover_4hop", model, limit=6, apply_chat_template=backend is LocalChatCompletion)
    assert len(server.requests) == 12
    assert [request["stop"] for request in server.requests] == [[NO_STOP]] * 12
    for task, samples in results["samples"].items():
        refuted = sum(sample["doc"]["gold"]["label"] == Verdict.REFUTES for sample in samples)
        assert (scores(results, task)["acc"], scores(results, task)["unanswered"]) == (refuted / 6, 0)


def test_a_server_that_sends_no_text_leaves_the_claim_unanswered():
    with openai_server(answer=lambda _: Reply(None)) as server:
        model = LocalChatCompletion(base_url=f"{server.base_url}/chat/completions", model="m")
        assert scores(evaluate("fv_sample", model, limit=2, apply_chat_template=True), "fv_sample")["unanswered"] == 1


@pytest.mark.parametrize("chat", [False, True])
def test_the_three_choices_share_one_forward_pass(tmp_path, chat):
    model = HFLM(str(save_tiny_qwen(tmp_path)), device="cpu")
    passes = []
    model.model.register_forward_hook(lambda *_: passes.append(1))
    results = evaluate("fv_sample_mc", model, limit=4, apply_chat_template=chat)
    context, choice = results["samples"]["fv_sample_mc"][0]["arguments"][0]
    assert (context.endswith("Answer:"), "<|im_start|>assistant" in context, choice) == (True, chat, " A")
    assert (len(passes), scores(results, "fv_sample_mc")["unanswered"]) == (4, 0)


CHUNKS = [
    {"type": "thinking", "thinking": [{"type": "text", "text": "Verdict: SUPPORTS"}]},
    {"type": "text", "text": "Sentences: 1\nVerdict: REFUTES"},
]


@pytest.mark.parametrize("content", [CHUNKS, "1. No \ud83e.\nSentences: 1\nVerdict: REFUTES"])
def test_a_reply_in_chunks_or_with_half_a_character_is_scored_and_logged(content, tmp_path):
    body = json.dumps({"choices": [{"index": 0, "message": {"role": "assistant", "content": content}}]}).encode()
    with openai_server(answer=lambda _: Reply(raw=body)) as server:
        model = LocalChatCompletion(base_url=f"{server.base_url}/chat/completions", model="m")
        evaluate("fv_sample", model, output=tmp_path, limit=3, apply_chat_template=True)
    cases = read_runs([tmp_path])[0].evaluations[0].cases
    assert [(case.prediction.verdict, case.prediction.evidence) for case in cases] == [
        (Verdict.REFUTES, case.shown[:1]) for case in cases
    ]
    assert len(cases) == 3


def test_anthropics_api_gets_a_stop_list_that_it_accepts(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
    body = json.dumps({"content": [{"type": "text", "text": "Verdict: REFUTES"}]}).encode()
    with openai_server(answer=lambda _: Reply(raw=body)) as server:
        model = AnthropicChat(base_url=f"{server.base_url}/messages", model="m")
        assert scores(evaluate("fv_sample", model, limit=1, apply_chat_template=True), "fv_sample")["unanswered"] == 0
    assert [request["stop_sequences"] for request in server.requests] == [[NO_STOP]]


DRAFT = "Sentences: 1\nVerdict: SUPPORTS\nLet me look at sentence"


@pytest.mark.parametrize(
    ("message", "reason", "unanswered"),
    [
        ({"content": DRAFT}, "length", 1),
        ({"content": DRAFT, "reasoning_content": DRAFT}, "length", 1),
        ({"content": DRAFT}, "stop", 0),
        ({"content": DRAFT, "reasoning_content": "Hm."}, "length", 0),
        ({"content": f"Hm.</think>{DRAFT}"}, "length", 0),
    ],
)
@pytest.mark.parametrize("end", [None, "</think>"])
def test_a_reply_that_a_chat_server_cut_off_counts_only_after_its_thinking(message, reason, unanswered, end):
    body = json.dumps({"choices": [{"index": 0, "finish_reason": reason, "message": message}]}).encode()
    with openai_server(answer=lambda _: Reply(raw=body)) as server:
        model = LocalChatCompletion(base_url=f"{server.base_url}/chat/completions", model="m", think_end_token=end)
        results = evaluate("fv_sample", model, limit=1, apply_chat_template=True)
    assert scores(results, "fv_sample")["unanswered"] == unanswered


@pytest.mark.parametrize("by_number", [False, True])
def test_think_end_token_does_not_hide_that_thinking_was_cut_off(tmp_path, by_number):
    model = HFLM(str(save_tiny_qwen(tmp_path)), device="cpu", max_length=4096)
    tokenizer = model.tokenizer
    tokenizer.add_special_tokens({"additional_special_tokens": ["<done>"]})
    tokenizer.chat_template = "{{ messages[-1].content }}<think>"
    model.think_end_token = end = tokenizer.convert_tokens_to_ids("<done>") if by_number else "<done>"
    replies = iter([DRAFT, f"{DRAFT}<done>Verdict: REFUTES"])
    model._model_generate = lambda context, **_: torch.tensor([context[0].tolist() + tokenizer.encode(next(replies))])
    samples = evaluate("fv_sample", model, limit=2, apply_chat_template=True)["samples"]["fv_sample"]
    assert {sample["doc"]["prediction"]["verdict"] for sample in samples} == {None, Verdict.REFUTES}
    assert model.think_end_token == end and not {"generate_until", "loglikelihood", "tok_decode"} & vars(model).keys()
