"""Reads the state of a user's object into short plain data, which is the same in every process and holds no secret."""

import copyreg
import dis
import hashlib
import inspect
import io
import json
import logging
import math
import os
import re
import socket
import ssl
import sys
import threading
import types
import uuid
import weakref
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path, PurePath
from typing import Any, TypeVar

from pydantic import JsonValue

from fv_harness._util.files import sha256
from fv_harness._util.user_code import is_users
from fv_harness.errors import FvError
from fv_harness.models.identity import Identity, is_secret
from fv_harness.models.weights import weights_id

T = TypeVar("T")

_LONGEST_SHOWN = 80
_MOST_VALUES = 5_000_000
_SAMPLED = 4096
# Texts that come later in one attribute are data, and are not tried as paths.
_MOST_PATHS = 500
# These decide no answer, so a new key or another GPU does not make another verifier.
_IGNORED = re.compile(
    r"_*device|.*(api_?key|(api|access|auth|bearer|hf|hub)_?token|secret|password|authorization)", re.I
)
_PLUMBING = (
    *(logging.Logger, io.IOBase, socket.socket, ssl.SSLContext, Executor, threading.Thread, threading.local),
    *(type(threading.Lock()), type(threading.RLock()), threading.Condition, weakref.ref, type(os.environ)),
)
# These may be settings, so they count, but by their hash.
_PRIVATE_NAME = re.compile(r"key(?!word)|token(?!s|iz)|auth|secret|passw|credential|cookie|header", re.I)
_PRIVATE_TEXT = re.compile(r"^(sk|pk|hf|gh.|xox.)[-_]|bearer|secret|[a-z0-9]{20}|[@?=]|^[/~]|:\\", re.I)
_WEIGHTS_FILE = re.compile(r".*\.(safetensors|bin|pt|pth|ckpt|onnx|gguf|pkl|pickle|joblib|npy|npz|h5|keras)")

_NOTES: dict[tuple[int, Callable[[], Any]], Any] = {}


def note_on(owner: object, make: Callable[[], T]) -> T:
    """What `make` gave when this object was first seen. It is kept beside the object, which is left as it is."""
    if (key := (id(owner), make)) not in _NOTES:
        try:
            weakref.finalize(owner, _NOTES.pop, key)
            _NOTES[key] = make(), None
        except TypeError:
            _NOTES[key] = make(), owner  # Held, so that no other object gets its id.
    note: T = _NOTES[key][0]
    return note


