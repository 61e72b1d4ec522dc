"""A table of answers, under the column names of RAGAS and DeepEval."""

import logging
import re
from pathlib import Path

from fv_harness._util.tables import ColumnMap, TableFile, listed
from fv_harness.corpus.content import given_sentences
from fv_harness.errors import FvError
from fv_harness.texts.check import Response

logger = logging.getLogger(__name__)

# In order of preference. DeepEval's `context` is the ideal one, which the model may not have seen; and beside
# `response` or `actual_output`, `answer` is likely the reference.
_COLUMNS = {
    "answer": ("response", "actual_output", "actualoutput", "answer", "output"),
    "question": ("user_input", "question", "input", "query"),
    "contexts": ("retrieved_contexts", "retrieval_context", "retrievalcontext", "contexts", "evidence"),
    "context": ("context",),
    "id": ("id",),
}
_JOINED = re.compile(r"[^|\[{][^|]*(?:(?<=[.!?])\|(?=\S)[^|]+)+")


def read_responses(path: Path, columns: ColumnMap | None = None, *, with_contexts: bool = True) -> list[Response]:
    """Every row. One without an `id` is known by its number."""
    table, responses, unused = TableFile(path, _COLUMNS, columns, several=["contexts"]), [], False
    for number, (place, row) in enumerate(table, 1):
        answer, question = (_text(place, field, row.get(field, "")) for field in ("answer", "question"))
        contexts = row.get("contexts", [] if "contexts" in table.chosen else row.get("context", []))
        try:
            evidence = given_sentences(_chunks(contexts)) if with_contexts else None
        except FvError as error:
            raise FvError(f"{place}: {error}") from None
        unused |= bool(contexts) and not with_contexts
        responses.append(Response(row.get("id", number), answer, question or None, evidence))
    if not any(response.text for response in responses):
        raise FvError(f"{path} holds no answers. Check that this is the right file.")
    if empty := sum(not response.text for response in responses):
        logger.warning("%d of the answers in %s are empty, and have no score.", empty, path)
    if unused:
        logger.warning("The contexts in %s are not used, since the command names other evidence.", path)
    if with_contexts and (bare := sum(not response.evidence for response in responses)):
        if bare == len(responses):
            raise FvError(
                f"{path} has no contexts to check against (other columns: {listed(table.unread)}). "
                f"Name their column with {table.advice('contexts')}, or add --documents PATH or --corpus DIR."
            )
        logger.warning("%d of the answers in %s have no contexts, and are checked against none.", bare, path)
    return responses


def _chunks(contexts: object) -> object:
    """A list that was saved in one cell with bars between its items."""
    joined = isinstance(contexts, str) and _JOINED.fullmatch(contexts)
    return str(contexts).split("|") if joined else contexts


def _text(place: str, field: str, value: object) -> str:
    if not isinstance(value, str | int | float):
        raise FvError(
            f"{place}: the {field} is a {type(value).__name__}. "
            "Give a record for each answer, as pandas' to_json(orient='records') does."
        )
    return str(value)
