"""From articles to examples."""

from collections import Counter
from pathlib import Path

from fv_harness.claims import Verdict
from fv_harness.errors import FvError
from fv_harness.prompting import build_prompt, count_tokens
from fv_harness.tfv_rl.articles import Article
from fv_harness.tfv_rl.collector import crawl
from fv_harness.tfv_rl.examples import Reviewed, build_example, decompose
from fv_harness.tfv_rl.readers import read_articles, source_files
from fv_harness.tfv_rl.records import TrainingRecord, evaluation_statements, filter_articles
from fv_harness.tfv_rl.stage import Report, Stage
from fv_harness.training.failures import Failure, Tolerance
from fv_harness.training.storage import read_rows, resumable, write_rows
from fv_harness.training.teachers.loading import load_teacher


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{reason}: {count}" for reason, count in counts.items() if count)


class Collect(Stage):
    """Reads the sources and crawls the site."""

    name = "collect"

    def inputs(self) -> list[Path]:
        return source_files(self.config.collect.sources)

    def output(self) -> Path:
        return self.files.articles

    def settings(self) -> object:
        site = self.config.collect.crawl
        return site and (site.site, site.start, site.end)

    def run(self) -> Report:
        articles = [article for path in self.inputs() for article in read_articles(path)]
        pages = crawl(self.config.collect.crawl) if self.config.collect.crawl else {}
        failed = Tolerance("Fetching", self.config.max_failures).count(pages.values(), len(pages))
        articles += [page for page in pages.values() if isinstance(page, Article)]
        if not articles:
            raise FvError("No articles were found. Name files in collect.sources, or a date range in collect.crawl.")
        write_rows(self.output(), articles)
        return {"articles": len(articles), "pages_listed": len(pages), "failed": failed}


class Filter(Stage):
    """Keeps the articles that can be learned from."""

    name = "filter"

    def inputs(self) -> list[Path]:
        return [self.files.articles]

    def output(self) -> Path:
        return self.files.records

    def settings(self) -> object:
        return self.config.filter, self.config.seed

    def run(self) -> Report:
        config, articles = self.config.filter, read_rows(self.files.articles, Article)
        excluded = evaluation_statements(config.exclude_splits)
        records, dropped, removed = filter_articles(articles, config, excluded, self.config.seed)
        if len(records) <= config.held_out:
            raise FvError(
                f"Of {len(articles)} articles none is left to train on "
                f"({_counted(dropped | {'held_out': len(records)})}). Add articles or ease the settings under filter."
            )
        write_rows(self.output(), records)
        splits, labels = Counter(record.split for record in records), Counter(record.label for record in records)
        return {
            "articles": len(articles),
            "dropped": dropped,
            "removed_sentences": removed,
            "records": dict(splits),
            "labels": dict(labels),
        }


class Decompose(Stage):
    """Has the teacher break each record's thinking into steps, and writes prompts and answers."""

    name = "decompose"

    def inputs(self) -> list[Path]:
        return [self.files.records]

    def output(self) -> Path:
        return self.files.examples

    def settings(self) -> object:
        wording = build_prompt("A claim.", [], half_true=self._half_true()).text
        return self.config.teacher.identity, self.config.decompose, self.config.prompt, wording

    def _half_true(self) -> bool:
        return self.config.filter.labels.verdicts().get("half-true") == Verdict.NOT_ENOUGH_INFO

    def run(self) -> Report:
        config, teacher = self.config, load_teacher(self.config.teacher)
        records = read_rows(self.files.records, TrainingRecord)
        results, failed = resumable(
            self.files.journal("decompose"),
            records,
            lambda batch: decompose(batch, teacher, config.decompose),
            kind=Reviewed,
            settings=(config.teacher.identity, config.decompose),
            batch_size=config.teacher.batch_size,
            tolerance=Tolerance("The teacher", config.max_failures),
        )
        reviewed = [pair for pair in zip(records, results, strict=True) if not isinstance(pair[1], Failure)]
        consistent = [
            (record, result)
            for record, result in reviewed
            if isinstance(result, Reviewed) and result.consistency > config.decompose.theta
        ]
        built = [
            build_example(
                record, result.decomposition, config.prompt, half_true=self._half_true(), teacher=teacher.name
            )
            for record, result in consistent
        ]
        # A model that learns longer answers than the tasks allow is cut off before its verdict.
        examples = [example for example in built if count_tokens(example.completion) < config.prompt.answer_tokens]
        dropped = {"inconsistent": len(reviewed) - len(consistent), "long_answer": len(built) - len(examples)}
        if not any(example.split == "train" for example in examples):
            raise FvError(
                f"No record is left to train on ({_counted(dropped | failed)}). "
                "Lower decompose.theta, raise prompt.answer_tokens, or use another teacher."
            )
        write_rows(self.output(), examples)
        return {
            "teacher": teacher.name,
            "records": len(records),
            "failed": failed,
            "dropped": dropped,
            "redone": sum(result.attempts > 1 for _, result in consistent),
            "examples": dict(Counter(example.split for example in examples)),
            "prompts_with_shortened_evidence": sum(example.shortened > 0 for example in examples),
        }
