"""A trained chain ranker on its own: the folder that holds it, and what it makes of a claim's candidates."""

import hashlib
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import torch
from huggingface_hub import snapshot_download
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch.nn import ModuleList

from fv_harness._util.files import read_text, write_text
from fv_harness.claims import PageSentence
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError, first_line
from fv_harness.models.cross_encoder import Reranker
from fv_harness.models.pretrained import loading
from fv_harness.models.training_file import TRAINING_FILE
from fv_harness.models.weights import RERANKER
from fv_harness.retrieval.chain.beam import Chain, Choices, best_by_f1, search_chains, shares
from fv_harness.retrieval.chain.page_features import PagePool
from fv_harness.retrieval.chain.pool import clean
from fv_harness.retrieval.chain.ranker import Ranker, pad
from fv_harness.retrieval.search import RETRIEVAL_VERSION

logger = logging.getLogger(__name__)

_FORMAT = 1
_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_CHAIN_FLOOR = 0.02
# The cross-encoder reads only sentences whose probability is further than this from 0 and from 1.
_SETTLED = 0.04


@dataclass(frozen=True)
class ChainSettings:
    """How a chain is searched for.

    Attributes:
        candidates: How many of `multihop`'s sentences compete. Evidence outside them cannot be chosen.
        max_hops: The longest chain.
        chains: How many chains the beam search keeps.
        networks: How many are trained, each from another start. Their log-probabilities are averaged.
        cross_encoder: A reranker, which reads the sentences on which the likely chains disagree. It is not trained, and
            its name is saved as it is given. `None` leaves it out.
        cross_encoder_weight: What a chain's log-probability gains for each unit of such a sentence's score.
    """

    candidates: Annotated[int, Field(ge=2, le=200)] = 32
    max_hops: Annotated[int, Field(ge=1, le=20)] = 7
    chains: Annotated[int, Field(ge=1, le=100)] = 8
    networks: Annotated[int, Field(ge=1, le=100)] = 4
    cross_encoder: str | None = RERANKER
    cross_encoder_weight: Annotated[float, Field(ge=0, le=10)] = 0.12


class _Format(BaseModel):
    model_type: Literal["fv_chain"] = "fv_chain"
    format_version: int


class _Config(_Format):
    retrieval_version: int
    settings: ChainSettings
    features: list[str]


class ChainRanker:
    """Networks that choose a claim's evidence among a search's sentences."""

    def __init__(self, settings: ChainSettings, dtype: str = "auto") -> None:
        self.settings = settings
        self.networks = [Ranker(len(PagePool.feature_names)) for _ in range(settings.networks)]
        self.reader = Reranker(settings.cross_encoder, dtype=dtype) if settings.cross_encoder else None

    def __call__(self, claim: str, corpus: Corpus, found: list[PageSentence]) -> list[PageSentence]:
        """`found` in a new order: the chosen sentences, those of the other likely chains, and the rest."""
        claim = clean(claim)
        [chains] = search_chains(
            [PagePool(claim, corpus, found)],
            self._choices,
            hops=self.settings.max_hops,
            width=self.settings.chains,
            floor=_CHAIN_FLOOR,
        )
        chains = self._reread(claim, chains)
        likely = [candidate.sentences[0] for candidate in shares(chains)]
        ranking, count = list(dict.fromkeys([*likely, *found])), best_by_f1(chains)
        return [
            *(PageSentence(each.ref, each.title, each.text, chosen=True) for each in ranking[:count]),
            *ranking[count:],
        ]

    def _reread(self, claim: str, chains: list[Chain]) -> list[Chain]:
        """Features see only shared words. This moves the chains whose sentences say the same in others."""
        doubtful = [each.text for each, share in shares(chains).items() if _SETTLED < share < 1 - _SETTLED]
        if not self.reader or len(doubtful) < 2:
            return chains
        scores = self.reader.logits([(claim, text) for text in doubtful])[:, 0] * self.settings.cross_encoder_weight
        gains = dict(zip(doubtful, (scores - scores.mean()).tolist(), strict=True))
        moved = [
            replace(each, log_prob=each.log_prob + sum(gains.get(text, 0) for text in each.texts)) for each in chains
        ]
        return sorted(moved, key=lambda chain: -chain.log_prob)

    @torch.inference_mode()
    def _choices(self, pools: Sequence[PagePool], chains: Sequence[Sequence[str]], hop: int) -> list[Choices]:
        options = [pool.features(chain) for pool, chain in zip(pools, chains, strict=True)]
        batch = *pad([features for _, features in options]), [0 if hop else -math.inf] * len(chains)
        mean = torch.stack([network.log_probs(*batch) for network in self.networks]).mean(0).log_softmax(1)
        return [
            Choices(pool.claim, candidates, [*row[: len(candidates)], row[-1]])
            for pool, (candidates, _), row in zip(pools, options, mean.tolist(), strict=True)
        ]

    def save(self, folder: Path) -> None:
        """Writes the config and the weights."""
        features = list(PagePool.feature_names)
        config = _Config(
            format_version=_FORMAT, retrieval_version=RETRIEVAL_VERSION, settings=self.settings, features=features
        )
        write_text(folder / _CONFIG, config.model_dump_json(indent=2) + "\n")
        # `save_file` would let only its owner read it.
        (folder / _WEIGHTS).write_bytes(save(ModuleList(self.networks).state_dict()))


def find_folder(name: str) -> Path:
    """The folder of this name, or else the cache's copy of the Hub repository."""
    if (folder := Path(name).expanduser()).exists():
        return folder
    with loading(name):
        return Path(snapshot_download(name, allow_patterns=[_CONFIG, _WEIGHTS, TRAINING_FILE]))


def load_chain_ranker(folder: Path, name: str, dtype: str = "auto") -> tuple[ChainRanker, str]:
    """What `save` wrote, and a hash of it. Messages call it `name`."""
    text = read_text(folder / _CONFIG) if (folder / _CONFIG).is_file() else ""
    if '"fv_chain"' not in text:
        raise FvError(f"{name} holds no chain ranker. Name the folder that `fv train chain/hover` prints last.")
    try:
        if (version := _Format.model_validate_json(text).format_version) != _FORMAT:
            raise FvError(f"The chain ranker {name} has format {version}. Upgrade fv_harness to read it.")
        config = _Config.model_validate_json(text)
        if config.features != list(PagePool.feature_names):
            raise FvError(f"The chain ranker {name} reads other features than this release's. Train it again.")
        ranker = ChainRanker(config.settings, dtype)
        networks = ModuleList(ranker.networks)
        networks.load_state_dict(load_file(folder / _WEIGHTS))
        if not all(weights.isfinite().all() for weights in networks.parameters()):
            raise RuntimeError("its weights are not finite")
    except (ValidationError, OSError, SafetensorError, RuntimeError) as error:
        raise FvError(
            f"The chain ranker {name} is damaged ({first_line(error)}). Train or download it again."
        ) from None
    check_retrieval_version(name, config.retrieval_version)
    reader = ranker.reader.description if ranker.reader else ""
    return ranker, hashlib.sha256((text + reader).encode() + (folder / _WEIGHTS).read_bytes()).hexdigest()


def check_retrieval_version(name: str, trained_with: int) -> None:
    """Warns of a model that learned from another ranking than it now gets."""
    if trained_with != RETRIEVAL_VERSION:
        logger.warning(
            "%s was trained on the candidates of retrieval version %s, and gets those of version %s.",
            *(name, trained_with, RETRIEVAL_VERSION),
        )
