"""Fits the weights of `retrieval/multihop.py` on training splits, and prints them.

python scripts/measure/fit_multihop.py hover scifact

The features come from searches with the present weights, so after a large change run it twice.
"""

import argparse
import random
import sys
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from tqdm import tqdm

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.errors import exit_status
from fv_harness.retrieval.multihop import Features, HopSearch
from fv_harness.retrieval.pages import PageSearch
from fv_harness.training.labelled_claims import LabelledClaims

Example = tuple[Features, NDArray[np.bool_]]


def collect(names: list[str], most: int) -> dict[str, list[Example]]:
    """For each set of weights, the features of each claim's pages or sentences, and which of those are gold."""
    examples = defaultdict(list)
    for name in names:
        corpus = BENCHMARKS[name].corpus()
        claims = [claim for claim in LabelledClaims(name).claims if claim.evidence]
        for claim in tqdm(random.Random(0).sample(claims, min(most, len(claims))), name, delay=2):
            if not (search := PageSearch(corpus, claim.text, 25)).found:
                continue
            hops, gold = HopSearch(search), {ref for refs in claim.evidence for ref in refs}
            is_gold = np.array([any(ref.page == each.page.id for ref in gold) for each in hops.pages])
            examples["FIRST_WEIGHTS"].append((hops.first_features, is_gold))
            examples["PAGE_WEIGHTS"].append((hops.page_features(), is_gold))
            gold_pages = [hops.pages[row] for row in np.flatnonzero(is_gold)]
            if sentences := [(each, position) for each in gold_pages for position in range(len(each.page.lines))]:
                cited = np.array([each.page.sentence(position).ref in gold for each, position in sentences])
                examples["SENTENCE_WEIGHTS"].append((hops.sentence_features(sentences), cited))
    return examples


def fit(examples: list[Example]) -> dict[str, float]:
    values = np.vstack([np.column_stack(list(features.values())) for features, _ in examples])
    model = LogisticRegression(C=10, solver="newton-cholesky").fit(values, np.hstack([gold for _, gold in examples]))
    weights = np.append(model.intercept_, model.coef_).round(2).tolist()
    return dict(zip(["bias", *examples[0][0]], weights, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="+", choices=["fever", "hover", "scifact"])
    parser.add_argument("--claims", type=int, default=900, help="the most to take from each benchmark")
    args = parser.parse_args()
    for name, examples in collect(args.benchmarks, args.claims).items():
        print(name, "=", fit(examples))


if __name__ == "__main__":
    sys.exit(exit_status("fit_multihop.py", main))
