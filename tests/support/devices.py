"""Holding a model in bfloat16 on a device against the same model in float32 on the CPU."""

import pytest

import fv_harness as fv


def on_both(folder, device, **options):
    """The verifier on `device` in bfloat16, and its reference."""
    return (
        fv.load_verifier(folder, device=device, dtype="bfloat16", **options),
        fv.load_verifier(folder, device="cpu", dtype="float32", **options),
    )


def assert_alike(results, references):
    """The same verdicts and evidence, and probabilities within bfloat16's rounding."""
    for result, reference in zip(results, references, strict=True):
        assert result["verdict"] == reference["verdict"]
        assert {each["text"] for each in result["evidence"]} == {each["text"] for each in reference["evidence"]}
        assert result["probabilities"] == pytest.approx(reference["probabilities"], abs=0.05)


def assert_scores_alike(verifier, reference, task):
    """Through lm-eval. Rounding may flip a few close answers of a tiny model."""
    scores, expected = (fv.evaluate(each, [task])[task] for each in (verifier, reference))
    assert scores["acc"] == pytest.approx(expected["acc"], abs=0.15)
