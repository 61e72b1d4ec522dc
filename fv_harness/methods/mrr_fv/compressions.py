"""The compressor's pre-training data: queries written and scored by a teacher, and so model-labelled."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fv_harness._util.files import json_records, write_text
from fv_harness.methods.mrr_fv.config import TrainingConfig
from fv_harness.methods.mrr_fv.model.compressor import concatenate
from fv_harness.methods.mrr_fv.model.settings import Settings
from fv_harness.training.failures import Failure, Tolerance
from fv_harness.training.labelled_claims import TrainingClaim
from fv_harness.training.teachers.base import Compression, Teacher
from fv_harness.training.teachers.loading import load_teacher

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


def compression_items(examples: Sequence[TrainingClaim], settings: Settings) -> list[Compression]:
    """Every beginning of a gold chain that another hop can follow."""
    chains = [(example.claim, example.gold_chain()[: settings.max_hops - 1]) for example in examples]
    return [Compression(claim, chain[:length]) for claim, chain in chains for length in range(1, len(chain) + 1)]


def ask_teacher(config: TrainingConfig, items: Mapping[Path, Sequence[Compression]], count: int) -> None:
    """Stores in each folder the answers that it lacks, so a failure is asked again next time."""
    teacher, tolerance = load_teacher(config.teacher), Tolerance("The teacher", config.max_failures)
    files = [file for folder, wanted in items.items() for file in _files(wanted, folder)]
    results, failed, total = list[object](), dict[str, int](), sum(map(len, items.values()))
    for path, wanted in tqdm(files, desc="Asking the teacher", unit=" files", delay=1):
        rows = _rows(path)
        results += rows.values()
        if missing := [item for item in wanted if concatenate(item.claim, item.chain) not in rows]:
            answers = _ask(teacher, missing, count, max(1, config.model.query_tokens // _TOKENS_A_WORD))
            rows |= {answer["text"]: answer for answer in answers if not isinstance(answer, Failure)}
            write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows.values()))
            results += answers
            failed = tolerance.count(results, total)
            tolerance.check_start(results)
    if failed:
        logger.warning("The teacher failed on %d of %d chains, which are left out.", sum(failed.values()), total)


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
