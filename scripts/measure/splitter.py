"""Measures how well sentence splitters agree with a corpus's own sentences, which are joined and split again.

python scripts/measure/splitter.py scifact [--splitter MODULE:FUNCTION]...
"""

import argparse
import itertools
import pkgutil
import random
import sys
from collections.abc import Callable, Iterable, Sequence

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.errors import exit_status

_OURS = "fv_harness.corpus.sentences:split_sentences"


def _boundaries(sentences: Iterable[str]) -> set[int]:
    """Where sentences meet, counted in characters other than spaces."""
    ends = set(itertools.accumulate(len("".join(sentence.split())) for sentence in sentences))
    return ends - {0, max(ends, default=0)}


def measure(split: Callable[[str], Iterable[str]], pages: Sequence[Sequence[str]]) -> dict[str, float]:
    """Precision, recall and F1 over the boundaries of all pages, and the share of pages split alike."""
    pairs = [(_boundaries(split(" ".join(" ".join(page).split()))), _boundaries(page)) for page in pages]
    shared = sum(len(found & own) for found, own in pairs)
    all_found, all_own = (sum(map(len, side)) for side in zip(*pairs, strict=True))
    return {
        "precision": shared / max(all_found, 1),
        "recall": shared / all_own,
        "F1": 2 * shared / (all_found + all_own),
        "pages alike": sum(found == own for found, own in pairs) / len(pairs),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["hover", "scifact"])
    parser.add_argument("--splitter", action="append", help="a function from text to sentences (default: ours)")
    parser.add_argument("--pages", type=int, default=2000, help="how many pages to draw, with a fixed seed")
    args = parser.parse_args()
    corpus = BENCHMARKS[args.benchmark].corpus()
    drawn = set(random.Random(0).sample(range(corpus.num_pages), min(args.pages, corpus.num_pages)))
    pages = [[text for _, text in page.lines] for number, page in enumerate(corpus.pages()) if number in drawn]
    print(f"{args.benchmark}: {len(pages):,} pages, {sum(map(len, pages)):,} sentences")
    for name in args.splitter or [_OURS]:
        scores = measure(pkgutil.resolve_name(name), pages)
        print(f"{name}: " + ", ".join(f"{key} {100 * value:.1f}" for key, value in scores.items()))


if __name__ == "__main__":
    sys.exit(exit_status("splitter.py", main))
