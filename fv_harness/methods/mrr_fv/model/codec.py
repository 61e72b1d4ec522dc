"""Text as the retriever's and the compressor's tokens.

The retriever reads only the first `SENTENCE_TOKENS` of a title and sentence, so sentences that agree that far are
proposed together.
"""

import functools
import hashlib
from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer

# A change to how a sentence becomes tokens raises `trie_store.FORMAT_VERSION`.
SENTENCE_TOKENS = 128
_TITLE_TOKENS = 48
_SEPARATOR = "|"
_CACHED_WORDS = 5_000_000


def plain_tokenizer(tokenizer: Tokenizer) -> Tokenizer:
    """A copy that neither pads nor cuts, and reads a special token's name in a text as text."""
    copy = Tokenizer.from_str(tokenizer.to_str())
    copy.no_padding()
    copy.no_truncation()
    copy.encode_special_tokens = True
    return copy


class _Words(dict[str, bytes]):
    """Each word's token ids as raw bytes, looked up once."""

    def __init__(self, tokenizer: Tokenizer, dtype: np.dtype) -> None:
        self.tokenizer, self.dtype = tokenizer, dtype

    def __missing__(self, word: str) -> bytes:
        if len(self) >= _CACHED_WORDS:
            self.clear()
        ids = self.tokenizer.encode(f" {word}", add_special_tokens=False).ids
        self[word] = packed = np.array(ids, self.dtype).tobytes()
        return packed


class Codec:
    """Tokenizes word by word, so that a word has the same tokens wherever it stands and can be cached.

    Attributes:
        dtype: The narrowest type that holds a token id.
        separator: The last token of every heading.
    """

    def __init__(self, tokenizer: Tokenizer, end_token: int) -> None:
        self.tokenizer = plain_tokenizer(tokenizer)
        self.dtype = np.dtype("<u2" if tokenizer.get_vocab_size() <= 1 << 16 else "<u4")
        self._end = np.array(end_token, self.dtype).tobytes()
        self._words = _Words(self.tokenizer, self.dtype)
        self.separator = self.encode(_SEPARATOR)[-1]

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash that differs between any two tokenizers."""
        return hashlib.sha256(self.tokenizer.to_str().encode() + self._end).hexdigest()

    def encode(self, text: str) -> list[int]:
        """The text's tokens, with no special ones."""
        return self._ids(self._pack(text))

    def decode(self, tokens: Sequence[int]) -> str:
        """The text of `tokens`, without the special ones."""
        return str(self.tokenizer.decode(list(tokens))).strip()

    def sentence(self, title: str, text: str) -> list[int]:
        """What the retriever generates: the title, a separator, the text and the end token."""
        return self._ids(self.pack_sentences(title, [text])[0])

    def heading_length(self, title: str) -> int:
        """How many of a sentence's tokens are its title and the separator."""
        return len(self._heading(title)) // self.dtype.itemsize

    def pack_sentences(self, title: str, texts: Sequence[str]) -> list[bytes]:
        """`sentence` for each text of one page, as raw bytes of `dtype`."""
        heading, room = self._heading(title), (SENTENCE_TOKENS - 1) * self.dtype.itemsize
        return [(heading + self._pack(text))[:room] + self._end for text in texts]

    def _heading(self, title: str) -> bytes:
        return self._pack(title)[: _TITLE_TOKENS * self.dtype.itemsize] + self._words[_SEPARATOR]

    def _pack(self, text: str) -> bytes:
        return b"".join(map(self._words.__getitem__, text.split()))

    def _ids(self, packed: bytes) -> list[int]:
        return list(np.frombuffer(packed, self.dtype).tolist())
