"""What a corpus folder holds, as its writer and its reader both need to know it.

    corpus.json   format version, counts and the hash of the content; written last
    pages.jsonl   a line a page: [id, title, [[line, text], ...]], and if it has sections, {line: title} after those
    rows.bin      a `ROW` a page
    ids.npy       two rows: the sorted keys of the page ids, and their page numbers
    names.npy     the same for the pages' names
    bm25/         the tantivy index

A change to any of these, to the keys or to the analyzer needs a new version. Only the user's own documents have
sections, so benchmarks keep the first. Two more files only save time. They may be missing, and have a version of
their own in their names:

    postings-v1.bin       the long pages' postings, one page after another
    posting-ends-v1.bin   for each page, how many postings there are up to its end
"""

import bisect
import hashlib
import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import tantivy

from fv_harness.claims import PageSentence, SentenceRef, encodable

FORMAT_VERSION, VERSION_WITH_SECTIONS = 1, 2
ROW = np.dtype([("end", "<u8"), ("sentences_end", "<u8"), ("id", "<u8"), ("name", "<u8")])
POSTINGS, POSTING_ENDS = "postings-v1.bin", "posting-ends-v1.bin"
WORD = re.compile(r"\w+")

_EMPTY_HASH = hashlib.blake2b(digest_size=8)
_QUALIFIER = re.compile(r" \([^()]*\)$")


@dataclass(frozen=True)
class Page:
    """A document: its id as the benchmark spells it, a readable title, and (line, text) pairs.

    Attributes:
        sections: (line, title) pairs, in order: from that line on, sentences bear that title in place of the page's.
    """

    id: str
    title: str
    lines: tuple[tuple[int, str], ...]
    sections: tuple[tuple[int, str], ...] = ()

    @property
    def sentences(self) -> list[PageSentence]:
        """The page's sentences, in order."""
        return list(map(self.sentence, range(len(self.lines))))

    def sentence(self, position: int) -> PageSentence:
        """The sentence at this index of `lines`."""
        line, text = self.lines[position]
        return PageSentence(SentenceRef(self.id, line), self.title_at(line), text)

    def title_at(self, line: int) -> str:
        """The title of the sentence with this number."""
        section = self.sections and bisect.bisect_right(self.sections, line, key=lambda each: each[0])
        return self.sections[section - 1][1] if section else self.title

    @property
    def searched_texts(self) -> list[str]:
        """For each sentence, the words that tell it from the page's others: its own, and its section's title."""
        return [f"{self.title_at(line)} {text}" if self.sections else text for line, text in self.lines]


def nfc(text: str) -> str:
    """The one Unicode form in which text is stored, searched and compared."""
    return unicodedata.normalize("NFC", text)


def page_name(title: str) -> str:
    """What other pages call this one: "fargo" for "Fargo (film)"."""
    return " ".join(WORD.findall(_QUALIFIER.sub("", nfc(title)).lower()))


def key(text: str) -> bytes:
    """A 64-bit hash by which ids and names are looked up."""
    hashed = _EMPTY_HASH.copy()  # Quicker than a new one.
    hashed.update((text if text.isascii() else nfc(text)).encode())
    return hashed.digest()


def english_analyzer() -> tantivy.TextAnalyzer:
    """Lower case, no accents, no stop words, stemmed."""
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    for step in (
        tantivy.Filter.remove_long(40),
        tantivy.Filter.lowercase(),
        tantivy.Filter.ascii_fold(),
        tantivy.Filter.stopword("english"),
        tantivy.Filter.stemmer("english"),
    ):
        builder = builder.filter(step)
    return builder.build()


def search_terms(analyzer: tantivy.TextAnalyzer, text: str) -> list[str]:
    """The terms that `english_analyzer` finds in any text."""
    return analyzer.analyze(text if text.isascii() else nfc(encodable(text)))
