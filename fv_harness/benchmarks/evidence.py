"""The evidence that comes with a claim in the given setting."""

import itertools
import random
from collections.abc import Callable, Iterable

from fv_harness.benchmarks.base import Benchmark, Split, resolve, whole_gold_sets
from fv_harness.claims import Claim, PageSentence
from fv_harness.corpus.layout import Page
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.retrieval.retriever import Retriever, open_retriever


class GivenEvidence:
    """That of one split's claims: their own documents, or else a gold set, alone or among distractors.

    Attributes:
        read: Looks up the pages that it is in.
    """

    def __init__(self, benchmark: Benchmark, split: Split, count: int, *, distractors: bool) -> None:
        self.read, self._count = benchmark.document_reader(split), count
        self._has_documents = benchmark.has_documents
        self._bm25 = open_retriever("bm25", benchmark.corpus()) if distractors and not self._has_documents else None

    def __call__(self, claim: Claim) -> list[PageSentence]:
        """The sentences to show."""
        if self._bm25:
            return gold_among_distractors(claim, self._bm25, self._count)
        return documents(claim, self.read) if self._has_documents else gold_set(claim, self.read)

    def search_ahead(self, claims: Iterable[Claim]) -> None:
        """Searches on all cores for these claims' distractors."""
        if bm25 := self._bm25:
            bm25.search_ahead((claim, distractor_depth(claim, bm25.corpus, self._count)) for claim in claims)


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
