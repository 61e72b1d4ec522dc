"""Labelled claims with the sentences that a verifier would be shown, and the pairs that each model learns from."""

import logging
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tqdm import tqdm

from fv_harness.benchmarks.custom import Custom
from fv_harness.benchmarks.evidence import documents
from fv_harness.claims import Claim, PageSentence, Verdict, letters_and_digits, with_title
from fv_harness.errors import FvError
from fv_harness.methods.nli_verifier.config import ClaimsConfig
from fv_harness.retrieval.chain.pool import clean
from fv_harness.retrieval.retriever import check_retriever_name, open_retriever
from fv_harness.training.chains import Data, TrainingClaim
from fv_harness.training.evaluation_claims import Exclusion
from fv_harness.training.labelled_claims import GoldSets, LabelledClaims
from fv_harness.verifiers.nli.page_rule import Shortlist
from fv_harness.verifiers.nli.passages import Passage, join

logger = logging.getLogger(__name__)

# A sentence that the user quotes is looked for among so many that a search for it finds.
_QUOTE_DEPTH = 50
# Gold sentences are few, so the selector sees each this often in an epoch.
_GOLD_REPEATS = 2
# The classifier costs far more, so it sees only this many of a claim's other sentences.
_WRONG_SENTENCES = 2


@dataclass(frozen=True)
class ShownClaim:
    """A labelled claim.

    Attributes:
        verdicts: Those that count as right: for NOT SUPPORTED there are two.
        gold: Alternative sets of sentences; none if there is no evidence, or the data does not mark it.
        shown: What a task would show, best first.
    """

    claim: str
    verdicts: tuple[Verdict, ...]
    gold: GoldSets
    shown: tuple[PageSentence, ...]
    held_out: bool

    @property
    def gold_sentences(self) -> list[PageSentence]:
        """Those of all the sets, each once."""
        return list(dict.fromkeys(sentence for gold in self.gold for sentence in gold))

    def is_gold(self, sentence: PageSentence) -> bool:
        """Whether it is in any of the sets, chosen by a retriever or not."""
        return replace(sentence, chosen=False) in self.gold_sentences


class TextPair(NamedTuple):
    """Two texts as a model reads them, and the answers that count as right."""

    first: str
    second: str
    right: tuple[bool, ...] | tuple[Verdict, ...]


