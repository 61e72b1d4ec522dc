import pytest
from hypothesis import given
from hypothesis import strategies as st

import fv_harness as fv
from fv_harness.claims import PageSentence, SentenceRef
from fv_harness.errors import FvError
from fv_harness.verifiers.nli import verifier as nli_verifier
from fv_harness.verifiers.nli.passages import make_passages
from tests.support.tiny_encoders import save_tiny_embedder, save_tiny_nli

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
    return fv.load_verifier(classifier, dtype="float32")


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


def test_a_sentence_that_opens_with_a_pronoun_brings_the_one_that_names_its_subject(verifier):
    texts = ["The Harbour Museum opened in 1987.", "It has a cafe.", "Entry is free.", "Its director is Mara Quill."]
    page = [sentence("museum", line, text) for line, text in enumerate(texts)]
    assert verifier.verify("The Harbour Museum's director is Mara Quill.", page)["evidence"] == [page[3], page[0]]
    assert verifier.verify("The museum's director is Mara Quill.", page)["evidence"] == [page[3]]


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


def cascade_of(tmp_path, monkeypatch, support):
    """The default verifier, with a small classifier that gives SUPPORTS this much, and a large one that refutes."""
    rest = (1 - support) / 2
    monkeypatch.setattr(nli_verifier, "BASE_NLI", save_tiny_nli(tmp_path / f"{support}", (rest, support, rest)))
    monkeypatch.setattr(nli_verifier, "LARGE_NLI", save_tiny_nli(tmp_path / "large", (0.98, 0.01, 0.01)))
    return fv.load_verifier(dtype="float32")


@pytest.mark.parametrize(
    ("support", "by_page", "expected"),
    [(0.88, False, 0.88), (0.7, False, 0.01), (0.78, False, 0.395), (0.855, True, 0.01), (0.95, True, 0.95)],
)
def test_the_large_classifier_takes_over_as_the_small_one_doubts(tmp_path, monkeypatch, support, by_page, expected):
    result = cascade_of(tmp_path, monkeypatch, support).verify(CLAIM, ["Owls hunt."], by_page=by_page)
    assert result["probabilities"]["SUPPORTS"] == pytest.approx(expected, abs=1e-4)


def test_rounding_at_the_threshold_moves_no_probability_by_much(tmp_path, monkeypatch):
    verifiers = (cascade_of(tmp_path, monkeypatch, 0.8 + error) for error in (-2e-6, 2e-6))
    below, above = (each.verify(CLAIM, ["Owls hunt."])["probabilities"] for each in verifiers)
    assert below != above
    assert below == pytest.approx(above, abs=1e-4)


def test_a_named_classifier_judges_alone(tmp_path, monkeypatch):
    default = cascade_of(tmp_path, monkeypatch, 0.95)
    named = fv.load_verifier(nli_verifier.LARGE_NLI, dtype="float32")
    assert [each.verify(CLAIM, ["Owls hunt."])["verdict"] for each in (default, named)] == ["SUPPORTS", "REFUTES"]
    scores = default.score([CLAIM], [[PageSentence(SentenceRef("owl", 0), "", "Owls hunt.")]])
    assert default.conclude([CLAIM], scores, cascade=False)[0]["verdict"] == "REFUTES"
    assert default.identity.weights.keys() - named.identity.weights.keys() == {"first_classifier"}


def test_the_default_verifier_loads_its_large_classifier_only_when_it_is_in_doubt():
    verifier = fv.load_verifier(device="cpu")
    assert verifier.verify("Owls eat only plants.", ["Owls eat mice and other mammals."])["verdict"] == "REFUTES"
    assert verifier._first._lean
    assert not verifier._classifier._lean


def test_its_identity_holds_precision_labels_and_weights(tmp_path):
    folder = save_tiny_nli(tmp_path, (0.5, 0.5), ("LABEL_0", "LABEL_1"))

    def key(dtype="float32", labels="supported/unsupported"):
        return fv.load_verifier(folder, dtype=dtype, labels=labels).identity.key

    keys = [key(), key(), key(dtype="bfloat16"), key(labels="unsupported/supported")]
    save_tiny_nli(tmp_path, (0.4, 0.6), ("LABEL_0", "LABEL_1"))
    assert keys[0] == keys[1]
    assert len({*keys, key()}) == 4
