import copy
import pickle

import pytest

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import THREE_VERDICTS, Prediction, Verdict, as_labelled, label_probabilities

S, R, N = THREE_VERDICTS
C = Verdict.CONFLICTING


def test_the_fourth_verdict_is_a_member_that_iteration_leaves_out():
    assert (S, R, N) == THREE_VERDICTS
    assert Verdict("CONFLICTING") is copy.deepcopy(C) is pickle.loads(pickle.dumps(C)) is C


@pytest.mark.parametrize(
    ("verdict", "shares", "expected"),
    [
        # On FEVER, WiCE, FEVEROUS-S and AVeriTeC.
        (S, {S: 0.4, R: 0.25, N: 0.35}, (S, N, S, S)),
        (N, {S: 0.2, R: 0.1, N: 0.7}, (N, N, S, N)),
        (N, {S: 1e-12, R: 1e-15, N: 1}, (N, N, S, N)),
        (N, {S: 0.1, R: 0.1, N: 0.8}, (N, N, None, N)),
        (N, {S: 0.2, R: 0, N: 0.8}, (N, N, R, N)),
        (N, {S: 0.2, N: 0.8}, (N, N, R, N)),
        (S, {S: 0.8, R: 0, N: 0.2}, (S, S, S, S)),
        (N, {S: 0, R: 0, N: 1}, (N, N, R, N)),
        (N, {}, (N, N, None, N)),
        (C, {}, (None, None, None, C)),
        (C, {S: 0.3, R: 0.1, C: 0.6}, (None, None, None, C)),
    ],
)
def test_one_rule_turns_an_answer_into_each_benchmarks_verdict(verdict, shares, expected):
    prediction = Prediction(verdict, probabilities=tuple(shares.items()))
    names = ("fever", "wice", "feverous_s", "averitec")
    assert tuple(as_labelled(prediction, BENCHMARKS[name].labels).verdict for name in names) == expected


def test_the_probabilities_of_two_labels_add_up_to_one():
    shares = label_probabilities({S: 0.3, R: 0.1, N: 0.6}, BENCHMARKS["feverous_s"].labels)
    assert shares == pytest.approx({"supports": 0.75, "refutes": 0.25})


def test_two_way_means_that_the_other_two_verdicts_are_pooled():
    assert {name for name, benchmark in BENCHMARKS.items() if benchmark.two_way} == {
        "hover",
        "wice",
        "ragtruth",
        "faithbench",
    }
