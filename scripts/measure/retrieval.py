"""Measures how much gold evidence a retriever finds.

python scripts/measure/retrieval.py hover --retriever multihop
"""

import argparse
import sys
from collections import defaultdict
from statistics import fmean

from tqdm import tqdm

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import Claim, PageSentence
from fv_harness.errors import exit_status
from fv_harness.retrieval.retriever import RERANKED, open_retriever
from fv_harness.retrieval.search import retrieve
from fv_harness.scoring import fever, hover
from fv_harness.scoring.overlap import f1


def _outcomes(name: str, claim: Claim, pages: list[str], sentences: list[PageSentence]) -> list[tuple[str, float]]:
    refs = [sentence.ref for sentence in sentences[:10]]
    gold_pages = {ref.page for gold_set in claim.evidence for ref in gold_set}
    if name == "fever":
        return [("fever: evidence recall at 5", fever.tally_evidence(str(claim.label), claim.evidence, refs).recall)]
    if name == "scifact":
        return [("scifact: abstract recall at 3", page in pages[:3]) for page in gold_pages]
    outcomes = {
        "fact F1 of the top 3": f1(*hover.count_facts(claim.evidence[0], refs[:3])),
        "gold sentences in the top 10": fmean(ref in refs for ref in claim.evidence[0]),
        "all gold pages in the top 25": gold_pages <= set(pages[:25]),
    }
    if chosen := [sentence.ref for sentence in sentences if sentence.chosen]:
        outcomes["fact F1 of those chosen"] = f1(*hover.count_facts(claim.evidence[0], chosen))
    return [
        (f"{task}: {key}", value) for task in ("hover", f"hover_{claim.hops}hop") for key, value in outcomes.items()
    ]


def measure(name: str, retriever_name: str, split: str | None = None) -> dict[str, float]:
    """Means over claims that have evidence; for SciFact, over gold abstracts.

    `bm25` and `multihop` rank pages. Any other retriever's pages go by their first place among its sentences.
    """
    corpus = BENCHMARKS[name].corpus()
    retriever = open_retriever(retriever_name, corpus)
    values = defaultdict(list)
    for claim in tqdm([claim for claim in BENCHMARKS[name].load_split(split).claims if claim.evidence], delay=2):
        if retriever.name in ("bm25", "multihop"):
            found = retrieve(corpus, claim.text, 10, multi_hop=retriever.name == "multihop")
            pages, sentences = found.pages, found.sentences
        else:
            sentences = retriever.find(claim, RERANKED if "+rerank" in retriever.name else 100)
            pages = list(dict.fromkeys(sentence.ref.page for sentence in sentences))
        for key, value in _outcomes(name, claim, pages, sentences):
            values[key].append(value)
    return {key: fmean(values[key]) for key in sorted(values)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["fever", "hover", "scifact"])
    parser.add_argument("--retriever")
    parser.add_argument("--split")
    args = parser.parse_args()
    figures = measure(args.benchmark, args.retriever or BENCHMARKS[args.benchmark].retriever, args.split)
    for key, value in figures.items():
        print(f"{key}: {100 * value:.1f}")


if __name__ == "__main__":
    sys.exit(exit_status("retrieval.py", main))
