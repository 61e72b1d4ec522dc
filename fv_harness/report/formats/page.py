"""The report as one HTML page that needs nothing else."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from fv_harness._util.files import printable, read_text
from fv_harness.report.entries import Entry
from fv_harness.report.formats.browser import section_data
from fv_harness.report.tables.table import Section, points
from fv_harness.runs.run import Run

_TEMPLATES = Path(__file__).with_name("templates")
_SCRIPTS = ("search.js", "cards.js", "report.js")
_COLOURS = 7


def to_page(
    sections: Sequence[Section], groups: Mapping[str, Sequence[Entry]], runs: Sequence[Run], *, private_text: bool
) -> str:
    """`groups` holds each section's entries by its anchor. Text that may not be republished needs `private_text`."""
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    entries = [entry for each in groups.values() for entry in each]
    systems = dict.fromkeys(name for entry in entries for name in (entry.repeat_of, entry.system) if name)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "check_circular": False}
    environment.filters["points"] = points
    environment.globals["colours"] = {system: f"c{number % _COLOURS}" for number, system in enumerate(systems)}
    script = "\n".join(['"use strict";', *(read_text(_TEMPLATES / name) for name in _SCRIPTS)])
    benchmarks = [entry.evaluation.benchmark for entry in entries]
    page = environment.get_template("report.html").render(
        sections=sections,
        groups=groups,
        data={
            anchor: section_data(each, runs, quotes=private_text or not each[0].evaluation.benchmark.private_text)
            for anchor, each in groups.items()
        },
        runs=list(dict.fromkeys(entry.run.label for entry in entries)),
        private=list(dict.fromkeys(benchmark.title for benchmark in benchmarks if benchmark.private_text)),
        private_text=private_text,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=version("fv_harness"),
    )
    return printable(page)
