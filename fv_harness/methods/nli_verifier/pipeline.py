"""The stages that fine-tune the default verifier."""

import random
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from transformers import TrainingArguments

from fv_harness._util.files import read_text, sha256, write_text
from fv_harness.claims import Verdict, likeliest_verdict
from fv_harness.errors import Failure, FvError
from fv_harness.methods.chain_ranker.config import ChainConfig
from fv_harness.methods.chain_ranker.pipeline import train_ranker
from fv_harness.methods.nli_verifier.config import PartConfig, TuningConfig
from fv_harness.methods.nli_verifier.examples import (
    ShownClaim,
    TextPair,
    TuningClaims,
    claim_pair,
    selector_pairs,
    sentence_pairs,
)
from fv_harness.methods.nli_verifier.fitting import cross_validated_scores, fit_rule
from fv_harness.methods.nli_verifier.trainer import train
from fv_harness.models.cross_encoder import CrossEncoder, Reranker
from fv_harness.models.devices import best_device
from fv_harness.models.nli import NliClassifier
from fv_harness.models.training_record import TrainingRecord
from fv_harness.retrieval.chain.model import find_folder
from fv_harness.retrieval.retriever import is_portable, named_paths, ranker_name
from fv_harness.retrieval.search import RETRIEVAL_VERSION
from fv_harness.training.basis import Basis, Content
from fv_harness.training.disk import check_disk
from fv_harness.training.engine import Training
from fv_harness.training.evaluation_claims import LEFT_OUT, Exclusion, refuse_evaluation_claims
from fv_harness.training.failures import Tolerance
from fv_harness.training.journal import journal_path, resumable
from fv_harness.training.record import inherited_data, training_record
from fv_harness.training.stage import Report, Stage
from fv_harness.training.storage import read_rows, write_rows
from fv_harness.training.trainers import check_arguments, training_arguments
from fv_harness.verifiers.corpus_evidence import TrainedSearch, benchmark_for
from fv_harness.verifiers.nli.page_rule import Judged, Shortlist
from fv_harness.verifiers.nli.passages import Passage
from fv_harness.verifiers.nli.selection import choose
from fv_harness.verifiers.nli.tuned_folder import OWN_RANKER, PARTS, RANKER, Manifest
from fv_harness.verifiers.nli.verifier import NliVerifier

R = TypeVar("R")
Scores = list[tuple[Passage, float]]

_FIXED = {"remove_unused_columns": False, "train_sampling_strategy": "group_by_length"}
# Bytes for each weight: the stage's model, its copy in the final folder, and two checkpoints.
_DISK_A_WEIGHT = 24


def plan(config: TuningConfig, exclusion: Exclusion | None = None) -> Training:
    """The run that the recipe calls for."""
    for name in PARTS:
        reserved = ("output_dir", "seed", *_FIXED)
        check_arguments(f"{name}.arguments", getattr(config, name).arguments, TrainingArguments, reserved)
    work, folder = _Stages(config, exclusion), config.output.expanduser()

    def stage(name: str, inputs: list[Stage], output: str, settings: Callable[[], Basis] = dict) -> Stage:
        holds_weights, distributed = name in (RANKER, *PARTS, "export"), name in PARTS
        method, path = getattr(work, name), folder / output
        return Stage(name, method, inputs, path, settings, holds_weights, distributed, folder=folder)

    def trained(name: str) -> Basis:
        part: PartConfig = getattr(config, name)
        return {f"{name}.model": Content.of_model(part.model), name: replace(part, model=""), "seed": config.seed}

    def picked() -> Basis:
        part = config.classifier
        return {"classifier.model": Content.of_model(part.model), "classifier.limit": part.limit}

    def ranked() -> Basis:
        return work.data_settings() | {RANKER: config.ranker}

    ranker = [stage(RANKER, [], RANKER, ranked)] if config.ranker else []
    search = stage("search", ranker, "examples.jsonl", work.data_settings)
    selector = stage("selector", [search], "selector", partial(trained, "selector"))
    selector.precheck = partial(_check_own_examples, search, selector)
    pick = stage("pick", [search, selector], "scores.jsonl", picked)
    classifier = stage("classifier", [search, pick], "classifier", partial(trained, "classifier"))
    fit = stage("fit", [search, selector, pick, classifier], "rule.json")
    export = stage("export", [search, selector, classifier, fit, *ranker], "model")
    stages = [*ranker, search, selector, pick, classifier, fit, export]
    return Training(folder, stages, export.output, work.check_needs)


