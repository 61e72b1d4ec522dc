"""A Hub classifier of text pairs: the one way in which a selector, a reranker or an NLI model is run."""

import functools
import json
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from tokenizers import Tokenizer

from fv_harness._util.files import read_text
from fv_harness.errors import FvError
from fv_harness.models.devices import best_device, choose_dtype, map_on_cores, precision_name
from fv_harness.models.lean import BATCH_TOKENS, WORD_EMBEDDINGS, LeanClassifier, supports
from fv_harness.models.pretrained import adapter_error, loading, public_name
from fv_harness.models.weights import ADAPTER_CONFIG, BASE_NLI, LARGE_NLI, hub_file, is_pinned, weights_id

Pair = tuple[str, str]
Inputs = dict[str, list[int]]

_ACCELERATOR_BATCH_TOKENS = 16_384
# Classifiers are seldom trained on more, whatever their positions allow.
_LONGEST_PAIR = 512
_SAME_TOKENIZER = {LARGE_NLI: BASE_NLI}


class CrossEncoder:
    """A sequence classifier with its tokenizer. No code from the model's repository is run.

    On a CPU, BERT and DeBERTa-v3 take the lean forward pass. A default model is known to be sound, so it is read only
    when it is first needed, and without importing transformers. Any other is loaded and checked at once.

    Args:
        dtype: `auto` is the precision in which the device is fastest. Training needs float32.

    Attributes:
        weights: Its `weights_id`.
        description: Its name, with the start of its Hub commit if it has one.
        labels: The names of its outputs.
        window: The most tokens that it reads of a pair.
    """

    def __init__(
        self,
        name: str,
        *,
        revision: str | None = None,
        dtype: str | torch.dtype = "float32",
        device: str | torch.device | None = None,
    ) -> None:
        local = (folder := Path(name).expanduser()).is_dir()
        self.name, self.weights = str(folder) if local else name, weights_id(name, revision)
        self.description = public_name(self.name) + f"@{self.weights[:7]}" * (not local)
        self.device = torch.device(device or best_device())
        self.dtype = choose_dtype(dtype, self.device)
        self._revision, self._known = None if local else self.weights, is_pinned(name, revision)
        self._stock: Any = None
        self._lean: LeanClassifier | None = None
        self.config = self._read_config()
        self.labels = [str(label) for _, label in sorted((int(n), each) for n, each in self.config["id2label"].items())]
        self.window: int = min(self.config.get("max_position_embeddings") or _LONGEST_PAIR, _LONGEST_PAIR)
        if not self._known:
            self.window = min(self.window, self.tokenizer.model_max_length)
            self._load()

    @property
    def precision(self) -> str:
        """The name of `dtype`."""
        return precision_name(self.dtype)

    @cached_property
    def tokenizer(self) -> Any:
        """The stock tokenizer, set to pad as the model expects."""
        from transformers import AutoTokenizer

        with loading(self.name):
            tokenizer = AutoTokenizer.from_pretrained(self.name, revision=self._revision, trust_remote_code=False)
        # Padding on the left moves a decoder's positions. Only XLNet reads the last place, whatever stands there.
        tokenizer.padding_side = "left" if self.config.get("model_type") == "xlnet" else "right"
        # A decoder finds its last token by the config's pad token.
        if (pad := self.config.get("pad_token_id")) is not None and 0 <= pad < len(tokenizer):
            tokenizer.pad_token_id = pad
        elif tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token
        return tokenizer

    @property
    def model(self) -> Any:
        """The stock model. Whoever takes it may train it, so from then on it gives all outputs."""
        if self._stock is None:
            self._lean = None
            self._stock = self._load_stock(self.dtype).to(self.device).eval()
            self.choose_attention(self.device, bfloat16=self.dtype == torch.bfloat16)
        return self._stock

    def choose_attention(self, device: torch.device, *, bfloat16: bool) -> None:
        """In bfloat16 on a CPU, the plain kind is the faster."""
        if bfloat16 and device.type == "cpu":
            self.model.set_attn_implementation("eager")

    def count(self, text: str) -> int:
        """Its tokens, without those that frame a pair."""
        if self._known:
            return len(self._plain_tokenizer.encode_batch_fast([text], add_special_tokens=False)[0])
        return len(self.tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids)

    def encode(self, pairs: Sequence[Pair]) -> list[Inputs]:
        """The model's inputs for each pair. Of one that exceeds the window, the longer text is cut."""
        if self._known:
            plain = self._plain_tokenizer.encode_batch_fast(list(pairs))
            if all(len(each) <= self.window for each in plain):
                return [
                    {"input_ids": each.ids, "token_type_ids": each.type_ids, "attention_mask": each.attention_mask}
                    for each in plain
                ]
        firsts, seconds = map(list, zip(*pairs, strict=True))
        encoded = self.tokenizer(firsts, seconds, truncation=True, max_length=self.window, split_special_tokens=True)
        return [{key: encoded[key][n] for key in encoded} for n in range(len(pairs))]

    def logits(self, pairs: Sequence[Pair]) -> torch.Tensor:
        """[pairs, labels], in float32 on the CPU. A pair that is repeated is read once."""
        places = {pair: place for place, pair in enumerate(dict.fromkeys(pairs))}
        logits = torch.empty(len(places), len(self.labels))
        if places:
            self._load()
            encoded = self.encode(list(places))
            order = sorted(range(len(encoded)), key=lambda row: -len(encoded[row]["input_ids"]))
            for rows, own in (self._lean_batches if self._lean else self._stock_batches)(encoded, order):
                logits[rows] = own
        if not logits.isfinite().all():
            raise FvError(f"The output of {self.name} is not a number. Its weights are damaged, or it needs float32.")
        return logits[[places[pair] for pair in pairs]]

    def _lean_batches(self, encoded: list[Inputs], order: list[int]) -> Iterator[tuple[list[int], torch.Tensor]]:
        """Rows with their logits. As nothing is padded, they are dealt into equal batches, as many for each core."""
        cores, tokens = torch.get_num_threads(), sum(len(each["input_ids"]) for each in encoded)
        count = min(cores * math.ceil(tokens / cores / BATCH_TOKENS), len(order))
        batches = [order[first::count] for first in range(count)]
        return zip(
            batches, map_on_cores(self._forward, [[encoded[row] for row in rows] for rows in batches]), strict=True
        )

    def _stock_batches(self, encoded: list[Inputs], order: list[int]) -> Iterator[tuple[list[int], torch.Tensor]]:
        """The same, for batches of similar lengths."""
        room, start = BATCH_TOKENS if self.device.type == "cpu" else _ACCELERATOR_BATCH_TOKENS, 0
        while start < len(order):
            rows = order[start : start + max(1, room // len(encoded[order[start]]["input_ids"]))]
            yield rows, self._forward([encoded[row] for row in rows])
            start += len(rows)

    @torch.inference_mode()
    def _forward(self, rows: list[Inputs]) -> torch.Tensor:
        if self._lean:
            types = [row["token_type_ids"] for row in rows] if "token_type_ids" in rows[0] else None
            return self._lean([row["input_ids"] for row in rows], types)
        batch = self.tokenizer.pad(rows, return_tensors="pt").to(self.model.device)
        logits: torch.Tensor = self.model.eval()(**batch).logits
        return logits.float().cpu()

    def _load(self) -> None:
        if self._lean or self._stock is not None:
            return
        if not supports(self.config, self.device, self.dtype):
            _ = self.model
        elif self._known:
            # The file is mapped anew for each tensor, so that what has been copied leaves memory.
            path = _pinned_file(self.name, "model.safetensors")
            with loading(self.name):
                self._lean = LeanClassifier(self.config, lambda key: safe_open(path, "pt").get_tensor(key), self.dtype)
        else:
            # Cloned, as the stock model maps a file that may be written again.
            state = self._load_stock(self.dtype if self.dtype == torch.float32 else "auto").state_dict()
            words = {key: state.pop(key).clone() for key in list(state) if key.endswith(WORD_EMBEDDINGS)}
            self._lean = LeanClassifier(
                self.config, lambda key: words[key] if key in words else state.pop(key).clone(), self.dtype
            )

    def _load_stock(self, dtype: torch.dtype | str) -> Any:
        from transformers import AutoModelForSequenceClassification

        with loading(self.name):
            model, report = AutoModelForSequenceClassification.from_pretrained(
                self.name, revision=self._revision, dtype=dtype, trust_remote_code=False, output_loading_info=True
            )
        if missing := report["missing_keys"]:
            raise FvError(f"{self.name} lacks weights such as {min(missing)}. Name a trained classifier or reranker.")
        model.config.get_text_config().pad_token_id = self.tokenizer.pad_token_id
        return model

    def _read_config(self) -> dict[str, Any]:
        """A default model's files are all fetched now, so that a run needs no network once it has begun."""
        if self._known:
            _pinned_file(self.name, "model.safetensors")
            _tokenizer_file(self.name)
            config: dict[str, Any] = json.loads(read_text(Path(_pinned_file(self.name, "config.json"))))
            return config
        from transformers import AutoConfig

        _refuse_adapter(self.name, self._revision)
        with loading(self.name):
            config = AutoConfig.from_pretrained(self.name, revision=self._revision, trust_remote_code=False).to_dict()
        return config

    @cached_property
    def _plain_tokenizer(self) -> Any:
        return _read_tokenizer(_tokenizer_file(self.name))


def _pinned_file(name: str, file: str) -> str:
    with loading(name):
        return str(hub_file(name, file))


def _tokenizer_file(name: str) -> str:
    return _pinned_file(_SAME_TOKENIZER.get(name, name), "tokenizer.json")


@functools.cache
def _read_tokenizer(path: str) -> Any:
    """One that takes `[SEP]` in a text for text."""
    tokenizer = Tokenizer.from_file(path)
    tokenizer.encode_special_tokens = True
    return tokenizer


def _refuse_adapter(name: str, revision: str | None = None) -> None:
    """A classifier's adapter does not say how many labels it has."""
    from transformers.utils import cached_file

    def holds(file: str) -> bool:
        with loading(name):
            return bool(cached_file(name, file, revision=revision, _raise_exceptions_for_missing_entries=False))

    if not holds("config.json") and holds(ADAPTER_CONFIG):
        raise adapter_error(name)


class Reranker(CrossEncoder):
    """A cross-encoder that gives a (claim, sentence) pair one score."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        if (outputs := len(self.labels)) != 1:
            raise FvError(f"{name} gives {outputs} scores a pair. Name a reranker, which gives one.")

    def scores(self, claims: Sequence[str], texts: Sequence[Sequence[str]]) -> list[list[float]]:
        """The logit of each of each claim's texts. A sigmoid would tie the best ones."""
        pairs = [(claim, text) for claim, own in zip(claims, texts, strict=True) for text in own]
        logits = iter(self.logits(pairs)[:, 0].tolist())
        return [[next(logits) for _ in own] for own in texts]
