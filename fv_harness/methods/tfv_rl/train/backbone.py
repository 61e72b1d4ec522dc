"""Loading the language model that a run trains."""

from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.methods.tfv_rl.model.verifier import VERIFIERS
from fv_harness.models.devices import has_bfloat16
from fv_harness.models.pretrained import loading
from fv_harness.training.basis import Basis, Content


def precision(config: TfvRlConfig) -> str:
    """The recipe's `dtype`, with `auto` decided for this machine."""
    if config.dtype != "auto":
        return config.dtype
    return "bfloat16" if has_bfloat16("cuda" if torch.cuda.is_available() else "cpu") else "float32"


def model_settings(config: TfvRlConfig) -> Basis:
    """What a stage that runs the backbone depends on."""
    return {"model": Content.of_model(config.model), "dtype": config.dtype}


def check_exportable(model: str) -> None:
    """Refuses a backbone that has no class to give it `verify`."""
    with loading(model):
        kind = AutoConfig.from_pretrained(model).model_type
    if kind not in VERIFIERS:
        raise FvError(f"{model} is of the type {kind}, which cannot be exported. Use: {', '.join(VERIFIERS)}.")


def load_tokenizer(model: str) -> Any:
    """The backbone's tokenizer, with a padding token."""
    with loading(model):
        tokenizer = AutoTokenizer.from_pretrained(model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer


def load_backbone(
    model: str, dtype: str | None, tokenizer: Any, adapter: Path | None = None, *, train: bool = False
) -> Any:
    """The backbone on the CPU, with an adapter if one is named. Without a `dtype`, it keeps the stored one."""
    # On a CPU, the fused attention's backward pass is slow in bfloat16.
    attention = "eager" if train and dtype == "bfloat16" and not torch.cuda.is_available() else None
    with loading(model):
        loaded = AutoModelForCausalLM.from_pretrained(model, dtype=dtype or "auto", attn_implementation=attention)
    # A chat model's own settings (top_k, a repetition penalty) would quietly change samples and scores.
    loaded.generation_config = GenerationConfig(
        bos_token_id=tokenizer.bos_token_id, eos_token_id=tokenizer.eos_token_id, pad_token_id=tokenizer.pad_token_id
    )
    return PeftModel.from_pretrained(loaded, adapter, is_trainable=train, torch_device="cpu") if adapter else loaded
