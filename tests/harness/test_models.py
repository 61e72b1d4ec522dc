"""Our tasks on lm-eval's own backends: servers, and chat and thinking models."""

import pytest
from lm_eval.models.huggingface import HFLM
from lm_eval.models.openai_completions import LocalChatCompletion, LocalCompletionsAPI

from fv_harness.claims import Verdict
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
    assert not any(request["stop"] for request in server.requests)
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
