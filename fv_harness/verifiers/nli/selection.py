"""The default verifier's selectors: which passages the classifier reads. Their constants come from training splits."""

import re
from collections.abc import Iterable, Mapping

from fv_harness._util.relevance import idf
from fv_harness.corpus.layout import WORD, english_analyzer, page_name, search_terms
from fv_harness.retrieval.selection import by_score
from fv_harness.verifiers.nli.passages import Passage, per_page

# On the scale of the selector's logits: what a passage gains for each unit of IDF that it adds of the claim, what it
# gains by a page's name that links it to those chosen, and how far behind the best passage it may then be.
_NEW_TERMS = 2.0
_LINKED = 3.0
_MARGIN = 2.0
# A short claim is judged worse on many sentences, and a long one needs them.
_TERMS_A_PASSAGE = 3
_FEWEST, _MOST = 2, 6

_PRONOUN = re.compile(r"(Its?|They|Their|He|His|She|Her)\b")
_CAPITALISED = re.compile(r"\b[A-Z]\w*")

_PAGES = 3
_PAGE_MARGIN = 2.0
_PASSAGES_A_PAGE = 3


def choose(claim: str, scores: Mapping[Passage, float]) -> list[Passage]:
    """The best passage, then those that are nearly as good or that complete it. A retriever's choice stands."""
    if chain := [passage for passage in scores if passage.sentence.chosen]:
        return chain
    analyzer = english_analyzer()
    held = {passage: set(search_terms(analyzer, passage.with_title)) for passage in scores}
    terms = set(search_terms(analyzer, claim))
    weights = {term: idf(sum(term in each for each in held.values()), len(held)) for term in sorted(terms)}
    chosen = [max(scores, key=scores.__getitem__)]

    def value(passage: Passage) -> float:
        new = held[passage].difference(*(held[each] for each in chosen))
        linked = any(_names(passage, each) or _names(each, passage) for each in chosen)
        return scores[passage] + _NEW_TERMS * sum(weights[term] for term in weights if term in new) + _LINKED * linked

    for _ in range(1, min(max(len(terms) // _TERMS_A_PASSAGE, _FEWEST), _MOST, len(scores))):
        best = max((passage for passage in scores if passage not in chosen), key=value)
        if value(best) < scores[chosen[0]] - _MARGIN:
            break
        chosen.append(best)
    # "Its director is..." settles nothing unless the title or another passage says whose.
    lacking = set(search_terms(analyzer, " ".join(_CAPITALISED.findall(claim)))).difference(
        *(held[each] for each in chosen)
    )
    return chosen + [each for each in _antecedents(chosen[0], scores) if held[each] & lacking][:1]


def _antecedents(passage: Passage, passages: Iterable[Passage]) -> list[Passage]:
    """Those that may name what its opening pronoun stands for: the sentence before it, and its page's first."""
    page, line = passage.sentence.ref
    lines = (line - 1, 0) if _PRONOUN.match(passage.text) else ()
    return [each for before in lines for each in passages if each.sentence.ref == (page, before)]


def choose_by_page(claim: str, scores: Mapping[Passage, float]) -> list[Passage]:
    """The best passages of each of the best pages."""
    best = per_page(by_score(claim, scores))[:_PAGES]
    near = [own for own in best if scores[own[0]] >= scores[best[0][0]] - _PAGE_MARGIN]
    return [passage for own in near for passage in own[:_PASSAGES_A_PAGE]]


def _names(passage: Passage, other: Passage) -> bool:
    """Whether the passage spells the name of the other's page, which is not its own."""
    name = page_name(other.title)
    words = f" {' '.join(WORD.findall(passage.text.lower()))} "
    return bool(name) and passage.sentence.ref.page != other.sentence.ref.page and f" {name} " in words
