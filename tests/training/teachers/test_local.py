from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fv_harness.claims import THREE_VERDICTS
from fv_harness.errors import FvError
from fv_harness.prompts.answer import Answer, Step
from fv_harness.training.teachers.base import Attempt, Compression, DecomposedStep, Decomposition, FactLabel, Thinking
from fv_harness.training.teachers.config import TeacherConfig
from fv_harness.training.teachers.extractive import clauses, queries
from fv_harness.training.teachers.loading import load_teacher
from tests.support.tiny_encoders import save_tiny_embedder, save_tiny_nli

S, R, N = THREE_VERDICTS
CLAIM = "The town of Alderby doubled its spending on parks last year."
EVIDENCE = ("We did not answer our letter", "The accounts show that spending on parks fell.")
THINKING = Thinking(CLAIM, EVIDENCE, (f"The mayor said: {CLAIM}", "Spending on parks fell."))


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """Its NLI model always gives contradiction 0.7, entailment 0.2 and neutral 0.1."""
    folder = tmp_path_factory.mktemp("encoders")
    return TeacherConfig(save_tiny_embedder(folder / "embedder"), save_tiny_nli(folder / "nli", (0.7, 0.2, 0.1)))


@pytest.fixture(scope="module")
def teacher(config):
    return load_teacher(config)


def steps(*texts):
    return Decomposition((CLAIM,), tuple(DecomposedStep(text, (), ()) for text in texts))


def test_steps_get_labels_and_evidence_but_the_report_of_the_claim_gets_no_label(teacher):
    (made,) = teacher.decompose([THINKING])
    assert made.facts == (CLAIM,)
    assert [step.labels for step in made.steps] == [(), (FactLabel(0, R),)]
    assert made.steps[1].evidence == (1,)


def test_clauses_become_whole_sentences_once_turned_down(teacher):
    item = replace(THINKING, sentences=("Spending on parks fell last year, but spending on buses rose.",))
    first, second = teacher.decompose([item, replace(item, feedback=("No.",))])
    assert [step.text for step in first.steps] == ["Spending on parks fell last year.", "But spending on buses rose."]
    assert tuple(step.text for step in second.steps) == item.sentences


def test_a_review_marks_down_what_is_lost_or_added(teacher):
    item = replace(THINKING, sentences=("Parks closed.", "Buses ran."))
    made = steps("Parks closed.", "Buses ran."), steps("Parks closed."), steps("Parks closed.", "Buses never ran.")
    assert [review.consistency for review in teacher.review([item] * 3, made)] == pytest.approx([1, 0.5, 0.6])


def test_the_judge_marks_repeats_and_wrong_labels_and_leaves_out_what_it_cannot_judge(teacher):
    chain = Step("Spending fell.", R), Step("Spending fell.", R), Step("An auditor agrees.", S), Step("The mayor.")
    answers = Answer(chain, (), R), Answer(chain[:1], (), N), Answer((), (), R)
    marks = teacher.judge([Attempt(CLAIM, EVIDENCE, answer) for answer in answers])
    assert [mark.consistency for mark in marks] == [3, 5, 1]
    assert [mark.logic for mark in marks] == pytest.approx([1 + 4 * 0.8, 1 + 4 * 0.3, 1])
    assert {(mark.grammar, mark.correctness) for mark in marks} == {(None, None)}


def test_reasoning_that_nli_cannot_follow_favours_no_verdict(config, tmp_path):
    unsure = load_teacher(replace(config, nli=save_tiny_nli(tmp_path, (0.05, 0.05, 0.9))))
    marks = unsure.judge(
        [Attempt(CLAIM, EVIDENCE, Answer((Step("Spending fell."),), (), each)) for each in THREE_VERDICTS]
    )
    assert [mark.logic for mark in marks] == pytest.approx([1 + 4 * 0.95] * 3)


@pytest.mark.parametrize("opening", [CLAIM, f"The mayor said: {CLAIM}"])
def test_the_judge_does_not_take_a_statement_of_the_claim_for_an_argument(teacher, opening):
    chains = (Step(opening, S),), (Step(opening, S), Step("Spending fell."))
    alone, argued = teacher.judge([Attempt(CLAIM, EVIDENCE, Answer(chain, (), R)) for chain in chains])
    assert (alone.logic, argued.consistency) == (1, 5)


def test_a_query_that_keeps_the_claim_scores_higher(teacher):
    ((same, near, far),) = teacher.score_queries([Compression(CLAIM, ())], [[CLAIM, "spending on parks", "An auditor"]])
    assert same == pytest.approx(1)
    assert same > near > far >= 0


def test_the_best_query_brings_in_the_names_found_so_far(teacher):
    item = Compression("The founder of Acme was born in Peru.", ("Acme was founded by Rosa Quispe.",))
    assert teacher.compress([item], 1, 16) == [["Rosa Quispe, Acme, Peru; The founder of Acme was born in Peru."]]


def test_a_name_whose_page_has_been_read_is_not_looked_up_again():
    claim = "The founder of Acme was born in Peru."
    chain = ["Acme (company): Acme was founded by Rosa Quispe."]
    assert queries(claim, chain, 16)[0] == f"Rosa Quispe, Peru; {claim}"


@given(st.text(), st.lists(st.text(), max_size=3), st.integers(1, 12))
def test_queries_are_distinct_and_within_their_length(claim, chain, max_words):
    made = queries(claim, chain, max_words)
    assert len(set(made)) == len(made)
    assert all(0 < len(query.split()) <= max_words for query in made)


@pytest.mark.parametrize(
    "text", ["Cats and dogs live in the same house here.", "It rose, but not by very much at all."]
)
def test_a_split_that_leaves_a_fragment_is_not_made(text):
    assert clauses(text) == [text]


def test_the_name_holds_no_path(teacher):
    assert teacher.name == "local (embedder, nli)"


def test_a_model_that_is_not_for_nli_or_does_not_load_is_one_error(config, tmp_path):
    with pytest.raises(FvError, match="Cannot load the model"):
        load_teacher(replace(config, nli=str(tmp_path))).decompose([THINKING])
    with pytest.raises(FvError, match="is not an NLI model"):
        load_teacher(replace(config, nli=save_tiny_nli(tmp_path, labels=("a", "b", "c")))).decompose([THINKING])
