"""Whether a TFV-RL recipe's rewards tell good answers from bad, on its held-out records. Trains nothing.

On the reasoning: how often a faithful but inexact answer outscores its rivals, and the judge's reward by label.
With --evidence: how often the gold answer outscores those with wrong evidence, and how many of them pass alpha.
Exits with 1 if a rate misses its target.

python scripts/measure/tfv_rl_rewards.py scripts/measure/tfv_rl_rewards.yaml [section.key=value ...]
python scripts/measure/tfv_rl_rewards.py tfv_rl/smollm2_fever --evidence --limit 200
"""

import argparse
import sys
from collections.abc import Sequence
from statistics import fmean

from fv_harness.errors import exit_status
from fv_harness.methods import find_recipe, plan_recipe
from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.methods.tfv_rl.data.examples import Example
from fv_harness.methods.tfv_rl.rewards.probes import (
    EVIDENCE_TARGET,
    MOST_PASSING,
    TARGETS,
    count_wins,
    evidence_totals,
    judged_by_label,
)
from fv_harness.methods.tfv_rl.rewards.rewarder import Rewarder
from fv_harness.methods.tfv_rl.rewards.scoring import load_rewarder
from fv_harness.methods.tfv_rl.run_folder import RunFolder
from fv_harness.training.recipe import load_config


def check(recipe: str, overrides: Sequence[str], limit: int | None, *, evidence: bool) -> bool:
    """Prepares the examples if need be, prints a line for each rival, and says whether every target is met."""
    plan_recipe(recipe, overrides).execute(until="decompose")
    config = load_config(TfvRlConfig, find_recipe(recipe), overrides)
    examples = RunFolder(config).read_examples("held_out")[:limit]
    print(f"{len(examples)} held-out records")
    return (check_evidence if evidence else check_reasoning)(config, examples, load_rewarder(config, examples))


def check_evidence(config: TfvRlConfig, examples: Sequence[Example], rewarder: Rewarder) -> bool:
    """Alpha is taken on the rewards' own scale."""
    met = []
    for name, totals in evidence_totals(examples, rewarder, config.seed).items():
        wins = 100 * fmean(gold > total for gold, total in totals)
        passing = 100 * fmean(total > config.pairs.alpha for _, total in totals)
        line = (
            f"{name}: {len(totals)} answers, mean {fmean(total for _, total in totals):.3f}, {passing:.1f}% pass alpha"
        )
        if name != "gold":
            met.append(wins >= EVIDENCE_TARGET and passing <= MOST_PASSING)
            line += f", gold wins {wins:.1f}%: {'met' if met[-1] else 'missed'}"
        print(line)
    return bool(met) and all(met)


def check_reasoning(config: TfvRlConfig, examples: Sequence[Example], rewarder: Rewarder) -> bool:
    """The judge's reward for human answers should differ little by label."""
    counts, met = count_wins(examples, rewarder, config.seed), []
    for rival, target in TARGETS.items():
        wins, total = counts.get(rival, (0, 0))
        met.append(total > 0 and 100 * wins >= target * total)
        rate = f"{wins} of {total} ({wins / total:.1%})" if total else "no record has this rival"
        print(f"{rival}: {rate}, target {target}%: {'met' if met[-1] else 'missed'}")
    for label, rewards in judged_by_label(examples, rewarder).items():
        print(f"strong_to_weak for the human answers that say {label}: {fmean(rewards):.2f} on {len(rewards)}")
    return all(met)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the check."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recipe")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--evidence", action="store_true", help="check the citations and quotations")
    parser.add_argument("--limit", type=int, help="use only so many held-out records")
    args = parser.parse_intermixed_args(argv)
    return exit_status(
        "tfv_rl_rewards.py",
        lambda: 0 if check(args.recipe, args.overrides, args.limit, evidence=args.evidence) else 1,
    )


if __name__ == "__main__":
    sys.exit(main())
