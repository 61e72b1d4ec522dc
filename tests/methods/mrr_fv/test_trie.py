import json
import os
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import Page
from fv_harness.errors import FvError
from fv_harness.methods.mrr_fv.model import trie_store
from fv_harness.methods.mrr_fv.model.codec import SENTENCE_TOKENS, Codec
from fv_harness.methods.mrr_fv.model.trie import Node, grow, make_shard, trie_of
from fv_harness.methods.mrr_fv.model.trie_store import corpus_trie, trie_folder
from tests.support.tiny_mrr_fv import tiny_tokenizer

END = 2
U2 = np.dtype("<u2")
CODEC = Codec(tiny_tokenizer(), END)
SEQUENCES = st.lists(st.lists(st.integers(3, 6), max_size=5).map(lambda tokens: (*tokens, END)), max_size=20)


def packed(sequences, dtype=U2):
    return [np.array(sequence, dtype).tobytes() for sequence in sequences]


def leaves(trie, node=None, prefix=()):
    node = node or trie.root
    if node.leaf:
        return {prefix: trie.sequences(node)}
    children = [Node(*record) for record in trie.children(node).tolist()]
    return {path: found for child in children for path, found in leaves(trie, child, (*prefix, child.token)).items()}


def shortest_unique_prefixes(sequences):
    expected = {}
    for number, sequence in enumerate(sequences):
        others = set(sequences) - {sequence}
        length = next(n for n in range(1, 1000) if all(other[:n] != sequence[:n] for other in others))
        expected.setdefault(sequence[:length], []).append(number)
    return expected


@given(SEQUENCES)
def test_leaves_are_the_shortest_unique_prefixes_with_all_their_sequences(sequences):
    assert leaves(trie_of(packed(sequences), U2)) == shortest_unique_prefixes(sequences)


@given(SEQUENCES, st.integers(0, 20))
def test_shards_give_the_same_trie(sequences, cut):
    first, second = make_shard(packed(sequences[:cut]), U2), make_shard(packed(sequences[cut:]), U2)
    nodes, numbers = grow([lambda: first, lambda: second], U2)
    whole = trie_of(packed(sequences), U2)
    assert (nodes.tolist(), numbers.tolist()) == (whole.nodes.tolist(), whole.numbers.tolist())


def test_a_vocabulary_may_outgrow_two_bytes():
    sequences, wide = [(70_000, 5, END), (70_000, 6, END), (70_000 - 65_536, END)], np.dtype("<u4")
    assert leaves(trie_of(packed(sequences, wide), wide)) == shortest_unique_prefixes(sequences)


def test_the_end_token_stands_only_at_the_end():
    tokens = CODEC.sentence("A </s> title " * 50, "<s> and </s> are text. " * 200)
    assert len(tokens) == SENTENCE_TOKENS
    assert tokens.index(END) == SENTENCE_TOKENS - 1
    assert CODEC.decode(CODEC.encode("a </s>  b")) == "a </s> b"


def test_the_stored_trie_numbers_sentences_as_the_corpus_does(own_corpus, monkeypatch):
    monkeypatch.setattr(trie_store, "SHARD_PAGES", 2)
    sentences = map(own_corpus.sentence_at, range(own_corpus.num_sentences))
    sequences = [tuple(CODEC.sentence(each.title, each.text)) for each in sentences]
    assert leaves(corpus_trie(own_corpus, CODEC)) == shortest_unique_prefixes(sequences)
    folder = trie_folder(own_corpus, CODEC)
    assert json.loads((folder / "trie.json").read_text())["tokens"] == sum(map(len, sequences))
    assert sum(path.stat().st_size for path in folder.glob("n*")) <= 5 * sum(map(len, sequences))


def test_an_interrupted_build_goes_on_from_its_last_shard(own_corpus, corpus, monkeypatch):
    monkeypatch.setattr(trie_store, "SHARD_PAGES", 2)
    read, page_at = [], own_corpus.page_at

    def failing_once(number):
        read.append(number)
        if read == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return page_at(number)

    monkeypatch.setattr(own_corpus, "page_at", failing_once)
    with pytest.raises(KeyboardInterrupt):
        corpus_trie(own_corpus, CODEC)
    assert not trie_folder(own_corpus, CODEC).exists()
    assert leaves(corpus_trie(own_corpus, CODEC)) == leaves(corpus_trie(corpus, CODEC))
    assert read == [0, 1, 2, 3, 2, 3, 4]


@pytest.mark.parametrize("built_before", [False, True])
def test_the_trie_of_a_read_only_corpus_goes_to_the_cache(own_corpus, data_dir, monkeypatch, built_before):
    if built_before:
        corpus_trie(own_corpus, CODEC)
    access = os.access  # Permissions do not bind root.
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK and access(path, mode))
    assert sum(map(len, leaves(corpus_trie(own_corpus, CODEC)).values())) == own_corpus.num_sentences
    assert (own_corpus.path / "tries").exists() == built_before
    assert (data_dir.parent / "cache" / "tries").exists() != built_before


def test_each_tokenizer_has_its_own_trie_and_refuses_another(own_corpus):
    other = Codec(tiny_tokenizer(300), END)
    assert leaves(corpus_trie(own_corpus, CODEC)) != leaves(corpus_trie(own_corpus, other))
    shutil.copytree(trie_folder(own_corpus, other), trie_folder(own_corpus, CODEC), dirs_exist_ok=True)
    with pytest.raises(FvError, match="made with another tokenizer"):
        corpus_trie(own_corpus, CODEC)


def test_the_trie_of_another_corpus_is_refused(own_corpus, tmp_path):
    other = build_corpus([Page("A", "A", ((0, "Text."),))], tmp_path / "other", source="other")
    corpus_trie(other, CODEC)
    shutil.copytree(other.path / "tries", own_corpus.path / "tries")
    with pytest.raises(FvError, match="made from another corpus"):
        corpus_trie(own_corpus, CODEC)


DAMAGE = {
    "gone": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-4]),
    "one bit": lambda path: path.write_bytes(path.read_bytes()[:-1] + bytes([path.read_bytes()[-1] ^ 1])),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["trie.json", "nodes.bin", "numbers.bin", "nodes.crc"])
def test_damage_is_reported_and_never_searched(own_corpus, name, damage):
    corpus_trie(own_corpus, CODEC)
    DAMAGE[damage](trie_folder(own_corpus, CODEC) / name)
    with pytest.raises(FvError, match=r"is damaged .* Remove that folder"):
        leaves(corpus_trie(own_corpus, CODEC))
