"""The `fv_` options of `--metadata`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from fv_harness._util.tables import joined_columns
from fv_harness.errors import FvError
from fv_harness.prompts.prompt import SMALLEST_BUDGET
from fv_harness.verifiers.corpus_evidence import SENTENCES

_PREFIX = "fv_"


class Options(BaseModel):
    """Each field is an option without its prefix. Where it is `None`, the task chooses.

    Attributes:
        split: Another labelled split. FEVER's default is `paper_dev` where `FV_DATA_DIR` holds only that.
        sentences: How many sentences are shown, from 1 to 100. A larger gold set is shown whole.
        distractors: False shows the gold set alone, HoVer's usual gold setting. FEVER refuses it, as a claim without
            evidence would give NOT ENOUGH INFO away.
        retriever: Finds the evidence in `_open` and `_test` tasks: by default `multihop` for HoVer and the sample, and
            otherwise `bm25`. A fine-tuned verifier brings its own default, and its own number of sentences.
        retriever_dtype: The precision of a retriever's models. `float32` ranks alike on every processor.
        budget: The prompt's size in tokens, at least 400. The default is 1,600, or 4,500 for a whole answer.
        claims: Your table of claims, for the `fv_custom` tasks.
        corpus: A corpus from `fv index` for `fv_custom`, or a benchmark's corpus that `fv publish` uploaded.
        prompt: A file with your own Jinja template.
        columns: The column of your table that holds each field, such as `{"claim": "text"}`.
        labels: What your table's labels mean, such as `{"5": "SUPPORTS"}`. Null leaves those claims out.
        probe: `swapped` shows each claim another claim's evidence. Such a run prints only `probe_same_as_gold`, which
            is no score. It is refused closed book, on blind splits and for a verifier that searches for itself.
        resume: Reuses the answers of an interrupted run with the same model, prompt, `--gen_kwargs` and `--seed`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    split: str | None = None
    sentences: Annotated[int, Field(ge=1, le=100)] = SENTENCES
    distractors: bool = True
    retriever: str | None = None
    retriever_dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    budget: Annotated[int, Field(ge=SMALLEST_BUDGET)] | None = None
    claims: str | None = None
    corpus: str | None = None
    prompt: str | None = None
    columns: dict[str, str | None] | None = None
    labels: dict[str, str | None] | None = None
    probe: Literal["swapped"] | None = None
    resume: bool = False

    @field_validator("columns", mode="before")
    @classmethod
    def _join_lists(cls, columns: Any) -> Any:
        return joined_columns(columns) if isinstance(columns, dict) else columns


def read_options(metadata: Mapping[str, Any]) -> Options:
    """Picks our options out of a task's metadata, which also holds all of `--model_args`."""
    ours = {
        key.lower().removeprefix(_PREFIX): value for key, value in metadata.items() if key.lower().startswith(_PREFIX)
    }
    try:
        return Options(**ours)
    except ValidationError as error:
        problem = error.errors()[0]
        key = f"{_PREFIX}{problem['loc'][0]}"
        if problem["type"] == "extra_forbidden":
            known = ", ".join(_PREFIX + name for name in Options.model_fields)
            raise FvError(f"Unknown option {key}. The options are: {known}.") from None
        raise FvError(f"{key} is {problem['input']!r}. {problem['msg']}.") from None
