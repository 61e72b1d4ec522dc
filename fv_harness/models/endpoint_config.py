"""Where a hosted model is, and how it is asked. Recipes read this without importing the client."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from fv_harness.errors import FvError


@dataclass(frozen=True)
class EndpointConfig:
    """A model behind an OpenAI-compatible server.

    Attributes:
        base_url: Such as `http://localhost:8000/v1`. There is no default, so nothing is called unasked.
        model: The server's name for it.
        api_key_env: The name of the environment variable that holds the key. Without it no key is sent.
        concurrency: Requests at a time.
        attempts: How often one request is tried.
        backoff: Seconds before the second attempt. The wait doubles, or follows `Retry-After`, up to 120.
        timeout: Seconds to wait for one reply.
        max_requests: Stops after so many, which in training is for each stage and process. Every attempt counts, and
            cached answers do not.
    """

    base_url: str
    model: str
    api_key_env: str | None = None
    concurrency: PositiveInt = 4
    attempts: PositiveInt = 4
    backoff: NonNegativeFloat = 2.0
    timeout: PositiveFloat = 120.0
    max_requests: NonNegativeInt | None = None

    def __post_init__(self) -> None:
        # Neither value is quoted: a key may have been pasted into it.
        address = urlsplit(self.base_url)
        if address.scheme not in ("http", "https") or not address.hostname or "@" in address.netloc or address.query:
            raise FvError("base_url must look like http://localhost:8000/v1, with no key or password in it.")
        if self.api_key_env is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.api_key_env):
            raise FvError("api_key_env takes the name of a variable, such as OPENAI_API_KEY, and not the key.")
