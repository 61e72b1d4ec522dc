"""A causal language model that also has `verify`.

`save_pretrained` and `push_to_hub` keep all of a checkpoint's files only if it was loaded with `trust_remote_code`.
transformers' stock class saves the weights and the config alone.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer, LlamaForCausalLM, Qwen2ForCausalLM, Qwen3ForCausalLM
from transformers.utils import cached_file

from fv_harness._util.remote_code import export_code, flat_name
from fv_harness.claims import THREE_LABELS, Verdict
from fv_harness.errors import FvError
from fv_harness.models.training_file import TRAINING_FILE
from fv_harness.prompts.prompt import ANSWER_TOKENS
from fv_harness.verifiers.by_prompt import verify_by_prompt
from fv_harness.verifiers.inputs import Result, read_verify_input

_HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")
_PACKAGED = __name__.startswith("fv_harness.")

ADAPTER_WEIGHTS = "adapter_model.safetensors"
ADAPTER_CONFIG = "adapter_config.json"
_COMPANIONS = (TRAINING_FILE, f"adapter/{ADAPTER_CONFIG}", f"adapter/{ADAPTER_WEIGHTS}")


def auto_map(model_type: str) -> dict[str, str]:
    """The entry of `config.json` by which `trust_remote_code=True` finds our class for this backbone."""
    target = f"{flat_name(__name__) if _PACKAGED else __name__.rpartition('.')[2]}.{VERIFIERS[model_type].__name__}"
    return dict.fromkeys(("AutoModel", "AutoModelForCausalLM"), target)


class Verifies:
    """Keeps a checkpoint's other files with the model, and answers in the way that the lm-eval tasks ask."""

    tokenizer: Any
    config: Any
    _companions: dict[str, bytes]

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Also loads the tokenizer, the adapter's files and the training record, from the same revision."""
        name = pretrained_model_name_or_path
        options = {key: kwargs[key] for key in _HUB_OPTIONS if kwargs.get(key) is not None}
        loaded = super().from_pretrained(name, *args, **kwargs)  # type: ignore[misc]
        model = loaded[0] if kwargs.get("output_loading_info") else loaded
        model.tokenizer = AutoTokenizer.from_pretrained(name, **options)
        # Read now, since the folder may hold another model by the time that this one is saved.
        model._companions = {
            file: Path(path).read_bytes()
            for file in _COMPANIONS
            if (path := cached_file(name, file, _raise_exceptions_for_missing_entries=False, **options))
        }
        return loaded

    def save_pretrained(self, save_directory: Any, is_main_process: bool = True, **kwargs: Any) -> None:
        """Also saves those, and this code."""
        if kwargs.get("push_to_hub"):
            raise FvError("save_pretrained(push_to_hub=True) would leave files behind. Call push_to_hub instead.")
        folder, model_type = Path(save_directory), self.config.model_type
        super().save_pretrained(folder, is_main_process, **kwargs)  # type: ignore[misc]
        if not is_main_process:
            return
        # transformers names our class here, which vLLM and other servers do not know.
        self.config.architectures = [VERIFIERS[model_type].__bases__[-1].__name__]
        self.config.auto_map = auto_map(model_type)
        self.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        for file, content in self._companions.items():
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_bytes(content)
        # transformers copies remote code itself.
        if _PACKAGED:
            export_code(__name__, folder)

    def verify(
        self,
        claims: str | Sequence[str],
        evidence: Sequence[Any] | None = None,
        *,
        batch_size: int = 8,
        max_new_tokens: int = ANSWER_TOKENS,
        budget: int | None = None,
        labels: Mapping[Verdict, str] = THREE_LABELS,
        speakers: Sequence[str | None] | None = None,
        whole_answers: bool = False,
        questions: Sequence[str | None] | None = None,
    ) -> Result | list[Result]:
        """Checks one claim against a list of sentences, or a list of claims against a list for each.

        Args:
            evidence: Strings, or mappings with `text` and optionally `title`, `page` and `line`.
                `None` asks closed book.
            budget: The prompt's size in tokens; by default the tasks'. Evidence is shortened to fit, with a warning.
            labels: A benchmark's label for each verdict, so that the model is asked as that benchmark's task asks.
            speakers: Who made each claim, where that is known.
            whole_answers: Each claim is a model's whole answer, which is supported only if all of it is.
            questions: What each of those was an answer to.

        Returns:
            For each claim: `verdict` (`None` if the model gave none), the `evidence` that it
            cited, and its whole answer as `reasoning`.
        """
        given = read_verify_input(claims, evidence)
        return verify_by_prompt(
            self, self.tokenizer, given, batch_size, max_new_tokens, budget, labels, speakers, whole_answers, questions
        )


class TfvRlQwen3(Verifies, Qwen3ForCausalLM):
    """TFV-RL on Qwen3."""


class TfvRlQwen2(Verifies, Qwen2ForCausalLM):
    """TFV-RL on Qwen2 or Qwen2.5."""


class TfvRlLlama(Verifies, LlamaForCausalLM):
    """TFV-RL on Llama or SmolLM2."""


VERIFIERS = {"qwen3": TfvRlQwen3, "qwen2": TfvRlQwen2, "llama": TfvRlLlama}
