"""`fv score`."""

import argparse
import json
import sys
from pathlib import Path

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.custom import Custom
from fv_harness.cli._table_flags import add_table_flags
from fv_harness.errors import FvError


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("score", help="official metrics for a file of predictions")
    parser.add_argument("benchmark", type=str.lower, choices=[*BENCHMARKS, Custom.name])
    parser.add_argument("predictions", type=Path, help="in the leaderboard's format, or a table of id and label")
    parser.add_argument("--gold", type=Path, metavar="FILE", help="labelled claims (default: the tasks' split)")
    add_table_flags(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--out", type=Path, metavar="RUN", help="a new folder for a run, for fv report and fv submit")
    parser.add_argument("--name", help="what reports call the system (default: the file's name)")
    parser.add_argument(
        "--setting", choices=("open", "given", "closed"), help="what the system saw; fv submit needs it"
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from fv_harness.predictions.file import read_predictions
    from fv_harness.predictions.imported_run import check_run_folder, write_run
    from fv_harness.predictions.scorecard import Scorecard

    if args.out:
        check_run_folder(args.out)
    elif args.name or args.setting:
        raise FvError("--name and --setting describe a run. Add --out RUN, or leave them out.")
    file = read_predictions(args.benchmark, args.predictions, args.gold, args.columns, args.labels)
    card = Scorecard(file, args.setting)
    if args.out:
        print(write_run(file, args.out, name=args.name, setting=args.setting), file=sys.stderr)
    print(json.dumps(card.as_json()) if args.json else card.as_text())
