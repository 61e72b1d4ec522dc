"""Trains TFV-RL from a YAML config; see docs/tfv-rl.md.

python scripts/train_tfv_rl.py scripts/configs/tfv_rl/two_cores.yaml [section.key=value ...]
"""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from fv_harness.errors import exit_status
from fv_harness.tfv_rl.config import TfvRlConfig
from fv_harness.training.recipe import load_config


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the stages, and prints the checkpoint's folder if it was among them."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", type=Path)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--stage", action="append", default=[], help="run only this stage (may be repeated)")
    which.add_argument("--until", metavar="STAGE", help="stop after this stage")
    args = parser.parse_intermixed_args(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("fv_harness").setLevel(logging.INFO)

    def train() -> None:
        config = load_config(TfvRlConfig, args.config, args.overrides)
        # Imported here so that a mistake in the config does not wait for torch.
        from fv_harness.tfv_rl.pipeline import plan

        if model := plan(config).execute(args.stage, args.until):
            print(model)

    return exit_status("train_tfv_rl", train, resumes=True)


if __name__ == "__main__":
    sys.exit(main())
