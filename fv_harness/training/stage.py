"""What a stage is: earlier stages' outputs in, one file or folder out, and a report that says what it was made from."""

import json
import logging
import os
import shutil
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic_core import to_json

from fv_harness._util.files import atomic_folder, atomic_path, read_text, recover_folder, sha256, write_text
from fv_harness.errors import FvError
from fv_harness.training.basis import Basis, Content, differences
from fv_harness.training.storage import content_hash, digest

logger = logging.getLogger(__name__)

# The version of the stages' reports and checkpoints. methods/migration.py reads version 1.
RUN_FORMAT = 2

Report = dict[str, Any]

_BASIS_FILE = "basis.json"


@dataclass(eq=False)
class Stage:
    """A step that is done when its output is there, and its report has the settings and inputs of now.

    Attributes:
        work: Writes the output at the path that it is given, and may return its counts. The path takes the
            output's place afterwards. It is an empty folder, unless the output's name has a suffix.
        folder: The run's folder.
        settings: All that the output depends on, beside the inputs.
        holds_weights: Whether only `--overwrite` may replace the output, or change what it was made from.
        distributed: Whether every process takes part, or only the first.
        reads_sources: Whether it reads files of the user's that later stages do not need at hand.
        rivals: The other stages that may have written the same output.
        shared_with: Finished work outside this run's stages that was made from the output.
        successor: A later stage whose output holds all of this one, which may then be deleted.
        precheck: Raises what would otherwise be met only when the stages before this one have run.
        migrated: Stands in for the report of an earlier release.
    """

    name: str
    work: Callable[[Self, Path], Report | None]
    inputs: Sequence[Self]
    output: Path
    folder: Path = field(kw_only=True)
    settings: Callable[[], Basis] = dict
    holds_weights: bool = False
    distributed: bool = False
    reads_sources: bool = False
    rivals: Sequence[str] = ()
    shared_with: Sequence[Path] = ()
    successor: Self | None = None
    precheck: Callable[[], object] = lambda: None
    migrated: Report | None = None

    def basis(self) -> Basis:
        """What the output would be made from now."""
        return self.settings() | {"input": {maker.name: maker._content() for maker in self.inputs}}

    def report(self) -> Report:
        """The report of the last run that finished, whether or not its output is still there."""
        if self.migrated is not None or not self.report_path.exists():
            return self.migrated or {}
        report: Report = json.loads(read_text(self.report_path))
        if report.get("format", 0) > RUN_FORMAT:
            raise FvError(f"{self.report_path} is from a later release of fv_harness. Upgrade to read it.")
        return report

    def change(self) -> str | None:
        """In words, what has changed since the stage last ran; `None` if nothing has, or if it never ran."""
        if not (report := self.report()):
            return f"the stage {self.writers()[0]} wrote it, and not {self.name}" if self.writers() else None
        if "basis" not in report:
            return f"an earlier release ran the stage {self.name} with other settings or data"
        return next(differences(report["basis"], self.basis()), None)

    def is_done(self) -> bool:
        """Whether there is nothing left to do."""
        if not self.report() or self.change():
            return False
        return self.output.exists() or bool(self.successor and self.successor.is_done())

    def has_begun(self) -> bool:
        """Whether it is done or has a checkpoint, and the stages before it would leave its inputs as they are."""
        return self._inputs_stand() and (self.is_done() or any(self.checkpoints.parent.glob("*/checkpoint-*")))

    def _inputs_stand(self) -> bool:
        for maker in self.inputs:
            # A stage whose sources are not at hand cannot run again.
            with suppress(FvError):
                if maker.change() or not maker._inputs_stand():
                    return False
        return True

    def is_users(self) -> bool:
        """Whether the output is a file that the user has written or edited."""
        return self.output.is_file() and self.report().get("sha256") != sha256(self.output)

    def writers(self) -> list[str]:
        """Those of this stage and its rivals that have left a report."""
        return [name for name in (self.name, *self.rivals) if self.report_path.with_stem(name).exists()]

    def check_output(self) -> None:
        """Refuses to replace what a user wrote."""
        if self._is_foreign():
            cause = "was not written by a stage"
        elif self.output.is_file() and self.report().get("sha256") not in (None, sha256(self.output)):
            cause = "has been edited"
        else:
            return
        raise FvError(
            f"{self.output} {cause}, and the stage {self.name} would replace it. "
            "Move it away, or name only later stages with --stage."
        )

    def check_inputs(self, coming: Collection[str] = ()) -> None:
        """An input may be the user's own file. One of ours must follow from the recipe, or be among those `coming`."""
        for maker in (each for each in self.inputs if each.name not in coming):
            if not maker.output.exists() and not self.is_done():
                raise FvError(f"{self.name} needs {maker.output}. Run the stage {maker.name} first.")
            if not maker.reads_sources and not maker._is_foreign():
                maker.check_inputs(coming)
                if change := maker.change():
                    raise FvError(f"{maker.output} is out of date: {change}. Run the stage {maker.name} again.")

    @property
    def checkpoints(self) -> Path:
        """Other settings or data never resume from these, nor other processes, whose steps cover other rows."""
        basis = {"stage": self.name} | self.basis()
        begun = sorted(self.folder.glob(f"checkpoints/*/{_BASIS_FILE}"))
        same = (path.parent for path in begun if not any(differences(json.loads(read_text(path)), basis)))
        folder = next(same, self.folder / "checkpoints" / digest(basis))
        return folder / f"processes-{os.environ.get('WORLD_SIZE', '1')}"

    def claim_checkpoints(self, folder: Path) -> None:
        """Marks a folder in `checkpoints/` as that of this stage, with the settings and inputs of now."""
        write_text(folder / _BASIS_FILE, to_json({"stage": self.name} | self.basis(), indent=2).decode())

    def run(self, *, first: bool) -> None:
        """Does the work. `first` says whether this is the first process, which alone writes the output.

        The new report waits beside the old one while the output is replaced, so that after a kill at any moment
        `recover` can tell which of the two speaks for it.
        """
        if not first:
            self.work(self, self.output)
            return
        started, basis = time.monotonic(), self.basis()
        if checkpoints := self.distributed and self.checkpoints:
            self.claim_checkpoints(checkpoints.parent)
            if any(checkpoints.parent.glob("*/checkpoint-*")) and not any(checkpoints.glob("checkpoint-*")):
                logger.warning("%s starts again, as its checkpoints are of another number of processes.", self.name)
        with (atomic_path if self.output.suffix else atomic_folder)(self.output) as target:
            counts = (self.work(self, target) or {}) | {"seconds": round(time.monotonic() - started, 1)}
            write_text(self._waiting_path, self._text({"sha256": _whole_hash(target)} | counts, basis))
        self._accept(self.name)
        if checkpoints:
            shutil.rmtree(checkpoints.parent)
        logger.info("%s: %s", self.name, json.dumps({key: value for key, value in counts.items() if key != "log"}))
        if counts.get("failed"):
            logger.warning("Items that failed are left out. `--stage %s` retries a server's failures.", self.name)

    def was_cut_off(self) -> bool:
        """Whether a run ended while it was putting the output in place."""
        return self._waiting_path.exists()

    def recover(self) -> None:
        """Ends what a killed run began: the output is the old or the new one, whole, and has its own report."""
        if not self.output.suffix:
            recover_folder(self.output)
        if self.was_cut_off():
            waiting = json.loads(read_text(self._waiting_path))
            if self.output.exists() and waiting["sha256"] == _whole_hash(self.output):
                self._accept(waiting["stage"])
            else:
                self._waiting_path.unlink()

    def adopt(self, counts: Report, *, write: bool) -> None:
        """Counts an earlier release's output as made from the settings and inputs of now."""
        text = self._text(counts, self.basis())
        self.migrated = json.loads(text)
        if write:
            write_text(self.report_path, text)

    @property
    def report_path(self) -> Path:
        """Where the report is kept."""
        return self.output.parent / "reports" / f"{self.name}.json"

    @property
    def _waiting_path(self) -> Path:
        return self.report_path.with_name(f".{self.output.name}.json")

    def _text(self, counts: Report, basis: Basis) -> str:
        return to_json({"format": RUN_FORMAT, "stage": self.name} | counts | {"basis": basis}, indent=2).decode() + "\n"

    def _accept(self, writer: str) -> None:
        for name in self.writers():
            self.report_path.with_stem(name).unlink()
        self._waiting_path.replace(self.report_path.with_stem(writer))
        self.migrated = None

    def _content(self) -> Content:
        """Of a file that has been deleted, what it was. Of a folder, only the weights count."""
        if self.output.suffix:
            return Content(
                self.output.name, sha256(self.output) if self.output.exists() else self.report().get("sha256")
            )
        return Content(self.output.name, digest(content_hash(self.output)) if self.output.exists() else None)

    def _is_foreign(self) -> bool:
        return self.output.exists() and not self.writers() and self.migrated is None


def _whole_hash(path: Path) -> str:
    if path.is_file():
        return sha256(path)
    return digest([sha256(file) for file in sorted(path.rglob("*")) if file.is_file()])
