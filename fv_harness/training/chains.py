"""Labelled claims with their gold evidence as chains, from one benchmark or several, for models that search."""

import logging
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from pydantic import NonNegativeInt, PositiveInt

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import Claim, PageSentence, Verdict
from fv_harness.corpus.layout import WORD, page_name
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.models.training_record import TrainingData
from fv_harness.retrieval.chain.pool import candidate_text, clean
from fv_harness.training.basis import Basis
from fv_harness.training.evaluation_claims import Exclusion
from fv_harness.training.labelled_claims import GoldSets, LabelledClaims

logger = logging.getLogger(__name__)

_MOST_SET_ASIDE = 0.2


@dataclass(frozen=True)
class DataConfig:
    """One benchmark's claims, in a seeded order.

    Attributes:
        split: The benchmark's split.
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
    gold: GoldSets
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
    """The claims of all benchmarks, mixed, and what a stage that trains on them rests on.

    Attributes:
        set_aside: Claims to fit a setting on. Unlike those held out, they share no gold page with one that trains.
    """

    train: list[TrainingClaim] = field(default_factory=list)
    held_out: list[TrainingClaim] = field(default_factory=list)
    set_aside: list[TrainingClaim] = field(default_factory=list)
    sources: dict[str, LabelledClaims] = field(default_factory=dict)
    basis: Basis = field(default_factory=dict)

    def summary(self) -> str:
        """A dry run's line."""
        counts = f"{len(self.train):,} claims of {', '.join(self.sources)}, and {len(self.held_out):,} held out"
        counts += f"; {len(self.set_aside):,} set aside" if self.set_aside else ""
        left_out = sum(len(source.left_out) for source in self.sources.values())
        return f"Data: {counts}" + (f"; {left_out:,} evaluation claims left out" if left_out else "")

    def entries(self, used: Iterable[TrainingClaim]) -> list[TrainingData]:
        """For the training record of a model that has learned from these claims. One given twice counts once."""
        distinct = {id(each): each for each in used}.values()
        return [
            source.entry([each.claim for each in distinct if each.benchmark == name])
            for name, source in self.sources.items()
        ]


def load_data(
    configs: Mapping[str, DataConfig], seed: int, exclusion: Exclusion | None = None, *, set_aside: int = 0
) -> Data:
    """Leaves out, with a warning, claims none of whose gold sets is whole in the corpus.

    Args:
        set_aside: How many claims of each benchmark to set aside, up to a fifth, before any without evidence are added.
    """
    if not configs or not set(configs) <= set(BENCHMARKS):
        raise FvError(f"data names {', '.join(configs) or 'nothing'}. Use any of: {', '.join(BENCHMARKS)}.")
    data = Data(basis={"seed": seed, "data": list(configs)} | ({"set_aside": set_aside} if set_aside else {}))
    for name, config in configs.items():
        source = data.sources[name] = LabelledClaims(
            name, config.split, config.claims, config.corpus, exclusion=exclusion
        )
        corpus, usable = source.benchmark.corpus(), []
        for claim in source.claims:
            if (gold := source.gold(claim)) or not claim.evidence:
                verdicts = frozenset(source.verdicts(claim))
                usable.append((claim, TrainingClaim(clean(claim.text), verdicts, gold, corpus, name)))
        if lost := len(source.claims) - len(usable):
            logger.warning("%s: left out %d of %d claims with no whole gold set.", name, lost, len(source.claims))
        random.Random(seed).shuffle(usable)
        apart = _set_aside(source, [claim for claim, _ in usable], set_aside) if set_aside else set()
        examples = [example for claim, example in usable if claim.id not in apart]
        if len(examples) <= config.held_out:
            raise FvError(f"{name} has {len(examples)} usable claims, and held_out is {config.held_out}. Lower it.")
        data.set_aside += [example for claim, example in usable if claim.id in apart]
        data.held_out += examples[: config.held_out]
        data.train += examples[config.held_out :][: config.limit]
        data.basis[f"data.{name}"] = source.basis() | {"held_out": config.held_out, "limit": config.limit}
    random.Random(seed).shuffle(data.train)
    return data


def _set_aside(source: LabelledClaims, claims: Sequence[Claim], count: int) -> set[str | int]:
    """Large groups crowd out the claims without evidence, which stand alone. The last of those restore their share."""
    apart = source.whole_groups(claims, min(count, len(claims) * _MOST_SET_ASIDE))
    if with_gold := [claim.id in apart for claim in claims if claim.evidence]:
        bare = [claim for claim in reversed(claims) if not claim.evidence]
        lacking = round(fmean(with_gold) * len(bare)) - sum(claim.id in apart for claim in bare)
        apart |= source.whole_groups([claim for claim in bare if claim.id not in apart], lacking)
    return apart
