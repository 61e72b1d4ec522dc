"""Any causal language model as a verifier, through the prompt that the tasks and TFV-RL use."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from transformers import AutoModelForCausalLM, AutoTokenizer

from fv_harness.claims import Verdict
from fv_harness.models.identity import Identity
from fv_harness.models.pretrained import loading
from fv_harness.prompts.prompt import ANSWER_TOKENS
from fv_harness.verifiers.by_prompt import verify_by_prompt
from fv_harness.verifiers.corpus_evidence import with_evidence
from fv_harness.verifiers.identify import language_model_identity
from fv_harness.verifiers.inputs import Result
from fv_harness.verifiers.loading import choose_device


class LanguageModelVerifier:
    """Prompts the model without a chat template, and reads its greedy answer.

    Args:
        max_new_tokens: The answer's length, unless `verify` is given another.
        budget: The same for the prompt. The default is that of the tasks.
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
        budget: int | None = None,
    ) -> None:
        source = {"revision": revision, "trust_remote_code": False}
        with loading(name):
            self.tokenizer = AutoTokenizer.from_pretrained(name, **source)
            self.model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, **source).to(choose_device(device))
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.max_new_tokens, self.budget = max_new_tokens, budget
        self._dtype, self._revision = dtype, revision or "main"

    @property
    def identity(self) -> Identity:
        """The same as that of a TFV-RL model which `AutoModel` loaded."""
        return language_model_identity(self.model, self.max_new_tokens, self.budget, self._revision)

    def verify(
        self,
        claims: str | Sequence[str],
        evidence: Sequence[Any] | None = None,
        *,
        corpus: str | os.PathLike[str] | None = None,
        retriever: str | None = None,
        batch_size: int = 8,
        max_new_tokens: int | None = None,
        budget: int | None = None,
        labels: Mapping[Verdict, str] | None = None,
        speakers: Sequence[str | None] | None = None,
        whole_answers: bool = False,
        questions: Sequence[str | None] | None = None,
    ) -> Result | list[Result]:
        """As TFV-RL's `verify`. With `corpus`, the evidence is what `retriever` finds there."""
        given = with_evidence(claims, evidence, corpus, retriever, self._dtype)
        return verify_by_prompt(
            self.model,
            self.tokenizer,
            given,
            batch_size,
            self.max_new_tokens if max_new_tokens is None else max_new_tokens,
            self.budget if budget is None else budget,
            labels or given.labels,
            speakers,
            whole_answers,
            questions,
        )
