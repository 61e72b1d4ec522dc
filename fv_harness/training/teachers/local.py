"""The teacher that needs no key: sentence embeddings and an NLI model.

It is much weaker than GPT-4. As it only selects and splits text, its decompositions nearly always pass the review. One
sentence seldom entails a whole claim, so most of its step labels are NOT ENOUGH INFO. As a judge it catches only plain
contradictions, and does not mark down steps that are beside the point. Its marks differ by label, which
`pairs.scale_within_claim` takes out.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from statistics import fmean

import numpy as np

from fv_harness.claims import Verdict
from fv_harness.errors import Failure
from fv_harness.models.embedder import Embedder, Vectors
from fv_harness.models.nli import NliClassifier
from fv_harness.models.pretrained import public_name
from fv_harness.prompts.answer import Step
from fv_harness.training.teachers.base import (
    Attempt,
    Compression,
    DecomposedStep,
    Decomposition,
    FactLabel,
    Judgement,
    Review,
    Teacher,
    Thinking,
)
from fv_harness.training.teachers.config import TeacherConfig
from fv_harness.training.teachers.extractive import clauses, content_words, queries

# Cosines: a step concerns a fact or rests on a sentence; it quotes the claim; it repeats another step.
_RELATED, _QUOTED, _REPEATED = 0.45, 0.6, 0.9
_SENTENCES_A_STEP = 2
_REPORTING = re.compile(r"\b(?:said|says?|claim(?:s|ed)|wrote|tweeted|stated|asserted)\b")
_OPPOSITE = {Verdict.SUPPORTS: Verdict.REFUTES, Verdict.REFUTES: Verdict.SUPPORTS}


class LocalTeacher(Teacher):
    """Selects and splits the text it is given. It cannot judge grammar or factual correctness."""

    def __init__(self, config: TeacherConfig) -> None:
        self._config = config
        self._embedder = Embedder(config.embedder, config.batch_size)

    @cached_property
    def _nli(self) -> NliClassifier:
        return NliClassifier(self._config.nli)

    @property
    def name(self) -> str:
        return f"local ({public_name(self._config.embedder)}, {public_name(self._config.nli)})"

    def compress(self, items: Sequence[Compression], count: int, max_words: int) -> list[list[str] | Failure]:
        return [queries(item.claim, item.chain, max_words)[:count] or Failure("the claim is empty") for item in items]

    def score_queries(
        self, items: Sequence[Compression], queries: Sequence[Sequence[str]]
    ) -> list[list[float] | Failure]:
        groups = self._embedder.embed([[item.claim, *texts] for item, texts in zip(items, queries, strict=True)])
        return [np.clip(vectors[1:] @ vectors[0], 0, 1).tolist() for vectors in groups]

    def decompose(self, items: Sequence[Thinking]) -> list[Decomposition | Failure]:
        """Steps are clauses at first, and whole sentences once that has been turned down."""
        facts = [clauses(item.claim) for item in items]
        steps = [
            list(item.sentences) if item.feedback else [part for text in item.sentences for part in clauses(text)]
            for item in items
        ]
        fact_vectors, step_vectors = self._embedder.embed(facts), self._embedder.embed(steps)
        evidence_vectors = self._embedder.embed([item.evidence for item in items])
        concerned = [_concerned(*arguments) for arguments in zip(steps, step_vectors, fact_vectors, strict=True)]
        readings = self._nli.read(
            [
                (text, facts[index][fact])
                for index, texts in enumerate(steps)
                for text, about in zip(texts, concerned[index], strict=True)
                for fact in about
            ]
        )
        results: list[Decomposition | Failure] = []
        for index, texts in enumerate(steps):
            decomposed = tuple(
                DecomposedStep(
                    text,
                    tuple(FactLabel(fact, _likeliest(readings[text, facts[index][fact]])) for fact in about),
                    _nearest(evidence_vectors[index] @ vector),
                )
                for text, vector, about in zip(texts, step_vectors[index], concerned[index], strict=True)
            )
            results.append(Decomposition(tuple(facts[index]), decomposed) if texts else Failure("no reasoning"))
        return results

    def review(self, items: Sequence[Thinking], decompositions: Sequence[Decomposition]) -> list[Review | Failure]:
        """The lower of two means: how far the source entails each step, and how much of each sentence is kept."""
        sources = [
            [(_source(step.text, item.sentences), step.text) for step in decomposition.steps]
            for item, decomposition in zip(items, decompositions, strict=True)
        ]
        readings = self._nli.read([pair for pairs in sources for pair in pairs if pair[0] != pair[1]])
        results: list[Review | Failure] = []
        for item, pairs in zip(items, sources, strict=True):
            entailed = fmean([readings[pair][Verdict.SUPPORTS] if pair in readings else 1.0 for pair in pairs] or [0])
            kept = fmean([_share(text, " ".join(step for _, step in pairs)) for text in item.sentences] or [0])
            fault = "Steps say what the source does not." if entailed < kept else "Parts of the source are missing."
            results.append(Review(min(entailed, kept), fault if min(entailed, kept) < 1 else ""))
        return results

    def judge(self, items: Sequence[Attempt]) -> list[Judgement | Failure]:
        """Consistency falls with each step that repeats another or says the opposite of its label.

        Logic falls with the probability that the steps prove another verdict. NLI says "neutral" of most reasoning,
        because it cannot follow it, so that reading counts neither for NOT ENOUGH INFO nor against the others.
        """
        embedded = self._embedder.embed([[item.claim, *(step.text for step in item.answer.steps)] for item in items])
        chains = [_arguments(item.answer.steps, vectors) for item, vectors in zip(items, embedded, strict=True)]
        wholes = [" ".join(step.text for step in steps) for steps, _ in chains]
        pairs = [(whole, item.claim) for item, whole in zip(items, wholes, strict=True) if whole]
        for item, (steps, _) in zip(items, chains, strict=True):
            pairs += [(step.text, item.claim) for step in steps if step.label in _OPPOSITE]
        readings = self._nli.read(pairs)
        results: list[Judgement | Failure] = []
        for item, whole, (steps, vectors) in zip(items, wholes, chains, strict=True):
            repeats = np.tril(vectors @ vectors.T, -1).max(axis=1, initial=0) >= _REPEATED
            sound = [
                not repeated
                and not (
                    step.label in _OPPOSITE and _likeliest(readings[step.text, item.claim]) == _OPPOSITE[step.label]
                )
                for step, repeated in zip(steps, repeats, strict=True)
            ]
            verdict, logic = item.answer.verdict, 0.0
            if whole and verdict:
                logic = 1 - max(readings[whole, item.claim][other] for other in _OPPOSITE if other != verdict)
            results.append(Judgement(1 + 4 * fmean(sound or [0]), None, 1 + 4 * logic, None))
        return results


def _arguments(steps: Sequence[Step], vectors: Vectors) -> tuple[Sequence[Step], Vectors]:
    """The steps and their vectors, less a first one that only states the claim, whose vector leads `vectors`."""
    skipped = int(bool(steps) and _states_claim(steps[0].text, vectors[0] @ vectors[1]))
    return steps[skipped:], vectors[1 + skipped :]


def _states_claim(opening: str, cosine: float) -> bool:
    return bool(cosine >= (_QUOTED if _REPORTING.search(opening) else _REPEATED))


def _concerned(steps: Sequence[str], step_vectors: Vectors, fact_vectors: Vectors) -> list[list[int]]:
    """Each step's facts. A ruling opens by reporting the claim, which NLI would take for support."""
    concerned = []
    for position, (text, cosines) in enumerate(zip(steps, step_vectors @ fact_vectors.T, strict=True)):
        best = cosines.max(initial=-1)
        reports = position == 0 and best >= _QUOTED and _REPORTING.search(text)
        concerned.append([] if reports else np.flatnonzero(cosines >= min(best, _RELATED)).tolist())
    return concerned


def _nearest(cosines: Vectors) -> tuple[int, ...]:
    ranked = np.argsort(-cosines, kind="stable")[:_SENTENCES_A_STEP]
    return tuple(int(index) for index in ranked if cosines[index] >= _RELATED)


def _likeliest(reading: dict[Verdict, float]) -> Verdict:
    return max(reading, key=reading.__getitem__)


def _share(text: str, within: str) -> float:
    """The share of the text's content words that `within` has."""
    words = set(content_words(text))
    return len(words & set(content_words(within))) / len(words) if words else 1.0


def _source(step: str, sentences: Sequence[str]) -> str:
    return step if step in sentences else max(sentences, key=lambda text: _share(step, text), default="")
