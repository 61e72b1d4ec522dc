"""Runs a recipe's stages in order. It passes over those that are done, and replaces no weights unless told to."""

import datetime
import gc
import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from filelock import FileLock, Timeout

from fv_harness.errors import FvError
from fv_harness.training.evaluation_claims import Exclusion
from fv_harness.training.stage import Stage

logger = logging.getLogger(__name__)

# The other processes wait while the first one collects, indexes, asks the teacher or samples.
PATIENCE = datetime.timedelta(days=14)


@dataclass(frozen=True)
class Training:
    """The stages that a recipe calls for, the folder that they write in, and the model that they lead to.

    Attributes:
        check_needs: Checks the data, models, teacher and disk for the stages named, and gives a line for each.
        check_machine: Those of these checks that are quick and free, with which a real run begins.
        folder_key: The recipe's name for `folder`.
        migrate: Takes over what an earlier release left in the folder; in memory alone, unless it is told to write.
        exclusion: The evaluation claims that its stages leave out.
    """

    folder: Path
    stages: Sequence[Stage]
    model: Path
    check_needs: Callable[[Collection[str]], Iterator[str]]
    check_machine: Callable[[Collection[str]], Iterable[str]] = lambda _due: ()
    folder_key: str = "output"
    migrate: Callable[[bool], None] = lambda _write: None
    exclusion: Exclusion = field(default_factory=Exclusion)

    def has_begun(self) -> bool:
        """Whether the folder holds weights that this run would go on from."""
        return next(stage for stage in self.stages if stage.holds_weights).has_begun()

    def rehearse(self, only: Sequence[str] = (), until: str | None = None, *, overwrite: bool = False) -> Iterator[str]:
        """The lines of a dry run, which raises what `execute` would, as far as that can be told without training."""
        wanted = self._select(only, until)
        if any(stage.was_cut_off() for stage in self.stages):
            with self._locked():
                self._recover()
        self.migrate(False)
        due = self._foresee(wanted, only, overwrite)
        if due:
            yield from self.check_needs(due)
        yield "Stages:"
        for stage in wanted:
            replaced = " (replaces the one that is there)" if stage.name in due and stage.output.exists() else ""
            yield f"  {stage.name:12}{'to do' if stage.name in due else 'done':7}{stage.output}{replaced}"

    def execute(self, only: Sequence[str] = (), until: str | None = None, *, overwrite: bool = False) -> Path | None:
        """Runs every stage, `only` those named, or all up to `until`.

        A stage that is done is not run again, even with `overwrite`, so that such a run resumes too. If `only`
        names it, though, the items that it failed on are.

        Returns:
            In the first process, the model's folder, if its stage was among them.
        """
        wanted = self._select(only, until)
        several = int(os.environ.get("WORLD_SIZE", "1")) > 1
        first = not several or PartialState(cpu=not torch.cuda.is_available(), timeout=PATIENCE).is_main_process
        with self._locked() if first else nullcontext():
            if first:
                self._recover()
                self.migrate(True)
                for line in self.check_machine(self._foresee(wanted, only, overwrite)):
                    logger.info("%s", line)
            for stage in wanted:
                # Asked again, as only now is it known whether the stages before it have changed their outputs.
                due = [first and bool(self._foresee([stage], only, overwrite))]
                if first and stage.holds_weights:
                    self.exclusion.settle(self.folder)
                # This also holds the others back until the first has written the last stage's output.
                if several:
                    broadcast_object_list(due)
                if first:
                    logger.info("%s: %s", stage.name, "starting" if due[0] else "already done")
                if due[0] and (first or stage.distributed):
                    stage.run(first=first)
                    # The next stage needs the memory of this one's models.
                    gc.collect()
                    torch.cuda.empty_cache()
        if several:
            torch.distributed.barrier()
            torch.distributed.destroy_process_group()
        return self.model if first and any(stage.output == self.model for stage in wanted) else None

    def _foresee(self, wanted: Sequence[Stage], retried: Collection[str], overwrite: bool) -> list[str]:
        """The names of the stages that have work to do. Raises if one of them must not do it, or could not."""
        due: dict[str, str | None] = {}
        for stage in wanted:
            stage.check_inputs(due)
            change = next(filter(None, (due.get(maker.name) for maker in stage.inputs)), None) or stage.change()
            if not change and stage.name in retried and stage.report().get("failed"):
                change = f"the items that {stage.name} failed on would be tried again"
            if change or not stage.is_done():
                stage.check_output()
                if change and not overwrite:
                    self._protect(stage, change)
                due[stage.name] = change
        for stage in wanted:
            if stage.name in due:
                stage.precheck()
        return list(due)

    def _protect(self, stage: Stage, change: str) -> None:
        """Refuses a change to a stage that holds finished weights, or that any were made from."""
        affected = [stage]
        for later in self.stages:
            if any(maker in affected for maker in later.inputs):
                affected.append(later)
        finished = [each.output for each in reversed(affected) if each.holds_weights]
        finished += [path for each in affected for path in each.shared_with]
        if kept := next((path for path in finished if path.exists()), None):
            raise FvError(
                f"{kept} is finished, and was made in another way: {change}. "
                f"Give this run its own folder with {self.folder_key}=DIR, or add --overwrite to replace the old work."
            )

    def _recover(self) -> None:
        for stage in self.stages:
            stage.recover()

    def _select(self, only: Sequence[str], until: str | None) -> list[Stage]:
        """The stages that `--stage` or `--until` leaves."""
        names = [stage.name for stage in self.stages]
        if unknown := [name for name in (*only, until) if name and name not in names]:
            raise FvError(f"This recipe has no stage {unknown[0]!r}. Its stages are: {', '.join(names)}.")
        end = names.index(until) + 1 if until else None
        return [stage for stage in self.stages[:end] if stage.name in (only or names)]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            held = FileLock(self.folder / ".lock").acquire(blocking=False)
        except Timeout:
            raise FvError(f"Another run is using {self.folder}. Wait for it, or choose another folder.") from None
        with held:
            yield
