"""What a benchmark is, and what all benchmarks do alike."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

from fv_harness._util.files import Record, cache_dir, with_location
from fv_harness._util.tables import table_records
from fv_harness.benchmarks.downloads import OfficialFile, Source, fetch, identify
from fv_harness.benchmarks.fields import fold_label, read_label
from fv_harness.claims import HALF_TRUE, Claim, PageSentence, Prediction, SentenceRef, Verdict, is_two_way
from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import FORMAT_VERSION, Page
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.scoring.metrics import Metric, label_metrics

T = TypeVar("T")


@dataclass(frozen=True)
class Split:
    """A split's claims in their official order, and the files that they came from."""

    name: str
    claims: list[Claim]
    path: Path
    source: Source
    more_paths: tuple[Path, ...] = ()


class Published(NamedTuple):
    """A system's percentages, by metric key, on a whole task of official files.

    Attributes:
        setting: The setting that they compare with: "open", "given" or "closed".
        subset: The task among the benchmark's `subsets`, if it has several.
    """

    system: str
    source: str
    split: str
    setting: str
    scores: Mapping[str, float]
    subset: str | None = None


class Benchmark(ABC):
    """One benchmark's files, readers, labels and metrics.

    Args:
        corpus: Its corpus, prepared elsewhere, to use in place of the download.

    Attributes:
        labels: The benchmark's spelling of each verdict that it offers.
        other_labels: Further spellings in its files, each with its verdict.
        evidence_metrics: The metrics that need predicted evidence.
        evidence_field: Where a record of its leaderboard's format holds that evidence.
        detail_metrics: Further figures of the official scorer, which only `fv score` prints.
        main_metric: The score that papers lead with.
        label_metric: What stands in for it where a run has no evidence metrics.
        strict_metric: The metric whose first tally is above zero when verdict and evidence are both right.
        metric_note: What a table of its scores must say about the metrics.
        caveat: A few words that must stand beside its figures in the given setting.
        has_leaderboard: Whether `fv submit` writes a file for it.
        hub_dataset: Its official data set on the Hub.
        private_text: Whether its text must not be republished.
        corpus_credit: Who wrote its corpus, if not those whom `citation` names.
        shortcut: In words, the known way to score without verifying, which gives `Claim.shortcut`.
        derives_from: The benchmark whose claims it reuses, so that a model trained on that one may have seen them.
        training_split: The split that `--num_fewshot` takes solved claims from.
        more_files: Further files whose claims follow those of each split's own.
        contrastive: Whether a cluster is a set of variants made to balance each other. A sample then takes
            clusters whole, and a model is not given the ids, which tell the variants apart.
        retriever: The default for `fv_retriever`.
        has_documents: Whether given evidence is the claim's own documents, rather than a
            gold set among distractors.
        judges_pages: Whether each page's own verdict is scored.
        prompt_budget: The default for `fv_budget`, where the usual one would cut much of the evidence.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    homepage: ClassVar[str]
    licence: ClassVar[str]
    citation: ClassVar[str]
    labels: ClassVar[Mapping[Verdict, str]]
    other_labels: ClassVar[Mapping[str, Verdict]] = {}
    evidence_metrics: ClassVar[Mapping[str, Metric]] = {}
    evidence_field: ClassVar[str] = "predicted_evidence"
    detail_metrics: ClassVar[Mapping[str, Metric]] = {}
    main_metric: ClassVar[str] = "macro_f1"
    label_metric: ClassVar[str] = "macro_f1"
    strict_metric: ClassVar[str | None] = None
    metric_note: ClassVar[str] = ""
    caveat: ClassVar[str] = ""
    published: ClassVar[Sequence[Published]] = ()
    has_leaderboard: ClassVar[bool] = False
    hub_dataset: ClassVar[str | None] = None
    private_text: ClassVar[bool] = False
    corpus_credit: ClassVar[str] = ""
    shortcut: ClassVar[str] = ""
    derives_from: ClassVar[str | None] = None
    splits: ClassVar[Mapping[str, OfficialFile]]
    more_files: ClassVar[Sequence[OfficialFile]] = ()
    contrastive: ClassVar[bool] = False
    training_split: ClassVar[str | None] = None
    blind_split: ClassVar[str | None] = "test"
    corpus_file: ClassVar[OfficialFile | None] = None
    retriever: ClassVar[str] = "bm25"
    has_documents: ClassVar[bool] = False
    judges_pages: ClassVar[bool] = False
    prompt_budget: ClassVar[int | None] = None

    def __init__(self, corpus: Corpus | None = None) -> None:
        self._corpus = corpus

    @property
    def two_way(self) -> bool:
        """Whether it asks only if a claim is supported."""
        return is_two_way(self.labels)

    @property
    def half_true(self) -> bool:
        """Whether the middle verdict also covers half true."""
        return self.labels.get(Verdict.NOT_ENOUGH_INFO) == HALF_TRUE

    @abstractmethod
    def parse_claim(self, fields: dict[str, Any], *, blind: bool) -> Claim:
        """One record of a claims file; a blind one needs only its id and text."""

    def read_verdict(self, label: object) -> Verdict | None:
        """What a system means by a label: a verdict's name, or a spelling of the benchmark's."""
        names = {**Verdict.__members__, **self.other_labels}
        named = (verdict for name, verdict in names.items() if fold_label(name) == fold_label(label))
        return next(named, None) or read_label(label, self.labels)

    def parse_prediction(self, fields: dict[str, Any]) -> tuple[str | int, Prediction]:
        """One record of a leaderboard file: the claim's id and its prediction."""
        raise NotImplementedError

    def format_predictions(self, claims: Sequence[Claim], predictions: Sequence[Prediction]) -> str:
        """The text of a leaderboard file, which `read_predictions` reads. Every prediction needs a verdict."""
        records = (self.prediction_record(claim.id, each) for claim, each in zip(claims, predictions, strict=True))
        return "".join(f"{json.dumps(record)}\n" for record in records)

    def prediction_record(self, claim_id: str | int, prediction: Prediction) -> dict[str, Any]:
        """The inverse of `parse_prediction`; FEVER's, unless the benchmark has a format of its own."""
        assert prediction.verdict
        return {"id": claim_id, "predicted_label": prediction.verdict, "predicted_evidence": prediction.evidence}

    def describe(self) -> dict[str, Any]:
        """What a run stores so that `benchmark_of` can score it again."""
        return {"benchmark": self.name}

    def claim_records(self, path: Path, split: str) -> Iterable[Record]:
        """The records of a claims file."""
        return table_records(path, "claim")

    def read_pages(self, path: Path) -> Iterator[Page]:
        """Streams the pages of the corpus file."""
        raise NotImplementedError

    def left_out(self) -> set[str]:
        """The ids that its file has and that are not scored."""
        return set()

    def default_split(self) -> str:
        """The split that papers report."""
        return "dev"

    def document_reader(self, split: Split) -> Callable[[str], Page | None]:
        """Looks up the pages that a claim's gold evidence and documents are in."""
        return self.corpus().page

    def subsets(self, claims: Sequence[Claim]) -> dict[str, list[Claim]]:
        """The tasks that the claims are shared among, where there are several."""
        return {}

    def cluster_of(self, claim: Claim) -> str | None:
        """What it shares with the claims that it is not independent of, if there are any."""
        return claim.cluster

    def evidence_from_ranking(self, ranking: tuple[SentenceRef, ...]) -> tuple[SentenceRef, ...]:
        """The predicted evidence of a model that cites nothing, from its retriever's ranking."""
        return ranking

    def metrics(self, *, evidence: bool = True) -> dict[str, Metric]:
        """The tasks' metrics by key, with or without those that need evidence."""
        return label_metrics(self.labels) | (dict(self.evidence_metrics) if evidence else {})

    def main_metric_among(self, keys: Container[str]) -> str:
        """The key of the score to lead with, for a run that has the metrics `keys`."""
        return self.main_metric if self.main_metric in keys else self.label_metric

    def load_split(self, name: str | None = None) -> Split:
        """Reads a split, downloading it if need be."""
        name = name or self.default_split()
        if name not in self.splits:
            raise FvError(f"{self.title} has no split {name!r}. Use one of: {', '.join(self.splits)}.")
        files = (self.splits[name], *self.more_files)
        paths = tuple(map(fetch, files))
        claims = [claim for path in paths for claim in self.read_claims(path, name)]
        if len({str(claim.id) for claim in claims}) < len(claims):
            raise FvError(f"{' and '.join(map(str, paths))} share ids. Check that these are the right files.")
        return Split(name, claims, paths[0], Source.joined(list(map(identify, files))), paths[1:])

    def read_claims(self, path: Path, split: str = "dev") -> list[Claim]:
        """The claims of a file in the official format."""

        def parse(fields: dict[str, Any]) -> tuple[str | int, Claim]:
            claim = self.parse_claim(fields, blind=split == self.blind_split)
            return claim.id, claim

        claims = _by_id(self.claim_records(path, split), parse)
        if not claims:
            raise FvError(f"{path} holds no claims. Check that this is the right file.")
        return list(claims.values())

    def gold_from(self, path: Path, ids: Container[str]) -> tuple[str, list[Claim]]:
        """A gold file's name and claims. Of a file with several splits, the split that has claims of these ids."""
        return path.name, self.read_claims(path)

    def read_predictions(self, path: Path, claims: Sequence[Claim]) -> list[Prediction]:
        """A leaderboard file's predictions, paired by id and in the order of `claims`."""
        return pair_predictions(path, table_records(path, "id"), self.parse_prediction, claims)

    def corpus_source(self) -> Source:
        """The file behind `corpus`."""
        file = self._required_corpus_file()
        if not self._corpus:
            return identify(file)
        digest = self._corpus.source
        return Source(file.name, digest, "official" if digest == file.sha256 else "unofficial")

    def corpus(self) -> Corpus:
        """The indexed corpus, downloaded and built on first use."""
        if self._corpus:
            return self._corpus
        digest = self.corpus_source().sha256
        return build_corpus(self._corpus_pages(), self._corpus_folder(), source=digest, benchmark=self.name)

    def documents_at_hand(self, split: Split) -> bool:
        """Whether `document_reader` needs no download, and no new index of Wikipedia."""
        if not self.corpus_file:
            return True
        source = self.corpus_source()
        return source == split.source or source.origin == "own" or (self._corpus_folder() / "corpus.json").exists()

    def _corpus_folder(self) -> Path:
        return cache_dir() / "corpora" / f"{self.name}-{self.corpus_source().sha256[:16]}-v{FORMAT_VERSION}"

    def _corpus_pages(self) -> Iterator[Page]:
        yield from self.read_pages(fetch(self._required_corpus_file()))

    def _required_corpus_file(self) -> OfficialFile:
        if self.corpus_file is None:
            raise FvError(f"{self.title} has no corpus to search. Use its given or closed-book task.")
        return self.corpus_file


