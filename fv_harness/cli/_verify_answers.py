"""`fv verify --text` and `--answers`."""

import argparse
import json
import os
import statistics
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from fv_harness._util.files import read_text, write_text
from fv_harness.claims import Verdict, one_line
from fv_harness.cli._verifying import (
    in_brief,
    named_corpus,
    named_verifier,
    print_result,
    print_usage,
    print_verifier,
    verdict_counts,
)
from fv_harness.corpus.content import given_sentences
from fv_harness.errors import FvError
from fv_harness.texts.check import Checked, Checking, Response
from fv_harness.texts.page import to_page
from fv_harness.texts.table import read_responses
from fv_harness.verifiers.inputs import Result

_SHOWN_OF_SKIPPED = 80
# A mean of shares may fall short of an equal threshold by rounding.
_ROUNDING = 1e-9


def check_answers(args: argparse.Namespace) -> int:
    """Returns the exit status."""
    responses = _responses(args)
    if args.out:
        _check_out(args)
    corpus = named_corpus(args)
    closed_book = not corpus and responses[0].evidence is None
    verifier = named_verifier(args, closed_book=closed_book)
    checks = []
    with Checking(verifier, corpus=corpus, retriever=args.retriever) as checking:
        print_verifier(checking.identity.label, closed_book=closed_book)
        for response, checked in zip(responses, checking.checks(responses), strict=True):
            checks.append(checked)
            for line in _lines(args, response, checked):
                print_result(line)
        summary = _summary(checks)
        if args.out:
            rows, name = list(zip(responses, checks, strict=True)), (args.text or args.answers).name
            write_text(args.out.expanduser(), to_page(name, rows, summary=summary, verifier=checking.identity.label))
    print(summary, file=sys.stderr)
    print_usage(verifier)
    score = _score(checks)
    if failed := args.fail_under is not None and score is not None and score < args.fail_under - _ROUNDING:
        print(f"Failed: the score of {score:.4g} is under {args.fail_under:g}.", file=sys.stderr)
    return int(failed or None in _verdicts(checks))


def _responses(args: argparse.Namespace) -> list[Response]:
    """With the evidence of --evidence, or else of their table unless something is to be searched."""
    if args.answers:
        others = bool(args.evidence or args.documents or args.corpus)
        responses = read_responses(args.answers.expanduser(), args.columns, with_contexts=not others)
    elif (text := read_text(args.text.expanduser(), newline="")).strip():
        responses = [Response(1, text, args.question)]
    else:
        raise FvError(f"{args.text} holds no text. Check that this is the right file.")
    if not args.evidence:
        return responses
    sentences = given_sentences(args.evidence)
    return [replace(response, evidence=sentences) for response in responses]


def _check_out(args: argparse.Namespace) -> None:
    """Before the work, so that none is done for a page that cannot be saved."""
    out = args.out.expanduser().resolve()
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise FvError(f"--out writes a page, and {args.out} is not the name of one. Give a name such as check.html.")
    if any(path and out == path.expanduser().resolve() for path in (args.text, args.answers, args.documents)):
        raise FvError(f"--out would replace {args.out}, which is being read. Give another name.")
    folder = next(each for each in out.parents if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise FvError(f"Cannot write {args.out}. Give --out a place where you may write.")


def _lines(args: argparse.Namespace, response: Response, checked: Checked) -> Iterator[str]:
    """Of a table's row, only the statements that are not supported are shown in words."""
    numbered = list(enumerate(checked["statements"], 1))
    if args.json:
        rows = [{"id": response.id, **checked}] if args.answers else [{"id": n, **each} for n, each in numbered]
        yield from map(json.dumps, rows)
    elif args.answers:
        score = "no claims" if checked["score"] is None else f"score {checked['score']:.2f}, risk {checked['risk']:.2f}"
        yield one_line(f"Answer {response.id}: {score}")
        for number, each in numbered:
            if "claim" in each and each["verdict"] != Verdict.SUPPORTS:
                yield textwrap.indent(in_brief(number, each["claim"], cast(Result, each)), "  ")
    else:
        for number, each in numbered:
            if "claim" in each:
                yield in_brief(number, each["claim"], cast(Result, each))
            else:
                words = one_line(each["text"])
                shown = words[:_SHOWN_OF_SKIPPED] + "..." * (len(words) > _SHOWN_OF_SKIPPED)
                yield f"{number}. Skipped ({each['skipped']}): {shown}"


def _verdicts(checks: Sequence[Checked]) -> Counter[str | None]:
    return Counter(each["verdict"] for checked in checks for each in checked["statements"] if "claim" in each)


def _score(checks: Sequence[Checked]) -> float | None:
    """The mean over the answers that make a claim."""
    scores = [checked["score"] for checked in checks if checked["score"] is not None]
    return statistics.fmean(scores) if scores else None


def _summary(checks: Sequence[Checked]) -> str:
    if (score := _score(checks)) is None:
        return "No claims were found, so there is no score."
    verdicts = _verdicts(checks)
    counts = verdict_counts(verdicts)
    claims = f"{verdicts.total():,} claim{'s' * (verdicts.total() > 1)}: {counts}."
    if len(checks) == 1:
        return f"Score {score:.2f}, risk {checks[0]['risk']:.2f}. {claims}"
    without = sum(checked["score"] is None for checked in checks)
    scored = len(checks) - without
    rest = f"; {without:,} more made no claim" * bool(without)
    return f"Mean score {score:.2f} over {scored:,} answer{'s' * (scored > 1)}{rest}. {claims}"
