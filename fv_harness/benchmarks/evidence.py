"""The evidence that comes with a claim in the given setting."""

import itertools
import random
from collections.abc import Callable

from fv_harness.benchmarks.base import resolve, whole_gold_sets
from fv_harness.claims import Claim, PageSentence
from fv_harness.corpus.layout import Page
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.retrieval.retriever import Retriever


def documents(claim: Claim, read: Callable[[str], Page | None]) -> list[PageSentence]:
    """Every sentence of the claim's own documents."""
    sentences = []
    for page_id in claim.pages:
        if not (page := read(page_id)):
            raise FvError(f"Claim {claim.id} cites document {page_id}, which the corpus lacks. Use the whole corpus.")
        sentences += page.sentences
    return sentences


def gold_set(claim: Claim, read: Callable[[str], Page | None]) -> list[PageSentence]:
    """The smallest whole gold set, or failing that what exists of the first, in seeded order."""
    whole = whole_gold_sets(claim, read)
    sentences = min(whole, key=len) if whole else resolve(claim.evidence[0] if claim.evidence else (), read)
    random.Random(f"gold {claim.id}").shuffle(sentences)
    return sentences


def distractor_depth(claim: Claim, corpus: Corpus, count: int) -> int:
    """How many sentences `gold_among_distractors` asks the retriever for."""
    return count + len(resolve(itertools.chain(*claim.evidence), corpus.page))


def gold_among_distractors(claim: Claim, retriever: Retriever, count: int) -> list[PageSentence]:
    """One gold set, filled up to `count` with the best non-gold sentences, in seeded order.

    Where the search finds too few, sentences drawn from the whole corpus make up the count,
    which would otherwise be a sign of NOT ENOUGH INFO.
    """
    corpus, rng = retriever.corpus, random.Random(f"distractors {claim.id}")
    shown = gold_set(claim, corpus.page)
    gold = resolve(itertools.chain(*claim.evidence), corpus.page)
    # Told apart by content, since a gold id and the corpus's may differ in Unicode form.
    taken = {(sentence.title, sentence.text) for sentence in gold}
    depth = distractor_depth(claim, corpus, count)
    drawn = rng.sample(range(corpus.num_sentences), min(2 * depth, corpus.num_sentences))
    for sentence in itertools.chain(retriever.find(claim, depth), map(corpus.sentence_at, drawn)):
        if len(shown) >= count:
            break
        if (sentence.title, sentence.text) not in taken:
            taken.add((sentence.title, sentence.text))
            shown.append(sentence)
    rng.shuffle(shown)
    return shown
