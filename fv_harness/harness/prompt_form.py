"""A task's claims as a language model gets them: a prompt, answered in words or by a letter's likelihood."""

import logging
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from fv_harness.claims import Claim, PageSentence, Prediction, Verdict, likeliest_verdict
from fv_harness.errors import FvError
from fv_harness.harness.options import Options
from fv_harness.harness.shots import Shot, ShotSource
from fv_harness.harness.task_data import TaskData
from fv_harness.prompts.answer import ends_in_thinking, open_thinking, read_prediction
from fv_harness.prompts.few_shot import FewShotWording, Solved
from fv_harness.prompts.prompt import PROMPT_BUDGET, build_prompt, choices, count_tokens, fit_prompt
from fv_harness.prompts.template import PromptTemplate
from fv_harness.runs.schema import Document, Provenance, Setting, Shots

logger = logging.getLogger(__name__)

_MANY_CUT_OFF = 0.05


class PromptForm:
    """Makes the documents of one task for a language model, and reads its answers.

    Attributes:
        budget: The prompt's size in tokens.
        shots: As `show_solved` was last given them.
        thinking_end: The backend's `think_end_token`.
    """

    def __init__(self, task: str, data: TaskData, options: Options, *, multiple_choice: bool) -> None:
        self._task, self._data, self._multiple_choice = task, data, multiple_choice
        self._template = PromptTemplate(Path(options.prompt).expanduser()) if options.prompt else None
        self._opening = ""
        self.thinking_end: str | None = None
        self.budget = options.budget or data.benchmark.prompt_budget or PROMPT_BUDGET
        benchmark, has_evidence = data.benchmark, data.setting != Setting.CLOSED
        cites = has_evidence and bool(benchmark.evidence_metrics)
        self._wording = FewShotWording(benchmark.labels, benchmark.half_true, has_evidence, cites, multiple_choice)
        self._sentences = options.sentences
        self.show_solved(None, ())

    @property
    def provenance(self) -> Provenance:
        """The task's, with the budget, the user's prompt and the solved claims."""
        template = {"prompt": self._template.name, "prompt_sha256": self._template.sha256} if self._template else {}
        return self._data.provenance.updated(budget=self.budget, **template, **self._shot_record)

    def show_solved(self, shots: Shots | None, running: Sequence[Claim]) -> None:
        """Chooses the solved claims for all documents made from now on. They share half of the budget.

        Args:
            running: The claims that are scored, in all processes.
        """
        self.shots = shots
        self._solved: list[Solved] = []
        self._shot_record: dict[str, Any] = {}
        if shots:
            source = ShotSource(self._data, running, self._sentences)
            drawn = source.draw(shots.count, shots.seed, self.budget // 2, self._size)
            first, *rest = map(self._solve, drawn)
            instructions = "" if self._template else self._wording.instructions
            self._solved = [Solved(instructions + first.problem, first.answer), *rest]
            ids = [shot.claim.id for shot in drawn]
            self._shot_record = {"shots": shots, "shot_file": source.split.source, "shot_ids": ids}
        self._lead = "".join(map(self._wording.as_text, self._solved))

    def _writer(self, claim: Claim) -> Callable[[Sequence[PageSentence]], str]:
        """Of one claim's part of a few-shot prompt."""
        if not self._template:
            return partial(self._wording.problem, claim)
        details = {"speaker": claim.speaker, "question": claim.question}
        return self._template.writer(claim.text, has_evidence=self._wording.has_evidence, **details)

    def _solve(self, shot: Shot) -> Solved:
        assert shot.claim.label
        return Solved(self._writer(shot.claim)(shot.shown), self._wording.answer(shot.claim.label, shot.cited))

    def _size(self, shot: Shot) -> int:
        return count_tokens(self._wording.as_text(self._solve(shot)))

    def as_turns(self, message: dict[str, str]) -> list[dict[str, str]]:
        """A chat's message; if it is the prompt, as a question and a reply for each solved claim, and then the rest."""
        if message["role"] != "user":
            return [message]
        texts = [text for solved in self._solved for text in solved] + [message["content"].removeprefix(self._lead)]
        return [{"role": ("user", "assistant")[turn % 2], "content": text} for turn, text in enumerate(texts)]

    def document(self, claim: Claim) -> Document:
        """Its `evidence` is what the prompt's numbers stand for."""
        evidence = self._data.evidence(claim)
        if self.shots:
            write = self._writer(claim)
            prompt = fit_prompt(claim.text, evidence or (), lambda shown: self._lead + write(shown), self.budget)
        elif self._template:
            prompt = self._template.build(
                claim.text, evidence, speaker=claim.speaker, question=claim.question, budget=self.budget
            )
        else:
            prompt = build_prompt(
                claim.text,
                evidence,
                speaker=claim.speaker,
                is_answer=claim.is_answer,
                question=claim.question,
                verdicts=self._data.benchmark.labels,
                half_true=self._data.benchmark.half_true,
                multiple_choice=self._multiple_choice,
                budget=self.budget,
            )
        doc = self._data.document(claim, None if evidence is None else prompt.evidence)
        doc.prompt, doc.shortened, doc.left_out = prompt.text, prompt.shortened, prompt.left_out
        return doc

    def warn_of_cuts(self, docs: Sequence[Document]) -> None:
        """Counts the evidence that did not fit."""
        if cut := [doc for doc in docs if doc.shortened or doc.left_out]:
            logger.warning(
                "%s: in %d prompts, %d sentences were shortened and %d left out to fit %d tokens. "
                "fv_budget raises that.",
                *(self._task, len(cut), sum(doc.shortened for doc in cut), sum(doc.left_out for doc in cut)),
                self.budget,
            )

    def note_context(self, context: str) -> None:
        """Some chat templates open the thinking themselves, so that the reply begins inside it."""
        self._opening = open_thinking(context)

    def _readable(self, reply: str) -> str:
        if self.thinking_end and self.thinking_end in reply:
            return reply.rpartition(self.thinking_end)[2]
        return self._opening + reply

    def warn_of_cut_off_thinking(self, replies: Sequence[str], tokens: int) -> None:
        """One warning for the task, since such answers are unanswered through no fault of the model's."""
        count = sum(ends_in_thinking(self._readable(reply)) for reply in replies)
        if count > _MANY_CUT_OFF * len(replies):
            logger.warning(
                "%s: %d of %d answers end inside their thinking at %d tokens, or may, and count as unanswered. "
                "Add --gen_kwargs max_gen_toks=%d with max_length in --model_args, or switch thinking off.",
                *(self._task, count, len(replies), tokens, max(4096, 2 * tokens)),
            )

    def read(self, doc: Document, results: Sequence[Any]) -> tuple[Prediction, bool]:
        """The prediction in a reply or in the letters' log-likelihoods, and whether its evidence is the ranking."""
        return self._prediction(doc, results), self._multiple_choice

    def _prediction(self, doc: Document, results: Sequence[Any]) -> Prediction:
        shown, benchmark = doc.evidence or (), self._data.benchmark
        if not self._multiple_choice:
            refs = [sentence.ref for sentence in shown]
            offered = {"two_way": benchmark.two_way, "conflicting": Verdict.CONFLICTING in benchmark.labels}
            return read_prediction(self._readable(results[0]), refs, doc.claim, **offered)
        evidence, scores = self._data.evidence_from_ranking(shown), [float(score) for score, _ in results]
        if any(map(math.isnan, scores)):
            raise FvError(
                f"The model's likelihoods for claim {doc.id} are not numbers. Its weights are damaged, or overflow "
                "at this precision: try dtype=float32 in --model_args."
            )
        weights = [math.exp(score - max(scores)) for score in scores]
        if not math.isfinite(sum(weights)):
            return Prediction(None, evidence)
        verdicts = choices(benchmark.labels).values()
        shares = {verdict: weight / sum(weights) for verdict, weight in zip(verdicts, weights, strict=True)}
        return Prediction(likeliest_verdict(shares, benchmark.labels), evidence, probabilities=tuple(shares.items()))
