"""Checks a seeded sample of a benchmark's answers as `fv.check` does, and saves each with its gold. It resumes.

python scripts/measure/ragtruth_check.py ragtruth test checked.jsonl [--answers 300] [--model NAME]
"""

import argparse
import itertools
import json
import random
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fv_harness import load_verifier
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.evidence import documents
from fv_harness.benchmarks.ragtruth import RagTruth
from fv_harness.claims import Claim, Verdict
from fv_harness.errors import exit_status
from fv_harness.texts.check import Checking, Response


def read_rows(path: Path) -> list[dict[str, Any]]:
    """The whole lines that this script wrote."""
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n")[:-1]]


def is_marked(row: dict[str, Any], statement: dict[str, Any]) -> bool:
    """Whether the statement overlaps one of its answer's unsupported spans."""
    return any(start < statement["end"] and statement["start"] < end for start, end in row["spans"])


def _sample(claims: list[Claim], count: int | None) -> list[Claim]:
    """The tasks take turns, so that a run that is stopped early is a sample too."""
    tasks = defaultdict(list)
    for claim in random.Random(0).sample(claims, len(claims)):
        tasks[claim.group].append(claim)
    turns = itertools.zip_longest(*(own[:count] for own in tasks.values()))
    return [claim for turn in turns for claim in turn if claim]


def _run(args: argparse.Namespace) -> None:
    benchmark = BENCHMARKS[args.benchmark]
    split = benchmark.load_split(args.split)
    read, marks = (
        benchmark.document_reader(split),
        benchmark.annotations(split) if isinstance(benchmark, RagTruth) else {},
    )
    rows = read_rows(args.out) if args.out.exists() else []
    done = {row["id"] for row in rows}
    checking = Checking(load_verifier(args.model), progress=False, resume=False)
    with args.out.open("a", encoding="utf-8") as out:
        out.truncate(args.out.read_bytes().rfind(b"\n") + 1)
        for claim in tqdm([each for each in _sample(list(split.claims), args.answers) if each.id not in done]):
            started = time.process_time()
            (checked,) = checking.checks([Response(claim.id, claim.text, claim.question, documents(claim, read))])
            gold = {
                "id": claim.id,
                "task": claim.group or benchmark.title,
                "source": claim.cluster,
                "unsupported": claim.label != Verdict.SUPPORTS,
                "spans": [span[:2] for span in marks[str(claim.id)].spans] if marks else None,
            }
            print(json.dumps(gold | {"seconds": time.process_time() - started, **checked}), file=out, flush=True)


def main() -> int:
    """Returns the exit status."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=("ragtruth", "faithbench"))
    parser.add_argument("split")
    parser.add_argument("out", type=Path)
    parser.add_argument("--answers", type=int, help="for each task; by default all")
    parser.add_argument("--model", help="in place of the default verifier")
    args = parser.parse_args()
    return exit_status(parser.prog, lambda: _run(args), resumes=True)


if __name__ == "__main__":
    sys.exit(main())