class _Stages:
    """From `selector` on, each stage's first input is `search`."""

    def __init__(self, config: TuningConfig, exclusion: Exclusion | None) -> None:
        self._config, self._exclusion = config, exclusion

    @cached_property
    def _data(self) -> TuningClaims:
        return TuningClaims(self._config.claims, self._config.seed, self._exclusion)

    def data_settings(self) -> Basis:
        claims = self._config.claims
        named = [
            Content(str(path), sha256(path)) if path.is_file() else Content.of_model(str(path))
            for path in (named_paths(claims.retriever) if claims.retriever else [])
        ]
        # The file and the corpus are known by their content, so their paths are blanked.
        return {
            **{f"claims.{key}": value for key, value in self._data.source.basis().items()},
            "claims": replace(claims, file=claims.file and Path(), corpus=None),
            "claims.retriever": named,
            "seed": self._config.seed,
        }

    def check_needs(self, _due: Collection[str]) -> Iterator[str]:
        config, data = self._config, self._data
        marked = "with" if data.has_gold else "without"
        left_out = f"; {count:,} evaluation claims left out" if (count := len(data.source.left_out)) else ""
        yield f"Data: {len(data.claims):,} claims {marked} gold sentences, {len(data.held_out):,} held out{left_out}"
        self._check_claims()
        models = Reranker(config.selector.model), NliClassifier(config.classifier.model)
        for name, each in zip(PARTS, models, strict=True):
            self._arguments(getattr(config, name), name, str(config.output))
            yield f"{name.title()}: {each.name}, {each.model.num_parameters():,} weights"
        yield check_disk(config.output, _DISK_A_WEIGHT * sum(each.model.num_parameters() for each in models))

    def ranker(self, _stage: Stage, target: Path) -> Report:
        assert self._config.ranker
        self._check_claims()
        config = ChainConfig(self._config.output, {}, self._config.ranker, self._config.seed)
        return train_ranker(config, self._data.ranker_data(), target)

    def search(self, stage: Stage, target: Path) -> Report:
        self._check_claims()
        own = f"chain:{stage.inputs[0].output}" if stage.inputs else None
        write_rows(target, examples := self._data.examples(own))
        return {
            "claims": len(examples),
            "held_out": sum(each.held_out for each in examples),
            LEFT_OUT: len(self._data.source.left_out),
            "retrieval_version": RETRIEVAL_VERSION if self._data.corpus else None,
        }

    def selector(self, stage: Stage, target: Path) -> Report:
        """It is saved as it is if no sentences are gold, or if a chain ranker chooses in its place."""
        config, rng = self._config.selector, random.Random(self._config.seed)
        pairs = [
            pair for each in self._taught(stage, "selector") for pair in selector_pairs(each, config.negatives, rng)
        ]
        return self._train(stage, target, config, Reranker(config.model), pairs)

    def pick(self, stage: Stage, target: Path) -> None:
        """The selector's scores, for the claims that the classifier will see."""
        verifier = self._verifier(self._config.classifier.model, stage)

        def score(batch: Sequence[ShownClaim]) -> list[Scores]:
            found = verifier.score([each.claim for each in batch], [each.shown for each in batch])
            return [list(scores.items()) for scores in found]

        write_rows(target, ({"scores": each} for each in _resumable(stage, self._seen(stage), score, Scores)))

    def classifier(self, stage: Stage, target: Path) -> Report:
        pairs: list[TextPair] = []
        for example, scores in self._scored(stage, held_out=False):
            if self._data.benchmark.judges_pages:
                pairs += sentence_pairs(example, scores)
            elif scores:
                pairs.append(claim_pair(example, choose(example.claim, scores)))
        return self._train(stage, target, self._config.classifier, NliClassifier(self._config.classifier.model), pairs)

    def fit(self, stage: Stage, target: Path) -> Report:
        """Scores the held-out claims. A page rule is fitted on them, so its scores are cross-validated."""
        verifier, scored = self._verifier(str(stage.folder / "classifier"), stage), self._scored(stage, held_out=True)
        items = [(example, list(scores.items())) for example, scores in scored]
        rule, benchmark = None, self._data.benchmark
        if benchmark.judges_pages:

            def judge(batch: Sequence[tuple[ShownClaim, Scores]]) -> list[list[Judged]]:
                examples, scores = zip(*batch, strict=True)
                claims, shown = [each.claim for each in examples], [each.shown for each in examples]
                return verifier.judge(claims, shown, list(map(dict, scores)), Shortlist())

            readings = _resumable(stage, items, judge, list[Judged])
            held_out = [(example, own) for (example, _), own in zip(items, readings, strict=True)]
            rule, report = fit_rule(held_out), cross_validated_scores(held_out)
        else:

            def is_right(batch: Sequence[ShownClaim]) -> list[bool]:
                results = verifier.conclude([each.claim for each in batch], [scores_of[each] for each in batch])
                shares = ({Verdict(key): value for key, value in each["probabilities"].items()} for each in results)
                verdicts = (likeliest_verdict(each, benchmark.labels) for each in shares)
                return [verdict in each.verdicts for verdict, each in zip(verdicts, batch, strict=True)]

            scores_of = dict(scored)
            report = {"accuracy": fmean(_resumable(stage, [example for example, _ in scored], is_right, bool))}
        manifest = Manifest(
            page_rule=rule,
            retrieval_version=self._retrieval_version(stage),
            search=self._search(),
            most_scored=verifier.most_scored,
        )
        write_text(target, manifest.model_dump_json(indent=2) + "\n")
        return {"held_out": len(items)} | {key: round(value, 3) for key, value in report.items()}

    def export(self, stage: Stage, target: Path) -> None:
        for part in PARTS:
            shutil.copytree(stage.folder / part, target / part)
        write_text(target / "config.json", read_text(stage.folder / "rule.json"))
        record = self._record(stage, PARTS, with_rule=self._data.benchmark.judges_pages)
        if ranker := self._ranker():
            shutil.copytree(folder := find_folder(ranker), target / RANKER)
            record.data += inherited_data([str(folder)])
        record.save(target)

    def _ranker(self) -> str | None:
        """The folder or Hub id of the chain ranker that finds the evidence, if one does."""
        config = self._config
        if config.ranker:
            return str(config.output.expanduser() / RANKER)
        return ranker_name(config.claims.retriever) if config.claims.retriever and self._data.corpus else None

    def _search(self) -> TrainedSearch | None:
        claims, corpus = self._config.claims, self._data.corpus
        name = OWN_RANKER if self._ranker() else claims.retriever or self._data.benchmark.retriever
        if corpus and (name == OWN_RANKER or is_portable(name)):
            return TrainedSearch(benchmark_for(corpus).name, name, claims.sentences)
        return None

    def _record(self, stage: Stage, parts: Sequence[str], *, with_rule: bool = False) -> TrainingRecord:
        """The record of these parts together. The page rule is fitted on the held-out claims."""
        taught = {each for part in parts for each in self._taught(stage, part)}
        used = [each.claim for each in _examples(stage) if each in taught or (with_rule and each.held_out)]
        entry = self._data.source.entry(used)
        entry.left_out = stage.inputs[0].report().get(LEFT_OUT, 0)
        bases = [getattr(self._config, part).model for part in parts]
        data = [*inherited_data(bases), entry]
        return training_record("verifier", self._config, bases, data, retrieval_version=self._retrieval_version(stage))

    def _retrieval_version(self, stage: Stage) -> int | None:
        """Of the search that found the sentences, which may have run in an earlier release."""
        return stage.inputs[0].report().get("retrieval_version") if self._data.corpus else None

    def _check_claims(self) -> None:
        """Refuses one that is too long now, and not after the selector has trained."""
        if self._config.ranker and not (self._data.corpus and self._data.has_gold):
            raise FvError("A ranker learns to find gold sentences in a corpus, and there are none. Set ranker=null.")
        verifier = NliVerifier(self._config.classifier.model, selector=self._config.selector.model, device="cpu")
        for claim in self._data.claims:
            verifier.room(claim.text)

    def _arguments(self, part: PartConfig, name: str, folder: str) -> Any:
        values = {"use_cpu": best_device().type == "cpu"} | part.arguments | _FIXED
        values |= {"output_dir": folder, "seed": self._config.seed}
        return training_arguments(TrainingArguments, name, values)

    def _train(
        self, stage: Stage, target: Path, part: PartConfig, encoder: CrossEncoder, pairs: Sequence[TextPair]
    ) -> Report:
        """A part has a record too, as it may be used, or trained on, alone."""
        arguments = self._arguments(part, stage.name, str(stage.checkpoints))
        report = train(encoder, pairs, part.layers, arguments, target)
        if arguments.process_index == 0:
            self._record(stage, [stage.name]).save(target)
        return report

    def _verifier(self, classifier: str, stage: Stage) -> NliVerifier:
        """In the precision that the classifier is trained in."""
        arguments = self._arguments(self._config.classifier, "classifier", str(stage.folder))
        dtype = "bfloat16" if arguments.bf16 else "float32"
        verifier = NliVerifier(
            classifier, selector=str(stage.folder / "selector"), dtype=dtype, device=arguments.device
        )
        verifier.most_scored = max(verifier.most_scored, self._config.claims.sentences)
        return verifier

    def _taught(self, stage: Stage, part: str) -> list[ShownClaim]:
        """The claims that one of the two models is trained on."""
        examples = [each for each in _examples(stage) if not each.held_out]
        if part == "selector":
            replaced = self._ranker() and not self._data.benchmark.judges_pages
            return examples if self._data.has_gold and not replaced else []
        return examples[: self._config.classifier.limit]

    def _seen(self, stage: Stage) -> list[ShownClaim]:
        """The held-out claims, and those that the classifier is trained on."""
        return [each for each in _examples(stage) if each.held_out] + self._taught(stage, "classifier")

    def _scored(self, stage: Stage, *, held_out: bool) -> list[tuple[ShownClaim, dict[Passage, float]]]:
        rows = zip(self._seen(stage), read_rows(stage.folder / "scores.jsonl", dict[str, Scores]), strict=True)
        return [(example, dict(row["scores"])) for example, row in rows if example.held_out == held_out]


def _check_own_examples(search: Stage, selector: Stage) -> None:
    if search.is_users() and not selector.has_begun():
        refuse_evaluation_claims([each.claim for each in _examples(search)], search.output)


def _examples(stage: Stage) -> list[ShownClaim]:
    return read_rows(stage.folder / "examples.jsonl", ShownClaim)


def _resumable(stage: Stage, items: Sequence[Any], work: Callable[[Any], list[R]], kind: type[R]) -> list[R]:
    journal, tolerance = journal_path(stage.folder, stage.name), Tolerance(stage.name, 0)
    results, _ = resumable(journal, items, work, kind=kind, settings=stage.basis(), batch_size=32, tolerance=tolerance)
    return [each for each in results if not isinstance(each, Failure)]
