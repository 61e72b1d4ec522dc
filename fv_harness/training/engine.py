"""Runs a recipe's stages in order, passing over those that are done."""

import datetime
import gc
import logging
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from filelock import FileLock, Timeout

from fv_harness.errors import FvError
from fv_harness.training.stage import Stage

logger = logging.getLogger(__name__)

# The other processes wait while the first one collects, indexes, asks the teacher or samples.
PATIENCE = datetime.timedelta(days=14)


@dataclass(frozen=True)
class Training:
    """The stages that a recipe calls for, the folder that they write in, and the model that they lead to.

    Attributes:
        check_needs: Checks the data, models, teacher and disk for the stages named, and gives a line for each.
    """

    folder: Path
    stages: Sequence[Stage]
    model: Path
    check_needs: Callable[[Collection[str]], Iterator[str]]

    def rehearse(self, only: Sequence[str] = (), until: str | None = None) -> Iterator[str]:
        """The lines of a dry run, which raises what `execute` would, as far as that can be told without training."""
        wanted, due = self._select(only, until), list[str]()
        for stage in wanted:
            stage.check()
            if any(maker.name in due for maker in stage.inputs) or stage.is_due(retry=stage.name in only):
                due.append(stage.name)
        if due:
            yield from self.check_needs(due)
        yield "Stages:"
        for stage in wanted:
            yield f"  {stage.name:12}{'to do' if stage.name in due else 'done':7}{stage.output}"

    def execute(self, only: Sequence[str] = (), until: str | None = None) -> Path | None:
        """Runs every stage, `only` those named, or all up to `until`.

        A stage that is done is not run again. If `only` names it, though, the items that it failed on are.

        Returns:
            In the first process, the model's folder, if its stage was among them.
        """
        wanted = self._select(only, until)
        several = int(os.environ.get("WORLD_SIZE", "1")) > 1
        first = not several or PartialState(cpu=not torch.cuda.is_available(), timeout=PATIENCE).is_main_process
        with self._locked() if first else nullcontext():
            for stage in reversed(wanted) if first else ():
                stage.check()
            for stage in wanted:
                due = [first and stage.is_due(retry=stage.name in only)]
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

    def _select(self, only: Sequence[str], until: str | None) -> list[Stage]:
        """The stages that `--stage` or `--until` leaves."""
        names = [stage.name for stage in self.stages]
        if unknown := [name for name in (*only, until) if name and name not in names]:
            raise FvError(f"This config has no stage {unknown[0]!r}. Its stages are: {', '.join(names)}.")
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
