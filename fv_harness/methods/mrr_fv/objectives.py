"""The stages' losses. Each takes the model and a batch, and gives `loss` and its named parts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fv_harness.claims import THREE_VERDICTS, PageSentence
from fv_harness.methods.mrr_fv.compressions import ScoredQueries
from fv_harness.methods.mrr_fv.config import CompressorConfig, JointConfig
from fv_harness.methods.mrr_fv.model.fast_path import with_fast_parts
from fv_harness.methods.mrr_fv.model.modeling import MrrFvModel
from fv_harness.methods.mrr_fv.model.packed_bart import Encoded, sequence_log_probs, teacher_force
from fv_harness.methods.mrr_fv.model.pools import EvidenceSource
from fv_harness.methods.mrr_fv.model.retriever import GenerativeRetriever
from fv_harness.retrieval.chain.pool import Candidate, candidate_text
from fv_harness.training.chains import TrainingClaim

Losses = dict[str, Tensor]

_MOST_LIKELIHOOD_TARGETS = 4
# The chances that a chain of BM25's has 0, 1, 2 or 3 more sentences than the gold one.
_MORE_SENTENCES = (0.45, 0.25, 0.15, 0.15)


def alignment_loss(vectors: Tensor, scores: Sequence[float], negatives: int, temperature: float) -> Tensor | None:
    """Eq. 2 for one input's queries [N, width]; `None` if the teacher scored them all alike.

    The best-scored query is the positive and the worst are negatives. Each query that is no
    negative is an anchor.
    """
    order = sorted(range(len(scores)), key=lambda n: -scores[n])
    worst = [n for n in order[-negatives:] if scores[n] < scores[order[0]]]
    if not worst:
        return None
    unit = functional.normalize(vectors)
    similarities = unit[[n for n in order if n not in worst]] @ unit[[order[0], *worst]].T
    return -(similarities.float() / temperature).log_softmax(1)[:, 0].mean()


def likelihood_losses(
    retriever: GenerativeRetriever, encoded: Encoded, gold: Sequence[Sequence[PageSentence]], text_tokens: int | None
) -> list[Tensor]:
    """For each query that has gold sentences, minus the log-probability of generating any of them, per token."""
    targets = [
        list(dict.fromkeys(tuple(retriever.tokens(each, text_tokens)) for each in group))[:_MOST_LIKELIHOOD_TARGETS]
        for group in gold
    ]
    states, rows, _ = teacher_force(retriever.backbone, encoded, targets)
    log_probs = sequence_log_probs(retriever.backbone, states, rows, [target for group in targets for target in group])
    return [
        -part.logsumexp(0) / (sum(map(len, group)) / len(group))
        for part, group in zip(log_probs.split([len(group) for group in targets]), targets, strict=True)
        if group
    ]


@dataclass(frozen=True)
class CompressorObjective:
    """Distillation of the teacher's first query, and alignment with its best-scored one."""

    stage: CompressorConfig

    def __call__(self, model: MrrFvModel, examples: Sequence[ScoredQueries]) -> Losses:
        assert model.compressor is not None
        log_probs, vectors = model.compressor.read(
            [each.text for each in examples], [each.queries for each in examples]
        )
        aligned = [
            alignment_loss(group, example.scores, self.stage.negatives, self.stage.temperature)
            for group, example in zip(vectors, examples, strict=True)
        ]
        parts = {"distillation": list(-log_probs), "alignment": [loss for loss in aligned if loss is not None]}
        return _weigh(parts, {"distillation": 1.0, "alignment": self.stage.alignment_weight})


@dataclass(frozen=True)
class RetrieverObjective:
    """L_r at every hop of a gold chain: the likelihood and, if there are negatives, the ranking and the stop."""

    negatives: int
    text_tokens: int | None

    def __call__(self, model: MrrFvModel, examples: Sequence[TrainingClaim]) -> Losses:
        retriever, settings = model.retriever, model.settings
        steps = [
            (example, chain[:hop])
            for example, chain in ((each, each.gold_chain()) for each in examples)
            for hop in range(min(len(chain) + bool(self.negatives), settings.max_hops))
        ]
        queries = _queries(model, [example.claim for example, _ in steps], [chain for _, chain in steps])
        encoded, gold = retriever.encode(queries), [example.right_next(chain) for example, chain in steps]
        parts: dict[str, list[Tensor]] = {}
        if isinstance(retriever, GenerativeRetriever):
            parts["likelihood"] = likelihood_losses(retriever, encoded, gold, self.text_tokens)
        if self.negatives:
            sources = {each.claim: EvidenceSource(each.claim, each.corpus, settings) for each in examples}
            right, options = [], []
            for (example, _), wanted in zip(steps, gold, strict=True):
                source = sources[example.claim]
                right.append(source.candidates(wanted))
                options.append(right[-1] + _not_gold(example, source.candidates(source.ranked))[: self.negatives])
            scored = retriever.log_probs(encoded, options, [len(chain) for _, chain in steps])
            parts["ranking"] = [
                -row[: len(positives)].logsumexp(0) if positives else -row[-1]
                for row, positives in zip(scored, right, strict=True)
            ]
        return _weigh(parts, {"likelihood": 1.0, "ranking": 1.0})


