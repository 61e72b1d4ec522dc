"""The `transformers` config: the pretrained parts' own configs, and the settings."""

from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

from fv_harness.errors import FvError

FORMAT_VERSION = 1
PARTS = ("compressor", "retriever", "reasoner")


class MrrFvConfig(PreTrainedConfig):
    """Describes an `MrrFvModel`.

    Attributes:
        compressor: A BART config; `None` without the compressor.
        retriever: A BART config, or an encoder's for the dense retriever.
        reasoner: The config of a three-way sequence classifier.
        settings: The fields of `Settings`.
    """

    model_type = "mrr_fv"
    sub_configs: ClassVar[dict[str, Any]] = dict.fromkeys(PARTS, AutoConfig)

    compressor: Any = None
    retriever: Any = None
    reasoner: Any = None
    settings: dict[str, Any] | None = None
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version != FORMAT_VERSION:
            raise FvError(f"This model has format {self.format_version}. Upgrade fv_harness to read it.")
        for part in PARTS:
            if isinstance(values := getattr(self, part), dict):
                setattr(self, part, AutoConfig.for_model(**values))
        super().__post_init__(**kwargs)
