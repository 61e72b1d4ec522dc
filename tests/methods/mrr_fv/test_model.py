import dataclasses
import shutil
from unittest.mock import Mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import GenerationConfig

from fv_harness.claims import THREE_LABELS, TWO_LABELS, PageSentence, SentenceRef, sentence_fields
from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import Page
from fv_harness.errors import FvError, RefusedClaimError
from fv_harness.methods.mrr_fv.assembly import assemble
from fv_harness.methods.mrr_fv.intention_shift import intention_shift
from fv_harness.methods.mrr_fv.model import compressor as compressor_module
from fv_harness.methods.mrr_fv.model import retriever as retriever_module
from fv_harness.methods.mrr_fv.model.pools import EvidenceSource
from fv_harness.methods.mrr_fv.model.settings import Settings
from fv_harness.retrieval.chain.beam import Chain, Hop, cited
from fv_harness.retrieval.chain.pool import Candidate
from tests.methods.mrr_fv.references import plain_decode
from tests.support.tiny_mrr_fv import CLAIMS, tiny_mrr_fv, undecided

TEXTS = [text for text, _, _ in CLAIMS]
DENSE = {"generative_retriever": False, "pool": "bm25"}
RANKED = {"candidate_score": "clues"}
VARIANTS = [
    {},
    RANKED,
    RANKED | DENSE | {"read_chains": 1},
    {"use_compressor": False},
    {"multi_hop": False},
    DENSE,
    {"intra_sentence": False},
    {"inter_sentence": False},
    {"pool": "bm25", "bm25_multi_hop": True},
    {"bm25_candidates": 0, "candidate_score": "likelihood", "node_text": "sentence"},
]


def stirred(parts, **changes):
    """A model that seldom stops, and whose new weights all take part."""
    model = tiny_mrr_fv(parts, **{"stop_bias": -12.0} | changes)
    torch.manual_seed(1)
    for name, weights in model.named_parameters():
        if ".backbone." not in name:
            weights.data += 0.1 * torch.randn_like(weights)
    return model


@pytest.fixture(scope="module")
def model(parts):
    return stirred(parts)


@pytest.fixture(scope="module", params=[{}, RANKED], ids=str)
def either_model(parts, request):
    return stirred(parts, **request.param)


@pytest.fixture(scope="module")
def sentences(corpus):
    return [sentence for page in corpus.pages() for sentence in page.sentences]


def assert_same(first, second, tolerance=1e-4):
    assert (first["verdict"], first["evidence"]) == (second["verdict"], second["evidence"])
    assert first["probabilities"] == pytest.approx(second["probabilities"], abs=tolerance)
    for ours, theirs in zip(first["chain"], second["chain"], strict=True):
        assert ours == pytest.approx(theirs, abs=tolerance)


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_a_result_is_made_of_corpus_sentences_and_does_not_depend_on_its_batch(parts, corpus, sentences, changes):
    model, claims = stirred(parts, **changes), [*TEXTS[:3], "zzz"]
    results = model.verify(claims, corpus=corpus.path)
    assert max(len(result["chain"]) for result in results) > 1
    for claim, result in zip(claims, results, strict=True):
        assert_same(result, model.verify(claim, corpus=corpus.path))
        assert all(each in map(sentence_fields, sentences) for each in result["evidence"])
        assert len({(each["page"], each["line"]) for each in result["evidence"]}) == len(result["evidence"])
        assert sum(result["probabilities"].values()) == pytest.approx(1)


def test_the_switches_change_the_queries_and_the_weights(parts, corpus, model):
    def second_query(model):
        return model.verify(TEXTS[0], corpus=corpus.path)["chain"][1]["query"]

    first = model.verify(TEXTS[0], corpus=corpus.path)["chain"][0]
    joined = f"{TEXTS[0]} ; {first['title']}: {first['text']}"
    assert first["query"] == TEXTS[0]
    assert second_query(model) == model.compressor.compress([joined])[0] != joined
    assert second_query(stirred(parts, multi_hop=False)) == TEXTS[0]
    assert second_query(stirred(parts, use_compressor=False)).startswith(f"{TEXTS[0]} ; ")
    bare = tiny_mrr_fv(parts, use_compressor=False, intra_sentence=False, inter_sentence=False)
    gone = set(model.state_dict()) - set(bare.state_dict())
    assert {".".join(name.split(".")[:2]) for name in gone} == {
        "compressor.backbone",
        "reasoner.encoder",
        "reasoner.graph",
    }


