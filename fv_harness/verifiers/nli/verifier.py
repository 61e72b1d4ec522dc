"""The default verifier: a cross-encoder picks sentences, and an NLI classifier judges them. It needs no training."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import torch

from fv_harness.claims import (
    THREE_LABELS,
    THREE_VERDICTS,
    PageSentence,
    SentenceRef,
    Verdict,
    encodable,
    likeliest_verdict,
    sentence_fields,
)
from fv_harness.errors import RefusedClaimError
from fv_harness.models.cross_encoder import Reranker
from fv_harness.models.identity import Identity
from fv_harness.models.nli import NliClassifier
from fv_harness.models.pretrained import public_name
from fv_harness.models.weights import BASE_NLI, LARGE_NLI, RERANKER
from fv_harness.retrieval.search import rank_sentences
from fv_harness.retrieval.selection import Selector, score_candidates
from fv_harness.verifiers.corpus_evidence import TrainedSearch, with_evidence
from fv_harness.verifiers.inputs import Result
from fv_harness.verifiers.nli.cascade import read_in_cascade
from fv_harness.verifiers.nli.page_rule import Judged, PageRule, Shortlist, page_places
from fv_harness.verifiers.nli.passages import Passage, join, make_passages, per_page
from fv_harness.verifiers.nli.selection import choose, choose_by_page

# Raised by any change to the method that can change a result.
VERSION = 2

# Of longer evidence, the selector reads those passages that BM25 ranks highest.
MOST_SCORED = 32
_SPECIAL_TOKENS = 4
_NO_EVIDENCE = dict.fromkeys(THREE_VERDICTS, 0.0) | {Verdict.NOT_ENOUGH_INFO: 1.0}

Scores = Mapping[Passage, float]


class _Reading(NamedTuple):
    """Passages that were read together, best first, and the classifier's probabilities."""

    passages: list[Passage]
    probabilities: Mapping[Verdict, float]

    @property
    def verdict(self) -> Verdict | None:
        return likeliest_verdict(self.probabilities, THREE_LABELS)


