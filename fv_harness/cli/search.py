"""`fv search`."""

import argparse
import json
import sys

from fv_harness._util.files import printable
from fv_harness.claims import sentence_fields
from fv_harness.corpus.published import open_corpus
from fv_harness.errors import FvError
from fv_harness.retrieval.retriever import check_retriever_name, open_retriever


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("search", help="the sentences of a corpus that best match a text")
    parser.add_argument("query")
    parser.add_argument("--corpus", required=True, metavar="DIR", help="a corpus from `fv index` or `fv prepare`")
    parser.add_argument("--retriever", default="bm25", help="such as multihop, bm25+rerank or python:MODULE:NAME")
    parser.add_argument("--limit", type=int, default=10, metavar="N", help="how many sentences (default: 10)")
    parser.add_argument(
        "--dtype", default="auto", choices=("auto", "float32", "bfloat16"), help="the precision of a retriever's models"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a sentence")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    if not args.query.strip():
        raise FvError("The query is empty. Give a text to search for.")
    if args.limit < 1:
        raise FvError(f"--limit is {args.limit}. Give 1 or more.")
    check_retriever_name(args.retriever)
    corpus = open_corpus(args.corpus)
    retriever = open_retriever(args.retriever, corpus, dtype=args.dtype)
    sentences = retriever(args.query, min(args.limit, corpus.num_sentences))
    if not sentences:
        print("fv: Found nothing. The built-in search is for English, and needs a word in common.", file=sys.stderr)
    for each in sentences:
        line = f"[{each.ref.page}, {each.ref.line}] {each.text}"
        print(json.dumps(sentence_fields(each)) if args.json else printable(line))
