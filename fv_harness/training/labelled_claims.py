"""The one loader of labelled claims: a benchmark's split, a file in its format, or a table of the user's."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from fv_harness._util.files import sha256
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.base import Benchmark, Split, whole_gold_sets
from fv_harness.benchmarks.custom import Custom, open_claims
from fv_harness.benchmarks.downloads import Source, fetch, supplied_path
from fv_harness.benchmarks.evidence import documents
from fv_harness.benchmarks.ties import ties
from fv_harness.claims import THREE_VERDICTS, Claim, PageSentence, Verdict
from fv_harness.corpus.layout import Page
from fv_harness.corpus.published import open_corpus
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.models.training_record import TrainingData
from fv_harness.training.basis import Basis, Content
from fv_harness.training.evaluation_claims import Exclusion, as_setting, evaluation_claims
from fv_harness.training.record import data_entry

logger = logging.getLogger(__name__)

GoldSets = tuple[tuple[PageSentence, ...], ...]


class LabelledClaims:
    """One source of claims to train on.

    Args:
        name: A benchmark's, or `custom` for a table that `columns` and `labels` describe.
        file: In place of the benchmark's `split`.
        corpus: In place of the benchmark's.
        exclusion: That of the run which trains on them.
    """

    def __init__(
        self,
        name: str,
        split: str = "train",
        file: Path | None = None,
        corpus: str | Path | None = None,
        *,
        columns: Mapping[str, str | None] | None = None,
        labels: Mapping[str, str | None] | None = None,
        exclusion: Exclusion | None = None,
    ) -> None:
        self._exclusion = exclusion or Exclusion()
        self._own_corpus = open_corpus(str(corpus)) if corpus else None
        self._corpus_name, file = str(corpus or f"{name}'s corpus"), file and file.expanduser()
        self.benchmark: Benchmark
        if file and name == Custom.name:
            self.benchmark = open_claims(file, self._own_corpus, columns=columns, labels=labels)
            self.split = self.benchmark.load_split()
        else:
            self.benchmark = type(BENCHMARKS[name])(self._own_corpus)
            if file:
                claims = self.benchmark.read_claims(file)
                self.split = Split(file.name, claims, file, Source(file.name, sha256(file), "own"))
            else:
                self.split = self.benchmark.load_split(split)
                _fetch_evaluation_split(self.benchmark, split)
        if not any(claim.label for claim in self.split.claims):
            raise FvError(f"{self.split.name} has no labels. Train on labelled claims.")

    @cached_property
    def left_out(self) -> list[Claim]:
        """The claims that a benchmark evaluates on."""
        texts = self._exclusion.among([claim.text for claim in self.split.claims], evaluation_claims())
        return [claim for claim in self.split.claims if claim.text in texts]

    @cached_property
    def claims(self) -> list[Claim]:
        """The others that have one of the three verdicts, in the file's order."""
        texts, total = {claim.text for claim in self.left_out}, len(self.split.claims)
        if len(self.left_out) == total:
            raise FvError(f"A benchmark evaluates on all {total:,} claims of {self.title}. Train on other claims.")
        if texts:
            count = len(self.left_out)
            logger.warning("%s: left out %d of %d claims, as a benchmark evaluates on them.", self.title, count, total)
        return [claim for claim in self.split.claims if claim.label in THREE_VERDICTS and claim.text not in texts]

    @property
    def title(self) -> str:
        """For messages."""
        own = self.split.source.origin == "own"
        return self.split.name if own else f"{self.benchmark.title} {self.split.name}"

    @cached_property
    def corpus(self) -> Corpus | None:
        """Where evidence is searched for; `None` if it comes with each claim."""
        return self.benchmark.corpus() if self._own_corpus or self.benchmark.corpus_file else None

    @cached_property
    def read(self) -> Callable[[str], Page | None]:
        """Looks up the pages that a claim's gold evidence and documents are in."""
        return self.benchmark.document_reader(self.split)

    def gold(self, claim: Claim) -> GoldSets:
        """The claim's alternative gold sets, of those that are whole in the text."""
        return tuple(map(tuple, whole_gold_sets(claim, self.read)))

    def verdicts(self, claim: Claim) -> tuple[Verdict, ...]:
        """Those that count as right: for NOT SUPPORTED there are two."""
        assert claim.label
        labels = self.benchmark.labels
        return tuple(each for each in THREE_VERDICTS if labels.get(each) == labels[claim.label])

    def whole_groups(self, claims: Sequence[Claim], most: float) -> set[str | int]:
        """The ids of up to `most` claims, the first that fit, which share no page, evidence or wording with the rest.

        A claim and its negation often share those, and so must not fall on both sides of a split.
        """
        linked, firsts = DisjointSet(range(len(claims))), dict[object, int]()
        for number, claim in enumerate(claims):
            keys: list[object] = [*ties(claim)]
            if isinstance(self.benchmark, Custom):
                keys.append(tuple(sentence.text for sentence in documents(claim, self.read)))
            for key in filter(None, keys):
                linked.merge(number, firsts.setdefault(key, number))
        groups = defaultdict(list)
        for number, claim in enumerate(claims):
            groups[linked[number]].append(claim.id)
        chosen: set[str | int] = set()
        for group in groups.values():
            if len(chosen) + len(group) <= most:
                chosen.update(group)
        return chosen

    def basis(self) -> Basis:
        """What a stage that reads these claims rests on. Data is known by its content, so it may move."""
        return {
            "file": Content(self.split.name, self.split.source.sha256),
            "corpus": self.corpus and Content(self._corpus_name, self.corpus.fingerprint),
        } | as_setting({claim.text for claim in self.left_out})

    def entry(self, used: Collection[str]) -> TrainingData:
        """For the training record of a model that has learned from these texts."""
        return data_entry(self.benchmark.name, self.split.name, self.split.source.origin, used, len(self.left_out))


def _fetch_evaluation_split(benchmark: Benchmark, trained_on: str) -> None:
    """Whoever downloads a benchmark's training split will evaluate on that benchmark, so its claims must be at hand."""
    if benchmark.homepage and not supplied_path(benchmark.splits[trained_on]):
        fetch(benchmark.splits[benchmark.default_split()])
