"""From articles to examples."""

from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import Path

from fv_harness._util.files import sha256
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import Verdict
from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl.config import CollectConfig, TfvRlConfig
from fv_harness.methods.tfv_rl.data.article_files import read_articles, source_files
from fv_harness.methods.tfv_rl.data.articles import Article
from fv_harness.methods.tfv_rl.data.examples import Example, Reviewed, build_example, decompose, fault, quote
from fv_harness.methods.tfv_rl.data.filters import FactCheck, evaluation_statements, filter_articles
from fv_harness.methods.tfv_rl.data.open_sets import dataset_settings, dataset_source, has_gold_evidence, read_dataset
from fv_harness.methods.tfv_rl.data.politifact.collector import crawl
from fv_harness.methods.tfv_rl.data.soundness import distractors, mends
from fv_harness.methods.tfv_rl.run_folder import RunFolder
from fv_harness.prompts.prompt import build_prompt
from fv_harness.training.basis import AUTO, Basis, Content
from fv_harness.training.evaluation_claims import LEFT_OUT, Exclusion, among, as_setting
from fv_harness.training.failures import Tolerance
from fv_harness.training.journal import resumable
from fv_harness.training.stage import Report, Stage
from fv_harness.training.storage import digest, read_rows, write_rows
from fv_harness.training.teachers.loading import load_teacher


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{reason}: {count}" for reason, count in counts.items() if count)


def read_sources(config: CollectConfig) -> list[Article]:
    """The articles of the user's files, and of the data sets."""
    own = [article for path in source_files(config.sources) for article in read_articles(path)]
    return own + [article for name, dataset in config.datasets.items() for article in read_dataset(name, dataset)]


def collect_settings(config: CollectConfig) -> Basis:
    """What the articles depend on. How patiently a site is crawled is no part of that."""
    basis: Basis = {
        "collect.sources": [Content(path.name, sha256(path)) for path in source_files(config.sources)],
        "collect.crawl": config.crawl and (config.crawl.site, config.crawl.start, config.crawl.end),
        "collect.datasets": list(config.datasets),
    }
    for name, dataset in config.datasets.items():
        basis |= dataset_settings(name, dataset)
    return basis


def collect(config: TfvRlConfig, _stage: Stage, target: Path) -> Report:
    """Reads the sources and crawls the site."""
    articles = read_sources(config.collect)
    pages = crawl(config.collect.crawl) if config.collect.crawl else {}
    failed = Tolerance("Fetching", config.max_failures).count(pages.values(), len(pages))
    articles += [page for page in pages.values() if isinstance(page, Article)]
    if not articles:
        raise FvError("No articles were found. Set collect.datasets, collect.sources or collect.crawl.")
    write_rows(target, articles)
    origins = {name: dataset_source(name).origin for name in config.collect.datasets}
    return {"articles": len(articles), "origins": origins, "pages_listed": len(pages), "failed": failed}


def filter_settings(config: TfvRlConfig, exclusion: Exclusion) -> Basis:
    """What the records depend on, beside the articles."""
    basis, articles = {"filter": config.filter, "seed": config.seed}, RunFolder(config).articles
    if not articles.exists():
        return basis | {LEFT_OUT: AUTO}
    excluded = evaluation_statements(config.filter.exclude_splits)
    return basis | as_setting(exclusion.among(_claims(articles, sha256(articles)), excluded))


@lru_cache(1)
def _claims(articles: Path, _content: str) -> list[str]:
    return [article.claim for article in read_rows(articles, Article)]


def filter_records(config: TfvRlConfig, _stage: Stage, target: Path) -> Report:
    """Keeps the articles that can be learned from."""
    records, report = select_records(config, read_rows(RunFolder(config).articles, Article))
    write_rows(target, records)
    return report


def select_records(config: TfvRlConfig, articles: list[Article]) -> tuple[list[FactCheck], Report]:
    """The records that pass the filters, and the counts."""
    excluded = evaluation_statements(config.filter.exclude_splits)
    records, dropped, removed = filter_articles(articles, config.filter, excluded, config.seed)
    if len(records) <= config.filter.held_out:
        raise FvError(
            f"Of {len(articles)} articles none is left to train on "
            f"({_counted(dropped | {'held_out': len(records)})}). Add articles or ease the settings under filter."
        )
    splits, labels = Counter(record.split for record in records), Counter(record.label for record in records)
    left_out = among((article.claim for article in articles), excluded)
    return records, {
        "articles": len(articles),
        "dropped": dropped,
        LEFT_OUT: dict(Counter(article.dataset for article in articles if article.claim in left_out)),
        "removed_sentences": removed,
        "records": dict(splits),
        "labels": dict(labels),
    }


