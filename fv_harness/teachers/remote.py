"""The teacher behind an OpenAI-compatible endpoint."""

from collections.abc import Sequence

from fv_harness.pretrained import public_name
from fv_harness.teachers import questions
from fv_harness.teachers.base import (
    Attempt,
    Compression,
    Decomposition,
    Failure,
    Judgement,
    Review,
    Teacher,
    Thinking,
)
from fv_harness.teachers.chat import Chat
from fv_harness.teachers.config import EndpointConfig, TeacherConfig
from fv_harness.teachers.endpoint import Endpoint


class RemoteTeacher(Teacher):
    """One request an item. `usage` counts this run's requests and tokens."""

    def __init__(self, config: TeacherConfig, endpoint: EndpointConfig) -> None:
        server = Endpoint(endpoint)
        self.usage = server.usage
        self._model = endpoint.model
        self._chat = Chat(config, server)

    @property
    def name(self) -> str:
        return public_name(self._model)

    def compress(self, items: Sequence[Compression], count: int, max_words: int) -> list[list[str] | Failure]:
        return self._chat.ask([questions.compress(item, count, max_words) for item in items])

    def score_queries(
        self, items: Sequence[Compression], queries: Sequence[Sequence[str]]
    ) -> list[list[float] | Failure]:
        return self._chat.ask([questions.score_queries(*pair) for pair in zip(items, queries, strict=True)])

    def decompose(self, items: Sequence[Thinking]) -> list[Decomposition | Failure]:
        return self._chat.ask([questions.decompose(item) for item in items])

    def review(self, items: Sequence[Thinking], decompositions: Sequence[Decomposition]) -> list[Review | Failure]:
        return self._chat.ask([questions.review(*pair) for pair in zip(items, decompositions, strict=True)])

    def judge(self, items: Sequence[Attempt]) -> list[Judgement | Failure]:
        return self._chat.ask([questions.judge(item) for item in items])
