"""Orders a retriever's sentences again, with a cross-encoder."""

from functools import cached_property
from typing import Any

from fv_harness.claims import PageSentence, with_title
from fv_harness.errors import FvError, first_line

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
RERANKED = 50


class Reranker:
    """A sentence-transformers cross-encoder, loaded when it is first needed."""

    def __init__(self, model: str) -> None:
        self._name = model

    def __call__(self, claim: str, sentences: list[PageSentence]) -> list[PageSentence]:
        """The sentences, best first."""
        if not sentences:
            return sentences
        pairs = [(claim, with_title(sentence.title, sentence.text)) for sentence in sentences]
        scores = self._model.predict(pairs, show_progress_bar=False).tolist()
        return [sentences[i] for i in sorted(range(len(sentences)), key=lambda i: -scores[i])]

    @cached_property
    def _model(self) -> Any:
        try:
            from sentence_transformers import CrossEncoder
        except ImportError:
            raise FvError("Reranking needs sentence-transformers. Install fv_harness with its rerank extra.") from None
        try:
            model = CrossEncoder(self._name)
        except (OSError, ValueError) as error:
            raise FvError(f"Cannot load the reranker {self._name}: {first_line(error)}") from None
        if model.num_labels != 1:
            raise FvError(f"{self._name} gives {model.num_labels} scores a pair. Name a reranker, which gives one.")
        return model
