"""`fv report`."""

import argparse
from pathlib import Path


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("report", help="scores, errors and comparisons as a page, tables or data")
    parser.add_argument(
        "runs", type=Path, nargs="+", metavar="RUN", help="a run's folder; the others are compared with the first"
    )
    parser.add_argument(
        "--out",
        type=Path,
        action="append",
        required=True,
        metavar="FILE",
        help=".html, .md, .tex, .csv or .json; can be repeated",
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from fv_harness.report.build import write_report

    write_report(args.runs, args.out)
    for path in args.out:
        print(f"Wrote {path}")
