"""Parses the command line, and turns bad input into one message and exit status 2."""

import argparse
import os
import signal
import sys
import warnings

from bpestage.cli import (
    compare,
    encoding,
    evolving,
    explain,
    inspect,
    problems,
    tokenizers,
    workflow,
)
from bpestage.cli.playground import command as playground
from bpestage.core.errors import InputError, describe
from bpestage.core.version import VERSION

_GROUPS = workflow, problems, tokenizers, compare, playground, evolving, encoding, inspect, explain


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="bpestage", description="A build system for tokenizers.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"bpestage {VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in _GROUPS:
        group.add_commands(commands)
    try:
        if sys.argv[1:2] == ["run"]:  # Its arguments are Snakemake's.
            workflow.run(sys.argv[2:])
        else:
            arguments, unknown = parser.parse_known_args()
            if unknown:  # argparse would show the usage of the program, not of the command.
                arguments.refuse(f"unrecognized arguments: {' '.join(unknown)}")
            _execute(arguments)
    except (InputError, OSError, MemoryError) as error:
        _tell(describe(error))
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def _execute(arguments: argparse.Namespace) -> None:
    # Otherwise numpy starts threads that we never use.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    warnings.showwarning = lambda message, *_, **__: _tell(f"warning: {message}")
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    arguments.command(arguments)
    sys.stdout.flush()


def _tell(message: str) -> None:
    print(f"bpestage: {message}", file=sys.stderr)
