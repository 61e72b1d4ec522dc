"""The baseline: an untuned NLI classifier reads the retriever's sentences as one text. Takes lm_eval's arguments.

python scripts/evaluate_baseline.py --model nli --model_args pretrained=NLI_MODEL --tasks fever_fv_open \
  --metadata '{"fv_retriever": "bm25", "fv_sentences": 5}'
"""

import logging
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from lm_eval.__main__ import cli_evaluate
from lm_eval.api.model import LM
from lm_eval.api.registry import register_model
from sentence_transformers import CrossEncoder

from fv_harness.answers import Answer, format_answer
from fv_harness.claims import Verdict
from fv_harness.errors import FvError, exit_status
from fv_harness.mrr_fv.model.modeling import likeliest_verdict
from fv_harness.mrr_fv.model.pools import candidate_text
from fv_harness.nli import verdict_columns

logger = logging.getLogger(__name__)

_DTYPES = ("float32", "bfloat16")


@register_model("nli")
class NliBaseline(LM):
    """Cites the first `cite` sentences. It runs on the device that sentence-transformers picks."""

    def __init__(
        self,
        pretrained: str,
        cite: int = 5,
        dtype: str = "float32",
        batch_size: int | str = 16,
        max_batch_size: int | None = None,
        device: str | None = None,
    ) -> None:
        super().__init__()
        if dtype not in _DTYPES:
            raise FvError(f"dtype is {dtype}. It must be one of {', '.join(_DTYPES)}.")
        self._model = CrossEncoder(pretrained, model_kwargs={"dtype": dtype})
        self._columns = verdict_columns(self._model.config)
        if self._columns is None:
            raise FvError(f"{pretrained} does not name the three NLI labels. Give an NLI classifier.")
        self._cite, self._batch_size = cite, int(batch_size)

    def generate_until(self, requests: Sequence[Any], disable_tqdm: bool = False) -> list[str]:
        if not all(request.corpus for request in requests):
            raise FvError("The baseline needs a retriever's ranking. Use an _open or _test task.")
        pairs = [(" ".join(map(candidate_text, request.evidence)), request.claim) for request in requests]
        if cut := sum(len(self._model.tokenizer(*pair).input_ids) > self._model.max_seq_length for pair in pairs):
            logger.warning("%d of %d inputs are cut to the model's length. Lower fv_sentences.", cut, len(pairs))
        rows = self._model.predict(
            pairs, batch_size=self._batch_size, apply_softmax=True, show_progress_bar=not disable_tqdm
        )
        answers = []
        for request, row in zip(requests, rows[:, self._columns].tolist(), strict=True):
            verdict = likeliest_verdict(dict(zip(Verdict, row, strict=True)), two_way=request.two_way)
            cited = tuple(range(1, len(request.evidence) + 1))[: self._cite]
            answers.append(format_answer(Answer((), cited, verdict)))
        return answers

    def loglikelihood(self, requests: Sequence[Any], disable_tqdm: bool = False) -> NoReturn:
        raise FvError("The baseline gives no log-likelihoods. Use the same task without _mc.")

    loglikelihood_rolling = loglikelihood


if __name__ == "__main__":
    sys.exit(exit_status("evaluate_baseline", cli_evaluate))
