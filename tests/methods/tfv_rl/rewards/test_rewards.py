import random
from collections import Counter
from math import exp

import numpy as np
import pytest

from fv_harness.claims import THREE_VERDICTS
from fv_harness.errors import Failure
from fv_harness.methods.tfv_rl.config import RewardsConfig
from fv_harness.methods.tfv_rl.data.examples import Example
from fv_harness.methods.tfv_rl.rewards.combiner import Combiner, mean_marks
from fv_harness.methods.tfv_rl.rewards.probes import count_wins, evidence_faults, evidence_totals, faithful, rivals
from fv_harness.methods.tfv_rl.rewards.rewarder import Reward, Rewarder, form_factor, semantic_reward, structural_reward
from fv_harness.methods.tfv_rl.rewards.trl_rewards import TrlRewards
from fv_harness.models.embedder import Embedder
from fv_harness.models.endpoint_config import EndpointConfig
from fv_harness.prompts.answer import Answer, Step, format_answer, parse_answer
from fv_harness.training.teachers.base import Judgement
from fv_harness.training.teachers.config import TeacherConfig
from fv_harness.training.teachers.loading import load_teacher
from tests.support.openai_server import Reply, openai_server

S, R, N = THREE_VERDICTS
X, Y, Z = np.eye(3)
HUMAN = (Step("Spending on parks fell last year", R), Step("An auditor has checked the figures", N))
OTHER = (Step("We did not answer our letter", N), Step("Dunmere doubled its buses a little", S))
# The scripted judge gives 5, 4 and 3.
JUDGED = (1 + 0.75 + 0.5) / 3


def answer(steps=HUMAN, verdict=R):
    return format_answer(Answer(steps, (1,), verdict))


EXAMPLES = [
    Example(name, "train", f"Claim {name}.", R, ("A fact.",), steps, "A prompt.", answer(steps))
    for name, steps in (("a", HUMAN), ("b", OTHER))
]


@pytest.fixture
def server():
    with openai_server() as running:
        yield running


@pytest.fixture
def rewarder(embedder, server, tmp_path):
    judge = load_teacher(TeacherConfig(endpoint=EndpointConfig(server.base_url, "big", concurrency=1), cache=tmp_path))
    return lambda **settings: Rewarder(EXAMPLES, RewardsConfig(embedder=embedder, **settings), [judge])


def test_the_semantic_reward_is_a_softmax_over_chain_similarities():
    # Own: the step finds 1, the human's two find 1 and 0, so (1 + 0.5) / 2. The others: 0.6 and 0.
    reward = semantic_reward(np.array([X]), np.array([X, Y]), [np.array([0.6 * X + 0.8 * Z]), np.array([Z])], 0.1)
    assert reward == pytest.approx(exp(7.5) / (exp(7.5) + exp(6) + 1))
    assert semantic_reward(np.empty((0, 3)), np.array([X]), [np.array([Y])], 0.1) == 0


@pytest.mark.parametrize(
    ("steps", "cosines", "expected"),
    [
        ([("a b c d", R), ("e f", N)], [[1, 0], [0, 1]], 1),
        # Wording 0.8 x 2/4 and 0.5 x 2/2; one label of two agrees.
        ([("a b", R), ("e f", S)], [[0.8, 0], [0, 0.5]], ((0.4 + 0.5) / 2 + 1 / 2) / 2),
        # Out of order, only one step can be matched.
        ([("e f", N), ("a b c d", R)], [[0, 1], [1, 0]], 1 / 2),
        ([("e f", N)], [[0, 1]], 1 / 2),
        ([("a b c d", R), ("x", S), ("e f", N)], [[1, 0], [0.1, 0.1], [0, 1]], 2 / 3),
        ([("a b c d", S), ("e f", S)], [[-1, -1], [-1, -1]], 0),
        ([], [], 0),
    ],
)
def test_the_structural_reward_matches_steps_in_order(steps, cosines, expected):
    human = Step("a b c d", R), Step("e f", N)
    assert structural_reward([Step(*step) for step in steps], human, np.array(cosines)) == pytest.approx(expected)


def test_the_strong_to_weak_reward_starts_as_the_mean_of_the_marks_given():
    assert Combiner().reward(mean_marks([Judgement(5, None, 2, None)])) == (1 + 0.25) / 2
    two_judges = mean_marks([Judgement(5, None, 2, None), Judgement(3, 5, 2, None)])
    assert Combiner().reward(two_judges) == pytest.approx((0.75 + 1 + 0.25) / 3)


