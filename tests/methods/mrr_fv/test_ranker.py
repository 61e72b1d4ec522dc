"""Features, the ranker, and the stages that train a model with one."""

import json
import math
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
import yaml

from fv_harness.claims import PageSentence, SentenceRef, Verdict
from fv_harness.errors import FvError
from fv_harness.methods.mrr_fv.assembly import load_model
from fv_harness.methods.mrr_fv.model.pools import EvidenceSource
from fv_harness.methods.mrr_fv.model.settings import Settings
from fv_harness.methods.mrr_fv.objectives import ranker_steps, reasoner_objective
from fv_harness.retrieval.chain.features import FEATURES
from fv_harness.retrieval.chain.pool import Pool, candidate_text
from fv_harness.retrieval.chain.ranker import Ranker
from fv_harness.training.labelled_claims import TrainingClaim
from tests.methods.mrr_fv.test_model import RANKED, TEXTS, stirred
from tests.methods.mrr_fv.test_training import SCRIPT, interrupt_at, same, trained, weights
from tests.support.processes import run, two_processes
from tests.support.tiny_mrr_fv import CLAIMS, SETTINGS

WIDE = Settings(**RANKED, bm25_multi_hop=True)
NEW_SHARE, PAGE_USED, NAMED_BY_CHAIN = map(list(FEATURES).index, ("new_share", "page_used", "named_by_chain"))


def example(corpus, text, refs):
    gold = tuple(corpus.sentence(SentenceRef(*ref)) for ref in refs)
    return TrainingClaim(text, frozenset([Verdict.SUPPORTS]), (gold,), corpus)


def test_features_tell_what_a_sentence_adds_to_the_chain(corpus):
    source = EvidenceSource(TEXTS[0], corpus, WIDE)
    candidates, features = source.features(["Ada Lenn: She was born in Tarvik."])
    rows = {candidate.text: row for candidate, row in zip(candidates, features, strict=True)}
    assert "Ada Lenn: She was born in Tarvik." not in rows
    town, painter = rows["Tarvik: Tarvik is a town on the Osk river."], rows["Ada Lenn: Ada Lenn is a painter."]
    assert (town[NEW_SHARE] > 0, town[PAGE_USED], town[NAMED_BY_CHAIN] > 0) == (True, 0, True)
    assert painter[[NEW_SHARE, PAGE_USED, NAMED_BY_CHAIN]].tolist() == [0, 1, 0]


@pytest.mark.parametrize("claim", ["the", "???", "Ada Lenn", "東京"])
@pytest.mark.parametrize(
    ("title", "text"), [("", "Ada Lenn paints."), ("(x)", "..."), ("The", "the"), ("東京", "東京")]
)
def test_features_are_finite_without_words_or_titles(claim, title, text):
    _, features = EvidenceSource(claim, [PageSentence(SentenceRef("", 0), title, text)], WIDE).features([])
    assert features.shape == (1, len(FEATURES))
    assert np.isfinite(features).all()


def test_a_chain_stops_first_only_without_candidates_and_padding_changes_nothing():
    torch.manual_seed(0)
    ranker, features = Ranker(), [torch.randn(count, len(FEATURES)).numpy() for count in (3, 0, 1)]
    together = ranker(features, [-math.inf, -math.inf, 0])
    assert [row.exp().sum().item() for row in together] == pytest.approx([1, 1, 1])
    assert [row[-1].exp().item() for row in together[:2]] == [0, 1]
    torch.testing.assert_close(ranker(features[2:], [0])[0], together[2])
    assert ranker(features[1:2], [-math.inf])[0].tolist() == [0]


def test_the_retriever_adds_what_bm25_cannot_find(parts, corpus):
    assert stirred(parts, **RANKED).verify("zzz", corpus=corpus.path)["chain"]
    assert not stirred(parts, **RANKED, beams=0).verify("zzz", corpus=corpus.path)["chain"]


