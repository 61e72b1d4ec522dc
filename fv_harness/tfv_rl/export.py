"""The checkpoint: merged weights that stock lm-eval and vLLM load, with the adapter and `verify` beside them."""

import json
import logging
import shutil
from pathlib import Path
from typing import Any

import torch
from pydantic_core import to_jsonable_python

from fv_harness.files import read_text, write_text
from fv_harness.pretrained import public_name
from fv_harness.remote_code import export_code, flat_name
from fv_harness.tfv_rl.backbone import load_backbone, load_tokenizer, verifier_class
from fv_harness.tfv_rl.config import TfvRlConfig
from fv_harness.tfv_rl.training import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from fv_harness.training.storage import atomic_folder
from fv_harness.training_record import TRAINING_FILE, TRAINING_FORMAT

logger = logging.getLogger(__name__)

_CODE = "fv_harness.tfv_rl.model.verifier"
_PRIVATE = ("output", "sources", "cache", "site", "user_agent", "base_url", "api_key_env", "hub_token")
_PROBED_TOKENS = 64


def describe_training(config: TfvRlConfig, records: int, teacher: str | None) -> dict[str, Any]:
    """The content of `training.json`, from which the card is written."""
    return {
        "format": TRAINING_FORMAT,
        "method": "tfv_rl",
        "base_models": [public_name(config.model)],
        "data": [{"name": config.collect.name, "split": "train", "records": records, "standing": "own"}],
        "teacher": teacher,
        "config": _public(to_jsonable_python(config)),
    }


def _public(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: public_name(item) if key in ("model", "embedder", "nli") else _public(item)
            for key, item in value.items()
            if key not in _PRIVATE and not key.endswith(("_dir", "_path", "_url", "_host"))
        }
    if isinstance(value, list):
        return [_public(item) for item in value]
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


@torch.no_grad()
def export(config: TfvRlConfig, adapter: Path, target: Path, training: dict[str, Any], probe: str) -> dict[str, float]:
    """Merges in float32 and writes the checkpoint.

    Returns:
        The largest change in a logit, on the end of the text `probe`, that the adapter makes
        to the base model, and that merging and rounding make to the base with its adapter.
    """
    tokenizer = load_tokenizer(config.model)
    model = load_backbone(config.model, "float32", tokenizer, adapter).eval()
    ids = tokenizer(probe, return_tensors="pt").input_ids[:, -_PROBED_TOKENS:]
    adapted = model(ids).logits
    with model.disable_adapter():
        effect = float((model(ids).logits - adapted).abs().max())
    merged, dtype = model.merge_and_unload(safe_merge=True), getattr(torch, config.export_dtype)
    for parameter in merged.parameters():
        parameter.copy_(parameter.to(dtype))
    error = float((merged(ids).logits - adapted).abs().max())
    if error > effect / 10 and dtype != torch.float32:
        logger.warning(
            "Rounding to %s moves logits by %.3g, and the adapter by %.3g. export_dtype: float32 keeps all of it.",
            *(config.export_dtype, error, effect),
        )
    merged.config.auto_map = {"AutoModel": f"{flat_name(_CODE)}.{verifier_class(config.model)}"}
    with atomic_folder(target) as folder:
        merged.to(dtype).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        export_code(_CODE, folder)
        # At the root, the adapter would be applied a second time, or send a Hub id to the base model.
        settings = json.loads(read_text(adapter / ADAPTER_CONFIG)) | {
            "base_model_name_or_path": public_name(config.model)
        }
        write_text(folder / "adapter" / ADAPTER_CONFIG, json.dumps(settings, indent=2))
        shutil.copy(adapter / ADAPTER_WEIGHTS, folder / "adapter")
        write_text(folder / TRAINING_FILE, json.dumps(training, indent=2) + "\n")
    return {"adapter_logit_effect": effect, "merge_logit_error": error}
