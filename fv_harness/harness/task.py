"""The class behind every YAML in `tasks/`."""

import logging
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.task import ConfigurableTask
from lm_eval.defaults import DEFAULT_OTHER_SEED
from tqdm import tqdm

from fv_harness.benchmarks.downloads import origin_notes
from fv_harness.claims import as_labelled
from fv_harness.errors import FvError
from fv_harness.harness.asking import Asking
from fv_harness.harness.handover import Answerer, RunningEvaluation, running_evaluation, verifier_in
from fv_harness.harness.mistakes import end_mistakes_in_one_line
from fv_harness.harness.options import Options, read_options
from fv_harness.harness.prompt_form import PromptForm
from fv_harness.harness.saving import guard_saving
from fv_harness.harness.shots import check_shots
from fv_harness.harness.task_data import TaskData, choose_benchmark
from fv_harness.harness.task_scores import TaskScores
from fv_harness.harness.thinking import thinking_end
from fv_harness.harness.verifier_form import VerifierForm
from fv_harness.harness.window import Window
from fv_harness.models.identity import Identity
from fv_harness.prompts.answer import reply_text
from fv_harness.prompts.prompt import ANSWER_TOKENS, CHOICE_CUE, PROMPT_BUDGET, choices
from fv_harness.runs.samples import ANSWER_FIELDS, answered
from fv_harness.runs.schema import NO_STOP, PROBE_KEY, Document, Setting, Shots
from fv_harness.runs.seen_in_training import Overlap, check_training, records_of, training_notes
from fv_harness.verifiers.corpus_evidence import warn_of_empty_searches

logger = logging.getLogger(__name__)
end_mistakes_in_one_line()

# A `Document` as lm-eval holds and logs it.
Doc = dict[str, Any]

_SEEN_BY_MODELS = ("claim", "speaker", "question", "evidence")
# lm-eval would record these keys of a YAML, and this class would not follow them.
_NOT_FOLLOWED = {
    "doc_to_text": "Put the prompt in a template, and name that as fv_prompt under metadata",
    "use_prompt": "Put the prompt in a template, and name that as fv_prompt under metadata",
    "doc_to_target": "Map the labels of your own file with fv_labels",
    "custom_dataset": "Run fv_custom with fv_claims",
    "process_results": "Remove it: the scores are the benchmark's official ones",
    "filter_list": "Remove it: the task reads each whole reply by its own rules",
    "fewshot_split": "Remove it: solved claims come from the benchmark's training split",
    "fewshot_config": "Remove it: the task chooses and writes the solved claims",
}
_ANSWER_LENGTH_NAMES = ("max_completion_tokens", "max_tokens", "max_new_tokens")


class _Docs(Sequence[Doc]):
    """Stands in for a data set, making each document when it is first read: `--limit` stays quick."""

    def __init__(self, count: int, make: Callable[[int], Document]) -> None:
        self._count, self._make = count, make
        self._made: dict[int, Doc] = {}
        self._typed: dict[int, Document] = {}
        self.features = dict.fromkeys(Document.model_fields)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        position = range(self._count)[index]
        if isinstance(position, range):
            return [self[each] for each in position]
        if position not in self._made:
            document = self._make(position)
            self._made[position], self._typed[document.position] = document.model_dump(), document
        return self._made[position]

    def typed(self, doc: Doc) -> Document:
        """The document that this was made from."""
        return self._typed[doc["position"]]


