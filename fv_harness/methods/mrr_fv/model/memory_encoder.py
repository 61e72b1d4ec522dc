"""Intra-sentence reasoning: a classifier reads a claim and its evidence in segments, with recurrent memory."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification

from fv_harness.errors import FvError, RefusedClaimError
from fv_harness.methods.mrr_fv.model.codec import plain_tokenizer
from fv_harness.methods.mrr_fv.model.packed_bart import indices
from fv_harness.methods.mrr_fv.model.settings import Settings
from fv_harness.models.lean import LeanClassifier
from fv_harness.models.nli_labels import verdict_columns

_PAIRS_A_PASS = 16


class Segment(NamedTuple):
    """A stretch of evidence and the whole claim, laid out as the classifier's own pair, without memory."""

    tokens: list[int]
    types: list[int]


class Reading(NamedTuple):
    """What the classifier makes of segments, or of whole pairs.

    Attributes:
        embedding: [n, width]
        logits: [n, 3], in the order of `THREE_VERDICTS`.
        memory: [n, memory tokens, width], the write memory.
    """

    embedding: Tensor
    logits: Tensor
    memory: Tensor


class MemoryEncoder(nn.Module):
    """The recurrent memory transformer of eq. 5 and 6.

    Each segment is a pair that the classifier knows how to read, and the read memory goes after
    its first token, which the classifier's head pools. Without `intra_sentence` there is no
    memory, and the evidence is cut to one segment.

    Attributes:
        lean: Runs in place of the backbone. Only the stand-in that `fast_path` makes has one.
    """

    lean: LeanClassifier | None = None

    def __init__(self, config: Any, tokenizer: Tokenizer, settings: Settings) -> None:
        super().__init__()
        self.backbone = AutoModelForSequenceClassification.from_config(config)
        self._tokenizer, self._settings = plain_tokenizer(tokenizer), settings
        self._template = self._tokenizer.encode("a", "b")
        self._columns = verdict_columns(config)
        self._slots = settings.memory_tokens if settings.intra_sentence else 0
        if settings.intra_sentence:
            self.memory = nn.Parameter(torch.zeros(self._slots, config.hidden_size))
        longest = settings.claim_tokens + settings.segment_tokens + 2 * self._slots + len(self._template.ids)
        if longest > config.max_position_embeddings:
            raise FvError(
                f"claim_tokens, segment_tokens and memory_tokens need {longest} positions, "
                f"and the reasoner has {config.max_position_embeddings}. Lower them."
            )

    def start_memory(self) -> None:
        """Sets the memory to the padding token's embedding, which disturbs a pretrained classifier least."""
        with torch.no_grad():
            self.memory.copy_(self.backbone.get_input_embeddings().weight[self.backbone.config.pad_token_id])

    def freeze_layers(self, count: int) -> None:
        """Freezes the lowest layers and all that feeds them, so that no gradient has to pass through them."""
        if not count:
            return
        base, depth = self.backbone.base_model, self.backbone.config.num_hidden_layers
        stacks = [each for each in base.modules() if isinstance(each, nn.ModuleList) and len(each) == depth]
        if len(stacks) != 1 or count > depth:
            raise FvError(f"frozen_layers is {count}, and the reasoner has no single stack of so many. Lower it.")
        base.requires_grad_(False)
        stacks[0][count:].requires_grad_(True)
        if self._slots:
            self.memory.requires_grad_(False)

    def check_claim(self, claim: str) -> None:
        """Refuses a claim that would have to be cut."""
        if (length := len(self._tokenize(claim))) > self._settings.claim_tokens:
            raise RefusedClaimError(
                f"The claim {claim[:40]!r} has {length:,} tokens, and the model reads at most "
                f"{self._settings.claim_tokens}. Split it into shorter claims."
            )

    def segments(self, evidence: str, claim: str) -> list[Segment]:
        """The pair's segments, which are as even in length as they can be."""
        size, most = self._settings.segment_tokens, self._settings.max_segments if self._slots else 1
        tokens, claim_tokens = self._tokenize(evidence)[: size * most], self._tokenize(claim)
        count = max(1, -(-len(tokens) // size))
        parts = [tokens[len(tokens) * n // count : len(tokens) * (n + 1) // count] for n in range(count)]
        return [self._pair([part, claim_tokens]) for part in parts]

    def forward(self, pairs: Sequence[tuple[str, str]]) -> tuple[Tensor, Tensor]:
        """Each (evidence, claim) pair's embedding [pairs, width] and logits [pairs, 3], as means over its segments."""
        split = [self.segments(*pair) for pair in pairs]
        order = sorted(range(len(split)), key=lambda n: (-len(split[n]), -len(split[n][0].tokens)))
        groups = [order[first : first + _PAIRS_A_PASS] for first in range(0, len(order), _PAIRS_A_PASS)]
        embeddings, logits = zip(*(self._recur([split[n] for n in group]) for group in groups), strict=True)
        back = indices(order, logits[0]).argsort()
        return torch.cat(embeddings)[back], torch.cat(logits)[back]

    def _recur(self, pairs: list[list[Segment]]) -> tuple[Tensor, Tensor]:
        """Eq. 6. Pairs with more segments come first."""
        readings = [self.read([pair[0] for pair in pairs])]
        for step in range(1, len(pairs[0])):
            going_on = [pair[step] for pair in pairs if step < len(pair)]
            readings.append(self.read(going_on, readings[-1].memory[: len(going_on)]))
        counts = indices([len(pair) for pair in pairs], readings[0].logits)[:, None]
        embeddings = nn.utils.rnn.pad_sequence([reading.embedding for reading in readings]).sum(1)
        return embeddings / counts, nn.utils.rnn.pad_sequence([reading.logits for reading in readings]).sum(1) / counts

    def read(self, segments: Sequence[Segment], memory: Tensor | None = None) -> Reading:
        """Eq. 5 for one segment of each pair. `memory` is [segments, memory tokens, width], or the learned start."""
        table, slots = self.backbone.get_input_embeddings(), self._slots
        lengths = [len(segment.tokens) + 2 * slots for segment in segments]
        tokens, types = [], []
        for segment, length in zip(segments, lengths, strict=True):
            after = slots + max(lengths) - length
            tokens.append([segment.tokens[0], *[0] * slots, *segment.tokens[1:], *[0] * after])
            types.append([*[segment.types[0]] * slots, *segment.types, *[segment.types[-1]] * after])
        embedded = table(indices(tokens, table.weight))
        places, ends = torch.arange(max(lengths), device=embedded.device), indices(lengths, embedded)[:, None]
        rows, writing = torch.arange(len(segments), device=embedded.device)[:, None], ends - slots + places[:slots]
        if slots:
            memory = (self.memory if memory is None else memory).to(embedded.dtype)
            embedded = embedded.index_put((rows, places[1 : 1 + slots]), memory).index_put((rows, writing), memory)
        states, logits = self._classify(embedded, places < ends, types)
        embedding = states[:, 1 : 1 + slots].mean(1) if slots else states[:, 0]
        return Reading(embedding, logits[:, self._columns].float(), states[rows, writing])

    def _classify(self, words: Tensor, mask: Tensor, types: list[list[int]]) -> tuple[Tensor, Tensor]:
        """From padded word embeddings [rows, length, width] to the last layer's states, and the logits."""
        typed = getattr(self.backbone.config, "type_vocab_size", 0) > 1
        if self.lean is None:
            kinds = {"token_type_ids": indices(types, words)} if typed else {}
            output = self.backbone(inputs_embeds=words, attention_mask=mask.long(), output_hidden_states=True, **kinds)
            return output.hidden_states[-1], output.logits
        lengths, encoder = mask.sum(1).tolist(), self.lean.encoder
        rows = [row[:length] for row, length in zip(types, lengths, strict=True)]
        flat = encoder(encoder.embed(rows, rows if typed else None, words[mask]), lengths)
        states = torch.zeros_like(words).index_put_((mask,), flat.to(words.dtype))
        return states, self.lean.head(states[:, 0])

    def _tokenize(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _pair(self, texts: list[list[int]]) -> Segment:
        """Puts two texts' tokens where the tokenizer put those of its two example texts."""
        segment, template, previous = Segment([], []), self._template, None
        for token, kind, text in zip(template.ids, template.type_ids, template.sequence_ids, strict=True):
            part = [token] if text is None else [] if text == previous else texts[text]
            segment.tokens.extend(part)
            segment.types.extend([kind] * len(part))
            previous = text
        return segment
