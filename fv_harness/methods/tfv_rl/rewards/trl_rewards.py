"""The rewards as TRL's reward functions."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from datasets import Dataset

from fv_harness.errors import Failure, FvError
from fv_harness.methods import find_recipe
from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.methods.tfv_rl.rewards.pairs import Scored
from fv_harness.methods.tfv_rl.rewards.rewarder import REWARDS, Reward, Rewarder, was_judged
from fv_harness.methods.tfv_rl.rewards.scoring import load_rewarder
from fv_harness.methods.tfv_rl.run_folder import RunFolder
from fv_harness.training.recipe import load_config


class TrlRewards:
    """Each method is a reward function for raw completions and a dataset with the column `example_id`.

    A batch is scored once for all of them. Where a judge fails they all give `None`, and TRL
    leaves that completion out.
    """

    def __init__(self, rewarder: Rewarder) -> None:
        self._rewarder = rewarder
        self._batch: list[tuple[str, str]] = []
        self._rewards: list[Reward | Failure] = []

    @classmethod
    def from_recipe(cls, recipe: str | Path, *overrides: str) -> Self:
        """The rewards of a recipe, named as for `fv train`, over the training examples that its run has made."""
        config = load_config(TfvRlConfig, find_recipe(recipe), overrides)
        files = RunFolder(config)
        for stage, path in {"decompose": files.examples, "combiner": files.combiner}.items():
            if not path.exists() and (stage == "decompose" or config.rewards.fits_combiner):
                raise FvError(f"The rewards need {path}. Run `fv train {recipe} --until {stage}` first.")
        return cls(load_rewarder(config, files.read_examples("train")))

    def dataset(self) -> Any:
        """The examples as a `datasets.Dataset` for TRL, with the columns `prompt` and `example_id`."""
        return Dataset.from_list([{"prompt": each.prompt, "example_id": each.id} for each in self._rewarder.examples])

    def total(self, completions: Sequence[str], example_id: Sequence[str], **trl: Any) -> list[float | None]:
        """Eq. 5, and 0 for a wrong verdict. Logs each part's mean."""
        if "log_metric" in trl:
            # Every process must log the same names, so a part that no answer earned is logged as NaN.
            for name in REWARDS:
                if getattr(self._rewarder.config, name):
                    given = [value for value in self._part(name, completions, example_id) if value is not None]
                    trl["log_metric"](f"rewards/{name}", fmean(given or [float("nan")]))
        return self._part("total", completions, example_id)

    def prediction(self, completions: Sequence[str], example_id: Sequence[str], **_: Any) -> list[float | None]:
        """Eq. 2."""
        return self._part("prediction", completions, example_id)

    def semantic(self, completions: Sequence[str], example_id: Sequence[str], **_: Any) -> list[float | None]:
        """Eq. 3."""
        return self._part("semantic", completions, example_id)

    def structural(self, completions: Sequence[str], example_id: Sequence[str], **_: Any) -> list[float | None]:
        """Eq. 4."""
        return self._part("structural", completions, example_id)

    def strong_to_weak(self, completions: Sequence[str], example_id: Sequence[str], **_: Any) -> list[float | None]:
        """The judges' combined marks."""
        return self._part("strong_to_weak", completions, example_id)

    def evidence(self, completions: Sequence[str], example_id: Sequence[str], **_: Any) -> list[float | None]:
        """The cited sentences against the gold ones."""
        return self._part("evidence", completions, example_id)

    def scored(self) -> list[Scored]:
        """The last batch's answers that have a reward."""
        results = zip(self._batch, self._rewards, strict=True)
        return [Scored(key, text, reward) for (key, text), reward in results if isinstance(reward, Reward)]

    def judged(self) -> list[Reward | Failure]:
        """The last batch's results for the answers that a wrong verdict did not settle."""
        return list(filter(was_judged, self._rewards))

    def _part(self, name: str, completions: Sequence[str], example_ids: Sequence[str]) -> list[float | None]:
        batch = list(zip(example_ids, completions, strict=True))
        if batch != self._batch:
            self._rewards, self._batch = self._rewarder.score(example_ids, completions), batch
        return [None if isinstance(reward, Failure) else getattr(reward, name) for reward in self._rewards]
