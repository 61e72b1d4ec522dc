"""Fits the rule by which pages are judged, on claims that neither model was trained on."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from fv_harness.claims import Claim
from fv_harness.methods.nli_verifier.examples import ShownClaim
from fv_harness.scoring import scifact
from fv_harness.scoring.overlap import f1
from fv_harness.verifiers.nli.page_rule import Judged, PageRule, Shortlist
from fv_harness.verifiers.results import read_result

_THRESHOLDS = [step / 20 for step in range(3, 15)]
_FOLDS = 4
_FEATURES = 4

HeldOut = Sequence[tuple[ShownClaim, Sequence[Judged]]]


def fit_rule(held_out: HeldOut) -> PageRule:
    """A logistic regression with a unit normal prior, and the thresholds with the best mean of SciFact's figures."""
    features = [each.features for _, readings in held_out for each in readings]
    gold = [example.is_gold(each.passage.sentence) for example, readings in held_out for each in readings]
    # The last feature is the intercept. Two rows of zeros move no weight, and let the fit have both classes.
    regression = LogisticRegression(C=1, fit_intercept=False, solver="newton-cholesky")
    regression.fit([*features, *np.zeros((2, _FEATURES))], [*gold, False, True])
    start = PageRule(tuple(regression.coef_[0].tolist()), 0, 0, Shortlist())
    rules = (
        replace(start, page_threshold=page, sentence_threshold=sentence)
        for page, sentence in itertools.product(_THRESHOLDS, repeat=2)
    )
    return max(rules, key=lambda rule: sum(_scores(_counts(rule, held_out)).values()))


def cross_validated_scores(held_out: HeldOut) -> dict[str, float]:
    """SciFact's four F1 figures, where each claim is judged by a rule that was fitted without it.

    Claims about one page share a fold. There are no figures if all do.
    """
    groups = [next((each.ref.page for each in example.gold_sentences), example.claim) for example, _ in held_out]
    if (folds := min(_FOLDS, len(set(groups)))) < 2:
        return {}
    counts = []
    for fitted, judged in GroupKFold(folds).split(groups, groups=groups):
        counts += _counts(fit_rule([held_out[n] for n in fitted]), [held_out[n] for n in judged])
    return _scores(counts)


def _counts(rule: PageRule, held_out: HeldOut) -> list[scifact.SciFactCounts]:
    counts = []
    for example, readings in held_out:
        gold = tuple(tuple(sentence.ref for sentence in each) for each in example.gold)
        result = rule.result(readings) if readings else {"verdict": None}
        claim = Claim("", example.claim, example.verdicts[0], gold)
        counts.append(scifact.count(claim, read_result(result, None).prediction))
    return counts


def _scores(counts: Sequence[scifact.SciFactCounts]) -> dict[str, float]:
    totals = np.sum(counts, axis=0).tolist()
    return {f"{name}_f1": f1(*each) for name, each in zip(scifact.SciFactCounts._fields, totals, strict=True)}
