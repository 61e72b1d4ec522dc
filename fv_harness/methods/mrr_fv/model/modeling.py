"""MRR-FV as one `transformers` model, with its tokenizers, its code and `verify`."""

import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self, TypeVar

import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer
from torch import nn
from torch_geometric.nn import GCNConv
from transformers import PreTrainedModel, initialization
from transformers.dynamic_module_utils import custom_object_save
from transformers.utils import cached_file

from fv_harness._util.files import write_text
from fv_harness._util.remote_code import export_code, flat_name
from fv_harness.claims import (
    THREE_LABELS,
    THREE_VERDICTS,
    PageSentence,
    Verdict,
    likeliest_verdict,
    sentence_fields,
)
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.methods.mrr_fv.model.compressor import Compressor
from fv_harness.methods.mrr_fv.model.configuration import PARTS, MrrFvConfig
from fv_harness.methods.mrr_fv.model.fast_path import with_fast_parts
from fv_harness.methods.mrr_fv.model.graph import HopGraphLayer
from fv_harness.methods.mrr_fv.model.hops import ChainSearch
from fv_harness.methods.mrr_fv.model.memory_encoder import MemoryEncoder
from fv_harness.methods.mrr_fv.model.nan_check import checked
from fv_harness.methods.mrr_fv.model.pools import EvidenceSource
from fv_harness.methods.mrr_fv.model.ranked_hops import RankedChainSearch
from fv_harness.methods.mrr_fv.model.reasoner import Reasoner
from fv_harness.methods.mrr_fv.model.retriever import DenseRetriever, GenerativeRetriever, HopRetriever
from fv_harness.methods.mrr_fv.model.settings import read_settings
from fv_harness.models.devices import choose_dtype, precision_name
from fv_harness.models.training_file import TRAINING_FILE
from fv_harness.retrieval.chain.beam import Chain, cited
from fv_harness.retrieval.chain.pool import clean
from fv_harness.retrieval.chain.ranker import Ranker
from fv_harness.verifiers.inputs import Result, read_verify_input

logger = logging.getLogger(__name__)

T = TypeVar("T")

_BATCH = 16
_HUB_OPTIONS = ("cache_dir", "force_download", "proxies", "token", "revision", "local_files_only", "subfolder")


def load_tokenizer(model: str | os.PathLike[str], part: str, **hub_options: Any) -> Tokenizer:
    """The tokenizer of one part of a saved model."""
    path = cached_file(model, f"{part}_tokenizer.json", _raise_exceptions_for_missing_entries=False, **hub_options)
    if not path:
        raise FvError(f"{model} has no {part}_tokenizer.json. Check that it is a whole MRR-FV checkpoint.")
    try:
        return Tokenizer.from_file(path)
    except Exception as error:  # tokenizers raises nothing narrower.
        raise FvError(f"{path} is damaged ({error}). Save or download the model again.") from None


