"""Reads a user's object into short plain data, which is the same in every process and holds no secret.

Each value is read as pickle would store it. The user's classes and functions that turn up on the way are read next:
their instructions go into one hash, and the constants, globals and files that they use are settings like any other.
"""

import argparse
import copyreg
import dis
import functools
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
import uuid
import weakref
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from itertools import pairwise
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, TypeVar

from pydantic import JsonValue

from fv_harness._util.files import short_hash
from fv_harness._util.user_code import is_users
from fv_harness.models.identity import Identity, is_secret
from fv_harness.models.weights import weights_id
from fv_harness.verifiers.held_files import file_state, pretrained_source

T = TypeVar("T")

# The name of the reading that holds the instructions' hash. Like those of constants and globals, it has a dot.
INSTRUCTIONS = "."

_LONGEST_SHOWN = 80
_MOST_VALUES = 1_000_000
_MOST_BYTES = 2 << 30
# Past so many values, an attribute holds data: its texts are not tried as paths, and a container is hashed whole.
_MANY = 500
# These decide no answer, so a new key or another GPU does not make another verifier. scikit-learn keeps an `id`.
_CREDENTIAL = re.compile(r".*(api_?key|(api|access|auth|bearer|hf|hub)_?token|secret|password|authorization)", re.I)
_PLACE = re.compile(r"(.*\.)?_*device|_stop_words_id", re.I)
_PLUMBING = (
    *(logging.Logger, socket.socket, ssl.SSLContext, Executor, threading.Thread, threading.local),
    *(type(threading.Lock()), type(threading.RLock()), threading.Condition, weakref.ref, type(os.environ)),
)
# These may be settings, so they count, but by their hash.
_PRIVATE_NAME = re.compile(r"key(?!word)|token(?!s|iz)|auth|secret|pass(?!ag)|pw|credential|cookie|header", re.I)
_PRIVATE_TEXT = re.compile(r"^(sk|pk|hf|gh.|xox.)[-_]|bearer|secret|[a-z0-9]{20}|[0-9a-f-]{32}|[@?=]|^[/~]|:\\", re.I)

_NOT_USERS = ("fv_harness", "transformers_modules", "builtins", "types")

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


def tensors_hash(tensors: Mapping[str, Any]) -> str:
    """Of weights in memory."""
    from fv_harness.models.checksum import checksum

    return short_hash({name: None if each.is_meta else checksum(each) for name, each in tensors.items()})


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


@dataclass
class ObjectState:
    """All that was found in one value.

    Attributes:
        shown: The value if it is short, plain and harmless; otherwise its type and a hash.
        unread: The type of each part that cannot be read, by a token that only that very object has.
        models: The source and the `weights_id` of each model that it holds, by role.
    """

    shown: JsonValue = None
    unread: dict[str, str] = field(default_factory=dict)
    models: dict[str, tuple[str, str]] = field(default_factory=dict)


