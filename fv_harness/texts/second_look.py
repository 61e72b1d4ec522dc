"""An NLI verifier as it judges an answer's statements, which often draw on more sentences than it would pick."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from fv_harness.claims import PageSentence, Sentence, Verdict, with_title
from fv_harness.corpus.layout import english_analyzer, search_terms
from fv_harness.errors import RefusedClaimError
from fv_harness.models.identity import Identity
from fv_harness.retrieval.search import rank_sentences
from fv_harness.verifiers.identify import identify, origin
from fv_harness.verifiers.inputs import Result, read_sentences
from fv_harness.verifiers.nli.verifier import NliVerifier
from fv_harness.verifiers.protocol import Verifier

# These were chosen on RAGTruth's training answers.
_SHORTLIST = 16
_MOST_NEW_TERMS = 4
_MOST_ADDED = 4


def terms(text: str) -> set[str]:
    """The stems of its words, less the commonest words."""
    return set(search_terms(english_analyzer(), text))


class SecondLook:
    """Judges a claim again if it was not supported, although all but a few of its words are somewhere in the evidence.

    The large classifier then reads what was cited, with the sentences that hold the other words.
    """

    searches_corpus = False

    def __init__(self, verifier: NliVerifier) -> None:
        self._verifier, self.least_batch_size = verifier, verifier.least_batch_size
        self.trained_search = verifier.trained_search
        origin(self).arguments = origin(verifier).arguments

    @property
    def identity(self) -> Identity:
        """The verifier's, told apart so that neither resumes from the other's answers."""
        inner = identify(cast(Verifier, self._verifier))
        return inner.model_copy(update={"kind": f"{inner.kind}, with a second look"})

    def fits(self, claim: str) -> bool:
        """Whether the classifier takes a claim of this length."""
        try:
            return self._verifier.room(claim) > 0
        except RefusedClaimError:
            return False

    def verify(self, claims: list[str], evidence: list[list[Sentence]] | None) -> list[Result]:
        """A result for each claim."""
        given = [_distinct(read_sentences(own)) for own in evidence or [[]] * len(claims)]
        shown = [_shortlist(claim, own) for claim, own in zip(claims, given, strict=True)]
        results = cast(list[Result], self._verifier.verify(claims, shown))
        wider = {
            number: sentences
            for number, result in enumerate(results)
            if result["verdict"] != Verdict.SUPPORTS
            and (sentences := _completed(claims[number], result, given[number]))
        }
        again = [claims[number] for number in wider]
        scores = self._verifier.score(again, list(wider.values()))
        for number, result in zip(wider, self._verifier.conclude(again, scores, cascade=False), strict=True):
            results[number] = result
            for sentence in result["evidence"]:
                del sentence["chosen"]
        return results


def _distinct(sentences: Sequence[PageSentence]) -> list[PageSentence]:
    """Retrieved chunks overlap, and a sentence's copies would crowd out the others."""
    first: dict[tuple[str, str], PageSentence] = {}
    for sentence in sentences:
        first.setdefault((sentence.title, sentence.text), sentence)
    return list(first.values())


def _shortlist(claim: str, sentences: list[PageSentence]) -> list[PageSentence]:
    """The selector takes most of the time, and a statement shares words with its source."""
    if len(sentences) <= _SHORTLIST:
        return sentences
    best = set(rank_sentences(sentences, claim)[:_SHORTLIST])
    return [sentence for sentence in sentences if sentence in best]


def _completed(claim: str, result: Result, sentences: Sequence[PageSentence]) -> list[PageSentence]:
    """The cited sentences, then each one that adds most words of the claim. None if too many words are in none."""
    wanted = terms(claim)
    held = [wanted & terms(with_title(each.title, each.text)) for each in sentences]
    places = {sentence.ref: place for place, sentence in enumerate(sentences)}
    cited = [places[sentence.ref] for sentence in read_sentences(result["evidence"])]
    if not cited or len(wanted.difference(*held)) > _MOST_NEW_TERMS:
        return []
    chosen = list(cited)
    for _ in range(_MOST_ADDED):
        missing = wanted.difference(*(held[place] for place in chosen))
        gains = [(len(missing & own), -min(abs(place - each) for each in cited)) for place, own in enumerate(held)]
        if not max(gains)[0]:
            break
        chosen.append(gains.index(max(gains)))
    return [replace(sentences[place], chosen=True) for place in chosen]
