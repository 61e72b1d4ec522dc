"""What a stage is: files in, one file or folder out, and a report."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from fv_harness.errors import FvError
from fv_harness.files import read_text, sha256, write_text
from fv_harness.tfv_rl.config import TfvRlConfig
from fv_harness.tfv_rl.examples import Example
from fv_harness.tfv_rl.layout import RunFolder
from fv_harness.tfv_rl.records import Split
from fv_harness.tfv_rl.storage import digest, read_rows

# The version of a run's folder: its layout, reports, rows and journals.
RUN_FORMAT = 1

Report = dict[str, Any]


class Stage(ABC):
    """One step of the recipe.

    Attributes:
        distributed: Whether every process takes part, or only the first.
    """

    name: ClassVar[str]
    distributed: ClassVar[bool] = False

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

    def finish(self, report: Report) -> None:
        """Writes the report, which marks the stage as done."""
        stamp = {"format": RUN_FORMAT, "fingerprint": self.fingerprint()}
        write_text(self.report_path(), json.dumps(stamp | report, indent=2) + "\n")

    def fingerprint(self) -> str:
        """Changes when the settings or the inputs' content do."""
        return digest(self.name, self.settings(), [content_hash(path) for path in self.inputs()])

    def report_path(self) -> Path:
        """Beside the output, in `reports/`."""
        return self.output().parent / "reports" / f"{self.name}.json"

    def report(self) -> Report | None:
        """The report of the last finished run, if its output is still there."""
        if not (self.report_path().exists() and self.output().exists()):
            return None
        report: Report = json.loads(read_text(self.report_path()))
        if report.get("format") != RUN_FORMAT:
            raise FvError(f"{self.report_path()} is from another release of fv_harness. Upgrade, or change output.")
        return report

    def examples(self, split: Split) -> list[Example]:
        """One split of the decomposition's output."""
        examples = [example for example in read_rows(self.files.examples, Example) if example.split == split]
        if not examples:
            raise FvError(f"{self.files.examples} has no {split} example. Add articles, or change filter.held_out.")
        return examples


def content_hash(path: Path) -> list[str]:
    """The hash of a file, or of each set of weights in a folder."""
    return [sha256(file) for file in ([path] if path.is_file() else sorted(path.glob("*.safetensors")))]
