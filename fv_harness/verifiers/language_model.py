"""Any causal language model as a verifier, through the prompt that the tasks and TFV-RL use."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from transformers import AutoModelForCausalLM, AutoTokenizer

from fv_harness.claims import THREE_LABELS, Verdict
from fv_harness.models.pretrained import loading
from fv_harness.prompts.prompt import ANSWER_TOKENS, PROMPT_BUDGET
from fv_harness.verifiers.by_prompt import verify_by_prompt
from fv_harness.verifiers.corpus_evidence import with_evidence
from fv_harness.verifiers.loading import choose_device


class LanguageModelVerifier:
    """Prompts the model without a chat template, and reads its greedy answer.

    Args:
        max_new_tokens: The answer's length, unless `verify` is given another.
        budget: The same for the prompt.
    """

    searches_corpus = False
    needs_evidence = False

    def __init__(
        self,
        name: str,
        *,
        device: Any = None,
        revision: str | None = None,
        dtype: str = "auto",
        max_new_tokens: int = ANSWER_TOKENS,
        budget: int = PROMPT_BUDGET,
    ) -> None:
        source = {"revision": revision, "trust_remote_code": False}
        with loading(name):
            self.tokenizer = AutoTokenizer.from_pretrained(name, **source)
            self.model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, **source).to(choose_device(device))
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self._limits = {"max_new_tokens": max_new_tokens, "budget": budget}

    def verify(
        self,
        claims: str | Sequence[str],
        evidence: Sequence[Any] | None = None,
        *,
        corpus: str | os.PathLike[str] | None = None,
        batch_size: int = 8,
        labels: Mapping[Verdict, str] = THREE_LABELS,
        speakers: Sequence[str | None] | None = None,
        **limits: int,
    ) -> Any:
        """As TFV-RL's `verify`. With `corpus`, the evidence is what search finds there."""
        given = with_evidence(claims, evidence, corpus)
        limits = self._limits | limits
        return verify_by_prompt(
            self.model, self.tokenizer, given, batch_size, labels=labels, speakers=speakers, **limits
        )