class TuningClaims:
    """The claims that a recipe names, in seeded order.

    Attributes:
        held_out: The ids of the claims that are kept from training.
    """

    def __init__(self, config: ClaimsConfig, seed: int, exclusion: Exclusion | None = None) -> None:
        if config.retriever:
            check_retriever_name(config.retriever)
        labels = {str(label): meaning for label, meaning in (config.labels or {}).items()}
        self.source = source = LabelledClaims(
            config.benchmark,
            config.split,
            config.file,
            config.corpus,
            columns=config.columns,
            labels=labels,
            exclusion=exclusion,
        )
        self._config, self.benchmark, self.corpus = config, source.benchmark, source.corpus
        if not self.corpus and not any(claim.pages for claim in source.split.claims):
            raise FvError(f"{source.title} has no evidence. Add that column, or name a corpus with claims.corpus=DIR.")
        self._read, self.claims = source.read, list(source.claims)
        random.Random(seed).shuffle(self.claims)
        del self.claims[config.limit or len(self.claims) :]
        self.held_out = self._hold_out()

    @property
    def has_gold(self) -> bool:
        """Whether sentences are marked as evidence. Beside a corpus, a table's evidence column marks them."""
        return any(claim.evidence or self._quotes(claim) for claim in self.claims)

    def ranker_data(self) -> Data:
        """A ranker is quick, so it also gets the claims past the limit that share no page with those held out."""
        assert self.corpus
        name, golds = self.benchmark.name, [(claim, self._gold(claim)) for claim in self.source.claims]
        pages = {claim.id: {sentence.ref.page for each in gold for sentence in each} for claim, gold in golds}
        held_out = {page for each in self.held_out for page in pages[each]}
        taught = {claim.id for claim in self.claims} - self.held_out
        train = [
            TrainingClaim(clean(claim.text), frozenset(self.source.verdicts(claim)), gold, self.corpus, name)
            for claim, gold in golds
            if gold and (claim.id in taught or held_out.isdisjoint(pages[claim.id]))
        ]
        return Data(train, sources={name: self.source})

    def examples(self, name: str | None = None) -> list[ShownClaim]:
        """Leaves out, with a warning, claims none of whose gold sets is whole in the corpus.

        Args:
            name: A retriever's, in place of the recipe's.
        """
        name, count = name or self._config.retriever or self.benchmark.retriever, self._config.sentences
        retriever = open_retriever(name, self.corpus, self.claims) if self.corpus else None
        if retriever:
            retriever.search_ahead((claim, count) for claim in self.claims)
        examples = []
        for claim in tqdm(self.claims, "search"):
            gold = self._gold(claim)
            if gold or not (claim.evidence or self._quotes(claim)):
                shown = tuple(retriever.find(claim, count) if retriever else documents(claim, self._read))
                verdicts, held_out = self.source.verdicts(claim), claim.id in self.held_out
                examples.append(ShownClaim(claim.text, verdicts, gold, shown, held_out))
        if left_out := len(self.claims) - len(examples):
            logger.warning("Left out %d of %d claims whose evidence is not in the corpus.", left_out, len(self.claims))
        if len({each.held_out for each in examples if each.gold or not self.has_gold}) < 2:
            raise FvError("Too few claims have their evidence in the corpus. Check that it is the right corpus.")
        return examples

    def _gold(self, claim: Claim) -> GoldSets:
        return self._quoted(claim) if self._quotes(claim) else self.source.gold(claim)

    def _quotes(self, claim: Claim) -> bool:
        marks = isinstance(self.benchmark, Custom) and self.corpus and claim.pages
        return bool(marks) and claim.label != Verdict.NOT_ENOUGH_INFO

    def _quoted(self, claim: Claim) -> GoldSets:
        """The corpus's own sentences for the claim's evidence, as one gold set."""
        assert self.corpus
        search, gold = open_retriever("bm25", self.corpus), []
        for quote in documents(claim, self._read):
            wanted = letters_and_digits(quote.text)
            if not (same := [s for s in search(quote.text, _QUOTE_DEPTH) if letters_and_digits(s.text) == wanted]):
                return ()
            gold.append(same[0])
        return (tuple(gold),)

    def _hold_out(self) -> set[str | int]:
        held_out = self.source.whole_groups(self.claims, self._config.held_out * len(self.claims))
        if not held_out:
            raise FvError(
                f"None of the {len(self.claims)} claims can be held out, as they are too few or share their evidence. "
                "Give more claims, or raise claims.held_out."
            )
        return held_out


def selector_pairs(example: ShownClaim, negatives: int, rng: random.Random) -> Iterator[TextPair]:
    """The gold sentences against others that search found: in thirds, its best, some of the gold's pages, and any."""
    gold = example.gold_sentences
    if gold or Verdict.NOT_ENOUGH_INFO in example.verdicts:
        others = [sentence for sentence in example.shown if not example.is_gold(sentence)]
        best, rest = others[: negatives // 3], others[negatives // 3 :]
        rng.shuffle(rest)
        pages = {sentence.ref.page for sentence in gold}
        near = [sentence for sentence in rest if sentence.ref.page in pages][: negatives // 3]
        for sentence in (*gold * _GOLD_REPEATS, *list(dict.fromkeys([*best, *near, *rest]))[:negatives]):
            yield TextPair(example.claim, with_title(sentence.title, sentence.text), (sentence in gold,))


def sentence_pairs(example: ShownClaim, scores: Mapping[Passage, float]) -> Iterator[TextPair]:
    """Each gold passage alone, and the best others, which are NOT ENOUGH INFO whatever the claim's label."""
    wrong = [each for each in Shortlist()(scores, example.shown) if not example.is_gold(each.sentence)]
    for passage in scores:
        if example.is_gold(passage.sentence):
            yield TextPair(passage.with_title, example.claim, example.verdicts)
    for passage in wrong[:_WRONG_SENTENCES]:
        yield TextPair(passage.with_title, example.claim, (Verdict.NOT_ENOUGH_INFO,))


def claim_pair(example: ShownClaim, picked: Sequence[Passage]) -> TextPair:
    """The picked passages as one text, with what they lack of the nearest gold set, so that the label holds."""
    held = {replace(passage.sentence, chosen=False) for passage in picked}
    missing = min(([each for each in gold if each not in held] for gold in example.gold), key=len, default=[])
    text = join([*picked, *(Passage(each, each.title, each.text) for each in missing)])
    return TextPair(text, example.claim, example.verdicts)
