"""What decides a verifier's answers, for ours however they were loaded, and for a user's object.

Of a user's object these count: its class, code, arguments and attributes at any depth, the constants and globals that
its code uses, the files that it names, and the weights of the models that it holds. Keys, devices, environment
variables, and what it changes or writes while it answers do not.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from fv_harness._util.files import short_hash
from fv_harness.models.identity import Identity
from fv_harness.models.pretrained import public_name
from fv_harness.models.training_file import TRAINING_FILE
from fv_harness.prompts.prompt import ANSWER_TOKENS, PROMPT_VERSION
from fv_harness.verifiers.held_files import noting_writes, pretrained_source
from fv_harness.verifiers.model_files import model_json
from fv_harness.verifiers.protocol import Verifier
from fv_harness.verifiers.state import (
    INSTRUCTIONS,
    ObjectState,
    Reader,
    attributes,
    code_name,
    declared_identity,
    note_on,
    tensors_hash,
)

logger = logging.getLogger(__name__)

# The setting that holds a hash of the user's code. It tells two models apart, but mended code may resume.
CODE = "code"
_OUR_MODULES = ("fv_harness.", "transformers_modules.")
_SAVED_WITH_CODE = {"MrrFvModel", "Verifies"}


@dataclass
class Origin:
    """How a verifier was made.

    Attributes:
        arguments: Those that `load_verifier` got.
        maker: The user's class or factory, which got `maker_arguments`.
    """

    arguments: dict[str, Any] = field(default_factory=dict)
    maker: Any = None
    maker_arguments: dict[str, Any] = field(default_factory=dict)


class _OwnChanges(dict[str, tuple[ObjectState | None, ObjectState | None]]):
    """For each field that changed while a verifier answered: how it was left, and how it was before."""


def origin(verifier: object) -> Origin:
    """To read, or for what made the verifier to fill in."""
    return note_on(verifier, Origin)


def loaded_with(verifier: Verifier) -> dict[str, Any]:
    """The `--model_args` that name this verifier."""
    if _is_ours(verifier):
        source = getattr(verifier, "name_or_path", None)
        return dict(origin(verifier).arguments) or ({"pretrained": str(source)} if source else {})
    return {"verifier": code_name(type(verifier))}


def identify(verifier: Verifier) -> Identity:
    """Its identity as it is now. That of a user's object rests on its class, its arguments and all that it holds."""
    if identity := _known(verifier):
        return identity
    kind, readings = type(verifier), _settled(verifier)
    base = _inherited(verifier) or Identity(kind="")
    code = readings.pop(INSTRUCTIONS).shown
    models = {role: model for each in readings.values() for role, model in each.models.items()}
    unread = {token: f"{name}, with a {what}" for name, each in readings.items() for token, what in each.unread.items()}
    if declared_identity(verifier) is not None:
        unread = {}
    elif unread:
        logger.warning(
            "%s cannot be told from another of its class, as its state cannot be read (%s). Its runs count as "
            'another model\'s in each process, and do not resume. Give it an attribute such as identity = "v1", '
            "which you change when that part changes.",
            *(kind.__name__, min(unread.values())),
        )
    settings = {name: each.shown for name, each in readings.items()}
    if CODE in settings:
        settings[f"{CODE} (attribute)"] = settings[CODE]
    return Identity(
        kind=" on ".join(filter(None, [code_name(kind), base.kind])),
        weights=base.weights | {role: weights for role, (_, weights) in models.items()},
        settings=base.settings | settings | {CODE: code},
        precision=base.precision,
        instance=short_hash(sorted(unread)) if unread else base.instance,
        label=f"the verifier {code_name(kind)}",
        sources=base.sources | {role: source for role, (source, _) in models.items() if source},
    )


@contextmanager
def answering(verifier: Verifier) -> Iterator[None]:
    """What a verifier changes in itself in this block, such as a count or a cache, does not make it another."""
    if _is_ours(verifier):
        yield
        return
    before = _settled(verifier)
    try:
        with noting_writes(code_name(type(verifier))):
            yield
    finally:
        after = _read(verifier)
        for name in before.keys() | after.keys():
            _own_changes(verifier, name)[name] = after.get(name), before.get(name)


