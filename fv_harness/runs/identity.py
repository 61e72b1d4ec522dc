"""Tells from a results file what answered, and names it without a machine's paths or a secret."""

import dataclasses
import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, get_args
from urllib.parse import urlsplit

from fv_harness.methods.mrr_fv.model.settings import Settings

_NAME_ARGUMENTS = ("name", "verifier", "peft", "delta", "pretrained", "model", "path", "engine")
_WITHOUT_EFFECT = (
    *("batch_size", "max_batch_size", "device", "resume"),
    *("trust_remote_code", "cache_dir", "num_concurrent"),
)
_SHOWN_TEXT = ("dtype", "revision", "subfolder")
_SHOWN_CHOICES = {field.name: get_args(field.type) for field in dataclasses.fields(Settings)}
# Other names that end in "token", such as add_bos_token, are settings.
_CREDENTIAL = re.compile(
    r"((hf|hub|api|access|bearer|auth|use_auth)_)?token|(.*_|api)?(key|password|secret|headers?)", re.IGNORECASE
)


@dataclass(frozen=True)
class Model:
    """What answered. Two runs are of one model only if their digests are equal.

    Attributes:
        name: As lm-eval was given it: a Hub id or a path.
        public_name: A Hub id, the end of a path, or the name that the user chose.
        short_name: The least that may tell it from others.
        description: What a verifier is made of.
        settings: What else could change an answer and is safe to show.
        digest: A hash of all that could change an answer, since `--model_args` may hold secrets.
    """

    name: str = field(compare=False)
    public_name: str = field(compare=False)
    short_name: str = field(compare=False)
    description: str = field(compare=False)
    settings: tuple[str, ...] = field(compare=False)
    digest: str


def is_secret(key: str) -> bool:
    """Whether an argument of this name holds a credential."""
    return bool(_CREDENTIAL.fullmatch(key))


def read_model(results: dict[str, Any]) -> Model:
    """The model of a results file."""
    config = results["config"]
    given = config["model_args"] or {}
    if isinstance(given, str):
        given = dict(pair.strip().partition("=")[::2] for pair in given.split(",") if pair.strip())
    arguments = {
        key: str(value)
        for key, value in sorted(given.items())
        if key not in _WITHOUT_EFFECT and not key.startswith("fv_") and not is_secret(key)
    }
    backend, description = str(config["model"]), config.get("verifier") or ""
    unnamed = backend if backend != "fv" else "NLI verifier" if arguments.keys() - {"dtype"} else "default verifier"
    name = next((arguments[key] for key in _NAME_ARGUMENTS if key in arguments), unnamed)
    settings = [
        f"{key}={value}"
        for key, value in arguments.items()
        if key in _SHOWN_TEXT
        or value in _SHOWN_CHOICES.get(key, ())
        or (key not in _NAME_ARGUMENTS and re.fullmatch(r"true|false|[\d.e-]{1,12}", value, re.IGNORECASE))
    ]
    wrappers = {each: results.get(f"{each.replace(' ', '_')}_sha") for each in ("chat template", "system instruction")}
    settings += [wrapper for wrapper, used in wrappers.items() if used]
    places = {key: _one_spelling(arguments[key]) for key in _NAME_ARGUMENTS if key in arguments}
    digest = hashlib.sha256(json.dumps([backend, arguments | places, wrappers, description]).encode()).hexdigest()
    public = short = name
    if "name" not in arguments:
        public = _end_of_path(name)
        # Training saves into a folder called "model", which names nothing.
        short = public.removesuffix("/model").rpartition("/")[2]
    return Model(name, public, short, description, tuple(settings), digest)


def _end_of_path(name: str) -> str:
    """The last two parts, short of a user's home and of an address's host and credentials."""
    if "://" in name:
        name = urlsplit(name).path.strip("/") or "a server"
    elif re.match(r"[A-Za-z]:[\\/]", name):
        name = name[2:].replace("\\", "/")
    name = re.sub(r"^(/(home|Users)/[^/]+|/root|~[^/]*)?/", "", name)
    return "/".join(PurePosixPath(name).parts[-2:]) or name


def _one_spelling(name: str) -> str:
    """A Hub id or a path, however it was typed. Links are not followed, as they may have moved since the run."""
    path = os.path.normpath(os.path.expanduser(name))  # noqa: PTH111 (Path's raises for another machine's ~user)
    return os.path.normpath(Path.cwd() / path) if os.path.isdir(path) else path  # noqa: PTH112 (any length will do)
