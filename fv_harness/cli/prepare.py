"""`fv prepare`."""

import argparse

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.base import count_unresolved
from fv_harness.methods import build_trie


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("prepare", help="download, check and index a benchmark")
    parser.add_argument("benchmark", type=str.lower, choices=BENCHMARKS)
    parser.add_argument("--split", help="the split to fetch (default: the one that the tasks use)")
    parser.add_argument("--model", help="an MRR-FV model, whose trie is then built too")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    benchmark = BENCHMARKS[args.benchmark]
    split = benchmark.load_split(args.split)
    lines = [f"{benchmark.title} {split.name}: {len(split.claims):,} claims ({split.source.origin} file)"]
    lines.append(f"Cite {benchmark.citation}. Licence: {benchmark.licence}")
    if benchmark.corpus_file or args.model:
        corpus = benchmark.corpus()
        origin = benchmark.corpus_source().origin
        lines.append(f"Corpus: {corpus.num_pages:,} pages, {corpus.num_sentences:,} sentences ({origin} file)")
        lines.append(f"Folder: {corpus.path}")
    unresolved = count_unresolved(split.claims, benchmark.document_reader(split))
    if any(claim.evidence for claim in split.claims):
        lines.append(f"Claims without a whole gold set in the text: {unresolved:,}")
    if args.model:
        lines.append(f"Trie: {build_trie(corpus.path, args.model)}")
    print("\n".join(lines))
