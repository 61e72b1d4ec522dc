"""MRR-FV under lm-eval: `--model mrr_fv --model_args pretrained=...`."""

import itertools
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NoReturn

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.utils import gather_object
from lm_eval.api.instance import Instance
from lm_eval.api.model import LM
from tqdm import tqdm

from fv_harness.answers import prediction_to_json
from fv_harness.claims import Prediction, SentenceRef, Verdict
from fv_harness.errors import FvError
from fv_harness.harness.request import VerificationRequest

_AUTO_BATCH = 16
_DTYPES = ("auto", "float32", "bfloat16")
# One process may wait for another that is indexing Wikipedia.
_PATIENCE = timedelta(days=1)


class MrrFvBackend(LM):
    """Answers our generating tasks with a `Prediction`. It reads no prompt, and a request holds no gold.

    Args:
        settings: Any of the model's settings, to change it for this run.
    """

    def __init__(
        self,
        pretrained: str | None = None,
        revision: str | None = None,
        dtype: str = "auto",
        device: str | None = None,
        batch_size: int | str = _AUTO_BATCH,
        max_batch_size: int | None = None,
        trust_remote_code: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__()
        if not pretrained:
            raise FvError("mrr_fv needs a model. Add --model_args pretrained=HUB_ID_OR_FOLDER.")
        try:
            from fv_harness.mrr_fv.assembly import load_model
        except ModuleNotFoundError as error:
            raise FvError(f"mrr_fv needs {error.name}. Install fv_harness with its mrr-fv extra.") from None
        if str(batch_size).startswith("auto"):
            batch_size = min(_AUTO_BATCH, max_batch_size or _AUTO_BATCH)
        if not str(batch_size).isdecimal() or int(batch_size) < 1:
            raise FvError(f"--batch_size is {batch_size}. It must be auto, or a whole number from 1 up.")
        if dtype not in _DTYPES:
            raise FvError(f"dtype is {dtype}. It must be one of {', '.join(_DTYPES)}.")
        self._batch_size = int(batch_size)
        self._accelerator = Accelerator(kwargs_handlers=[InitProcessGroupKwargs(timeout=_PATIENCE)])
        self._rank, self._world_size = self._accelerator.process_index, self._accelerator.num_processes
        # lm-eval asks for cuda:0 by default, whether or not there is one.
        absent = device is None or (device.startswith("cuda") and not torch.cuda.is_available())
        try:
            self._device = self._accelerator.device if absent or self._world_size > 1 else torch.device(str(device))
        except RuntimeError:
            raise FvError(f"--device is {device}. Name one such as cpu or cuda:0.") from None
        # lm-eval hands --model_args to the tasks as well, so their options may stand among them.
        changes = {key: value for key, value in settings.items() if not key.startswith("fv_")}
        self._model = load_model(str(pretrained), revision and str(revision), dtype=dtype, **changes).to(self._device)

    def generate_until(self, requests: Sequence[Instance], disable_tqdm: bool = False) -> list[str]:
        """A `Prediction` as JSON for each request. Closed book, the model has no evidence to go on."""
        ours = [request for request in requests if isinstance(request, VerificationRequest)]
        if len(ours) < len(requests):
            raise FvError("mrr_fv answers only fv_harness's tasks, such as fever_fv_open. Leave the others out.")
        answers = []
        with tqdm(desc="Verifying", total=len(ours), unit=" claims", disable=disable_tqdm or self.rank > 0) as progress:
            for (corpus, two_way), run in itertools.groupby(ours, lambda request: (request.corpus, request.two_way)):
                while batch := list(itertools.islice(run, self._batch_size)):
                    evidence = None if corpus else [request.evidence or () for request in batch]
                    claims = [request.claim for request in batch]
                    results: Any = self._model.verify(
                        claims, evidence, corpus=corpus, batch_size=len(batch), two_way=two_way
                    )
                    for request, result in zip(batch, results, strict=True):
                        answers.append(prediction_to_json(_prediction(result)))
                        self.cache_hook.add_partial("generate_until", request.args, answers[-1])
                    progress.update(len(batch))
        return answers

    def loglikelihood(self, requests: Sequence[Instance], disable_tqdm: bool = False) -> NoReturn:
        """Refused: the model scores no text."""
        raise FvError("mrr_fv gives no log-likelihoods. Use a generating task: the same name without _mc.")

    loglikelihood_rolling = loglikelihood

    @property
    def tokenizer_name(self) -> NoReturn:
        """Refused: lm-eval asks for it only to apply a chat template."""
        raise FvError("mrr_fv reads no prompt. Leave --apply_chat_template out.")

    def all_gather(self, tensor: torch.Tensor) -> Any:
        """Every process's tensor."""
        return self._accelerator.gather(tensor)

    def gather_object(self, obj: Any, dst: int = 0) -> Any:
        """Every process's object."""
        return gather_object([obj])

    def barrier(self) -> None:
        """Waits for the other processes."""
        self._accelerator.wait_for_everyone()


def _prediction(result: dict[str, Any]) -> Prediction:
    evidence = tuple(SentenceRef(sentence["page"], sentence["line"]) for sentence in result["evidence"])
    steps = [f"{n}. {hop['query']} -> {hop['title']}: {hop['text']}" for n, hop in enumerate(result["chain"], 1)]
    return Prediction(Verdict(result["verdict"]), evidence, "\n".join(steps))
