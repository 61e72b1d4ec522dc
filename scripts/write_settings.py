"""Writes docs/settings.md from the configs' fields, defaults and docstrings: `python scripts/write_settings.py`."""

import dataclasses
import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, get_args

from fv_harness.harness.options import Options
from fv_harness.methods.chain_ranker.config import ChainConfig
from fv_harness.methods.mrr_fv.config import TrainingConfig
from fv_harness.methods.mrr_fv.model.settings import Settings
from fv_harness.methods.nli_verifier.config import TuningConfig
from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.models.endpoint_config import EndpointConfig
from fv_harness.retrieval.chain.model import ChainSettings
from fv_harness.training.chains import DataConfig
from fv_harness.training.teachers.config import TeacherConfig
from fv_harness.verifiers.hosted import HostedVerifier

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"

_OPENING = """# Settings

Every setting, with its default in the code. A [recipe](training.md#recipes) may give it another value. Write a key
under its section, as in `fv train RECIPE sft.epochs=1`. `scripts/write_settings.py` makes this page from the configs'
docstrings."""

# Each has a heading, to which the others link. Any other config is a section of the one that holds it.
_TITLES = {
    TuningConfig: "Fine-tuning the verifier",
    ChainConfig: "Training the chain ranker",
    ChainSettings: "The chain ranker",
    TrainingConfig: "Training MRR-FV",
    Settings: "The MRR-FV model",
    TfvRlConfig: "Training TFV-RL",
    DataConfig: "Training data",
    TeacherConfig: "Teachers",
    EndpointConfig: "Servers",
}
_REQUIRED = inspect.Parameter.empty


class Setting(NamedTuple):
    """A row of a table. `section` is the config that it holds, if it holds one."""

    key: str
    default: object
    meaning: str | None
    section: type | None = None


def render() -> str:
    """The page.

    Raises:
        ValueError: A setting has no description.
    """
    options, hosted = _described(Options), _described(EndpointConfig) | _described(HostedVerifier)
    blocks = [
        _OPENING,
        "## Task options",
        "Give them in lm-eval's `--metadata`, or as keywords to `fv.evaluate`.",
        _table([Setting(f"fv_{key}", each.default, options.get(key)) for key, each in Options.model_fields.items()]),
        "## A hosted verifier",
        "Give them in `--model-args`, or as keywords to `fv.load_verifier`. Under lm-eval, `model` is `pretrained`.",
        _table([Setting(k, v.default, hosted.get(k)) for k, v in inspect.signature(HostedVerifier).parameters.items()]),
    ]
    for config, title in _TITLES.items():
        blocks += [f"## {title}", *config_blocks(config)]
    return "\n\n".join(blocks) + "\n"


def config_blocks(config: type) -> Iterator[str]:
    """Its table, and then its sections'. Keys that several sections inherit stand once, under all their names."""
    users: dict[type, list[str]] = {}
    for path, section in _sections(config, ""):
        for owner in reversed(section.__mro__[:-1]):
            users.setdefault(owner, []).append(path)
    for owner, paths in users.items():
        if any(paths):
            yield "### " + ", ".join(f"`{path}`" for path in paths)
        yield (inspect.getdoc(owner) or "").partition("\n\nAttributes:")[0]
        # A section's own heading introduces it, unless there is more to say of it here.
        yield _table([each for each in _settings(owner) if each.meaning or each.section in (None, *_TITLES)])


def _sections(config: type, path: str) -> Iterator[tuple[str, type]]:
    yield path, config
    for field in dataclasses.fields(config):
        if (section := _config_in(field.type)) and section not in _TITLES:
            by_name = ".NAME" if "dict[" in str(field.type) else ""
            yield from _sections(section, f"{path}.{field.name}{by_name}".lstrip("."))


def _config_in(annotation: Any) -> type | None:
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return annotation
    return next(filter(None, map(_config_in, get_args(annotation))), None)


def _settings(config: type) -> Iterator[Setting]:
    """Those that it does not inherit."""
    meanings = _described(config)
    for field in dataclasses.fields(config):
        if field.name in inspect.get_annotations(config):
            default = _REQUIRED if field.default is dataclasses.MISSING else field.default
            default = default if field.default_factory is dataclasses.MISSING else {}
            yield Setting(field.name, default, meanings.get(field.name), _config_in(field.type))


def _described(owner: type) -> dict[str, str]:
    """The entries of its docstring's `Attributes` or `Args`."""
    entries = re.findall(r"(?m)^ {4}(\w+): (.+(?:\n {8}.+)*)", inspect.getdoc(owner) or "")
    return {key: " ".join(text.split()).replace("`None`", "`null`") for key, text in entries}


def _table(settings: list[Setting]) -> str:
    rows = ["| Key | Default | Meaning |", "| --- | --- | --- |"]
    for key, default, meaning, section in settings:
        if not meaning:
            raise ValueError(f"The setting {key} has no description. Add one to its config's docstring.")
        if section and (title := _TITLES.get(section)):
            meaning += f" See [{title}](#{title.lower().replace(' ', '-')})."
        rows.append(f"| `{key}` | {_shown(default)} | {meaning} |")
    return "\n".join(rows)


def _shown(default: object) -> str:
    if default is _REQUIRED:
        return "required"
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"


if __name__ == "__main__":
    PAGE.write_text(render())
