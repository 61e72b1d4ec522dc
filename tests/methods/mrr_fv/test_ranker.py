"""The ranker that stored models have: its features and its search, and a chain ranker's training steps."""

import json
import math
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch

from fv_harness.claims import PageSentence, SentenceRef, Verdict
from fv_harness.errors import FvError
from fv_harness.methods.chain_ranker.steps import ranking_steps
from fv_harness.methods.mrr_fv.assembly import load_model
from fv_harness.methods.mrr_fv.model.pools import EvidenceSource
from fv_harness.methods.mrr_fv.model.settings import Settings
from fv_harness.retrieval.chain.features import FEATURES
from fv_harness.retrieval.chain.pool import Pool, candidate_text
from fv_harness.retrieval.chain.ranker import Ranker
from fv_harness.training.chains import TrainingClaim
from tests.methods.mrr_fv.test_model import RANKED, TEXTS, stirred
from tests.support.tiny_mrr_fv import CLAIMS

WIDE = Settings(**RANKED, bm25_multi_hop=True)
NEW_SHARE, PAGE_USED, NAMED_BY_CHAIN = map(list(FEATURES).index, ("new_share", "page_used", "named_by_chain"))


def ranker_steps(claims, settings, seed):
    return ranking_steps(
        claims, lambda each: EvidenceSource(each.claim, each.corpus, settings), settings.max_hops, seed
    )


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
