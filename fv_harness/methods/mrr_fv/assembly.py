"""Makes a model from pretrained parts, or loads a saved one, with a clear error if that fails."""

import logging
from dataclasses import asdict, dataclass
from typing import Any

import torch
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    BartForConditionalGeneration,
    PreTrainedConfig,
)

from fv_harness.claims import THREE_VERDICTS
from fv_harness.errors import FvError, first_line
from fv_harness.methods.mrr_fv.model.configuration import MrrFvConfig
from fv_harness.methods.mrr_fv.model.modeling import MrrFvModel
from fv_harness.methods.mrr_fv.model.settings import Settings
from fv_harness.models.nli_labels import verdict_columns
from fv_harness.models.pretrained import loading
from fv_harness.models.weights import EMBEDDER, pinned
from fv_harness.retrieval.chain.model import check_retrieval_version

logger = logging.getLogger(__name__)

_REPLACING = {"compressor": "pretrain_compressor", "retriever": "generative_retriever"}


@dataclass(frozen=True)
class BaseModels:
    """The pretrained parts, as Hub ids or folders.

    Attributes:
        compressor: A BART model.
        retriever: A BART model.
        reasoner: Any encoder; best an NLI classifier.
        dense_retriever: A sentence-transformers encoder, used only without `generative_retriever`.
    """

    compressor: str = "facebook/bart-base"
    retriever: str = "facebook/bart-base"
    reasoner: str = "cross-encoder/nli-deberta-v3-small"
    dense_retriever: str = EMBEDDER

    def used(self, settings: Settings) -> dict[str, str]:
        """Each part that these settings call for, and its model."""
        retriever = self.retriever if settings.generative_retriever else self.dense_retriever
        compressor = {"compressor": self.compressor} if settings.use_compressor else {}
        return compressor | {"retriever": retriever, "reasoner": self.reasoner}


def assemble(base: BaseModels, settings: Settings) -> MrrFvModel:
    """An untrained model, whose verdict is the NLI classifier's."""
    parts, tokenizers = {}, {}
    for part, name in base.used(settings).items():
        with loading(name):
            parts[part] = _load_part(part, name, settings)
            tokenizers[part] = AutoTokenizer.from_pretrained(name, revision=pinned(name)).backend_tokenizer
    configs = {part: pretrained.config for part, pretrained in parts.items()}
    for config in configs.values():
        config.name_or_path = ""
    model = MrrFvModel(MrrFvConfig(**configs, settings=asdict(settings)), tokenizers)
    for part, pretrained in parts.items():
        owner = model.reasoner.encoder if part == "reasoner" else getattr(model, part)
        owner.backbone.load_state_dict(pretrained.state_dict())
    if settings.intra_sentence:
        model.reasoner.encoder.start_memory()
    model.eval()
    return model


def replaced_parts(saved: Settings, wanted: Settings) -> list[str]:
    """The parts that a saved model cannot keep, as an ablation puts a pretrained model in their place."""
    return [part for part, switch in _REPLACING.items() if getattr(saved, switch) and not getattr(wanted, switch)]


def reassemble(name: str, saved: Settings, base: BaseModels, settings: Settings) -> MrrFvModel:
    """A saved model under other settings, with `replaced_parts` taken from `base`."""
    replaced = replaced_parts(saved, settings)
    changes: dict[str, Any] = asdict(settings) | {_REPLACING[part]: True for part in replaced}
    model = load_model(name, **changes)
    if not replaced:
        return model
    fresh = assemble(base, settings)
    for part in set(fresh.tokenizers) - set(replaced):
        setattr(fresh, part, getattr(model, part))
        setattr(fresh.config, part, getattr(model.config, part))
        fresh.tokenizers[part] = model.tokenizers[part]
    fresh.training_record = model.training_record
    return fresh


def _load_part(part: str, name: str, settings: Settings) -> Any:
    config = AutoConfig.from_pretrained(name, revision=pinned(name))
    options = {"revision": pinned(name), "dtype": torch.float32}
    if part == "reasoner":
        if verdict_columns(config) is None:
            if config.num_labels == len(THREE_VERDICTS) and "Classification" in str(config.architectures):
                raise FvError("its three labels are not entailment, contradiction and neutral. Name them in id2label")
            logger.warning("%s does not name the three NLI labels, so it gets a new, untrained head.", name)
            config.id2label = dict(enumerate(verdict.value for verdict in THREE_VERDICTS))
            config.label2id = {label: column for column, label in config.id2label.items()}
        return AutoModelForSequenceClassification.from_pretrained(
            name, config=config, ignore_mismatched_sizes=True, **options
        )
    if part == "retriever" and not settings.generative_retriever:
        return AutoModel.from_pretrained(name, **options)
    if config.model_type != "bart":
        raise FvError(f"the {part} must be a BART model, and this is {config.model_type}")
    return BartForConditionalGeneration.from_pretrained(name, **options)


def load_config(model: str, revision: str | None = None) -> MrrFvConfig:
    """The config of a saved MRR-FV model."""
    with loading(model):
        values, _ = PreTrainedConfig.get_config_dict(model, revision=revision)
    if values.get("model_type") != MrrFvConfig.model_type:
        raise FvError(f"{model} is not an MRR-FV model. Give the Hub id or the folder of one.")
    return MrrFvConfig(**values)


def load_model(
    model: str, revision: str | None = None, dtype: str | torch.dtype = "auto", **options: Any
) -> MrrFvModel:
    """Loads a saved model with this package's code; the copy of the code beside it is not run.

    Args:
        dtype: The precision of `verify`. The weights stay in float32, so the model can be trained and saved whole.
    """
    config = load_config(model, revision)
    try:
        loaded: MrrFvModel = MrrFvModel.from_pretrained(
            model, config=config, revision=revision, dtype=torch.float32, **options
        )
    except OSError as error:
        raise FvError(f"Cannot load the model {model}: {first_line(error)}") from None
    loaded.compute_dtype = dtype
    # The first release recorded no version, and had 1.
    if loaded.training_record:
        check_retrieval_version(model, loaded.training_record.get("retrieval_version", 1))
    return loaded