class Reader:
    """Reads what one object holds.

    Args:
        known: Gives the identity of a verifier of ours, which is then not looked into.
    """

    def __init__(self, owner: object, known: Callable[[Any], Identity | None]) -> None:
        self._owner, self._known, self._holder = owner, known, code_name(type(owner))
        self._secrets = {value for name, value in os.environ.items() if len(value) > 5 and _PRIVATE_NAME.search(name)}
        self._code: list[Any] = []
        self._class(type(owner))

    def fields(self, fields: Mapping[str, Any]) -> dict[str, ObjectState]:
        """A reading of each that can decide an answer."""
        # An identity drops what is named like a credential, but `key="title"` is a setting.
        return {
            f"{name} (hashed)" if is_secret(name) else name: self._field(name, value)
            for name, value in fields.items()
            if not _is_ignored(name, value)
        }

    def code(self) -> dict[str, ObjectState]:
        """Readings of the code that has been met so far, and of all that it uses."""
        instructions, readings, seen = list[object](), dict[str, ObjectState](), set()
        for thing in self._code:  # It grows meanwhile.
            if isinstance(thing, FunctionType):
                instructions.append([code_name(thing), _instructions(thing.__code__)])
            for name, value in self._used_by(thing):
                if isinstance(value, ModuleType) or _is_definition(name, value):
                    instructions.append([name, self._field(name, value).shown])
                elif (name, id(value)) not in seen:
                    seen.add((name, id(value)))
                    readings |= self.fields({f"{name} {len(seen)}" if name in readings else name: value})
        return readings | {INSTRUCTIONS: ObjectState(short_hash(instructions))}

    def _used_by(self, thing: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(thing, FunctionType):
            for code in _with_inner(thing.__code__):
                yield from _globals(code, thing.__globals__)
                paths = [text for text in code.co_consts if isinstance(text, str) and re.search(r"\w[./]\w", text)]
                yield from ((f"file.{Path(path).name}", path) for path in paths if file_state(self._holder, path))
            return
        for name, member in list(vars(thing).items()):
            value = _unwrapped(member)
            if isinstance(value, FunctionType):
                yield f"{thing.__name__}.{name}", value
                if "<locals>" in value.__qualname__ and not name.startswith("__"):
                    yield from ((f"{thing.__name__}.{each}", held) for each, held in _closure(value).items())
            elif not (re.fullmatch(r"_.*_|_abc_impl", name) or inspect.isdatadescriptor(value)):
                yield f"{thing.__name__}.{name}", value

    def _field(self, name: str, value: object) -> ObjectState:
        self._found, self._role, self._count = ObjectState(), name.lstrip("_").removeprefix("global."), 0
        # What each object was read as. It is held, so that no other gets its id.
        self._done: dict[int, tuple[JsonValue, object]] = {id(self._owner): ("itself", None)}
        try:
            self._found.shown = self._named(name, value)
        except Exception:  # It is too large or too deep, or its own code failed.
            return ObjectState(type(value).__name__, {_token(): type(value).__name__})
        return self._found

    def _named(self, name: object, value: object) -> JsonValue:
        shown = self._read(value)
        hidden = isinstance(name, str) and _PRIVATE_NAME.search(name) and isinstance(shown, str | list)
        return short_hash(shown) if hidden else shown

    def _read(self, value: Any) -> JsonValue:
        self._count += 1
        if self._count > _MOST_VALUES:
            raise OverflowError
        if isinstance(value, Enum):
            return f"{value.name} {self._read(value.value)}"
        if value is None or type(value) in (bool, int):
            return value  # type: ignore[no-any-return]
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)
        if isinstance(value, str | PurePath):
            return self._text(str(value))
        if id(value) not in self._done:
            self._done[id(value)] = f"object {len(self._done)}", value
            shown = self._content(value)
            if type(value) not in (list, tuple, set, frozenset, dict) or len(json.dumps(shown)) > _LONGEST_SHOWN:
                name = value.__name__ if isinstance(value, type | FunctionType) else type(value).__name__
                shown = f"{name} {short_hash(shown)}"
            # As text, a dict keeps its order, which may be that of a verifier's rules.
            self._done[id(value)] = json.dumps(shown) if isinstance(shown, dict) else shown, value
        return self._done[id(value)][0]

    def _text(self, text: str) -> str:
        if self._count < _MANY and re.search(r"\w", text):
            with suppress(OSError, ValueError, RuntimeError):
                if b'"model_type"' in ((path := Path(text).expanduser()) / "config.json").read_bytes():
                    self._add_model(str(path), content := weights_id(path))
                    return f"{path.resolve().name} {content[:16]}"
            if (state := file_state(self._holder, text)) is None:
                raise OverflowError
            if state:
                return f"{Path(text).name} {state}"
        harmless = len(text) <= _LONGEST_SHOWN and text not in self._secrets and not _PRIVATE_TEXT.search(text)
        return text if harmless else f"text {short_hash(text)}"

    def _content(self, value: Any) -> JsonValue:
        torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
        if type(value) in (list, tuple, dict, set, frozenset) and len(value) > _MANY:
            with suppress(TypeError, ValueError):
                return short_hash(sorted(value) if isinstance(value, set | frozenset) else value)
        if type(value) in (list, tuple):
            return [self._read(each) for each in value]
        if type(value) in (set, frozenset):
            return sorted(map(self._read, sorted(value, key=str)), key=str)
        if type(value) in (dict, MappingProxyType):
            return {
                str(self._read(name)) if isinstance(name, str) else f"<{self._read(name)}>": (
                    None if _is_ignored(name, each) else self._named(name, each)
                )
                for name, each in list(value.items())
            }
        if isinstance(value, bytes | bytearray):
            return hashlib.sha256(value).hexdigest()
        if isinstance(value, _PLUMBING) or (torch and isinstance(value, torch.device)):
            return None
        if isinstance(value, io.IOBase) and not isinstance(value, io.StringIO | io.BytesIO):
            return self._read(getattr(value, "name", None)) if getattr(value, "mode", "") in ("r", "rb") else None
        if isinstance(value, ModuleType):
            self._meet(value, value.__name__)
            return value.__name__
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, FunctionType):
            self._meet(value, value.__globals__.get("__name__"))
            given = self._read([value.__defaults__, value.__kwdefaults__, _closure(value)])
            # A lambda has no name, so it is known by its instructions.
            return [code_name(value), given, _instructions(value.__code__) if value.__name__ == "<lambda>" else None]
        if isinstance(value, MethodType):
            return [self._read(value.__self__), self._read(value.__func__)]
        if torch and isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_quantized:
            return tensors_hash({"": value})
        if numpy and isinstance(value, numpy.ndarray) and value.nbytes > _MOST_BYTES:
            raise OverflowError
        return self._object(value)

    def _object(self, value: Any) -> JsonValue:
        if identity := self._known(value):
            for role, weights in identity.weights.items():
                self._add_model(identity.sources.get(role, ""), weights, role)
            return identity.key
        if "PreTrainedModel" in (base.__name__ for base in type(value).__mro__) and (at := pretrained_source(value)):
            self._add_model(*at)
        declared, unread = declared_identity(value), dict(self._found.unread)
        content: JsonValue = [self._class(type(value)), self._read(declared), self._pickled(value)]
        if declared is not None:
            self._found.unread = unread
        return content

    def _pickled(self, value: Any) -> JsonValue:
        """What pickle would store, which is the one way to look into an object that is written in C."""
        # A class that says how it is pickled may leave attributes out, or refuse with any error that it likes.
        # pandas leaves out only its caches.
        hooks = (getattr(type(value), name) for name in ("__getstate__", "__reduce__", "__reduce_ex__"))
        own_way = any(isinstance(hook, FunctionType) for hook in hooks) and not type(value).__module__.startswith(
            "pandas"
        )
        own = attributes(value) if own_way else {}
        try:
            reducer: Any = copyreg.dispatch_table.get(type(value))
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            if not own:
                self._found.unread[note_on(value, _token)] = type(value).__name__
            return self._read(attributes(value))
        if isinstance(reduced, str):
            return [reduced, getattr(value, "__module__", None), self._read(getattr(value, "__wrapped__", None))]
        return self._read([own, *(list(part) if isinstance(part, Iterator) else part for part in reduced[1:])])

    def _class(self, kind: type) -> str:
        for base in kind.__mro__:
            self._meet(base, base.__module__)
        return code_name(kind)

    def _meet(self, thing: object, module: object) -> None:
        """Notes code that is the user's. The verifier's own package is, even where it is installed."""
        package, file = str(module).partition(".")[0], getattr(sys.modules.get(str(module)), "__file__", None)
        users = package in ("__main__", type(self._owner).__module__.partition(".")[0]) or (file and _is_users(file))
        if users and package not in _NOT_USERS and thing not in self._code:
            self._code.append(thing)

    def _add_model(self, source: str, weights: str, part: str = "") -> None:
        if (source, weights) not in (models := self._found.models).values():
            role = ".".join(filter(None, [self._role, part]))
            models[f"{role} {len(models)}" if role in models else role] = source, weights


