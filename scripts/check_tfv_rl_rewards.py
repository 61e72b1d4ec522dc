"""How often a faithful but inexact answer outscores its rivals, on a TFV-RL config's held-out records.

python scripts/check_tfv_rl_rewards.py scripts/configs/tfv_rl/reward_check.yaml [section.key=value ...]
"""

import argparse
import sys
from pathlib import Path

from fv_harness.configs import load_config
from fv_harness.errors import FvError
from fv_harness.tfv_rl.config import TfvRlConfig
from fv_harness.tfv_rl.data_stages import Decompose
from fv_harness.tfv_rl.pipeline import run_pipeline
from fv_harness.tfv_rl.probes import count_wins
from fv_harness.tfv_rl.scoring import load_rewarder


def check(config: TfvRlConfig) -> None:
    """Prepares the examples if need be, and prints a line for each rival."""
    run_pipeline(config, until=Decompose.name)
    examples = Decompose(config).examples("held_out")
    print(f"{len(examples)} held-out records")
    for rival, (wins, total) in count_wins(examples, load_rewarder(config, examples), config.seed).items():
        print(f"{rival}: {wins} of {total} ({wins / total:.1%})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", type=Path)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    args = parser.parse_args()
    try:
        check(load_config(TfvRlConfig, args.config, args.overrides))
    except (FvError, OSError) as error:
        sys.exit(f"check_tfv_rl_rewards: {error}")
