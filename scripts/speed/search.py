"""Times our trie search against `generate` over a dict trie: one run, the same weights and batches, no BM25.

python scripts/speed/search.py MODEL

Every contestant goes from claim text to ranked sentences, for the first hop. Recall at 5 is
FEVER's: the share of claims with a whole gold set among the first five.
"""

import argparse
import functools
import json
import random
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from transformers import GenerationConfig

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import Claim, PageSentence, Prediction
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError, exit_status
from fv_harness.methods.mrr_fv.assembly import load_model
from fv_harness.methods.mrr_fv.model.codec import SENTENCE_TOKENS
from fv_harness.methods.mrr_fv.model.packed_bart import prompt
from fv_harness.methods.mrr_fv.model.pools import EvidenceSource
from fv_harness.methods.mrr_fv.model.retriever import GenerativeRetriever
from fv_harness.models.devices import best_device
from fv_harness.retrieval.chain.pool import clean
from fv_harness.scoring.metrics import FEVER_METRICS, score

Search = Callable[[Sequence[str]], list[list[PageSentence]]]

_BEAMS = 5
# The dicts take about 8 kB a sentence.
_MOST_SENTENCES = 1_000_000


class DictTrieSearch:
    """Constrained generation as it is usually written: `prefix_allowed_tokens_fn` over nested dicts."""

    def __init__(self, retriever: GenerativeRetriever, corpus: Corpus) -> None:
        self._bart, self._codec, self._opening = retriever.backbone, retriever.codec, prompt(retriever.backbone)
        self._trie: dict[int, Any] = {}
        self._sentences: dict[tuple[int, ...], list[PageSentence]] = {}
        for sentence in (sentence for page in corpus.pages() for sentence in page.sentences):
            tokens, node = retriever.tokens(sentence), self._trie
            self._sentences.setdefault(tuple(tokens), []).append(sentence)
            for token in tokens:
                node = node.setdefault(token, {})
        config = self._bart.config
        # BART's own generation config bans repeated trigrams and stops early, and either would lose sentences.
        self._bart.generation_config = GenerationConfig(
            num_beams=_BEAMS,
            num_return_sequences=_BEAMS,
            max_new_tokens=SENTENCE_TOKENS,
            **{key: getattr(config, key) for key in ("decoder_start_token_id", "eos_token_id", "pad_token_id")},
        )

    def _allowed(self, _batch: int, prefix: torch.Tensor) -> list[int]:
        node = self._trie
        for token in prefix[len(self._opening) :].tolist():
            node = node.get(token, {})
        return list(node) or [self._bart.config.eos_token_id]

    def __call__(self, claims: Sequence[str]) -> list[list[PageSentence]]:
        config, device = self._bart.config, self._bart.device
        sources = [[config.bos_token_id, *self._codec.encode(claim), config.eos_token_id] for claim in claims]
        padded = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, sources)), True, config.pad_token_id).to(device)
        outputs = self._bart.generate(
            padded,
            attention_mask=padded != config.pad_token_id,
            decoder_input_ids=torch.tensor([self._opening] * len(claims), device=device),
            prefix_allowed_tokens_fn=self._allowed,
        )
        found: list[list[PageSentence]] = [[] for _ in claims]
        for number, tokens in enumerate(outputs[:, len(self._opening) :].tolist()):
            end = [*tokens, config.eos_token_id].index(config.eos_token_id)
            found[number // _BEAMS] += self._sentences.get(tuple(tokens[: end + 1]), [])
        return found


def ours(
    retriever: GenerativeRetriever, corpus: Corpus, beams: int, scoring: bool, claims: Sequence[str]
) -> list[list[PageSentence]]:
    """Proposes with `beams` beams, and with `scoring` ranks the proposals by reading them whole."""
    encoded = retriever.encode(claims)
    proposed = retriever.propose(encoded, [corpus] * len(claims), [beams] * len(claims))
    if not scoring:
        return proposed
    candidates = [
        EvidenceSource(c, each, retriever.settings).candidates(each) for c, each in zip(claims, proposed, strict=True)
    ]
    return [
        [sentence for n in scores[:-1].argsort(descending=True).tolist() for sentence in group[n].sentences]
        for group, scores in zip(
            candidates, retriever.log_probs(encoded, candidates, [0] * len(candidates)), strict=True
        )
    ]


@torch.no_grad()
def race(searches: dict[str, Search], claims: Sequence[Claim], batch_size: int) -> dict[str, dict[str, float]]:
    """The contestants take turns on each batch, so that a slow spell of the machine hits them alike."""
    seconds = dict.fromkeys(searches, 0.0)
    predictions: dict[str, list[Prediction]] = {name: [] for name in searches}
    for search in searches.values():
        search(["A claim to warm up on."])
    for first in range(0, len(claims), batch_size):
        batch = claims[first : first + batch_size]
        for name, search in searches.items():
            start = time.perf_counter()
            found = search([clean(claim.text) for claim in batch])
            seconds[name] += time.perf_counter() - start
            predictions[name] += [Prediction(None, tuple(each.ref for each in sentences)) for sentences in found]
        print(f"{first + len(batch)} of {len(claims)} claims", file=sys.stderr)
    rival = next(iter(seconds.values()))
    return {
        name: {
            "claims_a_second": len(claims) / took,
            "ratio": rival / took,
            "sentences_a_claim": sum(len(each.evidence) for each in predictions[name]) / len(claims),
            "recall_at_5": score(FEVER_METRICS, claims, predictions[name])["evidence_recall"],
        }
        for name, took in seconds.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--split", help="a FEVER split (default: the one that the tasks use)")
    parser.add_argument("--claims", type=int, default=192, help="a seeded sample of the claims that have evidence")
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--scoring-beams", type=int, nargs="+", default=[5, 8, 12])
    args = parser.parse_args()
    fever = BENCHMARKS["fever"]
    claims, corpus = [claim for claim in fever.load_split(args.split).claims if claim.evidence], fever.corpus()
    if corpus.num_sentences > _MOST_SENTENCES:
        raise FvError(f"A dict trie of over {_MOST_SENTENCES:,} sentences is too large. Put a subset in FV_DATA_DIR.")
    random.Random(0).shuffle(claims)
    # With BM25 candidates on, BM25's rank among the proposals would enter their scores.
    model = load_model(args.model, bm25_candidates=0)
    retriever = model.to(best_device()).retriever
    if not isinstance(retriever, GenerativeRetriever):
        raise FvError(f"{args.model} has the dense retriever. Give a model with the generative one.")
    searches: dict[str, Search] = {
        "generate, 5 beams": DictTrieSearch(retriever, corpus),
        "propose, 5 beams": functools.partial(ours, retriever, corpus, _BEAMS, False),
    }
    for beams in args.scoring_beams:
        searches[f"propose and score, {beams} beams"] = functools.partial(ours, retriever, corpus, beams, True)
    for name, figures in race(searches, claims[: args.claims], args.batch_size).items():
        print(json.dumps({"search": name} | figures))


if __name__ == "__main__":
    sys.exit(exit_status("search.py", main))
