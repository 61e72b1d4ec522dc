"""Generates a corpus with the size, format and word statistics of FEVER's Wikipedia dump."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from fv_harness._util.files import atomic_path

FEVER_PAGES = 5_416_537
SENTENCES_A_PAGE = 4.65
WORDS_A_SENTENCE = 21
_VOCABULARY = 3_000_000
_SHARD_PAGES = 50_000
_COMMONEST = ["the", ",", "of", "in", "and", "a", "is", "was", "to", "by", "as", "for", "on", "it", "with", "at"]
_SYLLABLES = [consonant + vowel for consonant in "bcdfghklmnprstvw" for vowel in "aeiou"]
_ENDINGS = ["", "s", "n", "ed", "r", "ing", "t"]


def _word(rank: int) -> str:
    word, rest = _ENDINGS[rank % len(_ENDINGS)], rank + len(_SYLLABLES)
    while rest:
        rest, syllable = divmod(rest, len(_SYLLABLES))
        word = _SYLLABLES[syllable] + word
    return word


def generate_pages(count: int) -> Iterator[tuple[str, list[str]]]:
    """Titles and sentences. Words follow Zipf's law; a page's first sentence opens with its title."""
    rng = np.random.default_rng(0)
    words = np.array(_COMMONEST + [_word(rank) for rank in range(_VOCABULARY)], dtype=object)
    cumulative = np.cumsum(1 / (np.arange(len(words)) + 2.7) ** 1.1)
    # Drawing from a table of quantiles is far quicker than searching the distribution for each word.
    table = np.searchsorted(cumulative, np.linspace(0, cumulative[-1], 50_000_000, endpoint=False)).astype(np.int32)
    for first in range(0, count, _SHARD_PAGES):
        sizes = rng.geometric(1 / SENTENCES_A_PAGE, min(_SHARD_PAGES, count - first))
        ends = np.cumsum(5 + rng.poisson(WORDS_A_SENTENCE - 5, sizes.sum())).tolist()
        drawn = words[table[rng.integers(len(table), size=ends[-1])]].tolist()
        sentences = (" ".join(drawn[start:end]) + " ." for start, end in zip([0, *ends], ends, strict=False))
        for number, size in enumerate(sizes.tolist(), first):
            title = f"{words[100 + number % 30_011]} {words[100 + number * 7919 % 1_000_003]}".title()
            texts = [next(sentences) for _ in range(size)]
            yield title, [f"{title} {texts[0]}", *texts[1:]]


def write_fever_archive(path: Path, pages: int) -> None:
    """Writes `wiki-pages.zip`, with the `text` field and link columns that the real one has."""
    generated = iter(tqdm(generate_pages(pages), desc="Generating", total=pages, unit=" pages", mininterval=5))
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out:
        for shard in range(-(-pages // _SHARD_PAGES)):
            records = []
            for _, (title, texts) in zip(range(_SHARD_PAGES), generated, strict=False):
                rows = [f"{line}\t{text}\t{text[-14:]}\t{text[-14:]}" for line, text in enumerate(texts)]
                lines = "\n".join([*rows, f"{len(rows)}\t"])
                records.append(json.dumps({"id": title.replace(" ", "_"), "text": " ".join(texts), "lines": lines}))
            out.writestr(f"wiki-pages/wiki-{shard + 1:03}.jsonl", "\n".join(records))
