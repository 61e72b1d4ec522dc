"""Puts a report together, and writes it as a page, Markdown or LaTeX."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from fv_harness.errors import FvError
from fv_harness.files import read_text, write_text
from fv_harness.reporting import count_tables, score_tables
from fv_harness.reporting.browser import section_data
from fv_harness.reporting.closed_book import warn_of_missing_gains
from fv_harness.reporting.entries import Entry, line_up
from fv_harness.reporting.evaluation import SETTINGS, Run, TaskLog
from fv_harness.reporting.outputs import check_outputs
from fv_harness.reporting.runs import read_runs
from fv_harness.reporting.tables import Cell, Section, Table
from fv_harness.reporting.text_formats import to_latex, to_markdown

_TEMPLATES = Path(__file__).with_name("templates")
_TEXT_FORMATS = {".md": to_markdown, ".tex": to_latex}
_PAGE_SUFFIXES = (".html", ".htm")


def write_report(paths: Sequence[Path], outputs: Sequence[Path]) -> None:
    """Reports on lm-eval's output `paths`, in the format that each output's suffix names."""
    for output in outputs:
        if output.suffix.lower() not in (*_PAGE_SUFFIXES, *_TEXT_FORMATS) or output.is_dir():
            raise FvError(f"Cannot write a report to {output}. Name a file that ends in .html, .md or .tex.")
    check_outputs(outputs, paths)
    runs = read_runs(paths)
    groups = {f"section-{number}": entries for number, entries in enumerate(line_up(runs))}
    everything = [entry for entries in groups.values() for entry in entries]
    warn_of_missing_gains(everything)
    sections = [_section(anchor, entries, everything) for anchor, entries in groups.items()]
    if len(groups) > 1:
        sections.insert(0, Section("overview", "Overview", (), score_tables.overview(groups)))
    for output in outputs:
        render = _TEXT_FORMATS.get(output.suffix.lower())
        write_text(output, render(sections) if render else _page(sections, groups, runs))


def _section(anchor: str, entries: Sequence[Entry], everything: Sequence[Entry]) -> Section:
    first = entries[0].evaluation
    tables = [
        *score_tables.scores(entries),
        *score_tables.published(entries),
        *score_tables.gains(entries, everything),
        *score_tables.differences(entries),
        *count_tables.flips(entries),
        *(table for entry in entries for table in (count_tables.confusion(entry), *count_tables.errors(entry))),
        _conditions(entries),
    ]
    notes = [(entry.label, caveat) for entry in entries for caveat in entry.evaluation.caveats()]
    counts = Counter(caveat for _, caveat in notes)
    caveats = [caveat if counts[caveat] == len(entries) else f"{caveat} ({label})" for label, caveat in notes]
    return Section(anchor, f"{first.data}, {SETTINGS[first.setting]}", list(dict.fromkeys(caveats)), tables)


def _conditions(entries: Sequence[Entry]) -> Table:
    rows = []
    for entry in entries:
        each, tasks = entry.evaluation, [part.task for part in entry.evaluation.parts]
        counts = {
            "prompts had their evidence shortened": sum(case.shortened for case in each.cases if case.shown),
            "of the task's claims have no whole gold set in the text": sum(
                task.provenance.get("unresolved_claims", 0) for task in tasks
            ),
        }
        remarks = [f"{count:,} {what}" for what, count in counts.items() if count]
        files = [f"{file.name}: {file.origin}, SHA-256 {file.sha256[:12]}" for file in each.files]
        model, hardware = entry.run.model, dict.fromkeys(f"Hardware: {task.hardware}" for task in tasks)
        rows.append(
            [
                Cell(
                    entry.label,
                    tuple(
                        filter(
                            None,
                            (
                                model.public_name * (model.public_name != entry.label),
                                model.description,
                                *model.settings,
                                *hardware,
                            ),
                        )
                    ),
                ),
                Cell(
                    "a file of predictions" if each.task.imported else f"{each.name}, version {each.task.version}",
                    (*each.options, *_dates(tasks)),
                ),
                Cell(each.data, (*files, *remarks)),
            ]
        )
    return Table("What was run", ["Run", "Task", "Data"], rows, text_columns=3)


def _dates(tasks: Sequence[TaskLog]) -> list[str]:
    """When each task ran: the only sign that the weights at one path were trained again in between."""
    dates = {task.name: f"{datetime.fromtimestamp(task.date, UTC):%Y-%m-%d %H:%M} UTC" for task in tasks}
    if len(set(dates.values())) == 1:
        return [f"Ran {dates[tasks[0].name]}"]
    return [f"{name} ran {date}" for name, date in dates.items()]


def _page(sections: Sequence[Section], groups: dict[str, list[Entry]], runs: Sequence[Run]) -> str:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = read_text(_TEMPLATES / "report.js")
    return environment.get_template("report.html").render(
        sections=sections,
        groups=groups,
        data={anchor: section_data(entries, runs) for anchor, entries in groups.items()},
        runs=[run.label for run in runs],
        holds_politifact=any(entries[0].evaluation.benchmark.private_text for entries in groups.values()),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=version("fv_harness"),
    )
