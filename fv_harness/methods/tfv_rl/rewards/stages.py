"""From sampled answers to rewards and pairs."""

import re
from pathlib import Path
from statistics import fmean

from fv_harness.claims import letters_and_digits
from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.methods.tfv_rl.rewards.combiner import Combiner
from fv_harness.methods.tfv_rl.rewards.pairs import (
    PreferencePair,
    SampledAnswer,
    Scored,
    build_pairs,
    count_by_label,
    report_rewards,
)
from fv_harness.methods.tfv_rl.rewards.rewarder import judged_marks
from fv_harness.methods.tfv_rl.rewards.scoring import load_judges, load_rewarder, score_samples
from fv_harness.methods.tfv_rl.run_folder import RunFolder
from fv_harness.prompts.answer import parse_answer
from fv_harness.training.failures import Tolerance
from fv_harness.training.journal import resumable
from fv_harness.training.stage import Report, Stage
from fv_harness.training.storage import read_rows, write_rows
from fv_harness.training.teachers.base import Attempt

_CLAIM_LINE = re.compile(r"^Claim: (.+)", re.MULTILINE)


def fit_combiner(config: TfvRlConfig, _stage: Stage, target: Path) -> Report:
    """Fits the MLP over the judges' marks to rank human answers over samples with a wrong verdict."""
    files = RunFolder(config)
    examples = {example.id: example for example in files.read_examples("train")}
    wrong = {
        sample.id: sample.text
        for sample in read_rows(files.samples, SampledAnswer)
        if sample.id in examples and not examples[sample.id].is_answered_by(sample.text)
    }
    attempts = [
        Attempt(example.claim, example.evidence, parse_answer(text, example.claim))
        for example in [e for e in examples.values() if e.id in wrong][: config.rewards.combiner_pairs]
        for text in (example.completion, wrong[example.id])
    ]
    judges = load_judges(config)
    marks, failed = resumable(
        files.journal("marks"),
        attempts,
        lambda batch: judged_marks(judges, batch),
        kind=list[float],
        settings=[judge.identity for judge in config.judges],
        batch_size=config.teacher.batch_size,
        tolerance=Tolerance("Judging", config.max_failures),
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
    combiner.save(target)
    return {
        "pairs": len(pairs),
        "failed": failed,
        "ranked_right_in_training": {"mean": before, "mlp": ranked_right()},
    }


def score_answers(config: TfvRlConfig, _stage: Stage, target: Path) -> Report:
    """Gives each sample its rewards."""
    files = RunFolder(config)
    samples = read_rows(files.samples, SampledAnswer)
    scored, failed = score_samples(config, load_rewarder(config, files.read_examples("train")), samples)
    write_rows(target, scored)
    judges = [judge.name for judge in load_judges(config)]
    return {"answers": len(samples), "judges": judges, "failed": failed, "rewards": report_rewards(scored)}


def make_pairs(config: TfvRlConfig, _stage: Stage, target: Path) -> Report:
    """Sets chosen answers against rejected ones."""
    files = RunFolder(config)
    examples, scored = files.read_examples("train"), read_rows(files.rewards, Scored)
    prompts = {example.id: example.asked(short=config.sample.short_prompts) for example in examples}
    labels = {example.id: example.label for example in examples}
    pairs, report = build_pairs(scored, prompts, config.pairs, labels)
    write_rows(target, pairs)
    return report | {"by_label": count_by_label(scored, pairs, labels)}


def own_pair_claims(files: RunFolder) -> list[str]:
    """The claims of pairs that the user wrote, where they are no training example's.

    In a prompt that has no line such as the tasks', any line may be the claim, with or without a lead such as "Q:".
    """
    known = {example.claim for example in files.read_examples("train")} if files.examples.exists() else set()
    claims: dict[str, None] = {}
    for pair in read_rows(files.pairs, PreferencePair):
        lines = pair.prompt.splitlines()
        found = _CLAIM_LINE.findall(pair.prompt)[-1:] or [*lines, *(line.partition(":")[2] for line in lines)]
        claims |= dict.fromkeys(filter(letters_and_digits, found))
    return [claim for claim in claims if claim not in known]
