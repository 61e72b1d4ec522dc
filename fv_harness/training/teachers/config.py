"""Which teacher to use."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import NonNegativeFloat, PositiveInt

from fv_harness.models.endpoint_config import EndpointConfig
from fv_harness.models.weights import EMBEDDER
from fv_harness.training.basis import Content


@dataclass(frozen=True)
class TeacherConfig:
    """The local teacher, unless `endpoint` is given.

    Attributes:
        embedder: The local teacher's sentence-transformers model.
        nli: The local teacher's three-way NLI classifier.
        batch_size: The embedder's. The classifier forms its batches by length.
        endpoint: A server that teaches instead. It must accept `response_format` with a JSON schema.
        max_tokens: The longest reply from an endpoint.
        temperature: An endpoint's sampling temperature; `None` leaves it to the server.
        cache: Where an endpoint's replies are kept. The default is `teacher` in `FV_CACHE_DIR`.
    """

    embedder: str = EMBEDDER
    nli: str = "cross-encoder/nli-deberta-v3-small"
    batch_size: PositiveInt = 32
    endpoint: EndpointConfig | None = None
    max_tokens: PositiveInt = 2048
    temperature: NonNegativeFloat | None = None
    cache: Path | None = None

    @property
    def identity(self) -> list[str] | list[Content]:
        """The models that its answers depend on, for keying work that was built on them."""
        return [self.endpoint.model] if self.endpoint else list(map(Content.of_model, (self.embedder, self.nli)))
