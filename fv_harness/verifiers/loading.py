"""Makes a verifier from a model's name or from the user's code. No code beside a model's weights is run.

Only what the model at hand needs is imported, since importing takes longer than checking a claim.
"""

import inspect
import os
import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fv_harness._util.files import recover_folder
from fv_harness._util.user_code import describe_error, import_object
from fv_harness.errors import FvError
from fv_harness.models.pretrained import adapter_error
from fv_harness.models.weights import ADAPTER_CONFIG
from fv_harness.verifiers.identify import origin
from fv_harness.verifiers.model_files import model_json
from fv_harness.verifiers.protocol import LoadedVerifier, Verifier, accepted, check_verifier

if TYPE_CHECKING:
    import torch

_DTYPES = ("auto", "float32", "bfloat16", "float16")


class _Loader(NamedTuple):
    """`MODULE:NAME` of what is called with a model's name and its settings, and the extra that it needs."""

    target: str
    extra: str | None = None


_CLASSIFIER = _Loader("fv_harness.verifiers.nli.verifier:NliVerifier")
_LANGUAGE_MODEL = _Loader("fv_harness.verifiers.language_model:LanguageModelVerifier")
_HOSTED = _Loader("fv_harness.verifiers.hosted:HostedVerifier")
_BY_MODEL_TYPE = {
    "fv_verifier": _Loader("fv_harness.verifiers.nli.tuned_folder:load_tuned"),
    "mrr_fv": _Loader("fv_harness.methods.mrr_fv.assembly:load_model", "mrr-fv"),
}


def load_verifier(pretrained: str | os.PathLike[str] | None = None, **options: Any) -> LoadedVerifier:
    """The default verifier, or the one that a Hub id or folder holds: an NLI classifier, MRR-FV, TFV-RL or a causal LM.

    Args:
        pretrained: With `base_url`, a model's name on that OpenAI-compatible server.
        options: `revision`, `dtype` and `device`, and the settings of that kind of verifier.
    """
    device = options.pop("device", None)
    arguments = ({"pretrained": str(pretrained)} if pretrained else {}) | options
    if "base_url" in options:
        if not pretrained:
            raise FvError("A server needs the name of its model. Give it with --model, or as pretrained=NAME.")
        verifier = _build(_HOSTED, str(pretrained), options)
    else:
        check_dtype(options.get("dtype", "auto"))
        if revision := options.get("revision"):
            options["revision"] = revision = str(revision)  # lm-eval reads a name such as 1234 as a number.
        name = os.path.expanduser(pretrained) if pretrained else None  # noqa: PTH111 (a Hub id must keep its slash)
        loader = _loader(name, revision) if name else _CLASSIFIER
        verifier = _build(loader, name, options | {"device": None if device is None else choose_device(device)})
    origin(verifier).arguments = arguments
    loaded: LoadedVerifier = verifier
    return loaded


def check_dtype(dtype: object) -> None:
    """Refuses a name that `from_pretrained` would fail on with a traceback."""
    if str(dtype).removeprefix("torch.") not in _DTYPES:
        raise FvError(f"dtype is {dtype}. It must be one of {', '.join(_DTYPES)}.")


def choose_device(device: "str | torch.device | None") -> "torch.device":
    """The named device, or the best one. lm-eval names cuda:0 by default, whether or not there is one."""
    import torch

    from fv_harness.models.devices import best_device

    if device is None or (str(device).startswith("cuda") and not torch.cuda.is_available()):
        return best_device()
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError):
        raise FvError(f"--device is {device}, which this machine lacks. Name one such as cpu or cuda:0.") from None


def _loader(name: str, revision: str | None) -> _Loader:
    if not Path(name).exists():
        recover_folder(Path(name))  # A training may have been killed while it put its model there.
    if (config := model_json(name, "config.json", revision)) is None:
        if model_json(name, ADAPTER_CONFIG, revision):
            raise adapter_error(name)
        raise FvError(f"Cannot load the model {name}: found no config.json. Give a Hub id or a model's folder.")
    classes, model_type = config.get("architectures") or [], str(config.get("model_type"))
    if model_type in _BY_MODEL_TYPE:
        return _BY_MODEL_TYPE[model_type]
    if "ForSequenceClassification" in str(classes):
        return _CLASSIFIER
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

    stock = MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(model_type)
    if stock and any(each == stock or each.startswith("TfvRl") or "ForCausalLM" in each for each in classes):
        return _LANGUAGE_MODEL
    raise FvError(f"{name} is no NLI classifier, MRR-FV model or causal language model. Give the name of one.")


def _build(loader: _Loader, name: str | None, options: dict[str, Any]) -> Any:
    try:
        load = pkgutil.resolve_name(loader.target)
    except ModuleNotFoundError as error:
        if not loader.extra:
            raise
        raise FvError(f"{name} needs {error.name}. Install fv_harness with its {loader.extra} extra.") from None
    _, *parameters = inspect.signature(load).parameters.values()
    known = [each.name for each in parameters]
    if parameters[-1].kind is not inspect.Parameter.VAR_KEYWORD and (unknown := options.keys() - known):
        shown = name or "The default verifier"
        raise FvError(f"{shown} has no setting {min(unknown)}. Its settings are: {', '.join(known)}.")
    if "device" in options and "device" not in known:  # As with transformers, the model is moved once it is loaded.
        device = choose_device(options.pop("device"))
        return load(name, **{"dtype": "auto"} | options).to(device)
    return load(name, **options)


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
    checked = check_verifier(verifier)
    made = origin(checked)
    made.maker, made.maker_arguments = found, arguments
    return checked
