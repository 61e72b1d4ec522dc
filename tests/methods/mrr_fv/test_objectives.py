import math

import pytest
import torch

from fv_harness.claims import Verdict
from fv_harness.methods.mrr_fv.compressions import ScoredQueries
from fv_harness.methods.mrr_fv.config import CompressorConfig, JointConfig
from fv_harness.methods.mrr_fv.model.pools import EvidenceSource
from fv_harness.methods.mrr_fv.objectives import (
    CompressorObjective,
    JointObjective,
    RetrieverObjective,
    reading_objective,
)
from fv_harness.retrieval.chain.pool import candidate_text
from fv_harness.training.chains import DataConfig, TrainingClaim, load_data
from tests.methods.mrr_fv.references import plain_alignment, plain_decode
from tests.support.tiny_mrr_fv import CLAIMS, tiny_mrr_fv

QUERIES = ScoredQueries(
    "Ada ; Bo", ("Ada Lenn", "Ada Lenn is", "Osk river", "winter", "a town"), (0.8, 0.9, 0.1, 0.3, 0.5)
)


@pytest.fixture(scope="module")
def examples(corpus, claims_file):
    loaded = load_data({"fever": DataConfig(claims=claims_file, corpus=corpus.path)}, 0).train
    return [next(example for example in loaded if example.claim == text) for text, _, _ in CLAIMS]


def moved(module):
    return [name for name, weights in module.named_parameters() if weights.grad is not None and weights.grad.any()]


def test_distillation_and_alignment_give_equations_1_and_2(parts):
    model = tiny_mrr_fv(parts)
    codec = model.compressor.codec
    targets = [[*codec.encode(query), 2] for query in QUERIES.queries]
    log_probs, vectors = zip(
        *(plain_decode(model.compressor.backbone, codec.encode("Ada ; Bo"), t) for t in targets), strict=True
    )
    losses = model([QUERIES], CompressorObjective(CompressorConfig(negatives=2, temperature=0.2, alignment_weight=3)))
    alignment = plain_alignment([vectors[n] for n in (0, 1, 4)], vectors[1], vectors[2:4], 0.2)
    distillation = -log_probs[0] / len(targets[0])
    expected = {"distillation": distillation, "alignment": alignment, "loss": distillation + 3 * alignment}
    assert {name: value.item() for name, value in losses.items()} == pytest.approx(expected, abs=1e-4)


def test_the_alignment_loss_gives_the_compressor_a_gradient(parts):
    def gradient(weight, queries=QUERIES):
        model = tiny_mrr_fv(parts)
        model([queries], CompressorObjective(CompressorConfig(alignment_weight=weight)))["loss"].backward()
        return model.compressor.backbone.model.encoder.layers[0].fc1.weight.grad

    assert (gradient(1) - gradient(0)).abs().max() > 1e-3
    tied = ScoredQueries(QUERIES.text, QUERIES.queries, (0.5,) * 5)
    assert torch.equal(gradient(1, tied), gradient(0))


@pytest.mark.parametrize(
    "changes", [{}, {"generative_retriever": False, "pool": "bm25"}, {"inter_sentence": False}], ids=str
)
def test_the_verdict_loss_alone_gives_the_retriever_a_gradient(parts, examples, changes):
    model = tiny_mrr_fv(parts, **changes)
    torch.nn.init.normal_(model.reasoner.verdict.weight)
    losses = model(examples, JointObjective(JointConfig(ranking_weight=0, likelihood_weight=0), 4))
    assert losses["loss"] == losses["verdict"]
    losses["loss"].backward()
    assert any("encoder.layer" in name for name in moved(model.retriever.backbone))
    assert "stop.weight" in moved(model.retriever)
    own = [name for name, _ in model.reasoner.named_parameters() if "backbone" not in name]
    assert set(own) <= set(moved(model.reasoner))
    assert not moved(model.compressor)


def test_any_gold_sentence_not_yet_in_the_chain_is_a_right_next_hop(corpus, examples):
    a, b, c, d = map(corpus.sentence_at, range(4))
    example = TrainingClaim("A claim.", frozenset(), ((a, b), (b, c, d)), corpus)
    chains = [[], [a], [b], [c], [b, a], [b, c]]
    right = [example.right_next(list(map(candidate_text, chain))) for chain in chains]
    assert right == [[a, b, c, d], [b], [a, c, d], [b, d], [], [d]]
    assert [text.partition(":")[0] for text in examples[0].gold_chain()] == ["Ada Lenn", "Tarvik"]


