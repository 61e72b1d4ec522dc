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
    """Each field is an option without its prefix; `None` leaves the choice to the task."""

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
