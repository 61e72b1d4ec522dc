"""What `fv verify` does alike for claims and for answers."""

import argparse
import re
import sys
from collections import Counter

from tqdm import tqdm

from fv_harness._util.files import printable
from fv_harness.claims import Verdict, letters_and_digits, one_line, with_title
from fv_harness.cli._verifier_flags import make_verifier, verifier_arguments
from fv_harness.corpus.published import open_corpus
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.retrieval.retriever import check_retriever_name
from fv_harness.verifiers.inputs import GIVEN_PAGE, Result
from fv_harness.verifiers.protocol import Verifier, declared, usage_of

# A table's own evidence is filed under a hash, which tells a reader nothing.
_ROW_PAGE = re.compile(r"[0-9a-f]{16}")
_SOURCES = "Add --evidence SENTENCE, --documents PATH or --corpus DIR"


def named_verifier(args: argparse.Namespace, *, closed_book: bool) -> Verifier:
    arguments = verifier_arguments(args)
    name = arguments.get("verifier") or arguments.get("pretrained")
    if closed_book and not name:
        raise FvError(f"There is no evidence to check against. {_SOURCES}.")
    verifier = make_verifier(arguments)
    if closed_book and declared(verifier, "needs_evidence"):
        raise FvError(f"{name} needs evidence to check against. {_SOURCES}.")
    return verifier


def print_verifier(label: str, *, closed_book: bool) -> None:
    print(printable(f"Verifier: {label}") + ", asked closed book" * closed_book, file=sys.stderr)


def named_corpus(args: argparse.Namespace) -> Corpus | None:
    if args.retriever:
        if not (args.documents or args.corpus):
            raise FvError("--retriever has nothing to search. Add --documents PATH or --corpus DIR.")
        check_retriever_name(args.retriever)
    if not args.documents:
        return open_corpus(args.corpus) if args.corpus else None
    from fv_harness.corpus.cached import cached_corpus

    checked = [path.expanduser() for path in (args.claims, args.text, args.answers, args.out) if path]
    return cached_corpus(args.documents.expanduser(), without=checked)


def print_result(text: str) -> None:
    """On a terminal, the progress bar makes way for it."""
    (tqdm.write if sys.stdout.isatty() else print)(printable(text))
    sys.stdout.flush()


def print_usage(verifier: Verifier) -> None:
    if spent := [f"{count:,} {name.replace('_', ' ')}" for name, count in usage_of(verifier).items() if count]:
        print(f"Used: {', '.join(spent)}", file=sys.stderr)


def cited(result: Result) -> list[str]:
    """A title that only repeats the page's name is left out."""
    lines = []
    for each in result["evidence"]:
        repeats = letters_and_digits(each["title"]) in letters_and_digits(each["page"])
        text = with_title("" if repeats else each["title"], each["text"])
        page = GIVEN_PAGE if _ROW_PAGE.fullmatch(each["page"]) else each["page"]
        lines.append("  " + one_line(f"[{page}, {each['line']}] {text}"))
    return lines


def in_brief(number: str | int, claim: str, result: Result) -> str:
    """A claim that the evidence does not settle is shown without any."""
    verdict, shares = result["verdict"], result.get("probabilities")
    share = f" ({shares.get(verdict, 0):.2f})" if verdict and shares else ""
    lines = cited(result) if verdict in (Verdict.SUPPORTS, Verdict.REFUTES) else []
    return "\n".join([one_line(f"{number}. {verdict or 'Unanswered'}{share}: {claim}"), *lines])


def verdict_counts(verdicts: Counter[str | None]) -> str:
    """Such as "2 SUPPORTS, 1 REFUTES"."""
    return ", ".join(f"{count:,} {verdict or 'unanswered'}" for verdict, count in verdicts.most_common())