def test_the_compressor_decodes_equation_1_greedily_within_its_limit(model):
    compressor = model.compressor
    config = GenerationConfig(max_new_tokens=model.settings.query_tokens, eos_token_id=2, pad_token_id=1)
    config.forced_eos_token_id = compressor.backbone.generation_config.forced_eos_token_id = None
    for text, query in zip(TEXTS, compressor.compress(TEXTS), strict=True):
        source = torch.tensor([[0, *compressor.codec.encode(text), 2]])
        written = compressor.backbone.generate(source, config, decoder_input_ids=torch.tensor([[2, 0]]))
        assert query == compressor.codec.decode(written[0].tolist())


def test_a_guess_at_what_is_copied_saves_passes_and_changes_no_query(parts, monkeypatch):
    compressor, passes = stirred(parts, query_tokens=24).compressor, Mock(wraps=compressor_module.likeliest_tokens)
    monkeypatch.setattr(compressor_module, "likeliest_tokens", passes)
    guessing, written = compressor_module._copied_next, []
    monkeypatch.setattr(compressor_module, "_copied_next", lambda _, query: written.append(query) or [])
    plain, plain_passes = compressor.compress(TEXTS[:1]), passes.call_count
    # Its own query with every fifth token changed, so that guesses are kept in part.
    source = [token + (n % 5 == 4) for n, token in enumerate(written[-1])]
    monkeypatch.setattr(compressor_module, "_copied_next", lambda _, query: guessing(source, query))
    assert compressor.compress(TEXTS[:1]) == plain
    assert passes.call_count - plain_passes < plain_passes


def test_with_read_tokens_the_decoder_reads_a_sentences_start_and_the_overlap_all_of_it(parts):
    retriever = stirred(parts, read_tokens=1).retriever
    sentences = [
        PageSentence(SentenceRef("Osk", 0), "Osk", f"It {rest}") for rest in ("freezes", "flows", "has a harbour")
    ]
    [first, second, third], _ = retriever.scores(retriever.encode(["harbour"]), [sentences])
    assert first.item() == pytest.approx(second.item())
    assert third > first


@pytest.mark.parametrize("score", ["likelihood", "relevance"])
@torch.no_grad()
def test_with_a_beam_as_wide_as_the_pool_a_hop_ranks_as_exhaustive_scoring_does(
    parts, corpus, sentences, score, monkeypatch
):
    monkeypatch.setattr(retriever_module, "_CPU_TOKENS_A_PASS", 300)
    wide = {"beams": 10, "chains": 10, "chain_floor": 0.0, "bm25_candidates": 0, "max_hops": 1}
    model = stirred(parts, candidate_score=score, **wide)
    retriever, factors = model.retriever, model.retriever.log_weights.exp().tolist()

    def plain_score(claim, sentence):
        query, target = retriever.codec.encode(claim), retriever.tokens(sentence)
        log_prob, state = plain_decode(retriever.backbone, query, target)
        if score == "likelihood":
            return factors[1] * log_prob / len(target)
        title, _ = plain_decode(retriever.backbone, query, retriever.codec.encode(f"{sentence.title} |"))
        encoded = retriever.backbone.model.encoder(torch.tensor([[0, *query, 2]])).last_hidden_state[0, 1:-1]
        weights = retriever.term_weight(encoded)[:, 0].exp().log1p() * torch.tensor(query).log1p()
        overlap = sum(weight for token, weight in zip(query, weights, strict=True) if token in target) / weights.sum()
        return float(0.3 * factors[1] * title + 8 * factors[2] * overlap + retriever.relevance(state))

    beams = model.chain_search.search([EvidenceSource(claim, corpus, model.settings) for claim in TEXTS])
    for claim, chains in zip(TEXTS, beams, strict=True):
        expected = torch.tensor([plain_score(claim, sentence) for sentence in sentences]).log_softmax(0)
        ranked, order = expected.sort(descending=True)
        assert [chain.hops[0].candidate.sentences[0] for chain in chains] == [sentences[n] for n in order]
        assert [chain.log_prob for chain in chains] == pytest.approx(ranked.tolist(), abs=1e-3)


@settings(max_examples=15)
@given(
    st.lists(st.sampled_from(["a", "a a", "a a a a", "</s>", "é\ud800", "a " * 3000, "a " * 3000 + "b"]), max_size=7)
)
def test_any_given_sentences_work_and_equal_ones_are_cited_together(either_model, texts):
    result = either_model.verify("A claim.", texts)
    lines = [each["line"] for each in result["evidence"]]
    assert [each["text"] for each in result["evidence"]] == [texts[line] for line in lines]
    assert sorted(lines) == [line for line, text in enumerate(texts) if text in {texts[n] for n in lines}]
    assert len({hop["text"] for hop in result["chain"]}) == len(result["chain"]) >= bool(texts)


