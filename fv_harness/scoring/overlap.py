"""Precision, recall and F1 from counts. They have no branches, so that arrays of counts go through them too."""

from collections.abc import Set
from typing import NamedTuple


class Counts(NamedTuple):
    """How many predicted items were right, how many were predicted, and how many are gold."""

    correct: float
    predicted: float
    gold: float


def overlap(predicted: Set[object], gold: Set[object]) -> Counts:
    """The counts for one predicted set against one gold set."""
    return Counts(len(predicted & gold), len(predicted), len(gold))


def precision(correct: float, predicted: float, _gold: float) -> float:
    """0 when nothing was predicted."""
    return correct / (predicted + (predicted == 0))


def recall(correct: float, _predicted: float, gold: float) -> float:
    """0 when nothing is gold."""
    return correct / (gold + (gold == 0))


def f1(correct: float, predicted: float, gold: float) -> float:
    """0 when nothing was predicted and nothing is gold."""
    return 2 * correct / (predicted + gold + (predicted + gold == 0))
