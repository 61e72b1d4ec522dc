"""A model behind an OpenAI-compatible server as a verifier. Nothing here imports torch."""

import hashlib
import json
import logging
import os
import re
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import openai
from filelock import FileLock
from pydantic import BaseModel, JsonValue, TypeAdapter, ValidationError

from fv_harness._util.files import cache_dir, write_text
from fv_harness.claims import Verdict, encodable
from fv_harness.errors import Failure, FvError, RefusedClaimError
from fv_harness.models.endpoint import OPENAI_KEY, Endpoint, is_openai
from fv_harness.models.endpoint_config import EndpointConfig
from fv_harness.models.identity import Identity
from fv_harness.models.pretrained import public_name
from fv_harness.models.weights import weights_id
from fv_harness.prompts.parsing.replies import drop_thinking
from fv_harness.prompts.prompt import ANSWER_TOKENS, PROMPT_VERSION
from fv_harness.verifiers.corpus_evidence import with_evidence
from fv_harness.verifiers.inputs import Result
from fv_harness.verifiers.prompting import check_counts, prompt_budget, prompt_writers, read_reply, warn_of_cuts

logger = logging.getLogger(__name__)

_FORMAT = 1
_CLAIMS_A_CONNECTION = 4
_LISTING_SECONDS = 10
# What a server says of one request that it will not take. Any other failure would befall the next claim too.
_REFUSAL = re.compile(
    r"HTTP 413|HTTP 4(00|22):.*(context.(length|size|window)|too (long|large)|content.?(filter|policy|manage))", re.I
)


class _Reply(BaseModel):
    """As it is kept on disk."""

    text: str
    cut_off: bool
    prompt_tokens: int
    completion_tokens: int


