"""`--model`, `--base-url` and `--model-args`: the verifier that `lm_eval --model fv` makes of those settings."""

import argparse
import re
from contextlib import suppress
from typing import Any

from fv_harness.errors import FvError
from fv_harness.verifiers.loading import load_verifier, make_users_verifier
from fv_harness.verifiers.protocol import Verifier

_WORDS = {"true": True, "false": False, "none": None, "null": None}
# These are text even where they look like numbers.
_NAMES = ("pretrained", "revision")


def add_verifier_flags(parser: argparse.ArgumentParser) -> None:
    """For `verifier_arguments` to read."""
    parser.add_argument(
        "--model", help="folder or Hub id of an NLI classifier, MRR-FV, TFV-RL or a causal LM; or a name on a server"
    )
    parser.add_argument("--base-url", metavar="URL", help="an OpenAI-compatible server that has the model")
    parser.add_argument(
        "--model-args",
        "--model_args",
        action="append",
        default=[],
        metavar="KEY=VALUE,...",
        help="the verifier's settings, as under lm_eval; verifier=MODULE:NAME is your own",
    )


def verifier_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """All three flags as `--model_args`. No value is quoted in an error, since a key may have been pasted into one."""
    arguments = {name: value for name, value in (("pretrained", args.model), ("base_url", args.base_url)) if value}
    for pair in filter(str.strip, ",".join(args.model_args).split(",")):
        if not (match := re.fullmatch(r"\s*(\w+)\s*=\s*(.*?)\s*", pair)):
            raise FvError("--model-args cannot be read. Write KEY=VALUE,KEY=VALUE, as in dtype=float32.")
        name, text = match.groups()
        if name in arguments:
            raise FvError(f"The command gives the model's {name} twice. Keep one.")
        arguments[name] = text if name in _NAMES else _value(text)
    return arguments


def _value(text: str) -> object:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)


def make_verifier(arguments: dict[str, Any]) -> Verifier:
    """The user's own if `verifier` names one, and otherwise one of ours."""
    others = {name: value for name, value in arguments.items() if name != "verifier"}
    if "verifier" in arguments:
        return make_users_verifier(str(arguments["verifier"]), others)
    return load_verifier(**others)
