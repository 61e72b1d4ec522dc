"""`fv submit`."""

import argparse
from pathlib import Path


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("submit", help="a checked leaderboard file from a run")
    parser.add_argument("path", type=Path, metavar="RUN", help="lm-eval's --output_path, or the --out of fv score")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    parser.add_argument("--task", help="which task or group, if the run holds several")
    parser.add_argument(
        "--marked", action="store_true", help="accept a partial run, or one that may have seen gold, and mark the file"
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from fv_harness.predictions.submission import choose, write_submission
    from fv_harness.runs.outputs import check_outputs
    from fv_harness.runs.reading import read_runs

    check_outputs([args.out], [args.path])
    print(write_submission(choose(read_runs([args.path], args.task)), args.out, marked=args.marked))
