"""What one task puts to a model: its claims, and the evidence for each. Knows nothing of requests."""

import hashlib
import logging
import random
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.base import Benchmark, Split, count_unresolved
from fv_harness.benchmarks.custom import Custom, open_claims
from fv_harness.benchmarks.evidence import GivenEvidence
from fv_harness.claims import Claim, PageSentence, SentenceRef
from fv_harness.corpus.published import open_corpus
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.harness.options import Options
from fv_harness.models.training_record import TrainingRecord, find_record
from fv_harness.retrieval.retriever import Retriever, check_retriever_name, open_retriever
from fv_harness.runs.samples import PageReader, claim_document
from fv_harness.runs.schema import OWN_RETRIEVAL, Document, Provenance, Setting
from fv_harness.verifiers.corpus_evidence import default_search

logger = logging.getLogger(__name__)


def choose_benchmark(name: str, setting: Setting, options: Options) -> Benchmark:
    """The benchmark of a task's YAML, on the user's own claims or corpus where the options name them."""
    if name == Custom.name:
        if not options.claims:
            raise FvError("""fv_custom needs your claims. Add --metadata '{"fv_claims": "claims.csv"}'.""")
        corpus = open_corpus(options.corpus) if options.corpus and setting != Setting.CLOSED else None
        return open_claims(
            Path(options.claims).expanduser(),
            corpus,
            columns=options.columns,
            labels=options.labels,
            needs_evidence=setting == Setting.GIVEN and not corpus,
        )
    benchmark = BENCHMARKS[name]
    for key in sorted(options.model_fields_set & {"claims", "columns", "labels"}):
        logger.warning("fv_%s applies to the fv_custom tasks alone. %s runs on its own claims.", key, benchmark.title)
    if not options.corpus or not benchmark.corpus_file or setting == Setting.CLOSED:
        return benchmark
    corpus = open_corpus(options.corpus)
    if corpus.benchmark != name:
        raise FvError(
            f"fv_corpus names the corpus of {corpus.benchmark or 'your own documents'}, which {benchmark.title} "
            "cannot use. Run its tasks apart, without the option."
        )
    return type(benchmark)(corpus)