@pytest.mark.parametrize(("stop_bias", "searches"), [(99.0, 1), (-99.0, 3)])
def test_a_claim_gets_one_search_a_hop_until_its_chains_would_stop(parts, corpus, stop_bias, searches):
    model = stirred(parts, **RANKED, bm25_multi_hop=True, stop_bias=stop_bias, chain_floor=0)
    with patch.object(model.retriever, "propose", wraps=model.retriever.propose) as propose:
        model.verify(TEXTS[0], corpus=corpus.path)
    assert [len(call.args[1]) for call in propose.call_args_list] == [1] * searches


def test_the_reasoner_does_not_train_on_proposals_for_claims_that_the_retriever_has_learned(parts, corpus):
    model, claims = stirred(parts, **RANKED), [example(corpus, CLAIMS[0][0], CLAIMS[0][2])]
    with patch.object(model.retriever, "propose", side_effect=AssertionError):
        assert reasoner_objective(model, claims)["loss"] > 0


def test_given_sentences_with_different_titles_are_on_different_pages():
    texts = {"Ada Lenn": "She was born in Tarvik.", "Tarvik": "It is on the Osk."}
    given = [PageSentence(SentenceRef("evidence", n), *each) for n, each in enumerate(texts.items())]
    _, [town] = EvidenceSource(TEXTS[0], given, WIDE).features([candidate_text(given[0])])
    assert (town[PAGE_USED], town[NAMED_BY_CHAIN] > 0) == (0, True)


def test_the_features_are_those_that_stored_rankers_were_trained_on(corpus):
    first = corpus.sentence(SentenceRef("Ada Lenn", 2))
    ranked = [first, *(each for page in corpus.pages() for each in page.sentences)]
    _, features = Pool(TEXTS[1], corpus, ranked, 0).features([candidate_text(first)])
    stored = json.loads(Path(__file__).with_name("feature_sums.json").read_text())
    assert list(FEATURES) == list(stored)
    assert features.sum(0).tolist() == pytest.approx(list(stored.values()), abs=1e-3)


def test_the_reasoner_reads_only_the_best_chains_and_all_are_cited_from(parts, corpus):
    wide = {**RANKED, "chains": 4, "chain_floor": 0, "cite_share": 0}
    one, every = (stirred(parts, **wide, read_chains=n).verify(TEXTS[0], corpus=corpus.path) for n in (1, 0))
    assert one["evidence"] == every["evidence"]
    assert one["probabilities"] != pytest.approx(every["probabilities"], abs=1e-5)


def test_steps_lead_to_gold_and_then_stop(corpus):
    claim = example(corpus, CLAIMS[0][0], CLAIMS[0][2])
    steps = ranker_steps([claim], WIDE, 0)
    candidates, _ = EvidenceSource(claim.claim, corpus, WIDE).features([])
    assert {candidates[n].text for n in steps[0].right} == set(map(candidate_text, claim.gold[0]))
    assert [(step.first, step.right == [-1]) for step in steps[:3]] == [(True, False), (False, False), (False, True)]


def test_gold_that_bm25_misses_is_not_put_among_the_candidates(corpus):
    assert ranker_steps([example(corpus, "A sailor.", [("Osk", 1)])], Settings(**RANKED), 0) == []


def test_a_chain_whose_next_gold_sentence_bm25_misses_is_not_taught_to_stop(corpus):
    steps = ranker_steps([example(corpus, "A sailor.", [("Bo Rask", 0), ("Osk", 1)])], Settings(**RANKED), 0)
    assert steps
    assert all(step.right != [-1] for step in steps)


def test_a_ranker_cannot_be_added_or_removed_on_loading(parts, tmp_path):
    for name, made, asked in (("with", "clues", "relevance"), ("without", "relevance", "clues")):
        stirred(parts, candidate_score=made).save_pretrained(tmp_path / name)
        with pytest.raises(FvError, match=f"made with candidate_score={made}"):
            load_model(str(tmp_path / name), candidate_score=asked)


