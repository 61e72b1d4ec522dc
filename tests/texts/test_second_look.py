from unittest import mock

import pytest

import fv_harness as fv
from fv_harness.claims import sentence_fields
from fv_harness.corpus.content import given_sentences
from fv_harness.texts.second_look import SecondLook
from fv_harness.verifiers.identify import identify
from tests.support.tiny_encoders import save_tiny_nli

RECIPE = (
    "Lay the steaks on a rack. Oaks bear acorns. Rub with oil and season with salt. Rub with oil and season with salt."
)
EVIDENCE = list(map(sentence_fields, given_sentences(RECIPE)))


@pytest.fixture(scope="module")
def doubting(tmp_path_factory):
    return fv.load_verifier(save_tiny_nli(tmp_path_factory.mktemp("nli"), (0.05, 0.05, 0.9)))


@pytest.mark.parametrize(
    ("claim", "lines"),
    [
        ("Rub the steaks with oil and season with salt.", [2, 0]),
        ("Rub the steaks with garlic, thyme, butter, sugar and mustard.", [2]),
    ],
)
def test_a_doubted_claim_is_read_with_its_other_words_unless_the_evidence_lacks_many(doubting, claim, lines):
    with mock.patch.object(doubting, "verify", return_value=[{"verdict": "REFUTES", "evidence": [EVIDENCE[2]]}]):
        (result,) = SecondLook(doubting).verify([claim], [EVIDENCE])
    assert result["evidence"] == [EVIDENCE[line] for line in lines]
    assert result["verdict"] == ("NOT ENOUGH INFO" if len(lines) > 1 else "REFUTES")


def test_its_answers_are_not_taken_for_the_verifiers_own(doubting):
    assert identify(SecondLook(doubting)).key == identify(SecondLook(doubting)).key != identify(doubting).key