class MrrFvModel(PreTrainedModel):
    """Retrieves chains of evidence for claims, and reasons over them to a verdict.

    Args:
        tokenizers: Each part's tokenizer, by the part's name in the config.
        changes: Settings to use in place of the config's.

    Attributes:
        training_record: What `training.json` holds, for a model that has been trained.
        compute_dtype: The `precision` that is asked for while the weights are float32. `auto` is the device's fastest.
    """

    config_class = MrrFvConfig
    supports_gradient_checkpointing = True
    _supports_sdpa = True

    def __init__(self, config: MrrFvConfig, tokenizers: Mapping[str, Tokenizer], **changes: Any) -> None:
        super().__init__(config)
        self.settings = settings = read_settings(config.settings or {}, changes)
        config.settings = asdict(settings)
        if not settings.use_compressor:
            config.compressor = None
        self.tokenizers = {part: tokenizers[part] for part in PARTS if getattr(config, part)}
        self.training_record: dict[str, Any] | None = None
        self.compute_dtype: str | torch.dtype = "float32"
        self._stored_precision: str | None = None
        self.compressor = (
            Compressor(config.compressor, self.tokenizers["compressor"], settings.query_tokens)
            if settings.use_compressor
            else None
        )
        kind = GenerativeRetriever if settings.generative_retriever else DenseRetriever
        self.retriever: HopRetriever = kind(config.retriever, self.tokenizers["retriever"], settings)
        self.ranker = Ranker() if settings.has_ranker else None
        self.reasoner = Reasoner(config.reasoner, self.tokenizers["reasoner"], settings)
        self.post_init()
        # post_init gathers ties from direct children only, and the BARTs lie deeper.
        self.all_tied_weights_keys = self.get_expanded_tied_weights_keys(all_submodels=True)

    def _init_weights(self, module: nn.Module) -> None:
        """Runs on a module after its children, and never on the pretrained parts."""
        super()._init_weights(module)
        if isinstance(module, HopRetriever):
            for name, weights in module.named_parameters():
                if not name.startswith("backbone."):
                    initialization.zeros_(weights)
        elif isinstance(module, Ranker):
            for layer in module.modules():
                if isinstance(layer, nn.Linear):
                    initialization.xavier_uniform_(layer.weight)
        elif module is self.reasoner.verdict:
            initialization.zeros_(self.reasoner.verdict.weight)
        elif isinstance(module, MemoryEncoder) and self.settings.intra_sentence:
            initialization.normal_(module.memory, std=0.02)
        elif isinstance(module, HopGraphLayer):
            initialization.normal_(module.attention, std=0.1)
        elif isinstance(module, GCNConv):
            initialization.xavier_uniform_(module.lin.weight)
            initialization.zeros_(module.bias)

    @property
    def precision(self) -> str:
        """The type in which `verify` computes the pretrained parts' products."""
        return precision_name(
            choose_dtype(self.compute_dtype if self.dtype == torch.float32 else self.dtype, self.device)
        )

    @property
    def least_batch_size(self) -> int:
        """On a CPU, a decoding step for one claim spends its time waiting for the weights."""
        return _BATCH if self.device.type == "cpu" else 1

    @property
    def chain_search(self) -> ChainSearch:
        """The compressor, the retriever and the ranker, working together."""
        if self.ranker is not None:
            return RankedChainSearch(self.compressor, self.retriever, self.settings, self.ranker)
        return ChainSearch(self.compressor, self.retriever, self.settings)

    def forward(self, examples: Sequence[Any], objective: Callable[[Self, Sequence[Any]], T]) -> T:
        """Computes a training objective, here so that DDP and mixed precision wrap it. To predict, use `verify`."""
        return objective(self, examples)

    def verify(
        self,
        claims: str | Sequence[str],
        evidence: Sequence[Any] | None = None,
        *,
        corpus: str | os.PathLike[str] | None = None,
        batch_size: int = _BATCH,
        labels: Mapping[Verdict, str] = THREE_LABELS,
    ) -> Result | list[Result]:
        """Checks one claim, or a list of claims, against given sentences, a corpus, or closed book against nothing.

        Args:
            evidence: For each claim, the sentences to choose among: strings, or mappings with
                `text` and optionally `title`, `page` and `line`.
            corpus: A folder made by `fv index` or `fv prepare`. Its trie is built on first use.
            labels: A benchmark's label for each verdict. Where the other two share one, as in HoVer,
                SUPPORTS needs more than half of the probability.

        Returns:
            For each claim: `verdict`; `probabilities` by verdict; `evidence`, best first; `chain`,
            the best chain's sentences, each with its `query` and `probability`; and that chain as `reasoning`.
        """
        given = read_verify_input(claims, evidence)
        if given.evidence is not None and corpus is not None:
            raise FvError("There is both evidence and a corpus. Give one of the two.")
        if type(batch_size) is not int or batch_size < 1:
            raise FvError(f"batch_size is {batch_size!r}. It must be a whole number from 1 up.")
        texts = [clean(claim) for claim in given.claims]
        for text in texts:
            self.reasoner.encoder.check_claim(text)
        searched: Corpus | list[PageSentence] = [] if corpus is None else Corpus(corpus)
        spaces: Sequence[Corpus | list[PageSentence]] = given.evidence or [searched] * len(texts)
        problems, results = list(zip(texts, spaces, strict=True)), []
        with self.inference() as fast:
            for first in range(0, len(problems), batch_size):
                sources = [EvidenceSource(*each, self.settings) for each in problems[first : first + batch_size]]
                results += fast._verify(sources, labels)
        return results[0] if given.single else results

    @contextmanager
    def inference(self) -> Iterator[Self]:
        """The model as `verify` runs it: in its `precision`, on the fast path, without dropout or gradients."""
        dtype, was_training = choose_dtype(self.precision, self.device), self.training
        self.eval()
        try:
            with torch.no_grad():
                fast, partly_stock = with_fast_parts(self, dtype)
                with torch.autocast(self.device.type, dtype) if partly_stock and dtype != self.dtype else nullcontext():
                    yield fast
        finally:
            self.train(was_training)

    def reason(self, claims: Sequence[str], beams: Sequence[Sequence[Chain]]) -> torch.Tensor:
        """The verdicts' log-probabilities [claims, 3], from each claim's chains, best first."""
        read = [beam[: self.settings.read_chains or None] for beam in beams]
        scores = [torch.tensor([chain.log_prob for chain in beam], device=self.device) for beam in read]
        by_hop: torch.Tensor = self.reasoner(claims, [[chain.texts for chain in beam] for beam in read], scores)
        return by_hop[:, -1]

    def _verify(self, sources: list[EvidenceSource], labels: Mapping[Verdict, str]) -> list[Result]:
        beams = self.chain_search.search(sources)
        probabilities = checked(self.reason([source.claim for source in sources], beams).exp())
        return [self._result(beam, row, labels) for beam, row in zip(beams, probabilities.tolist(), strict=True)]

    def _result(self, chains: list[Chain], row: list[float], labels: Mapping[Verdict, str]) -> Result:
        probabilities = dict(zip(THREE_VERDICTS, row, strict=True))
        verdict = likeliest_verdict(probabilities, labels)
        hops = chains[0].hops if chains else ()
        return {
            "verdict": verdict and verdict.value,
            "probabilities": {verdict.value: share for verdict, share in probabilities.items()},
            "evidence": [
                sentence_fields(sentence)
                for candidate in cited(chains, self.settings.cite_share)
                for sentence in candidate.sentences
            ],
            "chain": [
                {**sentence_fields(hop.candidate.sentences[0]), "query": hop.query, "probability": hop.probability}
                for hop in hops
            ],
            "reasoning": "\n".join(f"{n}. {hop.query} -> {hop.candidate.text}" for n, hop in enumerate(hops, 1)),
        }

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], **kwargs: Any) -> Any:
        """Also loads the tokenizers. A setting's name may be passed, to change it."""
        name, options = pretrained_model_name_or_path, {key: kwargs[key] for key in _HUB_OPTIONS if key in kwargs}
        config = kwargs.pop("config", None) or MrrFvConfig.from_pretrained(name, **options)
        tokenizers = {part: load_tokenizer(name, part, **options) for part in PARTS if getattr(config, part)}
        wants_report = kwargs.pop("output_loading_info", False)
        try:
            model, report = super().from_pretrained(name, tokenizers, config=config, output_loading_info=True, **kwargs)
        except SafetensorError as error:
            raise FvError(f"The weights of {name} are damaged ({error}). Save or download them again.") from None
        if report["missing_keys"]:
            raise FvError(f"{name} lacks weights such as {min(report['missing_keys'])}. Save or download it again.")
        # `AutoModel` has put the dtype that was asked for in `config`.
        model._stored_precision = MrrFvConfig.get_config_dict(name, **options)[0].get("dtype")
        if path := cached_file(name, TRAINING_FILE, _raise_exceptions_for_missing_entries=False, **options):
            model.training_record = json.loads(Path(path).read_text(encoding="utf-8"))
        return (model, report) if wants_report else model

    def save_pretrained(
        self, save_directory: str | os.PathLike[str], is_main_process: bool = True, **kwargs: Any
    ) -> None:
        """Also saves the tokenizers and this code, so that the folder loads without fv_harness."""
        folder = Path(save_directory)
        if kwargs.get("push_to_hub"):
            raise FvError("save_pretrained(push_to_hub=True) would leave the code behind. Call push_to_hub instead.")
        if self.dtype.itemsize < torch.float32.itemsize and self._stored_precision not in (None, self.precision):
            logger.warning(
                "The weights were stored in %s, and are saved rounded to %s. To keep them whole, load with no dtype.",
                *(self._stored_precision, self.precision),
            )
        packaged = __name__.startswith("fv_harness.")
        self.config.auto_map = {
            auto: f"{flat_name(kind.__module__) if packaged else kind.__module__.rpartition('.')[2]}.{kind.__name__}"
            for auto, kind in (("AutoConfig", MrrFvConfig), ("AutoModel", MrrFvModel))
        }
        if is_main_process:
            for part, tokenizer in self.tokenizers.items():
                write_text(folder / f"{part}_tokenizer.json", tokenizer.to_str())
            if self.training_record:
                write_text(folder / TRAINING_FILE, json.dumps(self.training_record, indent=2))
            if packaged:
                export_code(__name__, folder)
            else:
                custom_object_save(self, folder)
        super().save_pretrained(folder, is_main_process=is_main_process, **kwargs)
