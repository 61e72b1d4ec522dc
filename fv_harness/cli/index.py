"""`fv index`."""

import argparse
from pathlib import Path

from fv_harness.cli._table_flags import add_table_flags
from fv_harness.corpus.documents import index_documents
from fv_harness.methods import build_trie


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("index", help="make a corpus from your own documents")
    parser.add_argument("documents", type=Path, help="a table, a text, HTML, PDF or Office file, or a folder of them")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    parser.add_argument("--model", help="an MRR-FV model, whose trie is then built too")
    add_table_flags(parser, labels=False)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    corpus = index_documents(args.documents.expanduser(), args.out.expanduser(), args.columns)
    print(f"Corpus: {corpus.num_pages:,} pages, {corpus.num_sentences:,} sentences in {args.out}")
    if args.model:
        print(f"Trie: {build_trie(corpus.path, args.model)}")
