"""Makes a verifier from a model's name or from the user's code. No code beside a model's weights is run."""

import inspect
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import PreTrainedConfig
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
from transformers.utils import cached_file

from fv_harness._util.user_code import describe_error, import_object
from fv_harness.errors import FvError
from fv_harness.models.devices import best_device
from fv_harness.models.pretrained import loading, public_name
from fv_harness.models.training_record import TRAINING_FILE
from fv_harness.verifiers.language_model import LanguageModelVerifier
from fv_harness.verifiers.nli.tuned_folder import MODEL_TYPE, load_tuned
from fv_harness.verifiers.nli.verifier import CLASSIFIER, VERSION, NliVerifier
from fv_harness.verifiers.protocol import Verifier, accepted, check_verifier

_DTYPES = ("auto", "float32", "bfloat16", "float16")


class Identity(NamedTuple):
    """What a verifier is, in words, and the `--model_args` that make it."""

    description: str
    arguments: dict[str, Any]


def identity(verifier: Verifier) -> Identity:
    """As `load_verifier` noted it. Any other is known by its class, and by where `from_pretrained` found it."""
    kind = f"{type(verifier).__module__}:{type(verifier).__qualname__}"
    if source := getattr(verifier, "name_or_path", None):
        plain = Identity(f"{type(verifier).__name__} ({public_name(str(source))})", {"pretrained": str(source)})
    else:
        plain = Identity(f"the verifier {kind}", {"verifier": kind})
    return getattr(verifier, "_fv_identity", plain)


def load_verifier(pretrained: str | os.PathLike[str] | None = None, **options: Any) -> Any:
    """The default verifier, or the one that a Hub id or folder holds: an NLI classifier, MRR-FV, TFV-RL or a causal LM.

    Args:
        options: `revision`, `dtype` and `device`, and the settings of that kind of verifier.
    """
    arguments = ({"pretrained": str(pretrained)} if pretrained else {}) | options
    name = os.path.expanduser(pretrained or CLASSIFIER)  # noqa: PTH111 (a Hub id must keep its slash)
    check_dtype(options.get("dtype", "auto"))
    if revision := options.get("revision"):
        options["revision"] = revision = str(revision)  # lm-eval reads a name such as 1234 as a number.
    options["device"] = choose_device(options.get("device"))
    with loading(name):
        config = PreTrainedConfig.get_config_dict(name, revision=revision)[0]
    architecture, shown = str(config.get("architectures")), public_name(name)
    verifier: Any
    if config.get("model_type") == "mrr_fv":
        verifier, description = _load_mrr_fv(name, **options), f"MRR-FV ({shown})"
    elif config.get("model_type") == MODEL_TYPE:
        verifier, description = _build(load_tuned, name, options), f"NLI verifier {VERSION}, fine-tuned ({shown})"
    elif "ForSequenceClassification" in architecture:
        verifier = _build(NliVerifier, name, options)
        description = verifier.description
    elif _is_causal(config):
        verifier = _build(LanguageModelVerifier, name, options)
        ours = _training_method(name, revision) == "tfv_rl"
        description = f"TFV-RL ({shown})" if ours else f"{shown}, a causal language model not trained by fv_harness"
    else:
        raise FvError(f"{name} is no NLI classifier, MRR-FV model or causal language model. Give the name of one.")
    arguments.pop("device", None)
    verifier._fv_identity = Identity(description, arguments)
    return verifier


def check_dtype(dtype: object) -> None:
    """Refuses a name that `from_pretrained` would fail on with a traceback."""
    if str(dtype).removeprefix("torch.") not in _DTYPES:
        raise FvError(f"dtype is {dtype}. It must be one of {', '.join(_DTYPES)}.")


def choose_device(device: str | torch.device | None) -> torch.device:
    """The named device, or the best one. lm-eval names cuda:0 by default, whether or not there is one."""
    if device is None or (str(device).startswith("cuda") and not torch.cuda.is_available()):
        return best_device()
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError):
        raise FvError(f"--device is {device}, which this machine lacks. Name one such as cpu or cuda:0.") from None


def _is_causal(config: dict[str, Any]) -> bool:
    classes = config.get("architectures") or []
    stock = MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(config.get("model_type"))
    return bool(stock) and any(name == stock or name.startswith("TfvRl") or "ForCausalLM" in name for name in classes)


def _training_method(name: str, revision: str | None) -> object:
    with loading(name):
        path = cached_file(name, TRAINING_FILE, revision=revision, _raise_exceptions_for_missing_entries=False)
        return path and json.loads(Path(path).read_text(encoding="utf-8")).get("method")


def _build(kind: Callable[..., Any], name: str, options: dict[str, Any]) -> Any:
    known = list(inspect.signature(kind).parameters)[1:]
    if unknown := options.keys() - known:
        raise FvError(f"{name} has no setting {min(unknown)}. Its settings are: {', '.join(known)}.")
    return kind(name, **options)


def _load_mrr_fv(name: str, device: torch.device, dtype: str = "auto", **options: Any) -> Any:
    try:
        from fv_harness.methods.mrr_fv.assembly import load_model
    except ModuleNotFoundError as error:
        raise FvError(f"{name} needs {error.name}. Install fv_harness with its mrr-fv extra.") from None
    return load_model(name, dtype=dtype, **options).to(device)


def make_users_verifier(target: str, arguments: dict[str, Any], **offers: Any) -> Verifier:
    """Calls the class or factory `MODULE:NAME` with `arguments`, and with those `offers` that it names."""
    found = import_object(target)
    if not isinstance(found, type) and hasattr(found, "verify"):
        if arguments:
            raise FvError(f"{target} is a verifier already, so it cannot take {min(arguments)}. Name its class.")
        return check_verifier(found)
    try:
        verifier = found(**accepted(found, **offers) | arguments)
    except Exception as error:
        raise FvError(f"{target} could not make a verifier: {describe_error(error)}") from error
    return check_verifier(verifier)