def resolve(refs: Iterable[SentenceRef], read: Callable[[str], Page | None]) -> list[PageSentence]:
    """The sentences of `refs` that exist, each once."""
    pages = {ref: read(ref.page) for ref in refs}
    return [
        PageSentence(ref, page.title_at(ref.line), text)
        for ref, page in pages.items()
        if page and (text := dict(page.lines).get(ref.line))
    ]


def whole_gold_sets(claim: Claim, read: Callable[[str], Page | None]) -> list[list[PageSentence]]:
    """The claim's gold sets of which every sentence exists."""
    sets = [(resolve(refs, read), set(refs)) for refs in claim.evidence]
    return [sentences for sentences, refs in sets if len(sentences) == len(refs)]


def count_unresolved(claims: Iterable[Claim], read: Callable[[str], Page | None]) -> int:
    """How many claims have gold evidence, but no set of it that is whole in the text."""
    return sum(bool(claim.evidence) and not whole_gold_sets(claim, read) for claim in claims)


def pair_predictions(
    path: Path,
    records: Iterable[Record],
    parse: Callable[[dict[str, Any]], tuple[str | int, Prediction]],
    claims: Sequence[Claim],
) -> list[Prediction]:
    """The predictions in the order of `claims`, of which each must have exactly one."""
    predictions, ids = _by_id(records, parse), dict.fromkeys(str(claim.id) for claim in claims)
    if unknown := [claim_id for claim_id in predictions if claim_id not in ids]:
        raise FvError(
            f"{path} has {len(unknown):,} unknown ids, such as {unknown[0]}, where the gold has {next(iter(ids))}. "
            "Name the claims that it was made for with --gold."
        )
    if missing := [claim_id for claim_id in ids if claim_id not in predictions]:
        raise FvError(
            f"{path} is missing {len(missing):,} of the {len(ids):,} claims, such as id {missing[0]}. "
            "Predict every claim, or name a smaller set with --gold."
        )
    return [predictions[claim_id] for claim_id in ids]


def _by_id(records: Iterable[Record], parse: Callable[[dict[str, Any]], tuple[str | int, T]]) -> dict[str, T]:
    items: dict[str, T] = {}
    for record in records:
        with with_location(record) as fields:
            claim_id, item = parse(fields)
            if str(claim_id) in items:
                raise FvError(f"the id {claim_id} is repeated. Give each claim once.")
        items[str(claim_id)] = item
    return items
