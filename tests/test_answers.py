import pytest
from hypothesis import given
from hypothesis import strategies as st

from fv_harness.answers import Answer, Step, format_answer, parse_answer, prediction_to_json, read_prediction
from fv_harness.claims import Prediction, SentenceRef, Verdict

S, R, N = Verdict
VERDICTS = [
    ("1. It matches.\nSentences: 1\nVerdict: SUPPORTS", S),
    ("**Verdict:** refutes.", R),
    ("### Final verdict: Not Enough Information", N),
    ("Verdict:\n\nREFUTED", R),
    ("3. Verdict: [SUPPORTS]", S),
    ("Answer: Verdict: NOT_ENOUGH_INFO", N),
    ("Verdict: The claim is false.", R),
    ("Verdict: REFUTES (the claim is not supported)", R),
    ("1. It was built in 1900. Sentences: 2. Verdict: REFUTES", R),
    ("<think>Maybe SUPPORTS, but", None),
    ("<think>\nVerdict: SUPPORTS\nbut wait", None),
    ("<think>a\n\nb</think>\nVerdict: REFUTES", R),
    ("Verdict: SUPPORTS\n</think>\nI cannot say.", None),
    ("1. The claim is not supported.\nVerdict: NOT ENOUGH INFO", N),
    ("1. One SUPPORTS it, one REFUTES it.\nVerdict: SUPPORTS", S),
    ("The claim is not supported.", None),
    ("SUPPORTS", None),
    ("1. It matches. [SUPPORTS]", None),
    ("Verdict: not supported", None),
    ("Verdict: unsupported", None),
    ("Verdict: half true", None),
    ("Verdict: SUPPORTS or REFUTES", None),
    ("Verdict: supports, refutes, or not enough info", None),
    ("Verdict: SUPPORTS/REFUTES", None),
    ("Verdict: SUPPORTS? No.", None),
    ("Verdict: SUPPORTS if the evidence shows that the claim is true.", None),
    ("Verdict: <verdict>", None),
    ("Verdict: NOT ENOUGH", None),
    ("Verdict: SUPPORTS\nOn reflection, no.\nFinal verdict: REFUTES", R),
    ("Verdict: SUPPORTS\n\nEvidence:\n[1] Other.\n\nClaim: Another.\nVerdict: REFUTES", S),
    ("1. Yes\n2. No\n\nClaim: Another.\nAnswer:\n1. It matches.\nVerdict: SUPPORTS", None),
    ("Claim: Ours, said again.\nAnswer:\n1. It matches.\nVerdict: SUPPORTS", S),
    ("1. Read it.\nClaim: Ours, said again.\n2. It matches.\nVerdict: SUPPORTS", S),
    ("Verdict: The evidence supports the claim only partly, so not enough info", None),
    ("Verdict: The evidence supports the claim that A, yet refutes that B", None),
    ("Verdict: True, but only half true.", None),
    ("Verdict: NOT ENOUGH INFO, as the evidence neither supports nor refutes it", N),
    ("Verdict: NOT ENOUGH INFO (HALF TRUE)", N),
    ("Verdict: REFUTES (NOT SUPPORTED)", R),
    ("Verdict: SUPPORTS (HALF TRUE)", None),
    ("Verdict: \u2705 SUPPORTS \u2705", S),
    ("Step 3: Verdict: REFUTES", R),
    ("Sentences: none Verdict: NOT ENOUGH INFO", N),
    ("Verdict: SUPPORTS\n\nQuestion: Another?\nVerdict: REFUTES", S),
    ("Verdict: SUPPORTS\n\nClaim 2: Another.\nVerdict: REFUTES", S),
    ("", None),
]
CITATIONS = [
    ("Sentences: 3, 1", (3, 1)),
    ("**Sentences:** [2] and [10]", (2, 10)),
    ("Evidence: 1-3, 2", (1, 2, 3)),
    ("Sentences: none", ()),
    ("Sentences: 2 (it gives 1984)", (2,)),
    ("Sentences: The war ended in 3 years", ()),
    ("1. See [4].", ()),
    ("**Sentences:**\n3, 1\nVerdict: SUPPORTS", (3, 1)),
    ("Sentences:\n- [3] Oak: It is 90 years old.\n- Sentence 1\n2. So it holds.", (3, 1)),
    ("Relevant sentences: 3, 1", (3, 1)),
    ("Sentence(s): 3 (born 1950), 1 (died)", (3, 1)),
    ("1. Born.\nSentences: 3\n2. Died.\nSentences: 1", (3, 1)),
    ("1. Born.\nSentences: 3\n2. Died.\nSentences: 1\nSentences: 1, 2", (1, 2)),
    ("Sentences: 5\nVerdict: SUPPORTS\nEvidence: [1] Oak", (5,)),
    ("Verdict: SUPPORTS\nSentences: 5", (5,)),
    ("1. Evidence: [4] says nothing.\nSentences: none", ()),
    ("Sentences: " + "9" * 5000, ()),
]


@pytest.mark.parametrize(("text", "verdict"), VERDICTS)
def test_only_a_settled_verdict_line_gives_a_verdict(text, verdict):
    assert parse_answer(text).verdict == verdict


@pytest.mark.parametrize(("text", "cited"), CITATIONS, ids=range(len(CITATIONS)))
def test_citations_come_from_the_sentences_line(text, cited):
    assert parse_answer(text).cited == cited


@pytest.mark.parametrize("opening", ["", "Sure.\n\n"])
def test_a_restated_claim_is_told_from_an_invented_one(opening):
    text = f"{opening}Claim: Owls hunt.\nAnswer:\n1. They do.\nVerdict: SUPPORTS"
    assert [parse_answer(text, claim).verdict for claim in ("Owls  hunt", "Owls sing.")] == [S, None]


step_texts = st.lists(st.sampled_from(["It", "rose", "3.5%", "in", "2019,", "[2]", "falsely"]), min_size=1).map(
    " ".join
)
verdicts = st.none() | st.sampled_from(Verdict)


@given(st.lists(st.builds(Step, step_texts, verdicts)), st.lists(st.integers(1, 99), unique=True), verdicts)
def test_a_formatted_answer_reads_back_as_itself(steps, cited, verdict):
    answer = Answer(tuple(steps), tuple(cited), verdict)
    assert parse_answer(format_answer(answer)) == answer


def test_numbers_that_the_prompt_lacks_cite_nothing():
    shown = [SentenceRef("A", 4), SentenceRef("B", 0)]
    assert read_prediction("Sentences: 2, 0, 3\nVerdict: REFUTES", shown).evidence == (SentenceRef("B", 0),)


def test_a_prediction_survives_json():
    prediction = Prediction(S, (SentenceRef("1984", 2),), "Because.", (("1984", R),))
    assert read_prediction(prediction_to_json(prediction), []) == prediction


@pytest.mark.parametrize("text", ["3", "null", '{"verdict": "maybe", "evidence": []}', "[" * 5000], ids=range(4))
def test_other_json_is_unanswered(text):
    assert read_prediction(text, []).verdict is None
