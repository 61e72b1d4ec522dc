"""A TREC run file as a retriever: another tool's ranking of pages for each claim.

Lines may come in any order. Ranks order the pages, and where they are equal the higher score comes first. Qrels are
gold, and are refused, as is a file with none of the task's claims or none of the corpus's pages. Lesser faults are
counted: a claim that the file lacks is scored with no evidence, a page that the corpus lacks is skipped, and a score
that rises with the rank is ignored.
"""

import itertools
import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from fv_harness._util.files import sha256, text_lines
from fv_harness.claims import Claim, PageSentence
from fv_harness.corpus.layout import Page, nfc
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.retrieval.search import rank_sentences
from fv_harness.retrieval.spelling import find_page

logger = logging.getLogger(__name__)

# Of each claim's ranking, so many pages are kept, and so many are looked up in the corpus before the run starts.
_KEPT = 100
_CHECKED = 25

# A page id may hold spaces. Between tabs, so may the claim id and the tag.
_NUMBERS = r'\s++"?(?P<rank>\d+)(?:\.0+)?"?\s++"?(?P<score>[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|inf))"?'
_TABS = re.compile(rf"(?P<claim>[^\t]+)\t[^\t]+\t(?P<page>[^\t]*\S){_NUMBERS}\t[^\t]+")
_SPACES = re.compile(rf"(?P<claim>\S+)\s++\S+\s++(?P<page>.*?\S){_NUMBERS}\s++\S+")


class _Entry(NamedTuple):
    rank: int
    score: float
    page: str


class RunFile:
    """The rankings of these claims; the file may hold others too.

    Attributes:
        provenance: The file's hash, and the count of each fault that it has.
    """

    def __init__(self, path: Path, corpus: Corpus, claims: Sequence[Claim]) -> None:
        if not claims:
            raise FvError(f"{path} ranks pages by claim id, so it serves tasks and cannot search for a text. Use bm25.")
        self._corpus = corpus
        ids = dict.fromkeys(nfc(str(claim.id)) for claim in claims)
        self._rankings = _read(path, ids)
        self.provenance: dict[str, Any] = {"retriever_sha256": sha256(path)}

        def report(key: str, faulty: list[str], total: int, message: str) -> None:
            if faulty:
                self.provenance[key] = len(faulty)
                logger.warning(
                    "%s: %s of %s %s, such as %r.", path, f"{len(faulty):,}", f"{total:,}", message, faulty[0]
                )

        pages = dict.fromkeys(entry.page for ranking in self._rankings.values() for entry in ranking[:_CHECKED])
        unknown = [page for page in tqdm(pages, "Finding pages", delay=2) if not self._page(page)]
        if len(unknown) == len(pages):
            raise FvError(
                f"{path}: none of its {len(pages):,} best-ranked page ids, such as {unknown[0]!r}, is in the corpus, "
                f"whose ids are like {corpus.page_at(0).id!r}. Rank the corpus's own pages, by their ids."
            )
        missing = [each for each in ids if each not in self._rankings]
        at_odds = [
            each
            for each, ranking in self._rankings.items()
            if any(first.score < second.score for first, second in itertools.pairwise(ranking))
        ]
        report("retriever_missing_claims", missing, len(ids), "claims have no ranking and get no evidence")
        report(
            "retriever_unknown_pages", unknown, len(pages), "best-ranked pages are not in the corpus and are skipped"
        )
        report(
            "retriever_rising_scores", at_odds, len(ids), "claims have scores at odds with their ranks, which decide"
        )

    def find(self, claim: Claim, limit: int) -> list[PageSentence]:
        """The sentences of the claim's pages, best first."""
        found = (self._page(entry.page) for entry in self._rankings.get(nfc(str(claim.id)), ()))
        return interleave(filter(None, found), claim.text, limit)

    def _page(self, written: str) -> Page | None:
        """Quotation marks may be part of an id, or a CSV writer's."""
        page = find_page(self._corpus, written)
        return page if page or written == _unquote(written) else find_page(self._corpus, _unquote(written))


def interleave(pages: Iterable[Page], claim: str, limit: int) -> list[PageSentence]:
    """Sentences by their page's rank times their own BM25 rank within it; the better page wins a tie."""
    ranked: dict[str, list[PageSentence]] = {}
    for page in pages:
        if len(ranked) == limit:
            break
        ranked[page.id] = rank_sentences(page.sentences, claim)
    costs = [
        (page_rank * rank, sentence)
        for page_rank, sentences in enumerate(ranked.values(), 1)
        for rank, sentence in enumerate(sentences, 1)
    ]
    return [sentence for _, sentence in sorted(costs, key=lambda pair: pair[0])[:limit]]


def _unquote(field: str) -> str:
    return field[1:-1].replace('""', '"') if field.startswith('"') and field.endswith('"') else field


def _read(path: Path, ids: Collection[str]) -> dict[str, list[_Entry]]:
    """The best entries of each of these claims, by rank and then by score."""
    rankings: dict[str, list[_Entry]] = defaultdict(list)
    others: dict[str, None] = {}
    for claim, entry in _entries(path):
        if claim not in ids:
            others[claim] = None
            continue
        rankings[claim].append(entry)
        if len(rankings[claim]) == 2 * _KEPT:
            rankings[claim] = _best(rankings[claim])
    if not rankings and not others:
        raise FvError(f"{path} is empty. Give a TREC run file.")
    if not rankings:
        raise FvError(
            f"{path}: none of its {len(others):,} claim ids, such as {next(iter(others))!r}, is among the task's "
            f"{len(ids):,}, such as {next(iter(ids))!r}. Check that it ranks this benchmark and split."
        )
    return {claim: _best(entries) for claim, entries in rankings.items()}


def _best(entries: list[_Entry]) -> list[_Entry]:
    return sorted(entries, key=lambda entry: (entry.rank, -entry.score))[:_KEPT]


def _entries(path: Path) -> Iterator[tuple[str, _Entry]]:
    lines = tqdm(map(str.strip, text_lines(path)), f"Reading {path.name}", unit=" lines", unit_scale=True, delay=2)
    for number, line in enumerate(lines, 1):
        if match := _TABS.fullmatch(line) or _SPACES.fullmatch(line):
            entry = _Entry(int(match["rank"]), float(match["score"]), match["page"].strip())
            yield nfc(_unquote(match["claim"].strip())), entry
        elif line and not {"rank", "score"} <= set(map(_unquote, line.lower().split())):  # Such a line is a header.
            raise FvError(
                f"{path}, line {number}: {line[:60]!r} is not `CLAIM Q0 PAGE RANK SCORE TAG`, parted by spaces or "
                "tabs, with plain numbers. Give a TREC run file; qrels, of three or four columns, are gold."
            )