def test_a_fitted_combiner_trusts_the_mark_that_tells_right_from_wrong(tmp_path):
    human, wrong, combiner = [0.5, 0.25, 1, 0.5], [1, 1, 0.25, 0.5], Combiner()
    assert combiner.reward(human) < combiner.reward(wrong)
    combiner.fit([human], [wrong])
    combiner.save(tmp_path / "weights")
    loaded = Combiner.load(tmp_path / "weights")
    assert loaded.reward([1.0] * 4) == 1 >= loaded.reward(human) > loaded.reward(wrong) >= 0


def test_the_total_is_the_mean_of_the_three_and_a_wrong_verdict_costs_no_request(rewarder, server):
    right, wrong, absent = rewarder().score("aaa", [answer(HUMAN[:1]), answer(verdict=S), answer(verdict=None)])
    assert (right.prediction, right.structural, right.strong_to_weak) == pytest.approx((1, 0.5, JUDGED))
    assert 0.5 < right.semantic < 1
    assert right.total == pytest.approx((right.semantic + 0.5 + JUDGED) / 3)
    assert wrong == absent == Reward(0, 0)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("off", "totals"),
    [
        (["semantic"], [(1 + JUDGED) / 2, 0]),
        (["semantic", "structural"], [JUDGED, 0]),
        (["semantic", "strong_to_weak", "prediction"], [1, 1]),
        (["semantic", "structural", "strong_to_weak"], [1, 0]),
    ],
)
def test_each_reward_can_be_switched_off(rewarder, off, totals):
    rewards = rewarder(**dict.fromkeys(off, False)).score("aa", [answer(), answer(verdict=S)])
    assert [reward.total for reward in rewards] == pytest.approx(totals)
    assert {getattr(rewards[0], name) for name in off} == {None}


def test_each_human_step_is_embedded_once_and_no_reward_depends_on_its_batch(rewarder, monkeypatch):
    embedded, embed = Counter(), Embedder.embed

    def counting(self, groups):
        embedded.update(text for group in groups for text in group)
        return embed(self, groups)

    monkeypatch.setattr(Embedder, "embed", counting)
    scorer, text = rewarder(), answer((Step("Parks fell"),))
    (alone,), (_, together) = scorer.score("a", [text]), scorer.score("ba", [text, text])
    assert [embedded[step.text] for step in (*HUMAN, *OTHER)] == [1] * 4
    assert alone.total == pytest.approx(together.total)


def test_as_trl_reward_functions_they_score_a_batch_once_and_give_none_for_a_failed_judge(rewarder, server):
    server.script.append(Reply("No.", status=400))
    functions = TrlRewards(rewarder(semantic=False))
    batch = {
        "prompts": [""] * 3,
        "completions": [answer(OTHER), answer(), answer(verdict=S)],
        "example_id": list("aaa"),
    }
    assert functions.total(**batch) == pytest.approx([None, (1 + JUDGED) / 2, 0])
    assert functions.prediction(**batch) == [None, 1, 0]
    assert functions.structural(**batch) == pytest.approx([None, 1, None])
    assert functions.strong_to_weak(**batch) == pytest.approx([None, JUDGED, None])
    assert ([type(result) for result in functions.judged()], len(server.requests)) == ([Failure, Reward], 2)


def test_the_semantic_reward_function_prefers_the_claims_own_thinking(rewarder):
    texts = [answer(), answer(OTHER), answer(verdict=S)]
    own, other, wrong = TrlRewards(rewarder()).semantic(completions=texts, example_id=list("aaa"), prompts=[""] * 3)
    # Each is the other's only rival, so the two probabilities add up to 1.
    assert (own + other, wrong) == (pytest.approx(1), None)
    assert own > 0.5


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (answer(), 1),
        (answer((Step("A 5* `plan` (or so)."),), None), 1),
        # Without its spaces, the answer has 31 characters.
        ("1. No.\nSentences: 1\nVerdict: REFUTES\nblah !!!", 31 / 38),
        ("blah\n1. No.\nSentences: 1\nVerdict: REFUTES\n2. No.", 31 / 40),
        ("1. No.\nSentences: 2, 3\nVerdict: REFUTES", 0.75),
        ("1. No.\nSentences: 0, 999\nVerdict: REFUTES", 0.5),
    ],
)
def test_the_form_factor_falls_with_stray_text_and_invented_citations(text, expected):
    assert form_factor(text, parse_answer(text), 2) == pytest.approx(expected)


