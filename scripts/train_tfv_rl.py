"""Another name for `fv train`, which trains TFV-RL; see docs/training.md."""

import sys

from fv_harness.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