@pytest.fixture(scope="module")
def config_file(tmp_path_factory, parts, corpus, claims_file):
    values = {
        "data": {"fever": {"claims": str(claims_file), "corpus": str(corpus.path)}},
        "base": vars(parts),
        "model": SETTINGS | RANKED | {"bm25_multi_hop": True, "beams": 0},
        "arguments": {"use_cpu": True, "disable_tqdm": True, "learning_rate": 5e-3, "max_steps": 4, "save_steps": 2},
        "ranker": {},
        "reasoner": {},
    }
    path = tmp_path_factory.mktemp("ranked") / "config.yaml"
    path.write_text(yaml.safe_dump(values))
    return path


def test_a_tiny_model_overfits_evidence_and_verdict(config_file, claims_file, corpus, tmp_path):
    # Each copy of a claim is walked in other orders.
    rows = [json.loads(line) for line in claims_file.read_text().splitlines()] * 8
    (tmp_path / "claims.json").write_text(json.dumps([row | {"id": n} for n, row in enumerate(rows)]))
    options = f"data.fever.claims={tmp_path / 'claims.json'}", "arguments.save_steps=999"
    steps = "ranker.arguments={max_steps: 600, per_device_train_batch_size: 32}", "reasoner.arguments.max_steps=50"
    folder = trained(config_file, tmp_path / "run", *steps, *options)
    for (_, label, gold), result in zip(CLAIMS, load_model(str(folder)).verify(TEXTS, corpus=corpus.path), strict=True):
        assert result["verdict"] == label
        assert not gold or {(each["page"], each["line"]) for each in result["evidence"]} == set(gold)


def test_the_reasoner_stage_moves_only_the_layers_above_the_frozen_ones_and_the_heads(config_file, tmp_path):
    after = weights(trained(config_file, tmp_path, "reasoner.frozen_layers=1"))
    before = weights(tmp_path / "ranker" / "model")
    moved = " ".join(name for name in before if not torch.equal(before[name], after[name]))
    assert all(part in moved for part in ("layer.1.", "classifier", "reasoner.fusion", "reasoner.graph"))
    assert not any(part in moved for part in ("layer.0.", "embeddings", "memory", "ranker.", "retriever."))


def test_an_interrupted_run_ends_where_an_unbroken_one_does(config_file, tmp_path, monkeypatch):
    unbroken = trained(config_file, tmp_path / "unbroken")
    interrupt_at(monkeypatch, 4, 10)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            trained(config_file, tmp_path / "broken")
    assert same(weights(trained(config_file, tmp_path / "broken")), weights(unbroken))


def test_two_processes_train_both_stages(config_file, tmp_path):
    run(*two_processes(), SCRIPT, config_file, f"output_dir={tmp_path}", "arguments.per_device_train_batch_size=2")
    assert weights(tmp_path / "model")["reasoner.verdict.weight"].any()
    assert weights(tmp_path / "model")["ranker.read.0.bias"].any()


def test_a_limit_on_a_benchmark_is_recorded_and_part_of_the_run(config_file, tmp_path):
    folder = trained(config_file, tmp_path, "data.fever.limit=3")
    assert json.loads((folder / "training.json").read_text())["data"][0]["records"] == 3
    with pytest.raises(FvError, match="another config or other data"):
        trained(config_file, tmp_path, "data.fever.limit=4")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("joint={}", "joint cannot train candidate_score=clues"),
        ("model.candidate_score=relevance model.beams=1", "The ranker stage needs"),
        ("model.candidate_score=relevance", "beams is 0"),
        ("reasoner.frozen_layers=3", "frozen_layers is 3"),
    ],
)
def test_a_mistake_in_the_config_is_named(config_file, tmp_path, overrides, message):
    with pytest.raises(FvError, match=message):
        trained(config_file, tmp_path, *overrides.split())