class NliVerifier:
    """Verifies claims against given sentences, or against those that search finds in a corpus.

    Args:
        classifier: Any NLI or grounding classifier of (evidence, claim) pairs, which then judges alone. By default a
            small one judges what it is sure of, and a large one the rest.
        selector: A cross-encoder that gives a (claim, sentence) pair one score.
        labels: What the classifier's outputs mean, as in `unsupported/supported`, where its config does not say.
        revision: Of the classifier; by default, of the large one, which then judges alone.
        dtype: `auto` is the fastest on this device. In `float32`, every machine gives the same results.

    Attributes:
        page_rule: How a fine-tuned verifier judges pages apart.
        trained_search: How its sentences were found in training.
        most_scored: The most passages of a claim that the selector reads.
        tuned: The name of a fine-tuned verifier, and its folder on this machine.
    """

    searches_corpus = False
    # It forms its own batches by length, for which it needs several claims at a time.
    least_batch_size = 32

    def __init__(
        self,
        classifier: str | None = None,
        *,
        selector: str = RERANKER,
        labels: str | Sequence[str] | None = None,
        revision: str | None = None,
        dtype: str = "auto",
        device: str | torch.device | None = None,
    ) -> None:
        options: dict[str, Any] = {"dtype": dtype, "device": device}
        names = labels.split("/") if isinstance(labels, str) else labels
        self._classifier = NliClassifier(classifier or LARGE_NLI, names, revision=revision, **options)
        self._first = None if classifier or revision or labels else NliClassifier(BASE_NLI, **options)
        self._selector, self._dtype = Reranker(selector, **options), dtype
        self.page_rule: PageRule | None = None
        self.trained_search: TrainedSearch | None = None
        self.most_scored = MOST_SCORED
        self.tuned: tuple[str, str] | None = None

    @property
    def identity(self) -> Identity:
        """What decides its answers."""
        roles = {"selector": self._selector, "first_classifier": self._first, "classifier": self._classifier}
        models = {role: model for role, model in roles.items() if model}
        selector, *judges = (model.description for model in models.values())
        label = f"NLI verifier {VERSION} ({selector} picks, {' or else '.join(judges)} judges)"
        sources = {role: model.name for role, model in models.items()}
        if self.tuned:
            name, folder = self.tuned
            label, sources = f"NLI verifier {VERSION}, fine-tuned ({public_name(name)})", {"model": folder}
        settings: dict[str, Any] = {"labels": [verdict.value for verdict in self._classifier.verdicts]}
        if self.most_scored != MOST_SCORED:
            settings["most_scored"] = self.most_scored
        if self.page_rule:
            settings["page_rule"] = asdict(self.page_rule) | {"weights": list(self.page_rule.weights)}
        return Identity(
            kind=f"NLI verifier {VERSION}",
            weights={role: model.weights for role, model in models.items()},
            settings=settings,
            precision=self._classifier.precision,
            label=label,
            sources=sources,
        )

    def verify(
        self,
        claims: str | Sequence[str],
        evidence: Sequence[Any] | None = None,
        *,
        corpus: str | os.PathLike[str] | None = None,
        retriever: str | None = None,
        by_page: bool | None = None,
    ) -> Result | list[Result]:
        """Checks one claim against a list of sentences, or a list of claims against a list for each.

        Args:
            evidence: Strings of any length, or mappings with `text` and optionally `title`, `page` and `line`.
            corpus: A folder made by `fv index` or `fv prepare`, to search in place of `evidence`.
            retriever: How to search it; by default, as a task on that corpus does.
            by_page: Judges each of the best pages apart, and adds `page_verdicts`. The default for SciFact's corpus.

        Returns:
            For each claim: `verdict`, `probabilities`, and the sentences that were read as `evidence`, best
            first. Without evidence, the verdict is NOT ENOUGH INFO.
        """
        given = with_evidence(claims, evidence, corpus, retriever, self._dtype, self.trained_search)
        by_page = given.by_page if by_page is None else by_page
        if given.evidence is None:
            warnings.warn("An NLI verifier needs evidence: closed book, it says NOT ENOUGH INFO.", stacklevel=2)
        texts = [encodable(claim) for claim in given.claims]
        shown = given.evidence or [[]] * len(texts)
        scores = self.score(texts, shown)
        if by_page and (rule := self.page_rule):
            judged = self.judge(texts, shown, scores, rule.shortlist)
            results = [rule.result(own) if own else _result([], by_page) for own in judged]
        else:
            results = self.conclude(texts, scores, by_page=by_page)
        return results[0] if given.single else results

    def score(self, claims: Sequence[str], evidence: Sequence[Sequence[PageSentence]]) -> list[Scores]:
        """The selector's logit for each passage of each claim."""
        pools = [self._pool(*each) for each in zip(claims, evidence, strict=True)]
        return list(score_candidates(self._selector, claims, pools))

    def conclude(
        self, claims: Sequence[str], scores: Sequence[Scores], *, by_page: bool = False, cascade: bool = True
    ) -> list[Result]:
        """Each claim's result, from its best passages read together. Without `cascade`, the large model judges."""
        asked = [(claim, self._groups(claim, own, by_page)) for claim, own in zip(claims, scores, strict=True)]
        pairs = [(join(group), claim) for claim, own in asked for group in own]
        if self._first and cascade:
            read = read_in_cascade(self._first, self._classifier, pairs, by_page=by_page)
        else:
            read = self._classifier.read(pairs)
        return [_result([_Reading(group, read[join(group), claim]) for group in own], by_page) for claim, own in asked]

    def judge(
        self,
        claims: Sequence[str],
        evidence: Sequence[Sequence[PageSentence]],
        scores: Sequence[Scores],
        shortlist: Shortlist,
    ) -> list[list[Judged]]:
        """Each claim's best passages, read one by one for a `PageRule`."""
        asked = [(claim, shortlist(own, shown)) for claim, own, shown in zip(claims, scores, evidence, strict=True)]
        read = self._classifier.read([(each.with_title, claim) for claim, chosen in asked for each in chosen])
        return [
            [Judged(each, read[each.with_title, claim], own[each], places[each.sentence.ref.page]) for each in chosen]
            for (claim, chosen), own, places in zip(asked, scores, map(page_places, evidence), strict=True)
        ]

    def room(self, claim: str) -> int:
        """The tokens that the claim leaves for evidence."""
        window, length = self._classifier.window, self._classifier.count(claim)
        if length > window // 2:
            raise RefusedClaimError(
                f"The claim {claim[:40]!r} has {length:,} tokens, and the classifier takes at most {window // 2}. "
                "Split it into shorter claims."
            )
        return window - length - _SPECIAL_TOKENS

    def _pool(self, claim: str, sentences: Sequence[PageSentence]) -> list[Passage]:
        passages = make_passages(sentences, self.room(claim), self._classifier.count)
        if len(passages) <= self.most_scored:
            return passages
        numbered = [PageSentence(SentenceRef("", n), each.title, each.text) for n, each in enumerate(passages)]
        ranked = [passages[each.ref.line] for each in rank_sentences(numbered, claim)]
        return sorted(ranked, key=lambda passage: not passage.sentence.chosen)[: self.most_scored]

    def _groups(self, claim: str, scores: Scores, by_page: bool) -> list[list[Passage]]:
        """What is read together. A group that would not fit loses its last passages, so that none is cut."""
        if not scores:
            return []
        select: Selector[Passage] = choose_by_page if by_page else choose
        chosen, room = select(claim, scores), self.room(claim)
        groups = per_page(chosen) if by_page else [chosen]
        for group in groups:
            while len(group) > 1 and self._classifier.count(join(group)) > room:
                group.pop()
        return groups


def _result(readings: Sequence[_Reading], by_page: bool) -> Result:
    """Of several pages, the one that settles the claim most surely gives the verdict."""
    ranked = sorted(readings, key=lambda each: each.probabilities[Verdict.NOT_ENOUGH_INFO])
    surest = ranked[0] if ranked else _Reading([], _NO_EVIDENCE)
    relied_on = [surest, *(each for each in ranked[1:] if each.verdict in (Verdict.SUPPORTS, Verdict.REFUTES))]
    sentences = dict.fromkeys(passage.sentence for each in relied_on for passage in each.passages)
    result: Result = {
        "verdict": surest.verdict and surest.verdict.value,
        "probabilities": {verdict.value: share for verdict, share in surest.probabilities.items()},
        "evidence": [sentence_fields(sentence) for sentence in sentences],
    }
    if by_page:
        result["page_verdicts"] = {
            each.passages[0].sentence.ref.page: each.verdict.value for each in ranked if each.verdict
        }
    return result
