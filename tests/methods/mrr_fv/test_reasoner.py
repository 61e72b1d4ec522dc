import pytest
import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DebertaV2Config,
    RobertaConfig,
)

from fv_harness.methods.mrr_fv.model.graph import Graphs, HopGraphLayer
from fv_harness.methods.mrr_fv.model.memory_encoder import MemoryEncoder
from fv_harness.methods.mrr_fv.model.settings import Settings
from tests.methods.mrr_fv.references import plain_graph, plain_memory, plain_reasoner
from tests.support.tiny_mrr_fv import ENCODER, tiny_mrr_fv, tiny_tokenizer

CLAIM = "Ada Lenn is a painter."
LONG = "Tarvik is a town on the Osk river. It has a harbour. The Osk flows north. It freezes in winter."
PAIRS = [("He was born in Melno.", CLAIM), (LONG, "Bo Rask is a sailor."), ("", CLAIM), (LONG[:50], CLAIM)]
CHAINS = [
    [("Ada is.", "She was.", "Tarvik is."), ("Ada is.", "Bo is."), ("Osk flows.",)],
    [],
    [(LONG,), ("It has.", LONG)],
]
SCORES = [torch.tensor([-1.0, -1.5, -3.0]), torch.zeros(0), torch.tensor([-2.0, -0.1])]


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=2e-5, rtol=1e-4)


@pytest.fixture(scope="module")
def encoder(parts):
    return tiny_mrr_fv(parts, segment_tokens=8).reasoner.encoder


def test_recurrent_memory_gives_equations_5_and_6(encoder):
    assert sorted(len(encoder.segments(*pair)) for pair in PAIRS) == [1, 1, 2, 4]
    for pair, embedding, logits in zip(PAIRS * 5, *encoder(PAIRS * 5), strict=True):
        close((embedding, logits), plain_memory(encoder, *pair))


def test_the_last_segment_depends_on_the_first_through_memory_alone(encoder):
    def last_logits(evidence, memory=None):
        """The last segment's logits and the memory that reached it, which `memory` replaces."""
        calls, slots = [], slice(1, 1 + len(encoder.memory))

        def before(_module, args, kwargs):
            if calls and memory is not None:
                kwargs["inputs_embeds"][0, slots] = kwargs["inputs_embeds"][0, -len(memory) :] = memory

        def after(_module, _args, kwargs, output):
            calls.append((output.logits, kwargs["inputs_embeds"][0, slots]))

        with (
            encoder.backbone.register_forward_pre_hook(before, with_kwargs=True),
            encoder.backbone.register_forward_hook(after, with_kwargs=True),
        ):
            encoder([(evidence, CLAIM)])
        assert len(calls) == 2
        return calls[-1]

    texts = [f" {start} was born in Tarvik. It has a harbour." for start in ("She", "He")]
    (logits, memory), (other_logits, _) = map(last_logits, texts)
    assert not torch.allclose(logits, other_logits, atol=1e-6, rtol=0)
    assert torch.equal(last_logits(texts[1], memory)[0], logits)


@pytest.mark.parametrize("kind", [RobertaConfig, DebertaV2Config])
def test_other_encoders_read_a_pair_alike_in_any_batch(kind):
    labels = dict(enumerate(["ENTAILMENT", "NEUTRAL", "CONTRADICTION"]))
    config = kind(vocab_size=400, id2label=labels, pooler_hidden_size=32, relative_attention=True, **ENCODER)
    encoder = MemoryEncoder(config, tiny_tokenizer(), Settings(segment_tokens=8)).eval()
    encoder.start_memory()
    for pair, embedding in zip(PAIRS, encoder(PAIRS)[0], strict=True):
        close(embedding, encoder([pair])[0][0])


@pytest.mark.parametrize(("threshold", "furthest"), [(1.1, 4), (0.2, 3), (-1.1, 1)])
def test_the_graph_layer_gives_equations_7_to_12(threshold, furthest):
    torch.manual_seed(3)
    layer = HopGraphLayer(8, 2, 3, threshold)
    for weights in layer.parameters():
        torch.nn.init.normal_(weights, std=0.5)
    sizes, hops, paths = [5, 1, 3], [2, 0, 1], [{(0, 1), (1, 2), (2, 3), (3, 4)}, set(), {(0, 2)}]
    nodes, firsts = torch.randn(9, 8), [0, 5, 6]
    edges = [(first + a, first + b) for first, path in zip(firsts, paths, strict=True) for a, b in path]
    graph = torch.arange(3).repeat_interleave(torch.tensor(sizes))
    batch = Graphs(torch.tensor(edges + [(b, a) for a, b in edges]).T, graph, torch.tensor(hops)[graph])
    expected = [plain_graph(layer, *each) for each in zip(nodes.split(sizes), paths, hops, strict=True)]
    close(layer(nodes, batch), torch.cat([output for output, _ in expected]))
    assert max(map(max, expected[0][1])) == furthest


@pytest.mark.parametrize("node_text", ["chain", "sentence"])
def test_fusion_gives_equation_13_after_every_hop(parts, node_text):
    reasoner = tiny_mrr_fv(parts, node_text=node_text, segment_tokens=16, max_hops=4).reasoner
    torch.nn.init.normal_(reasoner.verdict.weight, std=3)
    log_probs = reasoner([CLAIM, "Nothing is found.", "Another."], CHAINS, SCORES)
    close(log_probs[0], plain_reasoner(reasoner, CLAIM, CHAINS[0], SCORES[0])[[0, 1, 2, 2]])
    close(log_probs[2], plain_reasoner(reasoner, "Another.", CHAINS[2], SCORES[2])[[0, 1, 1, 1]])
    close(log_probs[1], reasoner(["Nothing is found."], [[]], [torch.zeros(0)])[0])
    assert log_probs.isfinite().all()


def test_untrained_and_without_memory_it_is_the_nli_classifier_on_the_joined_chain(parts):
    reasoner = tiny_mrr_fv(parts, intra_sentence=False).reasoner
    pair = AutoTokenizer.from_pretrained(parts.reasoner)(
        "Ada is. She was.", CLAIM, return_tensors="pt", return_token_type_ids=True
    )
    logits = AutoModelForSequenceClassification.from_pretrained(parts.reasoner)(**pair).logits
    ours = reasoner([CLAIM], [[("Ada is.", "She was.")]], [torch.zeros(1)])
    close(ours[0, -1], logits[0, [1, 0, 2]].log_softmax(0))
