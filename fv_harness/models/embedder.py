"""Sentence embeddings, from a model that loads on first use."""

import hashlib
import json
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fv_harness.errors import FvError
from fv_harness.models.pretrained import loading
from fv_harness.models.weights import weights_id

if TYPE_CHECKING:
    import torch

Vectors = NDArray[np.float32]

_LONGEST_PASSAGE = 512
# E5's models need these prompts, and their files do not say so.
_E5 = re.compile(r"\be5-(?:small|base|large)(?!-instruct)", re.IGNORECASE)
_E5_PROMPTS = {"query": "query: ", "document": "passage: "}


class SearchInputs(NamedTuple):
    """How a model wants to be asked in a search: what leads a query and a passage, and a passage's most tokens."""

    query: str
    passage: str
    window: int


class Embedder:
    """A sentence-transformers model. Its vectors have length 1, so that a dot product is a cosine.

    Args:
        dtype: `auto` is the precision in which the device is fastest.
    """

    def __init__(self, model: str, batch_size: int | None = None, *, dtype: "str | torch.dtype" = "float32") -> None:
        self.name = str(folder) if (folder := Path(model).expanduser()).is_dir() else model
        self._batch_size, self._dtype = batch_size, dtype

    @cached_property
    def weights(self) -> str:
        """Its `weights_id`."""
        return weights_id(self._full_name)

    @property
    def precision(self) -> str:
        """The name of the type that it computes in."""
        return str(self._model.dtype).removeprefix("torch.")

    @cached_property
    def search_inputs(self) -> SearchInputs:
        """By the model's own prompts, or else E5's if it has such a name."""
        own = {role: prompt for role, prompt in self._model.prompts.items() if prompt}
        own = own or (_E5_PROMPTS if _E5.search(Path(self.name).name) else {})
        window = min(self._model.max_seq_length, _LONGEST_PASSAGE)
        return SearchInputs(own.get("query", ""), own.get("document") or own.get("passage", ""), window)

    def count(self, texts: Sequence[str]) -> list[int]:
        """Each text's tokens."""
        return list(map(len, self._model.tokenizer(list(texts), verbose=False).input_ids))

    def encode(self, texts: Sequence[str], prompt: str | None = None) -> Vectors:
        """[texts, width]. Without a prompt, the model's default one leads each text."""
        from torch.nn.functional import normalize

        size = self._batch_size or (8 if self._model.device.type == "cpu" else 128)
        vectors = self._model.encode(
            list(texts), prompt=prompt, batch_size=size, show_progress_bar=False, convert_to_tensor=True
        )
        return normalize(vectors.float()).cpu().numpy()

    def embed(self, groups: Sequence[Sequence[str]]) -> list[Vectors]:
        """One (texts, width) array a group. A text that stands in several groups is encoded once."""
        rows = {text: row for row, text in enumerate(dict.fromkeys(text for group in groups for text in group))}
        if not groups:
            return []
        vectors = self.encode(list(rows) or [""])
        return [vectors[[rows[text] for text in group]] for group in groups]

    def tensors_hash(self) -> str:
        """Of its weights in float32, its pooling, and its passages' prompt and window. It loads the model again."""
        model, (_, passage, window) = self._load(), self.search_inputs
        digest = hashlib.sha256(json.dumps([passage, window, repr(list(model)[1:])]).encode())
        for weights in model.state_dict().values():
            digest.update(weights.numpy().tobytes())
        return digest.hexdigest()

    @property
    def _full_name(self) -> str:
        """sentence-transformers lets its own models go without their owner."""
        return self.name if "/" in self.name or Path(self.name).exists() else f"sentence-transformers/{self.name}"

    @cached_property
    def _model(self) -> Any:
        from fv_harness.models.devices import best_device, choose_dtype

        return self._load().to(device := best_device(), choose_dtype(self._dtype, device))

    def _load(self) -> Any:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError:
            raise FvError("Embedding needs sentence-transformers. Install fv_harness with its rerank extra.") from None
        revision = None if Path(self.name).is_dir() else self.weights
        with loading(self.name):
            return SentenceTransformer(
                self._full_name, revision=revision, device="cpu", model_kwargs={"dtype": "float32"}
            )