def test_no_evidence_is_not_enough_info(parts):
    for changes in ({}, DENSE, RANKED):
        result = tiny_mrr_fv(parts, **changes).verify("A claim.", [])
        assert (result["verdict"], result["evidence"], result["chain"]) == ("NOT ENOUGH INFO", [], [])


def test_a_repeated_corpus_sentence_is_cited_at_all_its_places(model, tmp_path):
    pages = [Page(page, "Osk", ((0, "It flows."), (4, "It flows."))) for page in ("Osk", "Osk_2")]
    result = model.verify("The Osk flows.", corpus=build_corpus(pages, tmp_path / "corpus", source="twice").path)
    assert {(each["page"], each["line"]) for each in result["evidence"]} == {(p.id, n) for p in pages for n in (0, 4)}
    assert len(result["chain"]) == 1


def test_a_sentence_in_a_section_is_proposed_under_the_title_that_it_is_scored_with(model, tmp_path):
    page = Page("plans", "Plans", ((0, "It is free."), (1, "It is free.")), sections=((0, "Basic"), (1, "Trial")))
    corpus, retriever = build_corpus([page], tmp_path / "corpus", source="sections"), model.retriever
    encoded = retriever.encode(["Trial is free."])
    assert len(retriever.propose(encoded, [corpus], [1])[0]) == 1
    assert retriever.propose(encoded, [corpus], [2]) == retriever.propose(encoded, [page.sentences], [2])


def test_the_stop_sets_the_amount_of_evidence(parts, corpus):
    lengths = [
        len(tiny_mrr_fv(parts, stop_bias=b).verify(TEXTS[0], corpus=corpus.path)["chain"]) for b in (99.0, -99.0)
    ]
    assert lengths == [1, 3]


def test_bm25_adds_its_best_sentences_that_are_not_in_the_chain(parts, corpus):
    model = tiny_mrr_fv(parts, beams=1)
    source = EvidenceSource("It freezes in winter, in the hills.", corpus, model.settings)
    best = source.candidates(source.ranked)
    [found] = model.chain_search.candidates(model.retriever.encode(["a"]), ["a"], [source], [[best[0].text]])
    assert [each.rank for each in best[:3]] == [0, 1, 2]
    assert best[0] not in found
    assert set(best[1:3]) <= set(found)
    assert len(found) <= 3


def test_citations_are_the_best_chain_and_what_other_chains_agree_on():
    def chain(probability, *texts):
        hops = [Hop("", Candidate(text, (PageSentence(SentenceRef(text, 0), "", text),)), 1.0) for text in texts]
        return Chain(tuple(hops), torch.tensor(probability).log().item())

    chains = [chain(0.5, "b", "a"), chain(0.2, "c", "d"), chain(0.2, "d"), chain(0.1, "a", "e")]
    assert [each.text for each in cited(chains, 0.3)] == ["b", "a", "d"]


def test_two_way_support_needs_more_than_half(parts):
    model = undecided(tiny_mrr_fv(parts))
    verdicts = [model.verify("A claim.", [], labels=each)["verdict"] for each in (THREE_LABELS, TWO_LABELS)]
    assert verdicts == ["SUPPORTS", "REFUTES"]


def test_of_many_given_sentences_the_one_that_matches_is_read_and_ranked_as_in_a_corpus(parts, corpus, sentences):
    model, claim = tiny_mrr_fv(parts, stop_bias=99.0), "It freezes in winter."
    others = [f"{word} {n} hills." for n in range(20) for word in ("Ada", "Bo")]
    assert model.verify(claim, [*others, claim])["evidence"][0]["text"] == claim
    given, searched = (EvidenceSource(claim, space, model.settings) for space in (sentences, corpus))
    assert given.ranked[0] == searched.ranked[0]
    assert [each.rank for each in given.candidates(given.ranked)] == list(range(len(sentences)))


@pytest.mark.parametrize("changes", [{}, DENSE, RANKED], ids=str)
def test_bf16_stays_near_float32(parts, changes):
    model, evidence = stirred(parts, **changes), ["Ada Lenn is a painter."]
    exact = model.verify(TEXTS[0], evidence)
    assert model.to(torch.bfloat16).verify(TEXTS[0], evidence)["probabilities"] == pytest.approx(
        exact["probabilities"], abs=0.05
    )
    assert len(model.verify(TEXTS[0], TEXTS)["chain"]) > 1


