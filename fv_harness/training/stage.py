"""What a stage is: earlier stages' outputs in, one file or folder out, and a way to tell that it is done."""

import json
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from fv_harness._util.files import read_text, sha256, write_text
from fv_harness.errors import FvError
from fv_harness.training.storage import content_hash, digest

logger = logging.getLogger(__name__)

# The version of tracked stages' reports, and of the rows and journals beside them.
RUN_FORMAT = 1

Report = dict[str, Any]


@dataclass
class Stage:
    """A step that is done once its output exists, which must therefore appear whole or not at all.

    Attributes:
        work: Writes the output, and may return its counts.
        distributed: Whether every process takes part, or only the first.
        superseded_by: Later outputs that hold all of this one, which may then be deleted.
        precheck: Raises what would otherwise be met only when the stages before this one have run.
    """

    name: str
    work: Callable[[Self], Report | None]
    inputs: Sequence[Self]
    output: Path
    distributed: bool = False
    superseded_by: Sequence[Path] = ()
    precheck: Callable[[], object] = lambda: None

    def check(self) -> None:
        """Refuses, before any stage runs, a run that this stage could not finish."""
        self.precheck()

    def is_done(self) -> bool:
        """Whether there is nothing left to do."""
        return any(path.exists() for path in (self.output, *self.superseded_by))

    def is_due(self, *, retry: bool) -> bool:
        """Whether it is to run now. With `retry`, a stage that is done tries its failed items again."""
        if self.is_done():
            return False
        self._check_inputs()
        return True

    def run(self, *, first: bool) -> None:
        """Does the work. `first` says whether this is the first process."""
        self.work(self)

    def _check_inputs(self) -> None:
        for maker in self.inputs:
            if not maker.output.exists():
                raise FvError(f"{self.name} needs {maker.output}. Run the stage {maker.name} first.")


@dataclass(kw_only=True)
class TrackedStage(Stage):
    """A stage whose report says what its output was made from, so that it runs again when that changes.

    Attributes:
        folder: The run's folder.
        settings: All that the output depends on, beside the inputs.
        sources: The user's files that it reads. Later stages do not need them at hand.
        rivals: The other stages that write the same output.
    """

    folder: Path
    settings: Callable[[], object]
    sources: Callable[[], list[Path]] | None = None
    rivals: Sequence[str] = ()

    @cached_property
    def fingerprint(self) -> str:
        """Changes when the settings or the inputs' content do. It is taken once, before the stage runs."""
        read = self.sources() if self.sources else [maker.output for maker in self.inputs]
        return digest(self.name, self.settings(), [content_hash(path) for path in read])

    @property
    def checkpoints(self) -> Path:
        """Other settings or data never resume from these, nor other processes, whose steps cover other rows."""
        return self.folder / "checkpoints" / self.fingerprint / f"processes-{os.environ.get('WORLD_SIZE', '1')}"

    @property
    def _report_path(self) -> Path:
        return self.output.parent / "reports" / f"{self.name}.json"

    def report(self) -> Report:
        """The report of the last run; empty unless that finished and its output is still there."""
        if not (self._report_path.exists() and self.output.exists()):
            return {}
        report: Report = json.loads(read_text(self._report_path))
        if report.get("format") != RUN_FORMAT:
            raise FvError(f"{self._report_path} is from another release of fv_harness. Upgrade, or change output.")
        return report if "fingerprint" in report else {}

    def check(self) -> None:
        super().check()
        if self._is_foreign():
            raise self._would_replace("was not written by a stage")

    def is_done(self) -> bool:
        return self.report().get("fingerprint") == self.fingerprint

    def is_due(self, *, retry: bool) -> bool:
        self._check_inputs()
        report = self.report()
        if self.is_done() and not (retry and report.get("failed")):
            return False
        if "sha256" in report and report["sha256"] != sha256(self.output):
            raise self._would_replace("has been edited")
        return True

    def run(self, *, first: bool) -> None:
        started = time.monotonic()
        with self._replacing() if first else nullcontext():
            report = (self.work(self) or {}) | {"seconds": round(time.monotonic() - started, 1)}
        if first:
            self._finish(report)

    def _check_inputs(self) -> None:
        """An input may be the user's own file. One that we made must still follow from the config."""
        super()._check_inputs()
        for maker in self.inputs:
            if not maker.sources and not maker._is_foreign():
                maker._check_inputs()
                if not maker.is_done():
                    raise FvError(
                        f"{maker.output} was made from other settings or data. Run the stage {maker.name} again."
                    )

    @contextmanager
    def _replacing(self) -> Iterator[None]:
        """Withdraws the output's reports while the stage runs, so that none can vouch for what another run wrote.

        A report without a fingerprint stands in for them, and marks the output as ours if the run is killed.
        They come back if the run stops before it has touched the output.
        """
        earlier, state = {path: read_text(path) for path in self._reports()}, _state(self.output)
        self._write_report({})
        try:
            for path in earlier.keys() - {self._report_path}:
                path.unlink()
            yield
        except BaseException:
            if _state(self.output) == state:
                for path, text in earlier.items():
                    write_text(path, text)
                if self._report_path not in earlier:
                    self._report_path.unlink()
            raise

    def _finish(self, report: Report) -> None:
        written = {"sha256": sha256(self.output)} if self.output.is_file() else {}
        self._write_report({"fingerprint": self.fingerprint} | written | report)
        if self.distributed:
            shutil.rmtree(self.checkpoints.parent)
        logger.info("%s: %s", self.name, json.dumps({key: value for key, value in report.items() if key != "log"}))
        if report.get("failed"):
            logger.warning("Items that failed are left out. `--stage %s` retries a server's failures.", self.name)

    def _write_report(self, report: Report) -> None:
        write_text(self._report_path, json.dumps({"format": RUN_FORMAT} | report, indent=2) + "\n")

    def _reports(self) -> list[Path]:
        return [path for name in (self.name, *self.rivals) if (path := self._report_path.with_stem(name)).exists()]

    def _is_foreign(self) -> bool:
        return self.output.exists() and not self._reports()

    def _would_replace(self, cause: str) -> FvError:
        return FvError(
            f"{self.output} {cause}, and the stage {self.name} would replace it. "
            "Move it away, or name only later stages with --stage."
        )


def _state(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_ctime_ns) if path.exists() else None
