"""The two small models behind the local teacher. Each loads on first use."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fv_harness.claims import Verdict
from fv_harness.errors import FvError
from fv_harness.pretrained import loading

Vectors = NDArray[np.float32]

_NLI_LABELS = {"entailment": Verdict.SUPPORTS, "contradiction": Verdict.REFUTES, "neutral": Verdict.NOT_ENOUGH_INFO}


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


class Entailment:
    """Natural language inference, in the vocabulary of verdicts."""

    def __init__(self, model: str, batch_size: int = 32) -> None:
        self._name, self._batch_size = model, batch_size

    @cached_property
    def _model(self) -> Any:
        from sentence_transformers import CrossEncoder

        with loading(self._name):
            model = CrossEncoder(self._name)
        if sorted(label.lower() for label in model.config.id2label.values()) != sorted(_NLI_LABELS):
            raise FvError(f"{self._name} is not an NLI model. Name one with the labels {', '.join(_NLI_LABELS)}.")
        return model

    def read(self, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], dict[Verdict, float]]:
        """The probability of each verdict for each (premise, hypothesis)."""
        unique = list(dict.fromkeys(pairs))
        if not unique:
            return {}
        rows = self._model.predict(unique, batch_size=self._batch_size, apply_softmax=True, show_progress_bar=False)
        verdicts = [_NLI_LABELS[label.lower()] for _, label in sorted(self._model.config.id2label.items())]
        return {pair: dict(zip(verdicts, row.tolist(), strict=True)) for pair, row in zip(unique, rows, strict=True)}
