"""The identity of a language model that one of lm-eval's own backends runs."""

import hashlib
import json
import re
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import HFValidationError

from fv_harness._util.files import sha256
from fv_harness.errors import FvError
from fv_harness.harness.handover import RunningEvaluation
from fv_harness.models.identity import Identity
from fv_harness.models.weights import ADAPTER_CONFIG, weights_id
from fv_harness.runs.schema import deciding_arguments
from fv_harness.verifiers.state import tensors_hash

# The arguments that name weights.
_ROLES = {
    "pretrained": "model",
    "model": "model",
    "peft": "adapter",
    "lora_local_path": "adapter",
    "delta": "delta",
    "tokenizer": "tokenizer",
}
_OF_THE_PROCESS = re.compile(r"batch|rank|world|device|concurrent|timeout|retries")


def identify_language_model(evaluation: RunningEvaluation) -> Identity:
    """By the arguments that lm-eval made it from, or else by the object as it is now."""
    backend, model_args = evaluation.model, evaluation.model_args
    network = getattr(backend, "model", None)
    arguments = dict(_attributes(backend) if model_args is None else model_args)
    instance = None
    if isinstance(network, torch.nn.Module):
        _refuse_broken(network)
    if model_args is None and isinstance(network, torch.nn.Module):
        # The user's program may have trained it since it was loaded.
        arguments["tensors"] = tensors_hash(network.state_dict())
    if model_args is None and not (_is_stock(backend) and ("tensors" in arguments or is_server(backend))):
        instance = uuid.uuid4().hex
    settings, weights, sources = deciding_arguments(arguments), {}, {}
    for key, role in _ROLES.items():
        if not isinstance(name := arguments.get(key), str) or role in sources:
            continue
        # A server's tokenizer may be in this machine's Hub cache, which says nothing of the weights that it serves.
        sources[role], digest = _locate(name, arguments, role, in_hub_cache=not is_server(backend))
        if digest:
            weights[role] = digest
            del settings[key]
    precision = str(network.dtype).removeprefix("torch.") if hasattr(network, "dtype") else None  # type: ignore[union-attr]
    settled = ["dtype"] * bool(precision) + ["revision"] * ("model" in weights)
    return Identity(
        kind=type(backend).__name__,
        weights=weights,
        settings=json.loads(json.dumps({key: settings[key] for key in settings if key not in settled}, default=str)),
        precision=precision,
        instance=instance,
        sources=sources,
    )


def _refuse_broken(network: torch.nn.Module) -> None:
    """Such a model would write nonsense, which would pass for a run of unanswered claims."""
    for name, weights in network.named_parameters():
        readable = weights.dtype in (torch.float32, torch.bfloat16, torch.float16) and not weights.is_meta
        if readable and weights.numel() and not all(end.isfinite() for end in torch.aminmax(weights.detach())):
            raise FvError(f"The model's {name} holds values that are not numbers. Train or download it again.")


def is_server(backend: Any) -> bool:
    """Whether it sends its prompts away."""
    return hasattr(backend, "base_url")


def _is_stock(backend: Any) -> bool:
    return type(backend).__module__.startswith("lm_eval.")


def _attributes(backend: Any) -> dict[str, Any]:
    """Those that are plain values, and so may have been its arguments."""
    plain = {key.lstrip("_"): value for key, value in vars(backend).items() if isinstance(value, str | int | float)}
    return {key: value for key, value in plain.items() if not _OF_THE_PROCESS.search(key)}


def _locate(name: str, arguments: Mapping[str, Any], role: str, *, in_hub_cache: bool) -> tuple[str, str | None]:
    """Where the weights lie, and their hash or Hub commit if they are on this machine. They are loaded by now."""
    subfolder = str(arguments.get("subfolder") or "") if role == "model" else ""
    if (path := Path(name).expanduser()).is_dir():
        folder = (path / subfolder).resolve()
        return str(folder), weights_id(folder) if role != "adapter" else _adapter_hash(folder)
    if path.is_file():
        return name, sha256(path)
    revision = str(arguments.get("revision") or "main")
    for file in ("config.json", ADAPTER_CONFIG, "tokenizer_config.json") if in_hub_cache else ():
        inner = Path(subfolder, file)
        try:
            found = try_to_load_from_cache(name, inner.as_posix(), arguments.get("cache_dir"), revision)
        except HFValidationError:
            break
        if isinstance(found, str):
            return name, Path(found).parents[len(inner.parts) - 1].name  # The snapshot is named by its commit.
    return name, None


def _adapter_hash(folder: Path) -> str:
    """Of its own files. The base model that it names need not exist here, as `pretrained` takes its place."""
    return hashlib.sha256("".join(map(sha256, sorted(folder.glob("adapter_*.*")))).encode()).hexdigest()
