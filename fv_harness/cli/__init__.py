"""The `fv` command: one module a subcommand. Only the one that is named is imported, so that `fv` starts at once."""

import argparse
import atexit
import gc
import importlib
import io
import logging
import pkgutil
import sys
from collections.abc import Sequence

from fv_harness._util.files import printable
from fv_harness.errors import FvError, exit_status
from fv_harness.runs.garbage import ALLOCATIONS_BETWEEN_COLLECTIONS


class _Printable(logging.Formatter):
    """Warnings quote users' files, whose terminal codes must not reach the screen."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one subcommand and returns the exit status."""
    # Importing torch makes a million objects that are never garbage. Scanning them takes a quarter of a cold start.
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    parser = argparse.ArgumentParser(prog="fv", description="Evaluate fact verifiers. Tasks run with lm_eval.")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    argv = sys.argv[1:] if argv is None else argv
    names = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    for name in argv[:1] if argv and argv[0] in names else names:
        importlib.import_module(f"{__name__}.{name}").add_parser(subcommands)
    args = parser.parse_args(argv)
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable("fv: %(message)s"))
    logging.basicConfig(handlers=[handler])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every console can show every title.
    return exit_status("fv", lambda: _run(args), resumes=getattr(args, "resumes", True))


def _run(args: argparse.Namespace) -> int | None:
    try:
        status: int | None = args.run(args)
    except FvError as error:
        error.args = (printable(str(error)),)
        raise
    return status
