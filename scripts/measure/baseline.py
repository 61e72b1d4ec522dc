"""The baseline: an untuned NLI classifier reads the retriever's sentences as one text. Takes lm_eval's arguments.

python scripts/measure/baseline.py --model nli --model_args pretrained=NLI_MODEL --tasks fever_fv_open \
  --metadata '{"fv_retriever": "bm25", "fv_sentences": 5}'

With cited_by=RUN among the model's arguments, it reads and cites what that logged run cited. The two runs then differ
only in who judges.
"""

import logging
import sys
from pathlib import Path
from typing import Any

from lm_eval.__main__ import cli_evaluate
from lm_eval.api.registry import register_model

from fv_harness.claims import Sentence, sentence_fields, with_title
from fv_harness.errors import FvError, exit_status
from fv_harness.harness.backend import VerifierBackend
from fv_harness.models.nli import NliClassifier
from fv_harness.runs.reading import read_runs
from fv_harness.verifiers.loading import check_dtype

logger = logging.getLogger(__name__)

_OF_LM_EVAL = ("batch_size", "max_batch_size", "device", "resume")


class Baseline:
    """Picks nothing: it reads all its sentences, and cites the first `cite`."""

    def __init__(self, pretrained: str, cite: int = 5, dtype: str = "float32") -> None:
        self._classifier, self._cite = NliClassifier(pretrained, dtype=dtype), cite

    def verify(self, claims: list[str], evidence: list[list[Sentence]] | None) -> list[dict[str, Any]]:
        lists, classifier = evidence or [[] for _ in claims], self._classifier
        texts = [" ".join(with_title(s["title"], s["text"]) for s in each) for each in lists]
        pairs = list(zip(texts, claims, strict=True))
        if cut := sum(len(classifier.tokenizer(*pair).input_ids) > classifier.window for pair in pairs):
            logger.warning("%d of %d inputs are cut to the model's length. Lower fv_sentences.", cut, len(pairs))
        readings = map(classifier.read(pairs).__getitem__, pairs)
        return [
            {"verdict": max(shares, key=shares.__getitem__), "probabilities": shares, "evidence": each[: self._cite]}
            for shares, each in zip(readings, lists, strict=True)
        ]


class Rereader:
    """Hands the baseline the sentences that a logged run cited for each claim, in their order."""

    def __init__(self, baseline: Baseline, folder: Path) -> None:
        run, *others = read_runs([folder])
        if others:
            raise FvError(f"{folder} holds {len(others) + 1} runs. Give cited_by the folder of one.")
        self._baseline, self._folder = baseline, folder
        self._cited: dict[str, list[Sentence]] = {}
        for case in (case for evaluation in run.evaluations for case in evaluation.cases):
            fields = {sentence.ref: sentence_fields(sentence) for sentence in case.sentences}
            self._cited[case.claim.text] = [fields[ref] for ref in case.prediction.evidence if ref in fields]

    # Naming `corpus` lets it cite sentences that no retriever gave it.
    def verify(self, claims: list[str], evidence: object, corpus: object = None) -> list[dict[str, Any]]:
        if not self._cited.keys() >= set(claims):
            raise FvError(f"{self._folder} did not answer it. Use that run's tasks and --limit.")
        return self._baseline.verify(claims, [self._cited[claim] for claim in claims])


@register_model("nli")
class BaselineBackend(VerifierBackend):
    """`--model fv` with this verifier."""

    def __init__(
        self, pretrained: str, cite: int = 5, dtype: str = "float32", cited_by: str | None = None, **options: Any
    ) -> None:
        if unknown := [key for key in options if key not in _OF_LM_EVAL and not key.startswith("fv_")]:
            raise FvError(f"The baseline has no setting {unknown[0]}. It takes pretrained, cite, dtype and cited_by.")
        check_dtype(dtype)
        baseline = Baseline(pretrained, cite, dtype)
        verifier = Rereader(baseline, Path(cited_by)) if cited_by else baseline
        super().__init__(pretrained, verifier=verifier, cite=cite, dtype=dtype, cited_by=cited_by, **options)


if __name__ == "__main__":
    sys.exit(exit_status("baseline.py", cli_evaluate))
