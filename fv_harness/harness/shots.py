"""Chooses the solved claims that `--num_fewshot` shows: the same ones before every claim of a task.

None shares its text, cluster or gold pages with a claim of the scored split. Each shows one whole gold set and the
other sentences of the given setting that fit; RAGTruth's show their whole source. The budget favours short ones.
"""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fv_harness._util.relevance import Relevance
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.base import Benchmark
from fv_harness.benchmarks.evidence import GivenEvidence
from fv_harness.benchmarks.ties import Tie, ties, wording
from fv_harness.claims import Claim, PageSentence, Verdict
from fv_harness.errors import FvError
from fv_harness.harness.task_data import TaskData
from fv_harness.runs.schema import Setting

# How many claims are tried for one place. To look further would show only the very shortest, and take long.
_TRIES = 100


class Shot(NamedTuple):
    """A training claim, the whole sentences that it is shown with, and the numbers of its gold set among them."""

    claim: Claim
    shown: Sequence[PageSentence] = ()
    cited: Sequence[int] = ()


def check_shots(benchmark: Benchmark, count: int) -> None:
    """Refuses a `--num_fewshot` that no data could meet."""
    if not isinstance(count, int) or count < 0:
        raise FvError(f"--num_fewshot is {count!r}. It must be a whole number from 0 up.")
    if count and not benchmark.training_split:
        others = ", ".join(each.title for each in BENCHMARKS.values() if each.training_split)
        raise FvError(
            f"{benchmark.title}: there is no training split for --num_fewshot to take solved claims from. "
            f"Leave that out, or run only tasks of {others}."
        )


class ShotSource:
    """A benchmark's training claims, less those that would tell a model something of a scored claim.

    In every setting with evidence, they are shown that of the given setting, which is sure to hold what they cite.

    Args:
        running: The task's claims that run, in all processes. They matter only if the training split is scored.
        sentences: `fv_sentences`.
    """

    def __init__(self, data: TaskData, running: Sequence[Claim], sentences: int) -> None:
        self._benchmark = benchmark = data.benchmark
        self._scores_training = data.split.name == benchmark.training_split
        self.split = data.split if self._scores_training else benchmark.load_split(benchmark.training_split)
        # The rest of a scored training split may be running in the benchmark's other tasks.
        self._pool = data.claims if self._scores_training else self.split.claims
        self._scored = set().union(*map(ties, running if self._scores_training else data.split.claims))
        self._evidence = None
        if data.setting != Setting.CLOSED:
            distractors = data.provenance.distractors is not False
            self._evidence = GivenEvidence(benchmark, self.split, sentences, distractors=distractors)

    def draw(self, count: int, seed: int, room: int, size: Callable[[Shot], int]) -> list[Shot]:
        """`count` shots that take at most `room` together, with the labels as even as can be and in a seeded order."""
        rng = random.Random(f"shots {seed}")
        by_label: dict[str, list[Claim]] = {}
        for claim in rng.sample(self._pool, len(self._pool)):
            if claim.label:
                by_label.setdefault(self._benchmark.labels[claim.label], []).append(claim)
        seen = set(self._scored)
        waiting = {label: _unrelated(claims, seen) for label, claims in by_label.items()}
        labels = itertools.cycle(rng.sample(sorted(waiting), len(waiting)))
        shots: list[Shot] = []
        for left, label in zip(range(count, 0, -1), labels, strict=False):
            shots.append(self._first_that_fits(waiting[label], label, room // left, size))
            seen.add(wording(shots[-1].claim))
            room -= size(shots[-1])
        rng.shuffle(shots)
        return shots

    def _first_that_fits(self, claims: Iterator[Claim], label: str, room: int, size: Callable[[Shot], int]) -> Shot:
        too_long = False
        for claim in itertools.islice(claims, _TRIES):
            evidence = self._evidence(claim) if self._evidence else []
            if (needed := self._needed(claim, evidence)) is not None:
                if shot := _filled(claim, evidence, needed, lambda shot: size(shot) <= room):
                    return shot
                too_long = True
        where = f"{self._benchmark.title}'s {self.split.name} split"
        if too_long:
            raise FvError(
                f"--num_fewshot leaves each solved claim {room} tokens, as they share half of the prompt's budget, and "
                f"too few in {where} are that short. Lower it, or raise fv_budget."
            )
        remedy = "Score another split, or fewer claims with --limit" if self._scores_training else "Lower it"
        raise FvError(
            f"--num_fewshot finds too few {label} claims in {where} that have their evidence, and are neither scored "
            f"nor on a scored claim's pages. {remedy}."
        )

    def _needed(self, claim: Claim, evidence: Sequence[PageSentence]) -> list[PageSentence] | None:
        """The sentences without which the label would not follow; `None` if they are not all there."""
        if not self._evidence or not self._benchmark.evidence_metrics:
            return list(evidence)
        if claim.label == Verdict.NOT_ENOUGH_INFO and not self._benchmark.half_true:
            return []
        by_ref = {sentence.ref: sentence for sentence in evidence}
        whole = [[by_ref[ref] for ref in refs] for refs in claim.evidence if refs and by_ref.keys() >= set(refs)]
        return min(whole, key=len, default=None)


def _filled(
    claim: Claim, evidence: Sequence[PageSentence], needed: Sequence[PageSentence], fits: Callable[[Shot], bool]
) -> Shot | None:
    """With as many sentences that are not gold as fit, and at least one: or it would teach to cite everything."""
    gold = {ref for refs in claim.evidence for ref in refs}

    def showing(chosen: Sequence[PageSentence]) -> Shot:
        shown = [sentence for sentence in evidence if sentence in chosen]
        return Shot(claim, shown, [number for number, sentence in enumerate(shown, 1) if sentence.ref in gold])

    if not fits(showing(needed)):
        return None
    ranked = (evidence[index] for index in Relevance(claim.text, evidence).ranking())
    others, chosen = [each for each in ranked if each.ref not in gold and each not in needed], list(needed)
    for sentence in others:
        if fits(showing([*chosen, sentence])):
            chosen.append(sentence)
    return None if others and len(chosen) == len(needed) else showing(chosen)


def _unrelated(claims: Sequence[Claim], seen: set[Tie]) -> Iterator[Claim]:
    return (claim for claim in claims if seen.isdisjoint(ties(claim)))
