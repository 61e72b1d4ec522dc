"""`fv report`."""

import argparse
from pathlib import Path

from fv_harness.errors import FvError


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("report", help="scores, errors and comparisons as a page, tables or data")
    parser.add_argument(
        "runs", type=Path, nargs="*", metavar="RUN", help="a run's folder; the others are compared with the first"
    )
    parser.add_argument(
        "--out",
        type=Path,
        action="append",
        required=True,
        metavar="FILE",
        help=".html, .md, .tex, .csv or .json; can be repeated",
    )
    parser.add_argument(
        "--seeds",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "RUN"),
        help="these runs are repeats of one system, which gets one row; can be repeated",
    )
    parser.add_argument(
        "--private-text",
        action="store_true",
        help="let the page quote text that may not be republished, such as PolitiFact's",
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    seeds: dict[str, list[Path]] = {}
    for name, *runs in args.seeds:
        if not name.strip() or not runs:
            raise FvError("--seeds takes a name and then the runs, as in --seeds mine runs/seed1 runs/seed2.")
        seeds.setdefault(name, []).extend(map(Path, runs))
    if not args.runs and not seeds:
        raise FvError("Give the folder of a run, or of several: fv report runs/mine --out report.html.")
    from fv_harness.report.build import write_report

    write_report(args.runs, args.out, seeds, private_text=args.private_text)
    for path in args.out:
        print(f"Wrote {path}")