def test_the_likelihood_is_that_of_any_right_sentence(parts, examples):
    model, example = tiny_mrr_fv(parts, max_hops=1), examples[0]
    retriever = model.retriever
    targets = [retriever.codec.sentence(each.title, each.text) for each in example.gold[0]]
    log_probs = [plain_decode(retriever.backbone, retriever.codec.encode(example.claim), each)[0] for each in targets]
    expected = -math.log(sum(map(math.exp, log_probs))) / (sum(map(len, targets)) / 2)
    assert model([example], RetrieverObjective(0, None))["loss"].item() == pytest.approx(expected, abs=1e-4)


def test_the_warm_up_ranks_gold_then_the_stop_over_bm25s_sentences(parts, corpus, examples):
    model, example = tiny_mrr_fv(parts, multi_hop=False), examples[0]
    torch.nn.init.normal_(model.retriever.stop.weight)
    source, encoded = EvidenceSource(example.claim, corpus, model.settings), model.retriever.encode([example.claim])
    chain, ranking = example.gold_chain(), []
    wrong = [each for each in source.candidates(source.ranked) if each.text not in chain][:2]
    for hop in range(3):
        gold = [each for each in source.candidates(example.gold[0]) if each.text not in chain[:hop]]
        [log_probs] = model.retriever.log_probs(encoded, [gold + wrong], [hop])
        ranking.append(-(log_probs[: len(gold)].logsumexp(0) if gold else log_probs[-1]).item())
    assert model([example], RetrieverObjective(2, 4))["ranking"].item() == pytest.approx(sum(ranking) / 3, abs=1e-4)


@pytest.mark.parametrize("settings", [{}, {"bm25_candidates": 0}])
def test_reading_shows_gold_or_bm25s_sentences_and_gives_evidence_to_a_claim_without_gold(parts, examples, settings):
    model, shown = tiny_mrr_fv(parts, **settings).train(), []
    model.reasoner.register_forward_pre_hook(lambda _, given: shown.append([tuple(group[0]) for group in given[1]]))
    torch.manual_seed(0)
    for _ in range(12):
        model([examples[0], examples[-1]], reading_objective)
    with_gold, without = map(set, zip(*shown, strict=True))
    assert {examples[0].gold_chain()} < with_gold
    assert set(map(len, without)) == {1, 2, model.settings.max_hops}


def test_the_joint_loss_ranks_gold_then_the_stop_and_verifies_after_every_hop(parts, corpus, examples):
    model = tiny_mrr_fv(parts, beams=10, chains=1, multi_hop=False)
    torch.nn.init.normal_(model.reasoner.verdict.weight)
    right = frozenset({Verdict.REFUTES, Verdict.NOT_ENOUGH_INFO})
    example = TrainingClaim(examples[0].claim, right, examples[0].gold, corpus)
    source, encoded = EvidenceSource(example.claim, corpus, model.settings), model.retriever.encode([example.claim])
    gold = source.candidates(example.gold[0])
    wrong = [each for each in source.candidates(map(corpus.sentence_at, range(10))) if each not in gold]
    ranking, chain = [], []
    for hop in range(3):
        [probabilities] = [each.exp() for each in model.retriever.log_probs(encoded, [gold + wrong], [hop])]
        ranking.append(-math.log((probabilities[: len(gold)].sum() if gold else probabilities[-1]).item()))
        chain += [gold.pop(probabilities[: len(gold)].argmax()).text] if gold else []
    first, last = -model.reasoner([example.claim], [[chain]], [torch.zeros(1)])[0, :2, 1:].exp().sum(1).log()
    losses = model([example], JointObjective(JointConfig(negatives=10, early_hop_weight=0.5), 4))
    assert losses["ranking"].item() == pytest.approx(sum(ranking) / 3, abs=1e-4)
    assert losses["verdict"].item() == pytest.approx((0.5 * first + last).item() / 1.5, abs=1e-4)


def test_a_batch_with_nothing_to_learn_from_has_a_zero_gradient(parts, examples):
    model = tiny_mrr_fv(parts)
    model(examples[-1:], JointObjective(JointConfig(verdict_weight=0), 4))["loss"].backward()
    assert not moved(model)


def test_every_objective_runs_under_bf16_autocast(parts, examples):
    model = tiny_mrr_fv(parts, segment_tokens=8).train()
    batches = [
        (CompressorObjective(CompressorConfig()), [QUERIES]),
        (RetrieverObjective(2, 4), examples[:-1]),
        (reading_objective, examples),
        (JointObjective(JointConfig(), 4), examples),
    ]
    for objective, batch in batches:
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(batch, objective)["loss"]
        loss.backward()
    assert all(weights.grad.isfinite().all() for weights in model.parameters())
