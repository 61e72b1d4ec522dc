"""Makes a verifier from a model's name or from the user's code. No code beside a model's weights is run.

Only what the model at hand needs is imported, since importing takes longer than checking a claim.
"""

import inspect
import json
import os
import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fv_harness._util.files import read_text
from fv_harness._util.user_code import describe_error, import_object
from fv_harness.errors import FvError
from fv_harness.models.pretrained import loading, public_name
from fv_harness.models.training_file import TRAINING_FILE
from fv_harness.models.weights import ADAPTER_CONFIG, pinned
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
_BY_MODEL_TYPE = {
    "fv_verifier": _Loader("fv_harness.verifiers.nli.tuned_folder:load_tuned"),
    "mrr_fv": _Loader("fv_harness.methods.mrr_fv.assembly:load_model", "mrr-fv"),
}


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


def load_verifier(pretrained: str | os.PathLike[str] | None = None, **options: Any) -> LoadedVerifier:
    """The default verifier, or the one that a Hub id or folder holds: an NLI classifier, MRR-FV, TFV-RL or a causal LM.

    Args:
        options: `revision`, `dtype` and `device`, and the settings of that kind of verifier.
    """
    arguments = ({"pretrained": str(pretrained)} if pretrained else {}) | options
    check_dtype(options.get("dtype", "auto"))
    if revision := options.get("revision"):
        options["revision"] = revision = str(revision)  # lm-eval reads a name such as 1234 as a number.
    if options.get("device") is not None:
        options["device"] = choose_device(options["device"])
    if pretrained:
        name = os.path.expanduser(pretrained)  # noqa: PTH111 (a Hub id must keep its slash)
        loader = _loader(name, revision)
    else:
        name, loader = pkgutil.resolve_name("fv_harness.verifiers.nli.verifier:CLASSIFIER"), _CLASSIFIER
    verifier = _build(loader, name, options)
    arguments.pop("device", None)
    verifier._fv_identity = Identity(_description(verifier, loader, name, revision), arguments)
    loaded: LoadedVerifier = verifier
    return loaded


def _description(verifier: Any, loader: _Loader, name: str, revision: str | None) -> str:
    shown = public_name(name)
    if loader is _CLASSIFIER:
        return str(verifier.description)
    if loader is _LANGUAGE_MODEL:
        ours = (model_file(name, TRAINING_FILE, revision) or {}).get("method") == "tfv_rl"
        return f"TFV-RL ({shown})" if ours else f"{shown}, a causal language model not trained by fv_harness"
    if loader.extra:
        return f"MRR-FV ({shown})"
    return f"NLI verifier {pkgutil.resolve_name('fv_harness.verifiers.nli.verifier:VERSION')}, fine-tuned ({shown})"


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


def model_file(name: str, file: str, revision: str | None = None) -> dict[str, Any] | None:
    """A JSON file of a model's folder or Hub repository, if it has that file."""
    with loading(name):
        path = Path(name, file)
        if not Path(name).is_dir():
            from huggingface_hub import hf_hub_download
            from huggingface_hub.errors import EntryNotFoundError

            try:
                path = Path(hf_hub_download(name, file, revision=pinned(name, revision)))
            except EntryNotFoundError:
                return None
        return dict(json.loads(read_text(path))) if path.is_file() else None


def _loader(name: str, revision: str | None) -> _Loader:
    if (config := model_file(name, "config.json", revision)) is None:
        if model_file(name, ADAPTER_CONFIG, revision):
            raise FvError(
                f"{name} is an adapter, which is not a whole model. Merge it with peft's merge_and_unload(), "
                "save that model and its tokenizer in a folder, and give the folder."
            )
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


def _build(loader: _Loader, name: str, options: dict[str, Any]) -> Any:
    try:
        load = pkgutil.resolve_name(loader.target)
    except ModuleNotFoundError as error:
        if not loader.extra:
            raise
        raise FvError(f"{name} needs {error.name}. Install fv_harness with its {loader.extra} extra.") from None
    _, *parameters = inspect.signature(load).parameters.values()
    known = [each.name for each in parameters]
    if parameters[-1].kind is not inspect.Parameter.VAR_KEYWORD and (unknown := options.keys() - known):
        raise FvError(f"{name} has no setting {min(unknown)}. Its settings are: {', '.join(known)}.")
    if "device" in known:
        return load(name, **options)
    device = choose_device(options.pop("device", None))
    return load(name, **{"dtype": "auto"} | options).to(device)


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
