"""`fv train`."""

import argparse
import logging
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from fv_harness.errors import FvError
from fv_harness.training.recipe import find_recipe, load_config, read_recipe, shipped_recipes, summary

if TYPE_CHECKING:
    from fv_harness.training.engine import Training

# What the `train` extra installs. Some are first imported hours into a run.
_NEEDED = ("accelerate", "bs4", "openai", "peft", "protego", "sentence_transformers", "torch_geometric", "trl")
_HELP = "train a model from a recipe, or list the recipes"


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
    args = parser.parse_intermixed_args(words)
    if words and args.recipe is None:
        parser.error("name a RECIPE; `fv train` alone lists them")
    return args


def _run(args: argparse.Namespace) -> None:
    if args.recipe is None:
        recipes = shipped_recipes()
        for name, path in recipes.items():
            print(f"{name:{max(map(len, recipes))}}  {summary(path)}")
        return
    path = find_recipe(args.recipe)
    if missing := [module for module in _NEEDED if not find_spec(module)]:
        raise FvError(f'Training needs {missing[0]}. Install fv_harness with its train extra: pip install ".[train]"')
    logging.getLogger("fv_harness").setLevel(logging.INFO)
    run = _plan(path, args.overrides)
    if args.dry_run:
        for line in run.rehearse(args.stage, args.until):
            print(line, flush=True)
    elif model := run.execute(args.stage, args.until):
        print(model)


def _plan(path: Path, overrides: Sequence[str]) -> "Training":
    """A recipe's method is told by the key that only that method requires."""
    values = read_recipe(path, overrides)
    if "chain" in values:
        from fv_harness.methods.chain_ranker import pipeline as chain_ranker

        return chain_ranker.plan(load_config(chain_ranker.ChainConfig, path, overrides))
    if "classifier" in values:
        from fv_harness.methods.nli_verifier.config import TuningConfig
        from fv_harness.methods.nli_verifier.pipeline import plan

        return plan(load_config(TuningConfig, path, overrides))
    if "data" in values:
        from fv_harness.methods.mrr_fv import pipeline as training
        from fv_harness.methods.mrr_fv.config import TrainingConfig

        return training.plan(load_config(TrainingConfig, path, overrides))
    if isinstance(values.get("model"), str):
        from fv_harness.methods.tfv_rl.config import TfvRlConfig

        config = load_config(TfvRlConfig, path, overrides)
        # Imported here so that a mistake in the recipe does not wait for torch.
        from fv_harness.methods.tfv_rl import pipeline

        return pipeline.plan(config)
    raise FvError(f"{path} is no recipe. Start from one of those that `fv train` lists.")
