"""The trie of a corpus on disk, in `tries/<tokenizer's hash>-v<format>/` inside the corpus folder.

Where that cannot be written, it goes to `tries/<corpus's hash>/` in the cache.

trie.json       format version, the hashes of the tokenizer and the corpus, and counts
nodes.bin       records of `trie.node_dtype`
numbers.bin     the corpus's sentence numbers as uint32, grouped by leaf
*.crc           a CRC-32 for each `_BLOCK` records of the file of that name
"""

import functools
import itertools
import json
import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from tqdm import tqdm

from fv_harness._util.files import atomic_path, cache_dir, write_text
from fv_harness.corpus.layout import Page
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError, first_line, writing
from fv_harness.methods.mrr_fv.model.codec import Codec
from fv_harness.methods.mrr_fv.model.trie import Shard, Trie, grow, make_shard, node_dtype

FORMAT_VERSION = 1
SHARD_PAGES = 50_000
_BLOCK = 1024


def trie_folder(corpus: Corpus, codec: Codec) -> Path:
    """Where this tokenizer's trie of the corpus is, or else where it can be built."""
    name = f"{codec.fingerprint[:16]}-v{FORMAT_VERSION}"
    beside, cached = corpus.path / "tries" / name, cache_dir() / "tries" / corpus.fingerprint[:16] / name
    for folder in (beside, cached):
        if os.access(folder / "trie.json", os.R_OK):
            return folder
    return beside if os.access(beside.parent if beside.parent.exists() else corpus.path, os.W_OK) else cached


def corpus_trie(corpus: Corpus, codec: Codec) -> Trie:
    """Opens the trie, building it first if it is not there. An interrupted build goes on where it stopped."""
    folder = trie_folder(corpus, codec)
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with writing(folder), FileLock(folder.with_name(f".{folder.name}.lock")):
            if not folder.exists():
                _build(corpus, codec, folder)
    try:
        return _open(corpus, codec, folder)
    except FvError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _unusable(folder, f"is damaged ({first_line(error)})") from None


def _unusable(folder: Path, cause: str) -> FvError:
    return FvError(f"The trie in {folder} {cause}. Remove that folder; it is built again on first use.")


def _open(corpus: Corpus, codec: Codec, folder: Path) -> Trie:
    manifest = json.loads((folder / "trie.json").read_text(encoding="utf-8"))
    if manifest["format"] != FORMAT_VERSION:
        raise _unusable(folder, f"has the unknown format {manifest['format']}")
    if manifest["tokenizer"] != codec.fingerprint:
        raise _unusable(folder, "was made with another tokenizer than this model's")
    if manifest["corpus"] != corpus.fingerprint:
        raise _unusable(folder, "was made from another corpus")
    return Trie(
        _CheckedArray(folder / "nodes.bin", node_dtype(codec.dtype), manifest["nodes"]),
        _CheckedArray(folder / "numbers.bin", np.dtype("<u4"), corpus.num_sentences),
    )


class _CheckedArray:
    """A memory-mapped array that checks each block when it is first read, so opening it reads nothing."""

    def __init__(self, path: Path, dtype: np.dtype, length: int) -> None:
        self._path = path
        self._array = np.asarray(np.memmap(path, dtype, "r"))
        self._checksums = np.fromfile(path.with_suffix(".crc"), "<u4")
        self._checked: set[int] = set()
        if len(self._array) != length or len(self._checksums) != -(-length // _BLOCK):
            raise _unusable(path.parent, f"is damaged ({path.name} has the wrong length)")

    def __getitem__(self, span: slice, /) -> NDArray[Any]:
        for block in range(span.start // _BLOCK, (span.stop - 1) // _BLOCK + 1):
            if block not in self._checked:
                if _checksum(self._array, block) != self._checksums[block]:
                    raise _unusable(self._path.parent, f"is damaged ({self._path.name} fails its checksum)")
                self._checked.add(block)
        return self._array[span]


def _checksum(array: NDArray[Any], block: int) -> int:
    return zlib.crc32(array[block * _BLOCK : (block + 1) * _BLOCK].tobytes())


def _build(corpus: Corpus, codec: Codec, folder: Path) -> None:
    work = folder.with_name(f".{folder.name}.{corpus.fingerprint[:16]}.partial")
    print(f"Building the trie of {corpus.num_sentences:,} sentences, once, in {folder}", file=sys.stderr)
    stems = _tokenize(corpus, codec, work / "shards")
    shards = [functools.partial(_open_shard, stem) for stem in stems]
    with tqdm(desc="Sorting", total=corpus.num_sentences, unit=" sentences", unit_scale=True, delay=1) as progress:
        nodes, numbers = grow(shards, codec.dtype, progress.update)
    for name, array in (("nodes", nodes), ("numbers", numbers.astype("<u4"))):
        # Not `tofile`, which can cut a file short on a full disk without a word.
        (work / f"{name}.bin").write_bytes(array.view(np.uint8).data)
        checksums = [_checksum(array, block) for block in range(-(-len(array) // _BLOCK))]
        (work / f"{name}.crc").write_bytes(np.array(checksums, "<u4").tobytes())
    manifest = {
        "format": FORMAT_VERSION,
        "tokenizer": codec.fingerprint,
        "corpus": corpus.fingerprint,
        "nodes": len(nodes),
        "tokens": sum(len(shard().tokens) for shard in shards),
    }
    write_text(work / "trie.json", json.dumps(manifest, indent=2))
    shutil.rmtree(work / "shards")
    work.replace(folder)


def _tokenize(corpus: Corpus, codec: Codec, folder: Path) -> list[Path]:
    """Writes the shards that are not there yet, and returns the stems of all."""
    stems = []
    with tqdm(desc="Tokenizing", total=corpus.num_pages, unit=" pages", unit_scale=True, delay=1) as progress:
        for first in range(0, corpus.num_pages, SHARD_PAGES):
            numbers = range(first, min(first + SHARD_PAGES, corpus.num_pages))
            stems.append(folder / f"{numbers.start}-{numbers.stop}")
            if not all(path.exists() for path in _shard_files(stems[-1])):
                sequences: list[bytes] = []
                for page in map(corpus.page_at, numbers):
                    sequences += _pack(page, codec)
                for path, array in zip(_shard_files(stems[-1]), make_shard(sequences, codec.dtype), strict=True):
                    with atomic_path(path) as temporary, temporary.open("wb") as file:
                        np.save(file, array)
            progress.update(len(numbers))
    return stems


def _pack(page: Page, codec: Codec) -> Iterator[bytes]:
    for title, lines in itertools.groupby(page.lines, lambda line: page.title_at(line[0])):
        yield from codec.pack_sentences(title, [text for _, text in lines])


def _shard_files(stem: Path) -> list[Path]:
    return [stem.with_suffix(f".{field}.npy") for field in Shard._fields]


def _open_shard(stem: Path) -> Shard:
    return Shard(*(np.load(path, mmap_mode="r") for path in _shard_files(stem)))
