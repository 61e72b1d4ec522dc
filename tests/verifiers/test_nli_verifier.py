import pytest
from hypothesis import given
from hypothesis import strategies as st

import fv_harness as fv
from fv_harness.claims import PageSentence, SentenceRef
from fv_harness.errors import FvError
from fv_harness.verifiers.loading import identity
from fv_harness.verifiers.nli.passages import make_passages
from tests.support.tiny_encoders import save_tiny_embedder, save_tiny_nli
from tests.support.tiny_qwen import save_tiny_qwen, save_tiny_tfv_rl

CLAIM = "Owls hunt at night."
FILLER = [f"Entry {n} of the ledger records a payment for timber." for n in range(150)]


def sentence(page, line, text):
    return {"page": page, "line": line, "title": page, "text": text}


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return save_tiny_nli(tmp_path_factory.mktemp("nli"))


@pytest.fixture(scope="module")
def loaded(classifier):
    """The real selector, with a classifier that always supports."""
    return fv.load_verifier(classifier)


@pytest.fixture
def verifier(loaded, monkeypatch):
    """Also notes the evidence that the classifier reads."""
    read, loaded.premises = loaded._classifier.read, []
    monkeypatch.setattr(loaded._classifier, "read", lambda pairs: loaded.premises.extend(dict(pairs)) or read(pairs))
    return loaded


@pytest.mark.parametrize(
    "evidence",
    [
        [*FILLER, "Most owls hunt after dark."],
        [" ".join([*FILLER, "Most owls hunt after dark.", *FILLER[:9]])],
        [" ".join([*FILLER[:60], "Most owls hunt after dark"]).replace(".", ";")],
    ],
    ids=["many sentences", "one long text", "one endless sentence"],
)
def test_it_finds_what_matters_in_evidence_of_any_length(verifier, evidence):
    result = verifier.verify(CLAIM, evidence)
    assert result["evidence"][0]["text"] == evidence[-1]
    (premise,) = verifier.premises
    assert "Most owls hunt after dark" in premise
    assert len(verifier._classifier.tokenizer(premise, CLAIM).input_ids) <= verifier._classifier.window


def test_a_long_claim_gets_the_sentences_that_complete_each_other(verifier):
    chain = [
        sentence("Tarvik", 0, "Tarvik is a harbour town on the Osk."),
        sentence("Osk", 0, "The Osk is a river that freezes every winter."),
    ]
    claim = "The river on which the harbour town of Tarvik lies freezes every winter."
    result = verifier.verify(claim, [sentence("Oak", 0, "The oak is a tree."), *chain])
    assert sorted(result["evidence"], key=chain.index) == chain


def test_by_page_each_page_is_judged_apart(verifier):
    pages = [sentence("a", 0, "Owls hunt at night."), sentence("b", 0, "Owls do not hunt at night.")]
    result = verifier.verify(CLAIM, [*pages, sentence("c", 0, FILLER[0])], by_page=True)
    assert sorted(verifier.premises) == ["a: Owls hunt at night.", "b: Owls do not hunt at night."]
    assert result["page_verdicts"] == {"a": "SUPPORTS", "b": "SUPPORTS"}
    assert sorted(result["evidence"], key=pages.index) == pages


def test_without_evidence_nothing_is_settled(verifier):
    with pytest.warns(UserWarning, match="needs evidence"):
        results = verifier.verify([CLAIM, CLAIM], [[], [" "]]) + verifier.verify([CLAIM])
    assert [(each["verdict"], each["evidence"]) for each in results] == [("NOT ENOUGH INFO", [])] * 3
    assert not verifier.premises


def test_a_claim_that_would_be_cut_is_refused(verifier):
    with pytest.raises(FvError, match="at most 64"):
        verifier.verify("owls " * 65, ["Owls hunt."])


def test_scores_keep_their_order_across_batches_of_different_lengths(loaded):
    pairs = [(CLAIM, "Owls hunt. " * (1 + 7 * n % 23)) for n in range(24)]
    alone = [float(loaded._selector.logits([pair])) for pair in pairs]
    assert loaded._selector.logits(pairs)[:, 0].tolist() == pytest.approx(alone, abs=1e-3)


@given(st.text("ab .\n", max_size=400), st.integers(12, 40))
def test_passages_fit_and_lose_no_word(text, room):
    passages = make_passages([PageSentence(SentenceRef("page", 0), "a title", text)], room, len)
    assert all(len(each.title) + 1 + len(each.text) <= room for each in passages)
    kept = iter("".join(each.text for each in passages))
    assert all(letter in kept for letter in "".join(text.split()))


@pytest.mark.parametrize(
    ("labels", "option", "expected"),
    [
        (("CONTRADICTION", "NEUTRAL", "ENTAILMENT"), None, (0.1, 0.7, 0.2)),
        (("SUPPORTS", "NOT ENOUGH INFO", "REFUTES"), None, (0.7, 0.1, 0.2)),
        (("entailment", "not_entailment"), None, (0.7, 0, 0.3)),
        (("unsupported", "supported"), None, (0.3, 0, 0.7)),
        (("hallucinated", "consistent"), None, (0.3, 0, 0.7)),
        (("LABEL_0", "LABEL_1"), "contradiction/entailment", (0.3, 0.7, 0)),
    ],
)
def test_a_classifiers_labels_are_told_by_name(tmp_path, labels, option, expected):
    shares = (0.7, 0.2, 0.1) if len(labels) == 3 else (0.7, 0.3)
    result = fv.load_verifier(save_tiny_nli(tmp_path, shares, labels), labels=option).verify(CLAIM, ["Owls hunt."])
    assert list(result["probabilities"].values()) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("labels", [("LABEL_0", "LABEL_1"), ("negative", "positive"), ("neutral", "contradiction")])
def test_labels_that_cannot_be_told_are_an_error(tmp_path, labels):
    with pytest.raises(FvError, match=f"called {', '.join(labels)}.*labels="):
        fv.load_verifier(save_tiny_nli(tmp_path, (0.5, 0.5), labels))


def test_a_wrong_model_or_setting_is_named(tmp_path, classifier):
    with pytest.raises(FvError, match="no NLI classifier, MRR-FV model or causal"):
        fv.load_verifier(save_tiny_embedder(tmp_path))
    with pytest.raises(FvError, match=r"no setting beams.*selector"):
        fv.load_verifier(classifier, beams=3)
    with pytest.raises(FvError, match="gives 3 scores"):
        fv.load_verifier(classifier, selector=classifier)


def test_only_a_model_that_we_trained_is_called_tfv_rl(tmp_path):
    base = save_tiny_qwen(tmp_path / "base")
    assert identity(fv.load_verifier(base)).description == "base, a causal language model not trained by fv_harness"
    assert identity(fv.load_verifier(save_tiny_tfv_rl(tmp_path / "ours", base))).description.startswith("TFV-RL (")
