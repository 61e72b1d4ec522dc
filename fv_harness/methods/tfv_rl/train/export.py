"""The checkpoint: merged weights that stock lm-eval and vLLM load, with the adapter and `verify` beside them."""

import json
import logging
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from peft.tuners.lora import LoraLayer

from fv_harness._util.files import read_text, write_text
from fv_harness._util.remote_code import export_code
from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.methods.tfv_rl.model.verifier import ADAPTER_CONFIG, ADAPTER_WEIGHTS, auto_map
from fv_harness.methods.tfv_rl.rewards.scoring import load_judges
from fv_harness.methods.tfv_rl.rewards.stages import own_pair_claims
from fv_harness.methods.tfv_rl.run_folder import RunFolder
from fv_harness.methods.tfv_rl.train.backbone import check_exportable, load_backbone, load_tokenizer
from fv_harness.models.pretrained import public_name
from fv_harness.training.evaluation_claims import LEFT_OUT
from fv_harness.training.record import data_entry, inherited_data, training_record
from fv_harness.training.stage import Report, Stage

logger = logging.getLogger(__name__)

_CODE = "fv_harness.methods.tfv_rl.model.verifier"
_PROBED_TOKENS = 64


def export_model(config: TfvRlConfig, _stage: Stage, target: Path, earlier: Mapping[str, Stage]) -> Report:
    """Writes the run's checkpoint. The `earlier` stages' reports say what it was trained on."""
    files = RunFolder(config)
    examples = files.read_examples("train")
    origins, left_out = earlier["collect"].report().get("origins", {}), earlier["filter"].report().get(LEFT_OUT, {})
    data = inherited_data([config.model])
    for source in dict.fromkeys(example.dataset for example in examples):
        claims = [example.claim for example in examples if example.dataset == source]
        entry = data_entry(
            source or config.collect.name, "train", origins.get(source, "own"), claims, left_out.get(source, 0)
        )
        # SFT leaves out the rows that are too long for it. A later stage may still have met them.
        entry.records = earlier["sft"].report().get("by_source", {}).get(source, entry.records)
        data.append(entry)
    if config.method == "dpo" and earlier["pairs"].is_users() and (claims := own_pair_claims(files)):
        data.append(data_entry(files.pairs.name, "train", "own", claims, 0))
    teachers = [example.teacher for example in examples if example.teacher]
    teachers += [judge.name for judge in load_judges(config) if config.method != "sft"]
    teacher = "; ".join(dict.fromkeys(teachers)) or None
    training_record("tfv_rl", config, [config.model], data, teacher=teacher).save(target)
    return export(config, files.adapter, target, examples[0].prompt + examples[0].completion)


@torch.no_grad()
def export(config: TfvRlConfig, adapter: Path, folder: Path, probe: str) -> dict[str, float]:
    """Merges one layer at a time in float32, and writes the checkpoint.

    Returns:
        The largest change in a logit, on the end of the text `probe`, that the adapter makes
        to the base model, and that merging and rounding make to the base with its adapter.
    """
    check_exportable(config.model)
    tokenizer = load_tokenizer(config.model)
    model, dtype = load_backbone(config.model, None, tokenizer, adapter).eval(), getattr(torch, config.export_dtype)
    ids = tokenizer(probe, return_tensors="pt").input_ids[:, -_PROBED_TOKENS:]
    adapted = _exact_logits(model, ids)
    with model.disable_adapter():
        effect = float((_exact_logits(model, ids) - adapted).abs().max())
    for layer in model.modules():
        if isinstance(layer, LoraLayer):
            layer.get_base_layer().float()
            layer.merge(safe_merge=True)
            layer.get_base_layer().to(dtype)
    merged = model.unload()
    # Not the buffers, as the rotary frequencies need float32.
    for parameter in merged.parameters():
        parameter.data = parameter.data.to(dtype)
    if dtype == torch.float16 and not merged(ids).logits.isfinite().all():
        raise FvError(f"{config.model} overflows in float16. Set export_dtype=float32; the training is kept.")
    error = float((_exact_logits(merged, ids) - adapted).abs().max())
    if error > effect / 10 and dtype != torch.float32:
        logger.warning(
            "Rounding to %s moves logits by %.3g, and the adapter by %.3g. export_dtype: float32 keeps all of it.",
            *(config.export_dtype, error, effect),
        )
    merged.config.auto_map = auto_map(merged.config.model_type)
    merged.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    export_code(_CODE, folder)
    # At the root, the adapter would be applied a second time, or send a Hub id to the base model.
    settings = json.loads(read_text(adapter / ADAPTER_CONFIG)) | {"base_model_name_or_path": public_name(config.model)}
    write_text(folder / "adapter" / ADAPTER_CONFIG, json.dumps(settings, indent=2))
    shutil.copy(adapter / ADAPTER_WEIGHTS, folder / "adapter")
    return {"adapter_logit_effect": effect, "merge_logit_error": error}


def _exact_logits(model: Any, ids: torch.Tensor) -> torch.Tensor:
    """Computed in float32, with each layer's weights widened only while it runs."""
    narrow: dict[torch.nn.Parameter, torch.Tensor] = {}

    def widen(layer: torch.nn.Module, _inputs: object) -> None:
        for parameter in layer.parameters(recurse=False):
            narrow[parameter], parameter.data = parameter.data, parameter.data.float()

    def restore(layer: torch.nn.Module, _inputs: object, _output: object) -> None:
        for parameter in layer.parameters(recurse=False):
            parameter.data = narrow.pop(parameter)

    with ExitStack() as hooks:
        for layer in model.modules():
            hooks.enter_context(layer.register_forward_pre_hook(widen))
            hooks.enter_context(layer.register_forward_hook(restore))
        logits: torch.Tensor = model(ids).logits
    return logits
