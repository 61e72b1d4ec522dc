"""Measures both errors of skipping, on sets whose annotators said which sentences are claims. No model runs.

python scripts/measure/ragtruth_skips.py FACTCHECK_BENCH.jsonl EXPERTQA.jsonl
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from fv_harness._util.files import json_lines, text_lines
from fv_harness.benchmarks.ragtruth import RagTruth
from fv_harness.errors import exit_status
from fv_harness.texts.statements import statements


def _is_skipped(sentence: str) -> bool:
    return not any(each.claim for each in statements(sentence))


def _share(skipped: Sequence[bool]) -> str:
    return f"{sum(skipped):,} of {len(skipped):,} ({100 * sum(skipped) / len(skipped):.1f}%)"


def _report(name: str, labelled: Sequence[tuple[str, bool]]) -> None:
    """Each sentence comes with whether it is worth checking."""
    claims, others = ([_is_skipped(text) for text, worthy in labelled if worthy == kind] for kind in (True, False))
    print(f"{name}: claims skipped {_share(claims)}; others judged {_share([not each for each in others])}")


def _run(args: argparse.Namespace) -> None:
    facts, experts = ([row for _, row in json_lines(text_lines(path), str(path))] for path in args.files)
    _report("Factcheck-Bench", [(row["sentence"], row["checkworthy"] == "yes") for row in facts])
    claims = [claim for row in experts for answer in row["answers"].values() for claim in answer["claims"]]
    _report("ExpertQA", [(each["claim_string"], each["worthiness"] == "Yes") for each in claims if each["worthiness"]])
    split = (benchmark := RagTruth()).load_split("train")
    marks, missed = benchmark.annotations(split), []
    for answer in split.claims:
        judged = [each for each in statements(answer.text, answer.question) if each.claim]
        for span in marks[str(answer.id)].spans:
            missed.append(not any(each.start < span.end and span.start < each.end for each in judged))
    print(f"RAGTruth's training answers: unsupported spans that no judged statement touches {_share(missed)}")


def main() -> int:
    """Returns the exit status."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs=2, metavar="FILE")
    args = parser.parse_args()
    return exit_status(parser.prog, lambda: _run(args))


if __name__ == "__main__":
    sys.exit(main())
