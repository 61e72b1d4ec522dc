"""Runs our tasks through lm-eval's evaluator with a model that follows a script."""

import functools
from copy import copy
from dataclasses import replace
from unittest import mock

from lm_eval import simple_evaluate
from lm_eval.api.model import LM
from lm_eval.api.registry import get_model
from lm_eval.loggers import EvaluationTracker
from lm_eval.tasks import TaskManager

from fv_harness._util.resources import shipped
from fv_harness.harness.backend import VerifierBackend
from fv_harness.harness.task import VerificationTask
from fv_harness.prompts.answer import Answer, Step, format_answer
from fv_harness.prompts.prompt import CHOICES


class Scripted(LM):
    """`script(request)` gives the text of an answer, or a verdict for the multiple-choice tasks.

    A real request holds no id, so the script gets a copy whose `doc` has it.
    """

    def __init__(self, script):
        super().__init__()
        self.script, self.requests, self.ids = script, [], {}

    def reply(self, request):
        known = copy(request)
        known.doc = request.doc | {"id": self.ids.get((request.task_name, request.doc_id))}
        return self.script(known)

    def generate_until(self, requests):
        self.requests += requests
        return [self.reply(request) for request in requests]

    def loglikelihood(self, requests):
        self.requests += requests
        return [(-float(CHOICES[request.args[1].strip()] != self.reply(request)), False) for request in requests]

    def loglikelihood_rolling(self, requests):
        raise NotImplementedError


class Answers:
    """A verifier whose result for a claim is `script(claim, sentences)`."""

    def __init__(self, script):
        self.script, self.calls = script, []

    def verify(self, claims, evidence):
        self.calls.append((claims, evidence))
        return list(map(self.script, claims, evidence or [None] * len(claims)))


def verifying(script, *, searches=False, **arguments):
    """The backend of such a verifier."""
    verifier = Answers(script)
    if searches:
        verifier.verify = lambda claims, evidence, corpus=None: Answers.verify(verifier, claims, evidence)
    return VerifierBackend(verifier=verifier, **arguments)


def answer(verdict, *cited):
    return format_answer(Answer((Step("I read the evidence."),), cited, verdict))


def oracle(claims):
    """Answers from the gold, citing the numbers under which the prompt shows a gold set."""
    by_id = {claim.id: claim for claim in claims}

    def script(request):
        claim = by_id[request.doc["id"]]
        if request.request_type == "loglikelihood":
            return claim.label
        numbers = {(each["page"], each["line"]): n for n, each in enumerate(request.doc["evidence"] or (), 1)}
        sets = [[numbers[ref] for ref in refs if ref in numbers] for refs in claim.evidence]
        whole = [cited for cited, refs in zip(sets, claim.evidence, strict=True) if len(cited) == len(refs)]
        if request.task_name.startswith("scifact"):
            return answer(claim.label, *(number for cited in sorted(whole, key=len) for number in cited))
        return answer(claim.label, *(whole or sets or [[]])[0])

    return script


@functools.cache
def _index():
    return TaskManager(include_path=shipped("tasks"), include_defaults=False).task_index


def manager(**metadata):
    """A manager of our tasks alone: indexing lm-eval's own takes many seconds."""
    tasks = TaskManager(include_defaults=False, metadata=metadata)
    tasks.task_index.update({name: replace(entry) for name, entry in _index().items()})
    return tasks


def load_task(name, **metadata):
    return manager(**metadata).load(name)["tasks"][name]


def _simple_evaluate(model, **options):
    construct = VerificationTask.construct_requests

    def noting_id(task, doc, ctx, **kwargs):
        getattr(model, "ids", {})[kwargs["metadata"][:2]] = doc["id"]
        return construct(task, doc, ctx, **kwargs)

    # A scripted model goes by name, so that it is known by its `model_args` as under the command.
    backend = mock.Mock(create_from_arg_string=lambda *_: model, create_from_arg_obj=lambda *_: model)
    with (
        mock.patch("lm_eval.api.registry.get_model", lambda name: backend if name == "Scripted" else get_model(name)),
        mock.patch.object(VerificationTask, "construct_requests", noting_id),
        # Describing the machine takes lm-eval two seconds a run.
        mock.patch("torch.utils.collect_env.get_pretty_env_info", return_value=""),
    ):
        return simple_evaluate("Scripted" if isinstance(model, Scripted) else model, **options)


def evaluate(tasks, script, metadata=None, output=None, model_args="pretrained=org/scripted", **arguments):
    """The results; with `output`, also the files that `--log_samples --output_path` writes."""
    model = script if isinstance(script, LM | str) else Scripted(script)
    tracker = output and EvaluationTracker(output_path=str(output))
    results = _simple_evaluate(
        model,
        model_args=model_args,
        tasks=tasks.split(","),
        task_manager=manager(**metadata or {}),
        evaluation_tracker=tracker,
        **arguments,
    )
    if tracker:
        samples = results.pop("samples")
        tracker.save_results_aggregated(results=results, samples=samples)
        for task in results["configs"]:
            tracker.save_results_samples(task_name=task, samples=samples[task])
    return results


def scores(results, task):
    values = results["results"][task].items()
    return {key.removesuffix(",none"): value for key, value in values if key.endswith(",none") and "_stderr" not in key}
