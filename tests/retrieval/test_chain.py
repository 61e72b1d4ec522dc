"""The chain ranker as a retriever: trained by `fv train` on the sample, and used through the socket."""

import json
import math
import shutil

import numpy as np
import pytest
from huggingface_hub import constants

import fv_harness
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import PageSentence, SentenceRef, Verdict
from fv_harness.cli import main
from fv_harness.errors import FvError
from fv_harness.hub.plan import plan
from fv_harness.models.weights import RERANKER, pinned
from fv_harness.retrieval.chain.beam import Chain, Hop, best_by_f1, shares
from fv_harness.retrieval.chain.model import ChainRanker, ChainSettings
from fv_harness.retrieval.chain.page_features import PagePool
from fv_harness.retrieval.chain.pool import Candidate, candidate_text
from fv_harness.retrieval.retriever import open_retriever
from tests.support.files import fv, fv_error
from tests.support.scripted import evaluate, scores
from tests.support.tiny_encoders import save_tiny_nli

SAMPLE = BENCHMARKS["sample"]
TRAIN = ["train", "chain/hover", "data={sample: {split: dev}}", "chain={networks: 2, cross_encoder: null}", "epochs=40"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    run = tmp_path_factory.mktemp("chain")
    assert main([*TRAIN, f"output_dir={run}"]) == 0
    return run / "model"


@pytest.fixture(scope="module")
def claims():
    return [claim for claim in SAMPLE.load_split().claims if claim.evidence]


def chosen(sentences):
    return [sentence.ref for sentence in sentences if sentence.chosen]


def chain(probability, *texts):
    return Chain(tuple(Hop("", Candidate(text, ()), 1) for text in texts), math.log(probability))


def sentence(title, line, text):
    return PageSentence(SentenceRef(title, line), title, text)


def test_it_learns_the_gold_sets_and_puts_them_first_whatever_the_limit(folder, claims):
    search = open_retriever(f"chain:{folder}", SAMPLE.corpus())
    found = [search(claim.text, 10) for claim in claims]
    right = [set(chosen(own)) in map(set, claim.evidence) for claim, own in zip(claims, found, strict=True)]
    assert np.mean(right) > 0.85
    assert all(chosen(own) == [each.ref for each in own[: len(chosen(own))]] for own in found)
    assert [search(claims[0].text, limit)[:1] for limit in (1, 100)] == [found[0][:1]] * 2
    assert search("zzz", 10) == search("the", 10) == []


def test_under_open_mc_the_chain_is_the_evidence_and_the_run_knows_its_training(folder):
    results = evaluate("fv_sample_open_mc", lambda _: Verdict.SUPPORTS, {"fv_retriever": f"chain:{folder}"})
    docs = [sample["doc"] for sample in results["samples"]["fv_sample_open_mc"]]
    for doc in docs:
        marked = [(each["page"], each["line"]) for each in doc["evidence"] if each.get("chosen")]
        assert list(doc["prediction"]["evidence"]) == marked
    assert sum(len(doc["evidence"]) for doc in docs) > 2 * sum(len(doc["cited"]) for doc in docs)
    assert scores(results, "fv_sample_open_mc")["evidence_precision"] > 0.85
    provenance = results["configs"]["fv_sample_open_mc"]["metadata"]["provenance"]
    assert (provenance["retriever"], len(provenance["retriever_sha256"])) == ("chain:model", 64)
    assert "(the retriever)" in provenance["seen_in_training"]["source"]


def test_the_default_verifier_reads_what_the_retriever_chose(tmp_path):
    evidence = [{"text": "Timber was paid for.", "chosen": True}, {"text": "Owls hunt at night."}]
    result = fv_harness.load_verifier(save_tiny_nli(tmp_path)).verify("Owls hunt at night.", evidence)
    assert [each["text"] for each in result["evidence"]] == ["Timber was paid for."]


def test_the_cited_set_has_the_best_expected_f1_and_need_not_be_the_likeliest_chain():
    chains = [chain(0.4, "a", "b"), chain(0.3, "a", "c"), chain(0.3, "a", "c", "d")]
    assert {each.text: round(share, 6) for each, share in shares(chains).items()} == {
        "a": 1,
        "c": 0.6,
        "b": 0.4,
        "d": 0.3,
    }
    # Citing a, ac, acb and acbd gives 0.617, 0.74, 0.76 and 0.724.
    assert (best_by_f1(chains), best_by_f1([])) == (3, 0)


def test_the_cross_encoder_tells_a_paraphrase_from_an_unrelated_sentence():
    chains = [chain(0.55, "It was painted green in 1950."), chain(0.45, "This bird catches rodents after dark.")]
    reread = ChainRanker(ChainSettings(networks=1))._reread("Owls hunt mice at night.", chains)
    assert reread[0].texts == chains[1].texts


def test_features_see_the_sentence_that_joins_two_parts_of_a_chain(owls):
    found = [
        sentence("Ada Lenn", 0, "Ada Lenn is a painter."),
        sentence("Tarvik", 0, "It is a town."),
        sentence("Ada Lenn", 1, "She was born in Tarvik."),
        sentence("Ada Lenn", 2, "She married."),
    ]
    pool, columns = PagePool("Ada Lenn was born in a town.", owls, found), list(PagePool.feature_names)
    wanted = list(map(columns.index, ("joins_parts", "ties_loose_page", "beside_chain", "chain_parts", "loose_pages")))
    apart, joined = (pool.features(list(map(candidate_text, found[:n])))[1][:, wanted].tolist() for n in (2, 3))
    assert (apart, joined) == ([[1, 1, 1, 1, 1], [0, 0, 0, 1, 1]], [[0, 0, 1, 0.5, 0]])


@pytest.mark.parametrize("claim", ["the", "Ada Lenn", "東京", "owl " * 3000], ids=lambda claim: claim[:8])
@pytest.mark.parametrize(("title", "text"), [("", "Ada Lenn paints."), ("(x)", "..."), ("東京", "東京")])
def test_features_are_finite_without_words_or_titles(owls, claim, title, text):
    found = [sentence(title, 0, text), sentence(title, 1, "More.")]
    for taken in ([], [candidate_text(found[0])]):
        assert np.isfinite(PagePool(claim, owls, found).features(taken)[1]).all()


def test_a_published_ranker_is_searched_with_by_its_hub_id(folder, claims, hub, tmp_path, monkeypatch, capsys):
    files = plan(folder, "org/ranker").files
    assert sorted(files) == ["README.md", "config.json", "model.safetensors", "training.json"]
    assert f"{len(claims)} claims" in files["README.md"].decode()
    hub.add("org/ranker", folder)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "ENDPOINT", hub.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub.url + "/{repo_id}/resolve/{revision}/{filename}")
    search = ["search", claims[0].text, "--corpus", SAMPLE.corpus().path, "--json", "--retriever"]
    local, remote = (fv(capsys, *search, f"chain:{name}") for name in (folder, "org/ranker"))
    assert local == remote
    assert json.loads(remote.splitlines()[0])["chosen"]
    assert "Cannot load the model org/absent" in fv_error(capsys, *search, "chain:org/absent")


