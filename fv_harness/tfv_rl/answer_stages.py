"""The stages in which a model answers: sampling for the pairs, and the assessment on held-out records."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fv_harness.answers import parse_answer
from fv_harness.tfv_rl.config import RewardsConfig, TfvRlConfig
from fv_harness.tfv_rl.examples import Example
from fv_harness.tfv_rl.generation import Decoding, Generated, LocalGenerator, ServerGenerator
from fv_harness.tfv_rl.pairs import Sample, spread
from fv_harness.tfv_rl.scoring import (
    load_rewarder,
    reward_settings,
    score_samples,
)
from fv_harness.tfv_rl.stage import Report, Stage, content_hash
from fv_harness.training.failures import Failure, Tolerance
from fv_harness.training.storage import resumable, write_rows


def _unanswered(samples: Sequence[Sample], examples: Sequence[Example]) -> int:
    claims = {example.id: example.claim for example in examples}
    return sum(parse_answer(sample.text, claims[sample.id]).verdict is None for sample in samples)


class _Answering(Stage):
    def answer(
        self, examples: Sequence[Example], generator: LocalGenerator | ServerGenerator, identity: object
    ) -> tuple[list[Sample], dict[str, int]]:
        """The generator's answers, and its failures."""
        results, failed = resumable(
            self.files.journal("answers"),
            [example.prompt for example in examples],
            generator,
            kind=list[Generated],
            settings=identity,
            batch_size=self.config.sample.batch_size,
            tolerance=Tolerance("Sampling", self.config.max_failures),
        )
        samples = [
            Sample(example.id, answer.text, answer.cut_off)
            for example, answers in zip(examples, results, strict=True)
            if not isinstance(answers, Failure)
            for answer in answers
        ]
        return samples, failed


class SampleAnswers(_Answering):
    """Draws several answers for each training claim from the SFT model."""

    name = "sample"
    users = ("combiner", "reward")

    def inputs(self) -> list[Path]:
        return [self.files.examples, self.files.sft_adapter]

    def output(self) -> Path:
        return self.files.samples

    def _decoding(self) -> Decoding:
        sample = self.config.sample
        return Decoding(
            self.config.prompt.answer_tokens, sample.count, sample.temperature, sample.top_p, self.config.seed
        )

    def _identity(self) -> object:
        config, endpoint = self.config, self.config.sample.endpoint
        served = endpoint.model if endpoint else (config.model, config.dtype)
        return served, content_hash(self.files.sft_adapter), self._decoding()

    def settings(self) -> object:
        return self._identity(), self.config.sample.max_claims

    def run(self) -> Report:
        config, decoding = self.config, self._decoding()
        examples = self.examples("train")[: config.sample.max_claims]
        generator = (
            ServerGenerator(config.sample.endpoint, decoding)
            if config.sample.endpoint
            else LocalGenerator(config.model, config.dtype, self.files.sft_adapter, decoding)
        )
        # Prompts of like length share a batch, which wastes less on padding.
        samples, failed = self.answer(sorted(examples, key=lambda e: len(e.prompt)), generator, self._identity())
        write_rows(self.output(), samples)
        return {
            "claims": len(examples),
            "failed": failed,
            "answers": len(samples),
            "cut_off": sum(sample.cut_off for sample in samples),
            "unanswered": _unanswered(samples, examples),
        }


class Assess(_Answering):
    """Scores greedy answers to the held-out records, before and after each training stage.

    All three rewards on the thinking are on, and the combiner is the mean, so that variants compare.
    """

    name = "assess"

    def inputs(self) -> list[Path]:
        return [self.files.examples, self.files.sft_adapter, self.files.adapter]

    def output(self) -> Path:
        return self.files.held_out

    def _scoring(self) -> TfvRlConfig:
        own = self.config.rewards
        rewards = RewardsConfig(
            prediction=False, embedder=own.embedder, tau=own.tau, others=own.others, judges=own.judges
        )
        return replace(self.config, rewards=rewards)

    def settings(self) -> object:
        return self.config.model, self.config.dtype, self.config.prompt.answer_tokens, reward_settings(self._scoring())

    def run(self) -> Report:
        config, examples = self.config, self.examples("held_out")
        decoding, rewarder = Decoding(config.prompt.answer_tokens), load_rewarder(self._scoring(), examples)
        adapters = {"untrained": None, "sft": self.files.sft_adapter, config.method: self.files.adapter}
        rows, report, failed = [], {}, Counter[str]()
        for name, adapter in adapters.items():
            identity = config.model, config.dtype, adapter and content_hash(adapter), decoding
            samples, unsampled = self.answer(
                examples, LocalGenerator(config.model, config.dtype, adapter, decoding), identity
            )
            judged, unjudged = score_samples(self._scoring(), rewarder, samples)
            scored = []
            for answer in judged:
                right = float(rewarder.example(answer.id).is_answered_by(answer.text))
                scored.append(replace(answer.reward, prediction=right, total=right * answer.reward.total))
                rows.append({"model": name, "id": answer.id, "text": answer.text, "reward": scored[-1]})
            failed += Counter(unsampled) + Counter(unjudged)
            report[name] = {
                "answers": len(samples),
                "unanswered": _unanswered(samples, examples),
                "rewards": spread(scored),
            }
        write_rows(self.output(), rows)
        return report | {"failed": dict(failed)}
