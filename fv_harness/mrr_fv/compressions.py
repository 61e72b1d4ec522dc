"""The compressor's pre-training data: queries written and scored by a teacher, and so model-labelled."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fv_harness.errors import FvError
from fv_harness.files import json_records, write_text
from fv_harness.mrr_fv.data import Example
from fv_harness.mrr_fv.model.compressor import concatenate
from fv_harness.mrr_fv.model.settings import Settings
from fv_harness.training.failures import Failure
from fv_harness.training.teachers.base import Compression, Teacher

logger = logging.getLogger(__name__)

_ITEMS_A_FILE = 512
# BART's tokenizer spends about two tokens on each word of a query that is rich in names.
_TOKENS_A_WORD = 2


@dataclass(frozen=True)
class ScoredQueries:
    """The compressor's input, the teacher's queries with its first choice first, and their scores."""

    text: str
    queries: tuple[str, ...]
    scores: tuple[float, ...]


def compression_items(examples: Sequence[Example], settings: Settings) -> list[Compression]:
    """Every beginning of a gold chain that another hop can follow."""
    chains = [(example.claim, example.gold_chain()[: settings.max_hops - 1]) for example in examples]
    return [Compression(claim, chain[:length]) for claim, chain in chains for length in range(1, len(chain) + 1)]


def ask_teacher(teacher: Teacher, items: Sequence[Compression], settings: Settings, count: int, folder: Path) -> None:
    """Stores in `folder` the answers that it lacks, so a failure is asked again next time."""
    failures: list[Failure] = []
    for path, wanted in tqdm(_files(items, folder), desc="Asking the teacher", unit=" files", delay=1):
        rows = _rows(path)
        if missing := [item for item in wanted if concatenate(item.claim, item.chain) not in rows]:
            for answer in _ask(teacher, missing, count, max(1, settings.query_tokens // _TOKENS_A_WORD)):
                if isinstance(answer, Failure):
                    failures.append(answer)
                else:
                    rows[answer["text"]] = answer
            write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows.values()))
    if failures and len(failures) == len(items):
        raise FvError(f"The teacher {teacher.name} wrote no usable query ({failures[0].reason}). Check the teacher.")
    if failures:
        logger.warning("The teacher failed on %d of %d chains: %s", len(failures), len(items), failures[0].reason)


def stored_queries(items: Sequence[Compression], folder: Path) -> list[ScoredQueries]:
    """The answers that `ask_teacher` got, in the order of `items`."""
    answered = []
    for path, wanted in _files(items, folder):
        rows = _rows(path)
        found = filter(None, (rows.get(concatenate(item.claim, item.chain)) for item in wanted))
        answered += [ScoredQueries(row["text"], tuple(row["queries"]), tuple(row["scores"])) for row in found]
    return answered


def _files(items: Sequence[Compression], folder: Path) -> list[tuple[Path, Sequence[Compression]]]:
    return [(folder / f"{n}.jsonl", items[n : n + _ITEMS_A_FILE]) for n in range(0, len(items), _ITEMS_A_FILE)]


def _rows(path: Path) -> dict[str, dict[str, Any]]:
    return {row["text"]: row for _, row in json_records(path)} if path.exists() else {}


def _ask(teacher: Teacher, items: list[Compression], count: int, max_words: int) -> list[dict[str, Any] | Failure]:
    written = teacher.compress(items, count, max_words)
    usable = [(item, texts) for item, texts in zip(items, written, strict=True) if not isinstance(texts, Failure)]
    scored = teacher.score_queries([item for item, _ in usable], [texts for _, texts in usable]) if usable else []
    answers: list[dict[str, Any] | Failure] = [texts for texts in written if isinstance(texts, Failure)]
    for (item, texts), scores in zip(usable, scored, strict=True):
        row = {"text": concatenate(item.claim, item.chain), "queries": texts, "model_labelled_by": teacher.name}
        answers.append(scores if isinstance(scores, Failure) else row | {"scores": scores})
    return answers