_is_users = functools.cache(is_users)


def _token() -> str:
    return uuid.uuid4().hex


def _is_ignored(name: object, value: object) -> bool:
    """A number is no credential: it is a switch, or the weight of a word such as "password"."""
    credential = _CREDENTIAL.fullmatch(str(name)) and not isinstance(value, int | float)
    return bool(credential or _PLACE.fullmatch(str(name))) or isinstance(value, _PLUMBING)


def _unwrapped(member: Any) -> Any:
    """The function behind a property, or a static or class method."""
    if isinstance(member, staticmethod | classmethod):
        return member.__func__
    if isinstance(member, functools.cached_property):
        return member.func
    return member.fget if isinstance(member, property) else member


def _is_definition(name: str, value: Any) -> bool:
    """`def cosine` is code, but `SCORER = cosine` is a setting."""
    defined = inspect.isroutine(value) or inspect.isclass(value)
    return defined and name.endswith(("__", f".{getattr(value, '__name__', '')}"))


def _closure(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is still empty.
            values[name] = cell.cell_contents
    values.pop("__class__", None)
    return values


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _with_inner(each)


def _instructions(code: CodeType) -> str:
    def plain(constant: object) -> object:
        return sorted(map(repr, constant)) if isinstance(constant, frozenset) else repr(constant)

    return short_hash(
        [
            [each.co_code.hex(), each.co_names, [plain(x) for x in each.co_consts if not isinstance(x, CodeType)]]
            for each in _with_inner(code)
        ]
    )


def _globals(code: CodeType, space: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Of `args.limit` or `config.LIMIT`, only that part: `args.resume` beside it decides no answer."""
    for load, after in pairwise(each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"):
        if load.opname == "LOAD_GLOBAL" and (name := load.argval) in space and not name.startswith("__"):
            value = space[name]
            users = isinstance(value, ModuleType) and _is_users(vars(value).get("__file__") or "<frozen>")
            part = after.argval if after.opname in ("LOAD_ATTR", "LOAD_METHOD") else None
            if (users or isinstance(value, argparse.Namespace)) and part in vars(value):
                yield f"{name}.{part}", vars(value)[part]
            else:
                yield f"global.{name}", value
