"""`fv verify`."""

import argparse
import json
import logging
import re
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from fv_harness._util.files import printable, read_text
from fv_harness.claims import Verdict, letters_and_digits, one_line, with_title
from fv_harness.cli._table_flags import add_table_flags
from fv_harness.cli._verifier_flags import add_verifier_flags, make_verifier, verifier_arguments
from fv_harness.corpus.published import open_corpus
from fv_harness.corpus.sentences import split_sentences
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.retrieval.retriever import check_retriever_name
from fv_harness.runs.verifying import Verifying
from fv_harness.verifiers.corpus_evidence import expanded
from fv_harness.verifiers.identify import identify
from fv_harness.verifiers.inputs import GIVEN_PAGE, Result, read_sentences, read_verify_input
from fv_harness.verifiers.protocol import Question, Verifier, declared, usage_of

logger = logging.getLogger(__name__)

# A table's own evidence is filed under a hash, which tells a reader nothing.
_ROW_PAGE = re.compile(r"[0-9a-f]{16}")
_SOURCES = "Add --evidence SENTENCE, --documents PATH or --corpus DIR"


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("verify", help="verdict and evidence for a claim, a table of claims or a text")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("claim", nargs="?")
    what.add_argument("--claims", type=Path, metavar="FILE", help="a table of claims, which may hold their evidence")
    what.add_argument("--text", type=Path, metavar="FILE", help="a text, each of whose sentences is checked")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--evidence", action="extend", nargs="+", metavar="SENTENCE", help="the evidence itself")
    source.add_argument("--documents", type=Path, metavar="PATH", help="a file or folder of documents to search")
    source.add_argument("--corpus", metavar="DIR", help="a corpus to search, from `fv index` or `fv prepare`")
    parser.add_argument("--retriever", metavar="R", help="how to search; the default is that of evaluation")
    add_verifier_flags(parser)
    add_table_flags(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object for each claim")
    parser.set_defaults(run=_run, resumes=False)


def _run(args: argparse.Namespace) -> int:
    questions, labels = _questions(args)
    corpus = _corpus(args)
    verifier = _verifier(args, closed_book=not corpus and all(each.evidence is None for each in questions))
    single, verdicts = args.claim is not None, Counter[str | None]()
    with Verifying(verifier, corpus=corpus, retriever=args.retriever, labels=labels, resume=not single) as verifying:
        for question, result in zip(questions, verifying.results(questions), strict=True):
            verdicts[result["verdict"]] += 1
            if args.json:
                _print(json.dumps(result if single else {"id": question.id, "claim": question.claim, **result}))
            else:
                _print(_in_full(result) if single else _in_brief(question, result))
    if not single:
        counts = ", ".join(f"{count:,} {verdict or 'unanswered'}" for verdict, count in verdicts.most_common())
        print(f"{len(questions):,} {'sentences' if args.text else 'claims'}: {counts}", file=sys.stderr)
    _print_usage(verifier)
    return int(None in verdicts)


def _verifier(args: argparse.Namespace, *, closed_book: bool) -> Verifier:
    arguments = verifier_arguments(args)
    name = arguments.get("verifier") or arguments.get("pretrained")
    if closed_book and not name:
        raise FvError(f"There is no evidence to check against. {_SOURCES}.")
    verifier = make_verifier(arguments)
    if closed_book and declared(verifier, "needs_evidence"):
        raise FvError(f"{name} needs evidence to check against. {_SOURCES}.")
    print(printable(f"Verifier: {identify(verifier).label}") + ", asked closed book" * closed_book, file=sys.stderr)
    return verifier


def _questions(args: argparse.Namespace) -> tuple[list[Question], Mapping[Verdict, str] | None]:
    """The claims, with the evidence of --evidence or else of their table; and its labels, if they are two."""
    if args.claim is None and not (args.claims or args.text):
        raise FvError("There is nothing to check. Give a claim before --evidence, --claims FILE or --text FILE.")
    if (args.columns or args.labels) and not args.claims:
        raise FvError("--columns and --labels describe the table of --claims. For documents, give them to `fv index`.")
    if args.claims:
        questions, labels = _table(args)
    else:
        texts = [args.claim] if args.claim is not None else split_sentences(read_text(args.text.expanduser()))
        if not texts:
            raise FvError(f"{args.text} holds no text. Check that this is the right file.")
        read_verify_input(texts, None)  # Refuses an empty claim before a model is loaded.
        questions, labels = [Question(number, text, None) for number, text in enumerate(texts, 1)], None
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


def _corpus(args: argparse.Namespace) -> Corpus | None:
    if args.retriever:
        if not (args.documents or args.corpus):
            raise FvError("--retriever has nothing to search. Add --documents PATH or --corpus DIR.")
        check_retriever_name(args.retriever)
    if not args.documents:
        return open_corpus(args.corpus) if args.corpus else None
    from fv_harness.corpus.cached import cached_corpus

    checked = [path.expanduser() for path in (args.claims, args.text) if path]
    return cached_corpus(args.documents.expanduser(), without=checked)


def _print(text: str) -> None:
    tqdm.write(printable(text))
    sys.stdout.flush()


def _print_usage(verifier: Verifier) -> None:
    if spent := [f"{count:,} {name.replace('_', ' ')}" for name, count in usage_of(verifier).items() if count]:
        print(f"Used: {', '.join(spent)}", file=sys.stderr)


def _cited(result: Result) -> list[str]:
    """A title that only repeats the page's name is left out."""
    lines = []
    for each in result["evidence"]:
        repeats = letters_and_digits(each["title"]) in letters_and_digits(each["page"])
        text = with_title("" if repeats else each["title"], each["text"])
        page = GIVEN_PAGE if _ROW_PAGE.fullmatch(each["page"]) else each["page"]
        lines.append("  " + one_line(f"[{page}, {each['line']}] {text}"))
    return lines


def _in_full(result: Result) -> str:
    lines = [f"Verdict: {result['verdict'] or 'none given'}"]
    if "probabilities" in result:
        lines.append(", ".join(f"{verdict} {share:.3f}" for verdict, share in result["probabilities"].items()))
    lines += ["Evidence:" if result["evidence"] else "Evidence: none cited", *_cited(result)]
    steps = result.get("reasoning", "").splitlines()
    return "\n".join([*lines, *["Reasoning:"] * bool(steps), *(f"  {step}" for step in steps)])


def _in_brief(question: Question, result: Result) -> str:
    """A claim that the evidence does not settle is shown without any."""
    verdict, shares = result["verdict"], result.get("probabilities")
    share = f" ({shares.get(verdict, 0):.2f})" if verdict and shares else ""
    cited = _cited(result) if verdict in (Verdict.SUPPORTS, Verdict.REFUTES) else []
    return "\n".join([one_line(f"{question.id}. {verdict or 'Unanswered'}{share}: {question.claim}"), *cited])
