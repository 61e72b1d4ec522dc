"""What a stage is: files in, one file or folder out, and a report."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from fv_harness.errors import FvError
from fv_harness.files import read_text, sha256, write_text
from fv_harness.tfv_rl.config import TfvRlConfig
from fv_harness.tfv_rl.examples import Example
from fv_harness.tfv_rl.layout import RunFolder
from fv_harness.tfv_rl.records import Split
from fv_harness.training.storage import digest, read_rows

# The version of a run's folder: its layout, reports, rows and journals.
RUN_FORMAT = 1

Report = dict[str, Any]


class Stage(ABC):
    """One step of the recipe.

    Attributes:
        distributed: Whether every process takes part, or only the first.
        rivals: The other stages that write the same output.
        users: The stages of a variant that build on this output, if it is a model or samples that variants share.
    """

    name: ClassVar[str]
    distributed: ClassVar[bool] = False
    rivals: ClassVar[tuple[str, ...]] = ()
    users: ClassVar[tuple[str, ...]] = ()

    def __init__(self, config: TfvRlConfig) -> None:
        self.config = config
        self.files = RunFolder(config)

    @abstractmethod
    def inputs(self) -> list[Path]:
        """The files and adapter folders that it reads."""

    @abstractmethod
    def output(self) -> Path:
        """What it writes."""

    @abstractmethod
    def settings(self) -> object:
        """All else that its output depends on."""

    @abstractmethod
    def run(self) -> Report:
        """Does the work, and returns its counts."""

    @contextmanager
    def replacing(self) -> Iterator[None]:
        """Withdraws the output's reports while the stage runs, so that none can vouch for what another run wrote.

        A report without a fingerprint stands in for them, and marks the output as ours if the run is killed.
        They come back if the run stops before it has touched the output.
        """
        earlier, state = {path: read_text(path) for path in self._reports()}, _state(self.output())
        self._write_report({"format": RUN_FORMAT})
        try:
            for path in earlier.keys() - {self.report_path()}:
                path.unlink()
            yield
        except BaseException:
            if _state(self.output()) == state:
                for path, text in earlier.items():
                    write_text(path, text)
                if self.report_path() not in earlier:
                    self.report_path().unlink()
            raise

    def finish(self, report: Report) -> None:
        """Writes the report, which marks the stage as done."""
        written = {"sha256": sha256(self.output())} if self.output().is_file() else {}
        self._write_report({"format": RUN_FORMAT, "fingerprint": self.fingerprint} | written | report)

    def _write_report(self, report: Report) -> None:
        write_text(self.report_path(), json.dumps(report, indent=2) + "\n")

    @cached_property
    def fingerprint(self) -> str:
        """Changes when the settings or the inputs' content do. It is taken once, before the stage runs."""
        return digest(self.name, self.settings(), [content_hash(path) for path in self.inputs()])

    def report_path(self) -> Path:
        """Beside the output, in `reports/`."""
        return self.output().parent / "reports" / f"{self.name}.json"

    def _reports(self) -> list[Path]:
        return [path for name in (self.name, *self.rivals) if (path := self.report_path().with_stem(name)).exists()]

    def report(self) -> Report | None:
        """The report of the last run, if that finished and its output is still there."""
        if not (self.report_path().exists() and self.output().exists()):
            return None
        report: Report = json.loads(read_text(self.report_path()))
        if report.get("format") != RUN_FORMAT:
            raise FvError(f"{self.report_path()} is from another release of fv_harness. Upgrade, or change output.")
        return report if "fingerprint" in report else None

    def is_foreign(self) -> bool:
        """Whether there is an output that no stage wrote."""
        return self.output().exists() and not self._reports()

    def is_edited(self) -> bool:
        """Whether the output is a file that has changed since the stage wrote it."""
        written = (self.report() or {}).get("sha256")
        return written is not None and written != sha256(self.output())

    def examples(self, split: Split) -> list[Example]:
        """One split of the decomposition's output."""
        examples = [example for example in read_rows(self.files.examples, Example) if example.split == split]
        if not examples:
            raise FvError(f"{self.files.examples} has no {split} example. Add articles, or change filter.held_out.")
        return examples


def _state(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_ctime_ns) if path.exists() else None


def content_hash(path: Path) -> list[str]:
    """The hash of a file, or of each set of weights in a folder."""
    return [sha256(file) for file in ([path] if path.is_file() else sorted(path.glob("*.safetensors")))]
