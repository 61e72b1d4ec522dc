import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fv_harness.claims import THREE_VERDICTS, Prediction, SentenceRef
from fv_harness.prompts.answer import (
    Answer,
    Step,
    ends_in_thinking,
    format_answer,
    open_thinking,
    parse_answer,
    read_prediction,
    reply_text,
)

S, R, N = THREE_VERDICTS
CLAIM = "Owls hunt at night."
SHOWN = [SentenceRef("Owl", line) for line in range(10)]
# An answer to CLAIM, or to its own `claim`, with the right `verdict` and perhaps `cited`. Model-labelled.
CASES = [json.loads(line) for line in Path(__file__).with_name("answer_cases.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=[f"{case['kind']}, line {n}" for n, case in enumerate(CASES, 1)])
def test_an_answer_is_read_as_it_was_meant(case):
    claim, two_way = case.get("claim", CLAIM), case.get("two_way", False)
    prediction = read_prediction(case["answer"], SHOWN, claim, two_way=two_way)
    assert prediction.verdict == parse_answer(case["answer"], claim, two_way=two_way).verdict == case["verdict"]
    if "cited" in case:
        assert prediction.evidence == tuple(SHOWN[number - 1] for number in case["cited"])


WORDS = ["It", "rose", "3.5%", "$5", "in", "2019,", "[2]", "falsely", "“so”", "—", "a_b", "verdict", "true", "wait"]
step_texts = st.lists(st.sampled_from(WORDS)).map(lambda words: " ".join(["So", *words, "here."]))
verdicts = st.none() | st.sampled_from(THREE_VERDICTS)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.builds(Step, step_texts, verdicts)), st.lists(st.integers(1, 99), unique=True), verdicts)
def test_a_formatted_answer_reads_back_as_itself(steps, cited, verdict):
    answer = Answer(tuple(steps), tuple(cited), verdict)
    assert parse_answer(format_answer(answer), CLAIM) == answer


def test_the_steps_are_those_of_the_last_attempt():
    text = "1. They sleep.\nVerdict: REFUTES\nWait.\nStep 1: They **hunt**. (true)\nVerdict: SUPPORTS\n2. More."
    assert parse_answer(text).steps == (Step("They hunt.", S),)


def test_json_can_cite_and_judge_only_what_was_shown_and_gives_no_probabilities():
    shown = [SentenceRef("1", 4), SentenceRef("2", 0)]
    fields = {
        "verdict": "SUPPORTS",
        "evidence": [["2", 1], [2, 0], ["3", 0]],
        "page_verdicts": [["2", "REFUTES"], ["3", "SUPPORTS"], ["1", "maybe"]],
        "probabilities": [["REFUTES", 1.0]],
    }
    text = json.dumps(fields)
    assert read_prediction(text, shown) == Prediction(S, (shown[1],), text, (("2", R),))


@pytest.mark.parametrize("piece", ["[", " ", "9", '{"a":', "<think>", "Sentences:\n", "Claim 1: a\n", "(", "1-99,"])
def test_a_long_degenerate_reply_is_unanswered(piece):
    assert parse_answer("Verdict: maybe\nSentences: " + piece * (30_000 // len(piece)), CLAIM).verdict is None


THOUGHT = {"type": "thinking", "thinking": [{"type": "text", "text": "Verdict: SUPPORTS"}]}


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        (None, ""),
        ("Acorns \ud835 fall.", "Acorns \ufffd fall."),
        (["\ud83e", {"type": "text", "text": "\udd89"}, {"type": "reference", "reference_ids": [1]}], "🦉"),
        ([THOUGHT, {"type": "text", "text": "Verdict: REFUTES"}], "<think>Verdict: SUPPORTS</think>Verdict: REFUTES"),
        ([THOUGHT, {"type": "text", "text": ""}], "<think>Verdict: SUPPORTS"),
    ],
    ids=["nothing", "half a character", "a character in two chunks", "thinking", "cut off"],
)
def test_any_reply_becomes_text(reply, text):
    assert reply_text(reply) == text


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("<think>", "</think>"), ("[THINK]", "[/THINK]"), ("<|channel|>analysis<|message|>", "assistantfinal")],
)
def test_thinking_that_a_prompt_opens_lasts_until_it_is_closed(opening, closing):
    assert open_thinking(f"Claim: a\nAnswer:\n{opening}\n") == opening
    assert open_thinking(f"{opening}\n\n{closing}\n") == open_thinking(f"Claim: {opening} is a tag.\n") == ""
    assert ends_in_thinking(f"{opening}Verdict: SUPPORTS")
    assert not ends_in_thinking(f"{opening}Hmm.{closing}Verdict:")


@pytest.mark.parametrize(
    ("reply", "offered", "elsewhere"),
    [
        ("1. They differ. [CONFLICTING]\nSentences: 1, 2\nVerdict: CONFLICTING", "CONFLICTING", None),
        ("**Verdict:** Conflicting Evidence/Cherrypicking", "CONFLICTING", None),
        ("Verdict: cherry-picking (partly true)", "CONFLICTING", None),
        ("So the verdict is CONFLICTING.\n\nClaim: Oaks fly.\nAnswer:\nVerdict: REFUTES", "CONFLICTING", None),
        ("1. The evidence is conflicting.\nVerdict: REFUTES", "REFUTES", "REFUTES"),
        ("Verdict: NOT ENOUGH INFO, CONFLICTING", None, "NOT ENOUGH INFO"),
        ("Verdict: CONFLICTING or REFUTES", None, None),
    ],
)
def test_the_fourth_verdict_is_read_only_where_it_is_offered(reply, offered, elsewhere):
    assert parse_answer(reply, CLAIM, conflicting=True).verdict == offered
    assert parse_answer(reply, CLAIM).verdict == elsewhere