@dataclass
class _Walk:
    """One claim's main chain, which follows gold where there is any, and the chains that branch off it."""

    example: TrainingClaim
    source: EvidenceSource
    log_prob: Tensor
    texts: tuple[str, ...] = ()
    stopped: bool = False
    branches: list[tuple[tuple[str, ...], Tensor]] = field(default_factory=list)

    def advance(self, options: list[Candidate], log_probs: Tensor, choice: int) -> None:
        """Takes one option, or the stop that comes after them, and keeps the others as branches."""
        outcomes = [*((*self.texts, option.text) for option in options), self.texts]
        totals = self.log_prob + log_probs
        self.branches += [(texts, totals[n]) for n, texts in enumerate(outcomes) if texts and n != choice]
        self.texts, self.log_prob, self.stopped = outcomes[choice], totals[choice], choice == len(options)

    def beam(self, size: int) -> tuple[list[tuple[str, ...]], Tensor]:
        """The main chain and the likeliest branches, with their log-probabilities."""
        if not self.texts:
            return [], self.log_prob.new_zeros(0)
        best = sorted(self.branches, key=lambda branch: -branch[1].item())[: size - 1]
        chains = [(self.texts, self.log_prob), *best]
        return [texts for texts, _ in chains], torch.stack([log_prob for _, log_prob in chains])


@dataclass(frozen=True)
class JointObjective:
    """L_v after every hop, and L_r. The chains' probabilities weight the graphs, so L_v reaches the retriever."""

    stage: JointConfig
    text_tokens: int | None

    def __call__(self, model: MrrFvModel, examples: Sequence[TrainingClaim]) -> Losses:
        certain = torch.zeros((), device=model.device)
        walks = [_Walk(each, EvidenceSource(each.claim, each.corpus, model.settings), certain) for each in examples]
        parts: dict[str, list[Tensor]] = {"verdict": [], "ranking": [], "likelihood": []}
        for hop in range(model.settings.max_hops):
            if growing := [walk for walk in walks if not walk.stopped]:
                self._hop(model, growing, hop, parts)
        if self.stage.verdict_weight:
            parts["verdict"] = self._verdict_losses(model, walks)
        stage = self.stage
        losses = _weigh(
            parts,
            {"verdict": stage.verdict_weight, "ranking": stage.ranking_weight, "likelihood": stage.likelihood_weight},
        )
        # Without L_v, a batch of claims that have no gold evidence has no loss, but must still have a gradient.
        return losses | {"loss": losses["loss"] + 0 * sum(walk.log_prob for walk in walks)}

    def _hop(self, model: MrrFvModel, walks: list[_Walk], hop: int, parts: dict[str, list[Tensor]]) -> None:
        sources, chains = [walk.source for walk in walks], [walk.texts for walk in walks]
        queries = _queries(model, [source.claim for source in sources], chains)
        encoded = model.retriever.encode(queries)
        gold = [walk.example.right_next(walk.texts) for walk in walks]
        if self.stage.likelihood_weight and any(gold) and isinstance(model.retriever, GenerativeRetriever):
            parts["likelihood"] += likelihood_losses(model.retriever, encoded, gold, self.text_tokens)
        right = [source.candidates(each[: self.stage.positives]) for source, each in zip(sources, gold, strict=True)]
        found = model.chain_search.candidates(encoded, queries, sources, chains)
        options = [
            positives + self._negatives(walk.example, retrieved, sample=model.training)
            for walk, positives, retrieved in zip(walks, right, found, strict=True)
        ]
        scored = model.retriever.log_probs(encoded, options, [hop] * len(walks))
        for walk, positives, candidates, log_probs in zip(walks, right, options, scored, strict=True):
            allowed = list(range(len(log_probs)))
            if walk.example.gold:
                allowed = allowed[: len(positives)] or allowed[-1:]
                parts["ranking"].append(-log_probs[allowed].logsumexp(0))
            # The beam follows a gold set in every likely order, so training must visit them all.
            shares = log_probs[allowed].detach().softmax(0)
            pick = shares.multinomial(1) if model.training and walk.example.gold else shares.argmax()
            walk.advance(candidates, log_probs, allowed[int(pick)])

    def _negatives(self, example: TrainingClaim, retrieved: list[Candidate], *, sample: bool) -> list[Candidate]:
        """Retrieved sentences that are in no gold set, the earlier the likelier."""
        wrong = _not_gold(example, retrieved)
        if not sample or len(wrong) <= self.stage.negatives:
            return wrong[: self.stage.negatives]
        return [wrong[n] for n in torch.multinomial(1 / torch.arange(1, len(wrong) + 1), self.stage.negatives).tolist()]

    def _verdict_losses(self, model: MrrFvModel, walks: list[_Walk]) -> list[Tensor]:
        size = min(model.settings.chains, model.settings.read_chains or model.settings.chains)
        chains, scores = zip(*(walk.beam(size) for walk in walks), strict=True)
        log_probs = model.reasoner([walk.example.claim for walk in walks], chains, scores)
        losses = []
        for walk, group, by_hop in zip(walks, chains, log_probs, strict=True):
            depth = max(map(len, group), default=1)
            weights = by_hop.new_tensor([self.stage.early_hop_weight] * (depth - 1) + [1.0])
            losses.append(-(weights * by_hop[:depth, _columns(walk.example)].logsumexp(1)).sum() / weights.sum())
        return losses


