"""From sampled answers to rewards and pairs."""

from pathlib import Path
from statistics import fmean

from fv_harness.answers import parse_answer
from fv_harness.errors import FvError
from fv_harness.tfv_rl.combiner import Combiner
from fv_harness.tfv_rl.pairs import Sample, Scored, build_pairs, count_by_label, spread
from fv_harness.tfv_rl.rewards import judged_marks
from fv_harness.tfv_rl.scoring import (
    combiner_files,
    judge_identities,
    load_judges,
    load_rewarder,
    reward_settings,
    score_samples,
)
from fv_harness.tfv_rl.stage import Report, Stage
from fv_harness.training.failures import Tolerance
from fv_harness.training.storage import read_rows, resumable, write_rows
from fv_harness.training.teachers.base import Attempt


class FitCombiner(Stage):
    """Fits the MLP over the judges' marks to rank human answers over samples with a wrong verdict."""

    name = "combiner"

    def inputs(self) -> list[Path]:
        return [self.files.examples, self.files.samples]

    def output(self) -> Path:
        return self.files.combiner

    def settings(self) -> object:
        return reward_settings(self.config)

    def run(self) -> Report:
        examples = {example.id: example for example in self.examples("train")}
        wrong = {
            sample.id: sample.text
            for sample in read_rows(self.files.samples, Sample)
            if sample.id in examples and not examples[sample.id].is_answered_by(sample.text)
        }
        attempts = [
            Attempt(example.claim, example.evidence, parse_answer(text, example.claim))
            for example in [e for e in examples.values() if e.id in wrong][: self.config.rewards.combiner_pairs]
            for text in (example.completion, wrong[example.id])
        ]
        judges = load_judges(self.config)
        marks, failed = resumable(
            self.files.journal("marks"),
            attempts,
            lambda batch: judged_marks(judges, batch),
            kind=list[float],
            settings=judge_identities(self.config),
            batch_size=self.config.teacher.batch_size,
            tolerance=Tolerance("Judging", self.config.max_failures),
        )
        pairs = [
            (a, b) for a, b in zip(marks[::2], marks[1::2], strict=True) if isinstance(a, list) and isinstance(b, list)
        ]
        if not pairs:
            raise FvError("No sample with a wrong verdict was judged. Raise sample.count, or set combiner_pairs: 0.")
        combiner = Combiner()

        def ranked_right() -> float:
            return fmean(combiner.reward(human) > combiner.reward(sample) for human, sample in pairs)

        before = ranked_right()
        combiner.fit(*zip(*pairs, strict=True))
        combiner.save(self.output())
        return {
            "pairs": len(pairs),
            "failed": failed,
            "ranked_right_in_training": {"mean": before, "mlp": ranked_right()},
        }


class ScoreAnswers(Stage):
    """Gives each sample its rewards."""

    name = "reward"

    def inputs(self) -> list[Path]:
        return [self.files.examples, self.files.samples, *combiner_files(self.config)]

    def output(self) -> Path:
        return self.files.rewards

    def settings(self) -> object:
        return reward_settings(self.config)

    def run(self) -> Report:
        samples = read_rows(self.files.samples, Sample)
        scored, failed = score_samples(self.config, load_rewarder(self.config, self.examples("train")), samples)
        write_rows(self.output(), scored)
        judges = [judge.name for judge in load_judges(self.config)] if self.config.rewards.strong_to_weak else []
        rewards = spread(answer.reward for answer in scored)
        return {"answers": len(samples), "judges": judges, "failed": failed, "rewards": rewards}


class MakePairs(Stage):
    """Sets chosen answers against rejected ones."""

    name = "pairs"

    def inputs(self) -> list[Path]:
        return [self.files.examples, self.files.rewards]

    def output(self) -> Path:
        return self.files.pairs

    def settings(self) -> object:
        return self.config.pairs

    def run(self) -> Report:
        examples, scored = self.examples("train"), read_rows(self.files.rewards, Scored)
        pairs, report = build_pairs(scored, {example.id: example.prompt for example in examples}, self.config.pairs)
        write_rows(self.output(), pairs)
        return report | {"by_label": count_by_label(scored, pairs, {example.id: example.label for example in examples})}
