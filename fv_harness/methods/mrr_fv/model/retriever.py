"""The retrievers: each proposes sentences for a query, and scores them against stopping."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, BartForConditionalGeneration

from fv_harness.claims import PageSentence
from fv_harness.corpus.store import Corpus
from fv_harness.methods.mrr_fv.model.codec import Codec, plain_tokenizer
from fv_harness.methods.mrr_fv.model.nan_check import checked
from fv_harness.methods.mrr_fv.model.packed_bart import (
    Encoded,
    encode,
    indices,
    mean_states,
    sequence_log_probs,
    teacher_force,
)
from fv_harness.methods.mrr_fv.model.search import TrieSearch
from fv_harness.methods.mrr_fv.model.settings import Settings
from fv_harness.methods.mrr_fv.model.trie import Trie, trie_of
from fv_harness.methods.mrr_fv.model.trie_store import corpus_trie
from fv_harness.retrieval.chain.pool import Candidate, candidate_text, clean

Pool = Corpus | Sequence[PageSentence]

# Where the learned weights of a score's terms start.
_TITLE_WEIGHT = 0.3
_OVERLAP_WEIGHT = 8.0
_COSINE_WEIGHT = 20.0
# Larger passes fall out of a CPU's caches, and pad more.
_CPU_TOKENS_A_PASS = 1024
_GPU_TOKENS_A_PASS = 16_384


class HopRetriever(nn.Module):
    """What both retrievers share: the stop, and the prior on BM25's rank.

    Attributes:
        backbone: The pretrained part. All other weights start from zero.
        log_weights: The logarithms of the factors that training has put on the score's terms.
    """

    def __init__(self, backbone: Any, settings: Settings) -> None:
        super().__init__()
        self.backbone, self.settings = backbone, settings
        self.stop = nn.Linear(backbone.config.hidden_size, settings.max_hops)
        self.log_weights = nn.Parameter(torch.zeros(3))

    def encode(self, queries: Sequence[str]) -> Any:
        """What `propose` and `log_probs` need to know of the queries."""
        raise NotImplementedError

    def propose(self, encoded: Any, pools: Sequence[Pool], widths: Sequence[int]) -> list[list[PageSentence]]:
        """For each query, the sentences of its pool that spell the best `width` strings, best first."""
        raise NotImplementedError

    def scores(self, encoded: Any, sentences: Sequence[Sequence[PageSentence]]) -> tuple[Tensor, Tensor]:
        """The scores of each query's sentences in one flat tensor, and the queries' states [queries, width]."""
        raise NotImplementedError

    def log_probs(self, encoded: Any, candidates: Sequence[Sequence[Candidate]], hops: Sequence[int]) -> list[Tensor]:
        """For each query, the log-probability of each candidate and, last, of stopping after its `hops` sentences.

        A chain stops before its first sentence only when it has no candidate.
        """
        scores, states = self.scores(encoded, [[each.sentences[0] for each in group] for group in candidates])
        ranks = indices([each.rank for group in candidates for each in group], scores)
        scores = scores - self.log_weights[0].float().exp() * ranks.log1p()
        stops = self.stop(states).float() + self.settings.stop_bias
        return [
            torch.cat([part, stop[hop, None] - (math.inf if len(part) and not hop else 0)]).log_softmax(0)
            for part, stop, hop in zip(scores.split([len(group) for group in candidates]), stops, hops, strict=True)
        ]


class GenerativeRetriever(HopRetriever):
    """BART generates a sentence's first tokens under a trie, then reads all candidates in one pass."""

    def __init__(self, config: Any, tokenizer: Tokenizer, settings: Settings) -> None:
        super().__init__(BartForConditionalGeneration(config), settings)
        self.codec = Codec(tokenizer, config.eos_token_id)
        self.relevance = nn.Linear(config.hidden_size, 1, bias=False)
        self.term_weight = nn.Linear(config.hidden_size, 1, bias=False)
        self._tries: dict[str, Trie] = {}

    def encode(self, queries: Sequence[str]) -> Encoded:
        return encode(self.backbone, [self.codec.encode(query) for query in queries])

    def tokens(self, sentence: PageSentence, text_tokens: int | None = None) -> list[int]:
        """The sentence as the decoder generates it: whole, or up to `text_tokens` tokens after its title."""
        title = clean(sentence.title)
        end = None if text_tokens is None else self.codec.heading_length(title) + text_tokens
        return self.codec.sentence(title, clean(sentence.text))[:end]

    def propose(self, encoded: Encoded, pools: Sequence[Pool], widths: Sequence[int]) -> list[list[PageSentence]]:
        tries = [self._trie(pool) for pool in pools]
        found = TrieSearch(self.backbone, encoded, tries, widths, self.codec.separator).run()
        return [
            [
                pool.sentence_at(number) if isinstance(pool, Corpus) else pool[number]
                for proposal in proposals
                for number in trie.sequences(proposal.leaf)
            ]
            for pool, trie, proposals in zip(pools, tries, found, strict=True)
        ]

    def _trie(self, pool: Pool) -> Trie:
        if not isinstance(pool, Corpus):
            packed = [self.codec.pack_sentences(clean(each.title), [clean(each.text)])[0] for each in pool]
            return trie_of(packed, self.codec.dtype)
        key = f"{pool.path.resolve()} {pool.fingerprint}"
        if key not in self._tries:
            self._tries[key] = corpus_trie(pool, self.codec)
        return self._tries[key]

    def scores(self, encoded: Encoded, sentences: Sequence[Sequence[PageSentence]]) -> tuple[Tensor, Tensor]:
        targets = [[self.tokens(each, self.settings.read_tokens or None) for each in group] for group in sentences]
        budget = _CPU_TOKENS_A_PASS if encoded.states.is_cpu else _GPU_TOKENS_A_PASS
        spans = _spans([sum(map(len, group)) for group in targets], budget)
        scores, states = zip(
            *(self._read(encoded[span], sentences[span], targets[span]) for span in spans), strict=True
        )
        return torch.cat(scores), torch.cat(states)

    def _read(
        self, encoded: Encoded, sentences: Sequence[Sequence[PageSentence]], targets: list[list[list[int]]]
    ) -> tuple[Tensor, Tensor]:
        states, rows, roots = teacher_force(self.backbone, encoded, targets)
        flat = [target for group in targets for target in group]
        _, likelihood_factor, overlap_factor = self.log_weights.float().exp()
        if self.settings.candidate_score == "likelihood":
            lengths = indices([len(target) for target in flat], states)
            scores = likelihood_factor * sequence_log_probs(self.backbone, states, rows, flat) / lengths
        else:
            titles = [self.tokens(sentence, 0) for group in sentences for sentence in group]
            scores = (
                _TITLE_WEIGHT * likelihood_factor * sequence_log_probs(self.backbone, states, rows, titles)
                + _OVERLAP_WEIGHT * overlap_factor * self._overlap(encoded, sentences)
                + mean_states(states, rows) @ self.relevance.weight[0].float()
            )
        return scores, states[indices(roots, states)]

    def _overlap(self, encoded: Encoded, sentences: Sequence[Sequence[PageSentence]]) -> Tensor:
        """The weighted share of its query's tokens that each whole sentence holds, less a half."""
        learned = functional.softplus(self.term_weight(encoded.states)[..., 0].float())
        shares = []
        for tokens, weights, group in zip(encoded.tokens, learned, sentences, strict=True):
            words = tokens[1:-1]
            # BART numbers its tokens from the commonest to the rarest.
            weights = weights[1 : len(tokens) - 1] * indices(words, weights).log1p()
            held = indices(
                [[word in present for word in words] for present in map(set, map(self.tokens, group))], weights
            )
            shares.append((held.reshape(len(group), len(words)) * weights).sum(1) / weights.sum().clamp_min(1e-6))
        return torch.cat(shares) - 0.5


