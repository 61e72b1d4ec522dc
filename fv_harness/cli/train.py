"""`fv train`."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

from fv_harness import training
from fv_harness._util.files import read_text
from fv_harness.methods import plan_recipe, shipped_recipes

_HELP = "train a model from a recipe, or list the recipes"
_ACCELERATE = Path(training.__file__).with_name("accelerate")


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    # A subcommand's parser cannot take flags between positional arguments, so this one passes all its words on.
    parser = commands.add_parser("train", help=_HELP, add_help=False, prefix_chars="\0")
    parser.add_argument("words", nargs="*")
    parser.set_defaults(run=lambda args: _run(_parse(args.words)))


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("fv train", description=f"{_HELP}. Run the same command again to resume")
    parser.add_argument("recipe", nargs="?", metavar="RECIPE", help="a listed name, or a YAML file")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="a change to it, such as seed=1")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--stage", action="append", default=[], help="run only this stage (may be repeated)")
    which.add_argument("--until", metavar="STAGE", help="stop after this stage")
    parser.add_argument("--dry-run", action="store_true", help="check data, models, teacher and disk; train nothing")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace finished work that was made from other settings or data"
    )
    parser.add_argument(
        "--accelerate-config",
        choices=sorted(path.stem for path in _ACCELERATE.glob("*.yaml")),
        help="print the path of this file for `accelerate launch --config_file`, and do nothing else",
    )
    args = parser.parse_intermixed_args(words)
    if words and bool(args.recipe) == bool(args.accelerate_config):
        parser.error("name a RECIPE or --accelerate-config; `fv train` alone lists the recipes")
    return args


def _run(args: argparse.Namespace) -> None:
    if args.accelerate_config:
        print(_ACCELERATE / f"{args.accelerate_config}.yaml")
        return
    if args.recipe is None:
        recipes = shipped_recipes()
        for name, path in recipes.items():
            summary = read_text(path).partition("\n")[0].removeprefix("# ")
            print(f"{name:{max(map(len, recipes))}}  {summary}")
        return
    logging.getLogger("fv_harness").setLevel(logging.INFO)
    run = plan_recipe(args.recipe, args.overrides)
    if args.dry_run:
        for line in run.rehearse(args.stage, args.until, overwrite=args.overwrite):
            print(line, flush=True)
    elif model := run.execute(args.stage, args.until, overwrite=args.overwrite):
        print(model)