def test_intention_shift_compares_each_query_with_the_concatenation(parts, corpus):
    def embed(texts):
        return torch.nn.functional.normalize(torch.tensor([[1.0, text.count(" ; ")] for text in texts])).numpy()

    rows = intention_shift(tiny_mrr_fv(parts, stop_bias=-99.0, multi_hop=False), TEXTS, corpus.path, embed)
    assert [(row["hop"], row["claims"], row["compressed"]) for row in rows] == [(n, len(TEXTS), 1) for n in (1, 2, 3)]
    assert [row["concatenated"] for row in rows] == pytest.approx([1, 2**-0.5, 5**-0.5])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"claims": " ", "evidence": ["a"]}, "Claim 1 is empty"),
        ({"claims": "A claim.", "evidence": ["a"], "corpus": "."}, "both evidence and a corpus"),
        ({"claims": "A claim.", "corpus": "no/such/folder"}, "There is no corpus in no/such/folder"),
        ({"claims": "A claim.", "evidence": ["a"], "batch_size": 0}, "batch_size is 0"),
        ({"claims": "A claim.", "evidence": [{"text": "a", "line": "x"}]}, "has the line 'x'"),
    ],
)
def test_bad_input_is_named(model, arguments, message):
    with pytest.raises(FvError, match=message):
        model.verify(**arguments)


def test_a_long_claim_is_refused_as_one_claim_and_not_as_a_broken_model(model):
    with pytest.raises(RefusedClaimError, match="reads at most 256"):
        model.verify("word " * 300, ["a"])


@pytest.mark.parametrize(
    ("part", "changes"),
    [("retriever", {}), ("reasoner", {}), ("retriever", RANKED), ("retriever", RANKED | DENSE), ("ranker", RANKED)],
)
def test_weights_that_are_not_numbers_give_no_verdict(parts, part, changes):
    model = tiny_mrr_fv(parts, **changes)
    for weights in getattr(model, part).parameters():
        weights.data.fill_(torch.nan)
    with pytest.raises(FvError, match="not a number"):
        model.verify("A claim.", ["a", "b"])


@pytest.mark.parametrize(
    "changes",
    [
        *({"beams": 0}, {"beams": 2.5}, {"pool": "web"}, {"multi_hop": "no"}, {"cite_share": 2}, {"graph_size": 20}),
        *({"bm25_candidates": 0} | RANKED, {"multi_hop": False} | RANKED),
    ],
)
def test_a_bad_setting_is_named(changes):
    with pytest.raises(FvError, match=f"The setting {next(iter(changes))} is"):
        Settings(**changes)


def test_a_plain_encoder_gets_a_new_head_and_only_bart_generates(parts, caplog):
    model = assemble(dataclasses.replace(parts, reasoner=parts.dense_retriever), Settings())
    assert "untrained head" in caplog.text
    assert len(model.verify("A claim.", ["a"])["probabilities"]) == 3
    with pytest.raises(FvError, match="retriever must be a BART model"):
        assemble(dataclasses.replace(parts, retriever=parts.reasoner), Settings())


def test_a_trained_head_whose_labels_have_no_names_is_refused(parts, tmp_path):
    config = shutil.copytree(parts.reasoner, tmp_path / "nli") / "config.json"
    config.write_text(config.read_text().replace("entailment", "LABEL_1"))
    with pytest.raises(FvError, match="Name them in id2label"):
        assemble(dataclasses.replace(parts, reasoner=str(config.parent)), Settings())


def test_the_search_leaves_cudnns_attention_out(parts, corpus, monkeypatch):
    allowed, attend = set(), torch.nn.functional.scaled_dot_product_attention

    def watched(*arguments):
        allowed.add(torch.backends.cuda.cudnn_sdp_enabled())
        return attend(*arguments)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    model = tiny_mrr_fv(parts, stop_bias=-99.0)
    model.chain_search.search([EvidenceSource(TEXTS[0], corpus, model.settings)])
    assert allowed == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_with_neither_evidence_nor_a_corpus_it_is_closed_book(parts):
    results = tiny_mrr_fv(parts).verify(TEXTS[:2])
    assert [(result["verdict"], result["evidence"]) for result in results] == [("NOT ENOUGH INFO", [])] * 2