class DenseRetriever(HopRetriever):
    """The ablation: a sentence-transformers encoder, mean-pooled, ranks the pool by cosine."""

    def __init__(self, config: Any, tokenizer: Tokenizer, settings: Settings) -> None:
        super().__init__(AutoModel.from_config(config), settings)
        self._tokenizer = plain_tokenizer(tokenizer)
        # RoBERTa's first two positions cannot be used.
        self._tokenizer.enable_truncation(config.max_position_embeddings - 2)
        self._tokenizer.enable_padding(pad_id=config.pad_token_id)

    def encode(self, queries: Sequence[str]) -> Tensor:
        if not queries:
            return self.stop.weight.new_zeros(0, self.stop.in_features)
        encodings = self._tokenizer.encode_batch(list(queries))
        mask = indices([each.attention_mask for each in encodings], self.stop.weight)
        states: Tensor = self.backbone(indices([each.ids for each in encodings], mask), mask).last_hidden_state
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    @torch.no_grad()
    def propose(self, encoded: Tensor, pools: Sequence[Pool], widths: Sequence[int]) -> list[list[PageSentence]]:
        proposed = []
        for query, pool, width in zip(encoded, pools, widths, strict=True):
            assert not isinstance(pool, Corpus), "the settings allow only pool=bm25"
            order = checked(self._cosines(query, pool)).argsort(descending=True, stable=True)
            ranked = [pool[n] for n in order.tolist()]
            best = list(dict.fromkeys(map(candidate_text, ranked)))[:width]
            proposed.append([sentence for sentence in ranked if candidate_text(sentence) in best])
        return proposed

    def scores(self, encoded: Tensor, sentences: Sequence[Sequence[PageSentence]]) -> tuple[Tensor, Tensor]:
        cosines = torch.cat([self._cosines(query, group) for query, group in zip(encoded, sentences, strict=True)])
        return _COSINE_WEIGHT * self.log_weights[1].float().exp() * (cosines - 0.5), encoded

    def _cosines(self, query: Tensor, sentences: Sequence[PageSentence]) -> Tensor:
        vectors = self.encode([candidate_text(sentence) for sentence in sentences])
        return functional.cosine_similarity(vectors.float(), query.float()[None])


def _spans(sizes: Sequence[int], budget: int) -> Iterator[slice]:
    """Consecutive runs whose sizes add up to no more than `budget`, unless one alone does."""
    first = total = 0
    for place, size in enumerate(sizes):
        if total and total + size > budget:
            yield slice(first, place)
            first, total = place, 0
        total += size
    yield slice(first, len(sizes))