def _own_changes(verifier: Verifier, name: str) -> _OwnChanges:
    """Constants and globals, whose names have a dot, are shared with others of its class."""
    return note_on(type(verifier) if "." in name else verifier, _OwnChanges)


def _settled(verifier: Verifier) -> dict[str, ObjectState]:
    """Its fields, less the changes that it made to them itself."""
    now, settled = _read(verifier), {}
    for name in sorted(now.keys() | note_on(verifier, _OwnChanges).keys()):
        left, before = _own_changes(verifier, name).get(name, (None, None))
        if reading := before if now.get(name) == left else now.get(name):
            settled[name] = reading
    return settled


def _read(verifier: Verifier) -> dict[str, ObjectState]:
    declared, made = declared_identity(verifier), origin(verifier)
    fields = attributes(verifier) | ({} if isinstance(declared, Identity | None) else {"identity": declared})
    if _our_bases(type(verifier)):  # Its identity stands for the parts that are ours.
        fields = {name: value for name, value in fields.items() if not _our_bases(type(value))}
    reader = Reader(verifier, _known)
    readings = reader.fields(fields)
    arguments = made.maker_arguments | ({} if made.maker in (None, type(verifier)) else {"made_by": made.maker})
    for name, reading in reader.fields(arguments).items():
        if reading not in (readings.get(name), readings.get(f"_{name}")):
            readings[f"{name} (argument)" if name in readings else name] = reading
    return readings | reader.code()


def _is_ours(value: object) -> bool:
    """Whether it is a verifier of ours which the user has neither subclassed nor patched."""
    kind = type(value)
    ours = kind.__module__.startswith(_OUR_MODULES) and hasattr(kind, "verify") and "verify" not in vars(value)
    return ours and (kind.__module__.startswith("fv_harness.") or bool(_our_bases(kind) & _SAVED_WITH_CODE))


def _our_bases(kind: type) -> set[str]:
    return {base.__name__ for base in kind.__mro__ if base.__module__.startswith(_OUR_MODULES)}


def _known(value: object) -> Identity | None:
    return _inherited(value) if _is_ours(value) else None


def _inherited(verifier: Any) -> Identity | None:
    """The models that are saved with their code declare nothing, since they load without this package."""
    if isinstance(declared := declared_identity(verifier), Identity):
        return declared
    names, arguments = _our_bases(type(verifier)), origin(verifier).arguments
    if "MrrFvModel" in names:
        source = pretrained_source(verifier, str(arguments.get("revision") or "main") if arguments else None)
        return _in_memory(verifier, source, "MRR-FV", asdict(verifier.settings), "MRR-FV ({})")
    if "Verifies" in names:
        return language_model_identity(verifier, ANSWER_TOKENS, None)
    return None


def language_model_identity(
    model: Any, max_new_tokens: int, budget: int | None, revision: str | None = None
) -> Identity:
    """That of a causal language model which gets our prompt."""
    decoding = model.generation_config.to_diff_dict()
    decoding = {name: value for name, value in decoding.items() if not name.startswith(("_", "transformers_"))}
    settings = {"max_new_tokens": max_new_tokens, "budget": budget, "decoding": short_hash(sorted(decoding.items()))}
    source = pretrained_source(model, revision)
    ours = source and (model_json(source[0], TRAINING_FILE, source[1]) or {}).get("method") == "tfv_rl"
    label = "TFV-RL ({})" if ours else "{}, a causal language model not trained by fv_harness"
    return _in_memory(model, source, f"language model, prompt {PROMPT_VERSION}", settings, label)


def _in_memory(model: Any, source: tuple[str, str] | None, kind: str, settings: dict[str, Any], label: str) -> Identity:
    """The tensors count too, since the model may have been trained on, or its folder replaced, since it was loaded."""
    tensors = tensors_hash(model.state_dict())
    return Identity(
        kind=kind,
        weights={"model": source[1] if source else tensors},
        settings=json.loads(json.dumps(settings)) | {"tensors": tensors},
        precision=str(getattr(model, "precision", model.dtype)).removeprefix("torch."),
        label=label.format(public_name(str(model.name_or_path)) if model.name_or_path else "not saved"),
        sources={"model": source[0]} if source else {},
    )