def test_junk_lowers_the_total_but_not_plain_dpos(rewarder):
    texts = [answer(), answer().replace("Sentences: 1", "Bananas are purple. " * 8 + "\nSentences: 999")]
    clean, junk = rewarder(evidence=False).score("aa", texts)
    assert clean.form == 1
    assert 0 < junk.total == pytest.approx(clean.total * junk.form)
    assert junk.form < 0.25
    assert rewarder(form=False, evidence=False).score("a", texts[1:])[0].total == pytest.approx(clean.total)
    assert rewarder(semantic=False, structural=False, strong_to_weak=False).score("aa", texts) == [Reward(1, 1)] * 2


def test_an_answer_to_another_claim_earns_nothing(rewarder):
    texts = [f"Claim: Claim {name}.\nAnswer:\n{answer()}" for name in "ab"]
    assert [reward.prediction for reward in rewarder().score("aa", texts)] == [1, 0]


def test_a_failed_judge_gives_no_reward(rewarder, server):
    server.script.append(Reply("No.", status=400))
    assert isinstance(rewarder().score("a", [answer()])[0], Failure)


def test_the_probes_are_what_they_are_called():
    rng = random.Random(0)
    assert [len(step.text.split()) for step in faithful(HUMAN, rng)] == [5, 5]
    chains = rivals(HUMAN, OTHER, rng)
    assert (chains["another_article"], chains["shuffled"]) == (OTHER, HUMAN[::-1])
    assert [step.label for step in chains["labels_flipped"]] == [S, S]
    assert chains["padded"] in [HUMAN + (step,) * 2 for step in HUMAN]
    assert "shuffled" not in rivals(HUMAN[:1], OTHER, rng)


def test_a_faithful_answer_outscores_its_rivals_and_a_tie_is_no_win(rewarder):
    assert set(count_wins(EXAMPLES, rewarder(), 0).values()) == {(2, 2)}
    assert set(count_wins(EXAMPLES, rewarder(semantic=False, structural=False), 0).values()) == {(0, 2)}


@pytest.mark.parametrize(
    ("gold", "cited", "expected"),
    [
        ((2,), (2,), 1),
        ((2,), (1,), 0),
        ((2,), (), 0),
        ((2,), (1, 2, 3), 1 / 3),
        ((1, 2), (2,), 0.5),
        ((), (), 1),
        ((), (1,), 0),
    ],
)
def test_the_evidence_reward_scales_the_total_and_can_stand_alone(gold, cited, expected):
    example = Example("a", "train", "A.", R, ("B.", "C.", "D."), HUMAN, "", format_answer(Answer(HUMAN, gold, R)))
    config = RewardsConfig(semantic=False, structural=False, strong_to_weak=False, evidence=True)
    right, wrong = Rewarder([example], config, []).score("aa", [format_answer(Answer(HUMAN, cited, v)) for v in (R, S)])
    assert (right.evidence, right.total) == pytest.approx((expected, 0.25 + 0.75 * expected))
    assert wrong == Reward(0, 0)
    assert RewardsConfig().evidence


def test_the_gold_answer_beats_wrong_evidence_and_rivals_expose_a_wrong_quotation(embedder):
    steps = Step("Parks doubled.", R), Step("[2] Spending on parks")
    shown = "An auditor has checked the figures", "Spending on parks fell last year"
    example = Example("c", "train", "Parks doubled.", R, shown, steps, "", format_answer(Answer(steps, (2,), R)))
    wrong = evidence_faults(example, random.Random(0))["wrong_quotation"]
    assert wrong == Answer((steps[0], Step("[1] An auditor has")), (2,), R)
    blind, seeing = (
        Rewarder([example, *EXAMPLES], RewardsConfig(embedder=embedder, strong_to_weak=False, rivals=count), [])
        for count in (0, 4)
    )
    before, after = (each.score("c", [format_answer(wrong)])[0].semantic for each in (blind, seeing))
    assert after < min(before, 0.5)
    totals = evidence_totals([example], seeing, 0)
    assert [name for name, ((gold, total),) in totals.items() if gold <= total] == ["gold"]
    assert len(totals) == 6