class TaskData:
    """A split's claims in seeded order, with evidence found only for those that are asked for.

    Attributes:
        corpus: The corpus in the open settings, and otherwise `None`.
        read_page: Looks up the pages that evidence is in.
    """

    def __init__(self, benchmark: Benchmark, subset: str | None, setting: Setting, options: Options) -> None:
        self.benchmark, self.setting = benchmark, setting
        among_distractors = setting == Setting.GIVEN and not benchmark.has_documents
        if among_distractors and not options.distractors and not benchmark.two_way:
            raise FvError(
                f"{benchmark.title} refuses fv_distractors=false: a prompt without evidence would give "
                "NOT ENOUGH INFO away. Leave the option out."
            )
        if options.retriever:
            check_retriever_name(options.retriever)
        self.split = benchmark.load_split(_split_name(benchmark, setting, options))
        if setting == Setting.GIVEN and isinstance(benchmark, Custom):
            self.setting = setting = _own_setting(self.split, options)
        if options.probe and setting in (Setting.CLOSED, Setting.TEST):
            reason = "closed book there is none" if setting == Setting.CLOSED else "a blind split is for submissions"
            raise FvError(f"fv_probe swaps the evidence, and {reason}. Run a labelled task with evidence.")
        self.probe = options.probe
        self._positions = {claim.id: position for position, claim in enumerate(self.split.claims)}
        claims = benchmark.subsets(self.split.claims)[subset] if subset else self.split.claims
        if not claims:
            raise FvError(f"{self.split.path} holds no claims for {subset}. Leave that task out.")
        self.claims = sorted(claims, key=lambda claim: _place(claim, whole_clusters=benchmark.contrastive))
        self.corpus: Corpus | None = None
        self._retriever: Retriever | None = None
        self._search: tuple[str, int] | None = None
        self._found: dict[str | int, list[PageSentence] | None] = {}
        self.read_page: PageReader = lambda _: None
        self._choose: Callable[[Claim], list[PageSentence] | None] = lambda _: None
        self._search_ahead: Callable[[list[Claim]], None] = lambda _: None
        self._name = subset or benchmark.title
        self._provenance = Provenance.new(
            **benchmark.describe(),
            subset=subset,
            setting=setting,
            split=self.split.name,
            split_claims=len(self.split.claims),
            files=[self.split.source],
            probe=self.probe,
            shortcut=benchmark.shortcut if claims[0].shortcut else None,
        )
        if setting != Setting.CLOSED:
            self._prepare_evidence(options)
            if benchmark.corpus_file or self.corpus:
                self._record(files=list(dict.fromkeys([self.split.source, benchmark.corpus_source()])))
        self._warn_of_surprises(options)

    def _record(self, **fields: Any) -> None:
        self._provenance = self._provenance.updated(**fields)

    def _warn_of_surprises(self, options: Options) -> None:
        name, used = self._name, self._provenance
        applied = {"distractors": used.distractors, "retriever": used.retriever, "sentences": used.sentences}
        for key in (key for key in applied if applied[key] is None and key in options.model_fields_set):
            logger.warning("fv_%s has no effect on %s in the %s setting.", key, name, self.setting)
        if self.setting != Setting.TEST and not any(claim.label for claim in self.claims):
            logger.warning(
                "%s has no column called label, so there will be predictions and no scores.", self.split.name
            )
        if used.distractors and any(not claim.evidence for claim in self.claims):
            longer = sum(min(map(len, claim.evidence), default=0) > options.sentences for claim in self.claims)
            if longer > len(self.claims) / 100:
                logger.warning(
                    "%s: %d gold sets are larger than fv_sentences and are shown whole, which gives away that "
                    "their claims are verifiable. Raise fv_sentences.",
                    name,
                    longer,
                )

    def search_as_trained(self, trained: object, options: Options) -> None:
        """Where there is a corpus, a verifier's `trained_search` stands in for the options that the user left out."""
        if not self.corpus:
            return
        name, count = default_search(self.benchmark, self.corpus, trained)
        name, count = options.retriever or name, options.sentences if "sentences" in options.model_fields_set else count
        if (name, count) == self._search:
            return
        self._search, self._found = (name, count), {}
        self._retriever = retriever = open_retriever(name, self.corpus, self.claims, dtype=options.retriever_dtype)
        self._choose = lambda claim: retriever.find(claim, count)
        self._search_ahead = lambda claims: retriever.search_ahead((claim, count) for claim in claims)
        self._record(retriever=retriever.name, sentences=count)

    def _prepare_evidence(self, options: Options) -> None:
        benchmark, count = self.benchmark, options.sentences
        if self.setting != Setting.GIVEN:
            self.corpus = benchmark.corpus()
            self.read_page = self.corpus.page
            self.search_as_trained(None, options)
        else:
            given = GivenEvidence(benchmark, self.split, count, distractors=options.distractors)
            self.read_page, self._choose, self._search_ahead = given.read, given, given.search_ahead
            if not benchmark.has_documents:
                self._record(distractors=options.distractors, sentences=count if options.distractors else None)
        unresolved = count_unresolved(self.claims, self.read_page)
        self._record(unresolved_claims=unresolved)
        if unresolved:
            logger.warning(
                "%s: %d of %d claims have no whole gold set in the text. They are kept and scored.",
                self._name,
                unresolved,
                len(self.claims),
            )

    @property
    def provenance(self) -> Provenance:
        """What the results rest on, but for the model and the form in which it is asked."""
        return self._provenance.updated(**self._retriever.provenance) if self._retriever else self._provenance

    @property
    def provenance_without_search(self) -> Provenance:
        """The same for a system that searches for itself."""
        return self._provenance.updated(retriever=OWN_RETRIEVAL, sentences=None)

    @property
    def retriever_records(self) -> list[TrainingRecord]:
        """The training record of each of the retriever's models that has one."""
        return list(filter(None, map(find_record, self._retriever.sources))) if self._retriever else []

    def search_ahead(self, claims: Iterable[Claim]) -> None:
        """Searches on all cores for the claims whose evidence is about to be asked for."""
        self._search_ahead([claim for claim in claims if claim.id not in self._found])

    def evidence(self, claim: Claim) -> list[PageSentence] | None:
        """The sentences to show; `None` when closed book."""
        return self._swapped_evidence(claim) if self.probe else self._own_evidence(claim)

    def _swapped_evidence(self, claim: Claim) -> list[PageSentence]:
        """That of a seeded choice among all the task's claims, so that `--limit` plays no part.

        It is of no claim with the same text or cluster, and holds neither a gold sentence nor all the claim's own.
        """
        own = {sentence.text for sentence in self._own_evidence(claim) or ()}
        gold = {ref for refs in claim.evidence for ref in refs}
        start = random.Random(f"swapped {claim.id}").randrange(len(self.claims))
        for index in range(start - len(self.claims), start):
            other = self.claims[index]
            if other.text == claim.text or (claim.cluster and other.cluster == claim.cluster):
                continue
            theirs = self._own_evidence(other) or []
            repeats_own = own and own <= {sentence.text for sentence in theirs}
            if theirs and not repeats_own and gold.isdisjoint(sentence.ref for sentence in theirs):
                return theirs
        raise FvError(
            f"fv_probe finds no claim whose evidence differs from that of claim {claim.id}. Give more claims."
        )

    def _own_evidence(self, claim: Claim) -> list[PageSentence] | None:
        if claim.id not in self._found:
            self._found[claim.id] = self._choose(claim)
        return self._found[claim.id]

    def document(self, claim: Claim, shown: Sequence[PageSentence] | None) -> Document:
        """What the run stores about the claim."""
        return claim_document(claim, self._positions[claim.id], shown, self.read_page)

    def evidence_from_ranking(
        self, shown: Sequence[PageSentence], pages: Collection[str] = ()
    ) -> tuple[SentenceRef, ...]:
        """The predicted evidence of a system that cites nothing: what the retriever chose, or else its ranking.

        Args:
            pages: Those that the system judged apart, whose sentences then take the place of the benchmark's choice.
        """
        chosen = [sentence for sentence in shown if sentence.chosen]
        ranking = tuple(sentence.ref for sentence in chosen or shown) if self.corpus else ()
        if pages and self.benchmark.judges_pages:
            return tuple(ref for ref in ranking if ref.page in pages)
        return self.benchmark.evidence_from_ranking(ranking)


