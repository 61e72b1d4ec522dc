"""The answers of a model in `transformers`, or behind a server."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import broadcast_object_list, gather_object
from torch.nn.attention import sdpa_kernel

from fv_harness.errors import Failure
from fv_harness.methods.tfv_rl.train.backbone import load_backbone, load_tokenizer
from fv_harness.models.devices import ANY_SHAPE_ATTENTION
from fv_harness.models.endpoint import Endpoint, UnusableReplyError
from fv_harness.models.endpoint_config import EndpointConfig
from fv_harness.training.storage import digest


@dataclass(frozen=True)
class Decoding:
    """`count` answers a prompt. A temperature of 0 is greedy."""

    max_tokens: int
    count: int = 1
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0


@dataclass(frozen=True)
class Generated:
    """One answer, and whether the token limit ended it."""

    text: str
    cut_off: bool = False


def _seed(*values: object) -> int:
    return int(digest(*values)[:7], 16)


class LocalGenerator:
    """Generates in batches, reading each prompt once for all of its answers. Loads on first use."""

    def __init__(self, model: str, dtype: str, adapter: Path | None, decoding: Decoding) -> None:
        self._name, self._dtype, self._adapter, self._decoding = model, dtype, adapter, decoding

    @cached_property
    def _tokenizer(self) -> Any:
        return load_tokenizer(self._name)

    @cached_property
    def _model(self) -> Any:
        model = load_backbone(self._name, self._dtype, self._tokenizer, self._adapter)
        # Merging is faster, but in half precision it rounds a small adapter away.
        if self._adapter and self._dtype == "float32":
            model = model.merge_and_unload()
        return model.to("cuda" if torch.cuda.is_available() else "cpu").eval()

    def __call__(self, prompts: Sequence[str]) -> list[list[Generated] | Failure]:
        """The answers to each prompt."""
        room = self._model.config.max_position_embeddings - self._decoding.max_tokens
        fitting = [prompt for prompt in prompts if len(self._tokenizer(prompt).input_ids) <= room]
        answers = dict(zip(fitting, self._generate(fitting), strict=True)) if fitting else {}
        return [answers.get(prompt) or Failure("too long for the model's window") for prompt in prompts]

    @torch.no_grad()
    @sdpa_kernel(ANY_SHAPE_ATTENTION)
    def _generate(self, prompts: list[str]) -> list[list[Generated]]:
        model, tokenizer, decoding = self._model, self._tokenizer, self._decoding
        inputs = tokenizer(prompts, return_tensors="pt", padding=True, padding_side="left").to(model.device)
        ids, mask = inputs.input_ids, inputs.attention_mask
        positions = (mask.cumsum(dim=1) - 1).clamp(min=0)
        cache = model(
            ids[:, :-1], attention_mask=mask[:, :-1], position_ids=positions[:, :-1], use_cache=True, logits_to_keep=1
        ).past_key_values
        cache.batch_repeat_interleave(decoding.count)
        sampling = {"do_sample": True, "temperature": decoding.temperature, "top_p": decoding.top_p, "top_k": 0}
        torch.manual_seed(_seed(decoding.seed, prompts))
        output = model.generate(
            input_ids=ids.repeat_interleave(decoding.count, dim=0),
            attention_mask=mask.repeat_interleave(decoding.count, dim=0),
            cache=cache,
            use_cache=True,
            max_new_tokens=decoding.max_tokens,
            **(sampling if decoding.temperature else {"do_sample": False}),
        )
        answers = [
            Generated(tokenizer.decode(tokens, skip_special_tokens=True), tokenizer.eos_token_id not in tokens)
            for tokens in output[:, ids.shape[1] :].tolist()
        ]
        return [answers[start : start + decoding.count] for start in range(0, len(answers), decoding.count)]


class SharedGenerator:
    """Gives each process `batch_size` of the prompts. The first calls it, and the others `serve` until it is closed."""

    def __init__(self, generator: LocalGenerator, batch_size: int) -> None:
        self._generator, self._batch_size = generator, batch_size

    def __call__(self, prompts: Sequence[str]) -> list[list[Generated] | Failure]:
        """The answers to each prompt."""
        broadcast_object_list([list(prompts)])
        return self._answer(prompts)

    def serve(self) -> None:
        """Answers this process's share of each call."""
        while prompts := broadcast_object_list([None])[0]:
            self._answer(prompts)

    def close(self) -> None:
        """Not for after an error, when the others may be waiting elsewhere: the launcher then ends them."""
        broadcast_object_list([None])

    def _answer(self, prompts: Sequence[str]) -> list[list[Generated] | Failure]:
        share = prompts[torch.distributed.get_rank() * self._batch_size :][: self._batch_size]
        return list(gather_object(self._generator(share) if share else []))


class ServerGenerator:
    """Sends raw prompts to `/completions`, one request an answer, since not every server takes `n`."""

    def __init__(self, config: EndpointConfig, decoding: Decoding) -> None:
        self._endpoint, self._decoding = Endpoint(config), decoding

    def __call__(self, prompts: Sequence[str]) -> list[list[Generated] | Failure]:
        """The answers to each prompt, or the first failure among them."""
        count = self._decoding.count
        requests = [(prompt, _seed(self._decoding.seed, prompt, n)) for prompt in prompts for n in range(count)]
        replies = self._endpoint.map(lambda request: self._complete(*request), requests)
        results: list[list[Generated] | Failure] = []
        for start in range(0, len(replies), count):
            group = replies[start : start + count]
            failures = [reply for reply in group if isinstance(reply, Failure)]
            results.append(failures[0] if failures else [reply for reply in group if isinstance(reply, Generated)])
        return results

    def _complete(self, prompt: str, seed: int) -> Generated | Failure:
        def send() -> Any:
            return self._endpoint.client.completions.create(
                model=self._endpoint.config.model,
                prompt=prompt,
                max_tokens=self._decoding.max_tokens,
                temperature=self._decoding.temperature,
                top_p=self._decoding.top_p,
                seed=seed,
            )

        def read(response: Any) -> Generated:
            choice = response.choices[0]
            if not isinstance(choice.text, str):
                raise UnusableReplyError("the reply holds no text")
            return Generated(self._endpoint.model_text(choice.text), choice.finish_reason == "length")

        try:
            return self._endpoint.call(send, read)
        except UnusableReplyError as error:
            return Failure(str(error))
