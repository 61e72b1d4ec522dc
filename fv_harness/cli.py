"""The `fv` command. Each subcommand imports what it needs, so that the light ones start at once."""

import argparse
import json
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.base import count_unresolved
from fv_harness.benchmarks.scorecard import score_file
from fv_harness.errors import FvError


def _prepare(args: argparse.Namespace) -> None:
    benchmark = BENCHMARKS[args.benchmark]
    split = benchmark.load_split(args.split)
    print(f"{benchmark.title} {split.name}: {len(split.claims):,} claims ({split.source.standing} file)")
    if benchmark.corpus_file:
        corpus = benchmark.corpus()
        standing = benchmark.corpus_source().standing
        print(f"Corpus: {corpus.num_pages:,} pages, {corpus.num_sentences:,} sentences ({standing} file)")
        print(f"Folder: {corpus.path}")
    unresolved = count_unresolved(split.claims, benchmark.document_reader(split))
    print(f"Claims without a whole gold set in the text: {unresolved:,}")


def _score(args: argparse.Namespace) -> None:
    card = score_file(BENCHMARKS[args.benchmark], args.predictions, args.gold)
    print(json.dumps(card.as_json()) if args.json else card.as_text())


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fv", description="Evaluate fact verifiers. Tasks run with lm_eval.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    prepare = commands.add_parser("prepare", help="download, check and index a benchmark")
    prepare.add_argument("benchmark", type=str.lower, choices=BENCHMARKS)
    prepare.add_argument("--split", help="the split to fetch (default: the one that the tasks use)")
    prepare.set_defaults(run=_prepare)

    score = commands.add_parser("score", help="official metrics for a leaderboard-format file")
    score.add_argument("benchmark", type=str.lower, choices=BENCHMARKS)
    score.add_argument("predictions", type=Path)
    score.add_argument("--gold", type=Path, metavar="FILE", help="labelled claims (default: the tasks' split)")
    score.add_argument("--json", action="store_true", help="print one JSON object")
    score.set_defaults(run=_score)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one subcommand and returns the exit status."""
    args = _parser().parse_args(argv)
    logging.basicConfig(format="fv: %(message)s")
    try:
        args.run(args)
    except (FvError, OSError) as error:
        print(f"fv: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("fv: interrupted. Run the command again to resume.", file=sys.stderr)
        return 130
    return 0
