"""Open data sets by name: Fin-Fact's articles, AVeriTeC's justifications, and the benchmarks' gold evidence.

HoVer's NOT SUPPORTED is taught as NOT ENOUGH INFO with its gold sentences cited, and the rewards take REFUTES as right
too. AVeriTeC's conflicting claims are dropped. The reader has met only its dev file, and not its training file.
A user's own copy of Fin-Fact's files goes in `$FV_DATA_DIR/politifact/articles`.
"""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from tqdm.auto import tqdm

from fv_harness._util.files import with_location
from fv_harness._util.relevance import Relevance
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.averitec import Averitec
from fv_harness.benchmarks.downloads import OfficialFile, Source, fetch, identify
from fv_harness.benchmarks.evidence import documents, gold_among_distractors
from fv_harness.claims import Claim, PageSentence, Verdict, one_line
from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl.config import DatasetConfig
from fv_harness.methods.tfv_rl.data.article_files import read_articles
from fv_harness.methods.tfv_rl.data.articles import Article, read_rating, sentences
from fv_harness.methods.tfv_rl.data.politifact import fin_fact
from fv_harness.prompts.prompt import numbered_lines
from fv_harness.retrieval.retriever import open_retriever
from fv_harness.training.basis import Basis, Content
from fv_harness.training.labelled_claims import LabelledClaims

T = TypeVar("T")

_SITE = re.compile(r"://(?!web\.archive\.org)(?:www\.)?([^/:?#\s]+)")
_AVERITEC_DEV = Averitec.splits["dev"]
# Nobody has recorded its hash.
_AVERITEC_TRAIN = OfficialFile(Averitec.name, _AVERITEC_DEV.url.replace(_AVERITEC_DEV.name, "train.json"), None, None)

DATASETS: dict[str, Sequence[OfficialFile]] = {fin_fact.NAME: fin_fact.FILES, Averitec.name: [_AVERITEC_TRAIN]} | {
    name: [BENCHMARKS[name].splits["train"]] for name in ("fever", "hover", "politifact", "scifact")
}


def has_gold_evidence(dataset: str) -> bool:
    """Whether its thinking is a benchmark's gold sentences, and not people's reasoning."""
    return dataset in BENCHMARKS and dataset != Averitec.name


def is_two_way_source(dataset: str) -> bool:
    """Whether it says only if a claim is supported, and not if it is refuted."""
    return dataset in BENCHMARKS and BENCHMARKS[dataset].two_way


def check_datasets(datasets: Mapping[str, object]) -> None:
    """Refuses a name that stands for no training data."""
    if unknown := [name for name in datasets if name not in DATASETS]:
        raise FvError(f"collect.datasets: {unknown[0]} has no training data. Use some of: {', '.join(DATASETS)}.")


def dataset_source(name: str) -> Source:
    """Which bytes the data set is read from."""
    return Source.joined([identify(file) for file in DATASETS[name]])


def dataset_settings(name: str, config: DatasetConfig | None) -> Basis:
    """What `read_dataset` depends on. The corpus is not indexed for this."""
    source, searched = dataset_source(name), has_gold_evidence(name) and BENCHMARKS[name].corpus_file
    corpus = BENCHMARKS[name].corpus_source() if searched else None
    return {
        f"collect.datasets.{name}": config or DatasetConfig(),
        f"{name}'s claims": Content(source.name, source.sha256),
        f"{name}'s corpus": corpus and Content(corpus.name, corpus.sha256),
    }


def read_dataset(name: str, config: DatasetConfig | None) -> list[Article]:
    """The data set's claims as articles. Its files are downloaded if need be."""
    config = config or DatasetConfig()
    if has_gold_evidence(name):
        articles = _benchmark_articles(LabelledClaims(name), config)
    else:
        read = read_averitec if name == Averitec.name else read_articles
        articles = _sample([article for file in DATASETS[name] for article in read(fetch(file))], config.max_claims)
    return [replace(article, dataset=name) for article in articles]


def read_averitec(path: Path) -> list[Article]:
    """The evidence is the questions and answers, titled by their web sites, and the thinking the justification.

    A row with an empty claim teaches nothing, and is passed over.
    """
    benchmark, articles = Averitec(), []
    for record in benchmark.claim_records(path, "train"):
        with with_location(record) as fields:
            if fields.get("claim") == "":
                continue
            claim = benchmark.parse_claim(fields, blind=False)
            lines = [line for document in benchmark.read_evidence(fields) for line in document.lines]
            answers = [answer for question in fields["questions"] for answer in question["answers"]]
            sites = [_SITE.search(answer.get("source_url") or "") for answer in answers]
            evidence = [f"{site[1] if site else 'No source'}: {line}" for site, line in zip(sites, lines, strict=True)]
            articles.append(_article(claim, evidence, sentences([fields["justification"]])))
    return articles


def _benchmark_articles(source: LabelledClaims, config: DatasetConfig) -> list[Article]:
    """Each claim has the evidence that its task would show, so that no label can be told by the evidence's shape.

    The thinking is a gold set among that evidence. NOT ENOUGH INFO has none, and takes the closest sentence.
    Evaluation claims are left to the filter, which drops those of all sources.
    """
    benchmark = source.benchmark
    show: Callable[[Claim], list[PageSentence]] = partial(documents, read=source.read)
    if not benchmark.has_documents:
        bm25 = open_retriever("bm25", benchmark.corpus())
        show = partial(gold_among_distractors, retriever=bm25, count=config.sentences)
    articles = []
    for claim in tqdm(_sample(source.split.claims, config.max_claims), desc=benchmark.name, delay=1):
        shown = show(claim)
        gold = min((each for each in source.gold(claim) if set(each) <= set(shown)), key=len, default=())
        if not claim.evidence and claim.label == Verdict.NOT_ENOUGH_INFO:
            gold = tuple(shown[index] for index in Relevance(claim.text, shown).ranking()[:1])
        lines = [line.partition(" ")[2] for line in numbered_lines(shown)]
        if benchmark.two_way and claim.label != Verdict.SUPPORTS:
            # NOT SUPPORTED does not say that the claim is false.
            claim = replace(claim, label=Verdict.NOT_ENOUGH_INFO)
        articles.append(_article(claim, lines, [lines[shown.index(sentence)] for sentence in gold]))
    return articles


def _article(claim: Claim, evidence: Sequence[str], thinking: Sequence[str]) -> Article:
    rating = "conflicting" if claim.label == Verdict.CONFLICTING else read_rating(claim.label)
    texts = tuple(map(one_line, evidence)), tuple(map(one_line, thinking))
    return Article(one_line(claim.text), rating, *texts, claim.speaker and one_line(claim.speaker), explicit=True)


def _sample(items: Sequence[T], count: int | None) -> list[T]:
    """A smaller sample is part of every larger one."""
    return random.Random(0).sample(items, len(items))[:count]
