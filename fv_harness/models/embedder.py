"""Sentence embeddings, from a model that loads on first use."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fv_harness.models.pretrained import loading

Vectors = NDArray[np.float32]


class Embedder:
    """Sentence embeddings of length 1, so that a dot product is a cosine."""

    def __init__(self, model: str, batch_size: int = 32) -> None:
        self._name, self._batch_size = model, batch_size

    @cached_property
    def _model(self) -> Any:
        from sentence_transformers import SentenceTransformer

        with loading(self._name):
            return SentenceTransformer(self._name)

    def embed(self, groups: Sequence[Sequence[str]]) -> list[Vectors]:
        """One (texts, width) array a group. A text that stands in several groups is encoded once."""
        rows = {text: row for row, text in enumerate(dict.fromkeys(text for group in groups for text in group))}
        if not groups:
            return []
        vectors = self._model.encode(
            list(rows) or [""], batch_size=self._batch_size, normalize_embeddings=True, show_progress_bar=False
        )
        return [vectors[[rows[text] for text in group]] for group in groups]
