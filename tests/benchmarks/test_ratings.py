import pytest

from fv_harness.benchmarks.ratings import states_rating


@pytest.mark.parametrize(
    "sentence",
    [
        "We rate this claim False.",
        "we rate it mostly true",
        "We therefore rate the mayor's statement Half-True.",
        "Pants on Fire!",
        "It was ratedMostly Truea year ago.",
        "That earns a\nTrue.",
        "So the claim is false.",
        "We find this statement true.",
        "Our rating: false",
        "This is a Full Flop.",
        "The statement is partially accurate but leaves out important details.",
    ],
)
def test_a_rating_is_recognised_however_it_is_put(sentence):
    assert states_rating(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "It is true that the budget grew.",
        "The mayor called the rumour false and unkind.",
        "The town's bond rating rose to AA.",
        "The jobless rate fell by half.",
        "She works at the True Value store.",
        "False alarms cost the town dearly.",
        "A flip-flop maker moved to town.",
    ],
)
def test_everyday_uses_of_the_same_words_are_not(sentence):
    assert not states_rating(sentence)