def short_hash(value: object) -> str:
    """Of plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def code_name(thing: Any) -> str:
    """`MODULE:NAME` of a class or function. A script, or a module that was imported by its path, goes by its file."""
    module = str(getattr(thing, "__module__", None) or "")
    if module == "__main__" or not module.replace(".", "_").isidentifier():
        module = Path(getattr(sys.modules.get(module), "__file__", None) or module).stem
    return f"{module}:{thing.__qualname__}"


def attributes(owner: object) -> dict[str, Any]:
    """Those that the object itself holds, in slots too. No property is run."""
    state = object.__getstate__(owner)
    parts = state if isinstance(state, tuple) else [state]
    fields = {name: value for part in parts if isinstance(part, dict) for name, value in part.items()}
    items = [kind(owner) for kind in (tuple, list, dict, set) if isinstance(owner, kind)]
    return fields | ({"items": items[0]} if items else {})


def declared_identity(owner: object) -> object:
    """Its `identity`, if that is an `Identity` or plain data."""
    if inspect.getattr_static(owner, "identity", None) is None:
        return None
    declared = owner.identity  # type: ignore[attr-defined]
    return declared if isinstance(declared, Identity | str | int | float | tuple | list | dict) else None


def tensors_hash(tensors: Mapping[str, Any]) -> str:
    """Tells weights apart in the time that it takes to read them: by each tensor's sum, and a sample of its values."""
    import torch

    digest, bits = hashlib.sha256(), {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    for name, tensor in tensors.items():
        digest.update(f"{name} {tuple(tensor.shape)} {tensor.dtype}".encode())
        if not tensor.is_meta:
            # Sums of whole numbers do not depend on the device or on the order of adding.
            values = tensor.detach().reshape(-1).view(bits[tensor.element_size()])
            for part in (values.sum(dtype=values.dtype), values[:: len(values) // _SAMPLED + 1]):
                digest.update(part.cpu().numpy().tobytes())
    return digest.hexdigest()[:16]


def pretrained_source(model: Any, revision: str | None = None) -> tuple[str, str] | None:
    """Where a transformers model was loaded from, and the `weights_id` of that, if it is still there."""
    name = str(model.name_or_path or "")
    # A model does not remember its revision, but code from the Hub lies in a package that is named for the commit.
    commit = re.search(r"[0-9a-f]{40}", type(model).__module__)
    if name and (Path(name).is_dir() or not Path(name).is_absolute()):
        with suppress(FvError):
            return name, weights_id(name, revision or (commit[0] if commit else None))
    return None


@dataclass
class Reading:
    """All that was found in one value.

    Attributes:
        shown: The value if it is short, plain and harmless; otherwise its type and a hash.
        unread: The type of each part that cannot be read, by a token that only that very object has.
        code: A hash of each of the user's classes and functions that it holds.
        models: The source and the `weights_id` of each model that it holds, by role.
    """

    shown: JsonValue = None
    unread: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    models: dict[str, tuple[str, str]] = field(default_factory=dict)


def read_fields(
    owner: object, fields: Mapping[str, Any], known: Callable[[Any], Identity | None]
) -> dict[str, Reading]:
    """A reading of each field of `owner` that can decide an answer.

    Args:
        known: Gives the identity of a verifier of ours, which is then not looked into.
    """
    readings = {}
    for name, value in fields.items():
        if not _is_ignored(name, value):
            reader = _Reader(owner, known)
            try:
                reader.found.shown = reader.named(name, value)
            except Exception:  # It is too large or too deep, or its own code failed.
                reader.found = Reading(type(value).__name__, {_token(): type(value).__name__})
            # An identity drops what is named like a credential, but `key="title"` is a setting.
            readings[f"{name} (hashed)" if is_secret(name) else name] = reader.found
    return readings


def closures(kind: type) -> dict[str, Any]:
    """What the methods of a class that was made inside a function took from that function."""
    methods = [each for base in kind.__mro__ if "<locals>" in base.__qualname__ for each in _functions(base)]
    return {name: value for method in methods for name, value in _closure(method).items()}


def _functions(kind: type) -> Iterator[types.FunctionType]:
    for member in vars(kind).values():
        function = inspect.unwrap(member.fget if isinstance(member, property) and member.fget else member)
        if isinstance(function, types.FunctionType):
            yield function


def _closure(function: types.FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is still empty.
            values[name] = cell.cell_contents
    values.pop("__class__", None)
    return values


def _is_ignored(name: object, value: object) -> bool:
    named = isinstance(name, str) and not isinstance(value, bool) and _IGNORED.fullmatch(name)
    return bool(named) or isinstance(value, _PLUMBING)


def _token() -> str:
    return uuid.uuid4().hex


class _TooLargeError(Exception):
    pass


class _Reader:
    """Walks one value, and gathers what it finds on the way."""

    def __init__(self, owner: object, known: Callable[[Any], Identity | None]) -> None:
        self.found = Reading()
        self._known, self._inside, self._count = known, {id(owner): 0}, 0
        self._package = type(owner).__module__.partition(".")[0]
        self._done: dict[int, tuple[JsonValue, object]] = {}
        self._role = ""
        self._secrets = {value for name, value in os.environ.items() if len(value) > 5 and _PRIVATE_NAME.search(name)}

    def named(self, name: object, value: object) -> JsonValue:
        self._role = self._role or str(name).lstrip("_")
        shown = self._read(value)
        hidden = isinstance(name, str) and _PRIVATE_NAME.search(name) and isinstance(shown, str | list | dict)
        return short_hash(shown) if hidden else shown

    def _read(self, value: Any) -> JsonValue:
        self._count += 1
        if self._count > _MOST_VALUES:
            raise _TooLargeError
        if isinstance(value, Enum):
            return str(value)
        if value is None or type(value) in (bool, int):
            return value  # type: ignore[no-any-return]
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)
        if isinstance(value, str | PurePath):
            return self._text(str(value))
        if id(value) in self._inside:
            return f"itself {self._inside[id(value)]}"
        if id(value) not in self._done:
            self._inside[id(value)] = len(self._inside)
            try:
                content = self._content(value)
            finally:
                del self._inside[id(value)]
            plain = type(value) in (list, tuple, set, frozenset, dict) and len(json.dumps(content)) <= _LONGEST_SHOWN
            name = value.__name__ if isinstance(value, type | types.FunctionType) else type(value).__name__
            self._done[id(value)] = content if plain else f"{name} {short_hash(content)}", value
        return self._done[id(value)][0]

    def _text(self, text: str) -> str:
        """A model's folder or file is known by its content. Other files may be logs, and are known by their path."""
        if self._count < _MOST_PATHS and re.search(r"\w", text):
            with suppress(OSError, ValueError, RuntimeError):
                path = Path(text).expanduser()
                if _WEIGHTS_FILE.fullmatch(path.name) and path.is_file():
                    return f"{path.name} {sha256(path)[:16]}"
                if b'"model_type"' in (path / "config.json").read_bytes():
                    self._add_model(str(path), content := weights_id(path))
                    return f"{path.resolve().name} {content[:16]}"
        harmless = len(text) <= _LONGEST_SHOWN and text not in self._secrets and not _PRIVATE_TEXT.search(text)
        return text if harmless else f"text {short_hash(text)}"

    def _add_model(self, source: str, weights: str, part: str = "") -> None:
        if (source, weights) not in self.found.models.values():
            role = ".".join(filter(None, [self._role, part]))
            self.found.models[f"{role} {len(self.found.models)}" if role in self.found.models else role] = (
                source,
                weights,
            )

    def _fields(self, fields: Mapping[Any, Any]) -> dict[str, JsonValue]:
        return {
            str(self._read(name)) if isinstance(name, str) else f"<{self._read(name)}>": self.named(name, value)
            for name, value in list(fields.items())
            if not _is_ignored(name, value)
        }

    def _content(self, value: Any) -> JsonValue:
        torch = sys.modules.get("torch")
        if type(value) in (list, tuple):
            return [self._read(each) for each in value]
        if isinstance(value, set | frozenset):
            return sorted((self._read(each) for each in value), key=str)
        if type(value) is dict:
            return self._fields(value)
        if isinstance(value, bytes | bytearray):
            return hashlib.sha256(value).hexdigest()
        if isinstance(value, _PLUMBING) or (torch and isinstance(value, torch.device)):
            return None
        if isinstance(value, types.ModuleType):
            return value.__name__
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, types.MethodType):
            return [self._read(value.__self__), self._read(value.__func__)]
        if isinstance(value, types.CodeType):
            return [value.co_code.hex(), [*value.co_names], [self._read(each) for each in value.co_consts]]
        if torch and isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_quantized:
            return tensors_hash({"": value})
        return self._object(value)

    def _object(self, value: Any) -> JsonValue:
        if identity := self._known(value):
            for role, weights in identity.weights.items():
                self._add_model(identity.sources.get(role, ""), weights, role)
            return identity.key
        if "PreTrainedModel" in (base.__name__ for base in type(value).__mro__) and (at := pretrained_source(value)):
            self._add_model(*at)
        declared, unread = declared_identity(value), dict(self.found.unread)
        content: JsonValue = [self._class(type(value)), self._read(declared), self._state(value)]
        if declared is not None:
            self.found.unread = unread
        return content

    def _state(self, value: Any) -> JsonValue:
        """What pickle would store, which is the one way to look into an object that is written in C."""
        # A class that says how it is pickled may leave attributes out, or refuse with any error that it likes.
        hooks = (getattr(type(value), name) for name in ("__getstate__", "__reduce__", "__reduce_ex__"))
        own_way = any(isinstance(hook, types.FunctionType) for hook in hooks)
        try:
            reducer: Any = copyreg.dispatch_table.get(type(value))
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            reduced = ()
            if not (own_way and attributes(value)):
                self.found.unread[note_on(value, _token)] = type(value).__name__
        if isinstance(reduced, str):
            return [reduced, self._read(getattr(value, "__wrapped__", None))]
        parts = [list(part) if isinstance(part, Iterator) else part for part in reduced[1:]]
        more = attributes(value) if own_way or not reduced else {}
        return [self._read(parts), self._fields(closures(type(value)) | more)]

    def _class(self, kind: type) -> JsonValue:
        for base in kind.__mro__:
            if self._is_users(base.__module__):
                constants = {
                    name: each
                    for name, each in vars(base).items()
                    if not name.startswith(("__", "_abc_")) and not hasattr(each, "__get__")
                }
                self._add_code(base, [constants, list(_functions(base))])
        return code_name(kind)

    def _function(self, function: types.FunctionType) -> JsonValue:
        code = function.__code__
        if self._is_users(function.__globals__.get("__name__")):
            used = {name: function.__globals__[name] for name in _globals_in(code) if name in function.__globals__}
            self._add_code(function, [code, used])
        given = [function.__defaults__, function.__kwdefaults__, _closure(function)]
        # A lambda has no name, so it is known by its code.
        return [code_name(function), self._read(given), self._read(code) if code.co_name == "<lambda>" else None]

    def _is_users(self, module: object) -> bool:
        """The verifier's own package counts even where it is installed."""
        if (package := str(module).partition(".")[0]) in ("fv_harness", "transformers_modules", "builtins"):
            return False
        file = getattr(sys.modules.get(str(module)), "__file__", None)
        return package in ("__main__", self._package) or bool(file and is_users(file))

    def _add_code(self, owner: Any, parts: list[Any]) -> None:
        """What code does, with the constants and globals that it uses. None of that stands in the way of resuming."""
        if (name := code_name(owner)) not in self.found.code:
            unread, self.found.code[name] = dict(self.found.unread), ""
            count = self._count
            try:
                self.found.code[name] = short_hash(self._read(parts))
            except _TooLargeError:
                self.found.code[name], self._count = _token(), count
            self.found.unread = unread


def _globals_in(code: types.CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _globals_in(inner)
