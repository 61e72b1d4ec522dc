"""Requests to an OpenAI-compatible server: bounded, retried and counted."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlsplit

import openai
import tenacity

from fv_harness.errors import Failure, FvError
from fv_harness.models.endpoint_config import EndpointConfig

T = TypeVar("T")
R = TypeVar("R")

OPENAI_KEY = "OPENAI_API_KEY"

_LONGEST_WAIT = 120.0
_TRANSIENT_STATUSES = (408, 409, 429)
_SHORTEST_SECRET = 12


class UnusableReplyError(Exception):
    """The model answered, but not with what was asked for."""


class _NoReplyError(Exception):
    """Status 200 came with no model's answer, as with a proxy's page."""


@dataclass
class Usage:
    """What this run has asked of the server."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


def is_openai(base_url: str) -> bool:
    """Whether this is OpenAI's own server, in any region: the only one that may get its credentials unasked."""
    address = urlsplit(base_url)
    return address.scheme == "https" and f".{address.hostname}".endswith(".api.openai.com")


class Endpoint:
    """A client that keeps its budget, and keeps its key out of every message."""

    def __init__(self, config: EndpointConfig) -> None:
        self.config = config
        self.usage = Usage()
        self._lock = threading.Lock()
        self._key = os.environ.get(config.api_key_env, "").strip() if config.api_key_env else ""
        if config.api_key_env and not (self._key and self._key.isascii() and self._key.isprintable()):
            raise FvError(f"The variable {config.api_key_env} holds no key. Set it, or change api_key_env.")
        # The client's own retries are off, as they would pass the budget by.
        self.client = openai.OpenAI(
            base_url=config.base_url,
            api_key=self._key or "none",
            timeout=config.timeout,
            max_retries=0,
            default_headers=self._headers(),
        )

    def _headers(self) -> dict[str, Any]:
        """Withholds from other servers what the client reads from OpenAI's variables, unless they get its key too."""
        if is_openai(self.config.base_url) or self.config.api_key_env == OPENAI_KEY:
            return {}
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        names = {"OpenAI-Organization", "OpenAI-Project", *custom}
        withheld = {name: openai.Omit() for name in names if name.lower() != "authorization"}
        return withheld | {"Authorization": f"Bearer {self._key or 'none'}"}

    def map(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Runs `work` on `concurrency` items at a time. An error stops those that have not begun."""
        with ThreadPoolExecutor(self.config.concurrency) as pool:
            return list(pool.map(work, items))

    def call(self, send: Callable[[], Any], read: Callable[[Any], R]) -> R | Failure:
        """Sends a request until `read` accepts its response, `attempts` times at most.

        Returns:
            What `read` made of it, or a `Failure` if the server kept failing on this request.

        Raises:
            UnusableReplyError: The last attempt was answered, but `read` raised this.
            FvError: No other request could succeed either.
        """
        retrying = tenacity.Retrying(
            stop=tenacity.stop_after_attempt(self.config.attempts),
            retry=tenacity.retry_if_exception(_is_transient),
            wait=self._wait,
            reraise=True,
        )
        try:
            return retrying(lambda: read(self._send(send)))
        except _NoReplyError:
            return Failure("the response is not a completion")
        except openai.APITimeoutError:
            return Failure(f"no reply within {self.config.timeout:g} seconds")
        except openai.APIConnectionError:
            raise FvError(
                f"Cannot reach {self.config.base_url}. Start the server or correct base_url; finished work is kept."
            ) from None
        except openai.APIStatusError as error:
            said = " ".join(self._hide_key(error.response.text).split())[:200]
            if _is_out_of_quota(error):
                raise FvError(
                    f"The account at {self.config.base_url} is out of quota ({said}). "
                    "Add credit and run again; finished work is kept."
                ) from None
            if error.status_code in (401, 403, 404):
                raise FvError(
                    f"{self.config.base_url} answered {error.status_code} ({said}). "
                    "Check base_url, model and the key that api_key_env names."
                ) from None
            return Failure(f"HTTP {error.status_code}: {said}")

    def model_text(self, text: str) -> str:
        """A model's text, safe to store. A local server's stand-in key, such as "test", is also a word, and stays."""
        return self._hide_key(text) if len(self._key) >= _SHORTEST_SECRET else text

    def _hide_key(self, text: str) -> str:
        """Servers quote a key that they refuse."""
        return text.replace(self._key, "[key]") if self._key else text

    def _send(self, send: Callable[[], Any]) -> Any:
        with self._lock:
            if self.config.max_requests is not None and self.usage.requests >= self.config.max_requests:
                raise FvError(
                    f"The budget of {self.config.max_requests:,} requests is spent. "
                    "Raise max_requests or run again; finished work is kept."
                )
            self.usage.requests += 1
        try:
            response = send()
        except ValueError:
            raise _NoReplyError from None
        # The client hands on whatever came with status 200.
        if not isinstance(response, openai.BaseModel) or not response.to_dict(warnings=False).get("choices"):
            raise _NoReplyError
        counts: Any = response.to_dict(warnings=False).get("usage") or {}
        with self._lock:
            self.usage.prompt_tokens += counts.get("prompt_tokens") or 0
            self.usage.completion_tokens += counts.get("completion_tokens") or 0
        return response

    def _wait(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        if isinstance(error, UnusableReplyError):
            return 0.0
        asked = error.response.headers.get("retry-after", "") if isinstance(error, openai.APIStatusError) else ""
        seconds = float(asked) if asked.isdecimal() else self.config.backoff * 2.0 ** (state.attempt_number - 1)
        return min(seconds, _LONGEST_WAIT)


def _is_out_of_quota(error: openai.APIStatusError) -> bool:
    """OpenAI sends this with the status of a rate limit, but no wait cures it."""
    return error.status_code == 402 or "insufficient_quota" in (error.code, error.type)


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, openai.APIStatusError):
        return (error.status_code in _TRANSIENT_STATUSES or error.status_code >= 500) and not _is_out_of_quota(error)
    return isinstance(error, UnusableReplyError | _NoReplyError | openai.APIConnectionError)
