"""Which sentences of a long page hold which terms, so that a search reads only those that matter."""

import zlib
from collections.abc import Iterable, Mapping

import numpy as np
import tantivy
from numpy.typing import NDArray

from fv_harness.corpus.layout import search_terms

# A page with more sentences than this has postings, and is searched by the passage. Rankings depend on it.
LONG_PAGE = 20


def make_postings(analyzer: tantivy.TextAnalyzer, sentences: Iterable[str]) -> NDArray[np.uint64]:
    """A sorted number for each term of each sentence: the term's CRC-32, then 32 bits of the sentence's position."""
    hashes = [list(map(zlib.crc32, map(str.encode, set(search_terms(analyzer, text))))) for text in sentences]
    positions = np.repeat(np.arange(len(hashes), dtype="<u8"), list(map(len, hashes)))
    return np.sort(np.array([each for row in hashes for each in row], "<u8") << 32 | positions)


def weigh_sentences(postings: NDArray[np.uint64], sentences: int, weights: Mapping[str, float]) -> NDArray[np.float64]:
    """For each sentence, the summed weights of the terms that it holds."""
    lowest = np.array([zlib.crc32(term.encode()) << 32 for term in weights], np.uint64)
    starts, ends = postings.searchsorted(lowest).tolist(), postings.searchsorted(lowest | 0xFFFFFFFF).tolist()
    held = [postings[start:end] for start, end in zip(starts, ends, strict=True)]
    positions = (np.concatenate(held) & 0xFFFFFFFF).astype(np.intp)
    return np.bincount(positions, np.repeat(list(weights.values()), list(map(len, held))), sentences).astype(float)
