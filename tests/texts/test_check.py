import json

import pytest

import fv_harness as fv
from fv_harness.texts.check import check
from fv_harness.texts.risk import FLAGGED_FROM
from fv_harness.texts.whole_answers import for_whole_answers
from tests.support.matching import NEI, Matching
from tests.support.scripted import Answers
from tests.support.tiny_encoders import save_tiny_nli

OWLS = "Owls hunt at night. Owls eat mice."


def verdicts(checked):
    return [each.get("skipped") or each["verdict"] for each in checked["statements"]]


def test_each_statement_has_its_place_and_its_result_or_the_reason_for_none():
    answer = "Sure!\r\n\r\n**Owls** hunt at night [1]. They eat plants. They eat mice."
    checked = check(answer, evidence=["Oaks grow.", OWLS], verifier=Matching())
    assert verdicts(checked) == ["courtesy", "SUPPORTS", "REFUTES", "SUPPORTS"]
    assert checked["score"] == 2 / 3
    assert checked["statements"][:2] == [
        {"text": "Sure!", "start": 0, "end": 5, "verdict": None, "skipped": "courtesy"},
        {
            "text": "**Owls** hunt at night [1].",
            "start": 9,
            "end": 36,
            "claim": "Owls hunt at night.",
            "verdict": "SUPPORTS",
            "evidence": [{"page": "evidence#1", "line": 0, "title": "", "text": "Owls hunt at night."}],
        },
    ]
    assert json.loads(json.dumps(checked)) == checked


@pytest.mark.parametrize("answer", ["", "I don't know."])
def test_an_answer_without_claims_has_no_score_and_no_risk(answer):
    checked = check(answer, evidence=OWLS, verifier=Matching())
    assert (checked["score"], checked["risk"]) == (None, 0)


def test_a_claim_without_a_verdict_is_not_supported():
    checked = check("Owls eat mice. Zebras sing.", evidence=OWLS, verifier=Matching())
    assert (verdicts(checked), checked["score"]) == (["SUPPORTS", None], 0.5)
    assert checked["risk"] >= FLAGGED_FROM


def test_risk_grows_with_each_claim_that_is_not_supported():
    answers = ["Owls eat mice. Owls hunt.", "Owls eat mice. Oaks fly.", "Owls eat plants. Oaks fly."]
    first, second, third = (check(answer, evidence=OWLS, verifier=Matching())["risk"] for answer in answers)
    assert 0 < first < FLAGGED_FROM < second < third < 1


def test_documents_are_searched(tmp_path):
    (tmp_path / "owl.md").write_text("# Owls\n\n## Food\n\n- mice\n- voles")
    checked = check("## Owls\n\n- voles\n- oaks", documents=tmp_path, verifier=Matching())
    assert verdicts(checked) == ["heading", "SUPPORTS", NEI]
    assert checked["statements"][1]["evidence"][0]["page"] == "owl.md"


def test_only_a_whole_sentence_that_its_context_leaves_open_is_read_alone():
    answer = "## Good to know\n\nOwls hunt at night.\n\n- at night\n\nOwls sing at noon."
    checked = check(answer, evidence=OWLS, verifier=Matching())
    assert [(each["claim"], each["verdict"]) for each in checked["statements"][1:]] == [
        ("Owls hunt at night.", "SUPPORTS"),
        ("Good to know: at night", NEI),
        ("Good to know: Owls sing at noon.", NEI),
    ]


@pytest.mark.parametrize(
    "result", [{"verdict": "REFUTES"}, {"verdict": NEI, "probabilities": {"SUPPORTS": 0.1, NEI: 0.9}}]
)
def test_a_context_that_is_or_may_be_contradicted_is_not_dropped(result):
    verifier = Answers(lambda claim, _: result if "Monthly" in claim else {"verdict": "SUPPORTS"})
    assert check("## Monthly\n\nRefunds take 30 days.", evidence="x", verifier=verifier)["score"] == 0


def test_no_statement_is_too_long_for_a_small_window(tmp_path):
    checked = check("Owls hunt mice, " * 90, evidence=OWLS, verifier=save_tiny_nli(tmp_path))
    assert checked["score"] == 1 and len(checked["statements"]) > 2


def test_a_benchmarks_answer_is_checked_as_check_does_by_an_nli_verifier_alone(tmp_path):
    verifier, own = fv.load_verifier(save_tiny_nli(tmp_path, (0.7, 0.1, 0.2))), Matching()
    assert for_whole_answers(own) is own
    shown = [{"page": "a", "line": 0, "title": "", "text": "Owls eat mice."}]
    flagged, empty = for_whole_answers(verifier).verify(["Hi! Oaks.", "Hi!"], [shown] * 2, questions=["Who?", None])
    risk = check("Hi! Oaks.", evidence="Owls eat mice.", question="Who?", verifier=verifier)["risk"]
    assert flagged == {
        "verdict": "REFUTES",
        "probabilities": {"SUPPORTS": 1 - risk, "REFUTES": risk},
        "evidence": shown,
        "reasoning": "REFUTES: Who? Oaks.",
    }
    assert empty["verdict"] == "SUPPORTS"


@pytest.mark.parametrize(
    ("answer", "arguments", "cause"),
    [
        ("Owls hunt.", {}, "one of evidence="),
        ("Owls hunt.", {"evidence": "a", "corpus": "b"}, "one of evidence="),
        (["Owls hunt."], {"evidence": "a"}, "answer is a list"),
        ("Owls hunt.", {"evidence": "a", "question": 3}, "question is a int"),
        ("Owls hunt.", {"documents": ["Owls hunt."]}, "Give texts as evidence="),
    ],
)
def test_a_mistake_is_named(answer, arguments, cause):
    with pytest.raises(fv.FvError, match=cause):
        check(answer, verifier=Matching(), **arguments)


def test_the_default_verifier_keeps_each_fact_with_its_subject():
    documents = [
        "The Starter plan costs $8 per month. The Enterprise plan costs $29 per month. Tokens expire after 90 days.",
        "| Tier | SSO |\n|---|---|\n| Basic | No |\n| Premium | Yes |",
    ]
    answer = (
        "The Starter plan costs $8 per month [1]. It costs $29 per month.\n\nThe Basic tier includes:\n- SSO\n\n"
        "## Authentication\n\nTokens expire after 90 days."
    )
    checked = check(answer, evidence=documents)
    assert verdicts(checked) == ["SUPPORTS", "REFUTES", "lead-in", "REFUTES", "heading", "SUPPORTS"]
