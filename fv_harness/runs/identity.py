"""Names the model of a run, and says how it differs from others, without a machine's paths or a secret."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from pydantic import JsonValue

from fv_harness.models.identity import Identity, is_secret
from fv_harness.runs.schema import NAME_ARGUMENTS, ResultsFile, Shots, deciding_arguments

_HASHES = ("code", "tensors", "decoding")
_MOST_NAMED = 2
_SHOWN_TEXT = ("dtype", "revision", "subfolder")
# A number, a version or a plain word. Any other text may be a credential under a name that does not say so.
_PLAIN = re.compile(r"v?[\d.e-]{1,24}|[a-z _-]{1,20}|[A-Z _-]{1,20}|bm25|True|False|None")


@dataclass(frozen=True)
class Model:
    """What answered. Two runs are of one model only if their digests are equal.

    Attributes:
        public_name: A Hub id, the end of a path, or the name that the user chose.
        short_name: The least that may tell it from others.
        wrappers: A hash of the chat template and of the system instruction, where one was applied.
        shots: The solved claims that it was shown first, which make it another system.
        digest: A hash of the identity, the wrappers and the shots.
    """

    public_name: str = field(compare=False)
    short_name: str = field(compare=False)
    identity: Identity = field(compare=False)
    wrappers: dict[str, str] = field(compare=False)
    shots: Shots | None = field(compare=False)
    digest: str

    @property
    def description(self) -> str:
        """What a verifier is made of."""
        return self.identity.label

    @property
    def settings(self) -> tuple[str, ...]:
        """Those that are safe to show, as `key=value`, and then the precision, the wrappers and the shots."""
        plain = [
            f"{key}={value}"
            for key, value in sorted(self.identity.settings.items())
            if key not in (*NAME_ARGUMENTS, *_HASHES) and is_plain(key, value)
        ]
        shots = [self.shots.manner, self.shots.draw] if self.shots else []
        return *plain, *filter(None, [self.identity.precision]), *self.wrappers, *shots

    @property
    def weights(self) -> tuple[str, ...]:
        """The start of each hash or Hub commit, with its role. Runs of formats 1 and 2 have none."""
        return tuple(_weights_text(role, digest) for role, digest in self.identity.weights.items())

    def differences(self, others: Iterable["Model"]) -> list[str]:
        """Its side of each thing in which it differs from any of `others`."""
        rivals = [other._traits() for other in others]
        own = self._traits()
        return [text for key, (value, text) in own.items() if any(value != each.get(key, [None])[0] for each in rivals)]

    def brief_difference(self, namesakes: Sequence["Model"]) -> str:
        """One thing in which all of `namesakes` differ, where naming every difference would be long."""
        every = ", ".join(self.differences(namesakes))
        if max(len(each.differences(namesakes)) for each in namesakes) <= _MOST_NAMED:
            return every
        traits = [each._traits() for each in dict.fromkeys(namesakes)]
        # The kind first, and what only a hash shows last.
        for key in sorted(traits[0], key=lambda key: (key[1] != "kind", "#" in traits[0][key][1], key[0] == "weights")):
            if len({each[key][1] for each in traits if key in each}) == len(traits):
                return self._traits()[key][1]
        return every

    def _traits(self) -> dict[tuple[str, str], tuple[str, str]]:
        """Each thing that counts: its exact value, and the words for it."""
        identity = self.identity
        traits = {("weights", role): (each, _weights_text(role, each)) for role, each in identity.weights.items()}
        for key, value in sorted(identity.settings.items()):
            exact = json.dumps(value, sort_keys=True)
            shown = value if is_plain(key, value) and key not in _HASHES else f"#{_hash(exact)[:6]}"
            traits["setting", key] = exact, f"{key}={end_of_path(str(value)) if key in NAME_ARGUMENTS else shown}"
        if identity.precision:
            traits["model", "precision"] = identity.precision, identity.precision
        traits |= {("wrapper", name): (digest, f"{name} {digest[:6]}") for name, digest in self.wrappers.items()}
        if shots := self.shots:
            traits |= {("shots", "manner"): (shots.manner, shots.manner), ("shots", "seed"): (shots.draw, shots.draw)}
        traits["model", "kind"] = identity.kind, identity.kind
        if identity.instance:
            traits["model", "instance"] = identity.instance, f"object {_hash(identity.instance)[:6]}"
        return traits


def read_model(results: ResultsFile, task: str) -> Model:
    """The model that answered a task of this file."""
    identity, backend = results.identity(task), results.config
    arguments = backend.model_args
    changed = {key for key in deciding_arguments(arguments) if not is_secret(key)} - {"dtype"}
    unnamed = backend.model if backend.model != "fv" else "NLI verifier" if changed else "default verifier"
    public = short = str(next((arguments[key] for key in NAME_ARGUMENTS if key in arguments), unnamed))
    if backend.name is None:
        public = end_of_path(public)
        # Training saves into a folder called "model", which names nothing.
        short = public.removesuffix("/model").rpartition("/")[2]
    applied = {"chat template": results.chat, "system instruction": results.system_instruction_sha}
    wrappers = {name: digest for name, digest in applied.items() if digest}
    shots = results.configs[task].metadata.provenance.shots
    digest = _hash(json.dumps([identity.key, wrappers, shots and shots.model_dump()]))
    return Model(public, short, identity, wrappers, shots, digest)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def is_plain(key: str, value: JsonValue) -> bool:
    """Whether a setting's value is safe to show."""
    return key in _SHOWN_TEXT or bool(_PLAIN.fullmatch(str(value)))


def _weights_text(role: str, digest: str) -> str:
    return f"{'' if role == 'model' else f'{role} '}weights {digest[:8]}"


def end_of_path(name: str) -> str:
    """The last two parts, short of a user's home and of an address's host and credentials."""
    if "://" in name:
        name = urlsplit(name).path.strip("/") or "a server"
    elif re.match(r"[A-Za-z]:[\\/]", name):
        name = name[2:].replace("\\", "/")
    name = re.sub(r"^(/(home|Users)/[^/]+|/root|~[^/]*)?/", "", name)
    return "/".join(PurePosixPath(name).parts[-2:]) or name
