"""`fv verify`."""

import argparse
import json
import logging
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fv_harness._util.files import cache_dir, read_text
from fv_harness.benchmarks.custom import open_claims
from fv_harness.benchmarks.evidence import documents
from fv_harness.claims import Verdict
from fv_harness.cli._table_flags import add_table_flags
from fv_harness.corpus.documents import documents_hash, index_documents
from fv_harness.corpus.layout import FORMAT_VERSION
from fv_harness.corpus.published import open_corpus
from fv_harness.corpus.sentences import split_sentences
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.verifiers.corpus_evidence import search_evidence
from fv_harness.verifiers.inputs import read_sentences, read_verify_input
from fv_harness.verifiers.protocol import Question, Verifier, ask, declarations, searches_corpus

logger = logging.getLogger(__name__)

_BATCH = 16
_SOURCES = "Add --evidence SENTENCE, --documents PATH or --corpus DIR"


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("verify", help="verdict and evidence for a claim, a table of claims or a text")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("claim", nargs="?")
    what.add_argument("--claims", type=Path, metavar="FILE", help="a table of claims, which may hold their evidence")
    what.add_argument("--text", type=Path, metavar="FILE", help="a text, each of whose sentences is checked")
    parser.add_argument("--model", help="folder or Hub id of an NLI classifier, MRR-FV, TFV-RL or a causal LM")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--evidence", action="append", nargs="+", metavar="SENTENCE", help="the evidence itself")
    source.add_argument("--documents", type=Path, metavar="PATH", help="a file or folder of documents to search")
    source.add_argument("--corpus", metavar="DIR", help="a corpus to search, from `fv index` or `fv prepare`")
    add_table_flags(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object for each claim")
    parser.set_defaults(run=_run, resumes=False)


def _run(args: argparse.Namespace) -> None:
    questions, corpus = _questions(args), _corpus(args)
    closed_book = not corpus and all(question.evidence is None for question in questions)
    if closed_book and not args.model:
        raise FvError(f"There is no evidence to check against. {_SOURCES}.")
    from fv_harness.verifiers.loading import identity, load_verifier

    verifier = load_verifier(args.model)
    if closed_book and declarations(verifier).needs_evidence:
        raise FvError(f"{args.model} needs evidence to check against. {_SOURCES}.")
    print(f"Verifier: {identity(verifier).description}" + ", asked closed book" * closed_book, file=sys.stderr)
    if corpus and searches_corpus(verifier):
        questions = [replace(question, evidence=None) for question in questions]
    elif corpus:
        found = search_evidence(corpus, [question.claim for question in questions])
        questions, corpus = [replace(each, evidence=own) for each, own in zip(questions, found, strict=True)], None
    if args.claim is not None:
        ((result, *_),) = ask(verifier, questions, corpus=corpus)
        print(json.dumps(result) if args.json else _in_full(result))
        return
    results = _results(verifier, questions, corpus)
    verdicts: Counter[str] = Counter()
    for question, result in zip(questions, tqdm(results, "Verifying", len(questions), unit=" claims"), strict=True):
        verdicts[result["verdict"] or "unanswered"] += 1
        line = {"id": question.id, "claim": question.claim, **result}
        tqdm.write(json.dumps(line) if args.json else _in_brief(line))
        sys.stdout.flush()
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
    print(f"{len(questions):,} {'sentences' if args.text else 'claims'}: {counts}", file=sys.stderr)


def _questions(args: argparse.Namespace) -> list[Question]:
    """The claims, with the evidence of --evidence or else of their table."""
    groups = args.evidence or []
    if args.claim is None and not (args.claims or args.text):
        raise FvError("There is nothing to check. Give a claim before --evidence, --claims FILE or --text FILE.")
    if (args.columns or args.labels) and not args.claims:
        raise FvError("--columns and --labels describe the table of --claims. For documents, give them to `fv index`.")
    if args.claims:
        questions = _table(args)
    else:
        texts = [args.claim] if args.claim is not None else split_sentences(read_text(args.text.expanduser()))
        if not texts:
            raise FvError(f"{args.text} holds no text. Check that this is the right file.")
        read_verify_input(texts, None)  # Refuses an empty claim before a model is loaded.
        questions = [Question(number, text, None) for number, text in enumerate(texts, 1)]
    if not groups:
        return questions
    sentences = read_sentences([sentence for group in groups for sentence in group])
    return [Question(question.id, question.claim, sentences) for question in questions]


def _table(args: argparse.Namespace) -> list[Question]:
    table = open_claims(args.claims.expanduser(), columns=args.columns, labels=args.labels, labelled=False)
    split = table.load_split()
    read, has_evidence = table.document_reader(split), any(claim.pages for claim in split.claims)
    if has_evidence and (args.evidence or args.documents or args.corpus):
        logger.warning("The evidence in %s is not used, since the command names other evidence.", args.claims)
    elif has_evidence and (bare := sum(not claim.pages for claim in split.claims)):
        logger.warning("%d of the claims in %s have no evidence, and are checked against none.", bare, args.claims)
    return [Question(claim.id, claim.text, documents(claim, read) if has_evidence else None) for claim in split.claims]


def _corpus(args: argparse.Namespace) -> Corpus | None:
    if not args.documents:
        return open_corpus(args.corpus) if args.corpus else None
    path = args.documents.expanduser()
    return index_documents(path, cache_dir() / "corpora" / f"documents-{documents_hash(path)[:16]}-v{FORMAT_VERSION}")


def _results(verifier: Verifier, questions: Sequence[Question], corpus: Corpus | None) -> Iterator[Mapping[str, Any]]:
    """A claim that the verifier refuses, such as one that is too long, is unanswered, and the rest are checked."""
    done = 0
    while batch := questions[done : done + _BATCH]:
        end = done + len(batch)
        try:
            for result in ask(verifier, batch, corpus=corpus):
                done += 1
                yield result.fields
        except FvError as error:
            logger.warning("%s", error)
            if done < end:
                done += 1
                yield {"verdict": None, "evidence": [], "reasoning": str(error)}


def _cited(result: Mapping[str, Any]) -> list[str]:
    return [f"  [{each['page']}, {each['line']}] {each['text']}" for each in result["evidence"]]


def _in_full(result: Mapping[str, Any]) -> str:
    lines = [f"Verdict: {result['verdict'] or 'none given'}"]
    if "probabilities" in result:
        lines.append(", ".join(f"{verdict} {share:.3f}" for verdict, share in result["probabilities"].items()))
    lines += ["Evidence:" if result["evidence"] else "Evidence: none cited", *_cited(result)]
    steps = result.get("reasoning", "").splitlines()
    return "\n".join([*lines, *["Reasoning:"] * bool(steps), *(f"  {step}" for step in steps)])


def _in_brief(result: Mapping[str, Any]) -> str:
    """A claim that the evidence does not settle is shown without any."""
    verdict = result["verdict"]
    share = f" ({result['probabilities'][verdict]:.2f})" if verdict and "probabilities" in result else ""
    cited = _cited(result) if verdict in (Verdict.SUPPORTS, Verdict.REFUTES) else []
    return "\n".join([f"{result['id']}. {verdict or 'Unanswered'}{share}: {' '.join(result['claim'].split())}", *cited])
