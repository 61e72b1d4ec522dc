"""The `fv` command: one module a subcommand. Each imports what is heavy only when it runs, so `fv` starts at once."""

import argparse
import importlib
import io
import logging
import pkgutil
import sys
from collections.abc import Sequence

from fv_harness.errors import exit_status


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one subcommand and returns the exit status."""
    parser = argparse.ArgumentParser(prog="fv", description="Evaluate fact verifiers. Tasks run with lm_eval.")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{__name__}.{module.name}").add_parser(subcommands)
    args = parser.parse_args(argv)
    logging.basicConfig(format="fv: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every console can show every title.
    return exit_status("fv", lambda: args.run(args), resumes=getattr(args, "resumes", True))
