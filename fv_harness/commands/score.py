"""`fv score`."""

import argparse
import json
from pathlib import Path

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.scorecard import score_file


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("score", help="official metrics for a leaderboard-format file")
    parser.add_argument("benchmark", type=str.lower, choices=BENCHMARKS)
    parser.add_argument("predictions", type=Path)
    parser.add_argument("--gold", type=Path, metavar="FILE", help="labelled claims (default: the tasks' split)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    card = score_file(BENCHMARKS[args.benchmark], args.predictions, args.gold)
    print(json.dumps(card.as_json()) if args.json else card.as_text())
