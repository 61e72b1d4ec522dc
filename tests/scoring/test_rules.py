import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import THREE_VERDICTS, Claim, Prediction, SentenceRef
from fv_harness.scoring import fever
from fv_harness.scoring.metrics import score, score_groups

S, R, N = THREE_VERDICTS


def refs(text):
    return tuple(SentenceRef(word[:-1], int(word[-1])) for word in text.split())


def one(benchmark, label, gold, verdict, predicted, **claim):
    claims = [Claim(1, "c", label, tuple(map(refs, gold)), **claim)]
    return score(BENCHMARKS[benchmark].metrics(), claims, [Prediction(verdict, refs(predicted))])


@pytest.mark.parametrize(
    ("gold", "verdict", "predicted", "expected"),
    [
        (["A0 B0", "C0"], S, "X0 C0", (1, 0.5, 1)),
        (["A0 B0"], S, "A0", (0, 1, 0)),
        (["A0"], S, "X0 X1 X2 X3 X4 A0", (0, 0, 0)),
        (["A0"], R, "A0 A0 X0 X1", (0, 0.5, 1)),
        (["A0"], S, "", (0, 1, 0)),
        (["A0"], S, "a0", (0, 0, 0)),
        (["A0"], None, "A0", (0, 1, 1)),
    ],
)
def test_fever_score_precision_and_recall(gold, verdict, predicted, expected):
    result = one("fever", S, gold, verdict, predicted)
    assert (result["fever_score"], result["evidence_precision"], result["evidence_recall"]) == expected


def test_fever_f1_is_zero_where_the_official_scorer_divides_by_zero():
    assert one("fever", S, ["A0"], S, "X0")["evidence_f1"] == 0


def test_not_enough_info_needs_no_evidence_but_does_need_a_verdict():
    assert one("fever", N, [], N, "X0")["fever_score"] == 1
    assert one("fever", N, [], None, "")["fever_score"] == 0


def test_scoring_with_another_cap_changes_nothing_for_later():
    gold, predicted = [[("A", 0)]], [("X", 0), ("A", 0)]
    before = copy.deepcopy((gold, predicted))
    assert [fever.tally_evidence("SUPPORTS", gold, predicted, cap).recall for cap in (3, 1, 3)] == [1, 0, 1]
    assert (gold, predicted) == before


@pytest.mark.parametrize(
    ("verdict", "predicted", "expected"),
    [
        (R, "B1 A0 A0", (1, 1, 1)),
        (N, "X0 A0 B1", (1, 0, 0.8)),
        (R, "X0 Y0 A0 B1", (0, 0, 2 / 3)),
        (R, "A0 B2 B3 B1", (0, 0, 2 / 3)),
        (R, "A0", (0, 0, 2 / 3)),
        (S, "A0 B1", (0, 1, 1)),
        (None, "A0 B1", (0, 1, 1)),
    ],
)
def test_hover_score_and_facts(verdict, predicted, expected):
    result = one("hover", R, ["A0 B1"], verdict, predicted, hops=2)
    assert (result["hover_score"], result["fact_em"], result["fact_f1"]) == pytest.approx(expected)


def test_hover_titles_match_in_either_unicode_form():
    assert one("hover", S, ["Caf\u00e90"], S, "Cafe\u03010", hops=2)["fact_em"] == 1


def test_scifact_raises_its_cap_to_the_shortest_rationale():
    assert one("scifact", S, ["A0 A1 A2 A3"], S, "A0 A1 A2 A3")["abstract_rationalized_f1"] == 1
    late = one("scifact", S, ["A0"], S, "A1 A2 A3 A0")
    assert (late["abstract_rationalized_f1"], late["sentence_label_f1"]) == (0, 0.4)


@pytest.mark.parametrize("verdict", [N, None])
def test_scifact_judges_no_abstract_without_a_verdict_for_it(verdict):
    assert one("scifact", S, ["A0"], verdict, "A0")["sentence_selection_f1"] == 0


def test_politifact_evidence_is_held_against_the_best_chain():
    result = one("politifact", R, ["A1", "A2 A3 A4"], R, "A2 A3")
    assert [result[f"evidence_{key}"] for key in ("precision", "recall", "f1")] == pytest.approx([1, 2 / 3, 0.8])


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(
    st.sampled_from(["fever", "hover"]),
    st.lists(st.tuples(st.sampled_from(THREE_VERDICTS), st.none() | st.sampled_from(THREE_VERDICTS)), min_size=1),
)
def test_label_metrics_agree_with_scikit_learn(name, pairs):
    benchmark = BENCHMARKS[name]
    claims, predictions = [Claim(1, "c", gold) for gold, _ in pairs], [Prediction(verdict) for _, verdict in pairs]
    gold, predicted = (
        [benchmark.labels.get(verdict, "-") for verdict in column] for column in zip(*pairs, strict=True)
    )
    classes = sorted({*gold, *predicted} - {"-"})
    assert score(benchmark.metrics(evidence=False), claims, predictions) == pytest.approx(
        {
            "acc": accuracy_score(gold, predicted),
            "balanced_acc": balanced_accuracy_score(gold, predicted),
            "macro_f1": f1_score(gold, predicted, labels=classes, average="macro", zero_division=0),
            "unanswered": predicted.count("-") / len(pairs),
        }
    )


def test_groups_weigh_alike_whatever_their_size():
    rows = [("a", S, S), ("a", S, S), ("a", S, R), ("a", R, R), ("b, c", S, R), (None, R, R)]
    claims = [Claim(1, "c", gold, group=group) for group, gold, _ in rows]
    metrics, predictions = BENCHMARKS["fever"].metrics(evidence=False), [Prediction(row[2]) for row in rows]
    printed = score_groups(metrics, claims, predictions)
    assert [printed[f"balanced_acc[{group}]"] for group in ("a", "b%2C c", "no group", "mean of groups")] == (
        pytest.approx([5 / 6, 0, 1, 11 / 18])
    )
    assert score_groups(metrics, claims[-1:], predictions[-1:]) == {}


@pytest.mark.parametrize("benchmark", BENCHMARKS.values(), ids=BENCHMARKS)
def test_a_benchmark_names_only_metrics_and_splits_that_it_has(benchmark):
    for keys in (benchmark.metrics(), benchmark.metrics(evidence=False)):
        assert benchmark.main_metric_among(keys) in keys
    named = {
        benchmark.main_metric,
        benchmark.strict_metric,
        *(key for row in benchmark.published for key in row.scores),
    }
    assert {key.partition("[")[0] for key in named if key} <= benchmark.metrics().keys()
    assert {row.split for row in benchmark.published} <= benchmark.splits.keys()
