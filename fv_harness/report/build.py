"""Puts a report together, and writes it in each format."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from tqdm import tqdm

from fv_harness._util.files import write_text
from fv_harness.errors import FvError
from fv_harness.report.closed_book import warn_of_missing_gains
from fv_harness.report.entries import Entry, line_up
from fv_harness.report.formats.data import to_csv, to_json
from fv_harness.report.formats.page import to_page
from fv_harness.report.formats.text import to_latex, to_markdown
from fv_harness.report.seeds import check_repeats, name_repeats
from fv_harness.report.tables import counts as count_tables
from fv_harness.report.tables import scores as score_tables
from fv_harness.report.tables.calibration import calibration
from fv_harness.report.tables.conditions import conditions
from fv_harness.report.tables.probes import probes, warn_of_lone_probes
from fv_harness.report.tables.summary import main_table
from fv_harness.report.tables.table import Section
from fv_harness.runs.garbage import NEVER, rarely_collecting
from fv_harness.runs.outputs import check_outputs
from fv_harness.runs.reading import read_runs
from fv_harness.runs.run import SETTINGS, Run

_TEXT_FORMATS = {".md": to_markdown, ".tex": to_latex, ".csv": to_csv, ".json": to_json}
_PAGE_SUFFIXES = (".html", ".htm")


@rarely_collecting(NEVER)
def write_report(
    paths: Sequence[Path],
    outputs: Sequence[Path],
    seeds: Mapping[str, Sequence[Path]] | None = None,
    *,
    private_text: bool = False,
) -> None:
    """Reports on the runs under `paths` and in `seeds`, in the format that each output's suffix names.

    Args:
        seeds: By a system's name, the runs that are its repeats.
        private_text: Whether a page may quote text that must not be republished.
    """
    seeds = seeds or {}
    paths = [*paths, *(path for repeats in seeds.values() for path in repeats)]
    for output in outputs:
        if output.suffix.lower() not in (*_PAGE_SUFFIXES, *_TEXT_FORMATS):
            raise FvError(f"Cannot write a report to {output}. End its name in .html, .md, .tex, .csv or .json.")
    check_outputs(outputs, paths)
    names, runs = name_repeats(seeds), read_runs(paths)
    groups = {f"section-{number}": entries for number, entries in enumerate(line_up(runs, names))}
    if not groups:
        raise FvError("A probe has no scores. Add the same model's run without fv_probe, to hold it against.")
    check_repeats(seeds, list(groups.values()))
    everything = [entry for entries in groups.values() for entry in entries]
    warn_of_missing_gains(everything)
    warn_of_lone_probes(runs, everything)
    progress = tqdm(groups.items(), desc="Intervals and tests", unit=" sections", delay=2, leave=False)
    sections = [_section(anchor, entries, everything, runs) for anchor, entries in progress]
    if summary := main_table(groups):
        sections.insert(0, Section("summary", "", (), summary))
    for output in outputs:
        render = _TEXT_FORMATS.get(output.suffix.lower())
        write_text(output, render(sections) if render else to_page(sections, groups, runs, private_text=private_text))


def _section(anchor: str, entries: Sequence[Entry], everything: Sequence[Entry], runs: Sequence[Run]) -> Section:
    first = entries[0].evaluation
    tables = [
        *score_tables.scores(entries),
        *score_tables.published(entries),
        *score_tables.gains(entries, everything),
        *score_tables.differences(entries),
        *count_tables.flips(entries),
        *probes(entries, runs),
        *calibration(entries),
        *(table for entry in entries for table in (count_tables.confusion(entry), *count_tables.errors(entry))),
        conditions(entries),
    ]
    whose = defaultdict(list)
    for entry in entries:
        for caveat in entry.evaluation.caveats():
            whose[caveat].append(entry.label)
    caveats = [note if len(who) == len(entries) else f"{note} ({'; '.join(who)})" for note, who in whose.items()]
    return Section(anchor, f"{first.data}{entries[0].suffix}, {SETTINGS[first.setting]}", caveats, tables)
