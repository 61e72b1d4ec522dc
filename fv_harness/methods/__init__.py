"""What `fv train` trains. Each package has a config, a pipeline and recipes, and is imported only when it is used."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fv_harness.errors import FvError
from fv_harness.training.recipe import find_recipe, load_config, read_recipe, shipped_recipes

if TYPE_CHECKING:
    from fv_harness.training.engine import Training

__all__ = ["METHODS", "build_trie", "find_recipe", "plan_recipe", "shipped_recipes"]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Method:
    """One trainer.

    Attributes:
        config: The class in its `config.py` that a recipe becomes.
        key: A recipe is this method's if it has this key, and none of an earlier method's.
        folder_key: The key that names a run's folder.
        needs: The modules that it imports beyond the base install. Some are first imported hours into a run.
        extra: The one that installs them.
    """

    package: str
    config: str
    key: str
    folder_key: str
    needs: tuple[str, ...] = ()
    extra: str = ""

    def module(self, name: str) -> Any:
        """One of the package's modules."""
        if missing := [module for module in self.needs if not find_spec(module)]:
            raise FvError(f'{self.package} needs {missing[0]}. Install it with: pip install ".[{self.extra}]"')
        return import_module(f"{__name__}.{self.package}.{name}")


METHODS = {
    "chain": Method("chain_ranker", "ChainConfig", "chain", "output_dir"),
    "verifier": Method("nli_verifier", "TuningConfig", "classifier", "output"),
    "mrr_fv": Method("mrr_fv", "TrainingConfig", "data", "output_dir", ("torch_geometric",), "mrr-fv"),
    "tfv_rl": Method("tfv_rl", "TfvRlConfig", "model", "output", ("trl", "peft", "bs4", "protego"), "train"),
}


def plan_recipe(recipe: str | Path, overrides: Sequence[str] = ()) -> "Training":
    """The run that a recipe calls for, changed by `section.key=value` overrides."""
    from fv_harness.methods.migration import migrate
    from fv_harness.training.evaluation_claims import Exclusion

    path = find_recipe(recipe)
    values = read_recipe(path, overrides)
    name = next((name for name, method in METHODS.items() if method.key in values), None)
    if name is None:
        raise FvError(f"{path} is no recipe. Start from one of those that `fv train` lists.")
    # The config comes first, so that a mistake in the recipe does not wait for the pipeline's imports.
    method = METHODS[name]
    config = load_config(getattr(method.module("config"), method.config), path, overrides)
    plan, exclusion = method.module("pipeline").plan, Exclusion.of_run(getattr(config, method.folder_key).expanduser())
    training: Training = plan(config, exclusion)
    if exclusion.settled and not training.has_begun():
        training = plan(config, exclusion := Exclusion())
    if exclusion.too_late:
        logger.warning(
            "A benchmark that was fetched after this run began to train has %d of its claims. The run keeps its data, "
            "and evaluations will count those as seen in training. A run with another %s leaves them out.",
            *(len(exclusion.too_late), method.folder_key),
        )
    migration = partial(migrate, name, config, training)
    return replace(training, folder_key=method.folder_key, migrate=migration, exclusion=exclusion)


def build_trie(corpus: Path, model: str) -> Path:
    """The folder of the trie by which an MRR-FV model searches this corpus, built if need be."""
    trie: Path = METHODS["mrr_fv"].module("indexing").build_trie(corpus, model)
    return trie
