"""The stages that fine-tune the default verifier."""

import json
import random
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from transformers import TrainingArguments

from fv_harness._util.files import read_text, write_text
from fv_harness.claims import Verdict, likeliest_verdict
from fv_harness.methods.nli_verifier.config import PartConfig, TuningConfig
from fv_harness.methods.nli_verifier.examples import (
    LabelledClaims,
    ShownClaim,
    TextPair,
    claim_pair,
    selector_pairs,
    sentence_pairs,
)
from fv_harness.methods.nli_verifier.fitting import fit_rule, page_scores
from fv_harness.methods.nli_verifier.trainer import train
from fv_harness.models.cross_encoder import CrossEncoder, load_reranker
from fv_harness.models.devices import best_device
from fv_harness.models.nli import NliClassifier
from fv_harness.models.training_file import TRAINING_FILE
from fv_harness.retrieval.retriever import named_paths
from fv_harness.retrieval.search import RETRIEVAL_VERSION
from fv_harness.training.checks import check_disk
from fv_harness.training.engine import Training
from fv_harness.training.failures import Failure, Tolerance
from fv_harness.training.record import data_entry, training_record
from fv_harness.training.stage import Report, TrackedStage
from fv_harness.training.storage import atomic_folder, content_hash, read_rows, resumable, write_rows
from fv_harness.training.trainers import check_arguments, training_arguments
from fv_harness.verifiers.nli.page_rule import Judged, candidates
from fv_harness.verifiers.nli.passages import Passage
from fv_harness.verifiers.nli.selection import choose
from fv_harness.verifiers.nli.tuned_folder import PARTS, Manifest
from fv_harness.verifiers.nli.verifier import NliVerifier

R = TypeVar("R")
Scores = list[tuple[Passage, float]]

_FIXED = {"remove_unused_columns": False, "train_sampling_strategy": "group_by_length"}
# Bytes for each weight: the stage's model, its copy in the final folder, and two checkpoints.
_DISK_A_WEIGHT = 24


def plan(config: TuningConfig) -> Training:
    """The run that the recipe calls for."""
    for name in PARTS:
        reserved = ("output_dir", "seed", *_FIXED)
        check_arguments(f"{name}.arguments", getattr(config, name).arguments, TrainingArguments, reserved)
    work = _Stages(config)

    def stage(name: str, inputs: list[TrackedStage], output: str, settings: Callable[[], object]) -> TrackedStage:
        folder, method = config.output.expanduser(), getattr(work, name)
        return TrackedStage(name, method, inputs, folder / output, name in PARTS, folder=folder, settings=settings)

    def trained(part: PartConfig) -> object:
        return part, config.seed, content_hash(Path(part.model).expanduser())

    search = stage("search", [], "examples.jsonl", work.data_settings)
    selector = stage("selector", [search], "selector", lambda: trained(config.selector))
    pick = stage("pick", [search, selector], "scores.jsonl", lambda: (config.classifier.model, config.classifier.limit))
    classifier = stage("classifier", [search, pick], "classifier", lambda: trained(config.classifier))
    fit = stage("fit", [search, selector, pick, classifier], "rule.json", lambda: None)
    export = stage("export", [search, selector, classifier, fit], "model", lambda: None)
    return Training(export.folder, [search, selector, pick, classifier, fit, export], export.output, work.check_needs)


