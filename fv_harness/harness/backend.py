"""Any verifier under lm-eval: `--model fv`."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import timedelta
from typing import Any, NoReturn

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.utils import gather_object
from lm_eval.api.instance import Instance
from lm_eval.api.model import LM
from tqdm import tqdm

from fv_harness.errors import FvError
from fv_harness.harness.journal import Journal
from fv_harness.harness.mistakes import end_mistakes_in_one_line
from fv_harness.harness.verifier_form import VerifierRank, VerifierRequest
from fv_harness.verifiers.loading import choose_device, identity, load_verifier, make_users_verifier
from fv_harness.verifiers.protocol import Verifier, ask, check_verifier, searches_corpus

end_mistakes_in_one_line()

_AUTO_BATCH = 16
# One process may wait for another that is indexing Wikipedia.
_PATIENCE = timedelta(days=1)


class VerifierBackend(LM):
    """Answers our generating tasks through the verifier socket. It reads no prompt, and a request holds no gold.

    Args:
        verifier: `MODULE:NAME` of the user's class or factory, or a verifier itself.
        resume: Whether to reuse the answers of an earlier run that did not finish.
        arguments: For the user's class, or else for `load_verifier`.
    """

    def __init__(
        self,
        pretrained: str | None = None,
        *,
        verifier: str | Verifier | None = None,
        resume: bool = False,
        device: str | None = None,
        batch_size: int | str = "auto",
        max_batch_size: int | None = None,
        trust_remote_code: bool = False,
        **arguments: Any,
    ) -> None:
        super().__init__()
        automatic = str(batch_size).startswith("auto")
        if not automatic and (not str(batch_size).isdecimal() or int(batch_size) < 1):
            raise FvError(f"--batch_size is {batch_size}. It must be auto, or a whole number from 1 up.")
        self._accelerator = Accelerator(kwargs_handlers=[InitProcessGroupKwargs(timeout=_PATIENCE)])
        self._rank, self._world_size = self._accelerator.process_index, self._accelerator.num_processes
        self._device = self._accelerator.device if self._world_size > 1 else choose_device(device)
        # lm-eval hands --model_args to the tasks as well, so their options may stand among them.
        arguments = {key: value for key, value in arguments.items() if not key.lower().startswith("fv_")}
        arguments |= {"pretrained": str(pretrained)} if pretrained else {}
        if verifier is None:
            self._verifier = load_verifier(device=self._device, **arguments)
        elif isinstance(verifier, str):
            self._verifier = make_users_verifier(verifier, arguments, device=str(self._device))
        else:
            self._verifier = check_verifier(verifier)
        self._identity = identity(self._verifier)
        self._key = json.dumps([self._identity, isinstance(verifier, str) and verifier, arguments], default=str)
        self._resume = resume
        self._journal: Journal | None = None
        self._batch_size = min(_AUTO_BATCH, max_batch_size or _AUTO_BATCH) if automatic else int(batch_size)
        self._batch_size = max(self._batch_size, getattr(self._verifier, "least_batch_size", 1))

    @property
    def rank(self) -> int:
        """This process's number, which also tells the tasks that a verifier will answer."""
        return VerifierRank(self._rank, self._key, searches_corpus(self._verifier), self.gather_object)

    def get_model_info(self) -> dict[str, Any]:
        """What lm-eval adds to the results file's `config`."""
        return {"verifier": self._identity.description}

    def generate_until(self, requests: Sequence[Instance], disable_tqdm: bool = False) -> list[str]:
        """A `Prediction` as JSON for each request."""
        ours = [request for request in requests if isinstance(request, VerifierRequest)]
        if len(ours) < len(requests):
            raise FvError("A verifier answers only fv_harness's tasks, such as fever_fv_open. Leave the others out.")
        self._journal = journal = Journal([request.key for request in ours], self._rank)
        answers = journal.earlier_answers(resume=self._resume)
        waiting = list({request.key: request for request in ours if request.key not in answers}.values())
        hidden = disable_tqdm or self._rank > 0
        with tqdm(desc="Verifying", total=len(waiting), unit=" claims", disable=hidden) as progress, journal:
            for request, answer in self._answers(waiting):
                answers[request.key] = answer
                journal.add(request.key, answer)
                self.cache_hook.add_partial("generate_until", request.args, answer)
                progress.update()
        if self._world_size == 1:
            journal.remove()
        return [answers[request.key] for request in ours]

    def _answers(self, requests: Sequence[VerifierRequest]) -> Iterator[tuple[VerifierRequest, str]]:
        for _, task in itertools.groupby(requests, lambda request: request.task_name):
            while batch := list(itertools.islice(task, self._batch_size)):
                questions = [request.question for request in batch]
                results = ask(self._verifier, questions, corpus=batch[0].corpus, **batch[0].offers)
                for request, result in zip(batch, results, strict=True):
                    yield request, json.dumps(asdict(result.prediction) | {"cites": result.cites}, ensure_ascii=False)

    def loglikelihood(self, requests: Sequence[Instance], disable_tqdm: bool = False) -> NoReturn:
        """Refused: a verifier scores no text."""
        raise FvError("A verifier gives no log-likelihoods. Use a generating task: the same name without _mc.")

    loglikelihood_rolling = loglikelihood

    @property
    def tokenizer_name(self) -> NoReturn:
        """Refused: lm-eval asks for it only to apply a chat template."""
        raise FvError("A verifier reads no prompt of the task's. Leave --apply_chat_template out, or use --model hf.")

    def all_gather(self, tensor: torch.Tensor) -> Any:
        """Every process's tensor."""
        return self._accelerator.gather(tensor)

    def gather_object(self, obj: Any, dst: int = 0) -> Any:
        """Every process's object."""
        return gather_object([obj])

    def barrier(self) -> None:
        """Waits for the other processes. lm-eval calls this once each has all its answers."""
        self._accelerator.wait_for_everyone()
        if self._journal:
            self._journal.remove()
