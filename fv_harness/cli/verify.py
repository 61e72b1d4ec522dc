"""`fv verify`."""

import argparse
import json
import logging
import re
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fv_harness.claims import Verdict
from fv_harness.cli._table_flags import add_table_flags
from fv_harness.cli._verifier_flags import add_verifier_flags
from fv_harness.cli._verifying import (
    cited,
    in_brief,
    named_corpus,
    named_verifier,
    print_result,
    print_usage,
    print_verifier,
    verdict_counts,
)
from fv_harness.errors import FvError
from fv_harness.runs.verifying import Verifying
from fv_harness.verifiers.corpus_evidence import expanded
from fv_harness.verifiers.inputs import Result, read_sentences, read_verify_input
from fv_harness.verifiers.protocol import Question

logger = logging.getLogger(__name__)

_FILE_NAME = re.compile(r".{1,60}\.[A-Za-z]{2,7}|[\w./-]{1,200}\.[A-Za-z]{2,7}")


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser(
        "verify", help="verdict and evidence for claims, or for the statements of a model's answers"
    )
    what = parser.add_mutually_exclusive_group()
    what.add_argument("claim", nargs="?")
    what.add_argument("--claims", type=Path, metavar="FILE", help="a table of claims, which may hold their evidence")
    what.add_argument("--text", type=Path, metavar="FILE", help="a model's answer, checked statement by statement")
    what.add_argument("--answers", type=Path, metavar="FILE", help="a table of questions, answers and their contexts")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--evidence", action="extend", nargs="+", metavar="SENTENCE", help="the evidence itself")
    source.add_argument("--documents", type=Path, metavar="PATH", help="a file or folder of documents to search")
    source.add_argument("--corpus", metavar="DIR", help="a corpus to search, from `fv index` or `fv prepare`")
    parser.add_argument("--retriever", metavar="R", help="how to search; the default is that of evaluation")
    add_verifier_flags(parser)
    add_table_flags(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object for each claim, statement or row")
    answers = parser.add_argument_group("for --text and --answers")
    answers.add_argument("--question", metavar="Q", help="what the model that wrote --text was asked")
    answers.add_argument(
        "--fail-under", type=_share, metavar="SHARE", help="exit with status 1 if less than this share is supported"
    )
    answers.add_argument("--out", type=Path, metavar="PAGE.html", help="write a page with the statements marked")
    parser.set_defaults(run=_run, resumes=False)


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(text[:-1]) / 100 if text.endswith("%") else float(text)) <= 1:
            return share
    raise argparse.ArgumentTypeError(f"{text!r} is not a share. Give a number from 0 to 1, such as 0.9.")


def _run(args: argparse.Namespace) -> int:
    if (args.labels and not args.claims) or (args.columns and not (args.claims or args.answers)):
        raise FvError(
            "--columns describes the table of --claims or --answers, and --labels that of --claims. "
            "For documents, give them to `fv index`."
        )
    if file := next(
        (text for text in args.evidence or () if _FILE_NAME.fullmatch(text) and Path(text).is_file()), None
    ):
        raise FvError(f"--evidence takes the text itself, and {file} is a file. Use --documents {file}.")
    if args.question is not None and not args.text:
        raise FvError("--question goes with --text. In --answers, each row has its own.")
    if args.text or args.answers:
        from fv_harness.cli._verify_answers import check_answers

        return check_answers(args)
    if args.fail_under is not None or args.out:
        raise FvError("--fail-under and --out go with --text FILE or --answers FILE.")
    questions, labels = _questions(args)
    corpus = named_corpus(args)
    closed_book = not corpus and all(each.evidence is None for each in questions)
    verifier = named_verifier(args, closed_book=closed_book)
    single, verdicts = args.claim is not None, Counter[str | None]()
    with Verifying(verifier, corpus=corpus, retriever=args.retriever, labels=labels, resume=not single) as verifying:
        print_verifier(verifying.identity.label, closed_book=closed_book)
        for question, result in zip(questions, verifying.results(questions), strict=True):
            verdicts[result["verdict"]] += 1
            if args.json:
                print_result(json.dumps(result if single else {"id": question.id, "claim": question.claim, **result}))
            else:
                print_result(_in_full(result) if single else in_brief(question.id, question.claim, result))
    if not single:
        counts = verdict_counts(verdicts)
        print(f"{len(questions):,} claims: {counts}", file=sys.stderr)
    print_usage(verifier)
    return int(None in verdicts)


def _questions(args: argparse.Namespace) -> tuple[list[Question], Mapping[Verdict, str] | None]:
    """The claims, with the evidence of --evidence or else of their table; and its labels, if they are two."""
    if args.claims:
        questions, labels = _table(args)
    elif args.claim is None:
        raise FvError(
            "There is nothing to check. Give a claim before --evidence, --claims FILE, --text FILE or --answers FILE."
        )
    else:
        read_verify_input(args.claim, None)  # Refuses an empty claim before a model is loaded.
        questions, labels = [Question(1, args.claim, None)], None
    if args.evidence:
        sentences = expanded(read_sentences(args.evidence))
        questions = [replace(question, evidence=sentences) for question in questions]
    return questions, labels


def _table(args: argparse.Namespace) -> tuple[list[Question], Mapping[Verdict, str] | None]:
    from fv_harness.benchmarks.custom import open_claims
    from fv_harness.benchmarks.evidence import documents

    others = bool(args.evidence or args.documents or args.corpus)
    options = {"columns": args.columns, "labels": args.labels, "needs_evidence": not others}
    try:
        table = open_claims(args.claims.expanduser(), **options)
    except FvError:  # Labels that no task could score play no part.
        table = open_claims(args.claims.expanduser(), labelled=False, **options)
    split = table.load_split()
    read, has_evidence = table.document_reader(split), any(claim.pages for claim in split.claims)
    if has_evidence and others:
        logger.warning("The evidence in %s is not used, since the command names other evidence.", args.claims)
        has_evidence = False
    elif has_evidence and (bare := sum(not claim.pages for claim in split.claims)):
        logger.warning("%d of the claims in %s have no evidence, and are checked against none.", bare, args.claims)
    questions = [
        Question(claim.id, claim.text, documents(claim, read) if has_evidence else None) for claim in split.claims
    ]
    return questions, table.labels if table.two_way else None


def _in_full(result: Result) -> str:
    lines = [f"Verdict: {result['verdict'] or 'none given'}"]
    if "probabilities" in result:
        lines.append(", ".join(f"{verdict} {share:.3f}" for verdict, share in result["probabilities"].items()))
    lines += ["Evidence:" if result["evidence"] else "Evidence: none cited", *cited(result)]
    steps = result.get("reasoning", "").splitlines()
    return "\n".join([*lines, *["Reasoning:"] * bool(steps), *(f"  {step}" for step in steps)])
