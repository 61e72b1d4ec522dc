"""The teacher behind an OpenAI-compatible endpoint, with its replies cached on disk.

An item costs one request. So a TFV-RL record costs two for each try at its decomposition, and one a judge for each
sample with the right verdict; MRR-FV's compressor costs two for each sentence of a gold chain. It has run against
`transformers serve` and llama.cpp's server, and not against OpenAI's own API or vLLM.
"""

import hashlib
import json
import logging
from collections.abc import Sequence
from typing import Any

from fv_harness._util.files import cache_dir, read_text, write_text
from fv_harness.errors import Failure
from fv_harness.models.endpoint import Endpoint, UnusableReplyError
from fv_harness.models.endpoint_config import EndpointConfig
from fv_harness.models.pretrained import public_name
from fv_harness.training.teachers import questions
from fv_harness.training.teachers.base import Attempt, Compression, Decomposition, Judgement, Review, Teacher, Thinking
from fv_harness.training.teachers.config import TeacherConfig
from fv_harness.training.teachers.questions import R, TeacherQuestion

CACHE_FORMAT = 1

logger = logging.getLogger(__name__)


class RemoteTeacher(Teacher):
    """Asks one question an item, and each question once: a reply is on disk as soon as it arrives.

    A question that got only unusable replies is remembered too, until `attempts`, `max_tokens`
    or `temperature` changes. One that the server failed on is asked again in the next run.
    """

    def __init__(self, config: TeacherConfig, endpoint: EndpointConfig) -> None:
        self._config, self._endpoint = config, Endpoint(endpoint)
        self.usage = self._endpoint.usage
        self._folder = (config.cache or cache_dir() / "teacher").expanduser() / f"v{CACHE_FORMAT}"

    @property
    def name(self) -> str:
        return public_name(self._endpoint.config.model)

    def compress(self, items: Sequence[Compression], count: int, max_words: int) -> list[list[str] | Failure]:
        return self._ask_all([questions.compress(item, count, max_words) for item in items])

    def score_queries(
        self, items: Sequence[Compression], queries: Sequence[Sequence[str]]
    ) -> list[list[float] | Failure]:
        return self._ask_all([questions.score_queries(*pair) for pair in zip(items, queries, strict=True)])

    def decompose(self, items: Sequence[Thinking]) -> list[Decomposition | Failure]:
        return self._ask_all([questions.decompose(item) for item in items])

    def review(self, items: Sequence[Thinking], decompositions: Sequence[Decomposition]) -> list[Review | Failure]:
        return self._ask_all([questions.review(*pair) for pair in zip(items, decompositions, strict=True)])

    def judge(self, items: Sequence[Attempt]) -> list[Judgement | Failure]:
        return self._ask_all([questions.judge(item) for item in items])

    def _ask_all(self, asked: Sequence[TeacherQuestion[R]]) -> list[R | Failure]:
        keys = [self._key(question) for question in asked]
        distinct = dict(zip(keys, asked, strict=True))
        usage, before = self.usage, self.usage.requests
        results = self._endpoint.map(lambda key: self._ask(key, distinct[key]), list(distinct))
        if usage.requests > before:
            logger.info(
                "%s so far: %d requests, %d tokens read, %d written",
                *(self._endpoint.config.model, usage.requests, usage.prompt_tokens, usage.completion_tokens),
            )
        by_key = dict(zip(distinct, results, strict=True))
        return [by_key[key] for key in keys]

    def _key(self, question: TeacherQuestion[R]) -> str:
        return hashlib.sha256(json.dumps([self._endpoint.config.model, question.messages()]).encode()).hexdigest()

    def _ask(self, key: str, question: TeacherQuestion[R]) -> R | Failure:
        path = self._folder / key[:2] / f"{key}.json"
        effort = [self._endpoint.config.attempts, self._config.max_tokens, self._config.temperature]
        kept = json.loads(read_text(path)) if path.exists() else {}
        if "reply" in kept:
            return question.answer(kept["reply"])
        if kept.get("effort") == effort:
            return Failure(kept["failure"])

        def read(response: Any) -> R:
            reply = self._endpoint.model_text(_content(response.choices[0]))
            result = question.answer(reply)
            write_text(path, json.dumps({"reply": reply}))
            return result

        try:
            return self._endpoint.call(lambda: self._send(question), read)
        except UnusableReplyError as error:
            write_text(path, json.dumps({"failure": str(error), "effort": effort}))
            return Failure(str(error))

    def _send(self, question: TeacherQuestion[R]) -> Any:
        schema = {"name": question.schema.__name__, "schema": question.schema.model_json_schema(), "strict": True}
        options: dict[str, Any] = {"response_format": {"type": "json_schema", "json_schema": schema}}
        if self._config.temperature is not None:
            options["temperature"] = self._config.temperature
        return self._endpoint.client.chat.completions.create(
            model=self._endpoint.config.model,
            messages=question.messages(),
            max_completion_tokens=self._config.max_tokens,
            **options,
        )


def _content(choice: Any) -> str:
    if choice.finish_reason == "length":
        raise UnusableReplyError("the reply was cut off at max_tokens")
    if choice.finish_reason == "content_filter" or (choice.message and choice.message.refusal):
        raise UnusableReplyError("the model refused")
    if not choice.message or not isinstance(choice.message.content, str):
        raise UnusableReplyError("the reply is empty")
    return choice.message.content
