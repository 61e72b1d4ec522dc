"""The compressor's pre-training data: queries written and scored by a teacher, and so model-labelled."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fv_harness.errors import Failure
from fv_harness.methods.mrr_fv.config import TrainingConfig
from fv_harness.methods.mrr_fv.model.compressor import concatenate
from fv_harness.training.basis import Basis
from fv_harness.training.chains import TrainingClaim
from fv_harness.training.failures import Tolerance
from fv_harness.training.journal import journal_path, resumable
from fv_harness.training.teachers.base import Compression, Teacher
from fv_harness.training.teachers.loading import load_teacher

logger = logging.getLogger(__name__)

_BATCH = 512
# BART's tokenizer spends about two tokens on each word of a query that is rich in names.
_TOKENS_A_WORD = 2


@dataclass(frozen=True)
class ScoredQueries:
    """The compressor's input, the teacher's queries with its first choice first, and their scores."""

    text: str
    queries: tuple[str, ...]
    scores: tuple[float, ...]
    model_labelled_by: str = ""


Answers = Sequence[ScoredQueries | Failure]


def teacher_settings(config: TrainingConfig) -> Basis:
    """What the teacher's answers depend on. Where it is reached, and how patiently, may change."""
    assert config.compressor
    teacher = config.teacher
    return {
        "teacher": teacher.identity,
        "teacher.temperature": teacher.temperature,
        "teacher.max_tokens": teacher.max_tokens,
        "compressor.queries": config.compressor.queries,
        "model.query_tokens": config.model.query_tokens,
    }


def ask_teacher(config: TrainingConfig, *groups: Sequence[TrainingClaim]) -> list[list[ScoredQueries]]:
    """For each group of claims, the answers for every beginning of a gold chain that another hop can follow."""
    assert config.compressor
    teacher, count = load_teacher(config.teacher), config.compressor.queries
    max_words = max(1, config.model.query_tokens // _TOKENS_A_WORD)
    wanted = [_beginnings(claims, config.model.max_hops) for claims in groups]
    items = {_text(item): item for group in wanted for item in group}
    answers = journalled_queries(
        config, list(items), lambda texts: _ask(teacher, [items[text] for text in texts], count, max_words)
    )
    usable = {answer.text: answer for answer in answers if not isinstance(answer, Failure)}
    if failed := len(items) - len(usable):
        logger.warning("The teacher failed on %d of %d chains, which are left out.", failed, len(items))
    return [[usable[text] for text in map(_text, group) if text in usable] for group in wanted]


def journalled_queries(
    config: TrainingConfig, texts: Sequence[str], ask: Callable[[Sequence[str]], Answers]
) -> Answers:
    """The answer for each of the compressor's inputs, from the run's journal or else from `ask`."""
    return resumable(
        journal_path(config.output_dir.expanduser(), "queries"),
        texts,
        ask,
        kind=ScoredQueries,
        settings=teacher_settings(config),
        batch_size=_BATCH,
        tolerance=Tolerance("The teacher", config.max_failures),
    )[0]


def _beginnings(examples: Sequence[TrainingClaim], max_hops: int) -> list[Compression]:
    chains = [(example.claim, example.gold_chain()[: max_hops - 1]) for example in examples]
    return [Compression(claim, chain[:length]) for claim, chain in chains for length in range(1, len(chain) + 1)]


def _text(item: Compression) -> str:
    return concatenate(item.claim, item.chain)


def _ask(teacher: Teacher, items: list[Compression], count: int, max_words: int) -> Answers:
    written = teacher.compress(items, count, max_words)
    usable = [(item, texts) for item, texts in zip(items, written, strict=True) if not isinstance(texts, Failure)]
    scored = iter(teacher.score_queries([item for item, _ in usable], [texts for _, texts in usable]) if usable else [])
    answers: list[ScoredQueries | Failure] = []
    for item, texts in zip(items, written, strict=True):
        if isinstance(texts, Failure):
            answers.append(texts)
        elif isinstance(scores := next(scored), Failure):
            answers.append(scores)
        else:
            answers.append(ScoredQueries(_text(item), tuple(texts), tuple(scores), teacher.name))
    return answers
