"""`fv publish`."""

import argparse
from pathlib import Path

from fv_harness.errors import FvError


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("publish", help="upload a model, the metric or a prepared data set, with its card")
    parser.add_argument(
        "path", type=Path, metavar="PATH", help="a trained model's folder, fever_score, fever, hover or scifact"
    )
    parser.add_argument("repo_id", metavar="REPO_ID", help="OWNER/NAME on the Hub")
    parser.add_argument(
        "--results", type=Path, action="extend", nargs="+", default=[], metavar="RUN", help="the model's lm-eval runs"
    )
    parser.add_argument("--license", type=str.lower, help="a model's licence as the Hub names it, such as mit")
    parser.add_argument("--private", action="store_true", help="make a new repository private")
    parser.add_argument("--dry-run", action="store_true", help="write the exact folder, and upload nothing")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the folder for --dry-run (default: dry-run/REPO_ID)")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    if args.out and not args.dry_run:
        raise FvError("--out names the folder for --dry-run. Add --dry-run, or leave --out out to upload.")
    from fv_harness.hub.plan import plan
    from fv_harness.hub.repository import require_new, require_token, upload, write_folder

    folder = args.out or Path("dry-run", args.repo_id)
    # These come first, since preparing a corpus is long work.
    if args.dry_run:
        require_new(folder)
    else:
        require_token()
    repository = plan(args.path, args.repo_id, args.results, args.license)
    if args.dry_run:
        write_folder(repository, folder)
        outcome = f"Wrote {folder}. Nothing was uploaded."
    else:
        outcome = f"Published {upload(repository, private=args.private)}"
    print(repository.listing(), outcome, sep="\n")