def reading_objective(model: MrrFvModel, examples: Sequence[TrainingClaim]) -> Losses:
    """L_v on one chain a claim: its gold or, half of the time, BM25's best sentences, mistakes included."""
    # BM25 must rank here, even for a model that takes none of its candidates.
    chains, settings = [], replace(model.settings, bm25_candidates=model.settings.bm25_candidates or 1)
    for example in examples:
        source, gold = EvidenceSource(example.claim, example.corpus, settings), example.gold_chain()
        found = [candidate.text for candidate in source.candidates(source.ranked)]
        # A search that finds nothing goes on for long, so a claim without gold must come with long chains too.
        noisy, longer = True, 0
        if model.training:
            noisy, longer = bool(torch.rand(()) < 0.5), int(torch.tensor(_MORE_SENTENCES).multinomial(1))
        chain = found[: max(len(gold), 1) + longer] if noisy or not gold else gold
        chains.append([chain[: model.settings.max_hops]] if chain else [])
    certain = [torch.zeros(len(group), device=model.device) for group in chains]
    return _verdict_loss(model.reasoner([each.claim for each in examples], chains, certain)[:, -1], examples)


def reasoner_objective(model: MrrFvModel, examples: Sequence[TrainingClaim]) -> Losses:
    """L_v on what the model retrieves, mistakes included, as it must judge such evidence later."""
    with torch.no_grad():
        beams = model.chain_search.search(
            [EvidenceSource(each.claim, each.corpus, model.settings) for each in examples]
        )
    return _verdict_loss(model.reason([each.claim for each in examples], beams), examples)


@torch.no_grad()
def _queries(model: MrrFvModel, claims: Sequence[str], chains: Sequence[Sequence[str]]) -> list[str]:
    """The compressor is frozen, so it takes the fast path. Autocast would convert its weights at every token."""
    search = model.chain_search
    if search.compressor is not None and any(chains):
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else model.dtype
        fast: Any = with_fast_parts(nn.ModuleList([search.compressor]), dtype)[0]
        search = replace(search, compressor=fast[0])
    return search.queries(claims, chains)


def _verdict_loss(log_probs: Tensor, examples: Sequence[TrainingClaim]) -> Losses:
    losses = [-row[_columns(each)].logsumexp(0) for row, each in zip(log_probs, examples, strict=True)]
    return _weigh({"verdict": losses}, {"verdict": 1.0})


def _not_gold(example: TrainingClaim, candidates: Sequence[Candidate]) -> list[Candidate]:
    gold = {candidate_text(sentence) for sentences in example.gold for sentence in sentences}
    return [candidate for candidate in candidates if candidate.text not in gold]


def _columns(example: TrainingClaim) -> list[int]:
    return [column for column, verdict in enumerate(THREE_VERDICTS) if verdict in example.verdicts]


def _weigh(parts: dict[str, list[Tensor]], weights: dict[str, float]) -> Losses:
    """The mean of each part that has any terms, and their weighted sum."""
    means = {name: torch.stack(terms).mean() for name, terms in parts.items() if terms}
    total: Any = sum(weights[name] * mean for name, mean in means.items() if weights[name])
    return {"loss": total} | {name: mean.detach() for name, mean in means.items()}
