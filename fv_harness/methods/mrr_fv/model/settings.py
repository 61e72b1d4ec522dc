"""Everything about the model that is not a pretrained part."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

from fv_harness.errors import FvError

# These fix the weights or their shape, so a trained model cannot change them.
_STRUCTURAL = ("max_hops", "memory_tokens", "graph_size", "graph_heads", "generative_retriever", "pretrain_compressor")
# These can be switched off in a trained model, but not on, as their weights would be untrained.
_REMOVABLE = ("use_compressor", "multi_hop", "intra_sentence", "inter_sentence")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The first six are the switches of the paper's ablations.

    `max_hops`, `query_tokens` and `latent_threshold` are the paper's settings, and the rest are ours. When a trained
    model is loaded, any setting that is not fixed may be changed, though a switch can only be turned off.

    Attributes:
        use_compressor: If false, a query is the claim and the chain, concatenated.
        pretrain_compressor: If false, the `compressor` stage is skipped. Fixed.
        multi_hop: If false, every query is the claim. BM25 still follows page names, unless `bm25_multi_hop` is false
            too.
        generative_retriever: If false, a dense retriever ranks BM25's sentences, which needs `pool: bm25`. Fixed.
        intra_sentence: If false, there is no recurrent memory, and the evidence is cut to one segment.
        inter_sentence: If false, there are no graphs, and a chain is read as one text.
        max_hops: The longest chain. Fixed.
        query_tokens: The longest compressed query (L).
        pool: What the retriever searches: the whole `corpus`, or `bm25`'s sentences for the hop's query.
        beams: How many sentences the retriever proposes at a hop.
        bm25_candidates: How many of BM25's best for the claim join them. The paper has none. The stop is learned
            against BM25's ranks, so train with 0 if you will use 0.
        bm25_pool: How many sentences BM25 ranks.
        bm25_multi_hop: Whether BM25 follows page names, as `multihop` does.
        candidate_score: `likelihood` is nearest the paper: the sentence's log-probability per token. `relevance` adds
            learned terms to its title's. `clues` is for stored models that have a ranker of their own, and is fixed.
        read_tokens: How many tokens after a candidate's title the decoder reads to score it; 0 for all.
        chains: How many are kept. With 1, the verdict's loss does not reach the retriever.
        chain_floor: The least probability of a kept chain, as a share of the best one's.
        stop_bias: Added to the score of stopping, so higher gives shorter chains. The `stop` stage fits it.
        cite_share: A sentence outside the best chain is cited if its chains have this share of the probability.
        read_chains: How many of the best chains the reasoner reads; 0 for all.
        node_text: A graph's node reads its sentence with the `chain` before it, or as in the paper the `sentence`
            alone.
        claim_tokens: The longest claim. A longer one is refused.
        segment_tokens: The tokens of evidence that the reasoner reads at a time.
        max_segments: The most segments that it reads of a chain.
        memory_tokens: The size of the read memory, and of the write memory. Fixed.
        graph_size: The graph attention's width. Fixed.
        graph_heads: Its heads. Fixed.
        latent_threshold: The cosine above which two nodes get a latent edge (gamma).
    """

    # The six ablations of the paper's table 6
    use_compressor: bool = True
    pretrain_compressor: bool = True
    multi_hop: bool = True
    generative_retriever: bool = True
    intra_sentence: bool = True
    inter_sentence: bool = True

    # Retrieval
    max_hops: int = 3
    query_tokens: int = 64
    pool: Literal["corpus", "bm25"] = "corpus"
    beams: int = 5
    bm25_candidates: int = 5
    bm25_pool: int = 50
    bm25_multi_hop: bool = False
    candidate_score: Literal["relevance", "likelihood", "clues"] = "relevance"
    read_tokens: int = 0
    chains: int = 3
    chain_floor: float = 0.1
    stop_bias: float = 0.0
    cite_share: float = 0.25

    # Reasoning
    read_chains: int = 0
    node_text: Literal["chain", "sentence"] = "chain"
    claim_tokens: int = 256
    segment_tokens: int = 192
    max_segments: int = 8
    memory_tokens: int = 2
    graph_size: int = 256
    graph_heads: int = 8
    latent_threshold: float = 0.5

    def __post_init__(self) -> None:
        may_be_zero = ("bm25_candidates", "read_tokens", "read_chains", *(["beams"] if self.has_ranker else []))
        for field in fields(self):
            value, choices = getattr(self, field.name), get_args(field.type)
            least = 0 if field.name in may_be_zero else 1
            if choices and value not in choices:
                self._refuse(field.name, f"one of {', '.join(choices)}")
            if field.type is bool and not isinstance(value, bool):
                self._refuse(field.name, "true or false")
            if field.type is int and (type(value) is not int or value < least):
                self._refuse(field.name, f"a whole number from {least} up")
            if field.type is float and type(value) not in (int, float):
                self._refuse(field.name, "a number")
        for name in ("chain_floor", "cite_share"):
            if not 0 <= getattr(self, name) <= 1:
                self._refuse(name, "from 0 to 1")
        if self.graph_size % self.graph_heads:
            self._refuse("graph_size", f"a multiple of graph_heads ({self.graph_heads})")
        if self.bm25_pool < self.bm25_candidates:
            self._refuse("bm25_pool", f"at least bm25_candidates ({self.bm25_candidates})")
        if self.has_ranker and not self.bm25_candidates:
            self._refuse("bm25_candidates", "above 0 with candidate_score=clues, which ranks BM25's whole pool")
        if self.has_ranker and not self.multi_hop:
            self._refuse("multi_hop", "true with candidate_score=clues, whose features read the chain")
        if not self.generative_retriever and self.pool != "bm25":
            self._refuse("pool", "bm25 when generative_retriever is false")

    @property
    def has_ranker(self) -> bool:
        """Whether the model has a ranker."""
        return self.candidate_score == "clues"

    def _refuse(self, name: str, wanted: str) -> None:
        raise FvError(f"The setting {name} is {getattr(self, name)!r}. It must be {wanted}.")


def read_settings(saved: Mapping[str, Any], changes: Mapping[str, Any]) -> Settings:
    """A saved model's settings, with those changes that its weights allow."""
    names = {field.name for field in fields(Settings)}
    if unknown := sorted({*saved, *changes} - names):
        raise FvError(f"MRR-FV has no setting {unknown[0]}. Remove it or correct its spelling.")
    before, after = Settings(**saved), Settings(**{**saved, **changes})
    fixed = (*_STRUCTURAL, *(["candidate_score"] if before.has_ranker or after.has_ranker else []))
    for name in (*fixed, *_REMOVABLE):
        old, new = getattr(before, name), getattr(after, name)
        if old != new and (name in fixed or new):
            raise FvError(f"This model's weights were made with {name}={old}. Train a new one for {name}={new}.")
    return after