class _Stages:
    def __init__(self, config: TuningConfig) -> None:
        self._config = config

    @cached_property
    def _data(self) -> LabelledClaims:
        return LabelledClaims(self._config.claims, self._config.seed)

    def data_settings(self) -> object:
        claims, corpus = self._config.claims, self._data.corpus and self._data.corpus.fingerprint
        retriever = list(map(content_hash, named_paths(claims.retriever))) if claims.retriever else []
        return claims, self._config.seed, self._data.split.source.sha256, corpus, RETRIEVAL_VERSION, retriever

    def check_needs(self, _due: Collection[str]) -> Iterator[str]:
        config, data = self._config, self._data
        marked = "with" if data.has_gold else "without"
        yield f"Data: {len(data.claims):,} claims {marked} gold sentences, {len(data.held_out):,} held out"
        self._check_claims()
        models = load_reranker(config.selector.model), NliClassifier(config.classifier.model)
        for name, each in zip(PARTS, models, strict=True):
            self._arguments(getattr(config, name), name, str(config.output))
            yield f"{name.title()}: {each.name}, {each.model.num_parameters():,} weights"
        yield check_disk(config.output, _DISK_A_WEIGHT * sum(each.model.num_parameters() for each in models))

    def search(self, stage: TrackedStage) -> Report:
        self._check_claims()
        write_rows(stage.output, examples := self._data.examples())
        return {"claims": len(examples), "held_out": sum(each.held_out for each in examples)}

    def selector(self, stage: TrackedStage) -> Report:
        """Without gold sentences there is nothing to teach it, and it is saved as it is."""
        config, rng = self._config.selector, random.Random(self._config.seed)
        examples = [each for each in _examples(stage) if self._data.has_gold and not each.held_out]
        pairs = [pair for each in examples for pair in selector_pairs(each, config.negatives, rng)]
        return self._train(stage, config, load_reranker(config.model), pairs)

    def pick(self, stage: TrackedStage) -> None:
        """The selector's scores, for the claims that the classifier will see."""
        verifier = self._verifier(self._config.classifier.model, stage)

        def score(batch: Sequence[ShownClaim]) -> list[Scores]:
            found = verifier.score([each.claim for each in batch], [each.shown for each in batch])
            return [list(scores.items()) for scores in found]

        write_rows(stage.output, ({"scores": each} for each in _resumable(stage, self._seen(stage), score, Scores)))

    def classifier(self, stage: TrackedStage) -> Report:
        pairs: list[TextPair] = []
        for example, scores in self._scored(stage, held_out=False):
            if self._data.benchmark.judges_pages:
                pairs += sentence_pairs(example, candidates(scores))
            elif scores:
                pairs.append(claim_pair(example, choose(example.claim, scores)))
        return self._train(stage, self._config.classifier, NliClassifier(self._config.classifier.model), pairs)

    def fit(self, stage: TrackedStage) -> Report:
        """Reports on the held-out claims, and fits the page rule on them where there is to be one."""
        verifier, scored = self._verifier(str(stage.folder / "classifier"), stage), self._scored(stage, held_out=True)
        items = [(example, list(scores.items())) for example, scores in scored]
        rule, benchmark = None, self._data.benchmark
        if benchmark.judges_pages:

            def judge(batch: Sequence[tuple[ShownClaim, Scores]]) -> list[list[Judged]]:
                examples, scores = zip(*batch, strict=True)
                return verifier.judge([e.claim for e in examples], [e.shown for e in examples], list(map(dict, scores)))

            readings = _resumable(stage, items, judge, list[Judged])
            held_out = [(example, own) for (example, _), own in zip(items, readings, strict=True)]
            report = page_scores(rule := fit_rule(held_out), held_out)
        else:

            def is_right(batch: Sequence[ShownClaim]) -> list[bool]:
                results = verifier.conclude([each.claim for each in batch], [scores_of[each] for each in batch])
                shares = ({Verdict(key): value for key, value in each["probabilities"].items()} for each in results)
                verdicts = (likeliest_verdict(each, benchmark.labels) for each in shares)
                return [verdict in each.verdicts for verdict, each in zip(verdicts, batch, strict=True)]

            scores_of = dict(scored)
            report = {"accuracy": fmean(_resumable(stage, [example for example, _ in scored], is_right, bool))}
        manifest = Manifest(page_rule=rule, retrieval_version=RETRIEVAL_VERSION if self._data.corpus else None)
        write_text(stage.output, manifest.model_dump_json(indent=2) + "\n")
        return {"held_out": len(items)} | {key: round(value, 3) for key, value in report.items()}

    def export(self, stage: TrackedStage) -> None:
        config, split = self._config, self._data.split
        used = len(_examples(stage) if self._data.has_gold else self._seen(stage))
        data = data_entry(self._data.benchmark.name, split.name, used, split.source.origin)
        record = training_record("verifier", config, [config.selector.model, config.classifier.model], [data], None)
        with atomic_folder(stage.output) as folder:
            for part in PARTS:
                shutil.copytree(stage.folder / part, folder / part)
            write_text(folder / "config.json", read_text(stage.folder / "rule.json"))
            write_text(folder / TRAINING_FILE, json.dumps(record, indent=2) + "\n")

    def _check_claims(self) -> None:
        """Refuses one that is too long now, and not after the selector has trained."""
        verifier = NliVerifier(self._config.classifier.model, selector=self._config.selector.model, device="cpu")
        for claim in self._data.claims:
            verifier.room(claim.text)

    def _arguments(self, part: PartConfig, name: str, folder: str) -> Any:
        values = {"use_cpu": best_device().type == "cpu"} | part.arguments | _FIXED
        values |= {"output_dir": folder, "seed": self._config.seed}
        return training_arguments(TrainingArguments, name, values)

    def _train(self, stage: TrackedStage, part: PartConfig, encoder: CrossEncoder, pairs: Sequence[TextPair]) -> Report:
        stage.checkpoints.mkdir(parents=True, exist_ok=True)
        arguments = self._arguments(part, stage.name, str(stage.checkpoints))
        return train(encoder, pairs, part.layers, arguments, stage.output)

    def _verifier(self, classifier: str, stage: TrackedStage) -> NliVerifier:
        """In the precision that the classifier is trained in."""
        arguments = self._arguments(self._config.classifier, "classifier", str(stage.folder))
        dtype = "bfloat16" if arguments.bf16 else "float32"
        return NliVerifier(classifier, selector=str(stage.folder / "selector"), dtype=dtype, device=arguments.device)

    def _seen(self, stage: TrackedStage) -> list[ShownClaim]:
        """The held-out claims, and those that the classifier is trained on."""
        examples = _examples(stage)
        trained = [each for each in examples if not each.held_out][: self._config.classifier.limit]
        return [each for each in examples if each.held_out] + trained

    def _scored(self, stage: TrackedStage, *, held_out: bool) -> list[tuple[ShownClaim, dict[Passage, float]]]:
        rows = zip(self._seen(stage), read_rows(stage.folder / "scores.jsonl", dict[str, Scores]), strict=True)
        return [(example, dict(row["scores"])) for example, row in rows if example.held_out == held_out]


def _examples(stage: TrackedStage) -> list[ShownClaim]:
    return read_rows(stage.folder / "examples.jsonl", ShownClaim)


def _resumable(stage: TrackedStage, items: Sequence[Any], work: Callable[[Any], list[R]], kind: type[R]) -> list[R]:
    journal, tolerance = stage.folder / "journals" / f"{stage.name}.jsonl", Tolerance(stage.name, 0)
    results, _ = resumable(
        journal, items, work, kind=kind, settings=stage.fingerprint, batch_size=32, tolerance=tolerance
    )
    return [each for each in results if not isinstance(each, Failure)]
