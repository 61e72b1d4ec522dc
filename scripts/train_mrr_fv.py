"""Trains MRR-FV. Run it again to resume, and under `accelerate launch` for several devices.

python scripts/train_mrr_fv.py scripts/configs/mrr_fv/two_cores_ranker.yaml model.use_compressor=false
"""

import argparse
import logging
import sys
from pathlib import Path

from fv_harness.errors import exit_status
from fv_harness.mrr_fv.config import TrainingConfig
from fv_harness.mrr_fv.training import plan
from fv_harness.training.recipe import load_config


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("config", type=Path)
    parser.add_argument("overrides", nargs="*", metavar="section.key=value")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    if model := plan(load_config(TrainingConfig, args.config, args.overrides)).execute():
        print(f"The model is in {model}")


if __name__ == "__main__":
    sys.exit(exit_status("train_mrr_fv", main, resumes=True))
