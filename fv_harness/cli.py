"""The `fv` command."""

import argparse
import io
import logging
import sys
from collections.abc import Sequence

from fv_harness.commands import index, prepare, publish, report, score, submit, verify
from fv_harness.errors import exit_status

_COMMANDS = [
    prepare,
    index,
    verify,
    score,
    submit,
    report,
    publish,
]


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one subcommand and returns the exit status."""
    parser = argparse.ArgumentParser(prog="fv", description="Evaluate fact verifiers. Tasks run with lm_eval.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in _COMMANDS:
        command.add_parser(commands)
    args = parser.parse_args(argv)
    logging.basicConfig(format="fv: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every console can show every title.
    return exit_status("fv", lambda: args.run(args), resumes=True)