def _place(claim: Claim, *, whole_clusters: bool) -> list[bytes]:
    """Sorts claims into the seeded order."""
    keys = (claim.cluster, claim.id) if whole_clusters else (claim.id,)
    return [hashlib.sha256(str(key).encode()).digest() for key in keys]


def _own_setting(split: Split, options: Options) -> Setting:
    """Claims that come without evidence are searched for in the corpus, or failing that asked closed book."""
    bare = sum(not claim.pages for claim in split.claims)
    if bare < len(split.claims):
        if bare:
            logger.warning(
                "%s: %d claims have no evidence and are shown none. If they share a label, that gives it away.",
                split.name,
                bare,
            )
        if options.corpus:
            logger.warning("%s has evidence, so fv_custom shows that. fv_custom_open searches fv_corpus.", split.name)
        return Setting.GIVEN
    if not options.corpus:
        logger.warning("%s has no evidence and there is no fv_corpus, so its claims are asked closed book.", split.name)
    return Setting.OPEN if options.corpus else Setting.CLOSED


def _split_name(benchmark: Benchmark, setting: Setting, options: Options) -> str | None:
    if setting == Setting.TEST:
        if options.split not in (None, benchmark.blind_split):
            raise FvError(f"The _test tasks run on {benchmark.blind_split} alone. Leave fv_split out.")
        return benchmark.blind_split
    if options.split and options.split == benchmark.blind_split:
        raise FvError(f"{benchmark.title}'s {options.split} split has no labels. Run its _test task instead.")
    return options.split