class VerificationTask(ConfigurableTask):
    """One benchmark in one setting, put to a language model or to a verifier.

    Its YAML gives the benchmark as `dataset_path`, HoVer's subset as `dataset_name`, and the
    setting in `dataset_kwargs`.
    """

    def __init__(self, config: dict[str, Any]) -> None:
        config = {key: value for key, value in config.items() if key != "class"}
        for key in _NOT_FOLLOWED.keys() & config.keys():
            raise FvError(f"{config['task']} sets {key}, which fv_harness's tasks do not follow. {_NOT_FOLLOWED[key]}.")
        if config.get("repeats", 1) != 1:
            raise FvError(
                f"{config['task']} sets repeats, but one answer to each claim is scored. Remove it, run the task "
                "several times, and give the runs to fv report --seeds."
            )
        self._options = read_options(config["metadata"])
        asked = Setting(config["dataset_kwargs"]["setting"])
        self._multiple_choice = config["output_type"] == "multiple_choice"
        benchmark = choose_benchmark(config["dataset_path"], asked, self._options)
        self._data = TaskData(benchmark, config.get("dataset_name"), asked, self._options)
        self._usual_budget = benchmark.prompt_budget or PROMPT_BUDGET
        self._claims = {claim.id: claim for claim in self._data.claims}
        self._form: PromptForm | VerifierForm = PromptForm(
            config["task"], self._data, self._options, multiple_choice=self._multiple_choice
        )
        cites = self._data.setting.scores_evidence(generates=not self._multiple_choice)
        labelled = all(claim.label for claim in self._data.claims)
        self._metrics = benchmark.metrics(evidence=cites) if labelled else {}
        if self._data.probe and labelled:
            self._metrics = {PROBE_KEY: self._metrics["acc"]}
        self._scores = TaskScores(self._metrics, benchmark, ())
        self._running = self._data.claims
        self._model: Identity | None = None
        self._asking: Asking | None = None
        self._when_scored: Callable[[], None] = lambda: None
        self._training = Overlap()
        self._fewshot_seed: int = DEFAULT_OTHER_SEED
        if self._multiple_choice:
            config |= {"doc_to_choice": list(choices(benchmark.labels)), "gen_prefix": CHOICE_CUE}
        else:
            length = config["metadata"].get("max_gen_toks") or ANSWER_TOKENS
            decoding = {"until": [NO_STOP], "do_sample": False, "max_gen_toks": length}
            config["generation_kwargs"] = decoding | config.get("generation_kwargs", {})
        super().__init__(config=config | {"metric_list": [], "test_split": self._data.split.name})
        self._describe()

    def _describe(self) -> None:
        """Puts what the scores rest on into the results file, and what is unusual into the printed name."""
        used = self._form.provenance.updated(model=self._model, **self._training._asdict())
        self.config.metadata = self.config.metadata | used.stored()
        notes = [used.split, *origin_notes({file.origin for file in used.files})]
        if self._data.setting != self.config.dataset_kwargs["setting"]:
            notes.append(self._data.setting.value)
        usual = Options()
        options = {
            "sentences": (used.sentences, usual.sentences),
            "distractors": (used.distractors, usual.distractors),
            "retriever": (used.retriever, self._data.benchmark.retriever),
            "budget": (used.budget, self._usual_budget),
            "prompt": (used.prompt, usual.prompt),
        }
        notes += [f"{key}={value}" for key, (value, default) in options.items() if value not in (None, default)]
        if used.shots:
            notes += [used.shots.manner, used.shots.draw]
        if used.left_out:
            notes.append(f"{used.left_out:,} claims left out")
        if self._data.benchmark.caveat and self._data.setting == Setting.GIVEN:
            notes.append(self._data.benchmark.caveat)
        notes += [*training_notes(used), *used.refusal_notes]
        if self._data.probe:
            notes.insert(0, f"PROBE with {self._data.probe} evidence: not a score")
        self.config.task_alias = f"{self.config.task} ({', '.join(notes)})"

    def download(self, *_: Any, **__: Any) -> None:
        claims = self._data.claims
        self._docs = _Docs(len(claims), lambda index: self._form.document(claims[index]))
        self.dataset = {self.config.test_split: self._docs}

    def fewshot_docs(self) -> None:
        """lm-eval's sampler gets none: it knows nothing of labels, budgets or copies of a claim."""

    def set_fewshot_seed(self, seed: int | None = None) -> None:
        """lm-eval calls this for all tasks before it builds any request, so a group is refused at once."""
        check_shots(self._data.benchmark, self.config.num_fewshot or 0)
        self._fewshot_seed = DEFAULT_OTHER_SEED if seed is None else seed

    def fewshot_context(self, doc: Doc, num_fewshot: int, **kwargs: Any) -> Any:
        """A document's prompt holds the solved claims already."""
        form, template = self._form, kwargs.get("chat_template")
        if template and isinstance(form, PromptForm) and form.shots and form.shots.as_turns:
            kwargs["chat_template"] = lambda chat, **options: template(
                [turn for message in chat for turn in form.as_turns(message)], **options
            )
        return super().fewshot_context(doc, num_fewshot=0, **kwargs)

    def doc_to_text(self, doc: Doc, *_: Any) -> str:
        return self._docs.typed(doc).prompt

    def doc_to_target(self, doc: Doc, *_: Any) -> str:
        gold = self._docs.typed(doc).gold
        return gold.label.value if gold else ""

    def doc_iterator(
        self, *, rank: int = 0, limit: int | None = None, world_size: int = 1, samples: list[int] | None = None
    ) -> Iterator[tuple[int, Doc]]:
        """As lm-eval's, but it makes only this process's documents, and keeps `samples` in their order."""
        chosen = self._choose(limit, samples, world_size)
        if isinstance(self._form, PromptForm) or not self._form.searches_for_itself:
            self._data.search_ahead(self._running[rank::world_size])
        for doc_id, index in tqdm(chosen[rank::world_size], desc=f"Evidence for {self.config.task}", delay=2):
            yield doc_id, self._docs[index]

    def _choose(self, limit: int | None, samples: list[int] | None, world_size: int) -> list[tuple[int, int]]:
        """Notes which claims run, in all processes. Returns each one's `doc_id` and index."""
        docs, task = self._docs, self.config.task
        if samples and not all(0 <= index < len(docs) for index in samples):
            raise FvError(f"{task} has documents 0 to {len(docs) - 1}. Correct --samples.")
        if repeated := [index for index, count in Counter(samples or ()).items() if count > 1]:
            raise FvError(f"--samples repeats {repeated[0]} for {task}, which would count twice. Name each index once.")
        chosen = list(enumerate(samples or range(len(docs))[: int(limit) if limit else None]))
        if len(chosen) < world_size:
            raise FvError(
                f"{task} has fewer claims to run ({len(chosen)}) than there are processes ({world_size}). "
                "Start fewer processes, or raise --limit."
            )
        self._running = [self._data.claims[index] for _, index in chosen]
        return chosen

    def build_all_requests(self, **kwargs: Any) -> None:
        evaluation, window = running_evaluation(), None
        verifier = verifier_in(kwargs.get("rank"))
        if verifier:
            self._prepare_for_verifier(verifier, kwargs.get("system_instruction"))
        elif isinstance(self._form, PromptForm):
            window = self._prepare_for_model(self._form, evaluation)
            self._prepare_shots(self._form, kwargs)
        if kept := verifier.kept if verifier else self._asking and self._asking.kept:
            kept.resume |= self._options.resume
            if evaluation and evaluation.tracker:
                guard_saving(evaluation.tracker, kept)
            else:
                self._when_scored = kept.finish
        self._check_training()
        # The request cache ignores our options, so it could pair one prompt with another's sentence numbers.
        super().build_all_requests(**kwargs | {"cache_requests": False})
        selection = {key: kwargs[key] for key in ("rank", "limit", "world_size", "samples") if key in kwargs}
        docs = [self._docs.typed(doc) for _, doc in self.doc_iterator(**selection)]
        if window and isinstance(self._form, PromptForm):
            window.check([request.args[0] for request in self.instances], self._form.budget)
            self._form.warn_of_cuts(docs)
        if self._data.corpus:
            warn_of_empty_searches(sum(doc.evidence == [] for doc in docs), len(docs))
        self._describe()

    def _check_training(self) -> None:
        model = records_of(self._model, self.config.metadata.get("cache_dir")) if self._model else []
        own_search = isinstance(self._form, VerifierForm) and self._form.searches_for_itself
        retriever = [] if own_search else self._data.retriever_records
        self._training = check_training(self.config.task, self._data.benchmark, self._data.claims, model, retriever)

    def _prepare_for_verifier(self, verifier: Answerer, system_instruction: str | None) -> None:
        if self._multiple_choice:
            raise FvError(f"A verifier gives no log-likelihoods. Use {self.config.task} without _mc.")
        if self.config.num_fewshot:
            raise FvError("A verifier reads no prompt, so it cannot be shown solved claims. Leave --num_fewshot out.")
        usual = {"until": [NO_STOP], "do_sample": False, "max_gen_toks": ANSWER_TOKENS}
        if system_instruction or self.config.generation_kwargs not in (usual, {}):
            logger.warning("--gen_kwargs and --system_instruction have no effect on a verifier.")
        self.config.generation_kwargs = {}
        self._data.search_as_trained(verifier.trained_search, self._options)
        self._form = VerifierForm(self.config.task, self._data, self._options, verifier)
        self._model = verifier.identity
        self.download()

    def _prepare_for_model(self, form: PromptForm, evaluation: RunningEvaluation | None) -> Window:
        """Lowers the budget to fit the model's window, now that `--gen_kwargs` is known."""
        if evaluation:
            self._asking = Asking.of(evaluation)
            self._asking.tasks.add(self.config.task)
            self._model, form.thinking_end = self._asking.identity, thinking_end(evaluation.model)
        else:
            logger.warning(
                "%s cannot see the model outside lm-eval's evaluator. Give its max_length.", self.config.task
            )
            self._model = Identity(kind="unknown", instance=uuid.uuid4().hex)
        decoding = self.config.generation_kwargs or {}
        # lm-eval would let our default max_gen_toks win over the user's other name for it.
        for name in filter(decoding.__contains__, _ANSWER_LENGTH_NAMES):
            decoding["max_gen_toks"] = decoding.pop(name)
        answer = 1 if self._multiple_choice else decoding["max_gen_toks"]
        window = Window(self.config.task, evaluation and evaluation.model, self.config.metadata, answer)
        if (budget := window.budget(self._options.budget, self._usual_budget)) != form.budget:
            form.budget = budget
            self.download()
        return window

    def _prepare_shots(self, form: PromptForm, asked: dict[str, Any]) -> None:
        """`asked` holds the arguments of `build_all_requests`."""
        check_shots(self._data.benchmark, count := self.config.num_fewshot or 0)
        if count or form.shots:
            as_turns = all(map(asked.get, ("apply_chat_template", "chat_template", "fewshot_as_multiturn")))
            shots = Shots(count=count, seed=self._fewshot_seed, as_turns=as_turns) if count else None
            self._choose(asked.get("limit"), asked.get("samples"), asked.get("world_size", 1))
            form.show_solved(shots, self._running)
            self.download()

    def construct_requests(self, doc: Doc, ctx: Any, **kwargs: Any) -> Instance | list[Instance]:
        """A request's own `doc` holds neither gold nor an id."""
        seen = {key: doc[key] for key in _SEEN_BY_MODELS}
        if isinstance(self._form, VerifierForm):
            asked = self._docs.typed(doc)
            return self._form.request(self._claims[asked.id], asked, seen, kwargs["metadata"])
        if isinstance(ctx, str):
            self._form.note_context(ctx)
        return super().construct_requests(seen, ctx, **kwargs)

    def apply_filters(self) -> Any:
        """lm-eval calls this once all of a process's answers are in, and before it scores or logs them."""
        if self._asking:
            self._asking.step_aside()
        if isinstance(self._form, VerifierForm):
            if not self._form.review([request.resps[0] for request in self.instances]):
                lost = self._data.benchmark.evidence_metrics
                self._metrics = {key: metric for key, metric in self._metrics.items() if key not in lost}
            self._describe()
        elif not self._multiple_choice:
            for request in self.instances:
                request.resps = [reply_text(reply) for reply in request.resps]
            replies = [request.resps[0] for request in self.instances]
            self._form.warn_of_cut_off_thinking(replies, self.config.generation_kwargs["max_gen_toks"])
        self._scores = TaskScores(self._metrics, self._data.benchmark, self._running, by_group=not self._data.probe)
        return super().apply_filters()

    def process_results(self, doc: Doc, results: Sequence[Any]) -> dict[str, Any]:
        asked = self._docs.typed(doc)
        claim = self._claims[asked.id]
        given, ranked = self._form.read(asked, results)
        # A whole answer is flagged from a risk well under a half, so there the probabilities do not decide.
        deciding = replace(given, probabilities=()) if claim.is_answer else given
        prediction = replace(given, verdict=as_labelled(deciding, self._data.benchmark.labels).verdict)
        # lm-eval logs the document after this call, so submissions and reports read what was scored.
        doc.update(answered(asked, prediction, self._data.read_page, ranked=ranked).model_dump(include=ANSWER_FIELDS))
        return self._scores.values(claim, prediction)

    def dump_config(self) -> Any:
        """lm-eval asks for it once it has scored every claim. Where nothing will save the run, that is its end."""
        self._when_scored()
        return super().dump_config()

    def override_metric(self, metric_name: str) -> None:
        """`--predict_only` calls this."""
        self._metrics = {}

    def aggregation(self) -> dict[str, Callable[[Any], float]]:
        return self._scores.aggregation()

    def higher_is_better(self) -> dict[str, bool]:
        return {key: not key.startswith("unanswered") for key in self.aggregation() if key != PROBE_KEY}
