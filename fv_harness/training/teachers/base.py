"""What a teacher is asked, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from fv_harness.claims import Verdict
from fv_harness.errors import Failure
from fv_harness.prompts.answer import Answer


@dataclass(frozen=True)
class Compression:
    """A claim, and the evidence found for it so far."""

    claim: str
    chain: tuple[str, ...]


@dataclass(frozen=True)
class Thinking:
    """A fact-checker's reasoning about a claim, sentence by sentence.

    Attributes:
        feedback: The review of each earlier decomposition that was turned down.
    """

    claim: str
    evidence: tuple[str, ...]
    sentences: tuple[str, ...]
    feedback: tuple[str, ...] = ()


@dataclass(frozen=True)
class FactLabel:
    """What a step says about one atomic fact, which is given by its index."""

    fact: int
    verdict: Verdict


@dataclass(frozen=True)
class DecomposedStep:
    """One step of the reasoning, with the indices of the evidence sentences that it rests on."""

    text: str
    labels: tuple[FactLabel, ...]
    evidence: tuple[int, ...]

    @property
    def verdict(self) -> Verdict | None:
        """One refuted fact refutes; support needs every fact of the step. `None` without labels."""
        found = {label.verdict for label in self.labels}
        return next((v for v in (Verdict.REFUTES, Verdict.NOT_ENOUGH_INFO, Verdict.SUPPORTS) if v in found), None)


@dataclass(frozen=True)
class Decomposition:
    """The claim's atomic facts, and the reasoning as steps."""

    facts: tuple[str, ...]
    steps: tuple[DecomposedStep, ...]


@dataclass(frozen=True)
class Review:
    """How well steps keep to their source, from 0 to 1, and what to mend."""

    consistency: float
    feedback: str


@dataclass(frozen=True)
class Attempt:
    """A model's answer, with what it was shown. The judge is not told the gold label."""

    claim: str
    evidence: tuple[str, ...]
    answer: Answer


@dataclass(frozen=True)
class Judgement:
    """Four scores from 1 to 5, with `None` for what this teacher cannot judge."""

    consistency: float | None
    grammar: float | None
    logic: float | None
    correctness: float | None


class Teacher(ABC):
    """Every method takes a batch and gives one result, or a `Failure`, for each item in order."""

    @property
    @abstractmethod
    def name(self) -> str:
        """Names the teacher in outputs and cards. It holds no address, path or key."""

    @abstractmethod
    def compress(self, items: Sequence[Compression], count: int, max_words: int) -> list[list[str] | Failure]:
        """Up to `count` different queries for finding the next evidence, the best first."""

    @abstractmethod
    def score_queries(
        self, items: Sequence[Compression], queries: Sequence[Sequence[str]]
    ) -> list[list[float] | Failure]:
        """How well each of an item's queries keeps the claim's intention, from 0 to 1."""

    @abstractmethod
    def decompose(self, items: Sequence[Thinking]) -> list[Decomposition | Failure]:
        """Splits the claim into atomic facts and the reasoning into labelled steps."""

    @abstractmethod
    def review(self, items: Sequence[Thinking], decompositions: Sequence[Decomposition]) -> list[Review | Failure]:
        """Checks each decomposition against its source."""

    @abstractmethod
    def judge(self, items: Sequence[Attempt]) -> list[Judgement | Failure]:
        """Scores a model's answers."""
