"""Training claims, with their gold evidence as sentences."""

import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveInt

from fv_harness._util.files import sha256
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.base import whole_gold_sets
from fv_harness.claims import THREE_VERDICTS, PageSentence, Verdict
from fv_harness.corpus.layout import WORD, page_name
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.retrieval.chain.pool import candidate_text, clean
from fv_harness.training.record import data_entry

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class DataConfig:
    """One benchmark's claims, in a seeded order.

    Attributes:
        claims: A file in the benchmark's format, in place of `split`.
        corpus: A corpus folder, in place of the benchmark's.
        held_out: How many claims are kept from training, to compute the losses on.
        limit: Trains on at most this many of the rest, which sets the benchmark's share of a mix.
    """

    split: str = "train"
    claims: Path | None = None
    corpus: Path | None = None
    held_out: NonNegativeInt = 0
    limit: PositiveInt | None = None


@dataclass(frozen=True)
class TrainingClaim:
    """A labelled claim. A chain is given as its sentences' `candidate_text`.

    Attributes:
        verdicts: The verdicts that count as right: for HoVer's NOT_SUPPORTED there are two.
        gold: Alternative sets, each in no particular order; none for NOT ENOUGH INFO.
    """

    claim: str
    verdicts: frozenset[Verdict]
    gold: tuple[tuple[PageSentence, ...], ...]
    corpus: Corpus
    benchmark: str = ""

    def right_next(self, chain: Sequence[str]) -> list[PageSentence]:
        """What is missing from the gold sets that hold all of `chain`. Nothing, once one set is whole."""
        sets = [{candidate_text(sentence): sentence for sentence in gold} for gold in self.gold]
        if any(set(gold) <= set(chain) for gold in sets):
            return []
        wanted = {text: each for gold in sets if set(chain) <= set(gold) for text, each in gold.items()}
        return [sentence for text, sentence in wanted.items() if text not in chain]

    def gold_chain(self) -> tuple[str, ...]:
        """One whole set in an order that a reader could find it in: first the pages that have been named."""
        chain: list[str] = []
        while options := self.right_next(chain):
            known = f" {' '.join(WORD.findall(' '.join([self.claim, *chain]).lower()))} "
            chain.append(candidate_text(max(options, key=lambda each: f" {page_name(each.title)} " in known)))
        return tuple(chain)


@dataclass
class Data:
    """The claims of all benchmarks, mixed; and for each benchmark its entry in `training.json`, and its hashes."""

    train: list[TrainingClaim] = field(default_factory=list)
    held_out: list[TrainingClaim] = field(default_factory=list)
    records: list[dict[str, Any]] = field(default_factory=list)
    fingerprints: dict[str, list[str]] = field(default_factory=dict)


def load_data(configs: Mapping[str, DataConfig], seed: int) -> Data:
    """Leaves out, with a warning, claims none of whose gold sets is whole in the corpus."""
    if not configs or not set(configs) <= set(BENCHMARKS):
        raise FvError(f"data names {', '.join(configs) or 'nothing'}. Use any of: {', '.join(BENCHMARKS)}.")
    data = Data()
    for name, config in configs.items():
        benchmark = BENCHMARKS[name]
        if config.claims:
            claims, split, origin = benchmark.read_claims(config.claims), config.claims.name, "own"
            digest = sha256(config.claims)
        else:
            loaded = benchmark.load_split(config.split)
            claims, split, origin = loaded.claims, loaded.name, loaded.source.origin
            digest = loaded.source.sha256
        corpus = Corpus(config.corpus) if config.corpus else benchmark.corpus()
        examples = []
        for claim in claims:
            if claim.label is None:
                raise FvError(f"{benchmark.title}'s {split} has no labels. Train on the train split.")
            gold = tuple(map(tuple, whole_gold_sets(claim, corpus.page)))
            spelling = benchmark.labels[claim.label]
            verdicts = frozenset(verdict for verdict in THREE_VERDICTS if benchmark.labels[verdict] == spelling)
            if gold or not claim.evidence:
                examples.append(TrainingClaim(clean(claim.text), verdicts, gold, corpus, name))
        if left_out := len(claims) - len(examples):
            logger.warning("%s: left out %d of %d claims with no whole gold set.", name, left_out, len(claims))
        if len(examples) <= config.held_out:
            raise FvError(f"{name} has {len(examples)} usable claims, and held_out is {config.held_out}. Lower it.")
        random.Random(seed).shuffle(examples)
        data.held_out += examples[: config.held_out]
        data.train += examples[config.held_out :][: config.limit]
        data.fingerprints[name] = [split, digest, corpus.fingerprint]
        data.records.append(data_entry(name, split, 0, origin))
    random.Random(seed).shuffle(data.train)
    return data
