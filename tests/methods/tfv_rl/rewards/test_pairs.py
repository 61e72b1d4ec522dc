import pytest

from fv_harness.claims import Verdict
from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl.config import PairsConfig
from fv_harness.methods.tfv_rl.rewards.pairs import (
    PreferencePair,
    Scored,
    build_pairs,
    count_by_label,
    report_rewards,
    spread,
)
from fv_harness.methods.tfv_rl.rewards.rewarder import Reward


def scored(*totals, claim="a", cut_off=False):
    return [Scored(claim, str(total), Reward(total, float(total > 0)), cut_off) for total in totals]


def pairs(answers, **settings):
    made, report = build_pairs(answers, {"a": "Prompt a", "b": "Prompt b"}, PairsConfig(**settings), {})
    return [(float(pair.chosen), float(pair.rejected)) for pair in made], report


def test_every_answer_above_alpha_meets_every_other_answer_to_its_claim():
    made, report = pairs(scored(0.9, 0.85, 0.8, 0, 0) + scored(0.5, claim="b"))
    assert sorted(made) == [(0.85, 0), (0.85, 0.8), (0.9, 0), (0.9, 0.8)]
    counts = {"claims": 2, "claims_with_pairs": 1, "pairs": 4, "chosen": 2, "rejected": 3}
    assert report == counts | {"over_max_per_claim": 0, "over_balance": 0, "over_max_pairs": 0, "repeated_answers": 1}


def test_the_cap_keeps_the_widest_margin():
    made, report = pairs(scored(0.85, 0.7, 0.9, 0.1), max_per_claim=1)
    assert (made, report["over_max_per_claim"]) == ([(0.9, 0.1)], 3)


def test_scaling_within_a_claim_finds_pairs_among_low_rewards():
    assert pairs(scored(0.4, 0.3, 0.2), scale_within_claim=True)[0] == [(0.4, 0.2), (0.4, 0.3)]


def test_an_answer_that_was_cut_off_is_never_chosen():
    assert pairs(scored(0.9) + scored(0.95, cut_off=True))[0] == [(0.9, 0.95)]


@pytest.mark.parametrize(
    ("answers", "settings", "remedy"),
    [
        (scored(0), {}, "right verdict. Raise sft.epochs"),
        (scored(0.6, 0), {}, "best reward is 0.60 and pairs.alpha is 0.8. Lower pairs.alpha"),
        (scored(0.9, 0.95), {}, "Raise sample.count"),
        (scored(0.5), {"scale_within_claim": True}, "Raise sample.count"),
    ],
)
def test_no_pairs_is_an_error_that_says_what_to_change(answers, settings, remedy):
    with pytest.raises(FvError, match=remedy):
        pairs(answers, **settings)


def test_a_rewards_spread_leaves_out_the_answers_that_lack_it():
    table = spread([Reward(0, 0), Reward(0.5, 1, semantic=0.5)])
    assert table["total"] == {"count": 2, "mean": 0.25, "std": 0.25, "min": 0, "max": 0.5}
    assert (table["semantic"]["count"], "structural" in table) == (1, False)


@pytest.mark.parametrize(("count", "warned"), [(4, False), (5, True)])
def test_pairs_are_counted_by_label_with_a_warning_if_one_has_over_twice_as_many(caplog, count, warned):
    labels = {"a": Verdict.REFUTES, "b": Verdict.REFUTES, "c": Verdict.NOT_ENOUGH_INFO, "unsampled": Verdict.SUPPORTS}
    answers = [answer for claim in "abc" for answer in scored(0.9, 0, claim=claim)]
    table = count_by_label(answers, [PreferencePair("", "", "", claim) for claim in "aa" + "c" * count], labels)
    assert table == {"REFUTES": {"claims": 2, "pairs": 2}, "NOT ENOUGH INFO": {"claims": 1, "pairs": count}}
    assert ("REFUTES 2, NOT ENOUGH INFO" in caplog.text) == warned


@pytest.mark.parametrize(
    ("settings", "kept"), [({}, "abccdd"), ({"max_pairs": 4}, "abcd"), ({"balance": False}, "aabbccdd")]
)
def test_pairs_are_balanced_by_label_and_capped_with_each_claims_best_first(settings, kept):
    labels = dict.fromkeys("ab", Verdict.SUPPORTS) | {"c": Verdict.REFUTES, "d": Verdict.NOT_ENOUGH_INFO}
    answers = [answer for claim in labels for answer in scored(0.9, 0.5, 0, claim=claim)]
    made, report = build_pairs(answers, dict.fromkeys(labels, ""), PairsConfig(**settings), labels)
    assert "".join(pair.id for pair in made) == kept
    assert {pair.id for pair in made if pair.rejected == "0"} == set("abcd")
    assert report["pairs"] + report["over_balance"] + report["over_max_pairs"] == 8


@pytest.mark.parametrize(("cap", "warned"), [(None, True), (20, False)])
def test_a_label_that_costs_the_others_nearly_all_their_pairs_gets_a_warning(caplog, cap, warned):
    labels = dict.fromkeys(map(str, range(30)), Verdict.SUPPORTS) | {"rare": Verdict.REFUTES}
    answers = [answer for claim in labels for answer in scored(0.9, 0, claim=claim)]
    build_pairs(answers, dict.fromkeys(labels, ""), PairsConfig(max_pairs=cap), labels)
    assert ("keeps only 2 of 31" in caplog.text) == warned


def test_a_reward_that_differs_only_between_claims_gets_a_warning(caplog):
    answers = [
        Scored(claim, str(cited), Reward(0.5, semantic=level, evidence=cited))
        for claim, level in (("a", 0.2), ("b", 0.9))
        for cited in (0, 1)
    ]
    table = report_rewards(answers)
    assert [table[name]["range_within_claim"] for name in ("semantic", "evidence")] == [0, 1]
    assert [message.partition(":")[0] for message in caplog.messages] == ["The semantic reward tells nothing apart"]
