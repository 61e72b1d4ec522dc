"""Fits the rule by which pages are judged, on claims that neither model was trained on."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from fv_harness.claims import Claim
from fv_harness.methods.nli_verifier.examples import ShownClaim
from fv_harness.scoring import scifact
from fv_harness.scoring.overlap import f1
from fv_harness.verifiers.nli.page_rule import Judged, PageRule
from fv_harness.verifiers.results import read_result

_THRESHOLDS = [step / 20 for step in range(3, 15)]

HeldOut = Sequence[tuple[ShownClaim, Sequence[Judged]]]


def fit_rule(held_out: HeldOut) -> PageRule:
    """A logistic regression with a unit normal prior, and the thresholds with the best mean of SciFact's figures."""
    features = np.array([each.features for _, readings in held_out for each in readings])
    gold = [each.passage.sentence in example.gold_sentences for example, readings in held_out for each in readings]
    signs = np.where(gold, -1, 1)
    fitted = minimize(lambda w: np.logaddexp(0, signs * (features @ w)).sum() + w @ w / 2, np.zeros(features.shape[1]))
    start = PageRule(tuple(fitted.x.tolist()), 0, 0)
    rules = (
        replace(start, page_threshold=page, sentence_threshold=sentence)
        for page, sentence in itertools.product(_THRESHOLDS, repeat=2)
    )
    return max(rules, key=lambda rule: sum(page_scores(rule, held_out).values()))


def page_scores(rule: PageRule, held_out: HeldOut) -> dict[str, float]:
    """SciFact's four F1 figures."""
    counts = []
    for example, readings in held_out:
        gold = tuple(tuple(sentence.ref for sentence in each) for each in example.gold)
        result = rule.result(readings) if readings else {"verdict": None}
        claim = Claim("", example.claim, example.verdicts[0], gold)
        counts.append(scifact.count(claim, read_result(result, None).prediction))
    totals = np.sum(counts, axis=0).tolist()
    return {f"{name}_f1": f1(*each) for name, each in zip(scifact.SciFactCounts._fields, totals, strict=True)}
