"""`python -m fv_harness` is the `fv` command, in the form that `accelerate launch -m` takes."""

import sys

from fv_harness.cli import main

if __name__ == "__main__":
    sys.exit(main())
