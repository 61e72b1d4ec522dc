"""The filters that turn articles into training records.

An article's evidence is what stands before its ruling heading, and its thinking the section under it. Both lose
boilerplate and any sentence that gives a rating. An article still argues towards its verdict, so these prompts are
easier than ones with retrieved evidence.
"""

import functools
import hashlib
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from pydantic.dataclasses import dataclass

from fv_harness._util.files import sha256
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.downloads import fetch
from fv_harness.benchmarks.ratings import states_rating
from fv_harness.claims import Verdict, letters_and_digits
from fv_harness.methods.tfv_rl.config import FilterConfig
from fv_harness.methods.tfv_rl.data.articles import FLIPS, Article, DatasetName
from fv_harness.methods.tfv_rl.data.open_sets import has_gold_evidence
from fv_harness.training.evaluation_claims import EvaluationClaims, evaluation_claims

Split = Literal["train", "held_out"]

_DISTINCTIVE_LETTERS = 20
_EARLIER_CHECK = re.compile(r"rated|ruled|previous|earlier|similar", re.IGNORECASE)
_BOILERPLATE = re.compile(
    r"^\W*(?:https?://\S+$|to comment|comment on this|click here|share the facts|editor.?s note|(?:and )?follow us"
    r"|if you have a claim|read more about|(?:update|correction)\b[^:]{0,40}:)|was flagged as part of",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class FactCheck:
    """A claim with evidence that gives no rating, and the fact-checker's thinking."""

    id: str
    claim: str
    label: Verdict
    evidence: tuple[str, ...]
    thinking: tuple[str, ...]
    rating: str
    speaker: str | None = None
    date: str | None = None
    split: Split = "train"
    dataset: DatasetName = ""


def evaluation_statements(splits: Sequence[str]) -> EvaluationClaims:
    """What every trainer leaves out, after these splits of `politifact_fv`, which are downloaded if need be."""
    files = BENCHMARKS["politifact"].splits
    named = {f"politifact_fv_{split}": _statements(split, sha256(fetch(files[split]))) for split in splits}
    fetched = [f"politifact_{split}" for split in splits]
    return named | {name: claims for name, claims in evaluation_claims().items() if name not in fetched}


@functools.cache
def _statements(split: str, _content: str) -> Collection[str]:
    return frozenset(letters_and_digits(claim.text) for claim in BENCHMARKS["politifact"].load_split(split).claims)


def filter_articles(
    articles: Sequence[Article], config: FilterConfig, excluded: EvaluationClaims, seed: int
) -> tuple[list[FactCheck], dict[str, int], dict[str, int]]:
    """The records in a seeded order, the articles that each filter dropped, and the sentences that the records lost.

    An article counts for the first filter that it fails, so records and counts add up to the articles.
    """
    verdicts = config.labels.verdicts()
    dropped: dict[str, int] = {}
    kept = list(articles)

    def drop(reason: str, fails: Callable[[Article], object]) -> None:
        passed = [article for article in kept if not fails(article)]
        dropped[reason], kept[:] = len(kept) - len(passed), passed

    drop("repeated_article", _repeats(lambda article: article.url))
    for name, statements in excluded.items():
        drop(f"in_{name}", lambda article, known=statements: letters_and_digits(article.claim) in known)  # type: ignore[misc]
    drop("flip_rating", lambda article: article.rating in FLIPS)
    drop("rating_not_used", lambda article: article.rating not in verdicts)
    drop("short_claim", lambda article: _is_article(article) and len(article.claim.split()) < config.min_claim_words)
    drop("no_ruling_section", lambda article: _is_article(article) and not article.ruling)
    sifted = [(article, []) if has_gold_evidence(article.dataset) else _sift(article) for article in kept]
    # Of articles that end up alike, the first is the one that stays.
    kept[:], lost = [article for article, _ in sifted], dict(reversed(sifted))
    drop("no_thinking", lambda article: not article.ruling)
    drop("too_little_evidence", lambda article: _is_article(article) and len(article.evidence) < config.min_evidence)
    limit = config.max_thinking_words
    drop("long_thinking", lambda article: limit and len(" ".join(article.ruling).split()) > limit)
    drop("repeated_claim", _repeats(lambda article: letters_and_digits(article.claim)))

    kept.sort(key=lambda article: _digest(f"{seed} {letters_and_digits(article.claim)}"))
    if config.balance:
        balanced = _balanced(kept, verdicts)
        dropped["over_balance"], kept[:] = len(kept) - len(balanced), balanced
    wanted = kept[: config.held_out + config.max_records] if config.max_records else kept
    dropped["over_max_records"] = len(kept) - len(wanted)
    records = [
        FactCheck(
            _digest(letters_and_digits(article.claim)),
            article.claim,
            verdicts[article.rating],
            article.evidence,
            article.ruling,
            article.rating,
            article.speaker,
            article.date,
            "held_out" if position < config.held_out else "train",
            article.dataset,
        )
        for position, article in enumerate(wanted)
    ]
    return records, dropped, dict(Counter(reason for article in wanted for reason in lost[article]))


def _is_article(article: Article) -> bool:
    """The paper's filters are for articles. A benchmark's claims are kept as its task asks them."""
    return article.dataset not in BENCHMARKS


def _balanced(articles: Sequence[Article], verdicts: Mapping[str, Verdict]) -> list[Article]:
    """Each source's verdicts in turn until one runs out, with the sources spread evenly: any start is balanced too."""
    sources: dict[str, dict[Verdict, list[Article]]] = {}
    for article in articles:
        sources.setdefault(article.dataset, {}).setdefault(verdicts[article.rating], []).append(article)
    rounds = [list(zip(*by_verdict.values(), strict=False)) for by_verdict in sources.values()]
    placed = [(number / len(source), group) for source in rounds for number, group in enumerate(source)]
    return [article for _, group in sorted(placed, key=lambda entry: entry[0]) for article in group]


def _repeats(key: Callable[[Article], str | None]) -> Callable[[Article], bool]:
    seen: set[tuple[str | None, str]] = set()

    def repeated(article: Article) -> bool:
        # One page can check several claims.
        identity = key(article), letters_and_digits(article.claim)
        known = identity in seen
        seen.add(identity)
        return known and identity[0] is not None

    return repeated


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _sift(article: Article) -> tuple[Article, list[str]]:
    """The article with only its evidence and thinking, and why each other sentence went."""
    parts, lost = [], []
    for name, texts, faults in (
        ("evidence", article.evidence, _evidence_faults(article)),
        ("thinking", article.ruling, _thinking_faults(article)),
    ):
        parts.append(tuple(text for text, fault in zip(texts, faults, strict=True) if not fault))
        lost += [f"{name}_{fault}" for fault in faults if fault]
    return replace(article, evidence=parts[0], ruling=parts[1]), lost


def _fault(sentence: str) -> str | None:
    if states_rating(sentence):
        return "states_rating"
    return "boilerplate" if not letters_and_digits(sentence) or _BOILERPLATE.search(sentence) else None


def _evidence_faults(article: Article) -> list[str | None]:
    """A ruling often repeats sentences of the article, which would hand the model its answer to copy."""
    ruling = set() if article.explicit else set(map(letters_and_digits, article.ruling))
    distinctive = [sentence for sentence in ruling if len(sentence) >= _DISTINCTIVE_LETTERS]

    def repeats(letters: str) -> bool:
        return letters in ruling or any(sentence in letters for sentence in distinctive)

    return [_fault(text) or ("in_ruling" if repeats(letters_and_digits(text)) else None) for text in article.evidence]


def _thinking_faults(article: Article) -> list[str | None]:
    """A ruling section ends at its rating. Notes, legends and links follow that."""
    faults = list(map(_fault, article.ruling))
    if not article.explicit:
        for index, text in enumerate(article.ruling):
            if index > 0 and faults[index] == "states_rating" and not _EARLIER_CHECK.search(text):
                return [*faults[: index + 1], *["after_rating"] * (len(faults) - index - 1)]
    return faults
