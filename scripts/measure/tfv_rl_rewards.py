"""How often a faithful but inexact answer outscores its rivals, on a TFV-RL recipe's held-out records.

Also gives the judge's reward for human answers by label, which should differ little.
Exits with 1 if a rate misses its target.

python scripts/measure/tfv_rl_rewards.py scripts/measure/tfv_rl_rewards.yaml [section.key=value ...]
"""

import argparse
import sys
from collections.abc import Sequence
from statistics import fmean

from fv_harness.errors import exit_status
from fv_harness.methods import find_recipe, plan_recipe
from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.methods.tfv_rl.rewards.probes import TARGETS, count_wins, judged_by_label
from fv_harness.methods.tfv_rl.rewards.scoring import load_rewarder
from fv_harness.methods.tfv_rl.run_folder import RunFolder
from fv_harness.training.recipe import load_config


def check(recipe: str, overrides: Sequence[str]) -> bool:
    """Prepares the examples if need be, prints a line for each rival, and says whether every target is met."""
    plan_recipe(recipe, overrides).execute(until="decompose")
    config = load_config(TfvRlConfig, find_recipe(recipe), overrides)
    examples = RunFolder(config).read_examples("held_out")
    print(f"{len(examples)} held-out records")
    rewarder = load_rewarder(config, examples)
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
    args = parser.parse_args(argv)
    return exit_status("check_tfv_rl_rewards", lambda: 0 if check(args.recipe, args.overrides) else 1)


if __name__ == "__main__":
    sys.exit(main())
