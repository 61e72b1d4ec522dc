"""The packed decoder and the search, against `transformers`' own BART scoring one sequence at a time."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fv_harness.methods.mrr_fv.model.packed_bart import encode, mean_states, sequence_log_probs, teacher_force
from fv_harness.methods.mrr_fv.model.search import TrieSearch
from fv_harness.methods.mrr_fv.model.trie import trie_of
from tests.methods.mrr_fv.references import plain_decode, plain_proposal
from tests.methods.mrr_fv.test_trie import END, SEQUENCES, U2, packed, shortest_unique_prefixes
from tests.support.tiny_mrr_fv import tiny_bart

QUERIES = st.lists(st.integers(3, 19), max_size=6)
SEPARATOR = 4


@pytest.fixture(scope="module")
def bart():
    torch.manual_seed(0)
    model = tiny_bart(20).requires_grad_(False)
    model.final_logits_bias.normal_()
    return model


def search(bart, problems):
    """For each (query, sequences, width), the (sequence numbers, log-probability) of what is found."""
    queries, pools, widths = zip(*problems, strict=True)
    tries = [trie_of(packed(pool), U2) for pool in pools]
    found = TrieSearch(bart, encode(bart, queries), tries, widths, SEPARATOR).run()
    return [
        [(trie.sequences(each.leaf), each.log_prob) for each in group] for trie, group in zip(tries, found, strict=True)
    ]


@settings(max_examples=20)
@given(st.lists(st.tuples(QUERIES, SEQUENCES), min_size=1, max_size=3))
def test_teacher_forcing_a_tree_gives_equations_3_and_4(bart, problems):
    queries, targets = zip(*problems, strict=True)
    states, rows, _ = teacher_force(bart, encode(bart, queries), targets)
    flat = [target for group in targets for target in group]
    expected = [plain_decode(bart, query, target) for query, group in problems for target in group]
    assert sequence_log_probs(bart, states, rows, flat).tolist() == pytest.approx([p for p, _ in expected], abs=1e-3)
    for ours, (_, theirs) in zip(mean_states(states, rows), expected, strict=True):
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


@settings(max_examples=30)
@given(QUERIES, SEQUENCES)
def test_a_beam_as_wide_as_the_pool_ranks_as_exhaustive_scoring_does(bart, query, pool):
    prefixes = shortest_unique_prefixes(pool)
    scored = [(numbers, plain_proposal(bart, query, path, pool, SEPARATOR)) for path, numbers in prefixes.items()]
    expected = sorted(scored, key=lambda each: -each[1])
    [found] = search(bart, [(query, pool, max(1, len(pool)))])
    assert [numbers for numbers, _ in found] == [numbers for numbers, _ in expected]
    assert [score for _, score in found] == pytest.approx([score for _, score in expected], abs=1e-3)


@settings(max_examples=30)
@given(st.lists(st.tuples(QUERIES, SEQUENCES, st.integers(1, 4)), min_size=1, max_size=4))
def test_a_narrow_beam_gives_different_pool_entries_whatever_its_batch(bart, problems):
    for (query, pool, width), found in zip(problems, search(bart, problems), strict=True):
        entries = [pool[numbers[0]] for numbers, _ in found]
        assert len(set(entries)) == len(entries) == min(width, len(set(pool)))
        assert [numbers for numbers, _ in found] == [[n for n, s in enumerate(pool) if s == entry] for entry in entries]
        [alone] = search(bart, [(query, pool, width)])
        assert [numbers for numbers, _ in alone] == [numbers for numbers, _ in found]


@pytest.mark.parametrize(
    "pool",
    [
        pytest.param([(5, 6), (7,)], id="two entries, five beams"),
        pytest.param([(11, 12, 13), (18, 12, 19)], id="never 11 12 19"),
        pytest.param([(4, 4, 4, 4), (4, 4, 4, 4, 4), (4, 4, 4, 5)], id="repeated trigrams, and a prefix of another"),
        pytest.param([(*[4] * 120, 5), (*[4] * 120, 6)], id="long"),
        pytest.param([(5,)], id="one"),
        pytest.param([], id="empty"),
    ],
)
def test_five_beams_find_each_entry_of_a_small_pool_and_nothing_else(bart, pool, monkeypatch):
    monkeypatch.setattr(bart.generation_config, "no_repeat_ngram_size", 3)
    [found] = search(bart, [([11, 12, 19], [(*entry, END) for entry in pool], 5)])
    assert sorted(numbers for numbers, _ in found) == [[number] for number in range(len(pool))]
    assert np.isfinite([score for _, score in found]).all()


def test_a_pages_sentences_share_its_probability_however_late_they_part(bart):
    page = [(5, 6, SEPARATOR, *[7] * 20, last, END) for last in (8, 9)] + [(5, 6, SEPARATOR, 10, END)]
    [found] = search(bart, [([3], [*page, (11, SEPARATOR, 12, END)], 4)])
    shares = [score for numbers, score in found if numbers != [3]]
    assert np.logaddexp.reduce(shares) == pytest.approx(plain_decode(bart, [3], [5])[0], abs=1e-4)


def test_a_forced_run_takes_one_step_and_a_unique_tail_none(bart):
    trie = trie_of(packed([(3, *[4] * 30, last, *[7] * 30, END) for last in (5, 6)] + [(8, 9, END)]), U2)
    beams = TrieSearch(bart, encode(bart, [[3]]), [trie], [3], SEPARATOR)
    beams.step()
    beams.step()
    assert beams.done
    assert len(beams.found[0]) == 3