def _half_true(config: TfvRlConfig, dataset: str = "") -> bool:
    if dataset in BENCHMARKS:
        return BENCHMARKS[dataset].half_true
    return config.filter.labels.verdicts().get("half-true") == Verdict.NOT_ENOUGH_INFO


def prompt_wording(config: TfvRlConfig) -> str:
    """The instructions that the examples' prompts hold."""
    return build_prompt("A claim.", [], half_true=_half_true(config)).text


def decompose_settings(config: TfvRlConfig) -> Basis:
    """What the examples depend on, beside the records."""
    settings = {"teacher": config.teacher.identity, "decompose": config.decompose, "prompt": config.prompt}
    return settings | {"prompt.wording": Content("the prompt's wording", digest(prompt_wording(config)))}


def decompose_records(config: TfvRlConfig, _stage: Stage, target: Path) -> Report:
    """Has the teacher break each record's thinking into steps, and writes prompts and answers."""
    files, teacher = RunFolder(config), load_teacher(config.teacher)
    records = read_rows(files.records, FactCheck)
    words = config.decompose.quote_words
    quoted = {record.id: quote(record, words) for record in records if words and has_gold_evidence(record.dataset)}
    taught = [record for record in records if record.id not in quoted]
    results, failed = resumable(
        files.journal("decompose"),
        taught,
        lambda batch: decompose(batch, teacher, config.decompose),
        kind=Reviewed,
        settings=(config.teacher.identity, {"theta": config.decompose.theta, "attempts": config.decompose.attempts}),
        batch_size=config.teacher.batch_size,
        tolerance=Tolerance("The teacher", config.max_failures),
    )
    answered = iter(results)
    peers: dict[tuple[str, str], list[FactCheck]] = defaultdict(list)
    for record in records:
        peers[record.dataset, record.split].append(record)
    examples, redone, mended = list[Example](), 0, Counter[str]()
    lost = {record.dataset: Counter[str]() for record in records}
    for record in records:
        result = quoted.get(record.id) or next(answered)
        if not isinstance(result, Reviewed) or result.consistency <= config.decompose.theta:
            lost[record.dataset]["inconsistent" if isinstance(result, Reviewed) else "failed"] += 1
            continue
        example = build_example(
            record,
            result.decomposition,
            config.prompt,
            half_true=_half_true(config, record.dataset),
            teacher="" if record.id in quoted else teacher.name,
            distractors=distractors(record, result.decomposition, peers[record.dataset, record.split]),
        )
        if reason := fault(example, config.prompt):
            lost[record.dataset][reason] += 1
            continue
        examples.append(example)
        redone += result.attempts > 1
        mended.update(mends(record, result.decomposition) if example.teacher else [])
    by_source = _count_sources(config, examples, lost)
    write_rows(target, examples)
    dropped = sum(lost.values(), Counter[str]())
    return {
        "teacher": teacher.name if taught else None,
        "records": len(records),
        "failed": failed,
        "mended": dict(mended),
        "dropped": {reason: dropped[reason] for reason in ("inconsistent", "no_steps", "no_citation", "long_answer")},
        "by_source": by_source,
        "redone": redone,
        "examples": dict(Counter(example.split for example in examples)),
        "labels": dict(Counter(example.label for example in examples)),
        "prompts_with_shortened_evidence": sum(example.shortened > 0 for example in examples),
    }


def _count_sources(config: TfvRlConfig, examples: list[Example], lost: dict[str, Counter[str]]) -> Report:
    """What each source has kept and lost. Stops the run if one has lost too much."""
    kept, counts = Counter(example.dataset for example in examples), {}
    for source, reasons in lost.items():
        name, total = source or config.collect.name, kept[source] + reasons.total()
        if reasons.total() > config.max_dropped * total or not any(each.split == "train" for each in examples):
            raise FvError(
                f"{reasons.total():,} of the {total:,} records of {name} give no sound example ({_counted(reasons)}). "
                "Use another teacher, lower decompose.theta, raise prompt.answer_tokens, or raise max_dropped."
            )
        counts[name] = {"kept": kept[source], **reasons}
    return counts
