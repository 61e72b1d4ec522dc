"""Keeps lm-eval's backends from hiding that a reply stopped inside its thinking, where a verdict is only a draft."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from fv_harness.harness.handover import replaced
from fv_harness.prompts.parsing.replies import drop_thinking

_SEPARATE_THINKING = ("reasoning_content", "reasoning")


def thinking_end(backend: Any) -> str | None:
    """The backend's `think_end_token`, as text."""
    token = getattr(backend, "think_end_token", None)
    return backend.tok_decode([token], skip_special_tokens=False) if isinstance(token, int) else token


@contextmanager
def thinking_shown(backend: Any) -> Iterator[None]:
    """Replies come with their thinking and its end, and a chat server's as thinking if they may be."""
    with ExitStack() as stack:
        end = thinking_end(backend)
        if end:
            if (token := _token_of(backend, end)) is not None:
                stack.enter_context(replaced(backend, "tok_decode", _keeping_token(backend.tok_decode, token, end)))
            stack.enter_context(replaced(backend, "think_end_token", None))
        if parse := getattr(backend, "parse_generations", None):
            stack.enter_context(replaced(backend, "parse_generations", _marking_cuts(parse, end)))
        yield


def _token_of(backend: Any, end: str) -> int | None:
    """Its number, where the backend decodes replies itself."""
    if not (hasattr(backend, "tok_decode") and hasattr(getattr(backend, "tokenizer", None), "get_added_vocab")):
        return None
    given = backend.think_end_token
    return given if isinstance(given, int) else backend.tokenizer.get_added_vocab().get(end)


def _keeping_token(decode: Any, token: int, text: str) -> Any:
    """Decoding would drop it, if it is a special token."""

    def tok_decode(tokens: Any, **options: Any) -> Any:
        if not isinstance(tokens, list) or token not in tokens:
            return decode(tokens, **options)
        last = len(tokens) - 1 - tokens[::-1].index(token)
        return decode(tokens[:last], **options) + text + decode(tokens[last + 1 :], **options)

    return tok_decode


def _marking_cuts(parse: Any, end: str | None) -> Any:
    """A server's chat template may have opened the thinking, so a cut reply counts only once some has ended."""

    def parse_generations(outputs: Any, **options: Any) -> Any:
        for response in outputs if isinstance(outputs, list) else [outputs]:
            for choice in response.get("choices") or () if isinstance(response, dict) else ():
                message = choice.get("message") or {}
                if choice.get("finish_reason") == "length" and isinstance(text := message.get("content"), str):
                    apart = any(message.get(key) not in (None, "", text) for key in _SEPARATE_THINKING)
                    shown = drop_thinking(text)[0] != text or (end and end in text)
                    message["content"] = text if apart or shown else f"<think>{text}"
        return parse(outputs=outputs, **options)

    return parse_generations