class HostedVerifier:
    """Sends our prompt, and reads the reply. Each reply is on disk as soon as it arrives, and is never paid for again.

    Args:
        model: The server's name for it. Where a name such as `gpt-4o` can move to other weights, give the dated one, or
            a new `cache`.
        api_key_env: The variable that holds the key. Only OpenAI's own server gets `OPENAI_API_KEY` unasked.
        chat: Whether the prompt is a user's message. A base model or TFV-RL takes it bare, at `/completions`.
        temperature: `None` leaves it to the server, as reasoning models demand.
        seed: For sampling. Runs with one seed share their replies, so give each repeat its own.
        max_new_tokens: The longest reply, thinking included. A model that thinks needs thousands. A reply that is cut
            off is unanswered, unless it shows that its thinking had ended.
        budget: The prompt's size in tokens. The default is that of the tasks.
        cache: Where replies are kept, in place of the cache's folder `replies`.
        concurrency, attempts, backoff, timeout, max_requests: As in `EndpointConfig`.
    """

    searches_corpus = False
    needs_evidence = False

    def __init__(
        self,
        model: str,
        *,
        base_url: str,
        api_key_env: str | None = None,
        chat: bool = True,
        temperature: float | None = 0.0,
        seed: int | None = None,
        max_new_tokens: int = ANSWER_TOKENS,
        budget: int | None = None,
        cache: str | os.PathLike[str] | None = None,
        concurrency: int = EndpointConfig.concurrency,
        attempts: int = EndpointConfig.attempts,
        backoff: float = EndpointConfig.backoff,
        timeout: float = EndpointConfig.timeout,
        max_requests: int | None = None,
    ) -> None:
        check_counts(max_new_tokens=max_new_tokens)
        if (
            not isinstance(temperature, int | float | None)
            or not isinstance(seed, int | None)
            or type(chat) is not bool
        ):
            raise FvError("temperature must be a number, seed a whole number, and chat true or false.")
        # lm-eval's own backends take the whole address.
        address = str(base_url).strip().rstrip("/").removesuffix("/chat/completions")
        if address.endswith("/completions"):
            address, chat = address.removesuffix("/completions"), False
        config = _checked_config(
            base_url=address,
            model=model,
            api_key_env=api_key_env or (OPENAI_KEY if is_openai(address) else None),
            concurrency=concurrency,
            attempts=attempts,
            backoff=backoff,
            timeout=timeout,
            max_requests=max_requests,
        )
        self.chat, self.temperature, self.max_new_tokens, self.budget = chat, temperature, max_new_tokens, budget
        self.seed = seed
        self.least_batch_size = _CLAIMS_A_CONNECTION * config.concurrency
        self._endpoint = Endpoint(config)
        self._folder = Path(cache or cache_dir() / "replies").expanduser().absolute() / f"v{_FORMAT}"
        self._lock, self._reused = threading.Lock(), Counter[str]()
        self._counted: set[str] = set()
        self._refused: dict[str, RefusedClaimError] = {}
        self._warned = False

    @property
    def identity(self) -> Identity:
        """A server does not say which weights it runs, so its address counts."""
        config = self._endpoint.config
        name, address = public_name(config.model), urlsplit(config.base_url)
        local = Path(config.model).is_dir()
        return Identity(
            kind=f"hosted model, prompt {PROMPT_VERSION}",
            weights={"model": str(self._served["weights"])} if local else {},
            settings={
                "model": name,
                "server": address.netloc,
                "served": _hash([config.base_url, config.model, self._served])[:16],
                "chat": self.chat,
                "temperature": None if self.temperature is None else float(self.temperature),
                "seed": self.seed,
                "max_new_tokens": self.max_new_tokens,
                "budget": self.budget,
            },
            label=f"{name}, hosted at {address.hostname}",
            sources={"model": config.model} if local else {},
        )

    @property
    def usage(self) -> dict[str, int]:
        """The requests and tokens so far, and those that kept replies spared."""
        spared = ("reused_replies", "reused_prompt_tokens", "reused_completion_tokens")
        return asdict(self._endpoint.usage) | {name: self._reused[name] for name in spared}

    @cached_property
    def _served(self) -> dict[str, JsonValue]:
        """What can be known of the model behind the name, since a local server may be started with another."""
        config, listed = self._endpoint.config, list[dict[str, Any]]()
        if not is_openai(config.base_url):
            with suppress(openai.OpenAIError, ValueError, TypeError, KeyError):
                # A listing that is missed would make it another model, whose replies are all paid for again.
                client = self._endpoint.client.with_options(max_retries=2, timeout=_LISTING_SECONDS)
                listing = client.models.with_raw_response.list()
                listed = [dict(each) for each in json.loads(listing.text)["data"]]
        # llama.cpp answers to any name with the one model that it has.
        entry = next((each for each in listed if each.get("id") == config.model), listed[0] if len(listed) == 1 else {})
        facts = {name: entry[name] for name in ("id", "root", "meta") if entry.get(name) not in (None, config.model)}
        folders = [str(name) for name in (config.model, entry.get("root")) if name and Path(str(name)).is_dir()]
        return facts | ({"weights": weights_id(folders[0])} if folders else {})

    def verify(
        self,
        claims: str | Sequence[str],
        evidence: Sequence[Any] | None = None,
        *,
        corpus: str | os.PathLike[str] | None = None,
        retriever: str | None = None,
        labels: Mapping[Verdict, str] | None = None,
        speakers: Sequence[str | None] | None = None,
        whole_answers: bool = False,
        questions: Sequence[str | None] | None = None,
    ) -> Result | list[Result]:
        """As a local language model's `verify`."""
        given = with_evidence(claims, evidence, corpus, retriever)
        labels, config = labels or given.labels, self._endpoint.config
        writers = prompt_writers(given, labels, speakers, whole_answers, questions)
        budget = prompt_budget(self.budget, whole_answers)
        prompts = [write(budget=budget) for write in writers]
        warn_of_cuts(prompts, budget)
        requests = [self._request(prompt.text) for prompt in prompts]
        keys = [_hash([config.base_url, self._served, request]) for request in requests]
        distinct = dict(zip(keys, requests, strict=True))
        arrived = self._endpoint.map(lambda key: self._reply(key, distinct[key]), list(distinct))
        replies, results = dict(zip(distinct, arrived, strict=True)), []
        for claim, prompt, key in zip(given.claims, prompts, keys, strict=True):
            if isinstance(reply := replies[key], RefusedClaimError):
                raise reply
            results.append(read_reply(claim, prompt, reply.text, labels))
            if reply.cut_off and not results[-1]["verdict"] and not self._warned:
                self._warned = True
                logger.warning(
                    "A reply was cut off before its verdict, so its claim is unanswered. Raise max_new_tokens from %d.",
                    self.max_new_tokens,
                )
        return results[0] if given.single else results

    def _request(self, prompt: str) -> dict[str, Any]:
        config = self._endpoint.config
        request: dict[str, Any] = {"model": config.model}
        request |= {"messages": [{"role": "user", "content": prompt}]} if self.chat else {"prompt": prompt}
        # OpenAI's newer models refuse the older name, and it is the only one that some other servers know.
        newer = is_openai(config.base_url) or str(urlsplit(config.base_url).hostname).endswith(".azure.com")
        request["max_completion_tokens" if self.chat and newer else "max_tokens"] = self.max_new_tokens
        request |= {} if self.seed is None else {"seed": self.seed}
        return request | ({} if self.temperature is None else {"temperature": float(self.temperature)})

    def _reply(self, key: str, request: dict[str, Any]) -> _Reply | RefusedClaimError:
        path = self._folder / key[:2] / f"{key}.json"
        if key in self._refused:
            return self._refused[key]
        if reply := self._kept(key, path):
            return reply
        path.parent.mkdir(parents=True, exist_ok=True)
        # Another process may be waiting for the same reply.
        with FileLock(lock := path.with_suffix(".lock")):
            outcome = self._kept(key, path) or self._send(request)
            if isinstance(outcome, _Reply):
                write_text(path, outcome.model_dump_json())
                self._counted.add(key)
                lock.unlink(missing_ok=True)
                return outcome
        problem = f"{self._endpoint.config.base_url} gave no reply ({outcome.reason})."
        if not _REFUSAL.match(outcome.reason):
            raise FvError(f"{problem} Check the server and the model's settings; the replies so far are kept.")
        return self._refused.setdefault(key, RefusedClaimError(f"{problem} If it is too long, lower budget."))

    def _kept(self, key: str, path: Path) -> _Reply | None:
        try:
            reply = _Reply.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        with self._lock:
            if key not in self._counted:
                self._counted.add(key)
                self._reused.update(
                    reused_replies=1,
                    reused_prompt_tokens=reply.prompt_tokens,
                    reused_completion_tokens=reply.completion_tokens,
                )
        return reply

    def _send(self, request: dict[str, Any]) -> _Reply | Failure:
        client = self._endpoint.client
        create: Any = client.chat.completions.create if self.chat else client.completions.create
        return self._endpoint.call(lambda: create(**request), self._read)

    def _read(self, response: Any) -> _Reply:
        """A refusal or an empty reply was paid for too, so it is kept, and gives no verdict."""
        fields = response.to_dict(warnings=False)
        choice, counts = fields["choices"][0], fields.get("usage") or {}
        message, cut_off = choice.get("message") or {}, choice.get("finish_reason") == "length"
        text = message.get("content") if self.chat else choice.get("text")
        text = text if isinstance(text, str) and choice.get("finish_reason") != "content_filter" else ""
        # The server's template may have opened the thinking. If nothing shows its end, a verdict is only a draft.
        thought = message.get("reasoning_content") or message.get("reasoning")
        if self.chat and cut_off and drop_thinking(text)[0] == text and (not thought or thought == text):
            text = f"<think>{text}"
        return _Reply(
            text=encodable(self._endpoint.model_text(text)),
            cut_off=cut_off,
            prompt_tokens=counts.get("prompt_tokens") or 0,
            completion_tokens=counts.get("completion_tokens") or 0,
        )


def _checked_config(**fields: Any) -> EndpointConfig:
    """No value is quoted: a key may have been pasted into it."""
    try:
        return TypeAdapter(EndpointConfig).validate_python(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem.get("ctx", {}).get("error") or f"{problem['loc'][0]}: {problem['msg']}."
        raise FvError(str(cause)) from None


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
