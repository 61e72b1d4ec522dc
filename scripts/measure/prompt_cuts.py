"""Measures how much gold evidence survives in the prompts that are over their budget.

python scripts/measure/prompt_cuts.py politifact
"""

import argparse
import sys
from collections import Counter

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.evidence import documents
from fv_harness.errors import exit_status
from fv_harness.prompts.prompt import PROMPT_BUDGET, build_prompt


def measure(name: str, split_name: str | None, budget: int) -> Counter[str]:
    """Counts prompts, and the gold sentences of all prompts and of those that were cut."""
    benchmark = BENCHMARKS[name]
    split = benchmark.load_split(split_name)
    read = benchmark.document_reader(split)
    counts: Counter[str] = Counter()
    for claim in split.claims:
        evidence = documents(claim, read)
        prompt, uncut = (
            build_prompt(claim.text, evidence, speaker=claim.speaker, half_true=benchmark.half_true, budget=size)
            for size in (budget, sys.maxsize)
        )
        gold_refs = {ref for gold_set in claim.evidence for ref in gold_set}
        gold = [sentence for sentence in evidence if sentence.ref in gold_refs]
        shown = [sentence for sentence in gold if sentence in prompt.evidence]
        whole = [sentence for sentence in shown if " ".join(sentence.text.split()) + "\n" in prompt.text]
        for group in ("all", "cut") if prompt.text != uncut.text else ("all",):
            counts.update({group: 1, f"{group} gold": len(gold), f"{group} shown": len(shown)})
            counts[f"{group} whole"] += len(whole)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=[name for name, each in BENCHMARKS.items() if each.has_documents])
    parser.add_argument("--split")
    parser.add_argument("--budget", type=int, default=PROMPT_BUDGET)
    args = parser.parse_args()
    counts = measure(args.benchmark, args.split, args.budget)
    for group in ("all", "cut"):
        gold, whole, shown = (counts[f"{group} {key}"] for key in ("gold", "whole", "shown"))
        survivors = f", {whole} whole ({whole / gold:.1%}), {shown} at all ({shown / gold:.1%})" if gold else ""
        print(f"{group} prompts: {counts[group]}, with {gold} gold sentences{survivors}")


if __name__ == "__main__":
    sys.exit(exit_status("prompt_cuts.py", main))
