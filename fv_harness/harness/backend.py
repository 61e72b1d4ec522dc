"""Any verifier under lm-eval: `--model fv`."""

import atexit
import itertools
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields
from datetime import timedelta
from typing import Any, NoReturn

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.utils import gather_object
from lm_eval.api.instance import Instance
from lm_eval.api.model import LM
from tqdm import tqdm

from fv_harness.claims import Prediction
from fv_harness.errors import Failure, FvError
from fv_harness.harness.handover import VerifierRank
from fv_harness.harness.kept import KeptAnswers
from fv_harness.harness.mistakes import end_mistakes_in_one_line
from fv_harness.harness.unfinished_v1 import name_in_v1, take_over
from fv_harness.harness.verifier_form import REFUSED, VerifierRequest
from fv_harness.texts import whole_answers
from fv_harness.verifiers.identify import answering, identify
from fv_harness.verifiers.loading import choose_device, load_verifier, make_users_verifier
from fv_harness.verifiers.protocol import (
    Verifier,
    ask,
    batch_size_for,
    check_verifier,
    declared,
    searches_corpus,
    usage_of,
)
from fv_harness.verifiers.results import CheckedResult

end_mistakes_in_one_line()

_HOW = "Add resume=true to the same command's --model_args (resume=True in fv.evaluate) to go on from them"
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
        # Without this, processes on a machine with no GPU would not meet, and each would answer every claim.
        on_cpus = int(os.environ.get("WORLD_SIZE", 1)) > 1 and not torch.cuda.is_available()
        self._accelerator = Accelerator(cpu=on_cpus, kwargs_handlers=[InitProcessGroupKwargs(timeout=_PATIENCE)])
        self._rank, self._world_size = self._accelerator.process_index, self._accelerator.num_processes
        if self._world_size > 1:
            atexit.register(_leave_process_group)
        self._device = self._accelerator.device if self._world_size > 1 else choose_device(device)
        # lm-eval hands --model_args to the tasks as well, so their options may stand among them.
        arguments = {key: value for key, value in arguments.items() if not key.lower().startswith("fv_")}
        arguments |= {"pretrained": str(pretrained)} if pretrained else {}
        if verifier is None:
            self._verifier: Verifier = load_verifier(device=self._device, **arguments)
        elif isinstance(verifier, str):
            self._verifier = make_users_verifier(verifier, arguments, device=str(self._device))
        else:
            self._verifier = check_verifier(verifier)
        self.identity, self.searches_corpus = identify(self._verifier), searches_corpus(self._verifier)
        self.trained_search = declared(self._verifier, "trained_search")
        self._of_answers = whole_answers.for_whole_answers(self._verifier)
        self.statements_version = None if self._of_answers is self._verifier else whole_answers.VERSION
        self._as_in_v1 = name_in_v1(self._verifier, self.identity, isinstance(verifier, str) and verifier, arguments)
        self.kept = KeptAnswers(self.identity, resume=resume, how=_HOW)
        self._usage: Counter[str] = Counter()
        usual = min(batch_size_for(self._verifier), max_batch_size or sys.maxsize)
        self._batch_size = batch_size_for(self._verifier, usual if automatic else int(batch_size))

    @property
    def rank(self) -> int:
        """This process's number, which also tells the tasks that a verifier will answer."""
        return VerifierRank(self._rank, self)

    def get_model_info(self) -> dict[str, Any]:
        """What lm-eval adds to the results file's `config`. It asks once it has all the scores."""
        usage, self._usage = dict(self._usage), Counter()
        return {"usage": usage} if usage else {}

    def generate_until(self, requests: Sequence[Instance], disable_tqdm: bool = False) -> list[str]:
        """A `Prediction` as JSON for each request."""
        ours = [request for request in requests if isinstance(request, VerifierRequest)]
        if len(ours) < len(requests):
            raise FvError("A verifier answers only fv_harness's tasks, such as fever_fv_open. Leave the others out.")
        by_key = {request.key: request for request in ours}
        before = Counter(usage_of(self._verifier))
        with self.kept.asking(by_key) as kept, answering(self._verifier):
            if self.kept.resume:
                take_over(kept, ours, self._as_in_v1)
            answers = kept.find(by_key)
            waiting = [request for key, request in by_key.items() if key not in answers]
            hidden = disable_tqdm or self._rank > 0
            for request, answer in tqdm(
                self._answers(waiting), "Verifying", len(waiting), unit=" claims", disable=hidden
            ):
                answers[request.key] = text = json.dumps(answer, ensure_ascii=False)
                if REFUSED not in answer:
                    kept.add(request.key, text)
                    self.cache_hook.add_partial("generate_until", request.args, text)
        self._usage += Counter(usage_of(self._verifier)) - before
        return [answers[request.key] for request in ours]

    def _answers(self, requests: Sequence[VerifierRequest]) -> Iterator[tuple[VerifierRequest, dict[str, Any]]]:
        for _, task in itertools.groupby(requests, lambda request: request.task_name):
            while batch := list(itertools.islice(task, self._batch_size)):
                verifier = self._of_answers if batch[0].question.is_answer else self._verifier
                questions = [request.question for request in batch]
                results = ask(verifier, questions, corpus=batch[0].corpus, **batch[0].offers)
                yield from zip(batch, map(_fields, results), strict=True)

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
        self.kept.gather(self)
        everywhere = self.gather_object(self._usage)
        self._usage = sum(everywhere, Counter()) if self._rank == 0 else Counter()


def _leave_process_group() -> None:
    """Its threads can abort an exiting Python, and the launcher then kills the first process before it has saved."""
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


def _fields(result: CheckedResult | Failure) -> dict[str, Any]:
    """A refused claim is unanswered."""
    if isinstance(result, Failure):
        prediction, more = Prediction(None, reasoning=result.reason), {"cites": False, REFUSED: True}
    else:
        prediction, more = result.prediction, {"cites": result.cites}
    return {field.name: getattr(prediction, field.name) for field in fields(Prediction)} | more
