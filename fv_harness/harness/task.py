"""The class behind every YAML in `tasks/`."""

import logging
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from types import TracebackType
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.metrics import mean
from lm_eval.api.task import ConfigurableTask
from tqdm import tqdm

from fv_harness.answers import read_prediction
from fv_harness.benchmarks.downloads import origin_notes
from fv_harness.claims import Prediction, Sentence, SentenceRef
from fv_harness.errors import FvError
from fv_harness.harness.options import Options, read_options
from fv_harness.harness.request import VerificationRequest
from fv_harness.harness.task_data import LOG_FORMAT, Setting, TaskData, choose_benchmark
from fv_harness.harness.window import fitting_budget
from fv_harness.prompting import ANSWER_TOKENS, CHOICE_CUE, CHOICES, PROMPT_BUDGET, Prompt, build_prompt
from fv_harness.verify_io import sentence_fields

logger = logging.getLogger(__name__)

_SEEN_BY_MODELS = ("id", "claim", "speaker", "evidence")

Doc = dict[str, Any]


class _Docs(Sequence[Doc]):
    """Stands in for a data set, making each document when it is first read: `--limit` stays quick."""

    def __init__(self, count: int, make: Callable[[int], Doc]) -> None:
        self._count, self._make = count, make
        self._made: dict[int, Doc] = {}
        self.features = dict.fromkeys(_SEEN_BY_MODELS)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        position = range(self._count)[index]
        if isinstance(position, range):
            return [self[each] for each in position]
        if position not in self._made:
            self._made[position] = self._make(position)
        return self._made[position]