def changed(folder, copy, **fields):
    config = shutil.copytree(folder, copy) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | fields))
    return f"chain:{copy}"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model_type": "bert"}, "holds no chain ranker"),
        ({"format_version": 2, "settings": 1}, "has format 2. Upgrade"),
        ({"features": ["share"]}, "reads other features"),
        ({"settings": {"networks": 3, "cross_encoder": None}}, "is damaged"),
    ],
)
def test_a_folder_that_cannot_be_used_is_refused(folder, owls, tmp_path, fields, message):
    with pytest.raises(FvError, match=message):
        open_retriever(changed(folder, tmp_path / "copy", **fields), owls)


def test_a_run_records_the_cross_encoders_weights_and_precision(folder, owls, tmp_path):
    name = changed(folder, tmp_path / "copy", settings={"networks": 2, "cross_encoder": RERANKER})
    for dtype in ("float32", "bfloat16"):
        used = open_retriever(name, owls, dtype=dtype).provenance
        assert (used["retriever_weights"], used["retriever_precision"]) == ({"cross_encoder": pinned(RERANKER)}, dtype)


def test_an_older_retrieval_version_warns(folder, owls, tmp_path, caplog):
    assert open_retriever(changed(folder, tmp_path / "copy", retrieval_version=1), owls)("owl", 1)
    assert "trained on the candidates of retrieval version 1" in caplog.text


def test_a_finished_run_is_done_until_its_recipe_changes(folder, capsys):
    again = [*TRAIN, f"output_dir={folder.parent}", "--dry-run"]
    assert "ranker      done" in fv(capsys, *again)
    assert "seed was 0 and is 1" in fv_error(capsys, *again, "seed=1")
    assert "ranker      to do" in fv(capsys, *again, "seed=1", "--overwrite")
    assert "chain.candidates" in fv_error(capsys, *again, "chain.candidates=1")