class VerificationTask(ConfigurableTask):
    """One benchmark in one setting.

    Its YAML gives the benchmark as `dataset_path`, HoVer's subset as `dataset_name`, and the
    setting in `dataset_kwargs`.
    """

    def __init__(self, config: dict[str, Any]) -> None:
        config = {key: value for key, value in config.items() if key != "class"}
        self._options = read_options(config["metadata"])
        asked = Setting(config["dataset_kwargs"]["setting"])
        self._multiple_choice = config["output_type"] == "multiple_choice"
        benchmark = choose_benchmark(config["dataset_path"], asked, self._options)
        self._data = TaskData(benchmark, config.get("dataset_name"), asked, self._options)
        self._setting = self._data.setting
        self._claims = {claim.id: claim for claim in self._data.claims}
        self._opening = ""
        self._budget = self._options.budget or PROMPT_BUDGET
        cites = self._setting.scores_evidence(generates=not self._multiple_choice)
        labelled = all(claim.label for claim in self._data.claims)
        self._metrics = benchmark.metrics(evidence=cites) if labelled else {}
        if self._multiple_choice:
            config |= {"doc_to_choice": list(CHOICES), "gen_prefix": CHOICE_CUE}
        else:
            # No stop string: it would also end a thinking model's reasoning.
            decoding = {"until": [], "do_sample": False, "max_gen_toks": ANSWER_TOKENS}
            config["generation_kwargs"] = decoding | config.get("generation_kwargs", {})
        super().__init__(config=config | {"metric_list": [], "test_split": self._data.split.name})
        self._describe()

    def _describe(self) -> None:
        """Puts what the scores rest on into the results file, and what is unusual into the printed name."""
        provenance: dict[str, Any] = self._data.provenance | {"format": LOG_FORMAT, "budget": self._budget}
        self.config.metadata = self.config.metadata | {"provenance": provenance}
        notes = [provenance["split"], *origin_notes({file["standing"] for file in provenance["files"]})]
        if self._setting != self.config.dataset_kwargs["setting"]:
            notes.append(self._setting.value)
        usual = Options().model_dump() | {"retriever": self._data.benchmark.retriever, "budget": PROMPT_BUDGET}
        notes += [
            f"{key}={provenance[key]}"
            for key in ("sentences", "distractors", "retriever", "budget")
            if provenance.get(key, usual[key]) != usual[key]
        ]
        self.config.task_alias = f"{self.config.task} ({', '.join(notes)})"

    def download(self, *_: Any, **__: Any) -> None:
        self.dataset = {self.config.test_split: _Docs(len(self._data.claims), self._make_doc)}

    def _make_doc(self, index: int) -> Doc:
        claim = self._data.claims[index]
        evidence = self._data.evidence(claim)
        prompt = self._prompt(claim.text, claim.speaker, evidence)
        gold = {
            "label": claim.label and claim.label.value,
            "evidence": claim.evidence,
            "hops": claim.hops,
            "sentences": [sentence_fields(sentence) for sentence in self._data.look_up(*claim.evidence)],
        }
        return {
            "id": claim.id,
            "position": self._data.positions[claim.id],
            "claim": claim.text,
            "speaker": claim.speaker,
            "evidence": None if evidence is None else [sentence_fields(sentence) for sentence in prompt.evidence],
            "shortened": prompt.shortened,
            "prompt": prompt.text,
            "gold": gold if claim.label else None,
        }

    def _prompt(self, claim: str, speaker: str | None, evidence: list[Sentence] | None) -> Prompt:
        return build_prompt(
            claim,
            evidence,
            speaker=speaker,
            half_true=self._data.benchmark.half_true,
            multiple_choice=self._multiple_choice,
            budget=self._budget,
        )

    def fewshot_docs(self) -> None:
        return None

    def doc_to_text(self, doc: Doc, *_: Any) -> str:
        return str(doc["prompt"])

    def doc_to_target(self, doc: Doc, *_: Any) -> str:
        return str(doc["gold"]["label"]) if doc["gold"] else ""

    def doc_iterator(
        self, *, rank: int = 0, limit: int | None = None, world_size: int = 1, samples: list[int] | None = None
    ) -> Iterator[tuple[int, Doc]]:
        """As lm-eval's, but it makes only this process's documents, and keeps `samples` in their order."""
        docs = self.eval_docs
        if samples and not all(0 <= index < len(docs) for index in samples):
            raise FvError(f"{self.config.task} has documents 0 to {len(docs) - 1}. Correct --samples.")
        chosen = list(enumerate(samples or range(len(docs))[: int(limit) if limit else None]))[rank::world_size]
        for doc_id, index in tqdm(chosen, desc=f"Evidence for {self.config.task}", delay=2):
            yield doc_id, docs[index]

    def build_all_requests(self, **kwargs: Any) -> None:
        # lm-eval would let our default max_gen_toks win over the user's other name for it.
        for name in ("max_completion_tokens", "max_tokens", "max_new_tokens"):
            if name in (decoding := self.config.generation_kwargs or {}):
                decoding["max_gen_toks"] = decoding.pop(name)
        self._fit_window()
        # The request cache ignores our options, so it could pair one prompt with another's sentence numbers.
        super().build_all_requests(**kwargs | {"cache_requests": False})
        docs = self.doc_iterator(
            **{key: kwargs[key] for key in ("rank", "limit", "world_size", "samples") if key in kwargs}
        )
        if shortened := sum(bool(doc["shortened"]) for _, doc in docs):
            logger.warning(
                "%s: evidence was shortened in %d prompts to fit %d tokens. fv_budget raises that.",
                self.config.task,
                shortened,
                self._budget,
            )

    def _fit_window(self) -> None:
        """Lowers the budget to fit the model's window, now that `--gen_kwargs` is known."""
        answer = 1 if self._multiple_choice else self.config.generation_kwargs["max_gen_toks"]
        budget = fitting_budget(self.config.task, self.config.metadata, self._options.budget, answer)
        if budget != self._budget:
            self._budget = budget
            self.download()
            self._describe()

    def construct_requests(self, doc: Doc, ctx: Any, **kwargs: Any) -> Instance | list[Instance]:
        # Some chat templates open the thinking themselves. With think_end_token, lm-eval removes its end as well.
        if (
            isinstance(ctx, str)
            and ctx.rstrip().endswith("<think>")
            and not self.config.metadata.get("think_end_token")
        ):
            self._opening = "<think>"
        seen = {key: doc[key] for key in _SEEN_BY_MODELS}
        request = super().construct_requests(seen, ctx, **kwargs)
        if self._multiple_choice:
            return request
        return VerificationRequest(
            request.request_type,
            seen,
            request.arguments,
            request.idx,
            request.metadata,
            claim=doc["claim"],
            evidence=None if doc["evidence"] is None else _shown(doc),
            corpus=self._data.corpus.path if self._data.corpus else None,
            two_way=self._data.benchmark.two_way,
        )

    def process_results(self, doc: Doc, results: Sequence[Any]) -> dict[str, Any]:
        shown = tuple(sentence.ref for sentence in _shown(doc))
        if self._multiple_choice:
            prediction = self._choice(results, shown)
        else:
            prediction = read_prediction(self._opening + (results[0] or ""), shown, doc["claim"])
        # lm-eval logs the document after this call, so submissions and reports read what was scored.
        doc["prediction"] = asdict(prediction)
        doc["cited"] = [sentence_fields(sentence) for sentence in self._data.look_up(prediction.evidence)]
        claim = self._claims[doc["id"]]
        tallies = {key: metric.tally(claim, prediction) for key, metric in self._metrics.items()}
        return {key: tally[0] if self._metrics[key].is_mean else list(tally) for key, tally in tallies.items()}

    def _choice(self, results: Sequence[tuple[float, bool]], shown: tuple[SentenceRef, ...]) -> Prediction:
        scores = [float(score) for score, _ in results]
        undecided = any(map(math.isnan, scores)) or min(scores) == max(scores)
        verdict = None if undecided else list(CHOICES.values())[scores.index(max(scores))]
        ranking = () if self._setting == Setting.GIVEN else shown
        return Prediction(verdict, self._data.benchmark.evidence_from_ranking(ranking))

    def override_metric(self, metric_name: str) -> None:
        """`--predict_only` calls this."""
        self._metrics = {}

    def aggregation(self) -> dict[str, Callable[[Any], float]]:
        # lm-eval gives a standard error to its own `mean` alone.
        return {key: mean if metric.is_mean else metric.aggregate for key, metric in self._metrics.items()}

    def higher_is_better(self) -> dict[str, bool]:
        return {key: key != "unanswered" for key in self._metrics}


def _shown(doc: Doc) -> tuple[Sentence, ...]:
    return tuple(Sentence(SentenceRef(s["page"], s["line"]), s["title"], s["text"]) for s in doc["evidence"] or ())


def _one_line_errors(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if isinstance(error, FvError):
        print(f"fv_harness: {error}", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, traceback)


# Under the lm_eval command, a user's mistake gets its message without a traceback.
if "lm_eval._cli" in sys.modules and sys.excepthook is sys.__excepthook__:
    sys.excepthook = _one_line_errors
